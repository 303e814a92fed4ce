package batch

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
)

// appendInterval spells an interval as "1 year 2 months -3 days 04:05:06.5", each part with its own sign.
func appendInterval(dst []byte, x arrow.MonthDayNanoInterval) []byte {
	start := len(dst)
	dst = appendCount(dst, x.Months/12, " year")
	dst = appendCount(dst, x.Months%12, " month")
	dst = appendCount(dst, x.Days, " day")
	if x.Nanoseconds == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	if x.Nanoseconds < 0 {
		dst, x.Nanoseconds = append(dst, '-'), -x.Nanoseconds
	}
	return appendClock(dst, uint64(x.Nanoseconds))
}

func appendCount(dst []byte, n int32, unit string) []byte {
	if n == 0 {
		return dst
	}
	if dst = append(strconv.AppendInt(dst, int64(n), 10), unit...); n != 1 {
		dst = append(dst, 's')
	}
	return append(dst, ' ')
}

// span is an interval that is being added up: its months, days and nanoseconds.
type span [3]int64

// spanUnit is a count of one of a span's three parts.
type spanUnit struct {
	name string
	part int
	size uint64
}

var spanUnits = [...]spanUnit{
	{"year", 0, 12}, {"y", 0, 12}, {"month", 0, 1}, {"mon", 0, 1}, {"week", 1, 7}, {"w", 1, 7}, {"day", 1, 1}, {"d", 1, 1},
	{"hour", 2, 3600e9}, {"h", 2, 3600e9}, {"minute", 2, 60e9}, {"min", 2, 60e9}, {"m", 2, 60e9},
	{"second", 2, 1e9}, {"sec", 2, 1e9}, {"s", 2, 1e9}, {"millisecond", 2, 1e6}, {"microsecond", 2, 1e3},
}

func (s *span) add(part int, negative bool, amount uint64, why *reasons) error {
	old := s[part]
	if negative {
		s[part] -= int64(amount)
	} else {
		s[part] += int64(amount)
	}
	if amount != 0 && negative != (s[part] < old) || part < 2 && s[part] != int64(int32(s[part])) {
		return why.outside
	}
	return nil
}

// cutCount adds a number and its unit. In ISO 8601's date part, M is a month.
func (s *span) cutCount(text []byte, iso, datePart bool, why *reasons) ([]byte, error) {
	negative, text := cutSign(text)
	digits, text := cutDigits(text)
	fraction, finer, text := cutFraction(text)
	text = bytes.TrimLeft(text, " ")
	n := 0
	for n < len(text) && (text[n]|0x20)-'a' < 26 && (!iso || n == 0) {
		n++
	}
	name := text[:n]
	if n > 3 && name[n-1]|0x20 == 's' {
		name = name[:n-1]
	}
	if datePart && is(name, "m") {
		name = []byte("month")
	}
	for _, unit := range spanUnits {
		if len(digits) == 0 || !is(name, unit.name) {
			continue
		}
		high, amount := bits.Mul64(valueOf(digits), unit.size)
		if len(digits) > 19 || high != 0 || amount > math.MaxInt64 {
			return nil, why.outside
		}
		high, low := bits.Mul64(fraction, unit.size)
		more, rest := bits.Div64(high, low, nanosInSecond)
		if finer || rest != 0 {
			return nil, why.rounded
		}
		return text[n:], s.add(unit.part, negative, amount+more, why)
	}
	return nil, why.invalid
}

func parseInterval(why *reasons) Parser {
	return func(v *Vector, text []byte) (err error) {
		var s span
		text, iso := bytes.CutPrefix(text, []byte("P"))
		if len(bytes.Trim(text, " T")) == 0 {
			return why.invalid
		}
		for datePart := iso; len(text) > 0 && err == nil; text = bytes.TrimLeft(text, " ") {
			negative, bare := cutSign(text)
			switch nanos, finer, rest, clock := cutClock(bare); {
			case datePart && text[0] == 'T':
				text, datePart = text[1:], false
			case clock && finer:
				return why.rounded
			case clock:
				text, err = rest, s.add(2, negative, nanos, why)
			default:
				text, err = s.cutCount(text, iso, datePart, why)
			}
		}
		if err == nil {
			v.PutInterval(int32(s[0]), int32(s[1]), s[2])
		}
		return err
	}
}
