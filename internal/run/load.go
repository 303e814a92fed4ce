package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/diag"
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

// asMade is the table that the flow would make.
func (m *mapping) asMade(name table.Name) *table.Table {
	return &table.Table{Name: name, Columns: plan.Plain(m.placement.Plan.Visible()), Key: m.job.Key}
}

// loadable gives the target as it is now that the module's earlier tasks have run.
func (m *mapping) loadable(ctx context.Context, overwrite bool) (*table.Table, error) {
	if m.to.DB == nil && overwrite {
		return m.asMade(m.target), nil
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
		return m.asMade(m.target), nil
	case m.dry != nil && m.evolved:
		return m.existing, nil
	case t.Inferred: // a text file takes any value in any column
		text := *t
		text.Columns = slices.Clone(t.Columns)
		for _, c := range m.placement.Plan.Visible() {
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
		into = m.asMade(name)
		existing, err := m.Existing()
		if err != nil {
			return err
		}
		if existing == nil { // as the module makes the target, so that the two compare
			into.Columns = m.to.DB.Dialect().Layout(into.Columns, m.job.Key)
		}
		for i, c := range into.Columns {
			if existing != nil {
				if at := table.Match(table.Names(existing.Columns), c.Name); at >= 0 {
					into.Columns[i] = existing.Columns[at]
				}
			}
		}
		if into, err = m.makeWork(ctx, name, into.Columns); err != nil {
			return err
		}
	}
	// A row that the target would refuse for a NULL is found now, while it can still be named or rejected.
	for i, c := range into.Columns {
		if m.existing != nil && slices.Contains(m.made, name) {
			at := table.Match(table.Names(m.existing.Columns), c.Name)
			into.Columns[i].NotNull = at >= 0 && m.existing.Columns[at].NotNull
		}
	}
	if err := m.load(ctx, t, into, false); err != nil {
		return err
	}
	return m.prepareJoins(ctx, into)
}

// makeWork makes a work table that is dropped when the step ends.
func (m *mapping) makeWork(ctx context.Context, name table.Name, columns []table.Column) (*table.Table, error) {
	d := m.to.DB.Dialect()
	err := m.task(ctx, "create work table", m.to.Name, func(ctx context.Context, t *task) error {
		return m.exec(ctx, t, d.CreateTable(name, columns, d.Unlogged))
	})
	if err != nil {
		return nil, err
	}
	if m.made = append(m.made, name); m.dry != nil {
		return &table.Table{Name: name, Columns: columns}, nil
	}
	return m.session.Describe(ctx, name)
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
	for _, c := range m.placement.Plan.Visible() {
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
	names := table.Names(plan.Plain(m.placement.Plan.Visible()))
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
		reason, err := m.loadInside(ctx, t, into, columns)
		if reason == nil || err != nil {
			return err
		}
		m.decisions.Note("full pushdown", false, "%v, so the rows pass through Millrace, which checks each value", reason)
	}
	if m.dry != nil {
		return m.explainLoad(t, into, columns)
	}
	progress := m.Observer.Rows(m.name, m.expected(m.placement.Direct))
	defer progress.End()
	write := func(rows *connector.Rows) (int64, error) {
		seen := counting(rows)
		for i := range rows.Columns { // so that messages use the names that the user knows
			rows.Columns[i].Name = m.placement.Plan.Outputs[i].Name
		}
		n, err := m.session.Load(ctx, connector.Load{Table: into, Columns: columns, Rows: m.sifted(rows, columns, m.key(into)),
			Overwrite: overwrite, Sending: t.sending, Sent: progress.Add})
		t.rows, t.quiet = n, false
		if _, ok := errors.AsType[*batch.Misfit](err); ok {
			err = fmt.Errorf("%s: %w", m.job.Target, err)
		}
		return max(n, seen.Load()), err
	}
	if m.InTarget() {
		err = m.roundTrip(ctx, write)
	} else {
		err = m.withFlow(ctx, write)
	}
	if err != nil {
		return err
	}
	return m.judge(ctx, t.rows)
}

// counting counts the rows that are read as batches.
func counting(rows *connector.Rows) *atomic.Int64 {
	var seen atomic.Int64
	for i, part := range rows.Parts {
		rows.Parts[i].Read = func(ctx context.Context, emit batch.Emit) error {
			return part.Read(ctx, func(b batch.Batch) error { seen.Add(b.NumRows()); return emit(b) })
		}
	}
	return &seen
}
