package duck

import (
	"unsafe"

	api "github.com/duckdb/duckdb-go-bindings"
)

// vector is one flat column of a chunk, in DuckDB's memory.
type vector struct {
	data  unsafe.Pointer
	valid []byte // a bit for each value, as in Arrow; nil if there is no NULL
	n     int
}

func vectorOf(chunk api.DataChunk, column, n int) vector {
	raw := api.DataChunkGetVector(chunk, api.IdxT(column))
	v := vector{data: api.VectorGetData(raw), n: n}
	if mask := api.VectorGetValidity(raw); mask != nil {
		v.valid = unsafe.Slice((*byte)(mask), (n+7)/8)
	}
	return v
}

func (v vector) null(i int) bool { return v.valid != nil && v.valid[i/8]&(1<<(i%8)) == 0 }

func values[T any](v vector) []T { return unsafe.Slice((*T)(v.data), v.n) }

// stringCell is duckdb_string_t: a short string whole, or a long one's first four bytes and address.
type stringCell struct {
	length uint32
	inline [12]byte
}

func (c *stringCell) bytes() []byte {
	if int(c.length) <= len(c.inline) {
		return c.inline[:c.length]
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&c.inline[4])), c.length)
}

// point makes the cell stand for text, which must be pinned for as long as DuckDB may read it.
func (c *stringCell) point(text []byte) {
	*c = stringCell{length: uint32(len(text))}
	if len(text) <= len(c.inline) {
		copy(c.inline[:], text)
		return
	}
	*(*[4]byte)(c.inline[:]) = [4]byte(text)
	*(*uintptr)(unsafe.Pointer(&c.inline[4])) = uintptr(unsafe.Pointer(&text[0]))
}

// intervalCell is duckdb_interval.
type intervalCell struct {
	months, days int32
	micros       int64
}
