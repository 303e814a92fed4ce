package postgres

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"millrace/internal/batch"
)

// A binary numeric is four 16-bit numbers (how many groups, the power of 10,000 of the first,
// the sign, the digits shown after the point) and then groups of four decimal digits.
// The server sends no group of zeros at either end, and drops any that it is sent.
const (
	numericHeader = 8

	signPlus          = 0x0000
	signMinus         = 0x4000
	signNaN           = 0xC000
	signInfinity      = 0xD000
	signMinusInfinity = 0xF000

	mostWholeDigits    = 131072
	mostFractionDigits = 16383
)

var specials = map[uint16]string{signNaN: "NaN", signInfinity: "Infinity", signMinusInfinity: "-Infinity"}

var tens = [...]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// decodeDecimal appends a numeric to a vector of decimals, or reports that it does not fit.
func decodeDecimal(v *batch.Vector, value []byte) bool {
	weight, sign, groups := int(int16(be.Uint16(value[2:]))), be.Uint16(value[4:]), value[numericHeader:]
	if sign&^signMinus != 0 {
		return false
	}
	n := len(groups) / 2
	if n == 0 {
		v.PutDecimal(0, 0)
		return true
	}
	room := v.Type.Precision - v.Type.Scale - 4*weight // for digits in the first group
	if room < 4 && (room < 1 || uint64(be.Uint16(groups)) >= tens[room]) {
		return false
	}
	// The unscaled value is the groups, read as one integer, times ten to the power of shift.
	shift := v.Type.Scale + 4*(weight-n+1)
	last, lastSize := uint32(be.Uint16(groups[2*n-2:])), uint64(1e4)
	if shift < 0 {
		var lost uint32
		switch shift {
		case -1:
			last, lost, lastSize = last/10, last%10, 1000
		case -2:
			last, lost, lastSize = last/100, last%100, 100
		case -3:
			last, lost, lastSize = last/1000, last%1000, 10
		default:
			return false
		}
		if lost != 0 {
			return false
		}
	}
	var high, low uint64
	for ; len(groups) >= 4; groups = groups[2:] {
		high, low = multiplyAdd(high, low, 1e4, uint64(be.Uint16(groups)))
	}
	high, low = multiplyAdd(high, low, lastSize, uint64(last))
	for ; shift > 0; shift -= 19 {
		high, low = multiplyAdd(high, low, tens[min(shift, 19)], 0)
	}
	if sign == signMinus {
		high, low = negate(high, low)
	}
	v.PutDecimal(int64(high), low)
	return true
}

func multiplyAdd(high, low, factor, term uint64) (uint64, uint64) {
	over, low := bits.Mul64(low, factor)
	low, carry := bits.Add64(low, term, 0)
	return high*factor + over + carry, low
}

func negate(high, low uint64) (uint64, uint64) {
	low, borrow := bits.Sub64(0, low, 0)
	return -high - borrow, low
}

// appendNumericText spells a binary numeric as the server would.
func appendNumericText(dst, value []byte) []byte {
	weight, sign, shown := int(int16(be.Uint16(value[2:]))), be.Uint16(value[4:]), int(be.Uint16(value[6:]))
	if sign&^signMinus != 0 {
		return append(dst, specials[sign]...)
	}
	if sign == signMinus {
		dst = append(dst, '-')
	}
	group := func(power int) uint16 {
		if at := numericHeader + 2*(weight-power); at >= numericHeader && at+2 <= len(value) {
			return be.Uint16(value[at:])
		}
		return 0
	}
	top := max(weight, 0)
	dst = strconv.AppendUint(dst, uint64(group(top)), 10)
	for power := top - 1; power >= -(shown+3)/4; power-- {
		if power == -1 {
			dst = append(dst, '.')
		}
		g := group(power)
		dst = append(dst, '0'+byte(g/1000), '0'+byte(g/100%10), '0'+byte(g/10%10), '0'+byte(g%10))
	}
	return dst[:len(dst)-(-shown&3)]
}

// appendDecimal appends a field that holds a decimal, unless its digits need more than 64 bits.
func appendDecimal(dst []byte, high int64, low uint64, scale int) ([]byte, bool) {
	sign := uint64(signPlus)
	if high == -1 && low != 0 {
		sign, high, low = signMinus, 0, -low
	}
	if high != 0 || low > math.MaxUint64/1000 {
		return dst, false
	}
	low *= tens[-scale&3]
	weight := -(scale+3)/4 - 1
	// The lowest four groups gather in packed, and low keeps a fifth.
	n, packed := 0, uint64(0)
	for ; low > 0 && n < 4; n++ {
		packed, low = packed>>16|low%1e4<<48, low/1e4
	}
	size := 2 * n
	if low > 0 {
		n++
	}
	dst = be.AppendUint32(dst, uint32(numericHeader+2*n))
	dst = be.AppendUint64(dst, uint64(n)<<48|uint64(uint16(weight+n))<<32|sign<<16|uint64(scale))
	if low > 0 {
		dst = be.AppendUint16(dst, uint16(low))
	}
	return be.AppendUint64(dst, packed)[:len(dst)+size], true
}

// appendNumeric appends a field that holds the number that text spells in plain digits.
// It reports false for a number that the server cannot hold.
func appendNumeric(dst, text []byte) ([]byte, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if len(digits) == 0 || digits[0] > '9' {
		for sign, name := range specials {
			if string(text) == name {
				return be.AppendUint64(be.AppendUint32(dst, numericHeader), uint64(sign)<<16), true
			}
		}
		return dst, false
	}
	sign := uint64(signPlus)
	if negative {
		sign = signMinus
	}
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	if len(whole) > mostWholeDigits || len(fraction) > mostFractionDigits {
		return dst, false
	}
	before := (len(whole) + 3) / 4
	n := before + (len(fraction)+3)/4
	dst = be.AppendUint32(dst, uint32(numericHeader+2*n))
	dst = be.AppendUint64(dst, uint64(n)<<48|uint64(uint16(before-1))<<32|sign<<16|uint64(len(fraction)))
	group, filled := uint64(0), -len(whole)&3
	for _, part := range [...][]byte{whole, fraction} {
		for _, c := range part {
			if c-'0' > 9 {
				return dst, false
			}
			if group, filled = group*10+uint64(c-'0'), filled+1; filled == 4 {
				dst, group, filled = be.AppendUint16(dst, uint16(group)), 0, 0
			}
		}
	}
	if filled > 0 {
		dst = be.AppendUint16(dst, uint16(group*tens[4-filled]))
	}
	return dst, true
}
