package batch

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

// Formatter appends the text of the value in a row, which must not be NULL.
type Formatter func(dst []byte, row int) []byte

// Format gives the canonical text of the values of a, which is laid out as ArrowType(t) says.
// Parse reads that text back as the same value.
func Format(a arrow.Array, t table.Type) Formatter {
	switch a := a.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte { return strconv.AppendBool(dst, a.Value(row)) }
	case *array.Int8:
		return formatSigned(a.Int8Values())
	case *array.Int16:
		return formatSigned(a.Int16Values())
	case *array.Int32:
		return formatSigned(a.Int32Values())
	case *array.Int64:
		return formatSigned(a.Int64Values())
	case *array.Uint8:
		return formatUnsigned(a.Uint8Values())
	case *array.Uint16:
		return formatUnsigned(a.Uint16Values())
	case *array.Uint32:
		return formatUnsigned(a.Uint32Values())
	case *array.Uint64:
		return formatUnsigned(a.Uint64Values())
	case *array.Float32:
		return func(dst []byte, row int) []byte { return appendFloat(dst, float64(a.Value(row)), 32) }
	case *array.Float64:
		return func(dst []byte, row int) []byte { return appendFloat(dst, a.Value(row), 64) }
	case *array.Decimal128:
		values, scale := a.Values(), t.Scale
		return func(dst []byte, row int) []byte {
			return appendDecimal(dst, values[row].HighBits(), values[row].LowBits(), scale)
		}
	case *array.Binary:
		return func(dst []byte, row int) []byte { return hex.AppendEncode(append(dst, `\x`...), a.Value(row)) }
	case *array.Date32:
		values := a.Date32Values()
		return func(dst []byte, row int) []byte { return appendDate(dst, int64(values[row])) }
	case *array.Time64:
		return func(dst []byte, row int) []byte { return appendClock(dst, uint64(a.Value(row))*1000) }
	case *array.Timestamp:
		values, unit, zoned := a.TimestampValues(), unitOf(t.Kind), t.Kind == table.TimestampTZ
		return func(dst []byte, row int) []byte { return appendTimestamp(dst, int64(values[row]), unit, zoned) }
	case *array.MonthDayNanoInterval:
		return func(dst []byte, row int) []byte { return appendInterval(dst, a.Value(row)) }
	}
	text := a.(*array.String)
	return func(dst []byte, row int) []byte { return append(dst, text.Value(row)...) }
}

type (
	signed interface {
		~int8 | ~int16 | ~int32 | ~int64
	}
	unsigned interface {
		uint8 | uint16 | uint32 | uint64
	}
)

func formatSigned[T signed](values []T) Formatter {
	return func(dst []byte, row int) []byte {
		x := int64(values[row])
		if x < 0 {
			dst, x = append(dst, '-'), -x
		}
		return appendUint(dst, uint64(x))
	}
}

func formatUnsigned[T unsigned](values []T) Formatter {
	return func(dst []byte, row int) []byte { return appendUint(dst, uint64(values[row])) }
}

// pair gives the two digits of a number below 100, the first in the low byte.
func pair(x uint64) uint64 {
	tens := x * 103 >> 10
	return tens | (x-10*tens)<<8 | 0x3030
}

func appendPair(dst []byte, x uint64) []byte {
	return binary.LittleEndian.AppendUint16(dst, uint16(pair(x)))
}

// eightDigits gives the digits of a number below 1e8, one to a byte and the first in the lowest.
// Each step halves all groups of digits at once.
func eightDigits(x uint64) uint64 {
	fours := x/1e4 | x%1e4<<32
	high := fours * 10486 >> 20 & 0x0000007f0000007f
	twos := high | (fours-100*high)<<16
	high = twos * 103 >> 10 & 0x000f000f000f000f
	return high | (twos-10*high)<<8
}

// appendUint is strconv.AppendUint with few branches on the length of a number, which is hard to predict.
func appendUint(dst []byte, x uint64) []byte {
	const ascii = 0x3030303030303030
	if x < 100 {
		blank := (x - 10) >> 63
		return binary.LittleEndian.AppendUint16(dst, uint16(pair(x)>>(8*blank)))[:len(dst)+2-int(blank)]
	}
	if x >= 1e8 {
		return binary.LittleEndian.AppendUint64(appendUint(dst, x/1e8), eightDigits(x%1e8)|ascii)
	}
	digits := eightDigits(x)
	blank := uint(bits.TrailingZeros64(digits)) & 56
	return binary.LittleEndian.AppendUint64(dst, digits>>blank|ascii)[:len(dst)+8-int(blank/8)]
}

// appendPadded appends x in exactly width digits.
func appendPadded(dst []byte, x uint64, width int) []byte {
	dst = append(dst, zeros[:width]...)
	for i := len(dst) - 1; x > 0; i-- {
		dst[i], x = '0'+byte(x%10), x/10
	}
	return dst
}

const zeros = "00000000000000000000000000000000000000"

func appendFloat(dst []byte, x float64, size int) []byte {
	switch abs := math.Abs(x); {
	case math.IsNaN(x):
		return append(dst, "NaN"...)
	case math.IsInf(x, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(x, -1):
		return append(dst, "-Infinity"...)
	case abs >= 1e15 || abs != 0 && abs < 1e-4:
		return strconv.AppendFloat(dst, x, 'e', -1, size)
	}
	return strconv.AppendFloat(dst, x, 'f', -1, size)
}

func appendDecimal(dst []byte, high int64, low uint64, scale int) []byte {
	if high < 0 {
		dst = append(dst, '-')
		high, low = negate(high, low)
	}
	if high == 0 && scale == 2 { // money, where a constant divisor pays
		return appendPair(append(appendUint(dst, low/100), '.'), low%100)
	}
	var room [48]byte
	digits := room[:0]
	if high == 0 {
		digits = appendUint(digits, low)
	} else {
		upper, lower := bits.Div64(uint64(high), low, 1e19)
		digits = appendPadded(appendUint(digits, upper), lower, 19)
	}
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole <= 0:
		return append(append(append(dst, "0."...), zeros[:-whole]...), digits...)
	}
	return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
}

func negate(high int64, low uint64) (int64, uint64) {
	if low == 0 {
		return -high, 0
	}
	return ^high, -low
}
