// Package batch carries rows as Arrow record batches: it builds them, reads and writes their
// values as text, and converts them between types exactly or not at all.
package batch

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"millrace/internal/table"
)

// Batch is some rows, with one array for each column, laid out as ArrowType says.
type Batch = arrow.RecordBatch

// Emit receives a batch, which is valid only until Emit returns: its maker reuses the memory.
type Emit func(Batch) error

// A builder is full when it reaches either bound, so memory does not depend on the shape of the rows.
const (
	MaxRows  = 8192
	MaxBytes = 2 << 20
)

// Dates and timestamps spell infinity as these values, and minus infinity as their negatives.
const (
	InfiniteDate      = math.MaxInt32
	InfiniteTimestamp = math.MaxInt64
)

var arrowTypes = map[table.Kind]arrow.DataType{
	table.Bool:        arrow.FixedWidthTypes.Boolean,
	table.Int8:        arrow.PrimitiveTypes.Int8,
	table.Int16:       arrow.PrimitiveTypes.Int16,
	table.Int32:       arrow.PrimitiveTypes.Int32,
	table.Int64:       arrow.PrimitiveTypes.Int64,
	table.Uint8:       arrow.PrimitiveTypes.Uint8,
	table.Uint16:      arrow.PrimitiveTypes.Uint16,
	table.Uint32:      arrow.PrimitiveTypes.Uint32,
	table.Uint64:      arrow.PrimitiveTypes.Uint64,
	table.Float32:     arrow.PrimitiveTypes.Float32,
	table.Float64:     arrow.PrimitiveTypes.Float64,
	table.Bytes:       arrow.BinaryTypes.Binary,
	table.Date:        arrow.FixedWidthTypes.Date32,
	table.Time:        arrow.FixedWidthTypes.Time64us,
	table.Timestamp:   &arrow.TimestampType{Unit: arrow.Microsecond},
	table.TimestampNS: &arrow.TimestampType{Unit: arrow.Nanosecond},
	table.TimestampTZ: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"},
	table.Interval:    arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// ArrowType gives the layout of a type. Text, Numeric (plain digits, NaN or [-]Infinity),
// UUID (lower case, with dashes), JSON, Nested (as JSON) and Other are all UTF-8 strings.
func ArrowType(t table.Type) arrow.DataType {
	if t.Kind == table.Decimal {
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	}
	if a, ok := arrowTypes[t.Kind]; ok {
		return a
	}
	return arrow.BinaryTypes.String
}

// Schema gives the schema of batches that hold these columns.
func Schema(columns []table.Column) *arrow.Schema {
	fields := make([]arrow.Field, len(columns))
	for i, c := range columns {
		fields[i] = arrow.Field{Name: c.Name, Type: ArrowType(c.Type), Nullable: true}
	}
	return arrow.NewSchema(fields, nil)
}
