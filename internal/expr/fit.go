package expr

import (
	"fmt"
	"strings"

	"millrace/internal/table"
)

var integerBounds = map[table.Kind][2]string{
	table.Int8: {"-128", "127"}, table.Int16: {"-32768", "32767"}, table.Int32: {"-2147483648", "2147483647"},
	table.Int64: {"-9223372036854775808", "9223372036854775807"},
	table.Uint8: {"0", "255"}, table.Uint16: {"0", "65535"}, table.Uint32: {"0", "4294967295"},
	table.Uint64: {"0", "18446744073709551615"},
}

// CanFit reports whether SQL can tell which values of one type another holds.
func CanFit(from, to table.Type) bool {
	switch {
	case from.Kind.IsExact():
		return to.Kind.IsInteger() || to.Kind == table.Decimal
	case from.Kind == table.Text:
		return to.Kind == table.Text
	}
	dated := func(k table.Kind) bool { return k.IsMoment() && k != table.TimestampNS }
	return dated(from.Kind) && dated(to.Kind) && (to.Coarse == 0 || to.Coarse == 6)
}

// Checked spells a Fit out as a CASE. Its types are ones that CanFit accepts.
func (e *Expr) Checked() *Expr {
	value, to := e.Args[0], e.Type.Portable()
	number := func(text string) *Expr {
		return &Expr{Op: Number, Text: text, Type: table.DecimalOf(table.MaxPrecision, 0)}
	}
	var fits []*Expr
	switch {
	case to.Kind == table.Text:
		fits = append(fits, Test("<=", Apply("length", table.Of(table.Int64), value), Integer(to.Length)))
	case to.Kind == table.Date:
		fits = append(fits, Test("=", As(value, to), value))
	case to.Coarse > 0 && value.Type.Kind != table.Date:
		fits = append(fits, Test("=", Apply("date_trunc", value.Type, Quoted("second"), value), value))
	case to.Kind.IsExact():
		bounds, ok := integerBounds[to.Kind]
		if !ok {
			most := "0" + strings.Repeat("9", to.Precision-to.Scale) + "." + strings.Repeat("9", to.Scale)
			most = strings.TrimSuffix(strings.TrimPrefix(most, "0"), ".")
			bounds = [2]string{"-" + most, most}
		}
		if value.Type.Kind == table.Decimal {
			fits = append(fits, Test("=", Apply("round", value.Type, value, Integer(to.Scale)), value))
		}
		fits = append(fits, Test("between", value, number(bounds[0]), number(bounds[1])))
	}
	if len(fits) == 0 {
		return As(value, to)
	}
	message := append([]*Expr{Quoted(fmt.Sprintf("column %q", e.Text))}, Naming(e.Args[1:])...)
	message = append(message, Quoted(`: "`), value, Quoted(`" does not fit `+to.String()))
	to.Length, to.Padded, to.Coarse = 0, false, 0
	return Case(to, Test("not", And(fits...)), Fail(to, message...), As(value, to))
}
