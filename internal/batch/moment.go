package batch

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"

	"millrace/internal/table"
)

const (
	nanosInSecond = 1_000_000_000
	nanosInDay    = 86400 * nanosInSecond
	// The calendar repeats every 400 years. Counting from a March long ago keeps all sums positive.
	daysInEra  = 146097
	erasBefore = 20000
	daysBefore = 719468 + erasBefore*daysInEra
)

// unitOf gives the nanoseconds in one step of a date or timestamp.
func unitOf(k table.Kind) int64 {
	switch k {
	case table.Date:
		return nanosInDay
	case table.TimestampNS:
		return 1
	}
	return 1000
}

// stepOf gives the nanoseconds between two neighbouring values of a type.
func stepOf(t table.Type) int64 { return unitOf(t.Kind) * int64(powers[t.Coarse]) }

// DaysOf counts the days from 1970 to a date. Year 0 is 1 BC.
func DaysOf(year int64, month, day uint64) int64 {
	y := uint64(year + erasBefore*400)
	if month <= 2 {
		y, month = y-1, month+12
	}
	return int64(y*365+y/4-y/100+y/400+(153*(month-3)+2)/5+day-1) - daysBefore
}

// DaysInMonth gives the length of a month, of which January is 1.
func DaysInMonth(year int64, month uint64) uint64 {
	if month != 2 {
		return 30 + (month+month/8)%2
	}
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		return 29
	}
	return 28
}

// appendDay appends a date without its era, and reports whether it lies before year 1.
func appendDay(dst []byte, days int64) (_ []byte, bc bool) {
	n := 4*uint64(days+daysBefore) + 3
	century, inCentury := n/daysInEra, n%daysInEra|3
	inYear := inCentury % 1461 / 4
	year, month := int64(100*century+inCentury/1461)-erasBefore*400, (5*inYear+2)/153
	day := inYear - (153*month+2)/5 + 1
	if month += 3; month > 12 {
		year, month = year+1, month-12
	}
	if bc = year < 1; bc {
		year = 1 - year
	}
	y := uint64(year)
	if y >= 1e4 {
		dst, y = appendUint(dst, y/1e4), y%1e4
	}
	dst = binary.LittleEndian.AppendUint64(dst, pair(y/100)|pair(y%100)<<16|'-'<<32|pair(month)<<40|'-'<<56)
	return appendPair(dst, day), bc
}

func appendInfinity(dst []byte, x int64) []byte {
	if x < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendDate(dst []byte, days int64) []byte {
	if days >= InfiniteDate || days <= -InfiniteDate {
		return appendInfinity(dst, days)
	}
	dst, bc := appendDay(dst, days)
	if bc {
		dst = append(dst, " BC"...)
	}
	return dst
}

func appendClock(dst []byte, nanos uint64) []byte {
	seconds, fraction := nanos/nanosInSecond, nanos%nanosInSecond
	hours := seconds / 3600
	if hours >= 100 {
		dst, hours = appendUint(dst, hours/100), hours%100
	}
	dst = binary.LittleEndian.AppendUint64(dst, pair(hours)|':'<<16|pair(seconds/60%60)<<24|':'<<40|pair(seconds%60)<<48)
	if fraction == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), fraction, 9), "0")
}

func appendTimestamp(dst []byte, x, unit int64, zoned bool) []byte {
	if x == InfiniteTimestamp || x <= -InfiniteTimestamp {
		return appendInfinity(dst, x)
	}
	perDay := nanosInDay / unit
	days, rest := x/perDay, x%perDay
	if rest < 0 {
		days, rest = days-1, rest+perDay
	}
	dst, bc := appendDay(dst, days)
	dst = appendClock(append(dst, ' '), uint64(rest*unit))
	if zoned {
		dst = append(dst, "+00"...)
	}
	if bc {
		dst = append(dst, " BC"...)
	}
	return dst
}

// moment is the text of a date or timestamp, taken apart.
type moment struct {
	days, nanos int64
	offset      int64 // seconds east of UTC
	// finer marks a fraction with more than nine digits that matter.
	finer bool
}

// cutPair reads a separator and two digits.
func cutPair(s []byte, separator byte) (x uint64, rest []byte, ok bool) {
	if len(s) < 3 || s[0] != separator || s[1]-'0' > 9 || s[2]-'0' > 9 {
		return 0, s, false
	}
	return uint64(s[1]-'0')*10 + uint64(s[2]-'0'), s[3:], true
}

// cutFraction reads a point and its digits, if they are there, as billionths.
func cutFraction(s []byte) (nanos uint64, finer bool, rest []byte) {
	if len(s) < 2 || s[0] != '.' || s[1]-'0' > 9 {
		return 0, false, s
	}
	digits, rest := cutDigits(s[1:])
	if len(digits) > 9 {
		digits, finer = digits[:9], len(bytes.TrimRight(digits, "0")) > 9
	}
	return valueOf(digits) * powers[9-len(digits)], finer, rest
}

// cutClock reads H:MM[:SS[.F]], with any number of hours that nanoseconds can count.
func cutClock(s []byte) (nanos uint64, finer bool, rest []byte, ok bool) {
	hours, s := cutDigits(s)
	minutes, s, ok := cutPair(s, ':')
	seconds, s, hasSeconds := cutPair(s, ':')
	if hasSeconds {
		nanos, finer, s = cutFraction(s)
	}
	ok = ok && len(hours) > 0 && len(hours) <= 7 && valueOf(hours) < 3e6 && minutes < 60 && seconds < 60
	return nanos + (valueOf(hours)*3600+minutes*60+seconds)*nanosInSecond, finer, s, ok
}

// scanOffset reads Z, UTC, ±HH, ±HHMM, ±HH:MM or ±HH:MM:SS.
func scanOffset(s []byte) (seconds int64, ok bool) {
	if s = bytes.TrimPrefix(s, []byte(" ")); is(s, "z") || is(s, "utc") || is(s, "gmt") {
		return 0, true
	}
	if len(s) == 0 || s[0] != '+' && s[0] != '-' {
		return 0, false
	}
	hours, rest, ok := cutPair(s, s[0])
	minutes, rest, _ := cutPair(rest, ':')
	second, rest, _ := cutPair(rest, ':')
	if digits, _ := cutDigits(rest); len(s) == 5 && len(digits) == 2 {
		minutes, rest = valueOf(digits), nil
	}
	if seconds = int64(hours*3600 + minutes*60 + second); s[0] == '-' {
		seconds = -seconds
	}
	return seconds, ok && len(rest) == 0 && hours < 24 && minutes < 60 && second < 60
}

func scanMoment(s []byte) (m moment, ok bool) {
	digits, s := cutDigits(s)
	month, s, hasMonth := cutPair(s, '-')
	day, s, hasDay := cutPair(s, '-')
	year := int64(valueOf(digits))
	if len(digits) < 4 || len(digits) > 7 || year == 0 || year >= erasBefore*400 || !hasMonth || !hasDay {
		return m, false
	}
	if len(s) > 0 {
		var bc bool
		if s, bc = bytes.CutSuffix(s, []byte(" BC")); !bc {
			s, bc = bytes.CutPrefix(s, []byte(" (BC)")) // as DuckDB spells it
		}
		if bc {
			year = 1 - year
		}
	}
	if month < 1 || month > 12 || day < 1 || day > 28 && day > DaysInMonth(year, month) {
		return m, false
	}
	if m.days = DaysOf(year, month, day); len(s) == 0 {
		return m, true
	}
	nanos, finer, rest, ok := cutClock(s[1:])
	if !ok || s[0] != ' ' && s[0]|0x20 != 't' || nanos > nanosInDay {
		return m, false
	}
	if m.nanos, m.finer = int64(nanos), finer; len(rest) > 0 {
		m.offset, ok = scanOffset(rest)
	}
	return m, ok
}

// combine gives a*scale + b, unless that is beyond the finite timestamps. The scale is positive.
func combine(a, scale, b int64) (int64, bool) {
	high, low := bits.Mul64(uint64(a), uint64(scale))
	low, carry := bits.Add64(low, uint64(b), 0)
	x := int64(low)
	return x, int64(high+carry)-a>>63&scale+b>>63 == x>>63 && x < InfiniteTimestamp && x > -InfiniteTimestamp
}

func infinityOf(k table.Kind) int64 {
	if k == table.Date {
		return InfiniteDate
	}
	return InfiniteTimestamp
}

func parseMoment(t table.Type, why *reasons) Parser {
	unit, step, infinity, zoned := unitOf(t.Kind), stepOf(t), infinityOf(t.Kind), t.Kind == table.TimestampTZ
	perDay := nanosInDay / unit
	return func(v *Vector, text []byte) error {
		m, ok := scanMoment(text)
		if !ok {
			x, ok := special(text)
			if !ok || math.IsNaN(x) {
				return why.invalid
			}
			v.put(uint64(infinity * int64(math.Copysign(1, x))))
			return nil
		}
		if m.offset != 0 && !zoned {
			return why.zoned
		}
		steps := m.nanos - m.offset*nanosInSecond
		if m.finer || steps != 0 && steps%step != 0 {
			return why.rounded
		}
		if steps != 0 {
			steps /= unit
		}
		x, ok := combine(m.days, perDay, steps)
		if !ok || x >= infinity || x <= -infinity {
			return why.outside
		}
		v.put(uint64(x))
		return nil
	}
}

func parseTime(t table.Type, why *reasons) Parser {
	step := uint64(stepOf(t))
	return func(v *Vector, text []byte) error {
		nanos, finer, rest, ok := cutClock(text)
		switch {
		case !ok || len(rest) > 0:
			return why.invalid
		case nanos > nanosInDay:
			return why.outside
		case finer || nanos%step != 0:
			return why.rounded
		}
		v.Put64(nanos / 1000)
		return nil
	}
}
