package template

import (
	"errors"
	"slices"
	"strings"
)

// This file runs the build stage without a run. What depends on a run is unknown, and so is all that is computed
// from it or that code under an unknown condition may change. A preview therefore fails only where a run would.

type preview struct{ waits []Deferred }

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
	if err := m.run(p); err != nil {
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

// check refuses calls of ref that no run could make, wherever they stand.
func (m *machine) check(tree *node, stage Stage) (err error) {
	tree.walk(func(n *node) {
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
		m.work += len(values)
		return !slices.ContainsFunc(values, func(value any) bool {
			o, ok := value.(*object)
			if _, deferred := value.(unknown); !ok || seen[o] {
				return deferred
			}
			if seen == nil {
				seen = map[*object]bool{}
			}
			seen[o] = true
			return o.unsettled || m.work > maxWork/2 || !known(o.items)
		})
	}
	return known(values)
}

// deferred is the result of an operation on values that are not all known. A concatenation keeps its known parts.
func (m *machine) deferred(n *node, args []any) unknown {
	u := unknown{source: n.source()}
	if n.op != opBinary || n.name != "+" {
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
	if !text || len(u.parts) > 10_000 {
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

// undecided is an expression of which a run will evaluate an unknown part.
func (m *machine) undecided(n *node) unknown {
	if m.forget(n) {
		m.skip(n, len(m.out))
	}
	return unknown{source: n.source()}
}

var toStep = strings.NewReplacer("<%", "<?", "%>", "?>")

// skip moves a statement to the step, whole: what it has printed so far goes, and it stands there as a gap.
func (m *machine) skip(n *node, printed int) jump {
	m.out = m.out[:printed]
	if m.forget(n) || n.op < opValue {
		m.out = append(m.out, piece{kind: gap, text: "<? " + toStep.Replace(n.source()) + " ?>", offset: n.start})
	}
	return mayJump(n, false)
}

// skipRest moves the statements after one that may have ended the template.
func (m *machine) skipRest(rest []*node, end int) {
	for _, n := range rest {
		m.forget(n)
	}
	if len(rest) > 0 {
		m.out = append(m.out, piece{kind: gap, text: toStep.Replace(rest[0].at.source.Value[min(rest[0].start, end):end])})
	}
}

// mayJump says how far out of a statement a jump in it may lead.
func mayJump(n *node, inLoop bool) jump {
	switch {
	case n == nil || n.op == opFunction || n.op >= opValue:
		return onward
	case n.op == opJump && n.name == "return":
		return maybeReturn
	case n.op == opJump && n.name != "throw" && !inLoop:
		return maybeLoop
	}
	furthest := onward
	for _, part := range n.parts {
		furthest = max(furthest, mayJump(part, inLoop || n.op == opLoop || n.op == opEach))
	}
	return furthest
}

// forget makes unknown all that some code may change, and reports whether it may print.
func (m *machine) forget(code *node) (prints bool) {
	visited := map[*node]bool{}
	var visit func(n *node, in *frame)
	visit = func(code *node, in *frame) {
		code.walk(func(n *node) {
			prints = prints || n.op == opText || n.op == opPrint || n.owner() == "out"
			switch assigns := n.op == opAssign || n.op == opIncrement; {
			case assigns && n.parts[0].op == opName:
				in.assignable(n.parts[0].name).value = unknown{}
			case assigns || n.op == opCall && slices.Contains(changers, n.name):
				m.forgetObjects()
			case n.op == opDeclare && in.find(n.name) == nil, n.op == opFunction:
				m.lost = true
			case n.op == opDeclare:
				in.find(n.name).value = unknown{}
			case n.op == opCall && n.parts[0] == nil:
				if f := m.functions[signature{n.name, len(n.parts) - 1}]; f == nil {
					prints = true
					m.forgetAll()
				} else if !visited[f] {
					visited[f] = true
					visit(f.parts[0], &frame{outer: m.globals, call: true})
				}
			}
		})
	}
	visit(code, m.frame)
	return prints
}

func (m *machine) forgetAll() {
	for _, v := range m.globals.variables {
		v.value = unknown{}
	}
	m.forgetObjects()
}

func (m *machine) forgetObjects() {
	for _, o := range m.objects {
		o.unsettled = true
	}
	m.objects = nil
}

// forgetObject makes unknown an object that is changed in an unknown way. If it is unknown itself, it may be any.
func (m *machine) forgetObject(value any) {
	if o, ok := value.(*object); ok {
		o.unsettled = true
	} else {
		m.forgetObjects()
	}
}
