package conformance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"millrace/internal/connector"
	"millrace/internal/table"
)

const keyedTable = "create table t (id bigint primary key, label text)"

func (f *fixture) changes(s connector.SQLSession, want int64, sql string, args ...connector.Arg) {
	f.Helper()
	changed, err := s.Exec(f.ctx, sql, args...)
	f.must(err)
	f.equal("rows changed by "+sql, changed, want)
}

func (f *fixture) insertPair() string {
	return fmt.Sprintf("insert into t values (%s, %s)", f.db.Dialect().Param(1), f.db.Dialect().Param(2))
}

func pairArgs(rows [][]string) (lists [][]connector.Arg) {
	for _, row := range rows {
		lists = append(lists, []connector.Arg{{Kind: table.Int64, Text: row[0]}, {Kind: table.Text, Text: row[1]}})
	}
	return lists
}

func checkExec(f *fixture) {
	s := f.beginSQL()
	f.changes(s, 0, keyedTable)
	f.changes(s, 3, "insert into t values (1, 'a'), (2, 'b;'), (3, 'c')")
	f.changes(s, 0, "create table u (id integer)")
	f.changes(s, 2, "update t set label = "+f.db.Dialect().Literal(`it's \`)+" where id > 1")
	f.changes(s, 0, "delete from t where id > 9")
	_, err := s.Exec(f.ctx, "delete from t where id = 3; insert into t values (4, ';'); -- the end")
	f.must(err)
	want := [][]string{{"1", "a"}, {"2", `it's \`}, {"4", ";"}}
	f.equal("the session's own rows", f.fetch(s, connector.Query{SQL: "select * from t order by id"}), want)
	f.commit(s)
	f.equal("rows", f.read("t", pair()), want)

	s = f.beginSQL()
	f.changes(s, 3, "delete from t")
	if _, err := s.Exec(f.ctx, "insert into absent values (1)"); err == nil {
		f.Error("an insert into a missing table succeeded")
	}
	f.must(s.Close())
	f.equal("rows after a failure", f.read("t", pair()), want)
}

func checkArgs(f *fixture) {
	d := f.db.Dialect()
	for i, sample := range Samples() {
		if slices.Contains(f.subject.Lacks, sample.Type.Kind) {
			continue
		}
		name, columns := fmt.Sprintf("t%d", i), []table.Column{column("id", table.Int64), {Name: "v", Type: sample.Type}}
		s := f.beginSQL()
		f.prepare(s, name, columns)
		var rows [][]string
		for j, value := range append([]string{null}, sample.Ordinary...) {
			rows = append(rows, []string{fmt.Sprint(j), value})
		}
		want, err := collect(f.ctx, flow(columns, rows))
		f.must(err)
		for _, row := range want {
			arg := connector.Arg{Kind: sample.Type.Kind, Text: row[1]}
			if row[1] == null {
				arg = connector.Arg{Kind: sample.Type.Kind, Null: true}
			}
			// The id is text, which takes the type of its place.
			f.changes(s, 1, fmt.Sprintf("insert into %s (v, id) values (%s, %s)", name, d.Param(2), d.Param(1)),
				connector.Arg{Kind: table.Text, Text: row[0]}, arg)
		}
		f.equal("a read with an argument", f.fetch(s, connector.Query{
			SQL:  fmt.Sprintf("select id from %s where id = %s", name, d.Param(1)),
			Args: []connector.Arg{{Kind: table.Text, Text: "1"}},
		}), [][]string{{"1"}})
		f.commit(s)
		for j, got := range f.read(name, columns) {
			if !Same(sample.Type, got[1], want[j][1]) {
				f.Errorf("%s: bound %q, read %q", sample.Type, want[j][1], got[1])
			}
		}
	}
}

func checkExecEach(f *fixture) {
	f.exec(keyedTable)
	s := f.beginSQL()
	changed, done, err := s.ExecEach(f.ctx, f.insertPair(), pairArgs(numbered(0, 300)))
	f.must(err)
	f.equal("changed and done", []int{int(changed), done}, []int{300, 300})
	changed, done, err = s.ExecEach(f.ctx, f.insertPair(), nil)
	f.must(err)
	f.equal("changed and done with no lists", []int{int(changed), done}, []int{0, 0})
	f.commit(s)

	s = f.beginSQL()
	_, done, err = s.ExecEach(f.ctx, f.insertPair(), pairArgs(slices.Concat(numbered(300, 302), numbered(7, 8), numbered(302, 304))))
	f.equal("a duplicate key fails", err != nil, true)
	f.equal("lists done before it", done, 2)
	f.must(s.Close())
	f.equal("rows", f.read("t", pair()), numbered(0, 300))
}

func checkTry(f *fixture) {
	f.exec(keyedTable)
	s := f.beginSQL()
	insert := func(rows [][]string) func() error {
		return func() error {
			_, _, err := s.ExecEach(f.ctx, f.insertPair(), pairArgs(rows))
			return err
		}
	}
	f.must(s.Try(f.ctx, insert(numbered(0, 2))))
	err := s.Try(f.ctx, insert(append(numbered(5, 7), numbered(0, 1)...)))
	if err == nil || errors.Is(err, connector.ErrAborted) != f.subject.NoSavepoints {
		f.Fatalf("trying a duplicate key gave %v", err)
	}
	if f.subject.NoSavepoints {
		f.equal("an aborted session refuses to commit", s.Commit(f.ctx) != nil, true)
		f.must(s.Close())
		f.equal("rows", len(f.read("t", pair())), 0)
		return
	}
	err = s.Try(f.ctx, func() error { return errors.Join(s.Try(f.ctx, insert(numbered(8, 9))), errBroken) })
	f.equal("the work's own error comes back", errors.Is(err, errBroken), true)
	f.must(insert(numbered(2, 3))())
	f.commit(s)
	f.equal("rows", f.read("t", pair()), numbered(0, 3))
}

func checkCancelStatement(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 2000))))
	const endless = "select max(a.id + b.id * c.id - d.id) from t a, t b, t c, t d"
	soon := func() context.Context {
		ctx, cancel := context.WithCancel(f.ctx)
		time.AfterFunc(100*time.Millisecond, cancel)
		return ctx
	}
	s := f.beginSQL()
	f.changes(s, 1, "delete from t where id = 0")
	if _, err := s.Exec(soon(), "insert into t (id) "+endless); !errors.Is(err, context.Canceled) {
		f.Errorf("a cancelled statement gave %v", err)
	}
	f.must(s.Close())
	snapshot := f.snapshot()
	if _, err := fetch(soon(), snapshot, connector.Query{SQL: endless, Columns: pair()[:1]}); !errors.Is(err, context.Canceled) {
		f.Errorf("a cancelled query gave %v", err)
	}
	_ = snapshot.Close()
	f.equal("rows", f.read("t", pair()), numbered(0, 2000))
}

func checkLoadSubset(f *fixture) {
	f.exec("create table t (label text, fixed bigint default 5, id bigint, unset text)")
	s := f.beginSQL()
	t, err := s.Describe(f.ctx, f.name("t"))
	f.must(err)
	_, err = load(f.ctx, s, t, []table.Column{t.Columns[2], t.Columns[0]}, flow(pair(), numbered(0, 1)), false)
	f.must(err)
	f.equal("rows", f.fetch(s, connector.Query{SQL: "select * from t"}), [][]string{{"row 0", "5", "0", null}})
}

func checkDirect(f *fixture) {
	f.exec(keyedTable)
	direct := f.conn.(connector.Direct)
	changed, err := direct.ExecDirect(f.ctx, f.insertPair(), pairArgs(numbered(0, 1))[0]...)
	f.must(err)
	f.equal("changed", changed, int64(1))
	_, err = direct.ExecDirect(f.ctx, cmp.Or(f.subject.Maintenance, "vacuum"))
	f.must(err)
	f.equal("rows", f.read("t", pair()), numbered(0, 1))
}
