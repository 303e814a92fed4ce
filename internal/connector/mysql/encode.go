package mysql

import (
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/table"
)

const longestTime = (838*3600 + 59*60 + 59) * 1e6 // microseconds

// encoder turns batches into the wire format. It serves one goroutine.
type encoder struct {
	columns    []table.Column
	limits     []limit
	data, text []byte
}

// encode gives lines that are valid until the next call.
func (e *encoder) encode(b batch.Batch) ([]byte, error) {
	arrays := b.Columns()
	formats, nulls, texts := make([]batch.Formatter, len(arrays)), make([]bool, len(arrays)), make([]*array.String, len(arrays))
	for i, a := range arrays {
		formats[i], nulls[i] = formatter(a, e.columns[i].Type), a.NullN() > 0
		texts[i], _ = a.(*array.String)
	}
	data := slices.Grow(e.data[:0], 1) // never nil
	for row := range int(b.NumRows()) {
		for i, a := range arrays {
			allows, start := e.limits[i].allows, len(data)
			switch {
			case nulls[i] && a.IsNull(row):
				data = append(data, null...)
			case texts[i] != nil:
				if data = appendEscaped(data, texts[i].Value(row)); allows != nil {
					if e.text = formats[i](e.text[:0], row); !allows(e.text) {
						return nil, e.misfit(a, i, row)
					}
				}
			default:
				if data = formats[i](data, row); data == nil || allows != nil && !allows(data[start:]) {
					return nil, e.misfit(a, i, row)
				}
			}
			data = append(data, '\t')
		}
		data[len(data)-1] = '\n'
	}
	e.data = data
	return data, nil
}

func (e *encoder) misfit(a arrow.Array, i, row int) error {
	c, reason := e.columns[i], e.limits[i].reason
	if reason == "" {
		reason = "does not fit " + c.Type.Native
	}
	return &batch.Misfit{Column: c.Name, Value: string(batch.Format(a, c.Type)(nil, row)), Reason: reason, Row: row}
}

// formatter is batch.Format, but for the types that the server reads otherwise. It gives nil for a value that has no spelling.
func formatter(a arrow.Array, t table.Type) batch.Formatter {
	switch a := a.(type) {
	case *array.Binary:
		return func(dst []byte, row int) []byte { return hex.AppendEncode(dst, a.Value(row)) }
	case *array.Float32:
		return func(dst []byte, row int) []byte { return strconv.AppendFloat(dst, float64(a.Value(row)), 'g', -1, 64) }
	case *array.MonthDayNanoInterval:
		step := int64(math.Pow10(3 + t.Coarse))
		return func(dst []byte, row int) []byte {
			x := a.Value(row)
			if micros := x.Nanoseconds / 1000; x.Months == 0 && x.Days == 0 && x.Nanoseconds%step == 0 && max(micros, -micros) <= longestTime {
				return appendClock(dst, micros)
			}
			return nil
		}
	}
	if t.Kind == table.TimestampTZ {
		t.Kind = table.Timestamp // sessions are in UTC
	}
	return batch.Format(a, t)
}
