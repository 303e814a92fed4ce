package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	pages "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/klauspost/compress/s2"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Reasons for a Misfit.
const (
	notNull    = "is not allowed: the column is NOT NULL"
	outOfRange = "cannot be kept in a Parquet file"
)

// restGroups is how many row groups go without a dictionary after one in which it did not pay.
const restGroups = 8

// encoder turns the values of one column into the bodies of pages. It is written here because
// the general-purpose ones cost about three times as much, and bound the speed of an export.
type encoder interface {
	// gather takes the values of a that are not NULL. It gives the row of one that cannot be kept, or -1.
	gather(a arrow.Array) int
	// index finds or adds the gathered values in the dictionary. If that is full it adds none, and gives false.
	index() bool
	// plain appends the gathered values.
	plain(dst []byte) []byte
	// dictionary gives the entries so far, plainly encoded.
	dictionary() (body []byte, entries int)
	// finish gives the least and greatest values, or nil, and starts afresh.
	finish() (least, greatest []byte)
}

// scratch is the memory that the columns of a row group use in turn.
type scratch struct {
	numbers []uint64
	spans   []span
	text    []byte
	indexes []uint16
	body    []byte
	packed  []byte
}

// chunk is one column of a row group: a compressed page for each batch.
type chunk struct {
	*scratch
	column table.Column
	values encoder
	data   []byte
	pages  []page
	nulls  int64
	rest   int
}

type page struct {
	end, rows, rawSize int
	encoding           parquet.Encoding
}

func newChunk(column table.Column, s *scratch) *chunk {
	c := &chunk{scratch: s, column: column}
	switch physical, _ := storage(column.Type); physical {
	case parquet.Types.ByteArray, parquet.Types.FixedLenByteArray:
		c.values = &stringEncoder{scratch: s, t: column.Type, fixed: physical == parquet.Types.FixedLenByteArray}
	default:
		c.values = newNumberEncoder(s, column.Type.Kind, physical.ByteSize())
	}
	return c
}

func (c *chunk) size() int {
	body, entries := c.values.dictionary()
	return len(c.data) + len(body) + 8*entries
}

func (c *chunk) addPage(a arrow.Array) error {
	if c.column.NotNull && a.NullN() > 0 {
		row := 0
		for a.IsValid(row) {
			row++
		}
		return &batch.Misfit{Column: c.column.Name, Value: "NULL", Reason: notNull, Row: row}
	}
	if row := c.values.gather(a); row >= 0 {
		return &batch.Misfit{Column: c.column.Name, Value: string(batch.Format(a, c.column.Type)(nil, row)), Reason: outOfRange, Row: row}
	}
	body, encoding := c.body[:0], parquet.Encodings.Plain
	if !c.column.NotNull {
		body = appendLevels(body, a)
	}
	switch present := a.Len() - a.NullN(); {
	case present == 0:
	case c.rest == 0 && c.index(present):
		_, entries := c.values.dictionary()
		body, encoding = appendIndexes(body, c.indexes, max(bits.Len(uint(entries-1)), 1)), parquet.Encodings.RLEDict
	default:
		body = c.values.plain(body)
	}
	c.body, c.packed = body, s2.EncodeSnappy(c.packed[:cap(c.packed)], body)
	c.data = append(c.data, c.packed...)
	c.pages = append(c.pages, page{end: len(c.data), rows: a.Len(), rawSize: len(body), encoding: encoding})
	c.nulls += int64(a.NullN())
	return nil
}

func (c *chunk) index(n int) bool {
	c.indexes = slices.Grow(c.indexes[:0], n+8)[:n]
	if !c.values.index() {
		c.rest = restGroups
	}
	return c.rest == 0
}

// appendLevels says which values are NULL: as one run if none is, and otherwise as Arrow's own bits.
func appendLevels(dst []byte, a arrow.Array) []byte {
	start, n := len(dst), a.Len()
	dst = append(dst, 0, 0, 0, 0)
	if a.NullN() == 0 {
		dst = append(binary.AppendUvarint(dst, uint64(n)<<1), 1)
	} else {
		size := (n + 7) / 8
		dst = append(binary.AppendUvarint(dst, uint64(size)<<1|1), make([]byte, size)...)
		bitutil.CopyBitmap(a.NullBitmapBytes(), a.Data().Offset(), n, dst[len(dst)-size:], 0)
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendIndexes packs indexes of width bits as one run, in groups of eight. They have room to be padded.
func appendIndexes(dst []byte, indexes []uint16, width int) []byte {
	groups := (len(indexes) + 7) / 8
	clear(indexes[len(indexes) : groups*8])
	dst = binary.AppendUvarint(append(dst, byte(width)), uint64(groups)<<1|1)
	at, w := len(dst), uint(width)&15
	dst = slices.Grow(dst, groups*width+16)[:at+groups*width+16]
	for rest := indexes[:groups*8]; len(rest) >= 8; rest = rest[8:] {
		low := uint64(rest[0]) | uint64(rest[1])<<w | uint64(rest[2])<<(2*w) | uint64(rest[3])<<(3*w)
		high := uint64(rest[4]) | uint64(rest[5])<<w | uint64(rest[6])<<(2*w) | uint64(rest[7])<<(3*w)
		binary.LittleEndian.PutUint64(dst[at:], low|high<<(4*w))
		binary.LittleEndian.PutUint64(dst[at+8:], high>>(64-4*w))
		at += width
	}
	return dst[:at]
}

// flush writes the pages, each under its header, and empties the chunk.
func (c *chunk) flush(out *output, meta *metadata.ColumnChunkMetaDataBuilder) error {
	w, err := pages.NewPageWriter(out, compress.Codecs.Snappy, compress.DefaultCompressionLevel, meta, -1, -1, memory.DefaultAllocator, false, nil, nil)
	if err != nil {
		return err
	}
	body, entries := c.values.dictionary()
	if entries > 0 {
		if _, err := w.WriteDictionaryPage(pages.NewDictionaryPage(memory.NewBufferBytes(body), int32(entries), parquet.Encodings.Plain)); err != nil {
			return err
		}
	}
	start, rle := 0, parquet.Encodings.RLE
	for _, p := range c.pages {
		data := memory.NewBufferBytes(c.data[start:p.end])
		if _, err := w.WriteDataPage(pages.NewDataPageV1(data, int32(p.rows), p.encoding, rle, rle, int32(p.rawSize))); err != nil {
			return err
		}
		start = p.end
	}
	stats := metadata.EncodedStatistics{HasNullCount: true, NullCount: c.nulls}
	if least, greatest := c.values.finish(); least != nil {
		stats.SetMin(least).SetMax(greatest)
	}
	meta.SetStats(stats)
	// Memory that one large row group needed is not kept for all the rest.
	if cap(c.data) > 4*len(c.data) {
		c.data = nil
	}
	c.data, c.pages, c.nulls, c.rest = c.data[:0], c.pages[:0], 0, max(c.rest-1, 0)
	return w.Close(entries > 0, entries > 0)
}
