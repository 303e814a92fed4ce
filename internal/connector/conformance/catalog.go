package conformance

import (
	"errors"
	"path/filepath"

	"millrace/internal/connector"
	"millrace/internal/table"
)

func checkList(f *fixture) {
	f.equal("tables of a new location", f.listed(), []string{})
	for _, name := range []string{"pears", "apples", "figs"} {
		f.must(f.write(name, flow(pair(), numbered(0, 1))))
	}
	f.equal("tables", f.listed(), []string{f.name("apples").Name, f.name("figs").Name, f.name("pears").Name})
	entries, err := f.conn.Tables(f.ctx)
	f.must(err)
	for _, e := range entries {
		t, err := f.conn.Describe(f.ctx, e.Name)
		f.must(err)
		f.equal("described name", t.Name, e.Name)
		f.equal("view or partition", e.View || e.Partition || t.View, false)
	}
}

func (f *fixture) missing(name string) {
	f.Helper()
	if _, err := f.conn.Describe(f.ctx, f.name(name)); !errors.Is(err, connector.ErrNotFound) {
		f.Errorf("describing %s: got %v, want ErrNotFound", name, err)
	}
}

func checkDescribe(f *fixture) {
	f.missing("Orders")
	f.must(f.write("Orders", flow(pair(), numbered(0, 3))))
	for _, spelling := range []string{"Orders", "orders", "ORDERS"} {
		t := f.describe(spelling)
		f.equal("name", t.Name.Name, f.name("Orders").Name)
		f.equal("columns", table.Names(visible(t.Columns)), []string{"id", "label"})
		f.equal("kinds", t.Columns[0].Type.Kind.IsInteger() && t.Columns[1].Type.Kind == table.Text, true)
		f.equal("rows are an estimate or -1", t.Rows >= -1, true)
	}
	for _, name := range []string{"Order", "Order_", "Order%"} {
		f.missing(name)
	}
	if _, err := f.begin().Describe(f.ctx, f.name("absent")); !errors.Is(err, connector.ErrNotFound) {
		f.Errorf("a session describing a missing table: got %v, want ErrNotFound", err)
	}
}

func checkAwkwardNames(f *fixture) {
	names := []string{"select", "two words", `say "hi"`, "it's", "a.b", "Größe 東京", "x; --", "50% $1 ?"}
	columns, row := pair()[:1], []string{"1"}
	for _, name := range names {
		columns, row = append(columns, column(name, table.Text)), append(row, "in "+name)
	}
	for _, name := range names {
		f.must(f.write(name, flow(columns, [][]string{row})))
		f.equal("columns of "+name, table.Names(visible(f.describe(name).Columns)), table.Names(columns))
		f.equal("rows of "+name, f.read(name, columns), [][]string{row})
	}
	f.equal("number of tables", len(f.listed()), len(names))
}

func checkFileNames(f *fixture) {
	files := f.conn.(connector.Files)
	f.equal("name of a table's file", files.TableName(f.name("orders")), "orders")
	for _, name := range []table.Name{{Name: "../out"}, {Name: "/out"}, {Schema: "..", Name: "out"}, {Name: "a/../../out"}} {
		file, err := files.FileName(name)
		if err == nil && !filepath.IsLocal(filepath.Join(file.Schema, file.Name)) {
			f.Errorf("table %q is written to %q, outside the location", name, file)
		}
	}
}

func checkAbout(f *fixture) {
	about := func(of *fixture) connector.About {
		a, err := of.db.About(f.ctx)
		f.must(err)
		return a
	}
	before := about(f)
	f.exec("create table t (id integer)")
	f.equal("identity and version are given", before.Identity != "" && before.Version != "", true)
	f.equal("identity through another connector", about(f.reopen(true)).Identity, before.Identity)
	f.equal("schema of an unqualified table", f.describe("t").Name.Schema, about(f).Schema)
	other := newFixture(f.T, f.subject)
	// Where a database is a schema of its server, it is the schema that tells two apart.
	f.equal("two databases are one place", about(other).Identity == before.Identity && about(other).Schema == before.Schema, false)
}

func checkConstraints(f *fixture) {
	f.exec(`create table parent (a integer not null, b integer not null, c integer default 5, d integer, primary key (b, a))`,
		`create table child (x integer, y integer, foreign key (y, x) references parent (b, a))`)
	t := f.describe("parent")
	f.equal("key", t.Key, []string{"b", "a"})
	for i, c := range t.Columns {
		f.equal(c.Name+" is not null", c.NotNull, i < 2)
		f.equal(c.Name+" has a default", c.Default, i == 2)
		f.equal(c.Name+" is generated", c.Generated, false)
	}
	child := f.describe("child")
	f.equal("key of a table with none", len(child.Key), 0)
	s := f.begin()
	seen, err := s.Describe(f.ctx, t.Name)
	f.must(err)
	f.equal("references to parent", seen.ReferencedBy,
		[]table.ForeignKey{{Table: child.Name, Columns: []string{"y", "x"}, Parent: t.Name, ParentColumns: []string{"b", "a"}}})
	seen, err = s.Describe(f.ctx, child.Name)
	f.must(err)
	f.equal("references to child", len(seen.ReferencedBy), 0)
}

func checkViews(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	f.exec("create view v as select id, label from t where id > 0")
	entries, err := f.conn.Tables(f.ctx)
	f.must(err)
	f.equal("entries", entries, []connector.Entry{{Name: f.describe("t").Name}, {Name: f.describe("v").Name, View: true}})
	f.equal("view", f.describe("v").View, true)
	f.equal("rows", f.read("v", pair()), numbered(1, 3))
}

func checkDescribeQuery(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	const sql = `select label as "The label", id, id + 1 as following from t order by id desc`
	columns, err := f.db.DescribeQuery(f.ctx, sql)
	f.must(err)
	f.equal("names", table.Names(columns), []string{"The label", "id", "following"})
	for i, want := range []table.Kind{table.Text, table.Int64, table.Int64} {
		f.equal("kind of "+columns[i].Name, columns[i].Type.Kind, want)
	}
	for _, bad := range []string{"select absent from t", "select id from absent", "selec 1"} {
		if _, err := f.db.DescribeQuery(f.ctx, bad); err == nil {
			f.Errorf("%s was described", bad)
		}
	}
	s := f.snapshot()
	rows, err := s.Read(f.ctx, connector.Query{SQL: sql})
	f.must(err)
	f.equal("columns that the query itself gives", table.Names(rows.Columns), table.Names(columns))
	f.equal("parts of ordered rows", len(rows.Parts), 1)
	f.equal("the statement is given for the log", rows.SQL != "", true)
	got, err := collect(f.ctx, rows)
	f.must(err)
	f.equal("rows", got, [][]string{{"row 2", "2", "3"}, {"row 1", "1", "2"}, {"row 0", "0", "1"}})
}
