package transform

import (
	"strconv"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"millrace/internal/table"
)

// arithmetic combines two numbers that are not None. Starlark's integers have no bound, so SQL computes
// in a type that holds every result which the operands' bounds allow, or cannot say the result.
func (a *analysis) arithmetic(op syntax.Token, x, y value) value {
	if x.kind == decimalKind && !x.mixed || y.kind == decimalKind && !y.mixed {
		x, y = x.spelt(), y.spelt()
	}
	divides := op == syntax.SLASH || op == syntax.SLASHSLASH || op == syntax.PERCENT
	switch {
	case x.isExact() && y.isExact() && !divides:
		if v := exactly(op, x, y); v.within(largestFollowed) && v.scale <= 4*table.MaxPrecision {
			return v
		}
		return a.doubt()
	case x.kind == decimalKind || y.kind == decimalKind:
		if !x.isExact() || !y.isExact() {
			return a.doubt()
		}
		a.fail(not(y.truth()))
		return unknown()
	case (x.kind == intKind || x.mixed) && (y.kind == intKind || y.mixed) && op != syntax.SLASH && (x.mixed || y.mixed):
		return a.doubt()
	case divides:
		a.fail(not(y.truth()))
	}
	switch double := table.Of(table.Float64); {
	case op == syntax.SLASH:
		return value{kind: floatKind, none: never, sql: spell("(%s / %s)", x.as(double), y.nonzero(y.as(double)))}
	case x.kind == intKind && y.kind == intKind:
		return floorDivide(op, x, y)
	case divides:
		return value{kind: floatKind, none: never}
	default:
		return value{kind: floatKind, none: never, sql: spell("(%s %s %s)", x.as(double), op, y.as(double))}
	}
}

// largestFollowed keeps exact numbers within what a float, and the script's own limit, can hold.
var largestFollowed = rangeOf(table.Type{Kind: table.Decimal, Precision: 200})

// spelt gives a constant float as the decimal that it is beside another decimal.
func (v value) spelt() value {
	if d, ok := toDecimal(v.constant); ok && v.kind == floatKind {
		return constant(d)
	}
	return v
}

func (v value) nonzero(sql string) string {
	if v.constant != nil && bool(v.constant.Truth()) {
		return sql
	}
	return spell("nullif(%s, 0)", sql)
}

func exactly(op syntax.Token, x, y value) value {
	v := value{kind: max(x.kind, y.kind), none: never, scale: max(x.scale, y.scale)}
	v.mixed = v.kind == decimalKind && (x.mixed || x.kind == intKind) && (y.mixed || y.kind == intKind)
	switch op {
	case syntax.PLUS:
		v.low, v.high = x.low.plus(y.low), x.high.plus(y.high)
	case syntax.MINUS:
		v.low, v.high = x.low.plus(y.high.negated()), x.high.plus(y.low.negated())
	default:
		v.scale = x.scale + y.scale
		v.low, v.high = bounds(x.low.times(y.low), x.low.times(y.high), x.high.times(y.low), x.high.times(y.high))
	}
	var left string
	right := y.sql
	switch v.held = wide(v.scale); {
	case v.scale == 0 && v.within(bigints) && x.within(bigints) && y.within(bigints):
		v.held = table.Of(table.Int64)
		if left = x.as(v.held); y.constant == nil && y.held.Kind == table.Decimal {
			right = y.as(v.held)
		}
	case !v.storable(v.scale), op != syntax.STAR && !y.storable(v.scale):
		return v
	case op == syntax.STAR:
		left = x.as(wide(x.scale))
	default:
		left = x.as(v.held)
	}
	v.sql = spell("(%s %s %s)", left, op, right)
	return v
}

// floorDivide rounds toward minus infinity, where SQL rounds toward zero. Its divisor is not zero.
func floorDivide(op syntax.Token, x, y value) value {
	v := value{kind: intKind, none: never, held: table.Of(table.Int64)}
	dividend, divisor := x.as(v.held), y.nonzero(y.as(v.held))
	minusOne := constant(starlark.MakeInt(-1))
	// The least bigint over -1 is an error in SQL.
	overflows := x.low.compare(bigints.low) <= 0 && minusOne.within(y)
	if overflows {
		divisor = spell("nullif(%s, -1)", divisor)
	}
	rest := spell("(%s %% %s)", dividend, divisor)
	adjust := spell("%[1]s < 0 and %[2]s > 0 or %[1]s > 0 and %[2]s < 0", rest, y.sql)
	if y.low.compare(decimal{}) >= 0 {
		adjust = spell("%s < 0", rest)
	}
	special := constant(starlark.MakeInt(0))
	if op == syntax.PERCENT {
		v.low, v.high = bounds(y.low, y.high, decimal{})
		v.sql = spell("(%s + case when %s then %s else 0 end)", rest, adjust, y.as(v.held))
	} else {
		special = exactly(syntax.MINUS, special, x)
		if v.low, v.high = bounds(x.low, x.high, decimal{}); y.low.compare(decimal{}) < 0 {
			v.low, v.high = bounds(v.low, v.high, special.low, special.high)
		}
		v.sql = spell("(%s // %s - case when %s then 1 else 0 end)", dividend, divisor, adjust)
	}
	if overflows {
		return merge(test(y.sql, "=", "-1"), special, v)
	}
	return v
}

func (a *analysis) round(v value, args []value) value {
	places := 0
	if len(args) > 0 {
		n, ok := args[0].constant.(starlark.Int)
		if !ok || len(args) > 1 || !args[0].within(value{high: decimal{small: table.MaxPrecision}}) {
			return a.doubt()
		}
		places, _ = starlark.AsInt32(n)
	}
	if v = a.present(v); len(args) == 0 {
		v.kind, v.mixed = intKind, false
	}
	if v.constant = nil; places >= v.scale {
		return v
	}
	sql := v.as(wide(v.scale))
	if v.low, v.high = v.low.rounded(places), v.high.rounded(places); !v.storable(v.scale) {
		sql = ""
	}
	v.sql, v.scale, v.held = spell("round(%s, %d)", sql, places), places, wide(places)
	return v
}

// fit notes which values an output cannot hold.
func (a *analysis) fit(v value, out table.Column) value {
	t, misfit := out.Type, never
	switch {
	case v.kind == noneKind:
	case v.isExact() && t.Kind.IsExact():
		limits := rangeOf(t)
		if v.low.compare(limits.low) < 0 {
			misfit = beyond(v, "<", limits.low)
		}
		if v.high.compare(limits.high) > 0 {
			misfit = or(misfit, beyond(v, ">", limits.high))
		}
		if v.scale > t.Scale {
			present := v
			present.none = never
			left, right, _ := alike(a.round(present, []value{constant(starlark.MakeInt(t.Scale))}), v)
			misfit = or(misfit, not(test(left, "=", right)))
		}
	case v.kind == intKind && t.Kind == table.Float64:
		if !v.within(floatInteger) {
			misfit = or(beyond(v, "<", floatInteger.low), beyond(v, ">", floatInteger.high))
		}
		v = value{kind: floatKind, none: v.none, sql: v.as(t)}
	case v.kind == textKind && t.Kind == table.Text:
		if fixed, ok := v.constant.(starlark.String); t.Length > 0 && (!ok || len(fixed) > t.Length) {
			misfit = test(spell("length(%s)", v.sql), ">", strconv.Itoa(t.Length))
		}
	case v.kind == floatKind && t.Kind == table.Float64, v.kind == boolKind && t.Kind == table.Bool, v.kind == timeKind && v.held == t:
	default:
		a.mayFail(not(v.none))
		return unknown()
	}
	a.mayFail(and(not(v.none), misfit))
	return v
}

func beyond(v value, operator string, limit decimal) *condition {
	left, right, _ := alike(v, constant(limit))
	return test(left, operator, right)
}
