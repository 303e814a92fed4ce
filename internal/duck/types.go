package duck

import (
	"fmt"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/table"
)

// Dialect is the table.Type.Dialect of types that DuckDB spells.
const Dialect = "duckdb"

type simpleType struct {
	kind table.Kind
	name string
	// native says that the kind alone does not give this type back.
	native bool
}

var simpleTypes = map[api.Type]simpleType{
	api.TypeBoolean:       {table.Bool, "BOOLEAN", false},
	api.TypeTinyInt:       {table.Int8, "TINYINT", false},
	api.TypeSmallInt:      {table.Int16, "SMALLINT", false},
	api.TypeInteger:       {table.Int32, "INTEGER", false},
	api.TypeBigInt:        {table.Int64, "BIGINT", false},
	api.TypeUTinyInt:      {table.Uint8, "UTINYINT", false},
	api.TypeUSmallInt:     {table.Uint16, "USMALLINT", false},
	api.TypeUInteger:      {table.Uint32, "UINTEGER", false},
	api.TypeUBigInt:       {table.Uint64, "UBIGINT", false},
	api.TypeFloat:         {table.Float32, "FLOAT", false},
	api.TypeDouble:        {table.Float64, "DOUBLE", false},
	api.TypeVarchar:       {table.Text, "VARCHAR", false},
	api.TypeBlob:          {table.Bytes, "BLOB", false},
	api.TypeDate:          {table.Date, "DATE", false},
	api.TypeTime:          {table.Time, "TIME", false},
	api.TypeTimestamp:     {table.Timestamp, "TIMESTAMP", false},
	api.TypeTimestampNS:   {table.TimestampNS, "TIMESTAMP_NS", false},
	api.TypeTimestampTZ:   {table.TimestampTZ, "TIMESTAMPTZ", false},
	api.TypeInterval:      {table.Interval, "INTERVAL", false},
	api.TypeUUID:          {table.UUID, "UUID", false},
	api.TypeSQLNull:       {table.Int32, "INTEGER", false},
	api.TypeTimestampS:    {table.Timestamp, "TIMESTAMP_S", true},
	api.TypeTimestampMS:   {table.Timestamp, "TIMESTAMP_MS", true},
	api.TypeHugeInt:       {table.Decimal, "HUGEINT", false},
	api.TypeUHugeInt:      {table.Decimal, "UHUGEINT", false},
	api.TypeBigNum:        {table.Numeric, "BIGNUM", true},
	api.TypeBit:           {table.Other, "BIT", true},
	api.TypeTimeTZ:        {table.Other, "TIMETZ", true},
	api.TypeTimeNS:        {table.Other, "TIME_NS", true},
	api.TypeTimestampTZNS: {table.Other, "TIMESTAMPTZ_NS", true},
	api.TypeGeometry:      {table.Other, "GEOMETRY", true},
	api.TypeVariant:       {table.Nested, "VARIANT", true},
}

// typeOf gives the type of a query's column.
func typeOf(logical api.LogicalType) table.Type {
	id := api.GetTypeId(logical)
	simple, known := simpleTypes[id]
	t := table.Of(simple.kind)
	switch id {
	case api.TypeInvalid, api.TypeAny:
		return table.Of(table.Text)
	case api.TypeDecimal:
		return table.DecimalOf(int(api.DecimalWidth(logical)), int(api.DecimalScale(logical)))
	case api.TypeHugeInt, api.TypeUHugeInt:
		t.Precision = table.MaxPrecision
	case api.TypeVarchar:
		if isJSON(logical) {
			t.Kind = table.JSON
		}
	case api.TypeTimestampS:
		t.Coarse = 6
	case api.TypeTimestampMS:
		t.Coarse = 3
	case api.TypeList, api.TypeArray, api.TypeStruct, api.TypeMap, api.TypeUnion:
		t.Kind = table.Nested
	default:
		if !known {
			t.Kind = table.Other
		}
	}
	if simple.native || !known {
		t.Native, t.Dialect = spell(logical), Dialect
	}
	return t
}

func isHuge(id api.Type) bool { return id == api.TypeHugeInt || id == api.TypeUHugeInt }

func hugeType(id api.Type) table.Type {
	return table.Type{Kind: table.Numeric, Precision: table.MaxPrecision + 1, Native: simpleTypes[id].name, Dialect: Dialect}
}

func isJSON(logical api.LogicalType) bool { return api.LogicalTypeGetAlias(logical) == "JSON" }

// spell writes a type out in full, without the names that one database has given its parts.
func spell(logical api.LogicalType) string {
	part := func(child api.LogicalType) string {
		defer api.DestroyLogicalType(&child)
		return spell(child)
	}
	var members []string
	switch id := api.GetTypeId(logical); id {
	case api.TypeDecimal:
		return fmt.Sprintf("DECIMAL(%d,%d)", api.DecimalWidth(logical), api.DecimalScale(logical))
	case api.TypeList:
		return part(api.ListTypeChildType(logical)) + "[]"
	case api.TypeArray:
		return fmt.Sprintf("%s[%d]", part(api.ArrayTypeChildType(logical)), api.ArrayTypeArraySize(logical))
	case api.TypeMap:
		return fmt.Sprintf("MAP(%s, %s)", part(api.MapTypeKeyType(logical)), part(api.MapTypeValueType(logical)))
	case api.TypeStruct:
		word := "STRUCT("
		for i := range api.StructTypeChildCount(logical) {
			member := part(api.StructTypeChildType(logical, i))
			if name := api.StructTypeChildName(logical, i); name != "" {
				member = enclose(name, `"`) + " " + member
			} else {
				word = "TUPLE("
			}
			members = append(members, member)
		}
		return word + strings.Join(members, ", ") + ")"
	case api.TypeUnion:
		for i := range api.UnionTypeMemberCount(logical) {
			members = append(members, enclose(api.UnionTypeMemberName(logical, i), `"`)+" "+part(api.UnionTypeMemberType(logical, i)))
		}
		return "UNION(" + strings.Join(members, ", ") + ")"
	case api.TypeEnum:
		for i := range api.IdxT(api.EnumDictionarySize(logical)) {
			members = append(members, enclose(api.EnumDictionaryValue(logical, i), "'"))
		}
		return "ENUM(" + strings.Join(members, ", ") + ")"
	default:
		if isJSON(logical) {
			return "JSON"
		}
		if simple, ok := simpleTypes[id]; ok {
			return simple.name
		}
		return "VARCHAR"
	}
}

func enclose(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
