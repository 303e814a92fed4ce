package sqlite

import (
	"fmt"
	"math"
	"strconv"

	"millrace/internal/batch"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// exactBelow bounds the whole numbers whose digits all survive a double, wherever the point is put.
const exactBelow = 1e15

// decoder appends cells to a vector. What has no short cut goes through its text, which package batch judges.
type decoder struct {
	vector *batch.Vector
	kind   table.Kind
	parse  batch.Parser
	text   []byte
	// A decimal's short cut multiplies by unit, and takes results below limit.
	unit, limit float64
}

func newDecoder(v *batch.Vector) decoder {
	d := decoder{vector: v, kind: v.Type.Kind, parse: batch.Parse(v.Type), unit: math.Pow10(v.Type.Scale)}
	if d.kind == table.Decimal && v.Type.Scale <= dialect.SQLiteDigits {
		d.limit = min(math.Pow10(v.Type.Precision), exactBelow)
	}
	return d
}

func (d *decoder) decode(c cell) error {
	switch c.class() {
	case classInteger:
		return d.integer(c)
	case classReal:
		return d.real(c)
	case classNull:
		d.vector.Null()
		return nil
	case classText:
		if d.kind == table.Bytes {
			return d.wrongClass("text")
		}
		return d.parse(d.vector, c.bytes())
	}
	if t := d.vector.Type; d.kind == table.Bytes && t.Length == 0 {
		d.vector.PutString(c.bytes())
		return nil
	} else if d.kind != table.Bytes && t.Native != mixedType {
		return d.wrongClass("a blob")
	}
	return d.spelt(c)
}

func (d *decoder) wrongClass(class string) error {
	return fmt.Errorf("is stored as %s, which is not a valid %s", class, d.vector.Type)
}

func (d *decoder) spelt(c cell) error {
	if d.kind == table.Bytes && c.class() != classBlob {
		return d.wrongClass("a number")
	}
	d.text = c.spell(d.text[:0])
	return d.parse(d.vector, d.text)
}

// decimal appends x if it is the double nearest to a value of the type with at most 15 digits.
func (d *decoder) decimal(x float64) bool {
	scaled := math.RoundToEven(x * d.unit)
	if !(math.Abs(scaled) < d.limit && scaled/d.unit == x) {
		return false
	}
	d.vector.PutDecimal(int64(scaled)>>63, uint64(int64(scaled)))
	return true
}

func (d *decoder) integer(c cell) error {
	switch x := c.integer(); {
	case d.kind == table.Int64:
		d.vector.Put64(uint64(x))
	case d.decimal(float64(x)):
	case d.kind == table.Float64:
		if f := float64(x); f >= 1<<63 || int64(f) != x {
			return fmt.Errorf("does not fit %s without rounding", d.kind)
		}
		d.vector.Put64(math.Float64bits(float64(x)))
	default:
		return d.spelt(c)
	}
	return nil
}

func (d *decoder) real(c cell) error {
	x := c.real()
	switch {
	case d.decimal(x):
		return nil
	case d.kind == table.Float64:
		d.vector.Put64(math.Float64bits(x))
		return nil
	case d.kind.IsInteger() && x == math.Trunc(x):
		// The shortest spelling of a large whole double is a different integer.
		return d.parse(d.vector, strconv.AppendFloat(d.text[:0], x, 'f', 0, 64))
	}
	err := d.spelt(c)
	// Arithmetic leaves noise past the 15th digit. It is dropped only where that digit lies beyond the scale.
	if err != nil && d.vector.Type.Precision > 0 && math.Abs(x)*d.unit < exactBelow/10 {
		return d.parse(d.vector, strconv.AppendFloat(d.text[:0], x, 'e', dialect.SQLiteDigits-1, 64))
	}
	return err
}
