package plan

import (
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file has the steps that put several columns into one.

func (b *builder) union(f *flow, s *project.Step) error {
	first := *f
	arms := []*flow{&first}
	for i := range s.Union {
		arm, err := b.input(&s.Union[i])
		if err != nil {
			return err
		}
		arms = append(arms, arm)
	}
	var names []string
	var found [][]*Column // by name, then by arm; nil where an arm lacks the column
	for a, arm := range arms {
		if err := distinctNames(arm.visible(), s.Pos); err != nil {
			return err
		}
		for _, e := range arm.visible() {
			i := table.Match(names, e.Name)
			if i < 0 || found[i][a] != nil {
				i = len(names)
				names, found = append(names, e.Name), append(found, make([]*Column, len(arms)))
			}
			found[i][a] = &e.Column
		}
	}
	node := &Node{Kind: Union, Arms: make([][]expr.ID, len(arms))}
	*f = flow{node: node, scope: scope{where: "the union"}}
	for i, name := range names {
		common, err := b.common(name, found[i], s.Pos)
		if err != nil {
			return err
		}
		for a, arm := range arms {
			e := converted(found[i][a], common.Type)
			if e.Op != expr.Column {
				e = b.compute(arm, name, e, false).Ref()
			}
			node.Arms[a] = append(node.Arms[a], e.ID)
		}
		c := b.plan.NewColumn(common)
		node.Columns, f.entries = append(node.Columns, c), append(f.entries, entry{Column: c})
		if j := first.named("", name); len(j) == 1 {
			f.entries[i].alias = first.entries[j[0]].alias
		}
	}
	for _, arm := range arms {
		node.Inputs = append(node.Inputs, arm.node)
	}
	return nil
}

// common gives the column that holds the values of several. A nil one is all NULL.
func (b *builder) common(name string, columns []*Column, pos diag.Pos) (table.Column, error) {
	common := table.Column{Name: name, NotNull: !slices.Contains(columns, nil)}
	for _, c := range columns {
		if c == nil {
			continue
		}
		common.NotNull, common.Collated = common.NotNull && c.NotNull, common.Collated || c.Collated
		switch t := common.Type; {
		case t.Kind == "" || t == c.Type:
			common.Type = c.Type
		case (t.Kind == table.Numeric || c.Type.Kind == table.Numeric) && t.Kind.IsExact() && c.Type.Kind.IsExact():
			common.Type = table.Of(table.Numeric)
		default:
			met, err := b.typer.Meet(b.ctx, expr.Use(0, common), c.Use())
			if err != nil {
				return common, diag.Usagef(pos, "column %q would be both %s and %s", name, t, c.Type).
					Hintf("cast one of them first, in a derive step")
			}
			common.Type = met
		}
	}
	return common, nil
}

func converted(c *Column, t table.Type) *expr.Expr {
	switch {
	case c == nil:
		return expr.NullOf(t)
	case c.Type == t || t.Kind == table.Numeric:
		return expr.As(c.Ref(), t)
	}
	e := expr.As(c.Use(), t)
	if c.Type.Kind == table.Numeric && t.Kind.IsFloat() {
		e = expr.As(c.Ref(), t)
	}
	return e
}

func (b *builder) unpivot(f *flow, u *project.Unpivot) error {
	rest, named, err := b.without(f.scope, u.Columns)
	if err != nil {
		return err
	}
	var columns []*Column
	for _, e := range named {
		columns = append(columns, &e.Column)
	}
	if err := distinctNames(named, u.Columns[0].Pos); err != nil {
		return err
	}
	common, err := b.common(u.Value.Value, columns, u.Value.Pos)
	if err != nil {
		return err
	}
	label := b.plan.NewColumn(table.Column{Name: u.Name.Value, Type: table.Of(table.Text), NotNull: true})
	labels := &Node{Kind: Values, Columns: []Column{label}}
	var cases []*expr.Expr
	for _, c := range columns {
		labels.Exprs = append(labels.Exprs, expr.Quoted(c.Name))
		cases = append(cases, expr.Test("=", label.Ref(), expr.Quoted(c.Name)), converted(c, common.Type))
	}
	value := b.plan.NewColumn(common)
	f.node = joined(Inner, f.node, labels, expr.And()).
		With(value, expr.Case(common.Type, append(cases, expr.NullOf(common.Type))...)).
		Where(expr.Test("is not null", value.Ref()))
	f.entries, f.key = append(rest, entry{Column: label}, entry{Column: value}), nil
	return nil
}
