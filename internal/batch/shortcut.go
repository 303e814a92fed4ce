package batch

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

// shortcut gives a function that appends a row's value to v without going through text, or nil.
// That function declines whatever it is unsure of, which leaves the verdict to Parse.
func shortcut(a arrow.Array, from table.Type, v *Vector) func(row int) bool {
	switch to := v.Type; {
	case from.Kind.IsFloat() && to.Kind.IsFloat():
		value := floats(a)
		return func(row int) bool { return v.putFloat(value(row)) }
	case from.Kind.IsMoment() && to.Kind.IsMoment():
		return shortcutMoment(integers(a), from, v)
	case from.Kind.IsInteger() && to.Kind.IsFloat():
		value := integers(a)
		return func(row int) bool {
			x, ok := value(row)
			return ok && x <= 1<<53 && x >= -1<<53 && v.putFloat(float64(x))
		}
	case (from.Kind.IsInteger() || from.Kind == table.Decimal) && (to.Kind.IsInteger() || to.Kind == table.Decimal):
		return shortcutExact(integers(a), to.Scale-from.Scale, v)
	}
	return nil
}

func (v *Vector) putFloat(x float64) bool {
	switch {
	case v.width == 8:
		v.Put64(math.Float64bits(x))
	case float64(float32(x)) == x:
		v.Put32(math.Float32bits(float32(x)))
	default:
		return false
	}
	return true
}

func shortcutExact(value func(int) (int64, bool), shift int, v *Vector) func(int) bool {
	if shift > 18 || shift < -18 {
		return nil
	}
	factor, decimal := int64(powers[max(shift, -shift)]), v.Type.Kind == table.Decimal
	below, above := bounds(v.Type.Kind)
	if decimal {
		above = powers[min(v.Type.Precision, 19)] - 1
		below = above
	}
	return func(row int) bool {
		x, ok := value(row)
		if ok && shift > 0 {
			x, ok = combine(x, factor, 0)
		} else if ok && shift < 0 {
			x, ok = x/factor, x%factor == 0
		}
		switch {
		case !ok || x < 0 && uint64(-x) > below || x > 0 && uint64(x) > above:
			return false
		case decimal:
			v.PutDecimal(x>>63, uint64(x))
		default:
			v.put(uint64(x))
		}
		return true
	}
}

func shortcutMoment(value func(int) (int64, bool), from table.Type, v *Vector) func(int) bool {
	old, unit := unitOf(from.Kind), unitOf(v.Type.Kind)
	up, down, coarse := max(old/unit, 1), max(unit/old, 1), int64(powers[v.Type.Coarse])
	infinity := infinityOf(from.Kind)
	return func(row int) bool {
		x, _ := value(row)
		if x >= infinity || x <= -infinity || down > 1 && x%down != 0 {
			return false
		}
		x, ok := combine(x/down, up, 0)
		if ok = ok && (coarse == 1 || x%coarse == 0); ok {
			v.put(uint64(x))
		}
		return ok
	}
}

func floats(a arrow.Array) func(row int) float64 {
	if narrow, ok := a.(*array.Float32); ok {
		return func(row int) float64 { return float64(narrow.Value(row)) }
	}
	return a.(*array.Float64).Value
}

// integers reads an array of integers, unscaled decimals or moments, where int64 holds the value.
func integers(a arrow.Array) func(row int) (int64, bool) {
	switch a := a.(type) {
	case *array.Int8:
		return widen(a.Int8Values())
	case *array.Int16:
		return widen(a.Int16Values())
	case *array.Int32:
		return widen(a.Int32Values())
	case *array.Uint8:
		return widen(a.Uint8Values())
	case *array.Uint16:
		return widen(a.Uint16Values())
	case *array.Uint32:
		return widen(a.Uint32Values())
	case *array.Date32:
		return widen(a.Date32Values())
	case *array.Timestamp:
		return widen(a.TimestampValues())
	case *array.Uint64:
		return func(row int) (int64, bool) { return int64(a.Value(row)), a.Value(row) <= math.MaxInt64 }
	case *array.Decimal128:
		values := a.Values()
		return func(row int) (int64, bool) {
			x := int64(values[row].LowBits())
			return x, values[row].HighBits() == x>>63
		}
	}
	return widen(a.(*array.Int64).Int64Values())
}

func widen[T signed | uint8 | uint16 | uint32](values []T) func(int) (int64, bool) {
	return func(row int) (int64, bool) { return int64(values[row]), true }
}
