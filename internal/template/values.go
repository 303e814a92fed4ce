package template

import (
	"slices"
	"strconv"
	"strings"

	"millrace/internal/diag"
)

// The kinds of object.
const (
	arrayKind   = "an array"
	listKind    = "a list"
	mapKind     = "a map"
	builderKind = "a StringBuilder"
	cursorKind  = "an iterator"
)

// object is a value that can be changed in place.
type object struct {
	kind string
	// element is the type of an array's items.
	element string
	// items are those of an array or list, or a map's values.
	items []any
	// keys are a map's, in the order in which they were put.
	keys   []any
	places map[any]int
	text   str
	// unsettled says that a preview no longer knows what it holds.
	unsettled bool
}

func (m *machine) newObject(n *node, o *object) *object {
	const overhead = 64
	m.checkItems(n, len(o.items))
	if m.spend(n, overhead+itemWork*len(o.items)); m.preview != nil {
		m.objects = append(m.objects, o)
	}
	return o
}

func describe(value any) string {
	switch v := value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case int32:
		return "an int"
	case int64:
		return "a long"
	case char:
		return "a char"
	case *object:
		return v.kind
	}
	return "a String"
}

// zeros holds what a variable of a type starts as, if that is not null.
var zeros = map[string]any{"int": int32(0), "long": int64(0), "char": char{from: literal}, "boolean": false}

// equal is Java's equals, which compares lists and maps by what they hold.
func (m *machine) equal(n *node, a, b any) bool {
	x, _ := a.(*object)
	y, _ := b.(*object)
	if x == nil || y == nil || x == y || x.kind != y.kind || x.kind != listKind && x.kind != mapKind || len(x.items) != len(y.items) {
		return m.same(n, a, b)
	}
	if m.calls++; m.calls > maxCalls {
		m.fail(n, "%s holds itself, or nests too deep to compare", x.kind)
	}
	defer func() { m.calls-- }()
	for i, item := range x.items {
		j, found := i, true
		if x.kind == mapKind {
			j, found = y.places[m.keyOf(n, x.keys[i])]
		}
		if m.step(n); !found || !m.equal(n, item, y.items[j]) {
			return false
		}
	}
	return true
}

// same is ==, which compares strings by value.
func (m *machine) same(n *node, a, b any) bool {
	if x, _, ok := integer(a); ok {
		y, _, ok := integer(b)
		return ok && x == y
	}
	s, aText := a.(str)
	t, bText := b.(str)
	if len(s) == len(t) {
		m.spend(n, len(s))
	}
	if aText || bText {
		return aText && bText && s.equal(t)
	}
	return a == b
}

// coerce gives a value as a variable of a type holds it. Types other than Java's plain ones hold anything.
func (m *machine) coerce(n *node, typ string, value any) any {
	i, long, number := integer(value)
	_, text := value.(str)
	_, boolean := value.(bool)
	_, character := value.(char)
	switch _, deferred := value.(unknown); {
	case deferred:
	case typ == "long" && number:
		return i
	case typ == "int" && number && !long:
		return int32(i)
	case typ == "char" && number && !long && !character && i == int64(uint16(i)):
		return char{uint16(i), literal}
	case typ == "long" || typ == "int" || typ == "char" && !character || typ == "boolean" && !boolean || typ == "String" && !text && value != nil:
		m.fail(n, "%s is not a value of type %s", describe(value), typ)
	}
	return value
}

func (m *machine) cast(n *node, typ string, value any) any {
	i, _, number := integer(value)
	_, character := value.(char)
	switch {
	case typ == "int" && number:
		return int32(i)
	case typ == "char" && number && !character && n.op == opCast && n.parts[0].op == opValue:
		return char{uint16(i), literal}
	case typ == "char" && number && !character:
		// Numbers do not keep their origin, so this one may have been computed from data.
		return char{uint16(i), data}
	}
	return m.coerce(n, typ, value)
}

func simpleText(value any) str {
	switch v := value.(type) {
	case str:
		return v
	case char:
		return str{v}
	case nil:
		return marked("null", missing)
	case bool:
		return marked(strconv.FormatBool(v), literal)
	}
	i, _, _ := integer(value)
	text := marked(strconv.FormatInt(i, 10), literal)
	if i < 0 {
		text[0].from = minus
	}
	return text
}

// spelt is text, but it gives an array of chars as the string that they make.
func (m *machine) spelt(n *node, value any) str {
	o, ok := value.(*object)
	if !ok || o.element != "char" {
		return m.text(n, value)
	}
	var text str
	for _, item := range o.items {
		text = m.grown(n, text, simpleText(item))
	}
	return text
}

// text gives a value as Java prints it.
func (m *machine) text(n *node, value any) str {
	o, ok := value.(*object)
	if !ok {
		return simpleText(value)
	}
	if o.kind == builderKind {
		return m.join(n, o.text)
	}
	if m.calls++; m.calls > maxCalls {
		m.fail(n, "%s holds itself, or nests too deep to print", o.kind)
	}
	defer func() { m.calls-- }()
	brackets := marked("[], =", literal)
	if o.kind == mapKind {
		brackets[0].unit, brackets[1].unit = '{', '}'
	}
	text := str{brackets[0]}
	for i, item := range o.items {
		if m.step(n); i > 0 {
			text = m.grown(n, text, brackets[2:4])
		}
		if o.kind == mapKind {
			text = m.grown(n, m.grown(n, text, m.text(n, o.keys[i])), brackets[4:])
		}
		text = m.grown(n, text, m.text(n, item))
	}
	return m.grown(n, text, brackets[1:2])
}

func (m *machine) construct(n *node, args []any) any {
	var from *object
	if len(args) == 1 {
		from, _ = args[0].(*object)
	}
	switch {
	case strings.HasSuffix(n.typ, "Exception") || n.typ == "Error" || n.typ == "String":
		if len(args) == 0 {
			return str{}
		}
		return m.spelt(n, args[0])
	case n.typ == "StringBuilder" || n.typ == "StringBuffer":
		o := &object{kind: builderKind}
		if _, _, capacity := integer(append(args, int32(0))[0]); !capacity {
			o.text = m.join(n, m.text(n, args[0]))
		}
		return m.newObject(n, o)
	case n.typ == "StringTokenizer" && (len(args) == 1 || len(args) == 2):
		c := invocation{machine: m, n: n, args: append(args, marked(" \t\n\r\f", literal))}
		return c.list(cursorKind, c.tokens(slices.Clone(c.str(0)), c.str(1)))
	case n.typ == "ArrayList" || n.typ == "LinkedList" || n.typ == "Vector":
		o := &object{kind: listKind}
		if from != nil {
			o.items = append(o.items, from.items...)
		}
		return m.newObject(n, o)
	case n.typ == "HashMap" || n.typ == "LinkedHashMap" || n.typ == "Hashtable":
		o := m.newObject(n, &object{kind: mapKind, places: map[any]int{}})
		for i := 0; from != nil && i < len(from.keys); i++ {
			m.put(n, o, from.keys[i], from.items[i])
		}
		return o
	}
	panic(fault{m.errorf(n, "a template has no class %s", n.typ).Suggest(n.typ, []string{"ArrayList", "Exception", "HashMap", "String", "StringBuilder", "StringTokenizer"})})
}

// nearby gives the one known name that is near, or none, so that a hint about something else stays.
func nearby(name string, known []string) []string {
	if near := diag.Nearest(name, known); near != "" {
		return []string{near}
	}
	return nil
}
