package table

import "fmt"

// Kind is a family of values that every connector can carry. Its text is stored in scenarios.
type Kind string

// The kinds. Package batch says how each travels.
const (
	Bool    Kind = "boolean"
	Int8    Kind = "tinyint"
	Int16   Kind = "smallint"
	Int32   Kind = "integer"
	Int64   Kind = "bigint"
	Uint8   Kind = "utinyint"
	Uint16  Kind = "usmallint"
	Uint32  Kind = "uinteger"
	Uint64  Kind = "ubigint"
	Float32 Kind = "float"
	Float64 Kind = "double"
	// Decimal has a Precision of at most MaxPrecision, and a Scale from 0 to Precision.
	Decimal Kind = "decimal"
	// Numeric is an exact number that Decimal cannot hold. Precision is 0 when it has no declared bound.
	Numeric     Kind = "numeric"
	Text        Kind = "text"
	Bytes       Kind = "blob"
	Date        Kind = "date"
	Time        Kind = "time"
	Timestamp   Kind = "timestamp"
	TimestampNS Kind = "timestamp_ns"
	TimestampTZ Kind = "timestamptz"
	Interval    Kind = "interval"
	UUID        Kind = "uuid"
	JSON        Kind = "json"
	// Nested is a list, struct or map of DuckDB or Parquet. Other databases get it as JSON.
	Nested Kind = "nested"
	// Other is a type that only its own database knows. Other databases get its text.
	Other Kind = "other"
)

// MaxPrecision is the most digits that a Decimal has.
const MaxPrecision = 38

// Type says which values a column holds. It is comparable.
type Type struct {
	Kind      Kind `json:"kind"`
	Precision int  `json:"precision,omitempty"`
	Scale     int  `json:"scale,omitempty"`
	// Length is the most characters of a Text, or bytes of a Bytes; 0 is no limit.
	Length int `json:"length,omitempty"`
	// Padded marks Text that its database fills to Length with blanks that mean nothing.
	Padded bool `json:"padded,omitempty"`
	// Coarse is how many of the six digits of a second's fraction a time or timestamp lacks.
	Coarse int `json:"coarse,omitempty"`
	// Native is the type as the Dialect that declared it spells it, so that a like database gets
	// the same type. Both are empty for an inferred or computed type that Kind describes in full.
	Native  string `json:"native,omitempty"`
	Dialect string `json:"dialect,omitempty"`
}

// Of gives the plain type of a kind.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf gives the exact type with these digits: a Decimal where one can hold them.
func DecimalOf(precision, scale int) Type {
	if precision > MaxPrecision {
		return Type{Kind: Numeric, Precision: precision, Scale: scale}
	}
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// Portable gives t without its database's own spelling.
func (t Type) Portable() Type {
	t.Native, t.Dialect = "", ""
	return t
}

func (t Type) String() string {
	switch {
	case t.Kind == Other || t.Kind == Nested:
		return t.Native
	case t.Precision > 0:
		return fmt.Sprintf("%s(%d,%d)", t.Kind, t.Precision, t.Scale)
	case t.Kind == Text && t.Padded:
		return fmt.Sprintf("char(%d)", t.Length)
	case t.Kind == Text && t.Length > 0:
		return fmt.Sprintf("varchar(%d)", t.Length)
	case t.Length > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, t.Length)
	case t.Coarse > 0:
		return fmt.Sprintf("%s(%d)", t.Kind, 6-t.Coarse)
	}
	return string(t.Kind)
}

// integer describes an integer kind: its bits of magnitude, the digits of its largest value, and its sign.
type integer struct {
	bits, digits int
	signed       bool
}

var integers = map[Kind]integer{
	Int8: {7, 3, true}, Int16: {15, 5, true}, Int32: {31, 10, true}, Int64: {63, 19, true},
	Uint8: {8, 3, false}, Uint16: {16, 5, false}, Uint32: {32, 10, false}, Uint64: {64, 20, false},
}

// IsInteger reports whether k is an integer of fixed width.
func (k Kind) IsInteger() bool { return integers[k].bits > 0 }

// IsFloat reports whether k is a binary floating-point number.
func (k Kind) IsFloat() bool { return k == Float32 || k == Float64 }

// IsExact reports whether k is an integer or a decimal number.
func (k Kind) IsExact() bool { return k.IsInteger() || k == Decimal || k == Numeric }

// IsNumber reports whether k is any kind of number.
func (k Kind) IsNumber() bool { return k.IsExact() || k.IsFloat() }

// IsMoment reports whether k is a date or a timestamp.
func (k Kind) IsMoment() bool {
	return k == Date || k == Timestamp || k == TimestampNS || k == TimestampTZ
}

// Holds reports whether every value of type u is also a value of t, so that a database may assign it unchecked.
func (t Type) Holds(u Type) bool {
	to, from := integers[t.Kind], integers[u.Kind]
	switch {
	case t.Kind == Other || t.Kind == Nested:
		return t == u
	case t.Kind.IsInteger():
		return u.Kind.IsInteger() && to.bits >= from.bits && (to.signed || !from.signed)
	case t.Kind == Numeric && t.Precision == 0:
		return u.Kind.IsExact()
	case t.Kind.IsExact() && u.Kind.IsInteger():
		return t.Precision-t.Scale >= from.digits
	case t.Kind.IsExact():
		return u.Kind.IsExact() && u.Precision > 0 && t.Scale >= u.Scale && t.Precision-t.Scale >= u.Precision-u.Scale
	case t.Kind == Float64:
		return u.Kind == Float64 || u.Kind.IsInteger() && from.bits <= 53
	}
	return t.Kind == u.Kind && t.Coarse <= u.Coarse && (t.Length == 0 || u.Length > 0 && u.Length <= t.Length)
}

// Widened gives the narrowest type of t's own family that holds u's values too, and whether that is wider than t.
func (t Type) Widened(u Type) (Type, bool) {
	digits := func(t Type) int { return max(integers[t.Kind].digits, t.Precision-t.Scale) }
	switch t, u = t.Portable(), u.Portable(); {
	case t.Holds(u) || t.Kind == Other || t.Kind == Nested:
	case t.Kind == u.Kind && u.Holds(t), t.Kind.IsInteger() && u.Kind.IsInteger() && u.Holds(t), t.Kind == Date && u.Kind == Timestamp, t.Kind == Float32 && u.Kind == Float64:
		u.Padded = false
		return u, true
	case t.Kind.IsExact() && u.Kind == Numeric && u.Precision == 0:
		return u, true
	case t.Kind.IsInteger() && u.Kind.IsInteger() && t.Kind != Uint64 && u.Kind != Uint64:
		return Of(Int64), true
	case t.Kind.IsExact() && u.Kind.IsExact():
		scale := max(t.Scale, u.Scale)
		return DecimalOf(max(digits(t), digits(u))+scale, scale), true
	}
	return t, false
}
