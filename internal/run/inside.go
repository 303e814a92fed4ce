package run

import (
	"context"
	"fmt"
	"slices"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// This file loads a flow that runs in its target's own database.

// loadInside loads a table by SQL alone, or gives the reason why that would not be exact.
func (m *mapping) loadInside(ctx context.Context, t *task, into *table.Table, columns []table.Column) (reason, err error) {
	query, reason := m.fitted(columns, m.key(into))
	if reason != nil {
		return reason, nil
	}
	progress := m.Observer.Rows(m.name, -1)
	defer progress.End()
	if p := m.placement.Plan; len(p.Visible()) < len(p.Outputs) && m.dry == nil {
		if reason, err := m.partInside(ctx); reason != nil || err != nil {
			return reason, err
		}
		if query, reason = m.fitted(columns, m.key(into)); reason != nil {
			return reason, nil
		}
	}
	if query, err = m.inParallel(ctx, query); err != nil {
		return nil, err
	}
	if err := m.exec(ctx, t, m.insert(into.Name, columns, query)); err != nil {
		return nil, err
	}
	return nil, m.judge(ctx, t.rows)
}

func (m *mapping) insert(into table.Name, columns []table.Column, query string) string {
	d, overriding := m.to.DB.Dialect(), ""
	if slices.ContainsFunc(columns, func(c table.Column) bool { return c.Default }) {
		overriding = d.Overriding
	}
	return fmt.Sprintf("insert into %s (%s)%s\n%s", d.Table(into), d.QuoteAll(table.Names(columns)), overriding, query)
}

// inParallel computes an aggregate of a large table ahead, where only that can use several processors, and gives a query for its few rows.
func (m *mapping) inParallel(ctx context.Context, query string) (string, error) {
	const large = 100_000
	d, root := m.to.DB.Dialect(), m.placement.Plan.Root
	sumsUp := slices.ContainsFunc(slices.Collect(root.All()), func(n *plan.Node) bool { return n.Kind == plan.Aggregate && len(n.Exprs) > 0 })
	worthwhile := slices.ContainsFunc(root.Scans(), func(scan *plan.Node) bool {
		t := m.sources[scan.Source].table
		return t != nil && t.Rows > large
	})
	if d.Parallel == "" || !m.to.About.Temporary || !sumsUp || !worthwhile {
		return query, nil
	}
	name := d.Quote(table.OwnPrefix + m.stagingTable().Name)
	return "select * from " + name, m.task(ctx, "compute", m.to.Name, func(ctx context.Context, t *task) error {
		return m.exec(ctx, t, fmt.Sprintf(d.Parallel, name, query))
	})
}

// partInside computes the flow into a work table, and takes the rejected rows out of that. From then on the flow is the other rows.
func (m *mapping) partInside(ctx context.Context) (reason, err error) {
	p, name := m.placement.Plan, m.workTable(module.Collected)
	columns := positional(plan.Plain(p.Outputs))
	for i := range columns {
		columns[i].NotNull = false
	}
	query, reason := m.fitted(columns, nil)
	if reason != nil {
		return reason, nil
	}
	work, err := m.makeWork(ctx, name, columns)
	if err != nil {
		return nil, err
	}
	err = m.task(ctx, "check", m.to.Name, func(ctx context.Context, t *task) error { return m.exec(ctx, t, m.insert(name, columns, query)) })
	if err != nil {
		return nil, err
	}
	scan := &plan.Node{Kind: plan.Scan, Source: &plan.Source{Table: plan.Table{Connection: m.to.Name, Name: name}, Alias: "checked"}}
	for i, c := range columns {
		scan.Columns = append(scan.Columns, p.NewColumn(c))
		p.Outputs[i].ID = scan.Columns[i].ID
	}
	m.sources[scan.Source] = &source{from: m.to, table: work, sql: m.to.DB.Dialect().Table(name)}
	if at := p.Hidden(plan.FaultColumn); at >= 0 {
		fault := scan.Columns[at].Ref()
		p.Root = scan.Where(expr.Test("is not null", fault))
		err = m.roundTrip(ctx, func(rows *connector.Rows) (int64, error) {
			err := m.sifted(rows, plan.Plain(p.Visible()), nil).Each(ctx, func(batch.Batch) error { return nil })
			return m.rejects.count, err
		})
		scan = scan.Where(expr.Test("is null", fault))
	}
	p.Root, p.Outputs = scan, p.Visible()
	return nil, err
}

// fitted writes the flow as a SELECT for some columns of the target's database, or says why that would not be exact.
// Databases round and cut what is assigned to a column, so each value that might not fit is tested first.
func (m *mapping) fitted(columns []table.Column, names []string) (string, error) {
	p := m.placement.Plan.Clone()
	var key []*expr.Expr
	for _, name := range names {
		key = append(key, p.Outputs[slices.IndexFunc(p.Outputs, func(c plan.Column) bool { return c.Name == name })].Ref())
	}
	d := m.to.DB.Dialect()
	p.Outputs = p.Outputs[:len(columns)]
	for i, c := range columns {
		out := p.Outputs[i]
		value := out.Ref()
		same := c.Type.Kind == out.Type.Kind || c.Type.Kind.IsNumber()
		switch {
		case d.Type(out.Type) == d.Type(c.Type) && c.Type.Kind == out.Type.Kind, same && c.Type.Holds(out.Type) && !d.Bends(c.Type):
		case expr.CanFit(out.Type, c.Type) && !d.Bends(c.Type) && !m.tolerant():
			value = expr.Fitted(out.Use(), c, key)
		default:
			return "", fmt.Errorf("column %q is %s in the flow and %s in the target", c.Name, out.Type, c.Type)
		}
		if c.NotNull && !out.NotNull && m.tolerant() {
			return "", fmt.Errorf("column %q may be NULL in the flow, which rejects a row", c.Name)
		}
		if c.NotNull && c.Default && !out.NotNull { // the database might fill it in unasked
			message := append([]*expr.Expr{expr.Quoted(fmt.Sprintf("column %q", c.Name))}, expr.Naming(key)...)
			value = expr.Case(value.Type, expr.Test("is null", out.Ref()), expr.Fail(value.Type, append(message, expr.Quoted(": NULL is not allowed"))...), value)
		}
		if value.Op != expr.Column {
			p.Outputs[i] = p.NewColumn(table.Column{Name: out.Name, Type: c.Type})
			p.Root = belowSort(p.Root, func(n *plan.Node) *plan.Node { return n.With(p.Outputs[i], value) })
		}
	}
	query, err := m.home(m.to).Site.Select(p.Root, p.Outputs)
	if err != nil {
		return "", err
	}
	return query.String(), nil
}

// belowSort changes a plan's rows and keeps their order.
func belowSort(root *plan.Node, change func(*plan.Node) *plan.Node) *plan.Node {
	if root.Kind != plan.Sort || root.Limit != nil {
		return change(root)
	}
	root.Inputs[0] = change(root.Inputs[0])
	return root
}

// roundTrip reads a flow that runs in the target, and keeps it in a file while the same session writes.
func (m *mapping) roundTrip(ctx context.Context, use func(*connector.Rows) (int64, error)) error {
	p := m.placement.Plan
	query, err := m.home(m.to).Site.Select(p.Root, p.Outputs)
	if err != nil {
		return err
	}
	return m.task(ctx, "read "+m.to.Name, m.to.Name, func(ctx context.Context, t *task) error {
		t.sending(query.String())
		rows, err := m.session.(connector.SQLSession).Read(ctx, connector.Query{SQL: query.String(), Columns: plan.Plain(p.Outputs)})
		if err != nil {
			return err
		}
		return spool(ctx, rows, func(rows *connector.Rows) (err error) {
			t.rows, err = use(rows)
			m.read.Add(t.rows)
			return err
		})
	})
}
