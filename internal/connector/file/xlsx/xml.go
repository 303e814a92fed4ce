package xlsx

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const longestToken, blockSize = 16 << 20, 256 << 10

var errXML = errors.New("its XML is not well formed")

// tags walks the two large parts of a workbook, for which encoding/xml is many times too slow.
type tags struct {
	from io.Reader
	data []byte
	at   int
	// name has no prefix. It and attributes are valid until the next tag.
	name, attributes []byte
	// A tag opens or closes an element, or does both.
	opens, closes bool
	// err is io.EOF at the end.
	err error
}

// readAhead unpacks the next block of a part while the last is parsed. The part is in use until stop returns.
func readAhead(part io.Reader) (_ io.Reader, stop func()) {
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		blocks := bufio.NewWriterSize(w, blockSize)
		_, err := blocks.ReadFrom(part)
		w.CloseWithError(cmp.Or(err, blocks.Flush()))
	}()
	return r, func() {
		_ = r.Close() // never fails
		<-done
	}
}

// until gives what comes before end, and passes over both.
func (t *tags) until(end string) ([]byte, bool) {
	for t.err == nil {
		rest := t.data[t.at:]
		var i int
		if len(end) > 1 {
			i = bytes.Index(rest, []byte(end))
		} else if len(rest) == 0 || rest[0] != end[0] {
			i = bytes.IndexByte(rest, end[0])
		}
		if i >= 0 {
			t.at += i + len(end)
			return rest[:i], true
		}
		if len(rest) > longestToken {
			t.err = fmt.Errorf("a value is longer than %d MB", longestToken>>20)
			break
		}
		t.data, t.at = slices.Grow(append(t.data[:0], rest...), max(blockSize, len(rest))), 0
		// A reader repeats its error, so one that comes with data can wait for the next call.
		n, err := io.ReadAtLeast(t.from, t.data[len(t.data):cap(t.data)], max(len(rest), 1))
		if t.data = t.data[:len(t.data)+n]; n == 0 {
			t.err = err
		}
	}
	return nil, false
}

// next moves to the next tag. If text is not nil, it gets the text on the way.
func (t *tags) next(text *[]byte) bool {
	for {
		if t.at < len(t.data) && t.data[t.at] == '<' { // most tags follow another
			t.at++
		} else if before, ok := t.until("<"); ok && text != nil {
			*text, t.err = appendText(*text, before)
		}
		tag, ok := t.until(">")
		if !ok {
			return false
		}
		if len(tag) == 0 || text != nil && len(*text) > longestToken {
			t.err = errXML
			return false
		}
		if tag[0] == '!' || tag[0] == '?' {
			t.aside(tag, text)
			continue
		}
		if t.opens, t.closes = tag[0] != '/', tag[0] == '/' || tag[len(tag)-1] == '/'; !t.opens {
			tag = tag[1:]
		}
		start, end := 0, 0
		for ; end < len(tag) && tag[end] > ' ' && tag[end] != '/'; end++ {
			if tag[end] == ':' {
				start = end + 1
			}
		}
		t.name, t.attributes = tag[start:end], tag[end:]
		return true
	}
}

// aside passes over a comment or a declaration, or takes the text of a CDATA section.
func (t *tags) aside(tag []byte, text *[]byte) {
	t.at -= len(tag) + 1
	switch {
	case bytes.HasPrefix(tag, []byte("![CDATA[")):
		if section, ok := t.until("]]>"); ok && text != nil {
			*text = append(*text, section[len("![CDATA["):]...)
		}
	case bytes.HasPrefix(tag, []byte("!--")):
		t.until("-->")
	default:
		t.until(">")
	}
}

// attribute takes the tag's next attribute. Its name is nil after the last.
func (t *tags) attribute() (name, value []byte) {
	s, start := t.attributes, 0
	for start < len(s) && s[start] <= ' ' {
		start++
	}
	end := start
	for end < len(s) && s[end] > ' ' && s[end] != '=' {
		end++
	}
	for open := end; open < len(s); open++ {
		if quote := s[open]; quote == '"' || quote == '\'' {
			for i := open + 1; i < len(s); i++ {
				if s[i] == quote {
					t.attributes = s[i+1:]
					return s[start:end], s[open+1 : i]
				}
			}
			break
		}
	}
	return nil, nil
}

// failure gives the fault of a walk that ended before it should have.
func (t *tags) failure() error {
	if errors.Is(t.err, io.EOF) {
		return errXML
	}
	return t.err
}

// richText appends the runs of the string element that was just opened, less their phonetic readings.
func (t *tags) richText(dst *[]byte) {
	start, phonetic := len(*dst), false
	for depth := 1; depth > 0 && t.next(nil); {
		switch {
		case t.opens && t.closes:
		case string(t.name) == "t" && t.opens && !phonetic:
			t.next(dst)
		case t.opens:
			depth, phonetic = depth+1, phonetic || string(t.name) == "rPh"
		default:
			depth, phonetic = depth-1, phonetic && string(t.name) != "rPh"
		}
	}
	*dst = (*dst)[:start+len(unescape((*dst)[start:]))]
}

// appendText appends XML text with its references resolved and its line ends made plain.
func appendText(dst, s []byte) ([]byte, error) {
	plain := 0
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '\r':
			if dst, plain = append(dst, s[plain:i]...), i+1; plain == len(s) || s[plain] != '\n' {
				dst = append(dst, '\n')
			}
		case '&':
			name, _, closed := bytes.Cut(s[i+1:], []byte{';'})
			r, ok := reference(name)
			if !ok || !closed {
				return dst, errXML
			}
			dst = utf8.AppendRune(append(dst, s[plain:i]...), r)
			i += len(name) + 1
			plain = i + 1
		}
	}
	return append(dst, s[plain:]...), nil
}

func reference(name []byte) (rune, bool) {
	if i := slices.Index([]string{"amp", "lt", "gt", "quot", "apos"}, string(name)); i >= 0 {
		return rune(`&<>"'`[i]), true
	}
	digits, ok := bytes.CutPrefix(name, []byte("#"))
	base := 10
	if hex, isHex := bytes.CutPrefix(digits, []byte("x")); isHex {
		digits, base = hex, 16
	}
	x, err := strconv.ParseInt(string(digits), base, 32)
	return rune(x), ok && err == nil && utf8.ValidRune(rune(x))
}

// codeUnit reads _x000D_, which is how workbooks spell what XML cannot hold.
func codeUnit(s []byte) (rune, bool) {
	if len(s) < 7 || s[0] != '_' || s[1] != 'x' || s[6] != '_' {
		return 0, false
	}
	x, err := strconv.ParseUint(string(s[2:6]), 16, 16)
	return rune(x), err == nil
}

// unescape resolves code units in place.
func unescape(s []byte) []byte {
	if !bytes.Contains(s, []byte("_x")) {
		return s
	}
	dst := s[:0]
	for len(s) > 0 {
		r, ok := codeUnit(s)
		size := 7
		if ok && utf16.IsSurrogate(r) {
			low, _ := codeUnit(s[size:])
			r, size = utf16.DecodeRune(r, low), 2*size
			ok = r != utf8.RuneError
		}
		if ok {
			dst, s = utf8.AppendRune(dst, r), s[size:]
		} else {
			dst, s = append(dst, s[0]), s[1:]
		}
	}
	return dst
}

// appendEscaped appends text so that appendText and unescape give it back.
func appendEscaped(dst, s []byte) []byte {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '&' || c == '<' || c == '>' || c == '\r':
			dst = append(strconv.AppendInt(append(dst, "&#"...), int64(c), 10), ';')
		case c < ' ' && c != '\t' && c != '\n', c == '_' && i+6 < len(s) && s[i+1] == 'x':
			dst = fmt.Appendf(dst, "_x%04X_", c)
		case c == 0xEF && i+2 < len(s) && s[i+1] == 0xBF && s[i+2] >= 0xBE:
			dst, i = fmt.Appendf(dst, "_xFF%02X_", s[i+2]|0x40), i+2
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
