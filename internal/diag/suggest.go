package diag

import (
	"fmt"
	"strings"
)

// Suggest sets the hint to the known name nearest to a misspelt one or, when none is near, to the known names.
func (e *Error) Suggest(name string, known []string) *Error {
	const listed = 30
	switch near := Nearest(name, known); {
	case near != "":
		e.Hint = fmt.Sprintf("did you mean %q?", near)
	case len(known) > listed:
		e.Hint = fmt.Sprintf("choose from: %s, and %d more", strings.Join(known[:listed], ", "), len(known)-listed)
	case len(known) > 0:
		e.Hint = "choose from: " + strings.Join(known, ", ")
	}
	return e
}

// Nearest gives the known name that is a few slips of the keyboard from name, or "".
func Nearest(name string, known []string) string {
	typed := []rune(strings.ToLower(name))
	best, limit := "", min(len(typed)/3+1, 4)+1
	for _, k := range known {
		other := []rune(strings.ToLower(k))
		if max(len(other)-len(typed), len(typed)-len(other)) >= limit {
			continue
		}
		if d := distance(typed, other); d < limit && d < max(len(typed), len(other)) {
			best, limit = k, d
		}
	}
	return best
}

// distance counts insertions, deletions, replacements and swaps of neighbours.
func distance(a, b []rune) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range old {
		old[j] = j
	}
	for i := range a {
		row[0] = i + 1
		for j := range b {
			cost := 1
			if a[i] == b[j] {
				cost = 0
			}
			row[j+1] = min(old[j+1]+1, row[j]+1, old[j]+cost)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
		older, old, row = old, row, older
	}
	return old[len(b)]
}
