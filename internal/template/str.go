package template

import (
	"iter"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// origin says where a character came from, which decides how far it is trusted.
type origin uint8

const (
	source    origin = iota // the template's own text, outside tags; no str holds it
	literal                 // made by the template's code
	minus                   // the sign of a number, which must not make a comment with a dash before it
	missing                 // the word that a null is printed as
	trusted                 // SQL from ref
	raw                     // passed through ref.raw
	data                    // from a row, a variable or the log
	dataName                // data that ref has quoted as a name
	unsettled               // a preview's stand-in
)

func (o origin) isData() bool { return o == data || o == dataName }

// char is one UTF-16 unit, as Java counts them.
type char struct {
	unit uint16
	from origin
}

// str is a string. Each character keeps its origin through every operation. It is never changed in place.
type str []char

func marked(text string, from origin) str {
	s := make(str, 0, len(text))
	for _, r := range text {
		if r > 0xffff {
			high, low := utf16.EncodeRune(r)
			s, r = append(s, char{uint16(high), from}), low
		}
		s = append(s, char{uint16(r), from})
	}
	return s
}

func (s str) String() string { return string(s.appendTo(make([]byte, 0, len(s)))) }

func (s str) appendTo(out []byte) []byte {
	for i := 0; i < len(s); {
		r, size := s.runeAt(i)
		out, i = utf8.AppendRune(out, r), i+size
	}
	return out
}

// runs yields the longest stretches that have one origin.
func (s str) runs() iter.Seq2[string, origin] {
	return func(yield func(string, origin) bool) {
		for start, end := 0, 0; start < len(s); start = end {
			for end < len(s) && s[end].from == s[start].from {
				end++
			}
			if !yield(s[start:end].String(), s[start].from) {
				return
			}
		}
	}
}

func (s str) holdsData() bool {
	return slices.ContainsFunc(s, func(c char) bool { return c.from.isData() })
}

func (s str) equal(t str) bool {
	return slices.EqualFunc(s, t, func(a, b char) bool { return a.unit == b.unit })
}

func (s str) hasAt(t str, i int) bool { return i >= 0 && i+len(t) <= len(s) && s[i:i+len(t)].equal(t) }

// mapped changes each stretch, and keeps its origin.
func (s str) mapped(change func(string) string) str {
	out := str{}
	for text, from := range s.runs() {
		out = append(out, marked(change(text), from)...)
	}
	return out
}

// withOrigin gives a copy that comes from elsewhere. A null in it stays one.
func (s str) withOrigin(from origin) str {
	out := slices.Clone(s)
	for i := range out {
		if out[i].from != missing {
			out[i].from = from
		}
	}
	return out
}

// hasRoom reports whether s can grow in place, because no other string has taken the space after it.
func (s str) hasRoom(more int) bool {
	return more > 0 && len(s)+more <= cap(s) && s[:len(s)+1][len(s)].from == source
}

// runeAt gives the code point at an index, and its number of units.
func (s str) runeAt(i int) (r rune, size int) {
	if r = rune(s[i].unit); utf16.IsSurrogate(r) && i+1 < len(s) {
		if pair := utf16.DecodeRune(r, rune(s[i+1].unit)); pair != utf8.RuneError {
			return pair, 2
		}
	}
	return r, 1
}
