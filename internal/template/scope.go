package template

import (
	"maps"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// Scope holds the variables and functions that a step's templates share. It is for one goroutine.
type Scope struct {
	globals   *frame
	functions map[signature]*node
	changed   map[string]bool
	// lost says that a preview has skipped code whose effects it could not bound.
	lost bool
	// objects are the lists, maps and builders that a preview has made.
	objects []*object
	// These are kept so that a source row need not make them again.
	patterns map[string]*pattern
	writer   writer
	out      []piece
}

type signature struct {
	name  string
	arity int
}

// NewScope makes an empty scope.
func NewScope() *Scope {
	return &Scope{globals: &frame{}, functions: map[signature]*node{}, changed: map[string]bool{}, patterns: map[string]*pattern{}}
}

// Run runs the Build, Step or Task stage of a program, and gives what is left. Run Build over all of a step's
// templates, in the order in which they will be executed, and then Step. Then run Task over each in its turn.
func (s *Scope) Run(stage Stage, p *Program, env Env) (*Program, error) {
	next := &Program{stored: stored{Source: p.Source, Form: p.Form}, pieces: p.pieces, parsed: p.parsed, unbound: p.unbound}
	if !p.has(stage) {
		return next, nil
	}
	m := &machine{Scope: s, env: env, stage: stage}
	if err := m.run(p); err != nil {
		return nil, err
	}
	next.unbound = slices.Concat(p.unbound, m.unbound)
	return next.with(m.out), nil
}

// Execute runs the last stage of a program, once or for one source row, and gives the statement.
func (s *Scope) Execute(p *Program, env Env, format Format) (Statement, error) {
	if p.Form == formLiteral {
		return Statement{SQL: p.Source.Value}, nil
	}
	for _, r := range p.unbound {
		if table.Match(env.Columns, r.name) >= 0 {
			return Statement{}, diag.Usagef(r.at.pos(), "#%s is a column of the source, which only <@ @> tags can see", r.name)
		}
	}
	pieces := p.pieces
	if p.has(Execute) {
		m := &machine{Scope: s, env: env, stage: Execute, out: s.out[:0]}
		s.out = nil // the host may execute another template meanwhile
		if err := m.run(p); err != nil {
			return Statement{}, err
		}
		pieces, s.out = m.out, m.out
	}
	return s.writer.statement(&p.Source, pieces, env, format)
}

// Varies reports whether a program, after its Task stage, has to be executed for each row of a source with
// these columns. If not, one Execute gives the statement for all rows.
func (p *Program) Varies(columns []string) bool {
	if p.Form == formLiteral {
		return false
	}
	var f flat
	for _, c := range p.pieces {
		f.add(c)
	}
	text := string(f.text)
	for i := range len(text) {
		if text[i] == '#' && f.origins[i] == source && table.Match(columns, f.nameAt(text, i+1)) >= 0 {
			return true
		}
	}
	return p.has(Execute)
}

// Change is a variable's new value.
type Change struct{ Name, Value string }

// Changed lists, by name, the strings, numbers and booleans that task and execute tags have set since the last call.
func (s *Scope) Changed() []Change {
	var changes []Change
	for _, name := range slices.Sorted(maps.Keys(s.changed)) {
		if v := s.globals.find(name); v != nil {
			if _, compound := v.value.(*object); !compound {
				changes = append(changes, Change{name, simpleText(v.value).String()})
			}
		}
	}
	clear(s.changed)
	return changes
}

// frame holds the variables of a block or a call.
type frame struct {
	variables map[string]*variable
	outer     *frame
	// call marks a function's own frame, where an assignment to a new name declares it.
	call bool
}

type variable struct {
	typ   string
	value any
}

func (f *frame) find(name string) *variable {
	for ; f != nil; f = f.outer {
		if v := f.variables[name]; v != nil {
			return v
		}
	}
	return nil
}

func (f *frame) declare(name, typ string) *variable {
	if f.variables == nil {
		f.variables = map[string]*variable{}
	}
	f.variables[name] = &variable{typ: typ}
	return f.variables[name]
}

// assignable finds a variable, or declares it without a type.
func (f *frame) assignable(name string) *variable {
	if v := f.find(name); v != nil {
		return v
	}
	for !f.call && f.outer != nil {
		f = f.outer
	}
	return f.declare(name, "")
}

func (f *frame) names() (all []string) {
	for ; f != nil; f = f.outer {
		all = slices.AppendSeq(all, maps.Keys(f.variables))
	}
	slices.Sort(all)
	return all
}
