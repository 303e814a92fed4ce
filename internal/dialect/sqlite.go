package dialect

import (
	"fmt"
	"strconv"

	"millrace/internal/table"
	"millrace/internal/template"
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
	Kept: func(t table.Type) table.Type {
		switch {
		case t.Kind == table.Uint64:
			return table.DecimalOf(20, 0)
		case t.Kind.IsInteger():
			return table.Of(table.Int64)
		case t.Kind.IsFloat():
			return table.Of(table.Float64)
		}
		t.Length = 0
		return t
	},
	Product: "SQLite",
	Now:     "current_timestamp",
	Rules:   template.Rules{NameQuotes: "\"`["},
	Fence:   "limit -1 offset 0",
	Untyped: func(text string) table.Kind {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil && strconv.FormatInt(n, 10) == text {
			return table.Int64
		}
		if x, err := strconv.ParseFloat(text, 64); err == nil && fraction.MatchString(text) && strconv.FormatFloat(x, 'f', -1, 64) == text {
			return table.Float64
		}
		return table.Text
	},
	Changing:    sqliteChanging,
	NestedLoops: true,
	OneWriter:   true,
	Forms:       sqliteForms,
	Compares:    []table.Kind{table.Bool, table.Int16, table.Int32, table.Int64, table.Decimal, table.Float64, table.Text, table.Date, table.Timestamp},
	Beyond:      []string{beyond, "integer overflow"},
}
