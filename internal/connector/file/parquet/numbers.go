package parquet

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// numberEncoder encodes booleans and values of four or eight bytes, each gathered as 64 bits.
type numberEncoder struct {
	*scratch
	kind  table.Kind
	width int
	// lowest and highest bound the values that can be kept, as int64.
	lowest, highest int64
	// least and greatest are those of the row group, as rank gives them.
	least, greatest int64
	slots           slots
	entries         []uint64
	body            []byte
}

func newNumberEncoder(s *scratch, kind table.Kind, width int) *numberEncoder {
	e := &numberEncoder{scratch: s, kind: kind, width: width, lowest: math.MinInt64, highest: math.MaxInt64}
	switch {
	case kind == table.Date:
		e.lowest, e.highest = -batch.InfiniteDate+1, batch.InfiniteDate-1
	case kind.IsMoment():
		e.lowest, e.highest = -batch.InfiniteTimestamp+1, batch.InfiniteTimestamp-1
	case kind == table.Time:
		e.lowest, e.highest = 0, 24*3600e6-1
	}
	e.least, e.greatest = math.MaxInt64, math.MinInt64
	return e
}

func (e *numberEncoder) gather(a arrow.Array) int {
	e.numbers = slices.Grow(e.numbers[:0], a.Len())[:a.Len()]
	switch e.kind {
	case table.Bool:
		flags := a.(*array.Boolean)
		for i := range e.numbers {
			if e.numbers[i] = 0; flags.Value(i) {
				e.numbers[i] = 1
			}
		}
	case table.Decimal:
		for i, x := range a.(*array.Decimal128).Values() {
			e.numbers[i] = x.LowBits()
		}
	case table.Int8:
		extend[int8](e.numbers, a)
	case table.Uint8:
		extend[uint8](e.numbers, a)
	case table.Int16:
		extend[int16](e.numbers, a)
	case table.Uint16:
		extend[uint16](e.numbers, a)
	case table.Int32, table.Date, table.Float32:
		extend[int32](e.numbers, a)
	case table.Uint32:
		extend[uint32](e.numbers, a)
	default:
		copy(e.numbers, arrow.GetValues[uint64](a.Data(), 1))
	}
	e.numbers = dropNulls(e.numbers, a)
	if e.measure(); e.least >= e.lowest && e.greatest <= e.highest {
		return -1
	}
	return rowOf(a, slices.IndexFunc(e.numbers, func(x uint64) bool { return int64(x) < e.lowest || int64(x) > e.highest }))
}

func extend[T int8 | uint8 | int16 | uint16 | int32 | uint32](dst []uint64, a arrow.Array) {
	for i, x := range arrow.GetValues[T](a.Data(), 1)[:len(dst)] {
		dst[i] = uint64(x)
	}
}

// dropNulls keeps the values whose rows in a are not NULL.
func dropNulls[T any](values []T, a arrow.Array) []T {
	if a.NullN() == 0 {
		return values
	}
	valid, offset, n := a.NullBitmapBytes(), uint(a.Data().Offset()), 0
	for i, x := range values {
		bit := offset + uint(i)
		values[n] = x
		n += int(valid[bit/8] >> (bit % 8) & 1)
	}
	return values[:n]
}

// rowOf gives the row of the nth value of a that is not NULL.
func rowOf(a arrow.Array, n int) (row int) {
	for ; a.IsNull(row) || n > 0; row++ {
		if a.IsValid(row) {
			n--
		}
	}
	return row
}

// rank maps a value to an int64 that sorts as the value does, and is its own inverse.
func (e *numberEncoder) rank(x uint64) int64 {
	switch {
	case e.kind == table.Uint64:
		x ^= 1 << 63
	case e.kind.IsFloat() && int64(x) < 0:
		x ^= 1<<(8*e.width-1) - 1
	}
	return int64(x)
}

func (e *numberEncoder) measure() {
	least, greatest := e.least, e.greatest
	if e.kind == table.Uint64 || e.kind.IsFloat() {
		for _, x := range e.numbers {
			least, greatest = min(least, e.rank(x)), max(greatest, e.rank(x))
		}
	} else {
		for _, x := range e.numbers {
			least, greatest = min(least, int64(x)), max(greatest, int64(x))
		}
	}
	e.least, e.greatest = least, greatest
}

func (e *numberEncoder) index() bool {
	if e.kind == table.Bool {
		return false
	}
	table, entries, indexes := e.slots.ready(), e.entries, e.indexes[:len(e.numbers)]
	for i, x := range e.numbers {
		slot := firstSlot(x)
		for table[slot] != 0 && entries[table[slot]-1] != x {
			slot = (slot + 1) % slotCount
		}
		if table[slot] == 0 {
			if len(entries) == maxEntries {
				return false
			}
			entries = append(entries, x)
			table[slot] = uint16(len(entries))
		}
		indexes[i] = table[slot] - 1
	}
	if !pays(len(e.entries), len(entries), len(indexes)) {
		return false
	}
	e.body, e.entries = e.appendPlain(e.body, entries[len(e.entries):]), entries
	return true
}

func (e *numberEncoder) plain(dst []byte) []byte { return e.appendPlain(dst, e.numbers) }

func (e *numberEncoder) appendPlain(dst []byte, values []uint64) []byte {
	switch at := len(dst); e.width {
	case 8:
		return append(dst, arrow.GetBytes(values)...)
	case 4:
		dst = slices.Grow(dst, 4*len(values))[:at+4*len(values)]
		for i, x := range values {
			binary.LittleEndian.PutUint32(dst[at+4*i:], uint32(x))
		}
	default:
		dst = append(dst, make([]byte, (len(values)+7)/8)...)
		for i, x := range values {
			dst[at+i/8] |= byte(x) << (i % 8)
		}
	}
	return dst
}

func (e *numberEncoder) dictionary() ([]byte, int) { return e.body, len(e.entries) }

func (e *numberEncoder) finish() (least, greatest []byte) {
	low, high, known := uint64(e.rank(uint64(e.least))), uint64(e.rank(uint64(e.greatest))), e.least <= e.greatest
	e.least, e.greatest, e.entries, e.body = math.MaxInt64, math.MinInt64, e.entries[:0], e.body[:0]
	e.slots.clear()
	if e.kind.IsFloat() {
		// Readers would skip a row group for a NaN that its bounds do not show, and either zero may stand for both.
		sign := uint64(1) << (8*e.width - 1)
		infinity := math.Float64bits(math.Inf(1))
		if e.kind == table.Float32 {
			infinity = uint64(math.Float32bits(float32(math.Inf(1))))
		}
		known = known && low&(sign-1) <= infinity && high&(sign-1) <= infinity
		if low&(sign-1) == 0 {
			low = sign
		}
		if high&(sign-1) == 0 {
			high = 0
		}
	}
	if !known {
		return nil, nil
	}
	return e.appendPlain(nil, []uint64{low}), e.appendPlain(nil, []uint64{high})
}
