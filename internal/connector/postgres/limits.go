package postgres

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// PostgreSQL's dates, as days from 1970: from 4714 BC to the end of 5874897.
const (
	firstDay = -2440588
	lastDay  = 2145042905
)

// firstMisfit finds a value that the server would refuse without naming its row, or would round.
// The reason is "" when there is none.
func (f *field) firstMisfit(t table.Type, base typeRef) (row int, reason string) {
	switch f.form {
	case formString, formJSONB:
		return f.firstNUL(t)
	case formDate:
		for row, word := range f.words {
			if day := int32(word); (day < firstDay || day > lastDay) && day != batch.InfiniteDate && day != -batch.InfiniteDate && !f.isNull(row) {
				return row, "is outside PostgreSQL's range of dates"
			}
		}
	case formTimestamp:
		for row, long := range f.longs {
			if micros := int64(long); micros < firstDay*microsInDay && micros != -batch.InfiniteTimestamp && !f.isNull(row) {
				return row, "is outside PostgreSQL's range of timestamps"
			}
		}
	case formInterval:
		values, unit := f.array.(*array.MonthDayNanoInterval), intervalUnit(base.typmod)
		return f.search("is finer than PostgreSQL's "+sqlOf.Type(t)+" can hold", func(row int) bool {
			x := values.Value(row)
			if unit.nanoseconds > 0 {
				return x.Nanoseconds%unit.nanoseconds != 0
			}
			return x.Nanoseconds != 0 || unit.months > 0 && (x.Days != 0 || x.Months%unit.months != 0)
		})
	case formDecimal, formNumeric:
		if _, scale := numericDigits(base.typmod); base.typmod >= 0 && scale < 0 {
			var text []byte
			return f.search("would be rounded by "+sqlOf.Type(t), func(row int) bool {
				text = f.format(text[:0], row)
				return bytes.ContainsAny(text[max(len(text)+scale, 0):], "123456789")
			})
		}
	}
	return 0, ""
}

func (f *field) search(reason string, bad func(row int) bool) (int, string) {
	for row := range f.array.Len() {
		if !f.isNull(row) && bad(row) {
			return row, reason
		}
	}
	return 0, ""
}

// firstNUL looks at the values one by one only when the column as a whole is suspect.
func (f *field) firstNUL(t table.Type) (int, string) {
	const escape = `\u0000`
	all := f.data[f.offsets[0]:f.offsets[f.array.Len()]]
	escaped := f.form == formJSONB && bytes.Contains(all, []byte(escape))
	if t.Kind == table.Bytes || !escaped && bytes.IndexByte(all, 0) < 0 {
		return 0, ""
	}
	return f.search("holds a NUL character, which PostgreSQL cannot store; set the option nul to strip, replace or reject", func(row int) bool {
		value := f.bytes(row)
		for i := 0; escaped && i < len(value); i++ {
			if value[i] == '\\' {
				if bytes.HasPrefix(value[i:], []byte(escape)) {
					return true
				}
				i++
			}
		}
		return bytes.IndexByte(value, 0) >= 0
	})
}

// grain is the smallest step of an interval type. With neither part set, it is a day.
type grain struct {
	nanoseconds int64
	months      int32
}

// intervalUnit unpacks a typmod: a set of fields above a count of fractional digits.
func intervalUnit(typmod int32) grain {
	const month, day, hour, minute, second = 1 << 1, 1 << 3, 1 << 10, 1 << 11, 1 << 12
	switch fields, digits := typmod>>16, min(typmod&0xffff, 6); {
	case fields&second != 0:
		return grain{nanoseconds: int64(tens[9-digits])}
	case fields&minute != 0:
		return grain{nanoseconds: 60e9}
	case fields&hour != 0:
		return grain{nanoseconds: 3600e9}
	case fields&day != 0:
		return grain{}
	case fields&month != 0:
		return grain{months: 1}
	}
	return grain{months: 12}
}
