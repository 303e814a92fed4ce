package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/hint"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
)

// This file gets a mapping's rows out of its sources.

// readers is the most ranges of one table that are read at once.
func readers() int { return min(runtime.GOMAXPROCS(0), 8) }

// stagingTables counts them all, since the runs of one command share an engine.
var stagingTables atomic.Int64

func (m *mapping) stagingTable() table.Name {
	return table.Name{Name: fmt.Sprint("read_", stagingTables.Add(1))}
}

func (m *mapping) reads() []*optimize.Read {
	if m.placement.Direct != nil {
		return []*optimize.Read{m.placement.Direct}
	}
	reads := slices.Clone(m.placement.Reads)
	for _, a := range m.placement.Transforms {
		if a.Direct != nil {
			reads = append(reads, a.Direct)
		}
	}
	return reads
}

// snapshot fixes the state of each database that is read, before anything is written.
func (m *mapping) snapshot(ctx context.Context) error {
	tables := map[string][]table.Name{}
	for _, read := range m.reads() {
		for _, logical := range read.Sources {
			name := read.Home.Connection
			if m.sources[logical].table != nil {
				tables[name] = append(tables[name], m.sources[logical].table.Name)
			}
		}
	}
	for _, read := range m.reads() {
		name, from := read.Home.Connection, m.sources[read.Sources[0]].from
		if from.DB == nil || m.snapshots[name] != nil || m.shared(name) != nil {
			continue
		}
		snapshot, err := from.DB.Snapshot(ctx, tables[name])
		if err != nil {
			return err
		}
		m.snapshots[name] = snapshot
	}
	return nil
}

// shared gives the snapshot that all steps read a connection through, or nil.
func (m *mapping) shared(name string) connector.Snapshot { return m.Snapshots[name] }

func (m *mapping) closeSnapshots() {
	for name, snapshot := range m.snapshots {
		_ = snapshot.Close() // it changed nothing
		delete(m.snapshots, name)
	}
}

// openRead readies one read, and calls use while it can be read. Its rows are counted as read.
func (m *mapping) openRead(ctx context.Context, read *optimize.Read, use func(*connector.Rows) error) error {
	first := m.sources[read.Sources[0]]
	query := connector.Query{Columns: plan.Plain(read.Columns), Parallel: hint.From(ctx).Number(hint.Parallel, readers())}
	if read.InOrder && read.Select != nil {
		query.Parallel = 1
	}
	var reader connector.Reader
	if read.Select == nil {
		snapshot, err := first.reader.(connector.Source).Snapshot(ctx, nil)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		reader, query.Table, query.Reject = snapshot, first.table, m.rejectLines(read)
	} else {
		if reader = m.shared(read.Home.Connection); m.snapshots[read.Home.Connection] != nil {
			reader = m.snapshots[read.Home.Connection]
		}
		if query.SQL = read.Select.String(); read.Select.Plain {
			query.Table, query.Narrow = first.table, read.Select.Narrow
		}
	}
	rows, err := reader.Read(ctx, query)
	if err != nil {
		return err
	}
	return use(rows)
}

// expected estimates a read's rows, or gives -1.
func (m *mapping) expected(read *optimize.Read) int64 {
	if read == nil {
		return -1
	}
	t := m.sources[read.Sources[0]].table
	if t == nil || read.Select != nil && (!read.Select.Plain || len(read.Select.Where) > 0) {
		return -1
	}
	return t.Rows
}

func (m *mapping) readSQL(read *optimize.Read) string {
	if read.Select != nil {
		return read.Select.String()
	}
	return fmt.Sprintf("select %s\nfrom %s", dialect.DuckDB.QuoteAll(table.Names(plan.Plain(read.Columns))),
		dialect.DuckDB.Literal(m.sources[read.Sources[0]].table.Name.Name))
}

// readTask runs a read as a task of its own. use gives the number of rows that it took.
func (m *mapping) readTask(ctx context.Context, read *optimize.Read, use func(*connector.Rows) (int64, error)) error {
	return m.task(ctx, "read "+read.Home.Connection+m.purpose, read.Home.Connection, func(ctx context.Context, t *task) error {
		return m.openRead(ctx, read, func(rows *connector.Rows) (err error) {
			t.sending(cmp.Or(rows.SQL, m.readSQL(read)))
			if len(rows.Parts) > 1 {
				t.notef("read in %d parts", len(rows.Parts))
			}
			t.rows, err = use(rows)
			m.read.Add(t.rows)
			return err
		})
	})
}

// stageReads copies what the sources give into the embedded engine.
func (m *mapping) stageReads(ctx context.Context) error {
	for _, read := range m.placement.Reads {
		m.staged[read.Staged] = m.stagingTable()
	}
	scans := m.placement.Plan.Root.Scans()
	if m.placement.Streamed() != nil {
		scans = nil
	}
	for _, a := range m.placement.Transforms {
		if scans = append(scans, a.Input.Root.Scans()...); a.Scan != nil {
			m.staged[a.Scan.Source] = m.stagingTable()
		}
	}
	if m.dry != nil {
		for _, read := range m.reads() {
			m.dry.Reads = append(m.dry.Reads, ExplainedRead{Connection: read.Home.Connection, SQL: m.readSQL(read), As: m.staged[read.Staged].Name})
		}
		return m.explainTransforms()
	}
	if err := m.snapshot(ctx); err != nil {
		return err
	}
	group, staging := errgroup.WithContext(ctx)
	group.SetLimit(readers())
	for _, scan := range scans {
		for _, read := range m.placement.Reads {
			if read.Staged == scan.Source && read.Restrictions == nil {
				group.Go(func() error { return m.stageRead(staging, read, scan) })
			}
		}
	}
	err := group.Wait()
	if err == nil {
		err = m.stageRestricted(ctx, scans)
	}
	if err == nil {
		err = m.stageTransforms(ctx)
	}
	if last := m.placement.Streamed(); m.placement.Direct == nil && (last == nil || last.Direct == nil) {
		m.closeSnapshots()
	}
	return err
}

func (m *mapping) stageRead(ctx context.Context, read *optimize.Read, scan *plan.Node) error {
	return m.readTask(ctx, read, func(rows *connector.Rows) (int64, error) {
		progress := m.Observer.Rows(m.name+": "+read.Sources[0].String(), m.expected(read))
		defer progress.End()
		return Stage(ctx, m.Scratch, m.staged[read.Staged], plan.Plain(scan.Columns), rows, progress.Add)
	})
}

// Stage puts rows into a new table of the embedded engine's own database.
func Stage(ctx context.Context, scratch connector.Database, name table.Name, columns []table.Column, rows *connector.Rows, sent func(rows int)) (int64, error) {
	begun, err := scratch.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer begun.Close()
	session := begun.(connector.SQLSession)
	for i, c := range columns {
		if c.Type.Kind != table.Nested {
			columns[i].Type = c.Type.Portable()
		}
	}
	if _, err := session.Exec(ctx, dialect.DuckDB.CreateTable(name, columns, "")); err != nil {
		return 0, err
	}
	t, err := session.Describe(ctx, name)
	if err != nil {
		return 0, err
	}
	n, err := session.Load(ctx, connector.Load{Table: t, Columns: t.Columns, Rows: converted(rows, t.Columns, nil), Sending: func(string) {}, Sent: sent})
	if err != nil {
		return 0, err
	}
	return n, session.Commit(ctx)
}

// engineSQL spells a part of the plan that the embedded engine runs.
func (m *mapping) engineSQL(p *plan.Plan) (string, error) {
	site := sqlgen.Site{Dialect: dialect.DuckDB, From: func(s *plan.Source) string {
		if name, ok := m.staged[s]; ok {
			return scratchTable(name)
		}
		return m.sources[s].relation
	}}
	query, err := site.Select(p.Root, p.Outputs)
	if err != nil {
		return "", err
	}
	return query.String(), nil
}

// scratchTable spells a staging table so that any connection of the engine finds it.
func scratchTable(name table.Name) string { return "memory.main." + dialect.DuckDB.Quote(name.Name) }

// withFlow calls use while the flow's rows can be read. It must not run in the target.
func (m *mapping) withFlow(ctx context.Context, use func(*connector.Rows) (int64, error)) error {
	if m.placement.Direct != nil {
		return m.readTask(ctx, m.placement.Direct, use)
	}
	if last := m.placement.Streamed(); last != nil {
		return m.withTransformed(ctx, last, use)
	}
	sql, err := m.engineSQL(m.placement.Plan)
	if err != nil {
		return err
	}
	return m.task(ctx, "compute"+m.purpose, "", func(ctx context.Context, t *task) error {
		t.sending(sql)
		t.rows, err = m.fromEngine(ctx, sql, m.placement.Plan, use)
		if len(m.placement.Reads)+len(m.placement.Transforms) == 0 && m.common == nil { // the engine read the sources where they lie
			m.read.Add(t.rows)
		}
		return err
	})
}

func (m *mapping) fromEngine(ctx context.Context, sql string, p *plan.Plan, use func(*connector.Rows) (int64, error)) (int64, error) {
	snapshot, err := m.Scratch.Snapshot(ctx, nil)
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	rows, err := snapshot.Read(ctx, connector.Query{SQL: sql, Columns: plan.Plain(p.Outputs)})
	if err != nil {
		return 0, err
	}
	if (len(m.staged) > 0 || m.common != nil) && m.to.DB != nil { // the target's transaction is older than the staged tables, and cannot see them
		rows.EngineSQL = ""
	}
	return use(rows)
}

// naming gives the columns that a message names a row by: its key, or else its first few.
func naming(columns []table.Column, key []string) []string {
	if len(key) > 0 {
		return key
	}
	return table.Names(columns[:min(len(columns), 3)])
}

// converted gives rows as the types of other columns, exactly or with an error that names the row by key.
func converted(rows *connector.Rows, to []table.Column, key []string) *connector.Rows {
	out := *rows
	for i, c := range rows.Columns {
		if !to[i].Type.Holds(c.Type) {
			if out.EngineSQL = ""; to[i].Type.Kind != table.Text {
				out.Wire = ""
			}
		}
	}
	out.Parts = make([]connector.Part, len(rows.Parts))
	for i, part := range rows.Parts {
		out.Parts[i] = connector.Part{ReadWire: part.ReadWire, Read: func(ctx context.Context, emit batch.Emit) error {
			converter := batch.NewConverter(rows.Columns, to)
			return part.Read(ctx, func(b batch.Batch) error {
				exact, err := converter.Convert(b)
				if err == nil {
					err = emit(exact)
				}
				if misfit, ok := errors.AsType[*batch.Misfit](err); ok && misfit.Where == "" && !rows.Lined && misfit.Row < int(b.NumRows()) {
					misfit.Where = batch.Locate(b, rows.Columns, naming(rows.Columns, key), misfit.Row)
				}
				return err
			})
		}}
	}
	return &out
}
