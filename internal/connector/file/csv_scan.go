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
	// quote is the position of the next quote, if that is not before at.
	quote int
	// loneCR says that some line ends in a carriage return alone.
	loneCR bool
}

func (s *scanner) reset(data []byte, line int) {
	s.data, s.at, s.nextLine, s.quote, s.loneCR = data, 0, line, -1, countLoneCR(data) > 0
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
	s.line = s.nextLine
	s.nextLine++
	if s.loneCR || s.spaced {
		return s.nextWithCare()
	}
	data, start := s.data, s.at
	if s.quote < start {
		s.quote = find(data, start, '"')
	}
	end := find(data, start, '\n')
	if s.quote < end {
		return s.nextWithCare()
	}
	if s.at = end + 1; end > start && data[end-1] == '\r' {
		end--
	}
	// Eight bytes at a time: hits has the top bit of each byte that is the delimiter.
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	fields, pattern, i := s.fields[:0], ones*uint64(s.delimiter), start
	for ; i+8 <= end; i += 8 {
		x := binary.LittleEndian.Uint64(data[i:]) ^ pattern
		for hits := ^(x&lows + lows | x | lows); hits != 0; hits &= hits - 1 {
			at := i + bits.TrailingZeros64(hits)/8
			fields, start = append(fields, field{start: int32(start), end: int32(at)}), at+1
		}
	}
	for ; i < end; i++ {
		if data[i] == s.delimiter {
			fields, start = append(fields, field{start: int32(start), end: int32(i)}), i+1
		}
	}
	s.fields = append(fields, field{start: int32(start), end: int32(end)})
	return nil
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

func (s *scanner) nextWithCare() error {
	data := s.data
	s.fields = s.fields[:0]
	for {
		f := field{start: int32(s.at)}
		if s.at < len(data) && data[s.at] == '"' {
			if err := s.quotedField(&f); err != nil {
				return err
			}
		}
		if !f.quoted {
			at := s.at
			for !s.ends(at) {
				at++
			}
			s.at, f.end = at, int32(at)
		}
		s.fields = append(s.fields, f)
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
	n := 0
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\n' || c == '\r' && (i+1 == len(text) || text[i+1] != '\n') {
			s.nextLine++
		}
		if doubled {
			if text[n] = c; c == '"' {
				i++
			}
		}
		n++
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
