package transform

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// decimal is an exact number in a script: its units, over ten to the power of its scale.
type decimal struct {
	small int64
	large *big.Int // the units, where small cannot hold them; never changed
	scale int
}

// quotientPlaces is more than any column has, so that a quotient which does not end must be rounded to be stored.
const quotientPlaces = 40

var tens = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

var errZero = errors.New("decimal division by zero")

func newDecimal(units *big.Int, scale int) decimal {
	if units.IsInt64() && units.Int64() != math.MinInt64 {
		return decimal{small: units.Int64(), scale: scale}
	}
	return decimal{large: units, scale: scale}
}

func power(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func parseDecimal(text string) (decimal, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(text) > mostIntegerBits/4 || strings.ContainsAny(fraction, "+-") {
		return decimal{}, false
	}
	if n, err := strconv.ParseInt(whole+fraction, 10, 63); err == nil {
		return decimal{small: n, scale: len(fraction)}, true
	}
	units, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok {
		return decimal{}, false
	}
	return newDecimal(units, len(fraction)), true
}

// toDecimal takes a float for the number that it is written as, so that 0.1 is one tenth.
func toDecimal(x starlark.Value) (decimal, bool) {
	switch x := x.(type) {
	case decimal:
		return x, true
	case starlark.Int:
		if n, ok := x.Int64(); ok && n != math.MinInt64 {
			return decimal{small: n}, true
		}
		return decimal{large: x.BigInt()}, true
	case starlark.Float:
		for scale, unit := 0, 1.0; scale <= 6; scale, unit = scale+1, unit*10 {
			// No two numbers of 15 digits are one float.
			if units := math.Round(float64(x) * unit); math.Abs(units) < 1e15 && units/unit == float64(x) {
				return decimal{small: int64(units), scale: scale}, true
			}
		}
		return parseDecimal(strconv.FormatFloat(float64(x), 'f', -1, 64))
	}
	return decimal{}, false
}

// units gives d's units at a scale that is no less than its own.
func (d decimal) units(scale int) *big.Int {
	units := d.large
	if units == nil {
		units = big.NewInt(d.small)
	}
	if scale == d.scale {
		return units
	}
	return new(big.Int).Mul(units, power(scale-d.scale))
}

// quick is units, for those that leave room for a sum in 64 bits.
func (d decimal) quick(scale int) (int64, bool) {
	if d.large != nil || scale-d.scale >= len(tens) {
		return 0, false
	}
	return product(d.small, tens[scale-d.scale])
}

func product(a, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(a, -a)), uint64(max(b, -b)))
	return a * b, high == 0 && low < 1<<62
}

func (d decimal) compare(e decimal) int {
	scale := max(d.scale, e.scale)
	a, okA := d.quick(scale)
	if b, okB := e.quick(scale); okA && okB {
		return cmp.Compare(a, b)
	}
	return d.units(scale).Cmp(e.units(scale))
}

func (d decimal) negated() decimal {
	if d.large != nil {
		return newDecimal(new(big.Int).Neg(d.large), d.scale)
	}
	return decimal{small: -d.small, scale: d.scale}
}

func (d decimal) plus(e decimal) decimal {
	scale := max(d.scale, e.scale)
	a, okA := d.quick(scale)
	if b, okB := e.quick(scale); okA && okB {
		return decimal{small: a + b, scale: scale}
	}
	return newDecimal(new(big.Int).Add(d.units(scale), e.units(scale)), scale)
}

func (d decimal) times(e decimal) decimal {
	if units, ok := product(d.small, e.small); ok && d.large == nil && e.large == nil {
		return decimal{small: units, scale: d.scale + e.scale}
	}
	return newDecimal(new(big.Int).Mul(d.units(d.scale), e.units(e.scale)), d.scale+e.scale)
}

// floorDivided gives the greatest integer that is no more than d / e.
func (d decimal) floorDivided(e decimal) decimal {
	if e.compare(decimal{}) < 0 {
		d, e = d.negated(), e.negated()
	}
	scale := max(d.scale, e.scale)
	return newDecimal(new(big.Int).Div(d.units(scale), e.units(scale)), 0)
}

func (d decimal) divided(e decimal) decimal {
	scale := max(d.scale, e.scale)
	q := newDecimal(new(big.Int).Quo(d.units(scale+quotientPlaces), e.units(scale)), quotientPlaces)
	text := q.String()
	return q.rounded(max(d.scale, quotientPlaces-len(text)+len(strings.TrimRight(text, "0"))))
}

// rounded takes halves away from zero, as SQL does.
func (d decimal) rounded(places int) decimal {
	if places >= d.scale {
		return d
	}
	if units, ok := d.quick(d.scale); ok && d.scale-places < len(tens) && places >= 0 {
		step := tens[d.scale-places]
		return decimal{small: (units + int64(cmp.Compare(units, 0))*(step/2)) / step, scale: places}
	}
	units, step := d.units(d.scale), power(d.scale-places)
	half := new(big.Int).Mul(new(big.Int).Rsh(step, 1), big.NewInt(int64(units.Sign())))
	half.Quo(half.Add(half, units), step)
	return newDecimal(half.Mul(half, power(max(-places, 0))), max(places, 0))
}

func (d decimal) integer() starlark.Int {
	return starlark.MakeBigInt(new(big.Int).Quo(d.units(d.scale), power(d.scale)))
}

func (d decimal) float() starlark.Float {
	x, _ := strconv.ParseFloat(d.String(), 64) // out of range is infinite
	return starlark.Float(x)
}

func (d decimal) String() string {
	digits, sign := strconv.FormatInt(d.small, 10), ""
	if d.large != nil {
		digits = d.large.String()
	}
	if d.scale == 0 {
		return digits
	}
	if digits[0] == '-' {
		digits, sign = digits[1:], "-"
	}
	digits = strings.Repeat("0", max(0, d.scale+1-len(digits))) + digits
	return sign + digits[:len(digits)-d.scale] + "." + digits[len(digits)-d.scale:]
}

func (decimal) Type() string                   { return "decimal" }
func (decimal) Freeze()                        {}
func (d decimal) Truth() starlark.Bool         { return d.small != 0 || d.large != nil }
func (d decimal) Hash() (uint32, error)        { return d.float().Hash() }
func (d decimal) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

func (d decimal) Cmp(y starlark.Value, _ int) (int, error) { return d.compare(y.(decimal)), nil }

// Unary and Binary give nil for what they do not define, and the interpreter words the error.
func (d decimal) Unary(op syntax.Token) (v starlark.Value, err error) {
	switch op {
	case syntax.MINUS:
		v = d.negated()
	case syntax.PLUS:
		v = d
	}
	return v, nil
}

func (d decimal) Binary(op syntax.Token, y starlark.Value, side starlark.Side) (starlark.Value, error) {
	e, ok := toDecimal(y)
	if !ok {
		return nil, nil
	}
	if side == starlark.Right {
		d, e = e, d
	}
	if (op == syntax.SLASH || op == syntax.SLASHSLASH || op == syntax.PERCENT) && !bool(e.Truth()) {
		return nil, errZero
	}
	switch op {
	case syntax.PLUS:
		d = d.plus(e)
	case syntax.MINUS:
		d = d.plus(e.negated())
	case syntax.STAR:
		d = d.times(e)
	case syntax.SLASH:
		d = d.divided(e)
	case syntax.SLASHSLASH:
		return d.floorDivided(e).integer(), nil
	case syntax.PERCENT:
		d = d.plus(d.floorDivided(e).times(e).negated())
	default:
		return nil, nil
	}
	if d.scale > mostIntegerBits/4 || d.large != nil && d.large.BitLen() > mostIntegerBits {
		return nil, errTooWide
	}
	return d, nil
}
