package template

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"millrace/internal/diag"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenText             // what stands between two tags of the stage
	tokenPrint            // <%=
	tokenClose            // %>
	tokenWord             //
	tokenSymbol           //
	tokenValue            // a number, a character or a string
)

type token struct {
	kind tokenKind
	text string
	// value is a literal's. That of a string is a []segment.
	value       any
	pieces      []piece
	offset, end int
}

// segment is a part of a string literal: text, a #name, or a preview's hole.
type segment struct {
	text      str
	name      string
	unsettled bool
}

// fault carries an error up through the parser or the evaluator.
type fault struct{ err error }

func failAt(at place, format string, args ...any) {
	panic(fault{diag.Usagef(at.pos(), format, args...)})
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case fault:
		*err = r.err
	default:
		panic(r)
	}
}

type lexer struct {
	source *diag.Text
	tokens []token
	flat
	i int
}

// lex gives the tokens of one stage. Tags of earlier stages, which only a preview leaves, stand for what they may print.
func lex(source *diag.Text, pieces []piece, stage Stage) []token {
	l := &lexer{source: source}
	inside, start, earlier := false, 0, 0
	text := func(end int) {
		if end > start {
			l.tokens = append(l.tokens, token{kind: tokenText, pieces: pieces[start:end], offset: pieces[start].offset})
		}
	}
	for i, p := range pieces {
		switch tag := p.kind == opening || p.kind == closing; {
		case tag && p.stage < stage:
			if p.kind == closing {
				earlier--
			} else if earlier++; earlier == 1 && inside && p.prints {
				l.add(piece{kind: hole, offset: p.offset})
			}
		case earlier > 0:
		case tag && p.stage == stage && inside == (p.kind == opening):
			failAt(place{source, p.offset}, "an earlier tag has parted this tag from its other end")
		case tag && p.stage == stage && !inside:
			text(i)
			if inside, l.flat, l.i = true, (flat{}), 0; p.prints {
				l.tokens = append(l.tokens, token{kind: tokenPrint, offset: p.offset})
			}
		case tag && p.stage == stage:
			l.code()
			l.tokens = append(l.tokens, token{kind: tokenClose, text: stage.closer(), offset: p.offset, end: p.offset})
			inside, start = false, i+1
		case inside:
			l.add(p)
		}
	}
	if inside {
		failAt(place{source, len(source.Value)}, "an earlier tag has left out the %s that closes this one", stage.closer())
	}
	text(len(pieces))
	return append(l.tokens, token{text: "the end", offset: len(source.Value)})
}

var (
	symbol  = regexp.MustCompile(`^(\+\+|--|&&|\|\||[-+*/%=!<>&|^]=|[-+*/%=!<>&|^~?:;,.(){}\[\]])`)
	numeral = regexp.MustCompile(`^\d[\w.]*`)
)

func (l *lexer) here() place { return place{l.source, int(l.offsets[min(l.i, len(l.offsets)-1)])} }

func (l *lexer) code() {
	code := string(l.text)
	for l.i < len(code) {
		rest, start := code[l.i:], l.i
		r, _ := utf8.DecodeRuneInString(rest)
		t := token{offset: l.here().offset}
		switch {
		case strings.ContainsRune(" \t\r\n", r):
			l.i++
			continue
		case strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*"):
			end := map[byte]string{'/': "\n", '*': "*/"}[rest[1]]
			for l.i += 2; l.i < len(code) && (!strings.HasPrefix(code[l.i:], end) || l.origins[l.i] == data); {
				l.i++
			}
			l.i += len(end)
			continue
		case r == '"' || r == '\'':
			t.kind, t.value = tokenValue, l.quoted(code)
		case isDigit(rest[0]):
			t.kind, t.text = tokenValue, numeral.FindString(rest)
			t.value = l.number(t.text)
		case isNameRune(r):
			t.kind, t.text = tokenWord, leadingName(rest)
		default:
			if t.kind, t.text = tokenSymbol, symbol.FindString(rest[:min(len(rest), 2)]); t.text == "" {
				failAt(l.here(), "%q means nothing in a tag%s", r, map[rune]string{'#': `; write a variable inside a string, as "#name"`}[r])
			}
		}
		for end := start + len(t.text); l.i < end; l.i++ {
			if l.origins[l.i] == data && t.kind != tokenValue && t.text != "-" {
				failAt(l.here(), "data is printed into a tag's code; put it inside a string")
			}
			if l.origins[l.i] == unsettled {
				panic(fault{errUnsettled})
			}
		}
		t.end = int(l.offsets[l.i-1]) + 1
		l.tokens = append(l.tokens, t)
	}
}

func (l *lexer) number(text string) any {
	digits, long := strings.CutSuffix(strings.ToLower(text), "l")
	n, err := strconv.ParseInt(digits, 0, 64)
	if err != nil {
		failAt(l.here(), "%s is not a whole number that fits a long; a template has no others", text)
	}
	if long || n != int64(int32(n)) {
		return n
	}
	return int32(n)
}

var escapes = map[byte]rune{'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f', '0': 0, 's': ' ', '\\': '\\', '"': '"', '\'': '\'', '#': '#'}

// quoted reads a string or a character. What an earlier tag printed into one is taken as it is.
func (l *lexer) quoted(code string) any {
	at, quote, opener := l.here(), code[l.i], l.origins[l.i]
	if opener == data {
		failAt(at, "data is printed into a tag's code; put it inside a string")
	}
	segments := []segment{{text: str{}}}
	put := func(text str) { segments[len(segments)-1].text = append(segments[len(segments)-1].text, text...) }
	for l.i++; ; {
		if l.i == len(code) {
			failAt(at, "this string is never closed")
		}
		r, size := utf8.DecodeRuneInString(code[l.i:])
		switch from := l.origins[l.i]; {
		case from == unsettled:
			segments = append(segments, segment{unsettled: true}, segment{})
		case from == data || opener == source && from != source:
			put(marked(string(r), from))
		case r == '\n':
			failAt(at, "this string is never closed")
		case r == rune(quote):
			l.i++
			if quote == '"' {
				return segments
			}
			if len(segments) > 1 || len(segments[0].text) != 1 {
				failAt(at, "single quotes hold one character; a string takes double quotes")
			}
			return segments[0].text[0]
		case r == '\\':
			unit, ok := rune(0), false
			if size = 2; l.i+1 < len(code) {
				unit, ok = escapes[code[l.i+1]]
			}
			if n, err := strconv.ParseUint(code[min(l.i+2, len(code)):min(l.i+6, len(code))], 16, 16); err == nil && code[l.i+1] == 'u' && l.i+6 <= len(code) {
				unit, ok, size = rune(n), true, 6
			}
			if !ok {
				failAt(l.here(), `unknown escape; write a backslash as \\`)
			}
			put(str{{uint16(unit), literal}})
		case r == '#' && quote == '"' && startsReference(code[:l.i], false) && leadingName(code[l.i+1:]) != "":
			name := leadingName(code[l.i+1:])
			segments, size = append(segments, segment{name: name}, segment{}), 1+len(name)
		default:
			put(marked(string(r), literal))
		}
		l.i += size
	}
}
