package cell

import (
	"encoding/binary"
	"math"
	"math/bits"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// This file reads the commonest spellings a word at a time. Whatever it declines takes the general way.

const (
	eachByte = 0x0101010101010101
	zeroes   = eachByte * '0'
)

// notDigits marks the bytes above 9 with their top bit. After a byte that is not ASCII it may mark one too many.
func notDigits(w uint64) uint64 { return (w + eachByte*(0x80-10) | w) & (eachByte * 0x80) }

// shortNumber reads up to eight characters: digits, with one point between them or none.
// Its result has a digit in each byte, the last in the highest.
func shortNumber(text []byte) (digits uint64, places int, ok bool) {
	n := uint(len(text))
	if n-1 >= 8 || cap(text) < 8 {
		return 0, 0, false
	}
	// The shift drops what lies beyond the text.
	w := (binary.LittleEndian.Uint64(text[:8]) ^ zeroes) << (8 * (8 - n) & 63)
	marks := notDigits(w)
	if marks == 0 {
		return w, 0, true
	}
	point := uint(bits.TrailingZeros64(marks)) & 56
	places = int(7 - point/8)
	before := uint64(1)<<point - 1
	return w&(^before<<8) | w&before<<8, places, marks&(marks-1) == 0 && byte(w>>point) == '.'^'0' && places > 0 && places < int(n)-1
}

// pairsOf gives, in each byte, the number that its digit and the next spell.
func pairsOf(digits uint64) uint64 { return digits*10 + digits>>8 }

func valueOfDigits(digits uint64) uint64 {
	fours := (pairsOf(digits) & 0x00ff00ff00ff00ff * (100<<16 + 1) >> 16) & 0x0000ffff0000ffff
	return fours * (10000<<32 + 1) >> 32
}

// plainDay reads the YYYY-MM-DD that begins a text of ten bytes or more, in the years that every type of moment reaches.
func plainDay(text []byte) (year int64, month, day uint64, ok bool) {
	const pattern, dashes = 0x2d30302d30303030, 0xff0000ff00000000
	w, tens, units := binary.LittleEndian.Uint64(text)^pattern, text[8]-'0', text[9]-'0'
	pairs := pairsOf(w)
	year, month, day = int64(pairs&0xff*100+pairs>>16&0xff), pairs>>40&0xff, uint64(tens)*10+uint64(units)
	return year, month, day, notDigits(w)|w&dashes == 0 && units <= 9 && uint64(year-1700) < 500 && month-1 < 12 &&
		(day-1 < 28 || day-1 < batch.DaysInMonth(year, month))
}

// plainSecond reads the time of a text of nineteen bytes, which ends in a blank or T, and HH:MM:SS.
func plainSecond(text []byte) (second uint64, ok bool) {
	const pattern, colons = 0x30303a30303a3030, 0x0000ff0000ff0000
	w := binary.LittleEndian.Uint64(text[11:]) ^ pattern
	pairs := pairsOf(w)
	h, m, s := pairs&0xff, pairs>>24&0xff, pairs>>48&0xff
	return h*3600 + m*60 + s, notDigits(w)|w&colons == 0 && h < 24 && m < 60 && s < 60 && (text[10] == ' ' || text[10] == 'T')
}

func cutMinus(text []byte) (rest []byte, sign int64) {
	if len(text) > 0 && text[0] == '-' {
		return text[1:], -1
	}
	return text, 1
}

// quickNumber is number, with a short way for the types that eight digits cannot overflow.
func (p *parser) quickNumber(t table.Type) batch.Parser {
	switch {
	case t.Kind == table.Int64 || t.Kind == table.Int32:
		wide := t.Kind == table.Int64
		return func(v *batch.Vector, text []byte) error {
			rest, sign := cutMinus(text)
			digits, places, ok := shortNumber(rest)
			if !ok || places > 0 {
				return p.number(v, text)
			}
			if x := sign * int64(valueOfDigits(digits)); wide {
				v.Put64(uint64(x))
			} else {
				v.Put32(uint32(x))
			}
			return nil
		}
	case t.Kind != table.Decimal || t.Scale < 0 || t.Scale > 10:
		return p.number
	}
	// A factor of 0 marks more places than the type has.
	var factors [8]int64
	for places := range min(t.Scale+1, len(factors)) {
		factors[places] = int64(math.Pow10(t.Scale - places))
	}
	limit := int64(math.Pow10(min(t.Precision, 18)))
	return func(v *batch.Vector, text []byte) error {
		rest, sign := cutMinus(text)
		digits, places, ok := shortNumber(rest)
		factor := factors[places&7]
		x := int64(valueOfDigits(digits)) * factor
		if !ok || factor == 0 || x >= limit || places > 0 && p.style.Mark != '.' && (p.style.Mark != 0 || places == 3) {
			return p.number(v, text)
		}
		x *= sign
		v.PutDecimal(x>>63, uint64(x))
		return nil
	}
}

// quickMoment is moment, with a short way for dates and for timestamps in whole seconds.
func (p *parser) quickMoment(t table.Type) batch.Parser {
	switch t.Kind {
	case table.Date:
		return func(v *batch.Vector, text []byte) error {
			if len(text) == 10 {
				if year, month, day, ok := plainDay(text); ok {
					v.Put32(uint32(batch.DaysOf(year, month, day)))
					return nil
				}
			}
			return p.moment(v, text)
		}
	case table.Timestamp:
		return func(v *batch.Vector, text []byte) error {
			if len(text) == 19 {
				year, month, day, dated := plainDay(text)
				if second, ok := plainSecond(text); ok && dated {
					v.Put64(uint64((batch.DaysOf(year, month, day)*86400 + int64(second)) * 1e6))
					return nil
				}
			}
			return p.moment(v, text)
		}
	}
	return p.moment
}

// seePlain notes a value and reports true, if it is spelt in one of the common ways.
func (s *Survey) seePlain(text []byte) bool {
	switch n := len(text); {
	case n <= 8:
		_, places, ok := shortNumber(text)
		whole := n - places - min(places, 1)
		if !ok || whole > 1 && text[0] == '0' || s.given.Date.order != 0 {
			return false
		}
		if places == 0 {
			s.facts |= sawNumber
			s.point.whole, s.comma.whole = max(s.point.whole, n), max(s.comma.whole, n)
			return true
		}
		if places == 3 || s.marked.count == 0 {
			return false
		}
		s.facts |= sawNumber | surePoint | notComma
		s.point.cover(whole, places)
		return true
	case n == 10:
		if _, _, _, ok := plainDay(text); ok {
			s.facts |= sawDate
			return true
		}
	case n == 19:
		_, _, _, dated := plainDay(text)
		if _, ok := plainSecond(text); ok && dated {
			s.facts |= sawTimestamp
			return true
		}
	}
	return false
}
