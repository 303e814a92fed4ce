package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// patience turns a hang into a failure.
const patience = 2 * time.Minute

// fixture is one test with its location. Its methods end the test on any error that they do not return.
type fixture struct {
	*testing.T
	ctx     context.Context
	subject Subject
	config  connector.Config
	notices chan string
	conn    connector.Connector
	db      connector.Database // nil for files
}

func newFixture(t *testing.T, s Subject) *fixture {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	f := &fixture{T: t, ctx: ctx, subject: s, config: s.New(t), notices: make(chan string, 1)}
	f.config.Name = "subject"
	f.config.Notify = func(message string) {
		select {
		case f.notices <- message:
		default:
		}
	}
	return f.reopen(true)
}

// reopen gives a fixture with another connector to the same location.
func (f *fixture) reopen(write bool) *fixture {
	f.Helper()
	other := *f
	other.config.Write = write
	conn, err := f.subject.Open(f.ctx, other.config)
	f.must(err)
	f.Cleanup(func() { f.must(conn.Close()) })
	other.conn = conn
	other.db, _ = conn.(connector.Database)
	return &other
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if g, w := fmt.Sprintf("%#v", got), fmt.Sprintf("%#v", want); g != w {
		f.Errorf("%s: got %.600s, want %.600s", what, g, w)
	}
}

// name gives the name under which a table is kept.
func (f *fixture) name(name string) table.Name {
	f.Helper()
	files, ok := f.conn.(connector.Files)
	if !ok {
		return table.Name{Name: name}
	}
	file, err := files.FileName(table.Name{Name: name})
	f.must(err)
	return file
}

func (f *fixture) describe(name string) *table.Table {
	f.Helper()
	t, err := f.conn.Describe(f.ctx, f.name(name))
	f.must(err)
	return t
}

func (f *fixture) begin() connector.Session {
	f.Helper()
	s, err := f.conn.(connector.Target).Begin(f.ctx)
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	return s
}

func (f *fixture) beginSQL() connector.SQLSession { return f.begin().(connector.SQLSession) }

func (f *fixture) commit(s connector.Session) {
	f.Helper()
	f.must(s.Commit(f.ctx))
	f.must(s.Close())
}

// exec runs statements in a session of their own.
func (f *fixture) exec(statements ...string) {
	f.Helper()
	s := f.beginSQL()
	for _, sql := range statements {
		_, err := s.Exec(f.ctx, sql)
		f.must(err)
	}
	f.commit(s)
}

func (f *fixture) snapshot(names ...table.Name) connector.Snapshot {
	f.Helper()
	s, err := f.conn.(connector.Source).Snapshot(f.ctx, names)
	f.must(err)
	f.Cleanup(func() { _ = s.Close() })
	return s
}

// prepare locks a table, makes it if the location is a database, and gives what a load needs.
func (f *fixture) prepare(s connector.Session, name string, columns []table.Column) *table.Table {
	f.Helper()
	f.must(s.Lock(f.ctx, f.name(name)))
	if f.db == nil {
		return &table.Table{Name: f.name(name), Columns: columns, Rows: -1}
	}
	d := f.db.Dialect()
	var declared []string
	for _, c := range columns {
		declared = append(declared, d.Quote(c.Name)+" "+d.Type(c.Type))
	}
	_, err := s.(connector.SQLSession).Exec(f.ctx, "create table "+d.Quote(name)+" ("+strings.Join(declared, ", ")+")")
	f.must(err)
	t, err := s.Describe(f.ctx, f.name(name))
	f.must(err)
	return t
}

// write makes and fills a table. It gives the error of the load or the commit.
func (f *fixture) write(name string, rows *connector.Rows) error {
	f.Helper()
	s := f.begin()
	defer s.Close()
	t := f.prepare(s, name, rows.Columns)
	if _, err := load(f.ctx, s, t, t.Columns, rows, f.db == nil); err != nil {
		return err
	}
	return s.Commit(f.ctx)
}

// add loads rows into the existing table t, and leaves the session open.
func (f *fixture) add(s connector.Session, rows *connector.Rows, overwrite bool) error {
	if err := s.Lock(f.ctx, f.name("t")); err != nil {
		return err
	}
	t, err := s.Describe(f.ctx, f.name("t"))
	if err != nil {
		return err
	}
	_, err = load(f.ctx, s, t, visible(t.Columns), rows, overwrite)
	return err
}

// query asks for some columns of a table, or for all.
func (f *fixture) query(t *table.Table, columns ...table.Column) connector.Query {
	if columns == nil {
		columns = visible(t.Columns)
	}
	q := connector.Query{Table: t, Columns: columns}
	if f.db != nil {
		d := f.db.Dialect()
		q.SQL = "select " + d.QuoteAll(table.Names(columns)) + " from " + d.Table(t.Name)
	}
	return q
}

// read gives the sorted rows of a table, as the types that it was made with.
func (f *fixture) read(name string, columns []table.Column) [][]string {
	f.Helper()
	t := f.describe(name)
	s := f.snapshot(t.Name)
	defer s.Close()
	q := f.query(t)
	if t.Inferred {
		q.Columns = columns
	}
	rows, err := s.Read(f.ctx, q)
	f.must(err)
	converted, err := convert(rows, columns)
	f.must(err)
	got, err := collect(f.ctx, converted)
	f.must(err)
	return sorted(got)
}

// fetch gives the rows of a query in the order in which they come.
func (f *fixture) fetch(r connector.Reader, q connector.Query) [][]string {
	f.Helper()
	got, err := fetch(f.ctx, r, q)
	f.must(err)
	return got
}

func (f *fixture) listed() []string {
	f.Helper()
	entries, err := f.conn.Tables(f.ctx)
	f.must(err)
	names := []string{}
	for _, e := range entries {
		names = append(names, e.Name.Name)
	}
	return names
}

func visible(columns []table.Column) []table.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c table.Column) bool { return c.Hidden })
}
