package template

import (
	"fmt"
	"strings"

	"millrace/internal/diag"
)

// The kinds of object.
const (
	arrayKind   = "an array"
	listKind    = "a list"
	mapKind     = "a map"
	builderKind = "a StringBuilder"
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
	m.spend(n, len(o.items)+len(o.text))
	if m.work += overhead; m.preview != nil {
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

func zero(typ string) any {
	return map[string]any{"int": int32(0), "long": int64(0), "char": char{from: literal}, "boolean": false}[typ]
}

func equal(a, b any) bool {
	if x, _, ok := integer(a); ok {
		y, _, ok := integer(b)
		return ok && x == y
	}
	s, aText := a.(str)
	t, bText := b.(str)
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
	case typ == "char" && number && !character:
		return char{uint16(i), literal}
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
		return marked("null", literal)
	}
	return marked(fmt.Sprint(value), literal)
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
	brackets := marked(map[bool]string{false: "[]", true: "{}"}[o.kind == mapKind], literal)
	parts := []str{brackets[:1]}
	for i, item := range o.items {
		if m.step(n); i > 0 {
			parts = append(parts, marked(", ", literal))
		}
		if o.kind == mapKind {
			parts = append(parts, m.text(n, o.keys[i]), marked("=", literal))
		}
		parts = append(parts, m.text(n, item))
	}
	return m.join(n, append(parts, brackets[1:])...)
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
		return m.text(n, args[0])
	case n.typ == "StringBuilder" || n.typ == "StringBuffer":
		o := &object{kind: builderKind}
		if _, _, capacity := integer(append(args, int32(0))[0]); !capacity {
			o.text = m.join(n, m.text(n, args[0]))
		}
		return m.newObject(n, o)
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
	panic(fault{m.errorf(n, "a template has no class %s", n.typ).Suggest(n.typ, []string{"ArrayList", "Exception", "HashMap", "String", "StringBuilder"})})
}

// nearby gives the one known name that is near, or none, so that a hint about something else stays.
func nearby(name string, known []string) []string {
	if near := diag.Nearest(name, known); near != "" {
		return []string{near}
	}
	return nil
}
