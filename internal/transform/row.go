package transform

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// row is the argument of a script's function. A field becomes a Starlark value only when it is read.
type row struct {
	machine *machine
	names   []string
	places  map[string]int // of names as the script spells them
	fields  []field
	index   int
}

// field reads one column of a batch.
type field struct {
	nulls arrow.Array // nil when there are none
	read  func(row int) (starlark.Value, error)
}

func (*row) String() string        { return "row" }
func (*row) Type() string          { return "row" }
func (*row) Freeze()               {}
func (*row) Truth() starlark.Bool  { return true }
func (*row) Hash() (uint32, error) { return 0, errors.New("unhashable type: row") }

// AttrNames gives a copy, since dir sorts it.
func (r *row) AttrNames() []string { return slices.Clone(r.names) }

func (r *row) Attr(name string) (starlark.Value, error) {
	i, ok := r.places[name]
	if !ok {
		if i = table.Match(r.names, name); i < 0 {
			return nil, nil
		}
		r.places[strings.Clone(name)] = i
	}
	f := &r.fields[i]
	if f.nulls != nil && f.nulls.IsNull(r.index) {
		return starlark.None, nil
	}
	v, err := f.read(r.index)
	if err != nil {
		return nil, fmt.Errorf("column %q: %w", name, err)
	}
	if text, ok := v.(starlark.String); ok {
		r.machine.bytes += bytesPerByteRead * len(text)
	}
	return v, nil
}

func (r *row) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, _ := starlark.AsString(key)
	v, err := r.Attr(name)
	return v, v != nil, err
}

var errInfinite = errors.New("a script has no value for an infinite time")

const secondsInDay = 24 * 60 * 60

// newField reads a, which is never reused: the strings that it gives lie in it, unless they are to be kept.
func newField(a arrow.Array, t table.Type, kept bool) field {
	f := field{read: reader(a, t)}
	if a.NullN() > 0 {
		f.nulls = a
	}
	if text, ok := a.(*array.String); ok && t.Kind != table.Numeric {
		f.read = func(row int) (starlark.Value, error) {
			s := text.Value(row)
			if t.Padded {
				s = strings.TrimRight(s, " ")
			}
			if kept {
				s = strings.Clone(s)
			}
			return starlark.String(s), nil
		}
	}
	return f
}

func integers[T int8 | int16 | int32 | int64 | uint8 | uint16 | uint32](values []T) func(int) (starlark.Value, error) {
	return func(row int) (starlark.Value, error) { return starlark.MakeInt64(int64(values[row])), nil }
}

func reader(a arrow.Array, t table.Type) func(int) (starlark.Value, error) {
	switch a := a.(type) {
	case *array.Boolean:
		return func(row int) (starlark.Value, error) { return starlark.Bool(a.Value(row)), nil }
	case *array.Int8:
		return integers(a.Int8Values())
	case *array.Int16:
		return integers(a.Int16Values())
	case *array.Int32:
		return integers(a.Int32Values())
	case *array.Int64:
		return integers(a.Int64Values())
	case *array.Uint8:
		return integers(a.Uint8Values())
	case *array.Uint16:
		return integers(a.Uint16Values())
	case *array.Uint32:
		return integers(a.Uint32Values())
	case *array.Uint64:
		return func(row int) (starlark.Value, error) { return starlark.MakeUint64(a.Value(row)), nil }
	case *array.Float32:
		return func(row int) (starlark.Value, error) { return starlark.Float(a.Value(row)), nil }
	case *array.Float64:
		return func(row int) (starlark.Value, error) { return starlark.Float(a.Value(row)), nil }
	case *array.Binary:
		return func(row int) (starlark.Value, error) { return starlark.Bytes(a.Value(row)), nil }
	case *array.Decimal128:
		return func(row int) (starlark.Value, error) { return decimalAt(a, row, t.Scale), nil }
	case *array.Date32:
		return func(row int) (starlark.Value, error) {
			days := int64(a.Value(row))
			return moment(time.Unix(days*secondsInDay, 0), max(days, -days) == batch.InfiniteDate)
		}
	case *array.Timestamp:
		return func(row int) (starlark.Value, error) {
			n := int64(a.Value(row))
			if t.Kind == table.TimestampNS {
				return moment(time.Unix(0, n), max(n, -n) == batch.InfiniteTimestamp)
			}
			return moment(time.UnixMicro(n), max(n, -n) == batch.InfiniteTimestamp)
		}
	}
	format := batch.Format(a, t)
	return func(row int) (starlark.Value, error) {
		text := string(format(nil, row))
		if t.Kind != table.Numeric {
			return starlark.String(text), nil
		}
		if d, ok := parseDecimal(text); ok {
			return d, nil
		}
		return nil, fmt.Errorf("a script has no decimal for %s", batch.Excerpt(text))
	}
}

// decimalAt gives an int for a column without places.
func decimalAt(a *array.Decimal128, row, scale int) starlark.Value {
	n := a.Value(row)
	d := decimal{small: int64(n.LowBits()), scale: scale}
	if n.HighBits() != d.small>>63 || d.small == math.MinInt64 {
		d = newDecimal(n.BigInt(), scale)
	} else if scale == 0 {
		return starlark.MakeInt64(d.small)
	}
	if scale == 0 {
		return d.integer()
	}
	return d
}

func moment(t time.Time, infinite bool) (starlark.Value, error) {
	if infinite {
		return nil, errInfinite
	}
	return startime.Time(t.UTC()), nil
}
