package batch

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"millrace/internal/table"
)

// Builder gathers rows into batches. Unlike Arrow's own builders it reuses its memory
// from batch to batch, and its appends are small enough to be inlined.
type Builder struct {
	// Vectors take one value each for every row.
	Vectors []*Vector

	schema *arrow.Schema
	emit   Emit
	rows   int
	bytes  int
	width  int // bytes that a row takes, apart from the contents of its strings
}

// NewBuilder gives a builder that hands each full batch to emit.
func NewBuilder(columns []table.Column, emit Emit) *Builder {
	b := &Builder{schema: Schema(columns), emit: emit}
	for _, c := range columns {
		v := NewVector(c.Type)
		b.Vectors = append(b.Vectors, v)
		b.width += max(v.width, 4)
	}
	return b
}

// EndRow closes a row whose strings took about size bytes, and emits the batch if it is full.
func (b *Builder) EndRow(size int) error {
	b.rows++
	b.bytes += size + b.width
	if b.rows < MaxRows && b.bytes < MaxBytes {
		return nil
	}
	return b.Flush()
}

// DropRow takes back the values that were appended since the last EndRow.
func (b *Builder) DropRow() {
	for _, v := range b.Vectors {
		v.Truncate(b.rows)
	}
}

// Flush emits the rows gathered so far, if there are any.
func (b *Builder) Flush() error {
	if b.rows == 0 {
		return nil
	}
	arrays := make([]arrow.Array, len(b.Vectors))
	for i, v := range b.Vectors {
		arrays[i] = v.Array()
	}
	err := b.emit(array.NewRecordBatch(b.schema, arrays, int64(b.rows)))
	b.rows, b.bytes = 0, 0
	for _, v := range b.Vectors {
		v.Reset()
	}
	return err
}

// Vector gathers the values of one column. The caller picks the append that fits the type's layout.
type Vector struct {
	Type table.Type
	// Data holds the values. A string may be appended to it directly, and closed with EndString.
	Data []byte

	layout  arrow.DataType
	width   int     // of a value; 0 for strings
	offsets []int32 // of strings
	nulls   []int32 // positions
	valid   []byte
	bits    []byte
}

// NewVector gives an empty vector.
func NewVector(t table.Type) *Vector {
	v := &Vector{Type: t, layout: ArrowType(t), offsets: []int32{0}}
	if fixed, ok := v.layout.(arrow.FixedWidthDataType); ok {
		v.width = max(fixed.BitWidth()/8, 1)
	}
	return v
}

// Len counts the values.
func (v *Vector) Len() int {
	if v.width == 0 {
		return len(v.offsets) - 1
	}
	return len(v.Data) / v.width
}

// Null appends NULL.
func (v *Vector) Null() {
	v.nulls = append(v.nulls, int32(v.Len()))
	if v.width == 0 {
		v.EndString()
		return
	}
	v.Data = append(v.Data, make([]byte, v.width)...)
}

// Put8 appends a one-byte value; a boolean is 0 or 1.
func (v *Vector) Put8(x uint8) { v.Data = append(v.Data, x) }

// Put16 appends the bits of a two-byte value.
func (v *Vector) Put16(x uint16) { v.Data = binary.LittleEndian.AppendUint16(v.Data, x) }

// Put32 appends the bits of a four-byte value.
func (v *Vector) Put32(x uint32) { v.Data = binary.LittleEndian.AppendUint32(v.Data, x) }

// Put64 appends the bits of an eight-byte value.
func (v *Vector) Put64(x uint64) { v.Data = binary.LittleEndian.AppendUint64(v.Data, x) }

// PutDecimal appends a decimal's unscaled value.
func (v *Vector) PutDecimal(high int64, low uint64) {
	v.Put64(low)
	v.Put64(uint64(high))
}

// PutInterval appends an interval.
func (v *Vector) PutInterval(months, days int32, nanoseconds int64) {
	v.Put32(uint32(months))
	v.Put32(uint32(days))
	v.Put64(uint64(nanoseconds))
}

// PutString appends a copy of a string or of bytes.
func (v *Vector) PutString(s []byte) {
	v.Data = append(v.Data, s...)
	v.EndString()
}

// EndString closes the string that was appended to Data.
func (v *Vector) EndString() { v.offsets = append(v.offsets, int32(len(v.Data))) }

// Array gives the values, which stay valid until Reset.
func (v *Vector) Array() arrow.Array {
	n := v.Len()
	buffers := []*memory.Buffer{nil}
	if len(v.nulls) > 0 {
		v.valid = append(v.valid[:0], make([]byte, (n+7)/8)...)
		bitutil.SetBitsTo(v.valid, 0, int64(n), true)
		for _, i := range v.nulls {
			bitutil.ClearBit(v.valid, int(i))
		}
		buffers[0] = memory.NewBufferBytes(v.valid)
	}
	data := v.Data
	if v.width == 0 {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v.offsets)))
	} else if v.Type.Kind == table.Bool {
		v.bits = append(v.bits[:0], make([]byte, (n+7)/8)...)
		for i, x := range v.Data {
			v.bits[i/8] |= x << (i % 8)
		}
		data = v.bits
	}
	buffers = append(buffers, memory.NewBufferBytes(data))
	return array.MakeFromData(array.NewData(v.layout, n, buffers, nil, len(v.nulls), 0))
}

// Truncate takes back all but the first n values.
func (v *Vector) Truncate(n int) {
	size := n * v.width
	if v.width == 0 {
		v.offsets, size = v.offsets[:n+1], int(v.offsets[n])
	}
	v.Data = v.Data[:size]
	for len(v.nulls) > 0 && int(v.nulls[len(v.nulls)-1]) >= n {
		v.nulls = v.nulls[:len(v.nulls)-1]
	}
}

// Reset empties the vector and keeps its memory.
func (v *Vector) Reset() {
	v.Data, v.offsets, v.nulls = v.Data[:0], v.offsets[:1], v.nulls[:0]
}
