package postgres

import (
	"encoding/hex"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// encoder turns batches into the rows of a COPY. It serves one goroutine.
type encoder struct {
	columns []table.Column
	bases   []typeRef
	asText  bool
	fields  []field
	text    []byte
}

// field is one column of the batch at hand, with its memory laid bare.
type field struct {
	form     form
	valid    []byte // nil when no value is NULL
	first    int    // the place in valid, and in the bits of booleans, of the first row
	data     []byte
	offsets  []int32
	words    []uint32
	longs    []uint64
	decimals []decimal128.Num
	scale    int
	array    arrow.Array
	format   batch.Formatter
}

func (f *field) isNull(row int) bool {
	return f.valid != nil && !bitutil.BitIsSet(f.valid, f.first+row)
}

func (f *field) bytes(row int) []byte { return f.data[f.offsets[row]:f.offsets[row+1]] }

func newField(a arrow.Array, t table.Type, oid uint32) field {
	f := field{form: formOf(t.Kind, oid), first: a.Data().Offset(), scale: t.Scale, array: a, format: batch.Format(a, t)}
	if a.NullN() > 0 {
		f.valid = a.NullBitmapBytes()
	}
	buffers := a.Data().Buffers()
	if last := buffers[len(buffers)-1]; last != nil {
		f.data = last.Bytes()
	}
	switch f.form {
	case formString, formJSONB, formUUID, formNumeric:
		f.offsets = arrow.GetOffsets[int32](a.Data(), 1)
	case form32, formDate:
		f.words = arrow.GetValues[uint32](a.Data(), 1)
	case form64, formTimestamp:
		f.longs = arrow.GetValues[uint64](a.Data(), 1)
	case formDecimal:
		f.decimals = a.(*array.Decimal128).Values()
	}
	return f
}

// encode appends the rows of b.
func (e *encoder) encode(dst []byte, b batch.Batch) ([]byte, error) {
	rows := int(b.NumRows())
	if rows == 0 {
		return dst, nil
	}
	e.fields = e.fields[:0]
	for i, column := range e.columns {
		if got, want := b.Column(i).DataType(), batch.ArrowType(column.Type); !arrow.TypeEqual(got, want) {
			return nil, fmt.Errorf("column %q arrived as %s, not as %s", column.Name, got, want)
		}
		e.fields = append(e.fields, newField(b.Column(i), column.Type, e.bases[i].oid))
		if row, reason := e.fields[i].firstMisfit(column.Type, e.bases[i]); reason != "" {
			return nil, e.misfit(i, row, reason)
		}
	}
	if e.asText {
		return e.appendLines(dst, rows), nil
	}
	return e.appendTuples(dst, rows)
}

func (e *encoder) misfit(column, row int, reason string) error {
	return &batch.Misfit{Column: e.columns[column].Name, Value: string(e.fields[column].format(nil, row)), Reason: reason, Row: row}
}

func (e *encoder) appendTuples(dst []byte, rows int) ([]byte, error) {
	fields := e.fields
	for row := range rows {
		dst = be.AppendUint16(dst, uint16(len(fields)))
		for i := range fields {
			f, fits := &fields[i], true
			if f.isNull(row) {
				dst = be.AppendUint32(dst, math.MaxUint32)
				continue
			}
			switch f.form {
			case formString:
				value := f.bytes(row)
				dst = append(be.AppendUint32(dst, uint32(len(value))), value...)
			case form32:
				dst = be.AppendUint64(dst, 4<<32|uint64(f.words[row]))
			case form64:
				dst = be.AppendUint64(be.AppendUint32(dst, 8), f.longs[row])
			case formDate:
				dst = be.AppendUint64(dst, 4<<32|uint64(uint32(encodeDate(int32(f.words[row])))))
			case formTimestamp:
				dst = be.AppendUint64(be.AppendUint32(dst, 8), uint64(encodeTimestamp(int64(f.longs[row]))))
			case formDecimal:
				if dst, fits = appendDecimal(dst, f.decimals[row].HighBits(), f.decimals[row].LowBits(), f.scale); !fits {
					e.text = f.format(e.text[:0], row)
					dst, fits = appendNumeric(dst, e.text)
				}
			default:
				dst, fits = f.appendRare(dst, row)
			}
			if !fits {
				return nil, e.misfit(i, row, "does not fit PostgreSQL's "+sqlOf.Type(e.columns[i].Type))
			}
		}
	}
	return dst, nil
}

// appendRare appends a field of one of the forms that are kept out of the inner loop.
func (f *field) appendRare(dst []byte, row int) ([]byte, bool) {
	switch f.form {
	case form8:
		return append(be.AppendUint32(dst, 1), f.data[(f.first+row)/8]>>((f.first+row)%8)&1), true
	case form16:
		return be.AppendUint16(be.AppendUint32(dst, 2), uint16(f.array.(*array.Int16).Value(row))), true
	case formNumeric:
		return appendNumeric(dst, f.bytes(row))
	case formJSONB:
		const version = 1
		return append(append(be.AppendUint32(dst, uint32(len(f.bytes(row))+1)), version), f.bytes(row)...), true
	case formUUID:
		return appendUUID(be.AppendUint32(dst, 16), f.bytes(row))
	}
	x := f.array.(*array.MonthDayNanoInterval).Value(row)
	dst = be.AppendUint64(be.AppendUint32(dst, 16), uint64(x.Nanoseconds/1000))
	return be.AppendUint32(be.AppendUint32(dst, uint32(x.Days)), uint32(x.Months)), true
}

func appendUUID(dst, text []byte) ([]byte, bool) {
	if len(text) != 36 {
		return dst, false
	}
	for _, part := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
		var err error
		if dst, err = hex.AppendDecode(dst, part); err != nil {
			return dst, false
		}
	}
	return dst, true
}

func encodeDate(days int32) int32 {
	switch days {
	case batch.InfiniteDate:
		return math.MaxInt32
	case -batch.InfiniteDate:
		return math.MinInt32
	}
	return days - epochDays
}

func encodeTimestamp(micros int64) int64 {
	switch micros {
	case batch.InfiniteTimestamp:
		return math.MaxInt64
	case -batch.InfiniteTimestamp:
		return math.MinInt64
	}
	return micros - epochMicros
}

var escapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

// appendLines appends rows in COPY's text format, for which the server runs each type's input function.
func (e *encoder) appendLines(dst []byte, rows int) []byte {
	for row := range rows {
		for i := range e.fields {
			if i > 0 {
				dst = append(dst, '\t')
			}
			if e.fields[i].isNull(row) {
				dst = append(dst, `\N`...)
				continue
			}
			e.text = e.fields[i].format(e.text[:0], row)
			from := 0
			for at, c := range e.text {
				if escapes[c] != 0 {
					dst, from = append(append(dst, e.text[from:at]...), '\\', escapes[c]), at+1
				}
			}
			dst = append(dst, e.text[from:]...)
		}
		dst = append(dst, '\n')
	}
	return dst
}
