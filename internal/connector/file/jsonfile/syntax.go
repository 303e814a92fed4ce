package jsonfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const deepest = 500

// kind is the sort of a value. Each is one bit, so that a column can gather those it has seen.
type kind uint8

const (
	null kind = 1 << iota
	boolean
	number
	plainString
	escapedString
	nested

	anyString = plainString | escapedString
)

// cursor checks JSON text as it moves over it. After a fault, err is set and at is where it lies.
type cursor struct {
	data []byte
	at   int
	err  error
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\r' || c == '\t' }

// peek passes over white space and gives the next byte, or 0 at the end.
func (c *cursor) peek() byte {
	for ; c.at < len(c.data); c.at++ {
		if b := c.data[c.at]; b > ' ' || !isSpace(b) {
			return b
		}
	}
	return 0
}

func (c *cursor) fail(err error) kind {
	c.err = err
	return 0
}

func (c *cursor) expected(what string) kind {
	if c.at >= len(c.data) {
		return c.fail(fmt.Errorf("the text ends where %s should be", what))
	}
	r, _ := utf8.DecodeRune(c.data[c.at:])
	return c.fail(fmt.Errorf("found %q where %s should be", r, what))
}

// value passes over the value that comes next, and gives its kind or 0.
func (c *cursor) value(depth int) kind {
	switch b := c.peek(); {
	case b == '"':
		return c.string()
	case b-'0' <= 9 || b == '-' && !c.has("-I"):
		return c.number()
	case b == '{' || b == '[':
		return c.container(b, depth+1)
	case c.take("null"):
		return null
	case c.take("true") || c.take("false"):
		return boolean
	case depth == 0 && (c.take("NaN") || c.take("Infinity") || c.take("-Infinity")):
		// Not JSON, but Python writes them. A nested value must be valid as it stands.
		return number
	}
	return c.expected("a value")
}

func (c *cursor) has(word string) bool {
	return len(c.data)-c.at >= len(word) && string(c.data[c.at:c.at+len(word)]) == word
}

func (c *cursor) take(word string) bool {
	if !c.has(word) {
		return false
	}
	c.at += len(word)
	return true
}

func (c *cursor) digits() bool {
	i, data := c.at, c.data
	for i < len(data) && data[i]-'0' <= 9 {
		i++
	}
	found := i > c.at
	c.at = i
	return found
}

func (c *cursor) number() kind {
	c.take("-")
	if !c.take("0") && !c.digits() || c.take(".") && !c.digits() {
		return c.expected("a digit")
	}
	if c.at < len(c.data) && c.data[c.at]|0x20 == 'e' {
		if c.at++; !c.take("-") {
			c.take("+")
		}
		if !c.digits() {
			return c.expected("a digit")
		}
	}
	return number
}

// plainUntil finds the next quote, backslash or control character, eight bytes at a time.
func plainUntil(data []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; i+8 <= len(data); i += 8 {
		x := binary.LittleEndian.Uint64(data[i:])
		if found := (((x ^ ones*'"') - ones) | ((x ^ ones*'\\') - ones) | (x - ones*' ')) &^ x & highs; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(data) && data[i] >= ' ' && data[i] != '"' && data[i] != '\\' {
		i++
	}
	return i
}

var errEscape = errors.New(`a backslash in a string begins no escape, or \u spells half of a character`)

func (c *cursor) string() kind {
	c.at++
	for k := plainString; ; k = escapedString {
		if c.at = plainUntil(c.data, c.at); c.take(`"`) {
			return k
		}
		if !c.has(`\`) {
			return c.expected("an escape or the string's closing quote")
		}
		_, size := escape(c.data[c.at:])
		if size == 0 {
			return c.fail(errEscape)
		}
		c.at += size
	}
}

// escape reads the escape that s begins with. Its size is 0 if there is none.
func escape(s []byte) (r rune, size int) {
	if len(s) > 1 {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), s[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	r, ok := codeUnit(s)
	if !ok {
		return 0, 0
	} else if !utf16.IsSurrogate(r) {
		return r, 6
	}
	low, _ := codeUnit(s[6:])
	if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
		return 0, 0
	}
	return r, 12
}

func codeUnit(s []byte) (rune, bool) {
	if len(s) < 6 || s[0] != '\\' || s[1] != 'u' {
		return 0, false
	}
	x, err := strconv.ParseUint(string(s[2:6]), 16, 16)
	return rune(x), err == nil
}

// unescape appends the text of a checked string, given without its quotes.
func unescape(dst, s []byte) []byte {
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		r, size := escape(s[i:])
		dst, s = utf8.AppendRune(append(dst, s[:i]...), r), s[i+size:]
	}
}

// key passes over a key and its colon, and gives the key without its quotes.
func (c *cursor) key() (spelt []byte, ok bool) {
	if c.peek() != '"' {
		return nil, c.expected("a key in double quotes") != 0
	}
	start := c.at
	if c.string() == 0 {
		return nil, false
	}
	if spelt = c.data[start+1 : c.at-1]; c.peek() != ':' {
		return nil, c.expected("a colon") != 0
	}
	c.at++
	return spelt, true
}

func (c *cursor) container(open byte, depth int) kind {
	if depth > deepest {
		return c.fail(fmt.Errorf("a value is nested more than %d deep", deepest))
	}
	closing := open + 2 // as it is for both brackets and braces
	c.at++
	for more := c.peek() != closing; more; {
		if open == '{' {
			if _, ok := c.key(); !ok {
				return 0
			}
		}
		if c.value(depth) == 0 {
			return 0
		}
		if more = c.peek() != closing; more && !c.take(",") {
			return c.expected("a comma or " + string(closing))
		}
	}
	c.at++
	return nested
}

// appendString appends text as a JSON string.
func appendString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		i := plainUntil(text, 0)
		if dst = append(dst, text[:i]...); i == len(text) {
			return append(dst, '"')
		}
		if short := bytes.IndexByte([]byte("\"\\\n\r\t"), text[i]); short >= 0 {
			dst = append(dst, '\\', `"\nrt`[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', '0'+text[i]>>4, "0123456789abcdef"[text[i]&15])
		}
		text = text[i+1:]
	}
}
