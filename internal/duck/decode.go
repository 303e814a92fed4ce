package duck

import (
	"fmt"
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// decoder gathers DuckDB's chunks into batches.
type decoder struct {
	columns     []table.Column
	schema      *arrow.Schema
	vectors     []*batch.Vector
	widths      []int // of the columns' values in a batch; 0 for strings
	emit        batch.Emit
	sizes       []int // of a chunk's rows
	rows, bytes int
}

func newDecoder(columns []table.Column, emit batch.Emit) *decoder {
	d := &decoder{columns: columns, schema: batch.Schema(columns), emit: emit}
	for _, c := range columns {
		d.vectors = append(d.vectors, batch.NewVector(c.Type))
		d.widths = append(d.widths, widthOf(c.Type))
	}
	return d
}

func widthOf(t table.Type) int {
	if fixed, ok := batch.ArrowType(t).(arrow.FixedWidthDataType); ok {
		return max(fixed.BitWidth()/8, 1)
	}
	return 0
}

func (d *decoder) add(result *api.Result, chunk api.DataChunk) error {
	n := int(api.DataChunkGetSize(chunk))
	sources, fixed := make([]vector, len(d.columns)), 0
	d.sizes = append(d.sizes[:0], make([]int, n)...)
	for c, width := range d.widths {
		if err := d.checkLayout(result, c); err != nil {
			return err
		}
		v := vectorOf(chunk, c, n)
		sources[c], fixed = v, fixed+max(width, 4)
		if width == 0 {
			for i, cell := range values[stringCell](v) {
				if !v.null(i) {
					d.sizes[i] += int(cell.length)
				}
			}
		}
	}
	for from, to := 0, 0; from < n; from = to {
		for ; to < n && !d.full(); to++ {
			d.rows, d.bytes = d.rows+1, d.bytes+fixed+d.sizes[to]
		}
		for c, v := range sources {
			if err := d.copyColumn(c, v, from, to); err != nil {
				return err
			}
		}
		if d.full() {
			if err := d.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkLayout keeps memory from being misread if a table was altered after its query was described.
func (d *decoder) checkLayout(result *api.Result, c int) error {
	logical := api.ColumnLogicalType(result, api.IdxT(c))
	defer api.DestroyLogicalType(&logical)
	got, want := typeOf(logical), d.columns[c].Type
	if !arrow.TypeEqual(batch.ArrowType(got), batch.ArrowType(want)) || got.Native != "" {
		return fmt.Errorf("column %q changed from %s to %s before it was read", d.columns[c].Name, want, got)
	}
	return nil
}

func (d *decoder) full() bool { return d.rows >= batch.MaxRows || d.bytes >= batch.MaxBytes }

func (d *decoder) copyColumn(c int, v vector, from, to int) error {
	for from < to {
		end := from
		if v.valid == nil {
			end = to
		}
		for end < to && !v.null(end) {
			end++
		}
		if end == from {
			d.vectors[c].Null()
			end++
		} else if err := d.copyValues(c, v, from, end); err != nil {
			return err
		}
		from = end
	}
	return nil
}

// copyValues copies a run of values, none of them NULL.
func (d *decoder) copyValues(c int, v vector, from, to int) error {
	out, width := d.vectors[c], d.widths[c]
	misfit := func(value, reason string) error {
		return &batch.Misfit{Column: d.columns[c].Name, Value: value, Reason: reason, Row: out.Len()}
	}
	switch t := out.Type; {
	case width == 0:
		cells := values[stringCell](v)
		for i := from; i < to; i++ {
			out.PutString(cells[i].bytes())
		}
	case t.Kind == table.Interval:
		for _, x := range values[intervalCell](v)[from:to] {
			if x.micros > math.MaxInt64/1000 || x.micros < math.MinInt64/1000 {
				return misfit(fmt.Sprintf("%d microseconds", x.micros), "is more than the 292 years that an interval's time can be")
			}
			out.PutInterval(x.months, x.days, x.micros*1000)
		}
	case t.Kind != table.Decimal:
		out.Data = append(out.Data, unsafe.Slice((*byte)(v.data), v.n*width)[from*width:to*width]...)
	case t.Precision <= 4:
		widen(out, values[int16](v)[from:to])
	case t.Precision <= 9:
		widen(out, values[int32](v)[from:to])
	case t.Precision <= 18:
		widen(out, values[int64](v)[from:to])
	default:
		limit := decimal128.GetScaleMultiplier(t.Precision)
		for _, x := range values[decimal128.Num](v)[from:to] {
			if !x.Less(limit) || !limit.Negate().Less(x) {
				return misfit(x.ToString(int32(t.Scale)), "does not fit "+t.String())
			}
			out.PutDecimal(x.HighBits(), x.LowBits())
		}
	}
	return nil
}

func widen[T int16 | int32 | int64](out *batch.Vector, from []T) {
	for _, x := range from {
		out.PutDecimal(int64(x)>>63, uint64(x))
	}
}

func (d *decoder) flush() error {
	if d.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(d.vectors))
	for i, v := range d.vectors {
		arrays[i] = v.Array()
	}
	err := d.emit(array.NewRecordBatch(d.schema, arrays, int64(d.rows)))
	d.rows, d.bytes = 0, 0
	for _, v := range d.vectors {
		v.Reset()
	}
	return err
}
