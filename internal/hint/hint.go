// Package hint parses hints, decides which a database may be sent, and puts them into statements.
// A hint changes speed, and never results or rights.
package hint

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/dialect"
)

// Kind is the form of a hint.
type Kind int

// The kinds.
const (
	Comment Kind = iota
	Setting
	Knob
)

// Millrace's own knobs, apart from those that are named after the optimizer's rules.
const (
	Parallel  = "parallel"
	BatchSize = "batch_size"
)

const (
	mostBytes  = 8 << 10
	knobPrefix = "millrace."
)

// rules are the optimizer's, as knobs spell them.
var rules = []string{"early_selection", "early_projection", "inlining", "full_pushdown", "source_pushdown", "predicate_inference", "branch_pruning", "semi_join"}

// Hint is a hint that has been parsed.
type Hint struct {
	// Text is the hint as it was written.
	Text string
	Kind Kind
	// Name is that of a setting or knob. Value is its value, or the inside of a comment.
	Name, Value string
	// Slot, if set, is the only place for a comment.
	Slot string
}

var assignment = regexp.MustCompile(`(?i)^set\s+(?:(?:local|session)\s+)?([a-z_][\w.]*)(?:\s*=|\s+to\s)\s*(?:'([\w.,=+ -]*)'|([\w.+-]+))\s*;?$`)

// Parse reads a hint. Whether a database may be sent it is for Fits to say.
func Parse(text string) (Hint, error) {
	h := Hint{Text: strings.TrimSpace(text)}
	if len(h.Text) > mostBytes {
		return h, fmt.Errorf("it is longer than %d bytes", mostBytes)
	}
	if strings.HasPrefix(h.Text, "/*+") {
		var err error
		if h.Value, err = inside(h.Text); err == nil {
			_, err = phrases(h.Value)
		}
		return h, err
	}
	match := assignment.FindStringSubmatch(h.Text)
	if match == nil {
		return h, errors.New("it is neither one /*+ … */ comment nor one set NAME = VALUE with a plain value")
	}
	h.Kind, h.Name, h.Value = Setting, strings.ToLower(match[1]), match[2]+match[3]
	if name, ok := strings.CutPrefix(h.Name, knobPrefix); ok {
		h.Kind, h.Name, h.Value = Knob, name, strings.ToLower(h.Value)
		return h, h.checkKnob()
	}
	return h, nil
}

func (h Hint) checkKnob() error {
	most := map[string]int{Parallel: 64, BatchSize: 1_000_000_000}[h.Name]
	switch n, err := strconv.Atoi(h.Value); {
	case most > 0 && (err != nil || n < 1 || n > most):
		return fmt.Errorf("%s%s takes a number from 1 to %d", knobPrefix, h.Name, most)
	case most > 0:
	case !slices.Contains(rules, h.Name):
		return fmt.Errorf("there is no knob %s%s, only %s, %s, %s", knobPrefix, h.Name, Parallel, BatchSize, strings.Join(rules, ", "))
	case h.Value != "on" && h.Value != "off":
		return fmt.Errorf("%s%s is on or off", knobPrefix, h.Name)
	}
	return nil
}

// Rule gives the optimizer's rule that a hint switches on or off, or "".
func (h Hint) Rule() string {
	if h.Kind != Knob || !slices.Contains(rules, h.Name) {
		return ""
	}
	return strings.NewReplacer("semi_", "semi-", "_", " ").Replace(h.Name)
}

// Fits says why a database may not be sent a comment or a setting. For files, t is nil.
func (h Hint) Fits(t *dialect.Tuning) error {
	switch {
	case h.Kind == Knob:
		return nil
	case t == nil:
		return errors.New("files take no SQL")
	case h.Kind == Comment && t.Comments == dialect.Nowhere:
		return fmt.Errorf("%s ignores hint comments", t.Server)
	case h.Kind == Comment:
		return checkPhrases(h.Value, t)
	case slices.Contains(t.Settings, h.Name) && t.Value(h.Name, h.Value) == "":
		return fmt.Errorf("%s has no value %q for %s", t.Server, h.Value, h.Name)
	}
	return checkSetting(h.Name, t)
}

// FitsAny says why no database at all may be sent a hint.
func (h Hint) FitsAny() error {
	all := &dialect.Tuning{Server: "any database", Comments: dialect.First, Value: func(string, string) string { return "any" }}
	for _, d := range []*dialect.Dialect{dialect.Postgres, dialect.MySQL, dialect.SQLite, dialect.DuckDB} {
		t := d.Tuning("")
		all.Settings, all.Phrases, all.Barred = append(all.Settings, t.Settings...), append(all.Phrases, t.Phrases...), append(all.Barred, t.Barred...)
	}
	return h.Fits(all)
}

func checkSetting(name string, t *dialect.Tuning) error {
	if name = strings.ToLower(name); slices.Contains(t.Settings, name) {
		return nil
	}
	reason := fmt.Sprintf("%q is not among the planner and resource settings of %s", name, t.Server)
	if near := diag.Nearest(name, t.Settings); near != "" {
		reason += "; the nearest is " + near
	}
	return errors.New(reason)
}
