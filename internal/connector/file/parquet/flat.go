package parquet

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/table"
)

const (
	magic = "PAR1"
	// A row group ends at either bound. Each part of a flow holds one in memory.
	groupRows  = 128 << 10
	groupBytes = 12 << 20
)

// output is a file that takes whole row groups, from any goroutine.
type output struct {
	mu     sync.Mutex
	buffer *bufio.Writer
	size   int64
	footer *metadata.FileMetaDataBuilder
	groups int
}

func (o *output) Write(p []byte) (int, error) {
	o.size += int64(len(p))
	return o.buffer.Write(p)
}

// Tell gives the offset of the next byte.
func (o *output) Tell() int64 { return o.size }

// writeFlat writes the loads one after another, and counts the rows of the last.
func writeFlat(ctx context.Context, to file.File, t *table.Table, loads []connector.Load) (_ int64, err error) {
	schema, err := schemaOf(t.Columns)
	if err != nil {
		return 0, err
	}
	f, err := to.Create()
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	properties := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithCreatedBy("millrace version 1"))
	out := &output{buffer: bufio.NewWriterSize(f, 256<<10), footer: metadata.NewFileMetadataBuilder(schema, properties, nil)}
	if _, err := out.Write([]byte(magic)); err != nil {
		return 0, err
	}
	var count atomic.Int64
	for _, load := range loads {
		count.Store(0)
		err := load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
			group := newRowGroup(out, t.Columns, load.Columns)
			err := part.Read(ctx, func(b batch.Batch) error {
				if err := group.add(b); err != nil {
					return err
				}
				count.Add(b.NumRows())
				load.Sent(int(b.NumRows()))
				return context.Cause(ctx)
			})
			if err != nil {
				return err
			}
			return group.flush()
		})
		if err != nil {
			return 0, err
		}
	}
	return count.Load(), out.finish(notesOf(t))
}

func (o *output) finish(notes string) error {
	if err := o.footer.AppendKeyValueMetadata(notesKey, notes); err != nil {
		return err
	}
	footer, err := o.footer.Finish()
	if err != nil {
		return err
	}
	length, err := footer.WriteTo(o, nil)
	if err != nil {
		return err
	}
	if _, err := o.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(length)), magic...)); err != nil {
		return err
	}
	return o.buffer.Flush()
}

// rowGroup encodes the batches of one part.
type rowGroup struct {
	out     *output
	chunks  []*chunk
	sources []int // each chunk's column in a batch, or -1
	rows    int
}

func newRowGroup(out *output, columns, given []table.Column) *rowGroup {
	g, shared, names := &rowGroup{out: out}, &scratch{}, table.Names(given)
	for _, c := range columns {
		g.chunks, g.sources = append(g.chunks, newChunk(c, shared)), append(g.sources, slices.Index(names, c.Name))
	}
	return g
}

func (g *rowGroup) add(b batch.Batch) error {
	n, size := int(b.NumRows()), 0
	if n == 0 {
		return nil
	}
	for i, c := range g.chunks {
		var a arrow.Array
		if at := g.sources[i]; at >= 0 {
			a = b.Column(at)
		} else {
			a = array.MakeArrayOfNull(memory.DefaultAllocator, batch.ArrowType(c.column.Type), n)
		}
		if err := c.addPage(a); err != nil {
			return err
		}
		size += c.size()
	}
	if g.rows += n; g.rows < groupRows && size < groupBytes {
		return nil
	}
	return g.flush()
}

func (g *rowGroup) flush() error {
	if g.rows == 0 {
		return nil
	}
	o := g.out
	o.mu.Lock()
	defer o.mu.Unlock()
	group := o.footer.AppendRowGroup()
	group.SetNumRows(g.rows)
	for _, c := range g.chunks {
		if err := c.flush(o, group.NextColumnChunk()); err != nil {
			return err
		}
	}
	g.rows = 0
	o.groups++
	return group.Finish(0, int16(o.groups-1))
}
