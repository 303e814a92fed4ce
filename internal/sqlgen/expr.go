package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/table"
)

// Inexact says that a database has no SQL which is known to mean the same as part of a plan.
type Inexact struct{ Reason string }

func (e *Inexact) Error() string { return e.Reason }

// Forms repeat their arguments, so nesting them multiplies their length.
const longestForm = 64 << 10

// speller spells expressions over one block's columns. After the first refusal its results mean nothing.
type speller struct {
	*generator
	columns map[expr.ID]column
}

func (g *generator) refuse(format string, args ...any) string {
	if g.err == nil {
		g.err = &Inexact{Reason: g.Dialect.Product + " " + fmt.Sprintf(format, args...)}
	}
	return "null"
}

// value spells an expression whose result is handed on as it is.
func (s speller) value(e *expr.Expr) string {
	if e.Op == expr.Column {
		return s.columns[e.ID].sql
	}
	return s.computed(e)
}

// computed spells an expression whose result is computed with.
func (s speller) computed(e *expr.Expr) string {
	if s.Dialect.Forms == nil {
		return e.SQL(func(c *expr.Expr) string { return s.Dialect.Enclose(s.columns[c.ID].sql) })
	}
	return s.operand(e).SQL
}

// key spells an expression that rows are grouped by or, if ordered, sorted by.
func (s speller) key(e *expr.Expr, ordered bool) string {
	if s.Dialect.Forms == nil {
		return s.computed(e)
	}
	s.comparable([]*expr.Expr{e}, e)
	o := s.operand(e)
	if ordered {
		o = s.bytewise(o, e)
	}
	if s.Dialect.Forms["key"] != nil {
		o.Type = e.Bare().Type
		if o.SQL = s.Dialect.Spell(dialect.Operation{Name: "key", Args: []dialect.Operand{o}, Result: e.Type}); o.SQL == "" {
			return s.refuse("has no exact way to sort by %s", e)
		}
	}
	return o.SQL
}

func (s speller) order(keys []expr.Key) string {
	all := make([]string, len(keys))
	for i, k := range keys {
		sql := s.key(k.Expr, true)
		if all[i] = sql + k.Direction(); !s.Dialect.Lacks.NullsOrder {
			continue
		}
		direction, _, _ := strings.Cut(k.Direction(), " nulls")
		if all[i] = sql + direction; k.NullsFirst == k.Descending {
			all[i] = s.Dialect.Enclose(sql) + " is null" + direction + ", " + all[i]
		}
	}
	return strings.Join(all, ", ")
}

func (s speller) bytewise(o dialect.Operand, e *expr.Expr) dialect.Operand {
	if o.Type.Kind != table.Text {
		return o
	}
	if !s.Traits.ByteOrder {
		s.refuse("does not keep this database as UTF-8, so it would order %s differently", e)
	}
	if s.Dialect.Bytewise != "" {
		o.SQL = s.Dialect.Enclose(o.SQL) + " collate " + s.Dialect.Bytewise
	}
	return o
}

// comparable refuses values that the database would compare, or bring to one type, in its own way.
func (s speller) comparable(peers []*expr.Expr, whole *expr.Expr) {
	var first table.Kind
	for _, peer := range peers {
		kind := peer.Type.Kind
		if peer.Op == expr.Null && kind == "" {
			continue
		}
		if first == "" {
			first = kind
		}
		numbers := kind.IsNumber() && first.IsNumber() && kind != table.Float32 && first != table.Float32
		// Without real types for them, a date and a timestamp are two spellings.
		moments := kind.IsMoment() && first.IsMoment() && slices.Contains(s.Dialect.Compares, table.TimestampTZ)
		if !slices.Contains(s.Dialect.Compares, kind) || kind != first && !numbers && !moments {
			s.refuse("does not compare %s as DuckDB does, in %s", peer.Type, whole)
		}
	}
}

func (s speller) operand(e *expr.Expr) dialect.Operand {
	op := dialect.Operation{Name: e.Text, Result: e.Type, Traits: s.Traits, Distinct: e.Distinct}
	result := dialect.Operand{Type: e.Type}
	switch e.Op {
	case expr.Column:
		c := s.columns[e.ID]
		if result.SQL = c.sql; !c.stored {
			return result
		}
		op.Name, op.Args = "stored", []dialect.Operand{result}
	case expr.Null:
		if result.SQL = "null"; e.Type.Kind == "" {
			return result
		}
		op.Name, op.Args = "cast", []dialect.Operand{{SQL: "null"}}
	case expr.Number, expr.String, expr.Constant:
		result.Literal, result.Value = true, e.Text
		op.Name, op.Args = "constant", []dialect.Operand{{SQL: s.Dialect.Literal(e.Text), Value: e.Text}}
		if e.Op == expr.Number && e.Type.Kind.IsInteger() {
			result.SQL = e.Text
			return result
		}
	case expr.Fit:
		return s.operand(e.Checked())
	case expr.Cast, expr.Operand:
		op.Name, op.Args = string(e.Op), []dialect.Operand{s.operand(e.Args[0])}
	case expr.Operator, expr.Call:
		if e.Filter != nil && s.Dialect.Lacks.Filter {
			return s.operand(s.unfiltered(e))
		}
		s.arguments(e, &op)
	default:
		op.Name = ""
	}
	if result.SQL = s.Dialect.Spell(op); result.SQL == "" || e.IgnoreNulls || len(result.SQL) > longestForm && e.Text != "in" {
		result.SQL = s.refuse("has no exact equivalent of %s", e)
	}
	return result
}

// unfiltered moves an aggregate's filter into its argument, which suits those that pass over NULL.
func (s speller) unfiltered(e *expr.Expr) *expr.Expr {
	moved := *e
	if moved.Filter = nil; e.Text == "count_star" {
		moved.Text, moved.Args = "count", []*expr.Expr{expr.Integer(1)}
	}
	if !slices.Contains([]string{"count", "sum", "avg", "min", "max", "bool_and", "bool_or"}, moved.Text) || len(moved.Args) != 1 {
		s.refuse("has no exact equivalent of the filter of %s", e)
		return &moved
	}
	arg := moved.Args[0]
	moved.Args = []*expr.Expr{expr.Case(arg.Type, e.Filter, arg, expr.NullOf(arg.Type))}
	return &moved
}

// indexed gives comparisons that follow from a condition and can use an index, where its exact spelling cannot.
func (s speller) indexed(condition *expr.Expr) (tests []string) {
	if s.Dialect.Forms["indexed"] == nil {
		return nil
	}
	for _, part := range condition.Conjuncts() {
		equal := part.Text == "=" || part.Text == "in"
		if part.Op != expr.Operator || !equal && !slices.Contains(ordering, part.Text) {
			continue
		}
		c := part.Args[0].Bare()
		if c.Op != expr.Column || !s.columns[c.ID].stored || !equal && c.Type.Kind == table.Text || s.computed(part.Args[0]) == s.value(c) {
			continue
		}
		op := dialect.Operation{Name: "indexed", Args: []dialect.Operand{{SQL: s.value(c), Type: c.Type}}, Result: part.Type}
		for _, arg := range part.Args[1:] {
			op.Args = append(op.Args, s.operand(arg))
		}
		if op.Args[0].SQL = s.Dialect.Spell(op); op.Args[0].SQL != "" {
			op.Name = part.Text
			tests = append(tests, s.Dialect.Spell(op))
		}
	}
	return tests
}

var (
	ordering = []string{"<", "<=", ">", ">=", "between", "greatest", "least", "min", "max"}
	// These hand a value on, or only ask whether there is one.
	carrying = []string{"is null", "is not null", "count", "fail"}
)

func (s speller) arguments(e *expr.Expr, op *dialect.Operation) {
	peers := e.Peers()
	if e.Distinct || e.Text == "min" || e.Text == "max" {
		peers = e.Args[:1]
	}
	alike := !slices.ContainsFunc(peers, func(p *expr.Expr) bool { return p.Type != e.Type && p.Type.Kind != "" })
	if !alike || e.Text != "case" && e.Text != "coalesce" {
		s.comparable(peers, e)
	}
	for _, arg := range e.Args {
		var o dialect.Operand
		if arg.Op == expr.Column && !e.Distinct && slices.Contains(carrying, e.Text) {
			o = dialect.Operand{SQL: s.value(arg), Type: arg.Type}
		} else {
			o = s.operand(arg)
		}
		if slices.Contains(ordering, e.Text) {
			o = s.bytewise(o, e)
		}
		op.Args = append(op.Args, o)
	}
	if len(e.Order) > 0 {
		op.Order = " order by " + s.order(e.Order)
	}
	if e.Filter != nil {
		op.Tail = " filter (where " + s.computed(e.Filter) + ")"
	}
	if w := e.Over; w != nil {
		if !w.Standard {
			s.refuse("has no exact equivalent of the frame of %s", e)
		}
		var partition []string
		for _, p := range w.Partition {
			partition = append(partition, s.key(p, false))
		}
		op.Tail += " over (" + w.Clause(strings.Join(partition, ", "), s.order(w.Order)) + ")"
	}
}
