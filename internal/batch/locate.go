package batch

import (
	"strings"

	"millrace/internal/table"
)

// Locate names a row by its key, as in `id = 7`, for Misfit.Where.
// It gives "" when there is no key, or when the columns lack a part of it.
func Locate(b Batch, columns []table.Column, key []string, row int) string {
	if row < 0 || row >= int(b.NumRows()) {
		return ""
	}
	names := table.Names(columns)
	parts := make([]string, len(key))
	for k, name := range key {
		i := table.Match(names, name)
		if i < 0 {
			return ""
		}
		value := "NULL"
		if t := columns[i].Type; b.Column(i).IsValid(row) {
			if value = string(Format(b.Column(i), t)(nil, row)); !t.Kind.IsNumber() && t.Kind != table.Bool {
				value = Excerpt(value)
			}
		}
		parts[k] = names[i] + " = " + value
	}
	return strings.Join(parts, ", ")
}
