package run

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file writes rejected rows beside the target.

// loadOwn loads rows of Millrace's own making into the columns of their names.
func (m *mapping) loadOwn(ctx context.Context, name string, session connector.Session, into *table.Table, rows *connector.Rows) error {
	columns := slices.Clone(rows.Columns)
	for i, c := range columns {
		if at := table.Match(table.Names(into.Columns), c.Name); at >= 0 && !into.Inferred {
			columns[i] = into.Columns[at]
		}
	}
	return m.task(ctx, name, m.to.Name, func(ctx context.Context, t *task) (err error) {
		t.rows, err = session.Load(ctx, connector.Load{Table: into, Columns: columns, Rows: converted(rows, columns, nil), Sending: t.sending, Sent: func(int) {}})
		return err
	})
}

func (m *mapping) rejectsTable() table.Name {
	if m.to.DB != nil {
		return module.RejectsTable(m.to.DB.Dialect(), m.Target())
	}
	if m.to.Kind == project.Stdio {
		return table.Name{Name: "stdout_rejects.csv"}
	}
	folder, file := path.Split(m.target.Name)
	stem := m.to.Files.TableName(table.Name{Name: file})
	return table.Name{Name: folder + stem + "_rejects" + strings.TrimPrefix(file, stem)}
}

// saveRejects writes the rejected rows. If the load stands, they take the place of those that it tried again.
func (m *mapping) saveRejects(ctx context.Context, session connector.Session, stands bool) error {
	r := &m.rejects
	if m.dry != nil || r.count == 0 && !m.job.Recycle {
		return nil
	}
	name := m.rejectsTable()
	if m.to.DB == nil {
		return m.saveRejectsFile(ctx, name)
	}
	d := m.to.DB.Dialect()
	kept, err := session.Describe(ctx, name)
	if err != nil && !errors.Is(err, connector.ErrNotFound) {
		return err
	}
	sql := func(what, sql string) error {
		return m.task(ctx, what, m.to.Name, func(ctx context.Context, t *task) (err error) {
			if t.sending(sql); d.DDLCommits && what != "recycle" {
				_, err = m.to.DB.(connector.Direct).ExecDirect(ctx, sql)
			} else {
				t.rows, err = session.(connector.SQLSession).Exec(ctx, sql)
			}
			return err
		})
	}
	var rows *connector.Rows
	if r.count > 0 {
		if rows, err = r.rows.all(); err != nil {
			return err
		}
		if change := rejectsDefinition(d, name, kept, rows.Columns); change != "" {
			if err := sql("create rejects", change); err != nil {
				return err
			}
			if kept, err = session.Describe(ctx, name); err != nil {
				return err
			}
		}
	}
	own := fmt.Sprintf(" where %s = %s and %s = 'yes'", d.Quote(plan.RejectJob), d.Literal(m.job.Job), d.Quote(plan.RejectRecycle))
	if stands && m.job.Recycle && kept != nil {
		if err := sql("recycle", "delete from "+d.Table(name)+own); err != nil {
			return err
		}
	}
	if rows == nil {
		return nil
	}
	if !stands { // the source will give these rows again, so they are not for recycling
		rows = withConstant(rows, len(rows.Columns)-1, "no")
	}
	return m.loadOwn(ctx, "save rejects", session, kept, rows)
}

// withConstant gives rows with one text in place of a column's values.
func withConstant(rows *connector.Rows, column int, text string) *connector.Rows {
	return &connector.Rows{Columns: rows.Columns, Parts: []connector.Part{{Read: func(ctx context.Context, emit batch.Emit) error {
		return rows.Each(ctx, func(b batch.Batch) error {
			v, arrays := batch.NewVector(rows.Columns[column].Type), slices.Clone(b.Columns())
			for range b.NumRows() {
				v.PutString([]byte(text))
			}
			arrays[column] = v.Array()
			return emit(array.NewRecordBatch(b.Schema(), arrays, b.NumRows()))
		})
	}}}}
}

// rejectsDefinition gives the SQL that makes the table, or gives it the columns that it lacks.
func rejectsDefinition(d *dialect.Dialect, name table.Name, existing *table.Table, text []table.Column) string {
	columns := slices.Clone(text)
	columns[slices.Index(table.Names(columns), plan.RejectLine)].Type = table.Of(table.Int64)
	if existing == nil {
		return d.CreateTable(name, columns, "")
	}
	var statements []string
	for _, c := range columns {
		if table.Match(table.Names(existing.Columns), c.Name) < 0 {
			statements = append(statements, d.AddColumn(name, c, ""))
		}
	}
	return strings.Join(statements, ";\n")
}

// saveRejectsFile adds the rows to the file beside a file target, which commits by itself.
func (m *mapping) saveRejectsFile(ctx context.Context, name table.Name) error {
	rows, err := m.rejects.rows.all()
	if err != nil {
		return err
	}
	files := m.to.Files
	if files.Single() { // the location is the target alone
		beside := m.to.Connection
		switch beside.Kind {
		case project.S3:
			beside.URL = beside.URL[:strings.LastIndexByte(beside.URL, '/')+1] + name.Name
		case project.Stdio:
			beside = project.Connection{Name: beside.Name, Location: project.Location{Kind: project.File}}
			if beside.Path, err = filepath.Abs(name.Name); err != nil {
				return err
			}
		default:
			beside.Path = filepath.Join(filepath.Dir(beside.Path), name.Name)
		}
		opened, err := m.Connections.Connect(ctx, beside, true)
		if err != nil {
			return err
		}
		defer opened.Close()
		files = opened.(connector.Files)
	}
	session, err := files.Begin(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.Lock(ctx, name); err != nil {
		return err
	}
	into, err := session.Describe(ctx, name)
	if errors.Is(err, connector.ErrNotFound) {
		into, err = &table.Table{Name: name, Columns: rows.Columns}, nil
	}
	if err == nil {
		err = m.loadOwn(ctx, "save rejects", session, into, rows)
	}
	if err != nil {
		return err
	}
	return session.Commit(ctx)
}

// keepAfterFailure writes the rejects of a flow that had too many, once its own work is undone.
func (m *mapping) keepAfterFailure(ctx context.Context) error {
	if m.to.DB == nil {
		return m.saveRejects(ctx, nil, false)
	}
	session, err := m.to.Begin(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := session.Lock(ctx, m.target); err != nil {
		return err
	}
	if err := m.saveRejects(ctx, session, false); err != nil {
		return err
	}
	return session.Commit(ctx)
}
