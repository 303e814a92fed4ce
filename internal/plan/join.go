package plan

import (
	"fmt"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// other reads a join's second input and its condition.
func (b *builder) other(f *flow, with *project.Input, on diag.Text) (*flow, *expr.Expr, error) {
	right, err := b.input(with)
	if err != nil {
		return nil, nil, err
	}
	for _, e := range right.entries {
		if e.alias != "" && f.hasAlias(e.alias) {
			return nil, nil, diag.Usagef(with.Pos, "two inputs are named %q", e.alias).Hintf("give this one another name with as")
		}
	}
	condition, err := b.condition(beside(f.scope, right.scope), on)
	return right, condition, err
}

func beside(left, right scope) scope {
	return scope{entries: slices.Concat(left.entries, right.entries), where: left.where + " or " + right.where}
}

func joined(kind string, left, right *Node, on *expr.Expr) *Node {
	return &Node{Kind: Join, JoinType: kind, Condition: on, Inputs: []*Node{left, right}}
}

func (b *builder) join(f *flow, j *project.Join) error {
	right, on, err := b.other(f, &j.With, j.On)
	if err != nil {
		return err
	}
	f.node = joined(j.Type, f.node, right.node, on)
	if j.Type == Semi || j.Type == Anti {
		return nil
	}
	if j.Type == Left || j.Type == Full {
		right.scope = right.nullable()
	}
	if j.Type == Right || j.Type == Full {
		f.scope = f.nullable()
	}
	f.scope, f.order, f.key = beside(f.scope, right.scope), nil, nil
	return nil
}

// match is a lookup's condition taken apart.
type match struct {
	// left[i] = right[i], each reading one side alone.
	left, right []*expr.Expr
	// only reads the right side alone, and rest is all else.
	only, rest []*expr.Expr
}

func takeApart(on *expr.Expr, left, right expr.Set) match {
	var m match
	for _, part := range on.Conjuncts() {
		if part.Volatile() {
			m.rest = append(m.rest, part)
			continue
		}
		if right.Covers(part) {
			m.only = append(m.only, part)
			continue
		}
		if part.Op == expr.Operator && part.Text == "=" {
			l, r := part.Args[0], part.Args[1]
			if right.Covers(l) {
				l, r = r, l
			}
			// Across kinds, two values that differ can both equal a third.
			alike := l.Type.Kind == r.Type.Kind && !l.Collated() || l.Type.Kind.IsExact() && r.Type.Kind.IsExact()
			if left.Covers(l) && right.Covers(r) && alike {
				m.left, m.right = append(m.left, l), append(m.right, r)
				continue
			}
		}
		m.rest = append(m.rest, part)
	}
	return m
}

// unique reports whether the match names all of the right side's key, so that no row can find two.
func (m match) unique(right *flow) bool {
	for _, k := range right.key {
		if !slices.ContainsFunc(m.right, func(e *expr.Expr) bool { return e.Bare().Op == expr.Column && e.Bare().ID == k.ID }) {
			return false
		}
	}
	for _, scan := range right.node.Scans() {
		if len(right.key) > 0 && IDs(scan.Columns)[right.key[0].ID] {
			scan.Source.Unique = table.Names(Plain(right.key))
		}
	}
	return len(right.key) > 0
}

func (b *builder) lookup(f *flow, l *project.Lookup, pos diag.Pos) error {
	right, on, err := b.other(f, &l.With, l.On)
	if err != nil {
		return err
	}
	if l.AsOf.Value != "" {
		valid, err := b.validAt(f, right, l.AsOf)
		if err != nil {
			return err
		}
		on = expr.And(append(on.Conjuncts(), valid...)...)
	}
	var found Column
	if l.Missing == "reject" {
		found = b.compute(right, "found", expr.Integer(1), false)
	}
	m := takeApart(on, IDs(f.node.Gives()), IDs(right.node.Gives()))
	order, err := b.lookupOrder(right, l)
	if err != nil {
		return err
	}
	// choose keeps one row of each partition, and counts them if more than one is an error.
	var matches *expr.Expr
	choose := func(in *flow, partition []*expr.Expr) {
		if l.Multiple == "error" {
			matches = b.window(in, "count_star", partition, nil).Ref()
		}
		b.keepFirst(in, partition, order)
	}
	switch {
	case m.unique(right):
		f.node = joined(Left, f.node, right.node, on)
	case len(m.rest) == 0:
		for _, condition := range m.only {
			right.node = right.node.Where(condition)
		}
		choose(right, m.right)
		f.node = joined(Left, f.node, right.node, on)
	default:
		row := b.window(f, "row_number", nil, nil)
		f.node = joined(Left, f.node, right.node, on)
		choose(f, []*expr.Expr{row.Ref()})
	}
	if matches != nil {
		message := []*expr.Expr{expr.Quoted(fmt.Sprintf("%s: the lookup finds ", pos)), matches, expr.Quoted(" rows in " + right.where)}
		message = append(message, expr.Naming(leftColumns(on, f))...)
		message = append(message, expr.Quoted("; narrow its condition, or choose one with multiple and order_by"))
		yes := expr.And()
		f.node = f.node.Where(expr.Case(yes.Type, expr.Test(">", matches, expr.Integer(1)), expr.Fail(yes.Type, message...), yes))
	}
	if l.Missing == "reject" {
		message := fmt.Sprintf("no row of %s has %s", right.where, l.On.Value)
		if l.AsOf.Value != "" {
			message += " as of " + l.AsOf.Value
		}
		b.reject(f, expr.Test("is null", found.Ref()), Fault{Rule: "lookup", Message: message})
	}
	return b.lookupColumns(f, right.nullable(), l.Columns)
}

// validAt gives the conditions under which an scd2 version was valid at a moment.
func (b *builder) validAt(f, versions *flow, moment diag.Text) ([]*expr.Expr, error) {
	at, err := b.columnOrValue(f.scope, moment)
	if err != nil {
		return nil, err
	}
	if at.Op == expr.String || at.Op == expr.Variable {
		at.Type = table.Of(table.Text)
	} else if !at.Type.Kind.IsMoment() {
		return nil, diag.Usagef(moment.Pos, "as_of must be a date or a timestamp, but this is %s", at.Type)
	}
	var bounds []*expr.Expr
	for _, name := range []string{ValidFrom, ValidTo} {
		bound, _, err := versions.Resolve([]string{name}, moment.Pos)
		if err != nil || !bound.Type.Kind.IsMoment() {
			return nil, diag.Usagef(moment.Pos, "as_of needs the timestamps %s and %s, which %s lacks", ValidFrom, ValidTo, versions.where).
				Hintf("look in a table that mode scd2 keeps")
		}
		bounds = append(bounds, bound)
	}
	if bounds[0].Type.Kind != table.Date || at.Type.Kind == table.Text {
		at = expr.As(at, table.Of(bounds[0].Type.Kind))
	}
	return []*expr.Expr{expr.Test("<=", bounds[0], at), expr.Test("or", expr.Test("is null", bounds[1]), expr.Test("<", at, bounds[1]))}, nil
}

// leftColumns lists the flow's own columns in a lookup's condition.
func leftColumns(on *expr.Expr, f *flow) []*expr.Expr {
	var columns []*expr.Expr
	read := expr.Set{}.Add(on)
	for _, e := range f.entries {
		if read[e.ID] {
			columns = append(columns, e.Ref())
		}
	}
	return columns
}

// lookupOrder puts the wanted match first. The other columns settle ties, so that every database picks the same row.
func (b *builder) lookupOrder(right *flow, l *project.Lookup) ([]expr.Key, error) {
	if l.Multiple == "error" {
		return nil, nil
	}
	keys, err := b.keys(right, right.scope, l.OrderBy)
	ties := right.key
	for _, e := range right.visible() {
		if len(right.key) == 0 && e.Type.Kind != table.Numeric {
			ties = append(ties, e.Column)
		}
	}
	for _, c := range ties {
		keys = append(keys, expr.Key{Expr: c.Use()})
	}
	for i := range keys {
		keys[i].Descending = keys[i].Descending != (l.Multiple == "last")
	}
	return keys, err
}

func (b *builder) lookupColumns(f *flow, right scope, items []project.Named) error {
	if len(items) == 0 {
		f.scope = beside(f.scope, right)
		return nil
	}
	// A bare name means the other input's column, even if the flow has one like it.
	s := beside(right, f.scope)
	for i := len(right.entries); i < len(s.entries); i++ {
		s.entries[i].late = true
	}
	made, err := b.outputs(f, s, items, 0)
	f.scope = beside(f.scope, scope{entries: made, where: right.where})
	return err
}
