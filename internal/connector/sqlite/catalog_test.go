package sqlite

import (
	"fmt"
	"slices"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

func TestColumnFacts(t *testing.T) {
	f := newFile(t, `create table t (id integer primary key, a text, b text collate nocase, c text collate rtrim, d int as (id + 1));
		create table plain (id int primary key); create table strictly (v any) strict; create view v as select a from t;
		create table child (x references T); create virtual table words using fts4(body)`)
	var got []string
	for _, name := range []string{"t", "plain", "v"} {
		for _, c := range f.describe(name).Columns {
			got = append(got, fmt.Sprint(c.Name, " ", c.NotNull, c.Default, c.Collated, c.Generated))
		}
	}
	want := []string{
		"id true true false false", "a false false false false", "b false false true false", "c false false true false",
		"d false false false true", "id false false false false", "a false false true false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("name, not null, default, collated, generated:\ngot  %q\nwant %q", got, want)
	}
	if got := f.describe("strictly").Columns[0].Type.Native; got != mixedType {
		t.Errorf("ANY is declared again as %s", got)
	}
	if got := table.Names(f.describe("words").Columns); !slices.Equal(got, []string{"body"}) {
		t.Errorf("the virtual table has the columns %q", got)
	}
	entries, err := f.db.Tables(t.Context())
	if err != nil || len(entries) != 6 {
		t.Errorf("got the tables %v and %v", entries, err)
	}
	seen, err := f.begin().Describe(t.Context(), table.Name{Name: "t"})
	f.must(err)
	if got := fmt.Sprint(seen.ReferencedBy); got != "[{child [x] t [id]}]" {
		t.Errorf("referenced by %s", got)
	}
}

func TestUTF16(t *testing.T) {
	f := newFile(t, "pragma encoding = 'UTF-16le'; create table t (v text)")
	f.must(f.load(oneColumn(f.describe("t").Columns[0], "Zoë 🦆")))
	about, err := f.db.About(t.Context())
	f.must(err)
	if got, err := f.decoded("v"); about.ByteOrder || got != "Zoë 🦆" {
		t.Errorf("got byte order %v, %q and %v", about.ByteOrder, got, err)
	}
}

func TestBadSQL(t *testing.T) {
	f := newFile(t, "create table t (v text); insert into t values ('a')")
	for sql, want := range map[string]string{
		`select "misspelt" from t`:                  "no such column",
		"select millrace_error('bad ' || v) from t": "bad a",
		"select v from t\x00 where 0":               "NUL",
		"select ?1":                                 "1 parameters",
	} {
		_, err := f.db.DescribeQuery(t.Context(), sql)
		f.fails(err, want)
	}
}

func TestChinook(t *testing.T) {
	f := openFile(t, testserver.Data(t, "chinook/Chinook_Sqlite.sqlite"), false)
	entries, err := f.db.Tables(t.Context())
	f.must(err)
	s, err := f.db.Snapshot(t.Context(), nil)
	f.must(err)
	defer s.Close()
	var count int64
	for _, e := range entries {
		rows, err := s.Read(t.Context(), connector.Query{SQL: "select * from " + quote(e.Name.Name), Columns: f.describe(e.Name.Name).Columns})
		f.must(err)
		f.must(rows.Each(t.Context(), func(b batch.Batch) error {
			count += b.NumRows()
			return nil
		}))
	}
	if len(entries) != 11 || count != 15607 {
		t.Errorf("got %d tables and %d rows", len(entries), count)
	}
}
