package batch

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

// Put appends one value of an array of the vector's own layout.
func (v *Vector) Put(from arrow.Array, row int) {
	data := from.Data()
	at := data.Offset() + row
	switch {
	case from.IsNull(row):
		v.Null()
	case v.Type.Kind == table.Bool:
		v.Put8(data.Buffers()[1].Bytes()[at/8] >> (at % 8) & 1)
	case v.width == 0:
		v.PutString(Bytes(from, row))
	default:
		v.Data = append(v.Data, data.Buffers()[1].Bytes()[at*v.width:(at+1)*v.width]...)
	}
}

// Bytes gives a value of an array of strings or bytes, without copying it.
func Bytes(from arrow.Array, row int) []byte {
	data := from.Data()
	offsets := arrow.Int32Traits.CastFromBytes(data.Buffers()[1].Bytes())[data.Offset()+row:]
	if offsets[0] == offsets[1] {
		return nil
	}
	return data.Buffers()[2].Bytes()[offsets[0]:offsets[1]]
}

// Taker picks rows out of batches. What it gives is valid until its next call.
type Taker struct {
	schema  *arrow.Schema
	vectors []*Vector
}

// NewTaker gives a taker of these columns, which are the first of each batch.
func NewTaker(columns []table.Column) *Taker {
	t := &Taker{schema: Schema(columns)}
	for _, c := range columns {
		t.vectors = append(t.vectors, NewVector(c.Type))
	}
	return t
}

// Take gives some rows, which are in ascending order.
func (t *Taker) Take(b Batch, rows []int) Batch {
	if len(rows) == int(b.NumRows()) {
		return array.NewRecordBatch(t.schema, b.Columns()[:len(t.vectors)], b.NumRows())
	}
	arrays := make([]arrow.Array, len(t.vectors))
	for i, v := range t.vectors {
		from := b.Column(i)
		v.Reset()
		for _, row := range rows {
			v.Put(from, row)
		}
		arrays[i] = v.Array()
	}
	return array.NewRecordBatch(t.schema, arrays, int64(len(rows)))
}
