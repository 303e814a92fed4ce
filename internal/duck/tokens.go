package duck

import (
	"regexp"
	"strings"
	"sync"
)

// opaque matches a string, a quoted name, a comment, or what opens a string in dollar quotes.
var opaque = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(?:[\pL_][\pL\d_]*)?\$`)
})

// Bare gives SQL with blanks in place of its strings, quoted names and comments, so that what
// is left can be searched. Offsets do not change.
func Bare(sql string) string {
	text := []byte(sql)
	for at := 0; ; {
		found := opaque().FindStringIndex(sql[at:])
		if found == nil {
			return string(text)
		}
		start := at + found[0]
		at += found[1]
		if token := sql[start:at]; token[0] == '$' {
			if end := strings.Index(sql[at:], token); end >= 0 {
				at += end + len(token)
			}
		}
		copy(text[start:], strings.Repeat(" ", at-start))
	}
}

// Subquery makes one query fit to stand in parentheses, whatever semicolons and comments end it.
// Offsets into it do not change.
func Subquery(sql string) string {
	if !strings.Contains(sql, ";") {
		return sql + "\n"
	}
	text := []byte(sql)
	for i, c := range []byte(Bare(sql)) {
		if c == ';' {
			text[i] = ' '
		}
	}
	return string(text) + "\n"
}
