package expr

import (
	"fmt"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// TypeName spells a type for a CAST in DuckDB.
func TypeName(t table.Type) string {
	if t.Kind == table.Numeric || t.Kind == table.Other {
		t = t.Portable()
	}
	return dialect.DuckDB.Type(t)
}

// String gives e as people read it: DuckDB's SQL, with the columns' plain names.
func (e *Expr) String() string {
	return printer{column: func(c *Expr) string { return c.Text }, plain: true}.print(e)
}

// SQL gives e in DuckDB's SQL. column spells a column, as a name or in parentheses.
func (e *Expr) SQL(column func(*Expr) string) string { return printer{column: column}.print(e) }

// Same reports whether two expressions are one.
func Same(a, b *Expr) bool { return a.SQL(byID) == b.SQL(byID) }

func byID(c *Expr) string { return fmt.Sprintf("c%d", c.ID) }

type printer struct {
	column func(*Expr) string
	plain  bool // leave out the conversions that the user did not write
}

func (p printer) print(e *Expr) string {
	switch e.Op {
	case Column:
		return p.column(e)
	case Null:
		if e.Type.Kind == "" || p.plain {
			return "null"
		}
		return "cast(null as " + TypeName(e.Type) + ")"
	case Number:
		return e.Text
	case String:
		return dialect.DuckDB.Literal(e.Text)
	case Constant:
		return p.constant(e)
	case Variable:
		return ":" + e.Text
	case Operator:
		return p.operator(e)
	case Cast:
		return "cast(" + p.print(e.Args[0]) + " as " + e.Text + ")"
	case Operand:
		return p.operand(e)
	case Fit:
		if p.plain || e.Type.Holds(e.Args[0].Type) {
			return p.inner(e.Args[0])
		}
		return "(" + p.print(e.Checked()) + ")"
	case Syntax:
		var sql strings.Builder
		for i, arg := range e.Args {
			sql.WriteString(e.Pieces[i] + p.inner(arg))
		}
		return sql.String() + e.Pieces[len(e.Args)]
	}
	return p.call(e)
}

// inner prints a part of a larger expression. No reader has to know which operator binds tighter.
func (p printer) inner(e *Expr) string {
	sql := p.print(e)
	if e.Op == Operator && e.Text != "case" || e.Op == Syntax && e.Text == compound || strings.HasPrefix(sql, "-") {
		return "(" + sql + ")"
	}
	return sql
}

func (p printer) list(exprs []*Expr, each func(*Expr) string, separator string) string {
	all := make([]string, len(exprs))
	for i, e := range exprs {
		all[i] = each(e)
	}
	return strings.Join(all, separator)
}

func (p printer) constant(e *Expr) string {
	switch kind := e.Type.Kind; {
	case kind == table.Bool || p.plain && kind.IsNumber():
		return e.Text
	case kind == table.Text || p.plain:
		return dialect.DuckDB.Literal(e.Text)
	}
	return "cast(" + dialect.DuckDB.Literal(e.Text) + " as " + TypeName(e.Type) + ")"
}

func (p printer) operator(e *Expr) string {
	switch e.Text {
	case "is null", "is not null":
		return p.inner(e.Args[0]) + " " + e.Text
	case "in":
		return p.inner(e.Args[0]) + " in (" + p.list(e.Args[1:], p.print, ", ") + ")"
	case "between":
		return p.inner(e.Args[0]) + " between " + p.list(e.Args[1:], p.inner, " and ")
	case "case":
		sql := "case"
		for i := 0; i+1 < len(e.Args); i += 2 {
			sql += " when " + p.print(e.Args[i]) + " then " + p.print(e.Args[i+1])
		}
		return sql + " else " + p.print(e.Args[len(e.Args)-1]) + " end"
	}
	if len(e.Args) == 1 {
		return e.Text + " " + p.inner(e.Args[0])
	}
	return p.list(e.Args, p.inner, " "+e.Text+" ")
}

func (p printer) operand(e *Expr) string {
	kept := e.Args[0]
	sql := p.inner(kept)
	switch {
	case p.plain:
		return sql
	case kept.Type.Kind == table.Numeric:
		message := fmt.Sprintf(" in column %q does not fit %s, which expressions compute with; "+
			"round it first, as in cast(%s as decimal(38,%d))", kept.Text, e.Type, kept.Text, e.Type.Scale)
		return fmt.Sprintf(`case when not regexp_full_match(cast(%[1]s as varchar), '-?\d{1,%[2]d}(\.\d{0,%[3]d}0*)?') `+
			`then error(%[1]s || %[4]s) else cast(%[1]s as %[5]s) end`,
			sql, e.Type.Precision-e.Type.Scale, e.Type.Scale, dialect.DuckDB.Literal(message), TypeName(e.Type))
	case kept.Type.Padded:
		return "rtrim(" + sql + ", ' ')"
	case kept.Type.Kind == table.Text:
		return "(" + sql + ` collate "binary")`
	}
	return "cast(" + sql + " as " + TypeName(e.Type) + ")"
}

func (p printer) call(e *Expr) string {
	name, args := e.Text, p.list(e.Args, p.print, ", ")
	switch {
	case name == "fail":
		return "error(concat(" + args + "))"
	case name == "count_star":
		name, args = "count", "*"
	case e.Distinct:
		args = "distinct " + args
	}
	// Some functions' names are keywords with a syntax of their own, and any name is the user's text.
	if !p.plain && name != "coalesce" && (!plainName.MatchString(name) || keywords.has(name)) {
		name = dialect.DuckDB.Quote(name)
	}
	if len(e.Order) > 0 {
		args += " order by " + p.keys(e.Order)
	}
	if e.IgnoreNulls {
		args += " ignore nulls"
	}
	sql := name + "(" + args + ")"
	if e.Filter != nil {
		sql += " filter (where " + p.print(e.Filter) + ")"
	}
	if e.Over != nil {
		sql += " over (" + e.Over.Clause(p.list(e.Over.Partition, p.print, ", "), p.keys(e.Over.Order)) + ")"
	}
	return sql
}

const keywords words = " position extract overlay trim substring row grouping interval "

func (p printer) keys(keys []Key) string {
	all := make([]string, len(keys))
	for i, k := range keys {
		all[i] = p.print(k.Expr) + k.Direction()
	}
	return strings.Join(all, ", ")
}

// Direction spells what follows a key's expression. Databases differ in where NULL goes by default.
func (k Key) Direction() string {
	sql := " nulls last"
	if k.NullsFirst {
		sql = " nulls first"
	}
	if k.Descending {
		return " desc" + sql
	}
	return sql
}

// Clause puts together what stands inside OVER's parentheses.
func (w *Window) Clause(partition, order string) string {
	var parts []string
	if partition != "" {
		parts = append(parts, "partition by "+partition)
	}
	if order != "" {
		parts = append(parts, "order by "+order)
	}
	if w.Frame != "" {
		parts = append(parts, w.Frame)
	}
	return strings.Join(parts, " ")
}
