package duck

import (
	"regexp"
	"strings"
	"sync"
)

// opaque matches the start of a token inside which a semicolon means nothing, or a semicolon.
var opaque = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|--[^\n]*|/\*.*?\*/|\$(?:[\pL_][\pL\d_]*)?\$|;`)
})

// Subquery makes one query fit to stand in parentheses, whatever semicolons and comments end it.
// Offsets into it do not change.
func Subquery(sql string) string {
	if !strings.Contains(sql, ";") {
		return sql + "\n"
	}
	text := []byte(sql)
	for at := 0; ; {
		found := opaque().FindStringIndex(sql[at:])
		if found == nil {
			return string(text) + "\n"
		}
		token := sql[at+found[0] : at+found[1]]
		at += found[1]
		if token == ";" {
			text[at-1] = ' '
		} else if end := strings.Index(sql[at:], token); token[0] == '$' && end >= 0 {
			at += end + len(token)
		}
	}
}
