package batch

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

// Converter gives batches other types, exactly or not at all. It serves one goroutine.
type Converter struct {
	schema  *arrow.Schema
	columns []conversion
	arrays  []arrow.Array
	text    []byte
}

type conversion struct {
	from table.Type
	to   table.Column
	// vector is nil for a column that passes through untouched.
	vector *Vector
	parse  Parser
}

// NewConverter converts each of from to the column at the same position in to.
func NewConverter(from, to []table.Column) *Converter {
	c := &Converter{schema: Schema(to), columns: make([]conversion, len(to)), arrays: make([]arrow.Array, len(to))}
	for i, column := range to {
		f, t := from[i].Type, column.Type
		c.columns[i] = conversion{from: f, to: column}
		if f == t || t.Holds(f) && arrow.TypeEqual(ArrowType(f), ArrowType(t)) {
			continue
		}
		c.columns[i].vector, c.columns[i].parse = NewVector(t), Parse(t)
		if t.Kind == table.Bytes {
			c.columns[i].parse = parseRaw(t, reasonsFor(t))
		}
	}
	return c
}

// Convert gives the rows of b in the new types, valid until the next call and no longer than b.
// A value that would change, or NULL for a NotNull column, is a *Misfit.
func (c *Converter) Convert(b Batch) (Batch, error) {
	for i := range c.columns {
		column, a := &c.columns[i], b.Column(i)
		if column.to.NotNull && a.NullN() > 0 {
			row := 0
			for a.IsValid(row) {
				row++
			}
			return nil, &Misfit{Column: column.to.Name, Value: "NULL", Reason: "is not allowed: the column is NOT NULL", Row: row}
		}
		if column.vector != nil {
			if err := c.fill(column, a); err != nil {
				return nil, err
			}
			a = column.vector.Array()
		}
		c.arrays[i] = a
	}
	return array.NewRecordBatch(c.schema, c.arrays, b.NumRows()), nil
}

func (c *Converter) fill(column *conversion, a arrow.Array) error {
	v, nulls := column.vector, a.NullN() > 0
	v.Reset()
	quick, format := shortcut(a, column.from, v), spelling(a, column.from, v.Type)
	for row := range a.Len() {
		if nulls && a.IsNull(row) {
			v.Null()
			continue
		}
		if quick != nil && quick(row) {
			continue
		}
		c.text = format(c.text[:0], row)
		err := column.parse(v, c.text)
		if err != nil && column.from.Padded {
			err = column.parse(v, bytes.TrimRight(c.text, " "))
		}
		if err != nil {
			return &Misfit{Column: column.to.Name, Value: string(c.text), Reason: err.Error(), Row: row}
		}
	}
	return nil
}

// spelling is Format, but for the pairs of types where the canonical text would say something else.
func spelling(a arrow.Array, from, to table.Type) Formatter {
	format := Format(a, from)
	switch {
	case from.Kind == table.Bytes:
		values := a.(*array.Binary)
		return func(dst []byte, row int) []byte { return append(dst, values.Value(row)...) }
	case from.Kind == table.Bool && to.Kind.IsNumber():
		values := a.(*array.Boolean)
		return func(dst []byte, row int) []byte {
			if values.Value(row) {
				return append(dst, '1')
			}
			return append(dst, '0')
		}
	case from.Kind.IsFloat() && to.Kind.IsExact():
		// The shortest spelling of a large whole float is a different integer.
		value := floats(a)
		return func(dst []byte, row int) []byte {
			if x := value(row); x == math.Trunc(x) && math.Abs(x) <= 1<<64 {
				return strconv.AppendFloat(dst, x, 'f', 0, 64)
			}
			return format(dst, row)
		}
	}
	return format
}
