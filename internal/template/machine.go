package template

import (
	"slices"

	"millrace/internal/diag"
)

// machine runs one stage of one template.
type machine struct {
	*Scope
	env   Env
	stage Stage
	frame *frame
	out   []piece
	// unbound lists the #names that are no variables.
	unbound []reference
	// preview is nil in a run.
	preview *preview

	steps, calls, depth, work, printed int
	result                             any // of the function that is returning
}

type reference struct {
	name string
	at   place
}

// jump says how a statement ended.
type jump uint8

const (
	onward jump = iota
	breaks
	continues
	returns
	// maybeLoop and maybeReturn end a preview's statement that may or may not have jumped.
	maybeLoop
	maybeReturn
)

func (m *machine) run(p *Program) (err error) {
	tree, err := p.parsed[m.stage]()
	if err != nil {
		return err
	}
	defer catch(&err)
	m.frame = m.globals
	for _, n := range tree.parts {
		if n.op == opFunction {
			m.execute(n)
		}
	}
	for i, n := range tree.parts {
		printed := len(m.out)
		if ended := m.execute(n); ended >= maybeLoop {
			m.skipRest(tree.parts[i:], printed)
			break
		} else if ended != onward {
			break
		}
	}
	return nil
}

func (m *machine) fail(n *node, format string, args ...any) {
	panic(fault{m.errorf(n, format, args...)})
}

// errorf is a fault of the project in the build, and of the work in a run.
func (m *machine) errorf(n *node, format string, args ...any) *diag.Error {
	e := diag.Failf(n.at.pos(), format, args...)
	e.Usage = m.preview != nil
	return e
}

func (m *machine) block(statements []*node) jump {
	m.frame = &frame{outer: m.frame}
	ended := m.all(statements)
	m.frame = m.frame.outer
	return ended
}

func (m *machine) all(statements []*node) jump {
	for _, n := range statements {
		if ended := m.execute(n); ended != onward {
			return ended
		}
	}
	return onward
}

func (m *machine) execute(n *node) jump {
	if n == nil {
		return onward
	}
	m.step(n)
	switch n.op {
	case opBlock:
		return m.block(n.parts)
	case opSequence:
		return m.all(n.parts)
	case opText:
		if m.calls > 0 && slices.ContainsFunc(n.pieces, func(p piece) bool { return p.isTag() && p.stage <= m.stage }) {
			m.fail(n, "this function holds a tag whose stage is over when the function is called")
		}
		m.emit(n, n.pieces...)
	case opPrint:
		m.print(n.parts[0], m.evaluate(n.parts[0]))
	case opDeclare:
		value := zeros[n.typ]
		if n.parts[0] != nil {
			value = m.evaluate(n.parts[0])
		}
		m.store(n, n.name, m.frame.declare(n.name, n.typ), value)
	case opFunction:
		m.functions[signature{n.name, len(n.parts) - 1}] = n
	case opIf:
		holds, known := m.condition(n.parts[0])
		if !known {
			return m.skip(n, len(m.out))
		} else if holds {
			return m.execute(n.parts[1])
		}
		return m.execute(n.parts[2])
	case opLoop, opEach, opSwitch:
		printed := len(m.out)
		m.frame = &frame{outer: m.frame}
		ended := m.repeat(n)
		if m.frame = m.frame.outer; ended >= maybeLoop {
			return m.skip(n, printed)
		}
		return ended
	case opCase:
	case opJump:
		return m.jump(n)
	default:
		m.evaluate(n)
	}
	return onward
}

var jumps = map[string]jump{"break": breaks, "continue": continues, "return": returns}

func (m *machine) jump(n *node) jump {
	if m.result = nil; n.parts[0] != nil {
		m.result = m.evaluate(n.parts[0])
	}
	if n.name != "throw" {
		return jumps[n.name]
	}
	if !m.settled(m.result) {
		return maybeReturn
	}
	m.fail(n, "%w", &Thrown{Message: m.text(n, m.result).String()})
	return onward
}

// repeat runs a loop or a switch.
func (m *machine) repeat(n *node) jump {
	if n.op == opSwitch {
		return m.choose(n)
	}
	// next readies a round, and says whether there is one.
	var next func(round int) (more, known bool)
	if n.op == opEach {
		over := m.evaluate(n.parts[1])
		if !m.settled(over) {
			return maybeLoop
		}
		list, ok := over.(*object)
		if !ok || list.kind != arrayKind && list.kind != listKind {
			m.fail(n.parts[1], "a for loop goes over an array or a list, not %s", describe(over))
		}
		items, item := list.items, n.parts[0]
		if list.kind == listKind {
			m.spend(n, len(items))
			items = slices.Clone(items)
		}
		next = func(round int) (bool, bool) {
			if round < len(items) {
				m.store(item, item.name, m.frame.declare(item.name, item.typ), items[round])
			}
			return round < len(items), !list.unsettled
		}
	} else {
		m.execute(n.parts[0])
		next = func(round int) (bool, bool) {
			if round > 0 {
				m.execute(n.parts[2])
			}
			if n.parts[1] == nil || round == 0 && n.name == "do" {
				return true, true
			}
			return m.condition(n.parts[1])
		}
	}
	for round := 0; ; round++ {
		if more, known := next(round); !known {
			return maybeLoop
		} else if !more {
			return onward
		}
		switch ended := m.execute(n.parts[len(n.parts)-1]); ended {
		case breaks:
			return onward
		case returns, maybeLoop, maybeReturn:
			return ended
		}
	}
}

func (m *machine) choose(n *node) jump {
	value, statements := m.evaluate(n.parts[0]), n.parts[1:]
	start := slices.IndexFunc(statements, func(s *node) bool { return s.op == opCase && s.parts[0] == nil })
	m.spend(n, len(statements))
	for i, s := range statements {
		if s.op != opCase || s.parts[0] == nil {
			continue
		}
		if label := m.evaluate(s.parts[0]); !m.settled(value, label) {
			return maybeLoop
		} else if m.equal(n, value, label) {
			start = i
			break
		}
	}
	if start < 0 {
		return onward
	}
	if ended := m.all(statements[start:]); ended != breaks {
		return ended
	}
	return onward
}

func (m *machine) condition(n *node) (holds, known bool) {
	value := m.evaluate(n)
	if holds, known = value.(bool); !known && m.settled(value) {
		m.fail(n, "a condition must be a boolean, not %s", describe(value))
	}
	return holds, known
}

func (m *machine) store(n *node, name string, v *variable, value any) {
	if v.value = m.coerce(n, v.typ, value); m.stage >= Task && m.globals.variables[name] == v {
		m.changed[name] = true
	}
}

// call runs one of the template's own functions.
func (m *machine) call(n *node, args []any) any {
	f := m.functions[signature{n.name, len(args)}]
	if f == nil && m.lost {
		m.forget(n)
		return unknown{source: n.source()}
	} else if f == nil {
		var known []string
		for s := range m.functions {
			known = append(known, s.name)
		}
		slices.Sort(known)
		panic(fault{m.errorf(n, "no function %s with %d arguments", n.name, len(args)).Suggest(n.name, known)})
	}
	if m.calls++; m.calls > maxCalls {
		m.fail(n, "functions may call each other at most %d deep", maxCalls)
	}
	caller, printed := m.frame, len(m.out)
	defer func() { m.frame, m.calls = caller, m.calls-1 }()
	m.frame = &frame{outer: m.globals, call: true}
	for i, parameter := range f.parts[1:] {
		m.store(n, parameter.name, m.frame.declare(parameter.name, parameter.typ), args[i])
	}
	switch m.execute(f.parts[0]) {
	case returns:
		return m.coerce(n, f.typ, m.result)
	case maybeLoop, maybeReturn:
		m.frame = caller
		m.skip(n, printed)
		return unknown{source: n.source()}
	}
	return nil
}
