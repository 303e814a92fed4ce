package dialect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/table"
	"millrace/internal/template"
)

// MySQLBytewise declares text that is compared by its bytes, trailing blanks included.
// The two servers have different names for that, and each runs only its own comment.
const MySQLBytewise = " character set utf8mb4 /*M! collate utf8mb4_nopad_bin*/ /*!80017 collate utf8mb4_0900_bin*/"

// MySQLSorted is the most characters by which the driver's sessions are sure to sort text.
const MySQLSorted = 1000

const (
	mysqlText                 = "longtext" + MySQLBytewise
	mysqlDigits, mysqlPlaces  = 65, 30
	mysqlUUID, mysqlInterval  = 36, 64
	mysqlRow, mysqlKey        = 65000, 3072 // bytes, the first less room for NULL flags
	mysqlPage, mysqlOffPage   = 8000, 41    // bytes of a row in its page, and the most that a long value takes of them
	mysqlShort, mysqlUTF8Wide = 255, 4
)

// MySQL is the dialect of MySQL and MariaDB. JSON is kept as text, since MySQL's own type rewrites it.
var MySQL = &Dialect{
	Name:      "mysql",
	NameQuote: "`",
	MaxName:   64,
	// The driver turns these into the server's unnumbered marks.
	Parameter: ":p%d",
	Types: map[table.Kind]string{
		table.Bool: "boolean", table.Int8: "tinyint", table.Int16: "smallint", table.Int32: "int", table.Int64: "bigint",
		table.Uint8: "tinyint unsigned", table.Uint16: "smallint unsigned", table.Uint32: "int unsigned", table.Uint64: "bigint unsigned",
		table.Float32: "float", table.Float64: "double", table.Decimal: mysqlVarchar(table.MaxPrecision + 3), table.Numeric: mysqlText,
		table.Text: mysqlText, table.Bytes: "longblob", table.Date: "date", table.Time: "time(6)",
		table.Timestamp: "datetime(6)", table.TimestampNS: "datetime(6)", table.TimestampTZ: "datetime(6)",
		table.Interval: mysqlVarchar(mysqlInterval), table.UUID: mysqlVarchar(mysqlUUID),
		table.JSON: mysqlText, table.Nested: mysqlText, table.Other: mysqlText,
	},
	Sized: func(t table.Type) string {
		switch t = mysqlKept(t); {
		case t.Precision > 0:
			return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
		case t.Kind == table.Text && t.Length > 0:
			return mysqlVarchar(t.Length)
		case t.Kind == table.Bytes && t.Length > 0:
			return fmt.Sprintf("varbinary(%d)", t.Length)
		}
		return ""
	},
	Kept:             mysqlKept,
	Bending:          regexp.MustCompile(`^(enum|set|json|binary|year|bit|time\b|(float|double)\(\d+,)`),
	Arrange:          mysqlArrange,
	Product:          "MySQL",
	Now:              "current_timestamp(6)",
	Rules:            template.Rules{NameQuotes: "`", Backslash: true, HashComments: true, SpacedDashes: true},
	DDLCommits:       true,
	SchemaIsDatabase: true,
	Changing:         mysqlChanging,
	UpdateJoins:      true,
	IndexPart:        mysqlIndexPart,
	FindSchema:       "select 1 from information_schema.schemata where schema_name = %s",
	Fence:            "limit 9223372036854775807",
	NestedLoops:      true,
	Lacks:            Clauses{NullsOrder: true, Filter: true, FullJoin: true, Values: true, Having: true},
	Forms:            mysqlForms,
	Compares: []table.Kind{
		table.Bool, table.Int8, table.Int16, table.Int32, table.Int64, table.Uint8, table.Uint16, table.Uint32, table.Uint64,
		table.Decimal, table.Float64, table.Text, table.Date, table.Timestamp, table.TimestampTZ,
	},
	Beyond: []string{beyond, "value is out of range in"},
}

func mysqlVarchar(length int) string { return fmt.Sprintf("varchar(%d)", length) + MySQLBytewise }

// mysqlIndexPart indexes only the start of a long string, which serves to find rows by.
func mysqlIndexPart(quoted string, t table.Type) string {
	const start = 100
	kept := mysqlKept(t)
	if (kept.Kind == table.Text || kept.Kind == table.Bytes) && (kept.Length == 0 || kept.Length > start) && !strings.HasPrefix(t.Native, "enum") && !strings.HasPrefix(t.Native, "set") {
		return fmt.Sprintf("%s(%d)", quoted, start)
	}
	return quoted
}

func mysqlKept(t table.Type) table.Type {
	text := func(length int) table.Type { return table.Type{Kind: table.Text, Length: length} }
	switch k := t.Kind; {
	case k == table.Bool:
		return table.Of(table.Int8)
	case k == table.TimestampNS || k == table.TimestampTZ:
		return table.Of(table.Timestamp)
	case k == table.Time:
		return table.Of(table.Interval)
	case k == table.UUID:
		return text(mysqlUUID)
	case k == table.Interval:
		return text(mysqlInterval)
	case k == table.Decimal && t.Scale > mysqlPlaces:
		return text(table.MaxPrecision + 3)
	case k == table.JSON, k == table.Numeric && (t.Precision == 0 || t.Precision > mysqlDigits || t.Scale > mysqlPlaces):
		return text(0)
	case k == table.Text && t.Length*mysqlUTF8Wide > mysqlRow, k == table.Bytes && t.Length > mysqlRow:
		return table.Of(k)
	}
	return t
}

// mysqlBytes gives the most bytes of a value of a kept type, or 0 where there is no bound.
func mysqlBytes(t table.Type) int {
	switch t.Kind {
	case table.Text:
		return t.Length * mysqlUTF8Wide
	case table.Bytes:
		return t.Length
	case table.Other, table.Nested:
		return 0
	}
	return max(8, t.Precision/2+2)
}

// mysqlArrange bounds the strings of the key, which share its bytes, and then
// takes the bound off the longest other strings until a row fits.
func mysqlArrange(columns []table.Column, key []string) {
	var long, loose []int
	size := make([]int, len(columns))
	room, row, page := mysqlKey, 0, 0
	inPage := func(n int) int {
		if n == 0 || n > mysqlShort {
			return mysqlOffPage
		}
		return n + 1
	}
	for i, c := range columns {
		kept := mysqlKept(c.Type)
		size[i] = mysqlBytes(kept)
		foreign := c.Type.Dialect != "mysql"
		switch keyed := slices.Contains(key, c.Name); {
		case !foreign && (!keyed || !mysqlUnbounded.MatchString(c.Type.Native)):
			// Its own table held it, perhaps in a narrower character set.
			if keyed {
				room -= size[i]
			}
			size[i] = min(size[i], cmp.Or(kept.Length, size[i]))
		case keyed && (size[i] == 0 || size[i] > mysqlKey/len(key)):
			long = append(long, i)
			continue
		case keyed:
			room -= size[i]
		case kept.Length > 0:
			loose = append(loose, i)
		}
		row, page = row+cmp.Or(size[i], 10)+2, page+inPage(size[i])
	}
	for _, i := range long {
		share := max(room/len(long), mysqlUTF8Wide)
		if t := mysqlKept(columns[i].Type); size[i] == 0 || size[i] > share {
			if columns[i].Type = (table.Type{Kind: table.Text, Length: share / mysqlUTF8Wide}); t.Kind == table.Bytes {
				columns[i].Type = table.Type{Kind: table.Bytes, Length: share}
			}
		}
		row, page = row+share, page+share
	}
	slices.SortStableFunc(loose, func(a, b int) int { return size[b] - size[a] })
	for _, i := range loose {
		if saved := inPage(size[i]) - mysqlOffPage; row > mysqlRow || page > mysqlPage && saved > 0 {
			columns[i].Type = table.Of(mysqlKept(columns[i].Type).Kind)
			row, page = row-size[i]+10, page-saved
		}
	}
}
