package mysql

import (
	"encoding/binary"
	"math"
	"strconv"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// widths gives the bytes of each type whose values do not begin with their length.
var widths = [256]uint8{
	proto.MYSQL_TYPE_TINY: 1, proto.MYSQL_TYPE_SHORT: 2, proto.MYSQL_TYPE_YEAR: 2, proto.MYSQL_TYPE_INT24: 4, proto.MYSQL_TYPE_LONG: 4,
	proto.MYSQL_TYPE_FLOAT: 4, proto.MYSQL_TYPE_LONGLONG: 8, proto.MYSQL_TYPE_DOUBLE: 8,
}

// split takes a binary row apart into values, with nil for NULL.
func split(row []byte, fields []field, values [][]byte) error {
	at := 1 + (len(fields)+9)/8
	if at > len(row) {
		return errMalformed
	}
	for i := range fields {
		if row[1+(i+2)>>3]&(1<<((i+2)&7)) != 0 {
			values[i] = nil
			continue
		}
		size := int(widths[fields[i].kind])
		if size == 0 && at < len(row) && row[at] < 0xfb {
			size, at = int(row[at]), at+1
		} else if size == 0 {
			r := cursor{rest: row[at:]}
			if size, at = r.count(), len(row)-len(r.rest); r.short || size < 0 {
				return errMalformed
			}
		}
		if size > len(row)-at {
			return errMalformed
		}
		values[i], at = row[at:at+size], at+size
	}
	return nil
}

// moment is a date and time as the server holds it, which need not be in any calendar.
type moment struct{ year, month, day, seconds, micros int64 }

func momentOf(value []byte) (m moment) {
	if len(value) >= 4 {
		m.year, m.month, m.day = int64(binary.LittleEndian.Uint16(value)), int64(value[2]), int64(value[3])
	}
	if len(value) >= 7 {
		m.seconds = int64(value[4])*3600 + int64(value[5])*60 + int64(value[6])
	}
	if len(value) >= 11 {
		m.micros = int64(binary.LittleEndian.Uint32(value[7:]))
	}
	return m
}

// daysBefore counts the days of a common year before each month.
var daysBefore = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// days counts from 1970, if the date is a real one.
func (m *moment) days() (_ int64, ok bool) {
	if m.year < 1 || m.month < 1 || m.month > 12 || m.day < 1 {
		return 0, false
	}
	first, next := daysBefore[m.month-1], daysBefore[m.month]
	if m.year%4 == 0 && (m.year%100 != 0 || m.year%400 == 0) && m.month >= 2 {
		if next++; m.month > 2 {
			first++
		}
	}
	const before1970 = 719162
	y := uint64(m.year - 1)
	return int64(y*365+y/4-y/100+y/400) + first + m.day - 1 - before1970, first+m.day <= next
}

// microsOf gives the value of a TIME.
func microsOf(value []byte) int64 {
	if len(value) < 8 {
		return 0
	}
	micros := (((int64(binary.LittleEndian.Uint32(value[1:]))*24+int64(value[5]))*60+int64(value[6]))*60 + int64(value[7])) * 1e6
	if len(value) >= 12 {
		micros += int64(binary.LittleEndian.Uint32(value[8:]))
	}
	if value[0] != 0 {
		return -micros
	}
	return micros
}

func appendPair(dst []byte, x int64) []byte { return append(dst, byte('0'+x/10), byte('0'+x%10)) }

// appendClock spells a TIME.
func appendClock(dst []byte, micros int64) []byte {
	if micros < 0 {
		dst, micros = append(dst, '-'), -micros
	}
	seconds := micros / 1e6
	if seconds >= 100*3600 {
		dst = strconv.AppendInt(dst, seconds/(100*3600), 10)
	}
	dst = appendPair(append(appendPair(append(appendPair(dst, seconds/3600%100), ':'), seconds/60%60), ':'), seconds%60)
	if micros %= 1e6; micros != 0 {
		dst = appendPair(appendPair(appendPair(append(dst, '.'), micros/1e4), micros/100%100), micros%100)
	}
	return dst
}

func isMoment(f *field) bool {
	return f.kind == proto.MYSQL_TYPE_DATE || f.kind == proto.MYSQL_TYPE_DATETIME || f.kind == proto.MYSQL_TYPE_TIMESTAMP
}

// appendText spells a value as both the server and package batch read it.
func appendText(dst []byte, f *field, value []byte) []byte {
	var x uint64
	switch {
	case f.kind == proto.MYSQL_TYPE_FLOAT:
		// The shortest spelling of the largest float lies above it, and the server refuses that.
		return strconv.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 'g', -1, 64)
	case f.kind == proto.MYSQL_TYPE_DOUBLE:
		return strconv.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 'g', -1, 64)
	case f.kind == proto.MYSQL_TYPE_TIME:
		return appendClock(dst, microsOf(value))
	case isMoment(f):
		m := momentOf(value)
		dst = append(appendPair(appendPair(dst, m.year/100), m.year%100), '-')
		if dst = appendPair(append(appendPair(dst, m.month), '-'), m.day); f.kind == proto.MYSQL_TYPE_DATE {
			return dst
		}
		return appendClock(append(dst, ' '), m.seconds*1e6+m.micros)
	case f.kind == proto.MYSQL_TYPE_BIT:
		for _, b := range value {
			x = x<<8 | uint64(b)
		}
		return strconv.AppendUint(dst, x, 10)
	case widths[f.kind] == 0:
		return append(dst, value...)
	}
	for i, b := range value {
		x |= uint64(b) << (8 * i)
	}
	if f.unsigned() {
		return strconv.AppendUint(dst, x, 10)
	}
	spare := 64 - 8*len(value)
	return strconv.AppendInt(dst, int64(x)<<spare>>spare, 10)
}
