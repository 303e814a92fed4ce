package expr

import (
	"strconv"

	"millrace/internal/table"
)

// NumericScale is how many decimal places an expression sees of a number that declares no bound.
const NumericScale = 9

// Ref reads a column just as it is kept.
func Ref(id ID, c table.Column) *Expr { return &Expr{Op: Column, ID: id, Text: c.Name, Type: c.Type} }

// Use reads a column to compute with it. Text then compares by its bytes and has no padding, a type that only
// its database knows is its text, and a number too wide for DuckDB is a decimal or an error.
// A column that merely passes through a mapping is spared all that.
func Use(id ID, c table.Column) *Expr {
	ref, as := Ref(id, c), table.Of(table.Text)
	switch t := c.Type; {
	case t.Kind == table.Numeric && t.Precision > 0:
		as = table.DecimalOf(table.MaxPrecision, max(0, min(t.Scale, 2*NumericScale)))
	case t.Kind == table.Numeric:
		as = table.DecimalOf(table.MaxPrecision, NumericScale)
	case t.Kind == table.Nested:
		as = t
	case t.Kind != table.Other && (t.Kind != table.Text || !t.Padded && !c.Collated):
		return ref
	}
	return &Expr{Op: Operand, Type: as, Args: []*Expr{ref}}
}

// Bare undoes Use.
func (e *Expr) Bare() *Expr {
	if e.Op == Operand {
		return e.Args[0]
	}
	return e
}

// Test makes a condition with an operator.
func Test(operator string, args ...*Expr) *Expr {
	return &Expr{Op: Operator, Text: operator, Args: args, Type: table.Of(table.Bool)}
}

// And joins conditions; none is true.
func And(conditions ...*Expr) *Expr {
	switch len(conditions) {
	case 0:
		return &Expr{Op: Constant, Text: "true", Type: table.Of(table.Bool)}
	case 1:
		return conditions[0]
	}
	return Test("and", conditions...)
}

// Or joins one or more conditions.
func Or(conditions ...*Expr) *Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return Test("or", conditions...)
}

// Case makes a CASE of conditions and results in turn, and last the result for all else.
func Case(t table.Type, args ...*Expr) *Expr {
	return &Expr{Op: Operator, Text: "case", Args: args, Type: t}
}

// Apply calls a function whose result has the given type.
func Apply(function string, t table.Type, args ...*Expr) *Expr {
	return &Expr{Op: Call, Text: function, Args: args, Type: t}
}

// Integer makes a small whole number.
func Integer(n int) *Expr {
	return &Expr{Op: Number, Text: strconv.Itoa(n), Type: table.Of(table.Int32)}
}

// Quoted makes a string.
func Quoted(text string) *Expr { return &Expr{Op: String, Text: text, Type: table.Of(table.Text)} }

// NullOf makes a NULL of a type.
func NullOf(t table.Type) *Expr { return &Expr{Op: Null, Type: t} }

// As converts e as a CAST does, unless it has that type already.
func As(e *Expr, t table.Type) *Expr {
	if e.Type.Kind == t.Kind && TypeName(e.Type) == TypeName(t) && e.Op != String && e.Op != Null {
		return e
	}
	return &Expr{Op: Cast, Text: TypeName(t), Type: t, Args: []*Expr{e}, offset: e.offset}
}

// Fitted converts e to the type of column c, and fails rather than change a value. The message names the row by key.
func Fitted(e *Expr, c table.Column, key []*Expr) *Expr {
	return &Expr{Op: Fit, Text: c.Name, Type: c.Type, Args: append([]*Expr{e}, key...)}
}

// Fail makes an expression of type t that stops the run. Its message is the parts, joined as text.
func Fail(t table.Type, parts ...*Expr) *Expr { return Apply("fail", t, parts...) }

// Naming gives the parts of a message that name a row by its key: ", id = 7".
func Naming(key []*Expr) []*Expr {
	var parts []*Expr
	for _, k := range key {
		parts = append(parts, Quoted(", "+k.Bare().Text+" = "), k)
	}
	return parts
}

// Try makes e give NULL where it would fail, and gives the condition under which it would.
func Try(e *Expr) (value, fails *Expr) {
	try := func(e *Expr) *Expr {
		return &Expr{Op: Syntax, Args: []*Expr{e}, Pieces: []string{"try(", ")"}, Type: e.Type}
	}
	return try(e), Test("is null", try(Test("is null", e)))
}
