package transform

import (
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"millrace/internal/table"
)

func (a *analysis) unary(op syntax.Token, v value) value {
	switch {
	case op == syntax.NOT:
		return boolean(not(v.truth()))
	case v.constant != nil:
		return a.computed(starlark.Unary(op, v.constant))
	case op == syntax.PLUS && v.isNumber():
		return a.present(v)
	case op == syntax.MINUS && v.isExact():
		return a.operate(op, constant(starlark.MakeInt(0)), v)
	case op == syntax.MINUS && v.kind == floatKind && !v.mixed:
		v = a.present(v)
		v.sql = spell("(-%s)", v.sql)
		return v
	}
	return a.doubt()
}

func (a *analysis) operate(op syntax.Token, x, y value) value {
	if x.constant != nil && y.constant != nil && x.isScalar() && y.isScalar() && productSize(x.constant, y.constant) < largestCondition {
		return a.computed(binary(op, x.constant, y.constant))
	}
	switch op {
	case syntax.EQL, syntax.NEQ:
		if !x.isScalar() && y.kind != noneKind || !y.isScalar() && x.kind != noneKind {
			return a.doubt()
		}
		return boolean(choose(certainly(op == syntax.EQL), equal(x, y), not(equal(x, y))))
	case syntax.IN, syntax.NOT_IN:
		found := a.contains(y, x)
		return boolean(choose(certainly(op == syntax.IN), found, not(found)))
	case syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		if left, right, ok := alike(x, y); ok {
			a.present(x)
			a.present(y)
			return boolean(test(left, op.String(), right))
		}
	case syntax.PLUS, syntax.MINUS, syntax.STAR, syntax.SLASH, syntax.SLASHSLASH, syntax.PERCENT:
		if x.isNumber() && y.isNumber() {
			return a.arithmetic(op, a.present(x), a.present(y))
		}
		if op == syntax.PLUS && x.kind == textKind && y.kind == textKind {
			return text(spell("(%s || %s)", a.present(x).sql, a.present(y).sql))
		}
	}
	return a.doubt()
}

func text(sql string) value { return value{kind: textKind, sql: sql, none: never} }

// alike gives SQL that compares as two values do, if they have an order.
func alike(x, y value) (left, right string, ok bool) {
	switch {
	case x.isExact() && y.isExact():
		if x.scale == y.scale || x.held.Precision <= 18 && y.held.Precision <= 18 && x.within(bigints) && y.within(bigints) && max(x.scale, y.scale) <= 18 {
			return x.sql, y.sql, true
		}
		t := wide(max(x.scale, y.scale))
		return x.as(t), y.as(t), true
	case x.fitsFloat() && y.fitsFloat():
		return x.as(table.Of(table.Float64)), y.as(table.Of(table.Float64)), true
	case x.kind == floatKind && y.isExact():
		right, left, ok = alike(y, x)
		return left, right, ok
	case x.isExact() && y.kind == floatKind:
		// An int meets a float's exact value, and a decimal its spelling. For a small constant no int lies between the two.
		if d, ok := toDecimal(y.constant); ok && constant(d).within(floatInteger) {
			return alike(x, constant(d))
		}
		return "", "", true
	}
	return x.sql, y.sql, x.kind == y.kind && (x.kind == textKind || x.kind == timeKind || x.kind == boolKind)
}

// equal says where two values are equal. None equals only None.
func equal(x, y value) *condition {
	if x.kind == noneKind || y.kind == noneKind {
		return and(x.none, y.none)
	}
	same := never
	if left, right, ok := alike(x, y); ok {
		same = test(left, "=", right)
	}
	return or(and(x.none, y.none), and(not(x.none), not(y.none), same))
}

func (a *analysis) contains(all, x value) *condition {
	if all.kind == textKind && x.kind == textKind {
		return predicate(spell("contains(%s, %s)", a.present(all).sql, a.present(x).sql))
	}
	items, known := all.items, all.kind == listKind
	if list, ok := all.constant.(starlark.Sequence); ok && list.Len() <= largestTable {
		_, hashed := list.(starlark.Indexable)
		known = hashed || x.kind == textKind
		for item := range starlark.Elements(list) {
			items = append(items, constant(item))
		}
	}
	if !known || !x.isScalar() || slices.ContainsFunc(items, func(v value) bool { return !v.isScalar() }) {
		return a.doubt().none
	}
	found := never
	for _, item := range items {
		found = or(found, equal(x, item))
	}
	return found
}

func (a *analysis) textMethod(v value, name string, args []value) value {
	function := map[string]string{"startswith": "starts_with", "endswith": "ends_with"}[name]
	switch {
	case function != "" && len(args) == 1 && args[0].kind == textKind:
		return boolean(predicate(spell("%s(%s, %s)", function, a.present(v).sql, a.present(args[0]).sql)))
	case len(args) > 0:
	case slices.Contains([]string{"upper", "lower", "title", "capitalize", "strip", "lstrip", "rstrip"}, name):
		a.present(v)
		return text("") // SQL differs on some letters and blanks
	case slices.Contains([]string{"isdigit", "isalpha", "isalnum", "isspace", "isupper", "islower"}, name):
		a.present(v)
		return boolean(unsaid())
	}
	return a.doubt()
}

func (a *analysis) builtin(name string, args []value) value {
	if len(args) == 0 {
		return a.doubt()
	}
	v, one := args[0], len(args) == 1
	switch {
	case name == "fail":
		a.fail(always)
		return unknown()
	case name == "bool" && one:
		return boolean(v.truth())
	case name == "len" && one && v.kind == textKind:
		return value{kind: intKind, none: never, sql: spell("strlen(%s)", a.present(v).sql), high: decimal{small: 1 << 40}, held: table.Of(table.Int64)}
	case name == "str" && one && v.isScalar():
		spelt := text("")
		switch v.kind {
		case textKind:
			spelt = text(v.sql)
		case intKind:
			spelt = text(spell("cast(%s as varchar)", v.sql))
		}
		return merge(v.none, constant(starlark.String("None")), spelt)
	case name == "int" && one && v.kind == intKind:
		return a.present(v)
	case name == "float" && one && (v.kind == floatKind || v.isExact() && v.storable(0)):
		return value{kind: floatKind, none: never, sql: a.present(v).as(table.Of(table.Float64))}
	case name == "abs" && one && v.kind == floatKind:
		v = a.present(v)
		v.sql = spell("abs(%s)", v.sql)
		return v
	case name == "abs" && one && v.isExact():
		v = a.present(v)
		return merge(test(v.sql, "<", "0"), a.unary(syntax.MINUS, v), v)
	case name == "round" && v.isExact():
		return a.round(v, args[1:])
	case (name == "min" || name == "max") && !one:
		for _, other := range args[1:] {
			beats := a.operate(map[string]syntax.Token{"min": syntax.LT, "max": syntax.GT}[name], other, v).truth()
			other.none, v.none = a.settle(other.none), a.settle(v.none)
			v = merge(beats, other, v)
		}
		return v
	}
	return a.doubt()
}
