package jsonfile

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"millrace/internal/batch"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
)

const mostColumns = 20000

// member is a key that rows have had, with its latest value.
type member struct {
	name string
	// lead is the key with its quotes and colon, and next the member that followed it last.
	// Most rows spell their keys as the row before did, which spares looking them up.
	lead string
	next *member
	// row is the scanner's serial number for the row that gave the value.
	row        int
	kind       kind
	start, end int
	survey     *survey
}

// scanner gives the rows of chunks. It serves one goroutine.
type scanner struct {
	cursor
	file    string
	options file.Options
	chunk   *chunk
	members map[string]*member
	// head stands before the first member of every row.
	head member
	// present lists the members of the row, which is data[start:at] and begins on line.
	present             []*member
	serial, start, line int
	// fault says why the row cannot be read. Unlike after err, the rows that follow can be.
	fault error
	// opening is set before the first element of an array, and suspect if the chunk has invalid text.
	opening, suspect bool
	room             []byte
}

func newScanner(name string, options file.Options) *scanner {
	return &scanner{file: name, options: options, members: map[string]*member{}}
}

func (s *scanner) reset(c *chunk) {
	s.cursor, s.chunk, s.start, s.line = cursor{data: c.Data}, c, 0, c.Line
	s.opening, s.suspect = c.array && c.Index == 0, !s.isText(c.Data)
}

// isText knows that decoders mark what they cannot read with U+FFFD.
func (s *scanner) isText(data []byte) bool {
	return utf8.Valid(data) && (s.options.Encoding == nil || !bytes.Contains(data, []byte("\uFFFD")))
}

func (s *scanner) member(name []byte) *member {
	m := s.members[string(name)]
	if m == nil {
		m = &member{name: string(name), lead: string(appendString(nil, name)) + ":"}
		s.members[m.name] = m
	}
	return m
}

// row moves to the next row. At the end, err tells of a fault.
func (s *scanner) row() bool {
	if s.chunk.array && !s.element() || !s.chunk.array && s.peek() == 0 && s.at == len(s.data) {
		return false
	}
	s.peek()
	s.line += bytes.Count(s.data[s.start:s.at], newline)
	s.start, s.serial, s.present, s.fault = s.at, s.serial+1, s.present[:0], nil
	if !s.object() && !s.skipLine() {
		return false
	}
	if s.suspect && !s.isText(s.data[s.start:s.at]) {
		s.present, s.fault = nil, diag.Failf(s.pos(s.start), "the text is not valid in UTF-8, or in the encoding given").
			Hintf("set the option encoding to the file's own, such as windows-1252")
	}
	return true
}

// element passes over what stands before the next element of an array, if there is one.
func (s *scanner) element() bool {
	opening := s.opening
	if s.opening = false; opening {
		s.peek()
		s.at++
	}
	switch b := s.peek(); {
	case b == ']':
		if s.at++; s.peek() == 0 && s.at == len(s.data) && s.chunk.Last {
			return false
		}
		s.expected("the end of the file")
	case opening || s.take(","):
		return true
	case s.at == len(s.data) && !s.chunk.Last:
		return false
	default:
		s.expected("a comma or ]")
	}
	s.err = s.syntaxError(s.at)
	return false
}

func (s *scanner) object() bool {
	if !s.take("{") {
		return s.expected("a row, which is an object in braces,") != 0
	}
	for m, more := &s.head, s.peek() != '}'; more; {
		if s.peek(); m.next == nil || !s.take(m.next.lead) {
			spelt, ok := s.key()
			if !ok {
				return false
			}
			s.room = unescape(s.room[:0], spelt)
			if m.next = s.member(s.room); len(s.members) > mostColumns+2 {
				return s.fail(errWide) != 0
			}
		}
		if m = m.next; m.row == s.serial {
			s.fault = diag.Failf(s.pos(s.start), "the row has the key %s twice", batch.Excerpt(m.name))
		}
		s.peek()
		start := s.at
		k := s.value(0)
		if k == 0 {
			return false
		}
		m.row, m.kind, m.start, m.end, s.present = s.serial, k, start, s.at, append(s.present, m)
		if more = s.peek() != '}'; more && !s.take(",") {
			return s.expected("a comma or }") != 0
		}
	}
	s.at++
	return true
}

var errWide = fmt.Errorf("the rows have more than %d different keys", mostColumns)

// skipLine turns a fault of syntax into one of the row alone, if the next line clearly begins another.
func (s *scanner) skipLine() bool {
	line, _, _ := bytes.Cut(s.data[s.start:], newline)
	end := s.start + len(line)
	next := cursor{data: s.data, at: end}
	alone := next.peek() == '{' && s.data[next.at-1] == '\n' || next.at == len(s.data)
	if s.chunk.array || !alone || errors.Is(s.err, errWide) || s.chunk.Index == 0 && s.serial == 1 && s.data[s.start] != '{' {
		s.err = s.syntaxError(s.at)
		return false
	}
	if s.at >= end {
		s.err = errors.New("the row is cut short")
	}
	s.fault, s.err, s.at, s.present = s.syntaxError(min(s.at, end)), nil, end, nil
	return true
}

func (s *scanner) pos(at int) diag.Pos {
	return diag.Pos{File: s.file, Line: s.line + bytes.Count(s.data[s.start:at], newline)}
}

func (s *scanner) syntaxError(at int) error {
	return diag.Failf(s.pos(at), "cannot read the JSON: %w", s.err)
}

// text gives a member's string, or else its value as written. It is valid until the next call.
func (s *scanner) text(m *member) []byte {
	switch m.kind {
	case plainString:
		return s.data[m.start+1 : m.end-1]
	case escapedString:
		s.room = unescape(s.room[:0], s.data[m.start+1:m.end-1])
		return s.room
	}
	return s.data[m.start:m.end]
}

// isNull reports whether a member of the row, whose text is given, is null or the option null_text.
func (s *scanner) isNull(m *member, text []byte) bool {
	return m.kind == null || m.kind&anyString != 0 && len(text) > 0 && string(text) == s.options.NullText
}
