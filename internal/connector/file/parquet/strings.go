package parquet

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// longestBound keeps long values out of the footer: a row group with one as its least or greatest has no bounds.
const longestBound = 256

// span is where a string lies in its buffer.
type span struct{ from, to int32 }

// stringEncoder encodes byte strings: of any length, or of fixedLength.
type stringEncoder struct {
	*scratch
	t      table.Type
	fixed  bool
	source []byte // what the gathered spans lie in

	least, greatest []byte // nil until there is a value
	slots           slots
	entries         []span
	body            []byte
}

func (e *stringEncoder) gather(a arrow.Array) int {
	e.spans = slices.Grow(e.spans[:0], a.Len())[:a.Len()]
	if e.fixed || e.t.Kind == table.Interval {
		return e.convert(a)
	}
	if e.source = nil; a.NullN() < a.Len() {
		data := a.Data()
		if buffer := data.Buffers()[2]; buffer != nil {
			e.source = buffer.Bytes()
		}
		offsets := arrow.GetOffsets[int32](data, 1)
		for i := range e.spans {
			e.spans[i] = span{offsets[i], offsets[i+1]}
		}
	}
	e.spans = dropNulls(e.spans, a)
	return -1
}

// convert gathers values whose bytes differ from those in a batch.
func (e *stringEncoder) convert(a arrow.Array) int {
	text, format := e.text[:0], batch.Format(a, e.t)
	e.spans = e.spans[:0]
	for row := range a.Len() {
		if a.IsNull(row) {
			continue
		}
		from := len(text)
		switch e.t.Kind {
		case table.Decimal:
			x := a.(*array.Decimal128).Value(row)
			text = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(text, uint64(x.HighBits())), x.LowBits())
		case table.UUID:
			var digits [2 * fixedLength]byte
			id := a.(*array.String).Value(row)
			if len(id) != len(digits)+4 {
				return row
			}
			var err error
			if text, err = hex.AppendDecode(text, append(append(append(append(append(digits[:0], id[:8]...), id[9:13]...), id[14:18]...), id[19:23]...), id[24:]...)); err != nil {
				return row
			}
		default:
			if a.(*array.MonthDayNanoInterval).Value(row).Nanoseconds%1000 != 0 {
				return row
			}
			text = format(text, row)
		}
		e.spans = append(e.spans, span{int32(from), int32(len(text))})
	}
	e.text, e.source = text, text
	return -1
}

func (e *stringEncoder) index() bool {
	table, entries, body, indexes := e.slots.ready(), e.entries, e.body, e.indexes[:len(e.spans)]
	for i, s := range e.spans {
		value := e.source[s.from:s.to]
		slot := firstSlot(xxh3.Hash(value))
		for ; table[slot] != 0; slot = (slot + 1) % slotCount {
			if entry := entries[table[slot]-1]; string(body[entry.from:entry.to]) == string(value) {
				break
			}
		}
		if table[slot] == 0 {
			if len(entries) == maxEntries || len(body)+len(value) > maxDictionary {
				return false
			}
			body = e.appendValue(body, value)
			entries = append(entries, span{int32(len(body) - len(value)), int32(len(body))})
			table[slot] = uint16(len(entries))
		}
		indexes[i] = table[slot] - 1
	}
	if !pays(len(e.entries), len(entries), len(indexes)) {
		return false
	}
	e.measure(body, entries[len(e.entries):])
	e.entries, e.body = entries, body
	return true
}

func (e *stringEncoder) appendValue(dst, value []byte) []byte {
	if !e.fixed {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(value)))
	}
	return append(dst, value...)
}

func (e *stringEncoder) plain(dst []byte) []byte {
	e.measure(e.source, e.spans)
	for _, s := range e.spans {
		dst = e.appendValue(dst, e.source[s.from:s.to])
	}
	return dst
}

func (e *stringEncoder) measure(source []byte, spans []span) {
	if len(spans) == 0 {
		return
	}
	least, greatest := e.least, e.greatest
	if least == nil {
		least = source[spans[0].from:spans[0].to]
		greatest = least
	}
	// Decimals are signed, which shows in their first byte.
	var sign byte
	if e.t.Kind == table.Decimal {
		sign = 0x80
	}
	less := func(a, b []byte) bool {
		if len(a) > 0 && len(b) > 0 && a[0] != b[0] {
			return a[0]^sign < b[0]^sign
		}
		return bytes.Compare(a, b) < 0
	}
	for _, s := range spans {
		if value := source[s.from:s.to]; less(value, least) {
			least = value
		} else if less(greatest, value) {
			greatest = value
		}
	}
	// One byte more than a bound may have is enough to order it against any that may be one.
	keep := func(value []byte) []byte { return append([]byte{}, value[:min(len(value), longestBound+1)]...) }
	e.least, e.greatest = keep(least), keep(greatest)
}

func (e *stringEncoder) dictionary() ([]byte, int) { return e.body, len(e.entries) }

func (e *stringEncoder) finish() (least, greatest []byte) {
	least, greatest = e.least, e.greatest
	e.least, e.greatest, e.entries, e.body = nil, nil, e.entries[:0], e.body[:0]
	if e.slots.clear(); max(len(least), len(greatest)) > longestBound {
		return nil, nil
	}
	return least, greatest
}
