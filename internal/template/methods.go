package template

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"millrace/internal/diag"
)

// invocation is a call of one of Java's methods, with known arguments.
type invocation struct {
	*machine
	n    *node
	self any
	args []any
}

// method takes from least to most arguments.
type method struct {
	least, most int
	run         func(c invocation) any
}

const many = 1 << 20

func (c invocation) fail(format string, args ...any) { c.machine.fail(c.n, format, args...) }

func (c invocation) object() *object { return c.self.(*object) }

// str gives an argument that must be text.
func (c invocation) str(i int) str {
	if o, ok := c.args[i].(*object); ok && o.kind == builderKind {
		return o.text
	}
	switch v := c.args[i].(type) {
	case str:
		return v
	case char:
		return str{v}
	}
	c.fail("%s needs a String, not %s", c.n.name, describe(c.args[i]))
	return nil
}

func (c invocation) at(i, most int) int { return c.index(c.n, c.args[i], most) }

func (c invocation) list(kind string, items []any) any {
	return c.newObject(c.n, &object{kind: kind, items: items})
}

// spread gives the items of a lone array or list, or else the arguments themselves.
func spread(args []any) []any {
	if len(args) == 1 {
		if o, ok := args[0].(*object); ok && (o.kind == arrayKind || o.kind == listKind) {
			return o.items
		}
	}
	return args
}

// changers are the methods that change their object.
var changers = []string{"add", "addAll", "set", "remove", "clear", "put", "append", "insert", "delete", "deleteCharAt", "setLength", "reverse",
	"putAll", "setCharAt", "next", "nextToken"}

// changes reports whether a call may change its object. Only a StringBuilder's replace takes three arguments.
func changes(call *node) bool {
	return slices.Contains(changers, call.name) || call.name == "replace" && len(call.parts) == 4
}

func (m *machine) invoke(n *node) any {
	owner := n.owner()
	switch {
	case n.callsRef():
		return m.callRef(n, m.values(n.parts[1:]))
	case n.parts[0] == nil:
		return m.call(n, m.values(n.parts[1:]))
	case owner == "out" && (n.name == "print" || n.name == "println") && len(n.parts) <= 2:
		for _, arg := range n.parts[1:] {
			m.print(arg, m.evaluate(arg))
		}
		if n.name == "println" {
			m.emit(n, piece{kind: printed, value: marked("\n", literal), offset: n.start})
		}
		return nil
	}
	c := invocation{machine: m, n: n}
	methods, static := classes[owner]
	if !static || m.frame.find(owner) != nil {
		c.self = m.evaluate(n.parts[0])
		methods, owner = methodsOf(c.self), describe(c.self)
	}
	if c.args = m.values(n.parts[1:]); !m.settled(c.self) || !m.settled(c.args...) {
		if changes(n) {
			m.forgetObject(c.self)
		}
		return unknown{source: n.source()}
	}
	found, ok := methods[n.name]
	switch {
	case c.self == nil && !static:
		m.fail(n, "%s is called on null", n.name)
	case !ok:
		panic(fault{m.errorf(n, "%s has no method %s", owner, n.name).Suggest(n.name, slices.Sorted(maps.Keys(methods)))})
	case len(c.args) < found.least || len(c.args) > found.most:
		m.fail(n, "%s does not take %d arguments", n.name, len(c.args))
	}
	m.read(n, c.args)
	return found.run(c)
}

var common, listMethods, mapMethods, builderMethods, cursorMethods, numberMethods map[string]method

var classes map[string]map[string]method

func methodsOf(value any) map[string]method {
	if _, ok := value.(str); ok {
		return stringMethods
	}
	if o, ok := value.(*object); ok {
		switch o.kind {
		case listKind:
			return listMethods
		case mapKind:
			return mapMethods
		case builderKind:
			return builderMethods
		case cursorKind:
			return cursorMethods
		}
	}
	if _, _, ok := integer(value); ok {
		return numberMethods
	}
	return common
}

func with(base, more map[string]method) map[string]method {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func init() {
	common = map[string]method{
		"toString": {0, 0, func(c invocation) any { return c.text(c.n, c.self) }},
		"equals":   {1, 1, func(c invocation) any { return c.equal(c.n, c.self, c.args[0]) }},
	}
	collection := with(common, map[string]method{
		"size":    {0, 0, func(c invocation) any { return int32(len(c.object().items)) }},
		"isEmpty": {0, 0, func(c invocation) any { return len(c.object().items) == 0 }},
		"clear": {0, 0, func(c invocation) any {
			o := c.object()
			o.items, o.keys, o.places = nil, nil, map[any]int{}
			return nil
		}},
	})
	listMethods, mapMethods = with(collection, ofLists()), with(collection, ofMaps())
	stringMethods = with(common, ofStrings())
	builderMethods = with(stringMethods, ofBuilders())
	cursorMethods, classes = ofCursors(), ofClasses()
	numberMethods = with(common, map[string]method{
		"intValue":  {0, 0, func(c invocation) any { return c.cast(c.n, "int", c.self) }},
		"longValue": {0, 0, func(c invocation) any { return c.cast(c.n, "long", c.self) }},
	})
}

func ofClasses() map[string]map[string]method {
	toString := method{1, 1, func(c invocation) any { return c.text(c.n, c.args[0]) }}
	parse := func(bits int, typ string) method {
		return method{1, 1, func(c invocation) any {
			text := c.text(c.n, c.args[0]).String()
			n, err := strconv.ParseInt(text, 10, bits)
			if err != nil {
				c.fail("%.80q is not a number of type %s", diag.Redact(text), typ)
			}
			return c.cast(c.n, typ, n)
		}}
	}
	pick := func(operator string) method {
		return method{2, 2, func(c invocation) any {
			chosen := c.args[map[any]int{true: 0, false: 1}[c.binary(c.n, operator, c.args[0], c.args[1])]]
			// The sum has the type that the two share.
			return c.binary(c.n, "+", chosen, c.binary(c.n, "*", int32(0), c.binary(c.n, "+", c.args[0], c.args[1])))
		}}
	}
	unit := func(c invocation) char { return c.coerce(c.n, "char", c.args[0]).(char) }
	test := func(is func(rune) bool) method {
		return method{1, 1, func(c invocation) any { return is(rune(unit(c).unit)) }}
	}
	change := func(to func(rune) rune) method {
		return method{1, 1, func(c invocation) any { return char{uint16(to(rune(unit(c).unit))), unit(c).from} }}
	}
	listOf := method{0, many, func(c invocation) any { return c.list(listKind, slices.Clone(spread(c.args))) }}
	boolean := method{1, 1, func(c invocation) any { return strings.EqualFold(c.text(c.n, c.args[0]).String(), "true") }}
	return map[string]map[string]method{
		"String":  {"valueOf": {1, 1, func(c invocation) any { return c.spelt(c.n, c.args[0]) }}, "join": {1, many, joinStrings}, "format": {1, many, formatString}},
		"Integer": {"parseInt": parse(32, "int"), "valueOf": parse(32, "int"), "toString": toString},
		"Long":    {"parseLong": parse(64, "long"), "valueOf": parse(64, "long"), "toString": toString},
		"Boolean": {"parseBoolean": boolean, "valueOf": boolean, "toString": toString},
		"Arrays":  {"asList": listOf, "toString": toString},
		"List":    {"of": listOf},
		"Math": {"min": pick("<"), "max": pick(">"), "abs": {1, 1, func(c invocation) any {
			return c.binary(c.n, map[bool]string{true: "-", false: "+"}[c.integer(c.n, c.args[0]) < 0], int32(0), c.args[0])
		}}},
		"Character": {
			"isDigit": test(unicode.IsDigit), "isLetter": test(unicode.IsLetter), "isWhitespace": test(unicode.IsSpace),
			"isUpperCase": test(unicode.IsUpper), "isLowerCase": test(unicode.IsLower),
			"isLetterOrDigit": test(func(r rune) bool { return r != '_' && isNameRune(r) }),
			"toUpperCase":     change(unicode.ToUpper), "toLowerCase": change(unicode.ToLower), "toString": toString,
		},
	}
}
