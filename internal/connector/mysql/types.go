package mysql

import (
	"cmp"
	"regexp"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

const mostDigits, mostPlaces = 65, 30

// integers gives the signed and the unsigned kind of each integer type.
var integers = map[string][2]table.Kind{
	"tinyint": {table.Int8, table.Uint8}, "smallint": {table.Int16, table.Uint16}, "mediumint": {table.Int32, table.Int32},
	"int": {table.Int32, table.Uint32}, "bigint": {table.Int64, table.Uint64}, "year": {table.Int16, table.Int16},
}

// TIME runs from -838 to 838 hours, so only an interval holds it. Shapes are their SRID and WKB.
var kinds = map[string]table.Kind{
	"float": table.Float32, "double": table.Float64, "date": table.Date, "datetime": table.Timestamp, "timestamp": table.TimestampTZ,
	"time": table.Interval, "json": table.JSON, "uuid": table.UUID,
	"char": table.Text, "varchar": table.Text, "enum": table.Text, "set": table.Text,
	"tinytext": table.Text, "text": table.Text, "mediumtext": table.Text, "longtext": table.Text,
	"binary": table.Bytes, "varbinary": table.Bytes, "vector": table.Bytes,
	"tinyblob": table.Bytes, "blob": table.Bytes, "mediumblob": table.Bytes, "longblob": table.Bytes,
	"geometry": table.Bytes, "point": table.Bytes, "linestring": table.Bytes, "polygon": table.Bytes, "multipoint": table.Bytes,
	"multilinestring": table.Bytes, "multipolygon": table.Bytes, "geometrycollection": table.Bytes, "geomcollection": table.Bytes,
}

// mariaJSON is MariaDB's json, which keeps its text as MySQL's would not.
var mariaJSON = table.Type{Kind: table.JSON, Native: "/*M! json*/ /*!80000 longtext character set utf8mb4*/", Dialect: sqlOf.Name}

var declaration = regexp.MustCompile(`^(\w*)(?:\((\d+)(?:,(\d+))?\))?`)

// parts takes a declaration such as decimal(9,2) apart. A number that is left out is -1.
func parts(native string) (base string, size, scale int) {
	m := declaration.FindStringSubmatch(native)
	return m[1], int(number(cmp.Or(m[2], "-1"))), int(number(cmp.Or(m[3], "-1")))
}

// declared gives a column's type from the catalog, spelt so that both servers take it.
func declared(native, charset, collation string) (t table.Type, collated bool) {
	base, size, scale := parts(native)
	t.Kind = cmp.Or(kinds[base], table.Other)
	switch base {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		if t.Kind = integers[base][0]; strings.Contains(native, "unsigned") {
			t.Kind = integers[base][1]
		}
	case "bit":
		t.Kind = bitKind(size)
	case "decimal":
		t = table.DecimalOf(size, scale)
	case "char", "varchar", "binary", "varbinary":
		t.Length, t.Padded = size, base == "char" && size > 0
	case "datetime", "timestamp", "time":
		t.Coarse = 6 - max(size, 0)
	case "uuid":
		native = "/*M! uuid*/ /*!80000 char(36)*/"
	case "inet4", "inet6":
		native = "/*M! " + base + "*/ /*!80000 varchar(45)*/"
	case "geomcollection":
		native = "geometrycollection"
	}
	if t.Kind == table.Text {
		clause := collate(charset, collation)
		// An ENUM or a SET is sorted by its positions.
		native, collated = native+clause, clause != dialect.MySQLBytewise || base == "enum" || base == "set"
	}
	t.Native, t.Dialect = native, sqlOf.Name
	return t, collated
}

// collate declares a collation. Where only one server has it, the other gets a binary one, which keeps values distinct.
func collate(charset, collation string) string {
	clause := " character set " + charset
	switch {
	case collation == "utf8mb4_nopad_bin" || collation == "utf8mb4_0900_bin":
		return dialect.MySQLBytewise
	case strings.Contains(collation, "_0900_"):
		return clause + " /*M! collate utf8mb4_nopad_bin*/ /*!80000 collate " + collation + "*/"
	case strings.Contains(collation, "_nopad_") || strings.Contains(collation, "_uca1400_"):
		return clause + " /*M! collate " + collation + "*/ /*!80000 collate " + strings.Replace(charset+"_bin", "mb4_", "mb4_0900_", 1) + "*/"
	}
	return clause + " collate " + collation
}

func bitKind(bits int) table.Kind {
	switch {
	case bits < 16:
		return table.Int16
	case bits < 32:
		return table.Int32
	case bits < 64:
		return table.Int64
	}
	return table.Uint64
}

var fieldTypes = map[byte]string{
	proto.MYSQL_TYPE_TINY: "tinyint", proto.MYSQL_TYPE_SHORT: "smallint", proto.MYSQL_TYPE_INT24: "mediumint", proto.MYSQL_TYPE_LONG: "int",
	proto.MYSQL_TYPE_LONGLONG: "bigint", proto.MYSQL_TYPE_YEAR: "year", proto.MYSQL_TYPE_FLOAT: "float", proto.MYSQL_TYPE_DOUBLE: "double",
	proto.MYSQL_TYPE_DATE: "date", proto.MYSQL_TYPE_DATETIME: "datetime", proto.MYSQL_TYPE_TIMESTAMP: "timestamp", proto.MYSQL_TYPE_TIME: "time",
	proto.MYSQL_TYPE_JSON: "json",
}

// typeOf gives the type of a result's column.
func typeOf(f field) table.Type {
	base := fieldTypes[f.kind]
	switch {
	case integers[base][0] != "" && f.unsigned():
		return table.Of(integers[base][1])
	case integers[base][0] != "":
		return table.Of(integers[base][0])
	case base == "datetime" || base == "timestamp" || base == "time":
		return table.Type{Kind: kinds[base], Coarse: max(6-int(f.decimals), 0)}
	case base != "":
		return table.Of(kinds[base])
	case f.kind == proto.MYSQL_TYPE_BIT:
		return table.Of(bitKind(f.length))
	case f.kind == proto.MYSQL_TYPE_NEWDECIMAL || f.kind == proto.MYSQL_TYPE_DECIMAL:
		digits := f.length - min(int(f.decimals), 1)
		if !f.unsigned() {
			digits--
		}
		return table.DecimalOf(min(max(digits, int(f.decimals), 1), mostDigits), int(f.decimals))
	case f.binary && f.kind != proto.MYSQL_TYPE_NULL:
		return table.Of(table.Bytes)
	}
	return table.Of(table.Text)
}
