package dialect

import (
	"millrace/internal/table"
	"millrace/internal/template"
)

// DuckDB is the dialect of DuckDB files and of the embedded engine.
var DuckDB = &Dialect{
	Name:      "duckdb",
	NameQuote: `"`,
	Parameter: "$%d",
	Types: map[table.Kind]string{
		table.Bool: "boolean", table.Int8: "tinyint", table.Int16: "smallint", table.Int32: "integer", table.Int64: "bigint",
		table.Uint8: "utinyint", table.Uint16: "usmallint", table.Uint32: "uinteger", table.Uint64: "ubigint",
		table.Float32: "float", table.Float64: "double", table.Numeric: "varchar",
		table.Text: "varchar", table.Bytes: "blob", table.Date: "date", table.Time: "time",
		table.Timestamp: "timestamp", table.TimestampNS: "timestamp_ns", table.TimestampTZ: "timestamptz",
		table.Interval: "interval", table.UUID: "uuid", table.JSON: "json", table.Nested: "json", table.Other: "varchar",
	},
	Sized: func(t table.Type) string {
		if t.Kind == table.Decimal {
			return t.String()
		}
		return ""
	},
	Kept: func(t table.Type) table.Type {
		if t.Kind == table.Numeric {
			return table.Of(table.Text)
		}
		t.Length = 0
		return t
	},
	Product:    "DuckDB",
	Now:        "current_timestamp",
	Rules:      template.Rules{NameQuotes: `"`, EStrings: true, DollarQuotes: true, NestedComments: true},
	FindSchema: "select 1 from duckdb_schemas() where database_name = current_database() and lower(schema_name) = lower(%s)",
	Untyped: func(text string) table.Kind {
		if fraction.MatchString(text) {
			return table.Decimal
		}
		return table.Text
	},
	Changing: duckdbChanging,
	Fence:    "offset 0",
}
