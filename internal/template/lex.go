package template

import (
	"regexp"
	"slices"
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
	tokenWord             // a name or a keyword
	tokenSymbol           // an operator or punctuation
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

const (
	maxTokens  = 500_000
	dataInCode = "data is printed into a tag's code; put it inside a string"
)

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
		switch tag := p.isTag(); {
		case tag && p.stage < stage:
			if p.kind == closing {
				earlier--
			} else if earlier++; earlier == 1 && inside {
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
		if len(l.tokens) > maxTokens {
			failAt(l.here(), "a template's tags may hold at most %d words and signs", maxTokens)
		}
		switch {
		case l.origins[l.i].isData() && !isDigit(rest[0]) && (r != '-' || len(rest) == 1 || !isDigit(rest[1])):
			failAt(l.here(), dataInCode)
		case strings.ContainsRune(" \t\r\n", r):
			l.i++
			continue
		case (strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "/*")) && !l.origins[l.i+1].isData():
			end := map[byte]string{'/': "\n", '*': "*/"}[rest[1]]
			for l.i += 2; l.i < len(code) && (!strings.HasPrefix(code[l.i:], end) || l.origins[l.i].isData()); {
				l.i++
			}
			l.i += len(end)
			continue
		case r == '"' || r == '\'':
			t.kind, t.value = tokenValue, l.quoted(code)
		case isDigit(rest[0]):
			t.kind, t.text = tokenValue, numeral.FindString(rest)
			if !slices.Contains(l.origins[start:start+len(t.text)], unsettled) {
				t.value = l.number(t.text)
			}
		case leadingName(rest) != "":
			t.kind, t.text = tokenWord, leadingName(rest)
		default:
			if t.kind, t.text = tokenSymbol, symbol.FindString(rest[:min(len(rest), 2)]); t.text == "" {
				failAt(l.here(), "%q means nothing in a tag%s", r, map[rune]string{'#': `; write a variable inside a string, as "#name"`}[r])
			}
		}
		for end := start + len(t.text); l.i < end; l.i++ {
			if l.origins[l.i].isData() && t.kind != tokenValue && t.text != "-" {
				failAt(l.here(), dataInCode)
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
	if !long && text[0] == '0' && n == int64(uint32(n)) { // hexadecimal and octal numbers may set the sign bit
		return int32(n)
	}
	if long || n != int64(int32(n)) {
		return n
	}
	return int32(n)
}

var escapes = map[byte]rune{'n': '\n', 't': '\t', 'r': '\r', 'b': '\b', 'f': '\f', 's': ' ', '\\': '\\', '"': '"', '\'': '\'', '#': '#'}

// quoted reads a string or a character. What an earlier tag printed into one is taken as it is.
func (l *lexer) quoted(code string) any {
	at, quote, opener := l.here(), code[l.i], l.origins[l.i]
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
		case from.isData() || from == missing || opener == source && from != source:
			put(marked(string(r), from))
		case r == '\n':
			failAt(at, "this string is never closed")
		case r == rune(quote):
			l.i++
			return finished(at, segments, quote)
		case r == '\\':
			var unit uint16
			unit, size = l.escape(code[l.i+1:])
			put(str{{unit, literal}})
		case r == '#' && quote == '"' && l.nameAt(code, l.i+1) != "" && mayRefer(segments[len(segments)-1].text):
			name := l.nameAt(code, l.i+1)
			segments, size = append(segments, segment{name: name}, segment{}), 1+len(name)
		default:
			put(marked(string(r), literal))
		}
		l.i += size
	}
}

// mayRefer reports whether #name may follow some text of a string.
func mayRefer(before str) bool {
	last := before[max(len(before)-1, 0):]
	return last.holdsData() || startsReference(last.String(), false)
}

// finished gives the value of a string or character that has been read.
func finished(at place, segments []segment, quote byte) any {
	for i := range segments {
		// Runs share the parsed code, so none may grow a literal in place.
		segments[i].text = slices.Clip(segments[i].text)
	}
	switch {
	case quote == '"':
		return segments
	case len(segments) > 1:
		panic(fault{errUnsettled})
	case len(segments[0].text) != 1:
		failAt(at, "single quotes hold one character; a string takes double quotes")
	}
	return segments[0].text[0]
}

var numericEscape = regexp.MustCompile(`^(u[[:xdigit:]]{4}|[0-3][0-7]{2}|[0-7]{1,2})`)

// escape reads what follows a backslash. The size includes the backslash.
func (l *lexer) escape(rest string) (unit uint16, size int) {
	if found := numericEscape.FindString(rest[:min(len(rest), 5)]); found != "" {
		digits, base := found, 8
		if found[0] == 'u' {
			digits, base = found[1:], 16
		}
		n, _ := strconv.ParseUint(digits, base, 16)
		return uint16(n), 1 + len(found)
	}
	if rest == "" || escapes[rest[0]] == 0 {
		failAt(l.here(), `unknown escape; write a backslash as \\`)
	}
	return uint16(escapes[rest[0]]), 2
}
