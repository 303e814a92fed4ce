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
	source    origin = iota // the template's own text, outside tags
	literal                 // made by the template's code
	trusted                 // SQL from ref
	raw                     // passed through ref.raw
	data                    // from a row, a variable or the log
	unsettled               // a preview's stand-in
)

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

// runes yields each code point with its index.
func (s str) runes() iter.Seq2[int, rune] {
	return func(yield func(int, rune) bool) {
		for i := 0; i < len(s); i++ {
			at, r := i, rune(s[i].unit)
			if utf16.IsSurrogate(r) && i+1 < len(s) {
				if r = utf16.DecodeRune(r, rune(s[i+1].unit)); r != utf8.RuneError {
					i++
				}
			}
			if !yield(at, r) {
				return
			}
		}
	}
}

func (s str) String() string {
	out := make([]byte, 0, len(s))
	for _, r := range s.runes() {
		out = utf8.AppendRune(out, r)
	}
	return string(out)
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
	return slices.ContainsFunc(s, func(c char) bool { return c.from == data })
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

// indexes gives, for each byte offset into s.String(), the index into s.
func (s str) indexes() []int {
	var all []int
	for i, r := range s.runes() {
		for range len(string(r)) {
			all = append(all, i)
		}
	}
	return append(all, len(s))
}
