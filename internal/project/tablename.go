package project

import (
	"strings"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// ParseTableName reads [SCHEMA.]TABLE. A part in double quotes may hold dots, and "" for a quote.
// The error has no position.
func ParseTableName(text string) (table.Name, error) {
	bad := func(why string) (table.Name, error) {
		return table.Name{}, diag.Usagef(diag.Pos{}, "%q is not a table name: %s", text, why).
			Hintf(`write TABLE or SCHEMA.TABLE, with double quotes around a part that holds a dot or a quote`)
	}
	var parts []string
	for rest, more := text, true; more; {
		var part string
		if strings.HasPrefix(rest, `"`) {
			for strings.HasPrefix(rest, `"`) {
				inside, after, closed := strings.Cut(rest[1:], `"`)
				if !closed {
					return bad("a quote is never closed")
				}
				part, rest = part+`"`+inside, after
			}
			part = part[1:]
			if rest, more = strings.CutPrefix(rest, "."); !more && rest != "" {
				return bad("text follows a closing quote")
			}
		} else if part, rest, more = strings.Cut(rest, "."); strings.Contains(part, `"`) {
			return bad("a quote stands inside a part")
		}
		if part == "" {
			return bad("a part is empty")
		}
		parts = append(parts, part)
	}
	switch len(parts) {
	case 1:
		return table.Name{Name: parts[0]}, nil
	case 2:
		return table.Name{Schema: parts[0], Name: parts[1]}, nil
	}
	return bad("it has more than two parts")
}
