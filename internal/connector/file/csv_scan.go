package file

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/bits"
)

// syntax is how a file sets its fields apart.
type syntax struct {
	delimiter byte
	// spaced says that a blank after a delimiter belongs to the delimiter.
	spaced bool
}

// field is a span of a scanner's data.
type field struct {
	start, end int32
	quoted     bool
}

var (
	errOpenQuote  = errors.New("a quoted field never ends")
	errAfterQuote = errors.New("text follows the closing quote of a field")
)

// scanner splits whole records into fields. It undoes doubled quotes in place.
type scanner struct {
	syntax
	data   []byte
	at     int
	fields []field
	// line is where the last record began, and nextLine where the next begins.
	line, nextLine int
	// stops has a bit for each byte of data that may end a field, and one for the end of data.
	stops []uint64
}

func (s *scanner) reset(data []byte, line int) {
	s.data, s.at, s.nextLine, s.stops = data, 0, line, s.stops[:0]
	const ones = 0x0101010101010101
	pattern := ones * uint64(s.delimiter)
	// stopsIn marks the delimiter and all bytes up to a carriage return, and gathers the eight marks in a byte.
	stopsIn := func(word []byte) uint64 {
		w := binary.LittleEndian.Uint64(word)
		low := w & (ones * 0x7f)
		return ^(((low^pattern)+ones*0x7f)&(low+ones*(0x7f-'\r')) | w) & (ones * 0x80) * 0x0002040810204081 >> 56
	}
	for ended := false; !ended; {
		var block *[64]byte
		if ended = len(data) < 64; ended {
			// The padding of zeros stops the last field.
			block = new([64]byte)
			copy(block[:], data)
		} else {
			block, data = (*[64]byte)(data), data[64:]
		}
		s.stops = append(s.stops, stopsIn(block[:])|stopsIn(block[8:])<<8|stopsIn(block[16:])<<16|stopsIn(block[24:])<<24|
			stopsIn(block[32:])<<32|stopsIn(block[40:])<<40|stopsIn(block[48:])<<48|stopsIn(block[56:])<<56)
	}
}

func (s *scanner) more() bool { return s.at < len(s.data) }

func (s *scanner) text(f field) []byte { return s.data[f.start:f.end] }

func countLoneCR(data []byte) (n int) {
	for {
		i := bytes.IndexByte(data, '\r')
		if i < 0 {
			return n
		}
		if data = data[i+1:]; len(data) == 0 || data[0] != '\n' {
			n++
		}
	}
}

func countLines(data []byte) int { return bytes.Count(data, []byte{'\n'}) + countLoneCR(data) }

// find gives the position of the next c, or the end.
func find(data []byte, from int, c byte) int {
	if i := bytes.IndexByte(data[from:], c); i >= 0 {
		return from + i
	}
	return len(data)
}

// next reads a record into fields.
func (s *scanner) next() error {
	s.line, s.fields = s.nextLine, s.fields[:0]
	s.nextLine++
	data := s.data
	for {
		var f field
		if s.at < len(data) && data[s.at] == '"' {
			if err := s.quotedField(&f); err != nil {
				return err
			}
		}
		if f.quoted {
			s.fields = append(s.fields, f)
		} else {
			s.plainFields()
		}
		if s.at == len(data) {
			return nil
		}
		c := data[s.at]
		if s.at++; s.at < len(data) && (c == '\r' && data[s.at] == '\n' || c == s.delimiter && s.spaced && data[s.at] == ' ') {
			s.at++
		}
		if c != s.delimiter {
			return nil
		}
	}
}

// plainFields reads an unquoted field, and as many more as need no care. It stops at the end of the last.
func (s *scanner) plainFields() {
	data, fields, start, delimiter := s.data, s.fields, s.at, s.delimiter
	care := byte('"')
	if s.spaced {
		care = ' '
	}
	base := start &^ 63
	for stops := s.stops[base>>6] >> (start & 63) << (start & 63); ; stops = s.stops[base>>6] {
		for ; stops != 0; stops &= stops - 1 {
			at := base + bits.TrailingZeros64(stops)
			if at+1 < len(data) && data[at] == delimiter && data[at+1] != '"' && data[at+1] != care {
				fields, start = append(fields, field{start: int32(start), end: int32(at)}), at+1
			} else if s.ends(at) {
				s.fields, s.at = append(fields, field{start: int32(start), end: int32(at)}), at
				return
			}
		}
		base += 64
	}
}

func (s *scanner) ends(at int) bool {
	return at == len(s.data) || s.data[at] == s.delimiter || s.data[at] == '\n' || s.data[at] == '\r'
}

// closingQuote finds the end of the quoted field that opens at a position, or gives the end of data.
func closingQuote(data []byte, open int) (at int, doubled bool) {
	for at = find(data, open+1, '"'); at+1 < len(data) && data[at+1] == '"'; at = find(data, at+2, '"') {
		doubled = true
	}
	return at, doubled
}

func (s *scanner) quotedField(f *field) error {
	end, doubled := closingQuote(s.data, s.at)
	if end == len(s.data) {
		return errOpenQuote
	}
	text, after := s.data[s.at+1:end], end+1
	for !s.ends(after) && s.data[after] == ' ' {
		after++
	}
	if !s.ends(after) {
		// Tab-separated files are often written with no quoting at all.
		if s.delimiter == '\t' && !bytes.ContainsAny(text, "\t\r\n") {
			return nil
		}
		return errAfterQuote
	}
	s.nextLine += countLines(text)
	n := len(text)
	if doubled {
		n = 0
		for i := 0; i < len(text); i, n = i+1, n+1 {
			if text[n] = text[i]; text[i] == '"' {
				i++
			}
		}
	}
	*f, s.at = field{int32(s.at + 1), int32(s.at + 1 + n), true}, after
	return nil
}

// wholeRecords gives the length of the complete records that data begins with. More data follows.
func (s syntax) wholeRecords(data []byte) int {
	// A last carriage return may be half of a line end.
	data = bytes.TrimSuffix(data, []byte{'\r'})
	whole := 0
	for at := 0; at < len(data); {
		quote := find(data, at, '"')
		for i := quote - 1; i >= at; i-- {
			if data[i] == '\n' || data[i] == '\r' {
				whole = i + 1
				break
			}
		}
		if at = quote + 1; quote < len(data) && s.opens(data[:quote]) {
			at, _ = closingQuote(data, quote)
			at++
		}
	}
	return whole
}

// opens reports whether a quote that follows this text begins a field.
func (s syntax) opens(before []byte) bool {
	n := len(before)
	return n == 0 || before[n-1] == s.delimiter || before[n-1] == '\n' || before[n-1] == '\r' ||
		s.spaced && n > 1 && before[n-1] == ' ' && before[n-2] == s.delimiter
}
