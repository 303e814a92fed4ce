package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// This file puts a mapping's rows into a table.

func (m *mapping) loadTask(ctx context.Context, t *task, def *compile.Task) error {
	if def.Load == "work" {
		if m.to.DB == nil {
			return diag.Usagef(def.Pos, "%s holds files, so it has no work tables", m.to.Name)
		}
		return m.loadWork(ctx, t, m.workTable(module.Integration))
	}
	into, err := m.loadable(ctx, def.Overwrite)
	if err == nil {
		err = m.load(ctx, t, into, def.Overwrite)
	}
	if err == nil {
		m.changes.Inserted += t.rows
	}
	return err
}

// fresh is the table that the flow would make.
func (m *mapping) fresh(name table.Name) *table.Table {
	return &table.Table{Name: name, Columns: plan.Plain(m.placement.Plan.Outputs), Key: m.job.Key}
}

// loadable gives the target as it is now that the module's earlier tasks have run.
func (m *mapping) loadable(ctx context.Context, overwrite bool) (*table.Table, error) {
	if m.to.DB == nil && overwrite {
		return m.fresh(m.target), nil
	}
	t, err := m.describe(ctx, m.Target())
	if t == nil && err == nil && m.newTable() != m.target {
		t, err = m.describe(ctx, m.newTable())
	}
	switch {
	case err != nil:
		return nil, err
	case t == nil && m.to.DB != nil && m.dry == nil:
		return nil, diag.Failf(diag.Pos{}, "%s does not exist", m.job.Target).Hintf("create it in an earlier task of the module")
	case t == nil:
		return m.fresh(m.target), nil
	case t.Inferred: // a text file takes any value in any column
		text := *t
		text.Columns = slices.Clone(t.Columns)
		for _, c := range m.placement.Plan.Outputs {
			if i := table.Match(table.Names(t.Columns), c.Name); i >= 0 {
				text.Columns[i].Type, text.Columns[i].NotNull = c.Type, false
			}
		}
		return &text, nil
	}
	return t, nil
}

// loadWork fills a work table. If the module has not made it, it is made with the target's types and dropped when the step ends.
func (m *mapping) loadWork(ctx context.Context, t *task, name table.Name) error {
	into, err := m.describe(ctx, name)
	if err != nil {
		return err
	}
	if into == nil {
		into = m.fresh(name)
		existing, err := m.Existing()
		if err != nil {
			return err
		}
		for i, c := range into.Columns {
			if existing != nil {
				if at := table.Match(table.Names(existing.Columns), c.Name); at >= 0 {
					into.Columns[i] = existing.Columns[at]
				}
			}
		}
		if err := m.task(ctx, "create work table", m.to.Name, func(ctx context.Context, t *task) error {
			return m.exec(ctx, t, m.to.DB.Dialect().CreateTable(name, into.Columns, m.to.DB.Dialect().Unlogged))
		}); err != nil {
			return err
		}
		if m.made = append(m.made, name); m.dry == nil {
			if into, err = m.session.Describe(ctx, name); err != nil {
				return err
			}
		}
	}
	if err := m.load(ctx, t, into, false); err != nil {
		return err
	}
	return m.prepareJoins(ctx, into)
}

// prepareJoins gives a work table what its database needs to join it by key in linear time: statistics or an index.
func (m *mapping) prepareJoins(ctx context.Context, work *table.Table) error {
	d := m.to.DB.Dialect()
	names := m.key(cmp.Or(m.existing, work))
	key := slices.DeleteFunc(slices.Clone(work.Columns), func(c table.Column) bool { return table.Match(names, c.Name) < 0 })
	sql := ""
	switch {
	case d.Analyze != "" && len(key) > 0:
		sql = fmt.Sprintf(d.Analyze+" (%s)", d.Table(work.Name), d.QuoteAll(table.Names(key)))
	case d.Analyze != "":
		sql = fmt.Sprintf(d.Analyze, d.Table(work.Name))
	case d.NestedLoops && len(key) > 0 && slices.Contains(m.made, work.Name):
		sql = d.CreateIndex(work.Name, key)
	default:
		return nil
	}
	return m.task(ctx, "prepare work table", m.to.Name, func(ctx context.Context, t *task) error { return m.exec(ctx, t, sql) })
}

// filled gives the table's column for each of the flow's.
func (m *mapping) filled(into *table.Table) ([]table.Column, error) {
	visible := slices.DeleteFunc(slices.Clone(into.Columns), func(c table.Column) bool { return c.Hidden })
	names := table.Names(visible)
	var columns []table.Column
	var errs []error
	for _, c := range m.placement.Plan.Outputs {
		switch i := table.Match(names, c.Name); {
		case i < 0:
			errs = append(errs, diag.Usagef(m.job.Target.Pos, "%s has no column %q", m.job.Target, c.Name).
				Hintf("add the column to the table, or leave it out of the mapping").Suggest(c.Name, names))
		case visible[i].Generated:
			errs = append(errs, diag.Usagef(m.job.Target.Pos, "%s computes its column %q by itself", m.job.Target, c.Name).
				Hintf("leave it out, with a drop step or --select"))
		case slices.Contains(columns, visible[i]):
			errs = append(errs, diag.Usagef(m.job.Target.Pos, "two of the mapping's columns would go into %q of %s", names[i], m.job.Target))
		default:
			columns = append(columns, visible[i])
		}
	}
	return columns, errors.Join(errs...)
}

// key names the flow's columns that a message should name a row by.
func (m *mapping) key(into *table.Table) []string {
	names := table.Names(plan.Plain(m.placement.Plan.Outputs))
	var key []string
	for _, k := range append(slices.Clone(m.job.Key), into.Key...) {
		if i := table.Match(names, k); i >= 0 && !slices.Contains(key, names[i]) {
			key = append(key, names[i])
		}
	}
	return key
}

func (m *mapping) load(ctx context.Context, t *task, into *table.Table, overwrite bool) error {
	columns, err := m.filled(into)
	if err != nil {
		return err
	}
	if m.InTarget() {
		sql, reason := m.insert(into, columns)
		if reason == nil {
			progress := m.Observer.Rows(m.name, -1)
			defer progress.End()
			return m.exec(ctx, t, sql)
		}
		m.decisions.Note("full pushdown", false, "%v, so the rows pass through Millrace, which checks each value", reason)
	}
	if m.dry != nil {
		return m.explainLoad(t, into, columns)
	}
	progress := m.Observer.Rows(m.name, m.expected(m.placement.Direct))
	defer progress.End()
	write := func(rows *connector.Rows) (int64, error) {
		for i := range rows.Columns { // so that messages use the names that the user knows
			rows.Columns[i].Name = m.placement.Plan.Outputs[i].Name
		}
		n, err := m.session.Load(ctx, connector.Load{Table: into, Columns: columns, Rows: converted(rows, columns, m.key(into)),
			Overwrite: overwrite, Sending: t.sending, Sent: progress.Add})
		t.rows, t.quiet = n, false
		if _, ok := errors.AsType[*batch.Misfit](err); ok {
			err = fmt.Errorf("%s: %w", m.job.Target, err)
		}
		return n, err
	}
	if m.InTarget() {
		return m.roundTrip(ctx, write)
	}
	return m.withFlow(ctx, write)
}

// insert writes the flow as an INSERT in the target, or says why that would not be exact.
// Databases round and cut what is assigned to a column, so each value that might not fit is tested first.
func (m *mapping) insert(into *table.Table, columns []table.Column) (string, error) {
	p := m.placement.Plan.Clone()
	var key []*expr.Expr
	for _, name := range m.key(into) {
		key = append(key, p.Outputs[slices.IndexFunc(p.Outputs, func(c plan.Column) bool { return c.Name == name })].Ref())
	}
	d := m.to.DB.Dialect()
	for i, c := range columns {
		out := p.Outputs[i]
		value := out.Ref()
		same := c.Type.Kind == out.Type.Kind || c.Type.Kind.IsNumber()
		switch {
		case d.Type(out.Type) == d.Type(c.Type) && c.Type.Kind == out.Type.Kind, same && c.Type.Holds(out.Type) && !d.Bends(c.Type):
		case expr.CanFit(out.Type, c.Type) && !d.Bends(c.Type):
			value = expr.Fitted(out.Use(), c, key)
		default:
			return "", fmt.Errorf("column %q is %s in the flow and %s in the target", c.Name, out.Type, c.Type)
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
	overriding := ""
	if slices.ContainsFunc(columns, func(c table.Column) bool { return c.Default }) {
		overriding = d.Overriding
	}
	return fmt.Sprintf("insert into %s (%s)%s\n%s", d.Table(into.Name), d.QuoteAll(table.Names(columns)), overriding, query), nil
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
