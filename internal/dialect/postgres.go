package dialect

import (
	"fmt"

	"millrace/internal/table"
)

// Postgres is PostgreSQL's dialect.
var Postgres = &Dialect{
	Name:      "postgres",
	NameQuote: `"`,
	MaxName:   63,
	Parameter: "$%d",
	Types: map[table.Kind]string{
		table.Bool: "boolean", table.Int8: "smallint", table.Int16: "smallint", table.Int32: "integer", table.Int64: "bigint",
		table.Uint8: "smallint", table.Uint16: "integer", table.Uint32: "bigint", table.Uint64: "numeric(20,0)",
		table.Float32: "real", table.Float64: "double precision", table.Decimal: "numeric", table.Numeric: "numeric",
		table.Text: "text", table.Bytes: "bytea", table.Date: "date", table.Time: "time",
		table.Timestamp: "timestamp", table.TimestampNS: "timestamp", table.TimestampTZ: "timestamptz",
		table.Interval: "interval", table.UUID: "uuid", table.JSON: "json", table.Nested: "json", table.Other: "text",
	},
	Sized: func(t table.Type) string {
		const mostDigits, longestVarchar = 1000, 10 << 20
		switch {
		case t.Precision > 0 && t.Precision <= mostDigits:
			return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
		case t.Kind == table.Text && t.Length > 0 && t.Length <= longestVarchar:
			return fmt.Sprintf("varchar(%d)", t.Length)
		}
		return ""
	},
}
