package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
)

// mapping is the part of a step that knows a flow and its target. It implements module.Load.
type mapping struct {
	*step
	job  *compile.Job
	plan *plan.Plan
	ctx  context.Context // for the module's questions, which bring none
	to   *connection.Connection
	// target is locked by session, which is nil in a quick dry run.
	target  table.Name
	session connector.Session

	described bool
	existing  *table.Table
	// evolution fits the target to the flow, once the module has asked for that. evolving says how, for people.
	evolved             bool
	evolution, evolving []string

	sources   map[*plan.Source]*source
	placement *optimize.Placement
	decisions optimize.Decisions
	// collects says that the module asks for a SELECT that the target cannot run as it stands.
	collects bool

	snapshots map[string]connector.Snapshot
	staged    map[*plan.Source]table.Name
	// made lists the work tables that the step made by itself.
	made []table.Name

	// fresh is nil unless the mapping is incremental.
	fresh   *fresh
	rejects rejects
	mended  map[string]int

	// A flow with no target of its own serves routes, for a purpose if not to load them. Its rows are staged as sharedAs,
	// and each route has it as common.
	routes   []*mapping
	purpose  string
	sharedAs table.Name
	common   *mapping
}

// openTarget reaches the target, and makes what its transaction cannot.
func (m *mapping) openTarget(ctx context.Context) error {
	to, err := m.open(ctx, m.job.Target.Connection, true)
	if err != nil {
		return err
	}
	m.to, m.target, m.rejects.m, m.mended = to, to.Full(m.job.Target.Name), m, map[string]int{}
	if m.dry != nil && !m.dry.thorough {
		return nil
	}
	for _, schema := range []string{m.target.Schema, m.to.Scratch()} {
		if err := m.schemas.ensure(ctx, m.step, m.to, schema); err != nil {
			return err
		}
	}
	if m.job.Incremental != nil {
		return m.ensureMarks(ctx)
	}
	return nil
}

func (m *mapping) lockTarget(ctx context.Context) error {
	if m.dry != nil && !m.dry.thorough {
		return nil
	}
	open, err := m.step.session(ctx, m.to)
	if err != nil {
		return err
	}
	if m.session = open.Session; m.dry != nil {
		return nil
	}
	return m.session.Lock(ctx, m.target)
}

// host is the ref object of this target, whichever route's module is running.
func (m *mapping) host(ctx context.Context, on string) *module.Host {
	h := m.step.host(ctx, on, "")
	h.Subject, h.Step.Load = &m.job.Subject, m
	return h
}

// Target implements module.Load.
func (m *mapping) Target() table.Name {
	if m.to.DB != nil {
		_, _ = m.Existing() // which settles the spelling; its error comes up again
	}
	return m.target
}

// Existing implements module.Load.
func (m *mapping) Existing() (*table.Table, error) {
	if m.described {
		return m.existing, nil
	}
	t, err := m.describe(m.ctx, m.target)
	if err != nil {
		return nil, err
	}
	if m.described = true; t != nil && (!m.job.Target.Exact || t.Name.Name == m.target.Name) {
		m.existing, m.target = t, t.Name
	}
	return m.existing, nil
}

// describe gives a table of the target's connection as the step sees it now, or nil.
func (m *mapping) describe(ctx context.Context, name table.Name) (t *table.Table, err error) {
	if m.session != nil {
		t, err = m.session.Describe(ctx, name)
	} else {
		t, err = m.to.Describe(ctx, name)
	}
	if errors.Is(err, connector.ErrNotFound) {
		return nil, nil
	}
	return t, err
}

// HasRows implements module.Load.
func (m *mapping) HasRows() (bool, error) {
	t, err := m.Existing()
	if t == nil || m.session == nil {
		return false, err
	}
	return m.session.HasRows(m.ctx, t)
}

// InTarget implements module.Load.
func (m *mapping) InTarget() bool { return m.placement.InTarget }

// ReadsTarget implements module.Load. A view or a query may read anything.
func (m *mapping) ReadsTarget() bool {
	if t, _ := m.Existing(); m.InTarget() && t != nil {
		for _, s := range m.sources {
			if s.table == nil || s.table.View || s.table.Name == t.Name || s.table.Shared && t.Shared {
				return true
			}
		}
	}
	return false
}

// EmptyFile implements module.Load.
func (m *mapping) EmptyFile() string {
	if m.common != nil {
		return m.common.EmptyFile()
	}
	for _, scan := range m.plan.Root.Scans() {
		s := m.sources[scan.Source]
		if s == nil || scan.Source.Optional {
			continue
		}
		allowed := cmp.Or(scan.Source.Options[connection.AllowEmpty], s.from.FileOptions[connection.AllowEmpty]) == "true"
		if s.from.Files != nil && s.table.Rows == 0 && !allowed && !s.assumed {
			return scan.Source.String()
		}
	}
	return ""
}

// Flow implements module.Load.
func (m *mapping) Flow() (*sqlgen.Select, error) {
	if m.to.DB == nil {
		return nil, fmt.Errorf("%s holds files, so the flow has no SQL there", m.to.Name)
	}
	p := m.placement.Plan
	if m.InTarget() {
		return m.home(m.to).Site.Parts(p.Root, p.Outputs)
	}
	site := sqlgen.Site{Dialect: m.to.DB.Dialect(), From: func(*plan.Source) string { return m.to.DB.Dialect().Table(m.workTable(module.Collected)) }}
	scan := &plan.Node{Kind: plan.Scan, Source: &plan.Source{}, Columns: slices.Clone(p.Visible())}
	for i := range scan.Columns {
		scan.Columns[i].ID = expr.ID(i + 1)
	}
	return site.Parts(scan, scan.Columns)
}

func (m *mapping) workTable(kind string) table.Name {
	return m.host(m.ctx, m.to.Name).WorkTable(m.to, kind)
}

func (m *mapping) home(c *connection.Connection) *optimize.Home {
	home := &optimize.Home{Connection: c.Name}
	if c.DB != nil {
		home.Database, home.Schema = c.About.Identity+"\x00"+c.About.User, c.About.Schema
		home.Site = sqlgen.Site{Dialect: c.DB.Dialect(), Traits: c.About.Traits, From: func(s *plan.Source) string { return m.sources[s].sql }}
	}
	return home
}

// wentBeyond reports whether an error came from SQL that gave up on a value.
func (m *mapping) wentBeyond(err error) bool {
	if m.common != nil && m.common.wentBeyond(err) {
		return true
	}
	for _, s := range m.sources {
		if s.from.DB != nil && s.from.DB.Dialect().WentBeyond(err) {
			return true
		}
	}
	return false
}

// start does what must come before the module's first task.
func (m *mapping) start(ctx context.Context) error {
	if err := m.sweep(ctx); err != nil {
		return err
	}
	if err := m.stageReads(ctx); err != nil || !m.collects {
		return err
	}
	return m.task(ctx, "collect", m.to.Name, func(ctx context.Context, t *task) error { return m.loadWork(ctx, t, m.workTable(module.Collected)) })
}

// finish does what must come after the module's last task.
func (m *mapping) finish(ctx context.Context) error {
	m.closeSnapshots()
	if err := m.saveRejects(ctx, m.session, true); err != nil {
		return err
	}
	if m.fresh != nil && len(m.fresh.files) > 0 && m.dry == nil {
		if err := m.confirmFiles(ctx); err != nil {
			return err
		}
	}
	if m.fresh != nil {
		if err := m.saveMark(ctx, m.fresh.next); err != nil {
			return err
		}
	}
	switch {
	case m.to.DB != nil && m.to.DB.Dialect().DDLCommits:
		return m.publish(ctx)
	case len(m.made) > 0:
		return m.dropTables(ctx, "drop work tables", m.made)
	}
	return nil
}

func (m *mapping) newTable() table.Name { return m.host(m.ctx, m.to.Name).NewTable(m.to) }

// publish gives a new table the target's name, which commits it.
func (m *mapping) publish(ctx context.Context) error {
	if m.existing != nil {
		return nil
	}
	if m.dry == nil {
		if made, err := m.describe(ctx, m.newTable()); made == nil {
			return err
		}
		if err := errors.Join(ctx.Err(), m.log.Committing()); err != nil {
			return err
		}
	}
	return m.task(ctx, "publish", m.to.Name, func(ctx context.Context, t *task) error {
		d := m.to.DB.Dialect()
		return m.exec(context.WithoutCancel(ctx), t, "alter table "+d.Table(m.newTable())+" rename to "+d.Table(m.target))
	})
}

// sweep drops the work tables that this or a killed run left for the target. Only a commit in mid-step can leave any.
func (m *mapping) sweep(ctx context.Context) error {
	commits := func(t *compile.Task) bool { return t.OwnTransaction }
	if m.dry != nil || m.to.DB == nil || !m.to.DB.Dialect().DDLCommits && !slices.ContainsFunc(m.job.Tasks, commits) {
		return nil
	}
	entries, err := m.to.Tables(ctx)
	var left []table.Name
	prefix := m.host(ctx, m.to.Name).WorkPrefix()
	for _, e := range entries {
		if strings.HasPrefix(e.Name.Name, prefix) && !e.View {
			left = append(left, e.Name)
		}
	}
	if len(left) == 0 {
		return err
	}
	return m.dropTables(ctx, "drop leftovers", left)
}

func (m *mapping) dropTables(ctx context.Context, name string, tables []table.Name) error {
	return m.task(ctx, name, m.to.Name, func(ctx context.Context, t *task) error {
		var statements []string
		for _, name := range tables {
			statements = append(statements, "drop table if exists "+m.to.DB.Dialect().Table(name))
		}
		return m.exec(ctx, t, strings.Join(statements, ";\n"))
	})
}

// exec runs Millrace's own SQL in the target.
func (m *mapping) exec(ctx context.Context, t *task, sql string) (err error) {
	if t.sending(sql); m.dry == nil {
		t.rows, err = m.session.(connector.SQLSession).Exec(ctx, sql)
	}
	return err
}

// release gives up what is left once the step's transactions have ended, with or without a failure.
func (m *mapping) release(ctx context.Context, failure error) (err error) {
	ctx = context.WithoutCancel(ctx)
	if m.dry != nil {
		m.dry.explain(m)
		return nil
	}
	if m.session != nil && m.placement != nil && m.to.DB != nil && m.to.DB.Dialect().DDLCommits {
		m.dropOwnTables(ctx)
	}
	if errors.Is(failure, errRejects) && m == m.mapping {
		err = m.keepAfterFailure(ctx)
	}
	for _, spool := range []*textSpool{m.rejects.rows, m.rejects.keys} {
		if spool != nil {
			spool.close()
		}
	}
	for _, change := range m.evolving {
		if failure == nil || m.to.DB.Dialect().DDLCommits {
			m.Observer.Notify(change)
		}
	}
	for _, name := range m.staged {
		// The engine's memory is freed at the latest when the command ends.
		_, _ = m.Scratch.(connector.Direct).ExecDirect(ctx, "drop table if exists "+dialect.DuckDB.Table(name))
	}
	return err
}

// dropOwnTables drops this run's work tables where no rollback does. If that fails, the next run sweeps them.
func (m *mapping) dropOwnTables(ctx context.Context) {
	names := append(m.made, m.newTable(), m.workTable(module.Integration), m.workTable(module.Collection))
	var quoted []string
	for _, name := range names {
		if table := m.to.DB.Dialect().Table(name); !slices.Contains(quoted, table) {
			quoted = append(quoted, table)
		}
	}
	_, _ = m.to.DB.(connector.Direct).ExecDirect(ctx, "drop table if exists "+strings.Join(quoted, ", "))
}
