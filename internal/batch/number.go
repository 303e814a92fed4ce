package batch

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"millrace/internal/table"
)

var powers = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// number is decimal text taken apart. Its value is the digits of head and then tail, times ten to
// the exponent. Those digits neither begin nor end with 0, so zero has none.
type number struct {
	negative   bool
	head, tail []byte
	exponent   int
	// scale counts the places after the point that the text spells, zeros included.
	scale int
}

func (n *number) digits() int { return len(n.head) + len(n.tail) }

func (n *number) digit(i int) byte {
	if i < len(n.head) {
		return n.head[i]
	}
	return n.tail[i-len(n.head)]
}

func cutDigits(s []byte) (digits, rest []byte) {
	i := 0
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return s[:i], s[i:]
}

func cutSign(s []byte) (negative bool, rest []byte) {
	if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		return s[0] == '-', s[1:]
	}
	return false, s
}

// valueOf gives the value of at most 19 digits.
func valueOf(digits []byte) (x uint64) {
	for _, c := range digits {
		x = x*10 + uint64(c-'0')
	}
	return x
}

func scanNumber(s []byte) (n number, ok bool) {
	n.negative, s = cutSign(s)
	n.head, s = cutDigits(s)
	if len(s) > 0 && s[0] == '.' {
		n.tail, s = cutDigits(s[1:])
	}
	if n.digits() == 0 {
		return n, false
	}
	if len(s) > 0 {
		negative, rest := cutSign(s[1:])
		digits, rest := cutDigits(rest)
		if s[0]|0x20 != 'e' || len(digits) == 0 || len(digits) > 9 || len(rest) > 0 {
			return n, false
		}
		if n.exponent = int(valueOf(digits)); negative {
			n.exponent = -n.exponent
		}
	}
	n.scale = max(len(n.tail)-n.exponent, 0)
	n.tail = bytes.TrimRight(n.tail, "0")
	n.exponent -= len(n.tail)
	if n.head = bytes.TrimLeft(n.head, "0"); len(n.head) == 0 {
		n.tail = bytes.TrimLeft(n.tail, "0")
	} else if len(n.tail) == 0 {
		short := bytes.TrimRight(n.head, "0")
		n.head, n.exponent = short, n.exponent+len(n.head)-len(short)
	}
	if n.digits() == 0 {
		n.negative, n.exponent = false, 0
	}
	return n, true
}

// spells reports whether text has the value n.
func (n *number) spells(text []byte) bool {
	m, _ := scanNumber(text)
	if m.digits() != n.digits() || m.exponent != n.exponent {
		return false
	}
	for i := range n.digits() {
		if m.digit(i) != n.digit(i) {
			return false
		}
	}
	return true
}

// fit says why n is not a value of a type with these digits, or gives nil.
func (n *number) fit(precision, scale int, why *reasons) error {
	switch {
	case n.digits() == 0:
		return nil
	case n.digits()+n.exponent > precision-scale:
		return why.outside
	case n.exponent < -scale:
		return why.rounded
	}
	return nil
}

// unscaled gives the magnitude of n times ten to the scale, once fit has allowed it.
func (n *number) unscaled(scale int) (high, low uint64) {
	for i := range n.digits() + n.exponent + scale {
		carry, product := bits.Mul64(low, 10)
		high, low = high*10+carry, product
		if i < n.digits() {
			low, carry = bits.Add64(low, uint64(n.digit(i)-'0'), 0)
			high += carry
		}
	}
	return high, low
}

// bounds gives the magnitudes of the least and the greatest value of an integer kind.
func bounds(k table.Kind) (below, above uint64) {
	switch k {
	case table.Int8:
		return 1 << 7, math.MaxInt8
	case table.Int16:
		return 1 << 15, math.MaxInt16
	case table.Int32:
		return 1 << 31, math.MaxInt32
	case table.Int64:
		return 1 << 63, math.MaxInt64
	case table.Uint8:
		return 0, math.MaxUint8
	case table.Uint16:
		return 0, math.MaxUint16
	case table.Uint32:
		return 0, math.MaxUint32
	}
	return 0, math.MaxUint64
}

// put appends the low bytes of x, as many as the vector's values have.
func (v *Vector) put(x uint64) {
	v.Put64(x)
	v.Data = v.Data[:len(v.Data)-8+v.width]
}

func parseInteger(t table.Type, why *reasons) Parser {
	below, above := bounds(t.Kind)
	return func(v *Vector, text []byte) error {
		negative, rest := cutSign(text)
		x, plain := uint64(0), len(rest) > 0 && len(rest) < 20
		for _, c := range rest {
			if c -= '0'; c > 9 {
				plain = false
				break
			}
			x = x*10 + uint64(c)
		}
		if !plain {
			n, ok := scanNumber(text)
			if !ok {
				return why.invalid
			}
			if err := n.fit(20, 0, why); err != nil {
				return err
			}
			var high uint64
			if high, x = n.unscaled(0); high != 0 {
				return why.outside
			}
		}
		if negative && x > below || !negative && x > above {
			return why.outside
		}
		if negative {
			x = -x
		}
		v.put(x)
		return nil
	}
}

// scanPlain reads up to 18 digits with a point among them or none, the common case.
func scanPlain(s []byte) (x uint64, places int, ok bool) {
	if len(s) == 0 || len(s) > 18 {
		return 0, 0, false
	}
	for i, c := range s {
		switch {
		case c-'0' <= 9:
			x = x*10 + uint64(c-'0')
		case c == '.' && places == 0 && i < len(s)-1:
			places = len(s) - 1 - i
		default:
			return 0, 0, false
		}
	}
	return x, places, true
}

func parseDecimal(t table.Type, why *reasons) Parser {
	precision, scale := t.Precision, t.Scale
	limit := powers[min(precision, 19)]
	return func(v *Vector, text []byte) error {
		negative, rest := cutSign(text)
		var high uint64
		low, places, ok := scanPlain(rest)
		if ok = ok && places <= scale && scale-places < len(powers); ok {
			high, low = bits.Mul64(low, powers[scale-places])
		}
		if !ok || high != 0 || low >= limit {
			n, ok := scanNumber(text)
			if !ok {
				return why.invalid
			}
			if err := n.fit(precision, scale, why); err != nil {
				return err
			}
			high, low = n.unscaled(scale)
		}
		if negative {
			v.PutDecimal(negate(int64(high), low))
		} else {
			v.PutDecimal(int64(high), low)
		}
		return nil
	}
}

// special reads the spellings of NaN and the infinities.
func special(text []byte) (float64, bool) {
	negative, rest := cutSign(text)
	switch {
	case is(text, "nan"):
		return math.NaN(), true
	case !is(rest, "infinity") && !is(rest, "inf"):
		return 0, false
	case negative:
		return math.Inf(-1), true
	}
	return math.Inf(1), true
}

func parseNumeric(t table.Type, why *reasons) Parser {
	// PostgreSQL's bounds, which also keep an exponent from spelling gigabytes of zeros.
	const mostWhole, mostPlaces = 131072, 16383
	return func(v *Vector, text []byte) error {
		n, ok := scanNumber(text)
		if !ok {
			x, ok := special(text)
			if !ok {
				return why.invalid
			}
			if t.Precision > 0 && !math.IsNaN(x) {
				return why.outside
			}
			v.Data = appendFloat(v.Data, x, 64)
			v.EndString()
			return nil
		}
		precision, scale := t.Precision, t.Scale
		if precision == 0 {
			scale = min(n.scale, mostPlaces)
			precision = mostWhole + scale
		}
		if err := n.fit(precision, scale, why); err != nil {
			return err
		}
		if n.negative {
			v.Put8('-')
		}
		whole := n.digits() + n.exponent
		for i := min(whole-1, 0); i < whole+max(scale, 0); i++ {
			if i == whole {
				v.Put8('.')
			}
			if i >= 0 && i < n.digits() {
				v.Put8(n.digit(i))
			} else {
				v.Put8('0')
			}
		}
		v.EndString()
		return nil
	}
}

func parseFloat(t table.Type, why *reasons) Parser {
	size := 64
	if t.Kind == table.Float32 {
		size = 32
	}
	return func(v *Vector, text []byte) error {
		var x float64
		if n, ok := scanNumber(text); ok {
			var err error
			if x, err = strconv.ParseFloat(unsafe.String(unsafe.SliceData(text), len(text)), size); err != nil {
				return why.outside
			}
			if !n.names(x, size) {
				return why.rounded
			}
		} else if x, ok = special(text); !ok {
			return why.invalid
		}
		if size == 32 {
			v.Put32(math.Float32bits(float32(x)))
		} else {
			v.Put64(math.Float64bits(x))
		}
		return nil
	}
}

// names reports whether n is a way in which programs print the float x, and not just near it.
func (n *number) names(x float64, size int) bool {
	sure, enough := 15, 17
	if size == 32 {
		sure, enough = 6, 9
	}
	if n.digits() == 0 || n.digits() <= sure && math.Abs(x) > 1e-37 {
		return true
	}
	var room [800]byte // the longest float has 767 digits
	spelt := func(places, size int) bool { return n.spells(strconv.AppendFloat(room[:0], x, 'e', places, size)) }
	return spelt(-1, size) || spelt(enough-1, 64) || spelt(-1, 64) || spelt(16, 64) || spelt(767, 64)
}
