package dialect

import (
	"fmt"

	"millrace/internal/table"
)

// SQLiteDigits is the most digits of a decimal that survive SQLite's floating-point storage.
const SQLiteDigits = 15

// SQLite is SQLite's dialect. A declared type decides how SQLite converts what is stored, so each
// is spelt to convert nothing: TEXT in a name keeps text as text, and BLOB keeps any value as it is.
var SQLite = &Dialect{
	Name:      "sqlite",
	NameQuote: `"`,
	Parameter: "?%d",
	Types: map[table.Kind]string{
		table.Bool: "BOOLEAN", table.Int8: "INTEGER", table.Int16: "INTEGER", table.Int32: "INTEGER", table.Int64: "INTEGER",
		table.Uint8: "INTEGER", table.Uint16: "INTEGER", table.Uint32: "INTEGER", table.Uint64: "DECIMAL_BLOB(20,0)",
		table.Float32: "REAL", table.Float64: "REAL", table.Numeric: "DECIMAL_BLOB",
		table.Text: "TEXT", table.Bytes: "BLOB", table.Date: "DATE", table.Time: "TIME",
		table.Timestamp: "TIMESTAMP", table.TimestampNS: "TIMESTAMP_NS", table.TimestampTZ: "TIMESTAMPTZ",
		table.Interval: "DURATION_TEXT", table.UUID: "UUID_TEXT", table.JSON: "JSON_TEXT", table.Nested: "JSON_TEXT", table.Other: "TEXT",
	},
	Sized: func(t table.Type) string {
		switch {
		case t.Precision > SQLiteDigits:
			return fmt.Sprintf("DECIMAL_BLOB(%d,%d)", t.Precision, t.Scale)
		case t.Precision > 0:
			return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
		case t.Kind == table.Text && t.Length > 0:
			return fmt.Sprintf("VARCHAR(%d)", t.Length)
		}
		return ""
	},
}
