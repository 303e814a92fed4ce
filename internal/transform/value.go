package transform

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// kind is what inference knows a value to be, if it is not None.
type kind int

const (
	anyKind  kind = iota // nothing is known, or it is a constant of some other type
	noneKind             // it is always None
	boolKind
	intKind
	decimalKind
	floatKind
	textKind
	timeKind
	dictKind // made by this call, with string keys, and reached by one name at most
	listKind // likewise, or a tuple
	rowKind
)

// value is what inference knows of a Starlark value, for every row at once.
type value struct {
	kind     kind
	constant starlark.Value // nil unless it is the same for all rows
	// sql is NULL just where the value is None, and is an error for no row. It is empty when SQL cannot say the value.
	sql  string
	none *condition
	// holds says where a bool is True.
	holds *condition
	// low and high bound an int or a decimal, which has at most scale places.
	low, high decimal
	scale     int
	// held is the type of sql, where that matters.
	held table.Type
	// mixed marks a decimal or a float that is an int on some rows.
	mixed bool

	fields map[string]value
	items  []value
	// several marks a result that may be more than one row.
	several bool
	// version tells one assignment to a variable from another.
	version *int
}

var noneValue = value{kind: noneKind, constant: starlark.None, sql: "null", none: always}

func unknown() value { return value{none: unsaid()} }

func (v value) isExact() bool   { return v.kind == intKind || v.kind == decimalKind }
func (v value) isNumber() bool  { return v.isExact() || v.kind == floatKind }
func (v value) isScalar() bool  { return v.kind >= noneKind && v.kind <= timeKind }
func (v value) isMutable() bool { return v.kind == dictKind || v.kind == listKind }

// spell fills in a format, or gives "" if SQL cannot say one of the parts.
func spell(format string, parts ...any) string {
	for _, part := range parts {
		if part == "" {
			return ""
		}
	}
	if sql := fmt.Sprintf(format, parts...); len(sql) <= largestCondition {
		return sql
	}
	return ""
}

// test is a comparison in SQL.
func test(left, operator, right string) *condition {
	opposite := map[string]string{"=": "<>", "<": ">=", "<=": ">", ">": "<=", ">=": "<", "is": "is not"}[operator]
	if left == "" || right == "" {
		return unsaid()
	}
	return atom(left+" "+operator+" "+right, left+" "+opposite+" "+right)
}

// predicate is SQL that is true or false.
func predicate(sql string) *condition {
	if sql == "" {
		return unsaid()
	}
	return atom(sql, "not "+sql)
}

func boolean(c *condition) value {
	if c == always || c == never {
		return constant(starlark.Bool(c == always))
	}
	return value{kind: boolKind, sql: spell("(%s)", c.text()), none: never, holds: c}
}

func constant(x starlark.Value) value {
	v := value{constant: x, none: never}
	switch x := x.(type) {
	case starlark.NoneType:
		return noneValue
	case starlark.Bool:
		v.kind, v.holds = boolKind, certainly(bool(x))
		v.sql = v.holds.sql
	case starlark.Int, decimal:
		v.low, _ = toDecimal(x)
		v.kind, v.high, v.scale = decimalKind, v.low, v.low.scale
		if _, ok := x.(starlark.Int); ok {
			v.kind = intKind
		}
		if v.storable(v.scale) && v.scale < table.MaxPrecision {
			if v.sql = x.String(); v.scale == 0 && !v.within(bigints) {
				v.held = wide(0)
				v.sql = spell("cast('%s' as %s)", v.sql, v.held)
			} else if v.sql[0] == '-' {
				v.sql = "(" + v.sql + ")"
			}
		}
	case starlark.Float:
		v.kind, v.sql = floatKind, "cast('"+strconv.FormatFloat(float64(x), 'g', -1, 64)+"' as double)"
	case starlark.String:
		if utf8.ValidString(string(x)) && !strings.ContainsRune(string(x), 0) {
			v.kind, v.sql = textKind, spell("%s", dialect.DuckDB.Literal(string(x)))
		}
	case startime.Time:
		if t := time.Time(x); t.Location() == time.UTC && t.Year() >= 1000 && t.Year() < 9999 && t.Nanosecond()%1000 == 0 {
			v.kind, v.held.Kind, v.sql = timeKind, table.Timestamp, t.Format("cast('2006-01-02 15:04:05.999999' as timestamp)")
			if t.Truncate(24 * time.Hour).Equal(t) {
				v.held.Kind, v.sql = table.Date, t.Format("cast('2006-01-02' as date)")
			}
		}
	}
	return v
}

func wide(scale int) table.Type { return table.DecimalOf(table.MaxPrecision, scale) }

var (
	bigints      = rangeOf(table.Of(table.Int64))
	floatInteger = value{low: decimal{small: -exactInFloat}, high: decimal{small: exactInFloat}}
)

// rangeOf gives the bounds of an integer or decimal type.
func rangeOf(t table.Type) value {
	if t.Kind == table.Decimal {
		high := newDecimal(new(big.Int).Sub(power(t.Precision), big.NewInt(1)), t.Scale)
		return value{low: high.negated(), high: high}
	}
	unsigned, isUnsigned := strings.CutPrefix(string(t.Kind), "u")
	spare := map[string]int{"tinyint": 56, "smallint": 48, "integer": 32}[unsigned]
	if isUnsigned {
		return value{high: newDecimal(new(big.Int).SetUint64(math.MaxUint64>>spare), 0)}
	}
	return value{low: newDecimal(big.NewInt(math.MinInt64>>spare), 0), high: decimal{small: math.MaxInt64 >> spare}}
}

func (v value) within(w value) bool { return v.low.compare(w.low) >= 0 && v.high.compare(w.high) <= 0 }

// storable reports whether SQL's widest decimal holds v at a scale.
func (v value) storable(scale int) bool {
	return scale <= table.MaxPrecision && v.within(rangeOf(wide(scale)))
}

// as gives v's SQL in a type that is wide(scale), bigint or double, or "" if that might not hold it exactly.
func (v value) as(t table.Type) string {
	switch {
	case v.held == t || t.Kind == table.Float64 && v.kind == floatKind:
		return v.sql
	case t.Kind == table.Decimal && !v.storable(t.Scale),
		t.Kind == table.Int64 && !v.within(bigints),
		t.Kind == table.Float64 && (v.kind != intKind || !v.within(bigints) || v.held.Kind == table.Decimal):
		return ""
	}
	return spell("cast(%s as %s)", v.sql, t)
}

// truth says where a value counts as true.
func (v value) truth() *condition {
	switch {
	case v.constant != nil:
		return certainly(bool(v.constant.Truth()))
	case v.kind == boolKind:
		return and(not(v.none), v.holds)
	case v.isNumber():
		return and(not(v.none), not(test(v.sql, "=", "0")))
	case v.kind == textKind:
		return and(not(v.none), not(test(v.sql, "=", "''")))
	}
	return and(not(v.none), unsaid())
}

// merge gives the value that is a where c holds, and b elsewhere.
func merge(c *condition, a, b value) value {
	switch {
	case c == always || a.kind == noneKind && b.kind == noneKind:
		return a
	case c == never:
		return b
	case a.kind == noneKind:
		return merge(not(c), b, a)
	}
	v := a
	v.constant, v.none = nil, choose(c, a.none, b.none)
	switch {
	case a.kind == dictKind && (b.kind == dictKind || b.kind == noneKind):
		return mergeDicts(c, v, b)
	case a.kind == rowKind && b.kind == rowKind:
		return v
	case !a.isScalar() || !b.isScalar():
		return unknown()
	case b.kind == noneKind:
	case a.isExact() && b.isExact():
		v.kind, v.mixed, v.scale = max(a.kind, b.kind), a.mixed || b.mixed || a.kind != b.kind, max(a.scale, b.scale)
		v.low, v.high = bounds(a.low, a.high, b.low, b.high)
		if a.held != b.held || a.scale != b.scale {
			if v.held = wide(v.scale); v.scale == 0 && v.within(bigints) {
				v.held = table.Of(table.Int64)
			}
			a.sql, b.sql = a.as(v.held), b.as(v.held)
		}
	case a.fitsFloat() && b.fitsFloat():
		v.kind, v.mixed, v.held = floatKind, a.mixed || b.mixed || a.kind != b.kind, table.Type{}
		a.sql, b.sql = a.as(table.Of(table.Float64)), b.as(table.Of(table.Float64))
	case a.kind != b.kind || a.held != b.held:
		return unknown()
	case a.kind == boolKind:
		v.holds = choose(c, a.holds, b.holds)
	}
	if v.sql = a.sql; a.sql != b.sql {
		v.sql = spell("case when %s then %s else %s end", c.text(), a.sql, b.sql)
	}
	return v
}

func (v value) fitsFloat() bool {
	return v.kind == floatKind || v.kind == intKind && v.within(floatInteger)
}

func mergeDicts(c *condition, v, b value) value {
	if b.kind == noneKind {
		return v
	}
	v.fields, v.several = maps.Clone(v.fields), v.several || b.several
	for name, field := range v.fields {
		other, ok := b.fields[name]
		if !ok {
			return unknown()
		}
		v.fields[name] = merge(c, field, other)
	}
	if len(b.fields) != len(v.fields) {
		return unknown()
	}
	return v
}

func bounds(all ...decimal) (low, high decimal) {
	return slices.MinFunc(all, decimal.compare), slices.MaxFunc(all, decimal.compare)
}
