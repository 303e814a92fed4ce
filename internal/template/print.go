package template

import (
	"regexp"
	"slices"
	"unicode/utf16"

	"millrace/internal/diag"
)

func (m *machine) emit(n *node, pieces ...piece) {
	const overhead = 16
	for _, p := range pieces {
		if p.kind == hole {
			m.strain(overhead + len(p.text))
		} else {
			m.printed += overhead + len(p.text) + len(p.value)
		}
	}
	if m.printed > 2*maxLength {
		m.fail(n, "a template may print at most %d characters", 2*maxLength)
	}
	m.out = append(m.out, pieces...)
}

func (m *machine) print(n *node, value any) {
	if u, ok := value.(unknown); ok {
		m.emit(n, u.pieces(n)...)
		return
	} else if !m.settled(value) {
		m.print(n, unknown{source: n.source()})
		return
	}
	text := m.text(n, value)
	if m.stage < Execute && holdsTag(text) {
		panic(fault{printsTag(n)})
	}
	// The halves of one character may be printed one after the other.
	if last := len(m.out) - 1; last >= 0 && len(text) > 0 && utf16.IsSurrogate(rune(text[0].unit)) && len(m.out[last].value) > 0 {
		before := m.out[last].value
		if _, size := (str{before[len(before)-1], text[0]}).runeAt(0); size == 2 {
			m.out[last].value, text = before[:len(before)-1], slices.Concat(before[len(before)-1:], text)
		}
	}
	m.emit(n, piece{kind: printed, value: text, offset: n.start})
}

// laterTag matches a tag, but neither PostgreSQL's operators <@ and @> nor an XML declaration.
var laterTag = regexp.MustCompile(`(?s)<[?$](=|\s|$)|<@=|^<@$|<\$.*\$>|<\?([^x]|x[^m]).*\?>|<@[^>]*[;{}]\s*@>`)

// holdsTag reports whether the template's code has spelt a later tag.
func holdsTag(text str) bool {
	opens := false
	for i := 1; i < len(text) && !opens; i++ {
		opens = text[i-1].unit == '<' && (text[i].unit == '?' || text[i].unit == '$' || text[i].unit == '@')
	}
	if !opens {
		return false
	}
	for run, from := range text.runs() {
		if from == literal && laterTag.MatchString(run) {
			return true
		}
	}
	return false
}

// spellsTag reports whether an expression is, or joins, a string that holds a later tag.
func spellsTag(n *node) bool {
	if n.op == opBinary && n.name == "+" {
		return slices.ContainsFunc(n.parts, spellsTag)
	}
	segments, _ := n.value.([]segment)
	return slices.ContainsFunc(segments, func(s segment) bool { return holdsTag(s.text) })
}

func printsTag(n *node) error {
	return diag.Usagef(n.at.pos(), "this prints a later tag, but printed text is never run").
		Hintf("write the later tag itself, or just use the value: one that is not known yet is deferred, with all that is done to it")
}
