package template

import (
	"errors"

	"millrace/internal/diag"
)

var errUnfinished = errors.New("template: not implemented yet")

// Program is a template, fresh or after a stage. It never changes, so goroutines may share it.
type Program struct{}

// Deferred is a call or a #name that has no value yet.
type Deferred struct {
	// Source is the call as the template spells it.
	Source string `json:"source"`
	// Method is the method of ref, or "" for a #name.
	Method string   `json:"method,omitempty"`
	Until  Stage    `json:"until"`
	Why    string   `json:"why"`
	Pos    diag.Pos `json:"pos,omitzero"`
}

// Parse reads a template.
func Parse(text diag.Text) (*Program, error) { panic(errUnfinished) }

// ParseScript reads bare statements, which run at the Execute stage and may hold earlier tags.
// Text that starts with a tag, or holds a <@ @> tag, is read as a template.
func ParseScript(text diag.Text) (*Program, error) { panic(errUnfinished) }

// Literal makes a program that gives text as it is: tags, #name and :name mean nothing in it.
func Literal(text diag.Text) *Program { panic(errUnfinished) }

// String gives the text after the last stage that ran, with tags for what is left. It is for people to read.
func (p *Program) String() string { panic(errUnfinished) }

// Deferred lists what the last stage that ran left for later ones.
func (p *Program) Deferred() []Deferred { panic(errUnfinished) }

// Methods lists, sorted, the methods of ref that a program may still call after the last stage that ran.
func (p *Program) Methods() []string { panic(errUnfinished) }

// MarshalJSON gives the same bytes for the same program. Tags stay readable if the
// encoder that calls it has SetEscapeHTML(false).
func (p *Program) MarshalJSON() ([]byte, error) { panic(errUnfinished) }

// UnmarshalJSON reads and validates what MarshalJSON wrote.
func (p *Program) UnmarshalJSON(data []byte) error { panic(errUnfinished) }

// Scope holds the variables and functions that a step's templates share. Use a new one for a build and
// for each attempt at a step; nothing in it has to be saved. It is for one goroutine.
type Scope struct{}

// NewScope makes an empty scope.
func NewScope() *Scope { panic(errUnfinished) }

// Run runs the Build, Step or Task stage of p and gives the residual program. Run Build, and later Step,
// over all of a step's templates, in the order in which they will be executed. Then run Task, once,
// over each that is not skipped. The build and step tags of a skipped template still take effect,
// and for that the scope keeps the Env of the Step stage.
func (s *Scope) Run(stage Stage, p *Program, env Env) (*Program, error) { panic(errUnfinished) }

// Varies reports whether p, after its Task stage, has to be executed for each row of a source with
// these columns. If not, one Execute gives the statement for all rows.
func (s *Scope) Varies(p *Program, columns []string) bool { panic(errUnfinished) }

// Execute runs the last stage of p, once or for one source row, and gives the statement.
func (s *Scope) Execute(p *Program, env Env, format Format) (Statement, error) { panic(errUnfinished) }

// Change is a variable's new value.
type Change struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Changed lists, by name, the strings, numbers and booleans that task and execute tags have set since the last call.
func (s *Scope) Changed() []Change { panic(errUnfinished) }

// Format says how Execute writes a statement.
type Format struct {
	Rules Rules
	// Placeholder gives the text of the nth bind, counted from 1.
	Placeholder func(n int) string
	// Inline, if set, gives the text that replaces each :name, and the statement has no binds.
	// If both it and Placeholder are nil, :name is left alone.
	Inline func(bind Bind) (string, error)
	// CheckHint, if set, may refuse a hint comment that came from data.
	CheckHint func(comment string) error
	// Plain is for text that is not SQL: nothing is escaped, checked or bound.
	Plain bool
}

// Statement is a template's final text.
type Statement struct {
	SQL string
	// Binds has one entry for each placeholder, in order.
	Binds []Bind
}

// Bind is one :name.
type Bind struct {
	// Name is the variable's or the column's own spelling.
	Name string
	// Column is an index into Env.Columns, or -1 for a variable.
	Column int
}
