package mysql

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

// fixture is a fresh database. Its methods end the test on any error that they do not return.
type fixture struct {
	*testing.T
	ctx context.Context
	url string
	db  connector.Database

	mu      sync.Mutex
	notices []string
}

func newFixture(t *testing.T, statements ...string) *fixture {
	f := open(t, connector.Config{URL: testserver.MySQL(t)})
	f.exec(statements...)
	return f
}

func open(t *testing.T, cfg connector.Config) *fixture {
	f := &fixture{T: t, ctx: t.Context(), url: cfg.URL}
	cfg.Name, cfg.Write, cfg.Notify = "test", true, func(message string) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notices = append(f.notices, message)
	}
	var err error
	f.db, err = Open(f.ctx, cfg)
	f.must(err)
	f.db.(*database).readers = 2
	t.Cleanup(func() { _ = f.db.Close() })
	return f
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("got  %.2000q\nwant %.2000q", got, want)
	}
}

func (f *fixture) fails(err error, words string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v, want an error with %q", err, words)
	}
}

func (f *fixture) begin() connector.SQLSession {
	f.Helper()
	s, err := f.db.Begin(f.ctx)
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	return s.(connector.SQLSession)
}

func (f *fixture) exec(statements ...string) {
	f.Helper()
	s := f.begin()
	for _, sql := range statements {
		_, err := s.Exec(f.ctx, sql)
		f.must(err)
	}
	f.must(s.Commit(f.ctx))
}

func (f *fixture) describe(name string) *table.Table {
	f.Helper()
	t, err := f.db.Describe(f.ctx, table.Name{Name: name})
	f.must(err)
	return t
}

// scan gives all the rows of a table, in as many parts as it allows.
func (f *fixture) scan(name string) *connector.Rows {
	f.Helper()
	t := f.describe(name)
	s, err := f.db.Snapshot(f.ctx, []table.Name{t.Name})
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	rows, err := s.Read(f.ctx, whole(t))
	f.must(err)
	return rows
}

func whole(t *table.Table) connector.Query {
	sql := "select " + sqlOf.QuoteAll(table.Names(t.Columns)) + " from " + sqlOf.Table(t.Name)
	return connector.Query{SQL: sql, Columns: t.Columns, Table: t, Parallel: 4, Narrow: func(c string) string { return sql + " where " + c }}
}

// load commits rows to all the columns of a table, and gives the statement that it used.
func (f *fixture) load(name string, rows *connector.Rows) (sql string, err error) {
	s := f.begin()
	defer s.Close()
	t, err := s.Describe(f.ctx, table.Name{Name: name})
	if err != nil {
		return "", err
	}
	_, err = s.Load(f.ctx, connector.Load{Table: t, Columns: t.Columns, Rows: rows, Sending: func(s string) { sql = s }, Sent: func(int) {}})
	if commit := s.Commit(f.ctx); (err == nil) != (commit == nil) {
		f.Errorf("the load gave %v, and the commit %v", err, commit)
	}
	return sql, err
}

// given makes rows from lines of values with | between them.
func given(columns []table.Column, lines ...string) *connector.Rows {
	return &connector.Rows{Columns: columns, Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		b := batch.NewBuilder(columns, emit)
		for _, line := range lines {
			for i, text := range strings.Split(line, "|") {
				if text == "NULL" {
					b.Vectors[i].Null()
				} else if err := batch.Parse(columns[i].Type)(b.Vectors[i], []byte(text)); err != nil {
					return errors.New("bad sample " + text)
				}
			}
			if err := b.EndRow(len(line)); err != nil {
				return err
			}
		}
		return b.Flush()
	}}}}
}

// lines is the inverse of given.
func lines(ctx context.Context, rows *connector.Rows) (all []string, err error) {
	err = rows.Each(ctx, func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			values := make([]string, b.NumCols())
			for i, a := range b.Columns() {
				if values[i] = "NULL"; a.IsValid(row) {
					values[i] = string(batch.Format(a, rows.Columns[i].Type)(nil, row))
				}
			}
			all = append(all, strings.Join(values, "|"))
		}
		return nil
	})
	return all, err
}

func fetch(ctx context.Context, db connector.Database, q connector.Query) ([]string, error) {
	s, err := db.Snapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	rows, err := s.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	return lines(ctx, rows)
}

func (f *fixture) query(sql string) []string {
	f.Helper()
	got, err := fetch(f.ctx, f.db, connector.Query{SQL: sql})
	f.must(err)
	return got
}

func (f *fixture) read(name string) []string {
	f.Helper()
	got, err := fetch(f.ctx, f.db, whole(f.describe(name)))
	f.must(err)
	return got
}

// withoutLoadData has the server refuse LOAD DATA LOCAL to this fixture alone.
func (f *fixture) withoutLoadData() *fixture {
	f.must(f.db.Close())
	return open(f.T, connector.Config{URL: f.url + "?local-infile=false"})
}

// eachPath runs a test by LOAD DATA and by INSERT.
func eachPath(t *testing.T, test func(f *fixture)) {
	t.Run("load data", func(t *testing.T) { test(newFixture(t)) })
	t.Run("insert", func(t *testing.T) { test(newFixture(t).withoutLoadData()) })
}
