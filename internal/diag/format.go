package diag

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Format lays errors out for a terminal, each once, with secrets hidden. Under a fault in a
// project file it shows the line; read gives such a file's contents, or nil.
func Format(err error, read func(file string) []byte) string {
	var all []string
	for _, one := range Split(err) {
		text := one.Error()
		if e, ok := errors.AsType[*Error](one); ok && e.Usage && e.Pos.Line > 0 {
			text = strings.Replace(text, e.headline(), e.headline()+excerpt(e.Pos, read(e.Pos.File)), 1)
		}
		if text = Redact(text); !slices.Contains(all, text) {
			all = append(all, text)
		}
	}
	return strings.Join(all, "\n")
}

func excerpt(pos Pos, file []byte) string {
	const longest = 400
	lines := strings.Split(string(file), "\n")
	if file == nil || pos.Line > len(lines) || len(lines[pos.Line-1]) > longest {
		return ""
	}
	line := strings.TrimRight(lines[pos.Line-1], "\r")
	// A file that does not parse has registered no secrets yet.
	if secretLine.MatchString(line) {
		return ""
	}
	number := fmt.Sprint(pos.Line)
	text := fmt.Sprintf("\n  %s | %s", number, line)
	if pos.Column > 0 {
		text += fmt.Sprintf("\n  %s | %s^", strings.Repeat(" ", len(number)), strings.Repeat(" ", pos.Column-1))
	}
	return text
}
