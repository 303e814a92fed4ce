package sqlite

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// file is a database under test. Its methods end the test on any error that they do not return.
type file struct {
	testing.TB
	db      *database
	notices chan string
}

func openFile(t testing.TB, path string, write bool) *file {
	t.Helper()
	f := &file{TB: t, notices: make(chan string, 100)}
	db, err := Open(t.Context(), connector.Config{URL: path, Write: write, Notify: func(m string) { f.notices <- m }})
	f.must(err)
	t.Cleanup(func() { _ = db.Close() })
	f.db = db.(*database)
	return f
}

// newFile runs sql outside any transaction, in a new file.
func newFile(t testing.TB, sql string) *file {
	t.Helper()
	f := openFile(t, filepath.Join(t.TempDir(), "test.db"), true)
	_, err := f.db.ExecDirect(t.Context(), sql)
	f.must(err)
	return f
}

func (f *file) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *file) fails(err error, want string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.Errorf("got the error %v, want one with %q", err, want)
	}
}

func (f *file) misfit(err error, want string) {
	f.Helper()
	if _, ok := errors.AsType[*batch.Misfit](err); !ok {
		f.Errorf("got %v, want a misfit", err)
	}
	f.fails(err, want)
}

func (f *file) begin() *session {
	f.Helper()
	s, err := f.db.begin(f.Context())
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *file) exec(s *session, sql string) {
	f.Helper()
	_, err := s.Exec(f.Context(), sql)
	f.must(err)
}

func (f *file) describe(name string) *table.Table {
	f.Helper()
	t, err := f.db.Describe(f.Context(), table.Name{Name: name})
	f.must(err)
	return t
}

// rows readies some columns of the table t, or all. The snapshot lasts as long as the test.
func (f *file) rows(names ...string) *connector.Rows {
	f.Helper()
	t := f.describe("t")
	columns := t.Columns
	if names != nil {
		columns = nil
		for _, name := range names {
			columns = append(columns, t.Columns[table.Match(table.Names(t.Columns), name)])
		}
	}
	s, err := f.db.Snapshot(f.Context(), nil)
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	sql := "select " + dialect.SQLite.QuoteAll(table.Names(columns)) + " from t"
	rows, err := s.Read(f.Context(), connector.Query{SQL: sql, Table: t, Columns: columns})
	f.must(err)
	return rows
}

// decoded gives the values of a column of t, with a bar between them.
func (f *file) decoded(name string) (string, error) {
	var values []string
	rows := f.rows(name)
	err := rows.Each(f.Context(), func(b batch.Batch) error {
		format := batch.Format(b.Column(0), rows.Columns[0].Type)
		for row := range int(b.NumRows()) {
			values = append(values, string(format(nil, row)))
		}
		return nil
	})
	return strings.Join(values, "|"), err
}

// stored gives the values of a query as SQLite has them, with a bar between them.
func (f *file) stored(sql string) string {
	f.Helper()
	rows, err := inspect(f.Context(), f.db, func(c *conn) ([][]cell, error) { return c.query(f.Context(), sql, nil) })
	f.must(err)
	var values []string
	for _, row := range rows {
		for _, value := range row {
			values = append(values, value.String())
		}
	}
	return strings.Join(values, "|")
}

// load adds rows to the table t, and commits.
func (f *file) load(rows *connector.Rows) error {
	s := f.begin()
	defer s.Close()
	t, err := s.Describe(f.Context(), table.Name{Name: "t"})
	f.must(err)
	_, err = s.Load(f.Context(), connector.Load{Table: t, Columns: t.Columns, Rows: rows, Sending: func(string) {}, Sent: func(int) {}})
	if err != nil {
		return err
	}
	return s.Commit(f.Context())
}
