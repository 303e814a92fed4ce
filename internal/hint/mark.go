package hint

import (
	"encoding/hex"
	"regexp"
	"strings"

	"millrace/internal/template"
)

const markOpener = "/*+ millrace_slot("

var mark = regexp.MustCompile(` ?` + regexp.QuoteMeta(markOpener) + `([0-9a-f]*)\) \*/`)

// Mark keeps the place of a slot in a template that runs before its task's hints are read.
func Mark(slot string) string { return markOpener + hex.EncodeToString([]byte(slot)) + ") */" }

// Fill replaces each Mark with its slot's comment. The same text inside a literal is data, and stays.
func (s *Set) Fill(sql string, rules template.Rules) string {
	if !strings.Contains(sql, markOpener) {
		return sql
	}
	var out strings.Builder
	code, done := template.Code(sql, rules), 0
	for _, at := range mark.FindAllStringSubmatchIndex(sql, -1) {
		if slot, err := hex.DecodeString(sql[at[2]:at[3]]); err == nil && code[at[2]] == ' ' {
			out.WriteString(sql[done:at[0]] + s.Slot(string(slot)))
			done = at[1]
		}
	}
	return out.String() + sql[done:]
}
