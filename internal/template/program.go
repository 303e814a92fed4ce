// Package template is the staged template language: SQL with tags that hold a small part of Java.
//
// A template gives the text that it would give if every value had been known from the start, because that is
// how it is run: when a step starts, its build tags run again, now that all is known, and the later stages follow.
// The build itself only previews them, to find errors early and to show what is left open.
package template

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	"millrace/internal/diag"
)

// maxSource is the most bytes in a template.
const maxSource = 4 << 20

// Program is a template, fresh or after a stage. It never changes, so goroutines may share it.
type Program struct {
	stored
	// pieces are the text and tags that are left.
	pieces []piece
	// parsed remembers each stage's code for as long as the pieces stay the same.
	parsed *[Execute + 1]func() (*node, error)
	// unbound lists the #names that early tags found no variable for.
	unbound []reference
}

// stored is what a scenario keeps of a program.
type stored struct {
	Source diag.Text `json:"source"`
	// Form is empty for a template.
	Form string `json:"form,omitempty"`
	// Built is the preview: the text after the build stage, with tags for what is left.
	Built string     `json:"built,omitempty"`
	Waits []Deferred `json:"deferred,omitempty"`
}

// The forms of source beside a template.
const (
	formScript  = "script"
	formLiteral = "literal"
)

// Deferred is a call or a #name that the build has no value for.
type Deferred struct {
	// Source is the call as the template spells it.
	Source string `json:"source"`
	Until  Stage  `json:"until"`
	Why    string `json:"why"`
}

// Parse reads a template.
func Parse(text diag.Text) (*Program, error) { return load(stored{Source: text}) }

// ParseScript reads bare statements, which run at the Execute stage and may hold earlier tags.
// Text that starts with a tag is read as a template.
func ParseScript(text diag.Text) (*Program, error) {
	if _, ok := openerAt(strings.TrimSpace(text.Value), 0); ok {
		return Parse(text)
	}
	return load(stored{Source: text, Form: formScript})
}

// Literal makes a program that gives text as it is: tags, #name and :name mean nothing in it.
func Literal(text diag.Text) *Program {
	p, _ := load(stored{Source: text, Form: formLiteral})
	return p
}

func load(s stored) (*Program, error) {
	p := &Program{stored: s}
	if s.Form == formLiteral {
		return p.with([]piece{{text: s.Source.Value}}), nil
	}
	if len(s.Source.Value) > maxSource {
		return nil, diag.Usagef(s.Source.Pos, "a template may have at most %d bytes", maxSource)
	}
	pieces, err := scanTags(&p.Source, s.Form == formScript)
	if err != nil {
		return nil, err
	}
	p = p.with(pieces)
	_, err = p.parsed[Build]()
	return p, err
}

// with gives the program with other pieces.
func (p *Program) with(pieces []piece) *Program {
	next := &Program{stored: p.stored, pieces: pieces, unbound: p.unbound, parsed: &[Execute + 1]func() (*node, error){}}
	for stage := range next.parsed {
		next.parsed[stage] = sync.OnceValues(func() (*node, error) { return parse(&next.Source, pieces, Stage(stage)) })
	}
	return next
}

func (p *Program) has(stage Stage) bool {
	return slices.ContainsFunc(p.pieces, func(c piece) bool { return c.isTag() && c.stage == stage })
}

// Deferred lists what the build left for a run.
func (p *Program) Deferred() []Deferred { return p.Waits }

var methodCall = regexp.MustCompile(`\b(?:ref|odiRef|snpRef)\s*\.\s*(\w+)`)

// Mentions reports whether the source names a method of ref that passes the test.
func (p *Program) Mentions(test func(method string) bool) bool {
	return p.Form != formLiteral && slices.ContainsFunc(methodCall.FindAllStringSubmatch(p.Source.Value, -1), func(m []string) bool { return test(m[1]) })
}

// String gives the text after the last stage that ran, with tags for what is left. It is for people to read.
func (p *Program) String() string {
	if p.Built != "" {
		return p.Built
	}
	return show(p.pieces)
}

// MarshalJSON gives the same bytes for the same program.
func (p *Program) MarshalJSON() ([]byte, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(p.stored)
	return []byte(out.String()), err
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Program) UnmarshalJSON(data []byte) error {
	var s stored
	if err := json.Unmarshal(data, &s); err != nil {
		return err
	}
	loaded, err := load(s)
	if err == nil {
		*p = *loaded
	}
	return err
}
