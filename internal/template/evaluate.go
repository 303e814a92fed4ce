package template

import (
	"cmp"
	"math"
	"slices"
)

// A value is nil, bool, int32, int64, char, str or *object; in a preview it may also be unknown.

func (m *machine) evaluate(n *node) any {
	m.step(n)
	if m.depth++; m.depth > maxDepth {
		m.fail(n, "expressions and calls may nest at most %d deep", maxDepth)
	}
	value := m.compute(n)
	m.depth--
	return value
}

func (m *machine) compute(n *node) any {
	switch n.op {
	case opValue:
		return n.value
	case opString:
		return m.stringLiteral(n)
	case opName:
		v := m.frame.find(n.name)
		if v == nil && m.lost {
			return unknown{source: n.name}
		} else if v == nil {
			panic(fault{m.errorf(n, "no variable %s in the template", n.name).
				Hintf(`a tag sees what tags of its own and earlier stages have set; a project's variable is "#%s"`, n.name).Suggest(n.name, nearby(n.name, m.frame.names()))})
		}
		if u, ok := v.value.(unknown); ok && u.parts == nil {
			return unknown{source: n.name}
		}
		return v.value
	case opTernary:
		if holds, known := m.condition(n.parts[0]); !known {
			return m.undecided(n)
		} else if holds {
			return m.evaluate(n.parts[1])
		}
		return m.evaluate(n.parts[2])
	case opAssign, opIncrement:
		return m.assign(n)
	case opCall:
		return m.invoke(n)
	case opBinary:
		if n.name == "&&" || n.name == "||" {
			return m.shortCircuit(n)
		}
		left, right := m.evaluate(n.parts[0]), m.evaluate(n.parts[1])
		if m.preview != nil && !m.settled(left, right) {
			return m.deferred(n, left, right)
		}
		return m.binary(n, n.name, left, right)
	case opField:
		if constant, ok := constants[n.owner()+"."+n.name]; ok {
			return constant
		}
	}
	args := m.values(n.parts)
	if n.op == opArray {
		for i := range args {
			args[i] = m.coerce(n, n.typ, args[i])
		}
		return m.newObject(n, &object{kind: arrayKind, element: n.typ, items: args})
	}
	if !m.settled(args...) {
		return unknown{source: n.source()}
	}
	return m.operate(n, args)
}

var constants = map[string]any{
	"Integer.MAX_VALUE": int32(math.MaxInt32), "Integer.MIN_VALUE": int32(math.MinInt32),
	"Long.MAX_VALUE": int64(math.MaxInt64), "Long.MIN_VALUE": int64(math.MinInt64),
}

func (m *machine) values(nodes []*node) []any {
	values := make([]any, len(nodes))
	for i, n := range nodes {
		values[i] = m.evaluate(n)
	}
	return values
}

func (m *machine) shortCircuit(n *node) any {
	left, known := m.condition(n.parts[0])
	if !known {
		return m.undecided(n)
	}
	if left == (n.name == "||") {
		return left
	}
	if right, known := m.condition(n.parts[1]); known {
		return right
	}
	return unknown{source: n.source()}
}

func (m *machine) operate(n *node, args []any) any {
	switch n.op {
	case opCast:
		return m.cast(n, n.typ, args[0])
	case opNew:
		return m.construct(n, args)
	case opSized:
		length := m.index(n, args[0], maxItems)
		return m.newObject(n, &object{kind: arrayKind, element: n.typ, items: slices.Repeat([]any{zeros[n.typ]}, length)})
	case opIndex:
		array := m.array(n, args[0])
		return array.items[m.index(n, args[1], len(array.items)-1)]
	case opField:
		if n.name != "length" {
			m.fail(n, "%s has no field %s", describe(args[0]), n.name)
		}
		return int32(len(m.array(n, args[0]).items))
	}
	if b, ok := args[0].(bool); ok && n.name == "!" {
		return !b
	}
	if n.name == "~" {
		return m.binary(n, "^", int32(-1), args[0])
	}
	if _, _, ok := integer(args[0]); !ok || n.name == "!" {
		m.fail(n, "%s cannot stand before %s", n.name, describe(args[0]))
	}
	return m.binary(n, n.name, int32(0), args[0])
}

func (m *machine) array(n *node, value any) *object {
	o, ok := value.(*object)
	if !ok || o.kind != arrayKind {
		m.fail(n, "this needs an array, not %s", describe(value))
	}
	return o
}

// index gives an integer from 0 to most.
func (m *machine) index(n *node, value any, most int) int {
	i := m.integer(n, value)
	if i < 0 || i > int64(most) {
		m.fail(n, "%d is out of bounds; the most is %d", i, most)
	}
	return int(i)
}

func (m *machine) integer(n *node, value any) int64 {
	i, _, ok := integer(value)
	if !ok {
		m.fail(n, "this needs a number, not %s", describe(value))
	}
	return i
}

func integer(value any) (n int64, long, ok bool) {
	switch v := value.(type) {
	case int32:
		return int64(v), false, true
	case int64:
		return v, true, true
	case char:
		return int64(v.unit), false, true
	}
	return 0, false, false
}

func (m *machine) binary(n *node, operator string, left, right any) any {
	_, leftText := left.(str)
	_, rightText := right.(str)
	p, leftBool := left.(bool)
	q, rightBool := right.(bool)
	a, leftLong, leftNumber := integer(left)
	b, rightLong, rightNumber := integer(right)
	switch {
	case operator == "==" || operator == "!=":
		if left != nil && right != nil && (leftText != rightText || leftBool != rightBool) {
			m.fail(n, "%s cannot be compared with %s", describe(left), describe(right))
		}
		return m.same(n, left, right) == (operator == "==")
	case operator == "+" && (leftText || rightText):
		return m.concat(n, m.text(n, left), m.text(n, right))
	case leftBool && rightBool && (operator == "&" || operator == "|" || operator == "^"):
		return operator != "^" && p && q || operator != "&" && p != q
	case !leftNumber || !rightNumber:
		m.fail(n, "%s cannot stand between %s and %s", operator, describe(left), describe(right))
	case b == 0 && (operator == "/" || operator == "%"):
		m.fail(n, "division by zero")
	}
	switch order := cmp.Compare(a, b); operator {
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	}
	result := arithmetic[operator](a, b)
	if leftLong || rightLong {
		return result
	}
	return int32(result)
}

var arithmetic = map[string]func(a, b int64) int64{
	"+": func(a, b int64) int64 { return a + b }, "-": func(a, b int64) int64 { return a - b },
	"*": func(a, b int64) int64 { return a * b }, "/": func(a, b int64) int64 { return a / b },
	"%": func(a, b int64) int64 { return a % b }, "&": func(a, b int64) int64 { return a & b },
	"|": func(a, b int64) int64 { return a | b }, "^": func(a, b int64) int64 { return a ^ b },
}

func (m *machine) join(n *node, parts ...str) str {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	m.checkLength(n, size)
	m.spend(n, size)
	joined := make(str, 0, size)
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}

// concat leaves room after a long string, so that one that is built up bit by bit is not copied each time.
func (m *machine) concat(n *node, left, right str) str {
	const short = 256
	size := len(left) + len(right)
	if m.checkLength(n, size); left.hasRoom(len(right)) {
		m.spend(n, len(right))
		return append(left, right...)
	} else if len(left) < max(short, len(right)) {
		return m.join(n, left, right)
	}
	m.spend(n, size+size/2)
	return append(append(make(str, 0, size+size/2), left...), right...)
}

func (m *machine) assign(n *node) any {
	target := n.parts[0]
	var old any
	var typ string
	var set func(any)
	if target.op == opName {
		if n.name != "" {
			old = m.evaluate(target)
		}
		if v := m.frame.find(target.name); v != nil {
			typ = v.typ
		}
		set = func(value any) { m.store(n, target.name, m.frame.assignable(target.name), value) }
	} else if place := m.values(target.parts); m.settled(place...) {
		array := m.array(target, place[0])
		i := m.index(target, place[1], len(array.items)-1)
		old, typ = array.items[i], array.element
		set = func(value any) { array.items[i] = m.coerce(n, typ, value) }
	} else {
		old, set = unknown{source: target.source()}, func(any) { m.forgetObjects() }
	}
	var value any = int32(1)
	if n.op == opAssign {
		value = m.evaluate(n.parts[1])
	}
	if n.name != "" && m.preview != nil && !m.settled(old, value) {
		value = m.deferred(n, old, value)
	} else if n.name != "" {
		if value = m.binary(n, n.name, old, value); typ == "int" || typ == "char" {
			value = m.cast(n, typ, value)
		}
	}
	if set(value); n.typ == "post" {
		return old
	}
	return m.coerce(n, typ, value)
}

func (m *machine) stringLiteral(n *node) any {
	segments := n.value.([]segment)
	if len(segments) == 1 {
		return segments[0].text
	}
	parts := make([]str, 0, 8)
	for _, s := range segments {
		if m.step(n); s.name == "" {
			parts = append(parts, s.text)
			continue
		}
		value, declared := m.lookUp(n, s.name)
		switch text, isText := value.(str); {
		case !declared:
			parts = append(parts, marked("#"+s.name, literal))
		case isText:
			parts = append(parts, text)
		case value != nil:
			return unknown{source: n.source()}
		case len(segments) == 3 && len(segments[0].text)+len(segments[2].text) == 0:
			return nil
		default:
			parts = append(parts, simpleText(nil))
		}
	}
	return m.join(n, parts...)
}
