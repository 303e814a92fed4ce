package batch

import (
	"fmt"
	"strconv"
	"unicode/utf8"
)

// Misfit says that a value cannot be held exactly by the column that it is meant for.
type Misfit struct {
	Column string
	Value  string
	// Reason finishes the sentence that begins with the value: "does not fit smallint".
	Reason string
	// Row is the value's index in the batch at hand. Whoever knows the key turns it into Where.
	Row int
	// Where names the row for the user: "id = 7", or "line 12".
	Where string
}

func (m *Misfit) Error() string {
	where := ""
	if m.Where != "" {
		where = ", " + m.Where
	}
	return fmt.Sprintf("column %q%s: %s %s", m.Column, where, Excerpt(m.Value), m.Reason)
}

// Excerpt quotes a value for a message, cut short if it is long.
func Excerpt(value string) string {
	const longest = 80
	if utf8.RuneCountInString(value) <= longest {
		return strconv.Quote(value)
	}
	return fmt.Sprintf("%.*q…", longest, value)
}
