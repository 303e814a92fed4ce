// Package expr holds typed SQL expressions. DuckDB parses and types them, and gives them their meaning.
package expr

import (
	"iter"
	"slices"

	"millrace/internal/table"
)

// ID names a column within one plan, whatever it is called.
type ID int

// Op is the kind of an expression. Its text is stored in scenarios.
type Op string

// The kinds of expression, and what Text holds for each.
const (
	Column   Op = "column"   // the column's name, for people; ID says which it is
	Null     Op = "null"     //
	Number   Op = "number"   // a number as it was typed
	String   Op = "string"   // a quoted string, which may yet stand for a value of any type
	Constant Op = "constant" // a value of Type, as DuckDB spells it
	Variable Op = "variable" // the variable's name
	Operator Op = "operator" // "+", "and", "is null", "in", "between", "case", …
	Call     Op = "call"     // the function's name
	Cast     Op = "cast"     // the type, as DuckDB spells it
	// Operand is a column whose value is not computed with just as it is kept; see Use.
	Operand Op = "operand"
	// Fit is its first argument as a Type, or an error if that would change it. Text and the other
	// arguments say where the value is.
	Fit Op = "fit"
	// Syntax is SQL that only DuckDB has: Pieces, with Args between them.
	Syntax Op = "syntax"
)

// The Text of some Syntax.
const (
	compound = "compound" // needs parentheses inside another expression
	argument = "argument" // a lambda or a named argument, which is no value by itself
	local    = "local"    // a lambda's parameter
)

// Expr is an expression. Once it is typed it is never changed, so trees may share parts.
type Expr struct {
	Op     Op         `json:"op"`
	Text   string     `json:"text,omitempty"`
	ID     ID         `json:"id,omitempty"`
	Type   table.Type `json:"type,omitzero"`
	Args   []*Expr    `json:"args,omitempty"`
	Pieces []string   `json:"pieces,omitempty"`
	// Safe marks an operation that is proved to have a result for every value that its arguments can have.
	Safe bool `json:"safe,omitempty"`

	// The parts of an aggregate or window function.
	Distinct    bool    `json:"distinct,omitempty"`
	IgnoreNulls bool    `json:"ignore_nulls,omitempty"`
	Order       []Key   `json:"order,omitempty"`
	Filter      *Expr   `json:"filter,omitempty"`
	Over        *Window `json:"over,omitempty"`

	offset int // in the text that was parsed
}

// Key is one key of an ordering.
type Key struct {
	Expr       *Expr `json:"expr"`
	Descending bool  `json:"descending,omitempty"`
	NullsFirst bool  `json:"nulls_first,omitempty"`
}

// Window is an OVER clause.
type Window struct {
	Partition []*Expr `json:"partition,omitempty"`
	Order     []Key   `json:"order,omitempty"`
	// Frame is empty for the default frame. Standard says that every database reads it as DuckDB does.
	Frame    string `json:"frame,omitempty"`
	Standard bool   `json:"standard,omitempty"`
}

// slots lists the places of e's direct parts.
func (e *Expr) slots() []**Expr {
	var slots []**Expr
	list := func(exprs []*Expr, keys []Key) {
		for i := range exprs {
			slots = append(slots, &exprs[i])
		}
		for i := range keys {
			slots = append(slots, &keys[i].Expr)
		}
	}
	list(e.Args, e.Order)
	if e.Filter != nil {
		slots = append(slots, &e.Filter)
	}
	if e.Over != nil {
		list(e.Over.Partition, e.Over.Order)
	}
	return slots
}

// All yields e and everything in it, parts before the whole.
func (e *Expr) All() iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) { e.walk(yield) }
}

func (e *Expr) walk(yield func(*Expr) bool) bool {
	for _, slot := range e.slots() {
		if !(*slot).walk(yield) {
			return false
		}
	}
	return yield(e)
}

// Has reports whether e, or anything in it, passes the test.
func (e *Expr) Has(test func(*Expr) bool) bool {
	return !e.walk(func(part *Expr) bool { return !test(part) })
}

// Replace gives a copy of e in which each outermost part for which with gives an expression is that expression.
func (e *Expr) Replace(with func(*Expr) *Expr) *Expr {
	if other := with(e); other != nil {
		return other
	}
	c := *e
	c.Args, c.Order = slices.Clone(e.Args), slices.Clone(e.Order)
	if e.Over != nil {
		over := *e.Over
		over.Partition, over.Order = slices.Clone(over.Partition), slices.Clone(over.Order)
		c.Over = &over
	}
	for _, slot := range c.slots() {
		*slot = (*slot).Replace(with)
	}
	return &c
}

// Set is a set of columns.
type Set map[ID]bool

// Add adds the columns that expressions read, and returns s.
func (s Set) Add(exprs ...*Expr) Set {
	for _, e := range exprs {
		for part := range e.All() {
			if part.Op == Column {
				s[part.ID] = true
			}
		}
	}
	return s
}

// Covers reports whether e reads no column outside s.
func (s Set) Covers(e *Expr) bool {
	return !e.Has(func(part *Expr) bool { return part.Op == Column && !s[part.ID] })
}

// Conjuncts splits a condition at its ANDs.
func (e *Expr) Conjuncts() []*Expr {
	if e.Op != Operator || e.Text != "and" {
		return []*Expr{e}
	}
	var all []*Expr
	for _, arg := range e.Args {
		all = append(all, arg.Conjuncts()...)
	}
	return all
}
