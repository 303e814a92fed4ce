package template

import (
	"errors"
	"slices"
)

// This file runs the build stage without a run. What depends on a run is unknown, and so is all that is computed
// from it or that code under an unknown condition may change. A preview therefore fails only where a run would.

type preview struct {
	waits []Deferred
	// effort counts the work that only a preview does.
	effort int
}

// maxEffort is where a preview gives up, and leaves the whole template to the run.
const maxEffort = 16 << 20

var errTired = errors.New("the preview has given up")

func (m *machine) strain(effort int) {
	if m.preview.effort += effort; m.preview.effort > maxEffort {
		panic(fault{errTired})
	}
}

// unknown is a value that only a run has.
type unknown struct {
	// source is an expression that gives it.
	source string
	// parts, if set, are strings and unknowns that it is the concatenation of.
	parts []any
}

// Preview runs the build tags of a program as far as the build can, checks the later tags, and gives the program
// with what it found. Preview all of a job's templates in one scope, in order.
func (s *Scope) Preview(p *Program, env Env) (*Program, error) {
	next := *p
	m := &machine{Scope: s, env: env, stage: Build, preview: &preview{}}
	if p.Form == formLiteral {
		return p, nil
	}
	if err := m.run(p); errors.Is(err, errTired) {
		m.lost, m.out = true, []piece{{kind: gap, text: toStep.Replace(p.Source.Value)}}
		m.forgetAll()
	} else if err != nil {
		return nil, err
	}
	left := p.with(m.out)
	exact := !slices.ContainsFunc(m.out, func(c piece) bool { return c.kind == gap })
	for stage := Build; stage <= Execute; stage++ {
		from := left
		if stage == Build || !p.has(Build) {
			from = p
		}
		tree, err := from.parsed[stage]()
		// Statements of an earlier stage may yet mend the syntax of a later one.
		if err != nil && exact && !errors.Is(err, errUnsettled) {
			return nil, err
		}
		if err := m.check(tree, stage); err != nil {
			return nil, err
		}
		exact = exact && !nestsStatements(m.out, stage)
	}
	if next.Waits = m.preview.waits; p.has(Build) {
		next.Built = show(m.out)
	}
	return &next, nil
}

// nestsStatements reports whether a stage has statements that may repeat or leave out later tags.
func nestsStatements(pieces []piece, stage Stage) bool {
	return slices.ContainsFunc(pieces, func(c piece) bool { return c.kind == opening && c.stage == stage && !c.prints })
}

// check refuses calls of ref that no run could make, and the printing of later tags, wherever they stand.
func (m *machine) check(tree *node, stage Stage) (err error) {
	tree.walk(func(n *node) {
		if prints := n.op == opPrint || n.op == opCall && n.owner() == "out"; prints && err == nil && stage < Execute {
			if last := n.parts[len(n.parts)-1]; spellsTag(last) {
				err = printsTag(last)
			}
		}
		if !n.callsRef() || err != nil || slices.Contains(OwnMethods(), n.name) {
			return
		}
		call := Call{Method: n.name}
		for _, arg := range n.parts[1:] {
			value := Value{Kind: Unknown}
			if segments, ok := arg.value.([]segment); ok && len(segments) == 1 {
				value = String(segments[0].text.String())
			}
			call.Args = append(call.Args, value)
		}
		if err = m.env.Host.Check(call); err != nil {
			err = placed(n, err)
		} else if until, why := m.env.Host.When(call); until > Build {
			m.wait(Deferred{Source: n.source(), Until: max(until, stage), Why: why})
		}
	})
	return err
}

func (m *machine) wait(d Deferred) {
	const listed = 200
	if len(m.preview.waits) < listed && !slices.Contains(m.preview.waits, d) {
		m.preview.waits = append(m.preview.waits, d)
	}
}

// settled reports whether values are known, with all that they hold. In a run they always are.
func (m *machine) settled(values ...any) bool {
	if m.preview == nil {
		return true
	}
	var seen map[*object]bool
	var known func(values []any) bool
	known = func(values []any) bool {
		m.strain(len(values))
		return !slices.ContainsFunc(values, func(value any) bool {
			o, ok := value.(*object)
			if _, deferred := value.(unknown); !ok || seen[o] {
				return deferred
			}
			if seen == nil {
				seen = map[*object]bool{}
			}
			seen[o] = true
			m.strain(16)
			return o.unsettled || !known(o.keys) || !known(o.items)
		})
	}
	return known(values)
}

// deferred is the result of an operation on values that are not all known. A concatenation keeps its known parts.
func (m *machine) deferred(n *node, args ...any) unknown {
	u := unknown{source: n.source()}
	if n.name != "+" {
		return u
	}
	text := false
	for _, arg := range args {
		switch v := arg.(type) {
		case str:
			u.parts, text = append(u.parts, v), true
		case unknown:
			if text = text || v.parts != nil; v.parts == nil {
				v.parts = []any{v}
			}
			u.parts = append(u.parts, v.parts...)
		default:
			return unknown{source: u.source}
		}
	}
	if m.strain(len(u.parts)); !text || len(u.parts) > 1000 {
		u.parts = nil
	}
	return u
}

func (u unknown) pieces(n *node) []piece {
	if u.parts == nil {
		return []piece{{kind: hole, text: "<?= " + u.source + " ?>", offset: n.start}}
	}
	var all []piece
	for _, part := range u.parts {
		if inner, ok := part.(unknown); ok {
			all = append(all, inner.pieces(n)...)
		} else {
			all = append(all, piece{kind: printed, value: simpleText(part), offset: n.start})
		}
	}
	return all
}
