package sqlite

import (
	"slices"
	"strconv"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// affinity is the conversion that SQLite applies to what is stored in a column.
type affinity int

const (
	affinityNone affinity = iota
	affinityText
	// affinityNumeric includes INTEGER affinity, which stores the same.
	affinityNumeric
	affinityReal
)

// mixedType declares a column that keeps values of any storage class.
const mixedType = "ANY_BLOB"

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

// affinityOf applies SQLite's rules, in their order.
func affinityOf(declared string) affinity {
	switch name := strings.ToUpper(declared); {
	case containsAny(name, "INT"):
		return affinityNumeric
	case containsAny(name, "CHAR", "CLOB", "TEXT"):
		return affinityText
	case name == "" || containsAny(name, "BLOB"):
		return affinityNone
	case containsAny(name, "REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these four letters
		return affinityReal
	}
	return affinityNumeric
}

// kindOf gives the kind that a type's name stands for, or "" if only the values can tell.
func kindOf(name string) table.Kind {
	switch name {
	case "", mixedType, "INTERVAL", "POINT": // the last two have INT in them by chance
		return ""
	case "BOOLEAN", "BOOL":
		return table.Bool
	case "DECIMAL", "DECIMAL_BLOB", "NUMERIC", "NUMBER", "DEC":
		return table.Numeric
	case "REAL_BLOB":
		return table.Float64
	case "BYTEA", "BINARY", "VARBINARY":
		return table.Bytes
	case "DATE":
		return table.Date
	case "TIME":
		return table.Time
	case "TIMESTAMP", "DATETIME", "TIMESTAMP WITHOUT TIME ZONE":
		return table.Timestamp
	case "TIMESTAMP_NS":
		return table.TimestampNS
	case "TIMESTAMPTZ", "TIMESTAMP WITH TIME ZONE":
		return table.TimestampTZ
	case "DURATION_TEXT":
		return table.Interval
	case "UUID_TEXT":
		return table.UUID
	case "JSON_TEXT", "JSON":
		return table.JSON
	}
	if strings.Contains(name, "INT") {
		return table.Int64
	}
	return [...]table.Kind{affinityNone: table.Bytes, affinityText: table.Text, affinityReal: table.Float64}[affinityOf(name)]
}

// declaredType gives the type that a declaration promises. Its Kind is "" if it promises none.
// It has no Length, since SQLite enforces none and files do not keep to theirs.
func declaredType(declared string) table.Type {
	name, size, _ := strings.Cut(strings.ToUpper(declared), "(")
	t := table.Type{Kind: kindOf(strings.Join(strings.Fields(name), " "))}
	if t.Kind == table.Numeric {
		first, second, _ := strings.Cut(strings.TrimSuffix(size, ")"), ",")
		precision, _ := strconv.Atoi(strings.TrimSpace(first))
		scale, _ := strconv.Atoi(strings.TrimSpace(second))
		if precision > 0 && precision <= 1000 && scale >= 0 && scale <= precision {
			t = table.DecimalOf(precision, scale)
		}
	}
	t.Native, t.Dialect = spellable(declared), dialect.SQLite.Name
	return t
}

// spellable quotes a declared type that could be read as more than a type, since a file may declare any text.
func spellable(declared string) string {
	name, size, sized := strings.Cut(strings.ToUpper(declared), "(")
	size, closed := strings.CutSuffix(size, ")")
	plain := sized == closed && strings.Trim(size, "0123456789, +-") == "" &&
		strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ ") == ""
	for _, word := range strings.Fields(name) {
		plain = plain && !slices.Contains([]string{"AS", "COLLATE", "DEFAULT", "NOT", "PRIMARY", "REFERENCES", "UNIQUE", "CHECK"}, word)
	}
	if plain {
		return declared
	}
	return dialect.SQLite.Quote(declared)
}

// survey is the set of storage classes seen in a column.
type survey uint8

// wideInteger marks an integer that a double may not hold.
const wideInteger survey = 1

func (s *survey) add(c cell) {
	if c.class() == classNull {
		return
	}
	*s |= 1 << c.class()
	if c.class() == classInteger && (c.integer() > 1<<53 || c.integer() < -1<<53) {
		*s |= wideInteger
	}
}

// narrowest gives the type that holds all that was seen. Its Native keeps each
// value's storage class, and describes an empty column as the same kind.
func (s survey) narrowest() table.Type {
	t := table.Type{Kind: table.Text, Native: mixedType, Dialect: dialect.SQLite.Name}
	switch s {
	case 1 << classInteger, 1<<classInteger | wideInteger:
		t.Kind, t.Native = table.Int64, "INTEGER"
	case 1 << classReal, 1<<classInteger | 1<<classReal:
		t.Kind, t.Native = table.Float64, "REAL_BLOB"
	case 1<<classInteger | 1<<classReal | wideInteger:
		t.Kind, t.Native = table.Numeric, "DECIMAL_BLOB"
	case 1 << classText:
		t.Native = "TEXT"
	case 1 << classBlob:
		t.Kind, t.Native = table.Bytes, "BLOB"
	}
	return t
}
