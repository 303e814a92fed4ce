package batch

import (
	"bytes"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Keep copies a batch, so that it outlives the Emit that received it.
func Keep(b Batch) Batch {
	arrays := make([]arrow.Array, b.NumCols())
	for i, a := range b.Columns() {
		data := a.Data()
		buffers := make([]*memory.Buffer, len(data.Buffers()))
		for j, buffer := range data.Buffers() {
			if buffer != nil {
				buffers[j] = memory.NewBufferBytes(bytes.Clone(buffer.Bytes()))
			}
		}
		arrays[i] = array.MakeFromData(array.NewData(data.DataType(), data.Len(), buffers, nil, a.NullN(), data.Offset()))
	}
	return array.NewRecordBatch(b.Schema(), arrays, b.NumRows())
}
