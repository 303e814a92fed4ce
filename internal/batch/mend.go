package batch

import (
	"bytes"
	"math"
	"regexp"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

// This file changes, on request, the values that many databases cannot hold.

// escapedNUL matches JSON's escapes two characters at a time, so that an escaped backslash before u0000 is not taken for one.
var escapedNUL = regexp.MustCompile(`\\u0000|\\.`)

// WithoutNUL gives text or JSON with another string in the place of each NUL, and whether it had one.
func WithoutNUL(value []byte, kind table.Kind, with string) ([]byte, bool) {
	if kind == table.Text {
		if bytes.IndexByte(value, 0) < 0 {
			return value, false
		}
		return bytes.ReplaceAll(value, []byte{0}, []byte(with)), true
	}
	found := false
	if bytes.Contains(value, []byte(`\u0000`)) {
		value = escapedNUL.ReplaceAllFunc(value, func(escape []byte) []byte {
			if len(escape) == 2 {
				return escape
			}
			found = true
			return []byte(with)
		})
	}
	return value, found
}

// ReplaceNUL is WithoutNUL for an array. It counts the values that it changed.
func ReplaceNUL(a arrow.Array, t table.Type, with string) (arrow.Array, int) {
	if t.Kind != table.Text && t.Kind != table.JSON {
		return a, 0
	}
	return rewrite(a, t, func(v *Vector, row int) bool {
		mended, had := WithoutNUL(Bytes(a, row), t.Kind, with)
		if had && v != nil {
			v.PutString(mended)
		}
		return had
	})
}

// rewrite copies an array, with mend putting the values that it reports. It is first asked with no vector.
func rewrite(a arrow.Array, t table.Type, mend func(v *Vector, row int) bool) (arrow.Array, int) {
	first := 0
	for first < a.Len() && (a.IsNull(first) || !mend(nil, first)) {
		first++
	}
	if first == a.Len() {
		return a, 0
	}
	v, changed := NewVector(t), 0
	for row := range a.Len() {
		if row >= first && !a.IsNull(row) && mend(v, row) {
			changed++
		} else {
			v.Put(a, row)
		}
	}
	return v.Array(), changed
}

// Confine makes NULL of NaN, infinities and moments outside the years 1 to 9999. With clamp, an infinite float
// or such a moment becomes the nearest value that there is. It counts the values that it changed.
func Confine(a arrow.Array, t table.Type, clamp bool) (arrow.Array, int) {
	const microsPerDay = 24 * 3600 * 1e6
	least, most := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(), time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()-1
	return rewrite(a, t, func(v *Vector, row int) bool {
		var outside bool
		var nearest func()
		switch values := a.(type) {
		case *array.Date32:
			x := int64(values.Value(row))
			within := min(max(x, least/microsPerDay), most/microsPerDay)
			outside, nearest = within != x, func() { v.Put32(uint32(within)) }
		case *array.Timestamp:
			x := int64(values.Value(row))
			within := min(max(x, least), most)
			outside, nearest = within != x && t.Kind != table.TimestampNS, func() { v.Put64(uint64(within)) }
		case *array.Float64:
			x := values.Value(row)
			if outside = math.IsNaN(x) || math.IsInf(x, 0); !math.IsNaN(x) {
				nearest = func() { v.Put64(math.Float64bits(math.Copysign(math.MaxFloat64, x))) }
			}
		case *array.Float32:
			x := float64(values.Value(row))
			if outside = math.IsNaN(x) || math.IsInf(x, 0); !math.IsNaN(x) {
				nearest = func() { v.Put32(math.Float32bits(float32(math.Copysign(math.MaxFloat32, x)))) }
			}
		case *array.String:
			outside = t.Kind == table.Numeric && bytes.ContainsAny(Bytes(a, row), "NI")
		}
		if outside && v != nil && clamp && nearest != nil {
			nearest()
		} else if outside && v != nil {
			v.Null()
		}
		return outside
	})
}
