package parquet

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"millrace/internal/table"
)

func schemaOf(columns []table.Column) (*schema.Schema, error) {
	fields := make(schema.FieldList, len(columns))
	for i, c := range columns {
		repetition, length := parquet.Repetitions.Optional, -1
		if c.NotNull {
			repetition = parquet.Repetitions.Required
		}
		physical, logical := storage(c.Type)
		if physical == parquet.Types.FixedLenByteArray {
			length = fixedLength
		}
		var err error
		if fields[i], err = schema.NewPrimitiveNodeLogical(c.Name, repetition, logical, physical, length, -1); err != nil {
			return nil, err
		}
	}
	root, err := schema.NewGroupNode("schema", parquet.Repetitions.Required, fields, -1)
	if err != nil {
		return nil, err
	}
	return schema.NewSchema(root), nil
}

// fixedLength is the bytes of a UUID or of a large decimal.
const fixedLength = 16

// storage says how a type is kept. An interval is text, since Parquet's own has no sign and no microseconds.
func storage(t table.Type) (parquet.Type, schema.LogicalType) {
	types, plain := parquet.Types, schema.NoLogicalType{}
	switch t.Kind {
	case table.Bool:
		return types.Boolean, plain
	case table.Int8, table.Uint8:
		return types.Int32, schema.NewIntLogicalType(8, t.Kind == table.Int8)
	case table.Int16, table.Uint16:
		return types.Int32, schema.NewIntLogicalType(16, t.Kind == table.Int16)
	case table.Int32, table.Uint32:
		return types.Int32, schema.NewIntLogicalType(32, t.Kind == table.Int32)
	case table.Int64, table.Uint64:
		return types.Int64, schema.NewIntLogicalType(64, t.Kind == table.Int64)
	case table.Float32:
		return types.Float, plain
	case table.Float64:
		return types.Double, plain
	case table.Decimal:
		logical := schema.NewDecimalLogicalType(int32(t.Precision), int32(t.Scale))
		if t.Precision <= 9 {
			return types.Int32, logical
		} else if t.Precision <= 18 {
			return types.Int64, logical
		}
		return types.FixedLenByteArray, logical
	case table.Date:
		return types.Int32, schema.DateLogicalType{}
	case table.Time:
		return types.Int64, schema.NewTimeLogicalType(false, schema.TimeUnitMicros)
	case table.Timestamp, table.TimestampTZ:
		return types.Int64, schema.NewTimestampLogicalType(t.Kind == table.TimestampTZ, schema.TimeUnitMicros)
	case table.TimestampNS:
		return types.Int64, schema.NewTimestampLogicalType(false, schema.TimeUnitNanos)
	case table.UUID:
		return types.FixedLenByteArray, schema.UUIDLogicalType{}
	case table.Bytes:
		return types.ByteArray, plain
	case table.JSON, table.Nested:
		return types.ByteArray, schema.JSONLogicalType{}
	}
	return types.ByteArray, schema.StringLogicalType{}
}
