package transform

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"go.starlark.net/lib/json"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// output stores a script's values in a column, exactly or not at all.
type output struct {
	table.Column
	vector *batch.Vector
	parse  batch.Parser
	text   []byte
	most   int64 // bounds the units of a decimal that needs no parsing
}

// exactInFloat is how far a double holds every integer.
const exactInFloat = 1 << 53

func newOutput(c table.Column) output {
	return output{Column: c, vector: batch.NewVector(c.Type), parse: batch.Parse(c.Type), most: tens[min(c.Type.Precision, len(tens)-1)]}
}

func (o *output) put(v starlark.Value) error {
	if o.quickly(v) {
		return nil
	}
	kind, text := o.Type.Kind, o.text[:0]
	switch v := v.(type) {
	case starlark.String:
		if kind.IsNumber() || kind == table.Bool || kind == table.Bytes {
			return o.refuse(v)
		}
		text = append(text, v...)
	case starlark.Int, starlark.Float, decimal:
		if !kind.IsNumber() {
			return o.refuse(v)
		}
		text = appendNumber(text, v, kind)
	case startime.Time:
		if !kind.IsMoment() {
			return o.refuse(v)
		}
		text = appendTime(text, time.Time(v), kind)
	case *starlark.Dict, *starlark.List, starlark.Tuple:
		if kind != table.JSON {
			return o.refuse(v)
		}
		encoded, err := starlark.Call(&starlark.Thread{}, json.Module.Members["encode"], starlark.Tuple{v}, nil)
		if err != nil {
			return fmt.Errorf("output %q: %s", o.Name, err.Error())
		}
		text = append(text, encoded.(starlark.String)...)
	default:
		return o.refuse(v)
	}
	o.text = text
	if err := o.parse(o.vector, text); err != nil {
		return fmt.Errorf("output %q: %s %w", o.Name, batch.Excerpt(string(text)), err)
	}
	return nil
}

func (o *output) refuse(v starlark.Value) error {
	return fmt.Errorf("output %q is %s, and cannot take a value of type %s", o.Name, o.Type, v.Type())
}

// quickly stores the values that need no text, and reports whether v is one.
func (o *output) quickly(v starlark.Value) bool {
	switch kind := o.Type.Kind; v := v.(type) {
	case starlark.NoneType:
		o.vector.Null()
		return true
	case starlark.Int:
		n, ok := v.Int64()
		switch {
		case ok && kind == table.Int64:
			o.vector.Put64(uint64(n))
			return true
		case ok && kind == table.Int32 && n == int64(int32(n)):
			o.vector.Put32(uint32(n))
			return true
		}
	case starlark.Float:
		if kind == table.Float64 {
			o.vector.Put64(math.Float64bits(float64(v)))
			return true
		}
	case decimal:
		if kind == table.Decimal && v.scale <= o.Type.Scale {
			if units, ok := v.quick(o.Type.Scale); ok && max(units, -units) < o.most {
				o.vector.PutDecimal(units>>63, uint64(units))
				return true
			}
		}
	case starlark.String:
		if kind == table.Text && o.Type.Length == 0 && utf8.ValidString(string(v)) {
			o.vector.Data = append(o.vector.Data, v...)
			o.vector.EndString()
			return true
		}
	case starlark.Bool:
		if kind == table.Bool {
			o.vector.Put8(bit(bool(v)))
			return true
		}
	case starlark.Bytes:
		if kind == table.Bytes {
			o.vector.PutString([]byte(v))
			return true
		}
	}
	return false
}

func appendNumber(text []byte, v starlark.Value, to table.Kind) []byte {
	x, isFloat := v.(starlark.Float)
	switch f := float64(x); {
	case !isFloat:
		return append(text, v.String()...)
	case to == table.Float32 && float64(float32(f)) == f:
		return strconv.AppendFloat(text, f, 'g', -1, 32)
	case to.IsExact() && f == math.Trunc(f) && !math.IsInf(f, 0): // the shortest spelling of a large one is another integer
		return big.NewFloat(f).Append(text, 'f', 0)
	}
	return strconv.AppendFloat(text, float64(x), 'g', -1, 64)
}

// appendTime gives a column without a zone the time that t's own clock shows.
func appendTime(text []byte, t time.Time, to table.Kind) []byte {
	if to == table.TimestampTZ {
		t = t.UTC()
	}
	year := t.Year()
	text = t.AppendFormat(fmt.Appendf(text, "%04d", max(year, 1-year)), "-01-02 15:04:05.999999999")
	if to == table.TimestampTZ {
		text = append(text, "+00"...)
	}
	if year < 1 {
		text = append(text, " BC"...)
	}
	return text
}
