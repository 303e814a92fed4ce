package hint

import (
	"regexp"
	"slices"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/template"
)

var (
	// leading finds a hint comment where pg_hint_plan would.
	leading = regexp.MustCompile(`^([\w\s,()]*)/\*\+([^/]*)\*/\s*`)
	// following finds one where MySQL would, after a keyword.
	following = regexp.MustCompile(`^\s*/\*\+([^/]*)\*/`)
	token     = regexp.MustCompile(`[\pL\d_$@.]+|[()]`)
	verbs     = []string{"select", "insert", "replace", "update", "delete"}
)

func comment(phrases ...string) string {
	for i := range phrases {
		phrases[i] = strings.TrimSpace(phrases[i])
	}
	return "/*+ " + strings.TrimSpace(strings.Join(phrases, " ")) + " */"
}

// place puts phrases where the database looks for them. It reads one comment there, so they join any that the SQL has.
func place(sql, phrases string, t *dialect.Tuning) string {
	if t.Comments == dialect.First {
		if own := leading.FindStringSubmatch(sql); own != nil {
			return comment(phrases, own[2]) + " " + strings.TrimSpace(own[1]+sql[len(own[0]):])
		}
		return comment(phrases) + " " + sql
	}
	var out strings.Builder
	done, start := 0, 0
	for code := range strings.SplitAfterSeq(template.Code(sql, t.Rules), ";") {
		at, routine := afterKeyword(code)
		if routine { // what follows may be its body, which is stored
			break
		}
		if at > 0 {
			own := append(following.FindStringSubmatch(sql[start+at:]), "", "")
			out.WriteString(sql[done:start+at] + " " + comment(phrases, own[1]))
			done = start + at + len(own[0])
		}
		start += len(code)
	}
	return out.String() + sql[done:]
}

// afterKeyword gives the end of the keyword that says what a statement does, or 0 if it takes no hints.
func afterKeyword(code string) (at int, routine bool) {
	var words []string
	depth := 0
	for rest := 0; ; {
		span := token.FindStringIndex(code[rest:])
		if span == nil {
			return 0, false
		}
		word := strings.ToLower(code[rest+span[0] : rest+span[1]])
		rest += span[1]
		switch words = append(words, word); {
		case words[0] == "explain":
			words = nil
		case word == "(":
			depth++
		case word == ")":
			depth--
		case words[0] == "create":
			if depth == 0 && slices.Contains([]string{"procedure", "function", "trigger", "event"}, word) {
				return 0, true
			} else if word == "select" && depth == 0 && slices.Contains(words, "table") {
				return rest, false
			}
		case slices.Contains(verbs, word) && (depth == 0 || words[0] == "("):
			return rest, false
		case words[0] != "with" && words[0] != "(":
			return 0, false
		}
	}
}

// Plannable gives those of the statements in sql that EXPLAIN takes and does not run.
func Plannable(sql string, d *dialect.Dialect) []string {
	var statements []string
	start := 0
	for code := range strings.SplitSeq(template.Code(sql, d.Rules), ";") {
		first := strings.ToLower(token.FindString(strings.TrimLeft(code, "( \t\r\n")))
		if slices.Contains(verbs, first) || first == "with" || first == "merge" {
			statements = append(statements, strings.TrimSpace(sql[start:start+len(code)]))
		}
		start += len(code) + 1
	}
	return statements
}
