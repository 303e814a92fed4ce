package plan

import (
	"errors"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// grouping is an aggregate step while it is taken apart into three: the keys, bare aggregate calls,
// and what is computed from those.
type grouping struct {
	node *Node
	keys []*expr.Expr // what the columns in node.By stand for
	// before holds the columns that exist before grouping, and after those that exist after it.
	before, after expr.Set
}

func (b *builder) aggregate(f *flow, a *project.Aggregate, pos diag.Pos) error {
	g := &grouping{node: &Node{Kind: Aggregate}}
	s := scope{entries: slices.Clone(f.entries), where: f.where}
	var made []entry
	for _, item := range a.By {
		e, i, err := b.value(s, item, 0)
		if err != nil {
			return err
		}
		key := entry{}
		if i >= 0 {
			key = s.entries[i]
			key.Hidden, key.late = false, false
		}
		if item.Name.Value != "" {
			key.alias, key.Name = "", item.Name.Value
		}
		// The padding of one column is the same in all equal values, so it can stay.
		if i < 0 || e.Op == expr.Operand && (!key.Type.Padded || key.Collated) {
			key.Column = b.compute(f, key.Name, bounded(e, e, key.Name), key.NotNull)
		}
		if !IDs(g.node.By)[key.ID] {
			g.node.By, g.keys = append(g.node.By, key.Column), append(g.keys, e)
		}
		made, s.entries = append(made, key), append(s.entries, entry{Column: key.Column, late: true})
		if i >= 0 && item.Name.Value == "" {
			s.entries = s.entries[:len(s.entries)-1]
		}
	}
	g.node.Inputs = []*Node{f.node}
	g.before, g.after = IDs(f.node.Gives()), IDs(g.node.By)
	*f = flow{node: g.node, scope: scope{where: "the aggregate's result"}}

	for _, item := range a.Columns {
		original, _, err := b.value(s, item, allowAggregates)
		if err != nil {
			return err
		}
		e, err := g.split(b.plan, original, item)
		if err != nil {
			return err
		}
		c := Column{ID: e.ID, Column: table.Column{Name: item.Name.Value, Type: e.Type}}
		if e = bounded(e, original, c.Name); e.Op != expr.Column {
			c = b.compute(f, c.Name, e, false)
		}
		g.after[c.ID] = true
		made, s.entries = append(made, entry{Column: c}), append(s.entries, entry{Column: c, late: true})
	}
	f.entries = made
	return distinctNames(made, pos)
}

// split moves e's aggregate calls into the node, and gives what is left to compute.
func (g *grouping) split(p *Plan, e *expr.Expr, item project.Named) (*expr.Expr, error) {
	var errs []error
	rest := e.Replace(func(part *expr.Expr) *expr.Expr {
		same := func(other *expr.Expr) bool { return other.Op == part.Op && expr.Same(other, part) }
		if i := slices.IndexFunc(g.keys, same); i >= 0 && g.node.By[i].Type == part.Type {
			return g.node.By[i].Ref()
		}
		switch {
		case part.IsAggregate() && !g.before.Covers(part):
			errs = append(errs, diag.Usagef(item.Value.Pos, "%s reads the result of another aggregate", part).Hintf("use a second aggregate step"))
			return part
		case part.IsAggregate():
			i := slices.IndexFunc(g.node.Exprs, same)
			if i < 0 {
				i = len(g.node.Exprs)
				c := p.NewColumn(table.Column{Name: item.Name.Value, Type: part.Type})
				g.node.Columns, g.node.Exprs = append(g.node.Columns, c), append(g.node.Exprs, part)
			}
			return g.node.Columns[i].Ref()
		case part.Op == expr.Column && !g.after[part.ID]:
			errs = append(errs, diag.Usagef(item.Value.Pos, "column %q is neither under by nor inside an aggregate function", part.Text).
				Hintf("add it to by, or write min(%s)", part.Text))
		}
		return nil
	})
	return rest, errors.Join(errs...)
}

func (b *builder) distinct(f *flow) {
	var by []Column
	var keys []*expr.Expr
	plain := true
	f.entries = f.visible()
	for _, e := range f.entries {
		if !IDs(by)[e.ID] {
			by, keys = append(by, e.Column), append(keys, e.Use())
			plain = plain && e.Use().Op == expr.Column
		}
	}
	for _, key := range f.order {
		plain = plain && IDs(by).Covers(key.Expr)
	}
	if plain {
		f.node = &Node{Kind: Aggregate, By: by, Inputs: []*Node{f.node}}
		return
	}
	// Grouping would give the values as they are compared, not as they are kept, and would lose the order.
	b.keepFirst(f, keys, f.order)
}

// keepFirst keeps one row of each partition.
func (b *builder) keepFirst(f *flow, partition []*expr.Expr, order []expr.Key) {
	rank := b.window(f, "row_number", partition, order)
	f.node = f.node.Where(expr.Test("=", rank.Ref(), expr.Integer(1)))
}

func (b *builder) window(f *flow, function string, partition []*expr.Expr, order []expr.Key) Column {
	call := expr.Apply(function, table.Of(table.Int64))
	call.Over = &expr.Window{Partition: partition, Order: order, Standard: true}
	return b.compute(f, function, call, true)
}
