package template

import "strings"

// This file has what a preview does with code that it cannot run.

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
		m.strain(32 + len(n.source()))
		m.out = append(m.out, piece{kind: gap, text: "<? " + toStep.Replace(n.source()) + " ?>", offset: n.start})
	}
	return mayJump(n, false, false)
}

// skipRest moves a statement that may have ended the template, and those after it.
func (m *machine) skipRest(rest []*node, printed int) {
	for _, n := range rest {
		m.forget(n)
	}
	source := rest[0].at.source.Value
	m.out = append(m.out[:printed], piece{kind: gap, text: "<? " + toStep.Replace(source[min(rest[0].start, len(source)):])})
}

// mayJump says how far out of a statement a jump in it may lead.
func mayJump(n *node, inLoop, inSwitch bool) jump {
	switch {
	case n == nil || n.op == opFunction || n.op >= opValue:
		return onward
	case n.op == opJump && n.name == "return":
		return maybeReturn
	case n.op == opJump && !inLoop && (n.name == "continue" || n.name == "break" && !inSwitch):
		return maybeLoop
	}
	furthest := onward
	for _, part := range n.parts {
		furthest = max(furthest, mayJump(part, inLoop || n.op == opLoop || n.op == opEach, inSwitch || n.op == opSwitch))
	}
	return furthest
}

// forget makes unknown all that some code may change, and reports whether it may print.
func (m *machine) forget(code *node) (prints bool) {
	visited := map[*node]bool{}
	var visit func(n *node, in *frame)
	visit = func(code *node, in *frame) {
		code.walk(func(n *node) {
			m.strain(4)
			prints = prints || n.op == opText || n.op == opPrint || n.owner() == "out"
			switch assigns := n.op == opAssign || n.op == opIncrement; {
			case assigns && n.parts[0].op == opName:
				in.assignable(n.parts[0].name).value = unknown{}
			case assigns || n.op == opCall && n.parts[0] != nil && changes(n):
				m.forgetObjects()
			case n.op == opFunction:
				m.lost = true
				delete(m.functions, signature{n.name, len(n.parts) - 1})
			case n.op == opDeclare && in.find(n.name) == nil:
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
	m.preview.effort += len(m.globals.variables)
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
