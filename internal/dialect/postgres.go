package dialect

import (
	"fmt"
	"regexp"

	"millrace/internal/table"
	"millrace/internal/template"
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
	Kept: func(t table.Type) table.Type {
		switch t.Kind {
		case table.Int8, table.Uint8:
			return table.Of(table.Int16)
		case table.Uint16:
			return table.Of(table.Int32)
		case table.Uint32:
			return table.Of(table.Int64)
		case table.Uint64:
			return table.DecimalOf(20, 0)
		case table.TimestampNS:
			return table.Of(table.Timestamp)
		case table.Bytes:
			return table.Of(table.Bytes)
		}
		return t
	},
	Product:    "PostgreSQL",
	Now:        "current_timestamp",
	Rules:      template.Rules{NameQuotes: `"`, EStrings: true, DollarQuotes: true, NestedComments: true},
	Unlogged:   "unlogged ",
	Bending:    regexp.MustCompile(`^(numeric\(\d+,-|interval.)`),
	Changing:   postgresChanging,
	Parallel:   "create temporary table %s on commit drop as\n%s",
	Analyze:    "analyze %s",
	KeyLater:   true,
	Overriding: " overriding system value",
	FindSchema: "select 1 from pg_catalog.pg_namespace where nspname = %s",
	Fence:      "offset 0",
	Forms:      postgresForms,
	Compares: []table.Kind{
		table.Bool, table.Int16, table.Int32, table.Int64, table.Decimal, table.Float32, table.Float64, table.Text, table.Bytes,
		table.Date, table.Time, table.Timestamp, table.TimestampTZ, table.Interval, table.UUID,
	},
	Bytewise: `"C"`,
	Beyond:   []string{beyond, "integer out of range", "int out of range", "value out of range: "},
}
