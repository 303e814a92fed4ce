package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// This file fits a plan to the sources that an environment has.

// source is where one of a plan's sources really is.
type source struct {
	from *connection.Connection
	// reader is from's connector, with the input's own options.
	reader connector.Connector
	// table is nil for a query.
	table   *table.Table
	columns []table.Column
	// sql stands for it in a FROM clause of its own database, and relation in one of the embedded engine.
	sql, relation string
	// assumed marks a source that a dry run takes on trust, since an earlier job has yet to make it.
	assumed bool
}

func (m *mapping) bindSources(ctx context.Context) error {
	m.sources = map[*plan.Source]*source{}
	for _, scan := range m.plan.Root.Scans() {
		if m.sources[scan.Source] != nil {
			continue
		}
		s, err := m.bind(ctx, scan)
		if err != nil {
			return err
		}
		m.sources[scan.Source] = s
	}
	return nil
}

func (m *mapping) bind(ctx context.Context, scan *plan.Node) (s *source, err error) {
	logical := scan.Source
	if logical.Shared {
		return m.common.asSource(), nil
	}
	trusting := m.dry != nil && logical.Awaited
	s = &source{}
	if s.from, err = m.open(ctx, logical.Connection, false); err != nil && (trusting || logical.Optional) {
		s.from, err = m.open(ctx, logical.Connection, true) // which takes a missing file for an empty database
	}
	if err != nil {
		return nil, err
	}
	if s.reader, err = s.from.With(logical.Options); err != nil {
		return nil, err
	}
	if logical.Query != nil {
		host := m.host(ctx, logical.Connection)
		host.Subject, host.Step.Load = &module.Subject{Job: m.job.Job}, nil
		sql, failed := module.InputQuery(logical.Query, host, m.render.Vars, s.from.DB.Dialect())
		if failed != nil {
			return nil, failed
		}
		s.sql = "(\n" + sql + "\n)"
		s.columns, err = s.from.DB.DescribeQuery(ctx, sql)
	} else if s.table, err = m.find(ctx, s, logical); err == nil {
		s.columns = s.table.Columns
	} else if logical.Optional && errors.Is(err, connector.ErrNotFound) {
		s.table = &table.Table{}
		return s, nil
	}
	if err != nil && trusting {
		s.assumed, s.columns, err = true, plan.Plain(scan.Columns), nil
		if logical.Query == nil {
			s.table = &table.Table{Name: s.from.Full(logical.Name), Columns: s.columns, Key: logical.Unique}
		}
	}
	if err != nil || s.table == nil {
		return s, err
	}
	if s.from.DB != nil {
		s.sql = s.from.DB.Dialect().Table(s.table.Name)
	}
	return s, nil
}

func (m *mapping) find(ctx context.Context, s *source, logical *plan.Source) (*table.Table, error) {
	switch {
	case logical.Optional:
		return s.reader.Describe(ctx, s.from.Full(logical.Name))
	case logical.Fresh && len(m.newFiles()) > 0:
		return s.reader.(connector.Lister).DescribeSome(ctx, logical.Name, m.newFiles())
	}
	return s.from.Find(ctx, logical.Name, logical.Options, logical.Pos)
}

// asSource gives the rows that a mapping has staged for its routes.
func (m *mapping) asSource() *source {
	columns := plan.Plain(m.plan.Outputs)
	list := make([]string, len(columns))
	for i, c := range positional(columns) {
		list[i] = c.Name + " as " + dialect.DuckDB.Quote(columns[i].Name)
	}
	return &source{from: &connection.Connection{}, columns: columns, relation: "(select " + strings.Join(list, ", ") + " from " + scratchTable(m.sharedAs) + ")"}
}

// fillAbsent has the columns that a table lacks come out NULL, and a table that has none of them give no rows.
// That is right for an optional table, and for new files without a column that older ones had.
func (m *mapping) fillAbsent(p *plan.Plan) {
	for _, scan := range p.Root.Scans() {
		if !scan.Source.Optional && !scan.Source.Fresh {
			continue
		}
		names := table.Names(m.sources[scan.Source].columns)
		absent := func(c plan.Column) bool { return table.Match(names, c.Name) < 0 }
		present := *scan
		n := &present
		if present.Columns = slices.DeleteFunc(slices.Clone(scan.Columns), absent); len(present.Columns) == 0 {
			label := p.NewColumn(table.Column{Name: "none", Type: table.Of(table.Text)})
			n = (&plan.Node{Kind: plan.Values, Columns: []plan.Column{label}, Exprs: []*expr.Expr{expr.Quoted("")}}).Where(expr.Test("is null", label.Ref()))
		}
		for _, c := range scan.Columns {
			if absent(c) {
				n = n.With(c, expr.NullOf(c.Type))
			}
		}
		*scan = *n
	}
}

// place makes the plan ready for this run, and decides where each part of it runs.
func (m *mapping) place(ctx context.Context) error {
	p := m.plan.Clone()
	if m.fillAbsent(p); m.job.Incremental != nil {
		if err := m.fillRoles(p); err != nil {
			return err
		}
	}
	typer := m.typer()
	var slots []**expr.Expr
	for n := range p.Root.All() {
		slots = append(slots, n.Slots()...)
	}
	for _, slot := range slots {
		var err error
		if *slot, err = typer.Bind(ctx, *slot); err != nil {
			return err
		}
	}
	if err := typer.Fold(ctx, slots); err != nil {
		return err
	}
	if err := m.openTransforms(ctx, p, typer); err != nil {
		return err
	}
	off := m.rulesOff(ctx)
	if optimize.DropHidden(p); m.reach != optimize.Nothing {
		optimize.Rewrite(p, &m.decisions, off...)
	}
	homes := map[*plan.Source]*optimize.Home{}
	staged := false
	for _, scan := range p.Root.Scans() {
		s := m.sources[scan.Source]
		if err := s.fit(scan); err != nil {
			return err
		}
		if err := m.parseAsTarget(p, scan, s); err != nil {
			return err
		}
		m.tell(s, scan)
		homes[scan.Source] = m.home(s.from)
		// A read that is still open would see the module's work, or wait for it for ever.
		shared := s.from.DB != nil && m.to.DB != nil && s.from.About.Identity == m.to.About.Identity
		if embedded, ok := s.reader.(connector.Embedded); ok && s.table != nil && !s.assumed && !shared {
			var err error
			if s.relation, err = embedded.Relation(ctx, s.table); err != nil {
				return err
			}
		}
		homes[scan.Source].InEngine, staged = s.relation != "", staged || shared
	}
	needsFlow := slices.ContainsFunc(m.job.Tasks, func(t *compile.Task) bool {
		return slices.ContainsFunc(t.Parts(), func(part compile.Part) bool { return module.NeedsFlow(*part.Program) })
	})
	target := m.home(m.to)
	if m.to.DB != nil && (p.Hidden(plan.AgainColumn) >= 0 || m.mends() || needsFlow && len(p.Visible()) < len(p.Outputs)) {
		if target.Database = ""; staged {
			m.decisions.Note("full pushdown", false, "Millrace has to look at each row, to leave out those that the target has or to change their values")
		}
	}
	m.placement = optimize.Place(p, homes, target, m.reach, staged, &m.decisions, off...)
	if m.reach != optimize.Nothing {
		m.placement.Restrict(m.estimate, &m.decisions, off...)
	}
	m.collects = !m.placement.InTarget && m.to.DB != nil && needsFlow
	return nil
}

// tell passes on what was noticed in a file, but not why a column has a type that it is not read as.
func (m *mapping) tell(s *source, scan *plan.Node) {
	if s.table == nil {
		return
	}
	for _, notice := range s.table.Notices {
		if !slices.ContainsFunc(s.columns, func(c table.Column) bool {
			inferred := func(read plan.Column) bool { return read.Name == c.Name && read.Type == c.Type }
			return strings.Contains(notice, fmt.Sprintf("column %q is ", c.Name)) && !slices.ContainsFunc(scan.Columns, inferred)
		}) {
			m.Observer.Notify(notice)
		}
	}
}

// fit makes sure that a source still has the columns that a scan was planned with, and takes their spelling.
func (s *source) fit(scan *plan.Node) error {
	var errs []error
	changed := func(format string, args ...any) {
		errs = append(errs, diag.Failf(diag.Pos{}, "%s no longer fits the scenario: "+format, append([]any{scan.Source}, args...)...).
			Hintf("build the scenario again"))
	}
	names := table.Names(s.columns)
	for i, planned := range scan.Columns {
		at := table.Match(names, planned.Name)
		if at < 0 {
			changed("it has no column %q", planned.Name)
			continue
		}
		actual := s.columns[at]
		parsed := s.table != nil && s.table.Inferred
		holds := planned.Type.Holds(actual.Type) || planned.Type.Kind == table.Other && actual.Type.Kind == table.Other
		switch {
		case scan.Source.Optional && planned.Type.Kind == actual.Type.Kind:
		case !parsed && (!holds || actual.Type.Padded && !planned.Type.Padded):
			changed("column %q was %s, and is %s", planned.Name, planned.Type, actual.Type)
		case actual.Collated && !planned.Collated && !scan.Source.Optional:
			changed("column %q now has a collation under which different texts are equal", planned.Name)
		}
		scan.Columns[i].Name = actual.Name
	}
	if unique := scan.Source.Unique; len(unique) > 0 && (len(s.table.Key) == 0 ||
		slices.ContainsFunc(s.table.Key, func(k string) bool { return table.Match(unique, k) < 0 })) {
		changed("a lookup relies on its primary key being %q", unique)
	}
	return errors.Join(errs...)
}

// parseAsTarget has a text file's columns read as the existing target's types, where they go there untouched.
func (m *mapping) parseAsTarget(p *plan.Plan, scan *plan.Node, s *source) error {
	if s.table == nil || !s.table.Inferred || m.to.DB == nil {
		return nil
	}
	target, err := m.Existing()
	if target == nil {
		return err
	}
	used := expr.Set{}
	for n := range p.Root.All() {
		maps.Copy(used, n.Reads())
	}
	seen := expr.Set{}
	for _, out := range p.Outputs {
		used[out.ID], seen[out.ID] = used[out.ID] || seen[out.ID], true
	}
	names := table.Names(target.Columns)
	for o, out := range p.Visible() {
		i := slices.IndexFunc(scan.Columns, func(c plan.Column) bool { return c.ID == out.ID })
		if at := table.Match(names, out.Name); i >= 0 && at >= 0 && !used[out.ID] && !scan.Columns[i].Hidden {
			scan.Columns[i].Type, p.Outputs[o].Type = target.Columns[at].Type, target.Columns[at].Type
		}
	}
	return nil
}
