package duck

import (
	"errors"
	"runtime"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

var errTooFine = errors.New("is finer than the microseconds that DuckDB keeps of an interval")

// layoutOf gives the DuckDB type whose vectors take a batch's values of type t.
func layoutOf(t table.Type) api.LogicalType {
	if t.Kind == table.Decimal {
		return api.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	}
	if t.Kind == table.Bytes || widthOf(t) > 0 {
		for id, simple := range simpleTypes {
			if simple.kind == t.Kind && !simple.native && id != api.TypeSQLNull {
				return api.CreateLogicalType(id)
			}
		}
	}
	return api.CreateLogicalType(api.TypeVarchar)
}

// encode fills chunk with one stretch of b after another, and calls take with the size of each.
// Long strings are not copied, so take must copy the chunk.
func encode(b batch.Batch, columns []table.Column, chunk api.DataChunk, take func(bytes int) error) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	for _, a := range b.Columns() {
		if buffers := a.Data().Buffers(); len(buffers) == 3 && buffers[2] != nil && buffers[2].Len() > 0 {
			pins.Pin(&buffers[2].Bytes()[0])
		}
	}
	rows, step := int(b.NumRows()), int(api.VectorSize())
	for from := 0; from < rows; from += step {
		n, bytes := min(step, rows-from), 0
		api.DataChunkReset(chunk)
		for c, column := range columns {
			a, raw := b.Column(c), api.DataChunkGetVector(chunk, api.IdxT(c))
			if a.NullN() > 0 {
				api.VectorEnsureValidityWritable(raw)
			}
			v := vectorOf(chunk, c, n)
			if a.NullN() > 0 {
				bitutil.CopyBitmap(a.NullBitmapBytes(), a.Data().Offset()+from, n, v.valid, 0)
			}
			size, row, err := encodeValues(v, a, from, column.Type)
			if err != nil {
				value := batch.Format(a, column.Type)(nil, from+row)
				return &batch.Misfit{Column: column.Name, Value: string(value), Reason: err.Error(), Row: from + row}
			}
			bytes += size
		}
		api.DataChunkSetSize(chunk, api.IdxT(n))
		if err := take(bytes); err != nil {
			return err
		}
	}
	return nil
}

// encodeValues fills v from a, and gives the bytes that takes, or the place in v of a value that does not fit.
func encodeValues(v vector, a arrow.Array, from int, t table.Type) (bytes, row int, err error) {
	width, start := widthOf(t), a.Data().Offset()+from
	switch {
	case width == 0:
		return encodeStrings(v, a.Data(), start, t.Kind != table.Bytes)
	case t.Kind == table.Bool:
		flags, out := a.(*array.Boolean), values[bool](v)
		for i := range out {
			out[i] = flags.Value(from + i)
		}
	case t.Kind == table.Interval:
		out := values[intervalCell](v)
		for i, x := range a.(*array.MonthDayNanoInterval).MonthDayNanoIntervalValues()[from : from+v.n] {
			if x.Nanoseconds%1000 != 0 && !v.null(i) {
				return 0, i, errTooFine
			}
			out[i] = intervalCell{x.Months, x.Days, x.Nanoseconds / 1000}
		}
	case t.Kind != table.Decimal || t.Precision > 18:
		copy(unsafe.Slice((*byte)(v.data), v.n*width), a.Data().Buffers()[1].Bytes()[start*width:])
	case t.Precision > 9:
		narrow(values[int64](v), a.(*array.Decimal128).Values()[from:])
	case t.Precision > 4:
		narrow(values[int32](v), a.(*array.Decimal128).Values()[from:])
	default:
		narrow(values[int16](v), a.(*array.Decimal128).Values()[from:])
	}
	return v.n * width, 0, nil
}

func narrow[T int16 | int32 | int64](out []T, from []decimal128.Num) {
	for i := range out {
		out[i] = T(from[i].LowBits())
	}
}

func encodeStrings(v vector, data arrow.ArrayData, start int, text bool) (bytes, row int, err error) {
	offsets := arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes())[start : start+v.n+1]
	var all []byte
	if buffer := data.Buffers()[2]; buffer != nil {
		all = buffer.Bytes()
	}
	// DuckDB trusts an appender's text, and invalid text would damage the file.
	suspect := text && !utf8.Valid(all[offsets[0]:offsets[v.n]])
	cells := values[stringCell](v)
	for i := range cells {
		value := all[offsets[i]:offsets[i+1]]
		if (suspect || text && len(value) > 0 && !utf8.RuneStart(value[0])) && !v.null(i) && !utf8.Valid(value) {
			return 0, i, errors.New("is not valid UTF-8")
		}
		cells[i].point(value)
	}
	return v.n*int(unsafe.Sizeof(stringCell{})) + int(offsets[v.n]-offsets[0]), 0, nil
}
