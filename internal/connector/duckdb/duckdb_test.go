package duckdb

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/duck"
	"millrace/internal/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newEngine(t testing.TB) *duck.Engine {
	engine := duck.New()
	t.Cleanup(func() { engine.Close() })
	return engine
}

func open(t testing.TB, engine *duck.Engine, cfg connector.Config) connector.Database {
	if cfg.Notify == nil {
		cfg.Notify = func(string) {}
	}
	db := must(Open(t.Context(), engine, cfg))
	t.Cleanup(func() { db.Close() })
	return db
}

// newFile gives a database in which setup has been committed.
func newFile(t testing.TB, engine *duck.Engine, name, setup string) (connector.Database, string) {
	path := filepath.Join(t.TempDir(), name)
	db := open(t, engine, connector.Config{URL: path, Write: true})
	s := begin(t, db)
	must(s.Exec(t.Context(), setup))
	must(0, s.Commit(t.Context()))
	return db, path
}

func begin(t testing.TB, db connector.Database) connector.SQLSession {
	s := must(db.Begin(t.Context()))
	t.Cleanup(func() { s.Close() })
	return s.(connector.SQLSession)
}

func snapshotOf(t testing.TB, db connector.Database) connector.Snapshot {
	s := must(db.Snapshot(t.Context(), nil))
	t.Cleanup(func() { s.Close() })
	return s
}

// text reads a query, with a | between values and a ; after each row.
func text(t testing.TB, r connector.Reader, q connector.Query) (string, error) {
	rows, err := r.Read(t.Context(), q)
	if err != nil {
		return "", err
	}
	var out []byte
	err = rows.Each(t.Context(), func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			for i, a := range b.Columns() {
				if a.IsValid(row) {
					out = batch.Format(a, rows.Columns[i].Type)(out, row)
				}
				out = append(out, '|')
			}
			out[len(out)-1] = ';'
		}
		return nil
	})
	return string(out), err
}

func expect(t *testing.T, r connector.Reader, sql, want string) {
	t.Helper()
	if got, err := text(t, r, connector.Query{SQL: sql}); got != want || err != nil {
		t.Errorf("%s gave %q, %v; want %q", sql, got, err, want)
	}
}

func load(t testing.TB, s connector.Session, rows *connector.Rows) (int64, error) {
	target := must(s.Describe(t.Context(), table.Name{Name: "t"}))
	return s.Load(t.Context(), connector.Load{Table: target, Columns: target.Columns, Rows: rows, Sending: func(string) {}, Sent: func(int) {}})
}

func TestDescribeReadsTheDefinition(t *testing.T) {
	db, _ := newFile(t, newEngine(t), "a.duckdb", `create table "t(,"("NOT NULL" text default ' COLLATE x, (', b int, a int,
		c text collate nocase, g int generated always as (a + 1), s struct(x int, y int) not null, u int unique check (u is not null), primary key (a, b));
		create table child(x int references "T(,"(u))`)
	got := must(begin(t, db).Describe(t.Context(), table.Name{Name: "T(,"}))
	var marks []string
	for _, c := range got.Columns {
		marks = append(marks, fmt.Sprint(c.NotNull, c.Default, c.Collated, c.Generated))
	}
	want := []string{"false true false false", "true false false false", "true false false false", "false false true false",
		"false false false true", "true false false false", "false false false false"}
	parent := table.Name{Schema: "main", Name: "t(,"}
	referenced := []table.ForeignKey{{Table: table.Name{Schema: "main", Name: "child"}, Columns: []string{"x"}, Parent: parent, ParentColumns: []string{"u"}}}
	if !reflect.DeepEqual(marks, want) || !reflect.DeepEqual(got.Key, []string{"a", "b"}) || !reflect.DeepEqual(got.ReferencedBy, referenced) {
		t.Errorf("got %q of %+v", marks, got)
	}
}

func TestOwnTypesSurviveByBothRoutes(t *testing.T) {
	engine := newEngine(t)
	source, _ := newFile(t, engine, "it's a [b]?.x.parquet", `create type mood as enum ('ok', 'it''s');
		create table t as select 170141183460469231731687303715884105727::hugeint h, 340282366920938463463374607431768211455::uhugeint u,
		repeat('9', 50)::bignum b, 'it''s'::mood m, '0101'::bit bits, '01:02:03+05:30'::timetz z, '01:02:03.123456789'::time_ns ns,
		'2020-01-01 00:00:01.123'::timestamp_ms ms, {'a': [1.50, null], 'f': 0.1::float, 'n': 'nan'::double, 'x': '\xff'::blob, 'm': map {1: 'ok'::mood}} s, [1, 2]::int[2] arr;
		insert into t default values`)
	described := must(source.Describe(t.Context(), table.Name{Name: "t"}))
	var definitions []string
	for _, c := range described.Columns {
		definitions = append(definitions, c.Name+" "+sqlOf.Type(c.Type))
	}
	target, _ := newFile(t, engine, "b.duckdb", "create table t("+strings.Join(definitions, ", ")+")")
	q := connector.Query{SQL: "select * from " + must(source.(connector.Embedded).Relation(t.Context(), described)), Columns: described.Columns}
	for _, inEngine := range []bool{true, false} {
		rows := must(snapshotOf(t, open(t, engine, connector.Config{})).Read(t.Context(), q))
		if rows.EngineSQL == "" {
			t.Fatal("the rows would leave the engine")
		} else if !inEngine {
			rows.EngineSQL = ""
		}
		s := begin(t, target)
		must(load(t, s, rows))
		expect(t, s, "select count(*), (select count(*) from (from t except all "+q.SQL+")) from t", "2|0;")
		s.Close()
	}
}

func TestCastsFromTextAreExact(t *testing.T) {
	engine := newEngine(t)
	db, _ := newFile(t, engine, "a.duckdb", "select 1")
	for native, value := range map[string]string{
		"hugeint": "12.7", "bignum": "12.7", "uhugeint": "-1", "int[]": "[1.7]", "struct(a int)": `{"a":1,"b":2}`,
		"enum('a')": "b", "timetz": "01:02:03.1234567+00",
	} {
		s := begin(t, db)
		must(s.Exec(t.Context(), "create table t(v "+native+")"))
		rows := must(EngineRows(t.Context(), engine, "select unnest([null, '"+value+"'])", nil))
		rows.EngineSQL = ""
		_, err := load(t, s, rows)
		if m, ok := errors.AsType[*batch.Misfit](err); !ok || m.Row != 1 || m.Value != value {
			t.Errorf("%s into %s gave %v", value, native, err)
		}
		s.Close()
	}
}

func TestReadsFailRatherThanStopShort(t *testing.T) {
	r := snapshotOf(t, open(t, newEngine(t), connector.Config{}))
	for sql, want := range map[string]string{
		"select case when range = 3000000 then error('late') else true end from range(4000000)": "late",
		"select 100000000000000000000000000000000000000::hugeint":                               "does not fit decimal(38,0)",
		"select interval 3000000 hours":                                                         "292 years",
	} {
		if _, err := text(t, r, connector.Query{SQL: sql}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", sql, err)
		}
	}
}

func TestBatchesAreBoundedInBytes(t *testing.T) {
	rows := must(EngineRows(t.Context(), newEngine(t), "select repeat('x', 100000 + range) from range(100)", nil))
	must(0, rows.Each(t.Context(), func(b batch.Batch) error {
		if b.NumRows() > batch.MaxBytes/100000+1 {
			t.Errorf("a batch has %d rows", b.NumRows())
		}
		return nil
	}))
}

func TestKeysWithinOneTransaction(t *testing.T) {
	db, _ := newFile(t, newEngine(t), "a.duckdb", "create table t as select range as id, 'old' as v from range(5000); alter table t add primary key (id)")
	s := begin(t, db)
	must(s.Exec(t.Context(), "delete from t; insert into t select range, 'new' from range(5000)"))
	must(0, s.Commit(t.Context()))
	expect(t, snapshotOf(t, db), "select count(*), max(v) from t", "5000|new;")

	s = begin(t, db)
	_, err := s.Exec(t.Context(), "create table twice as select range % 2 as id from range(3); alter table twice add primary key (id)")
	if err = errors.Join(err, s.Commit(t.Context())); err == nil || len(must(db.Tables(t.Context()))) != 1 {
		t.Errorf("a duplicate key gave %v", err)
	}
}

func TestFailedTransactionsDoNotCommit(t *testing.T) {
	db, _ := newFile(t, newEngine(t), "a.duckdb", "create table t(a int)")
	s := begin(t, db)
	if _, err := s.Exec(t.Context(), "insert into t values (1); select nothing"); err == nil {
		t.Fatal("no error")
	}
	if err := s.Commit(t.Context()); !errors.Is(err, connector.ErrAborted) {
		t.Errorf("commit gave %v", err)
	}
}

func TestSnapshotsOutliveCommitsAndErrors(t *testing.T) {
	db, _ := newFile(t, newEngine(t), "a.duckdb", "create table t as select 1 as a")
	r, s := snapshotOf(t, db), begin(t, db)
	for range readers {
		if _, err := text(t, r, connector.Query{SQL: "select a::text::uuid from t"}); err == nil {
			t.Error("no error")
		}
	}
	must(s.Exec(t.Context(), "update t set a = 2"))
	must(0, s.Commit(t.Context()))
	for range 2 * readers {
		if _, err := text(t, r, connector.Query{SQL: "select nothing from t"}); err == nil {
			t.Error("no error")
		}
		expect(t, r, "select a from t", "1;")
	}
}

func TestSchemasAndUpgrading(t *testing.T) {
	engine := newEngine(t)
	db, path := newFile(t, engine, "raw.duckdb", "create schema raw; create table raw.t as select 'raw' v; create table t as select 'main' v")
	db.Close()
	reader := open(t, engine, connector.Config{URL: path, Schema: "raw"})
	r := snapshotOf(t, reader)
	expect(t, r, `select * from t, "raw"."t" a, "main"."t" b`, "raw|raw|main;")
	r.Close()
	s := begin(t, open(t, engine, connector.Config{URL: path, Schema: "fresh", Write: true}))
	must(s.Exec(t.Context(), "create table t as select 'fresh' v"))
	must(0, s.Commit(t.Context()))
	expect(t, snapshotOf(t, reader), "from fresh.t", "fresh;")
}

func TestAMissingFileStaysMissingUntilACommit(t *testing.T) {
	dir := t.TempDir()
	db := open(t, newEngine(t), connector.Config{URL: filepath.Join(dir, "new.duckdb"), Write: true})
	must(db.DescribeQuery(t.Context(), "select 1"))
	s := begin(t, db)
	must(s.Exec(t.Context(), "create table t as from range(500000)"))
	s.Close()
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

const holdVariable = "MILLRACE_TEST_HOLD"

func TestWaitsForAnotherProcessAndSurvivesItsKill(t *testing.T) {
	if path := os.Getenv(holdVariable); path != "" {
		must(begin(t, open(t, newEngine(t), connector.Config{URL: path, Write: true})).Exec(t.Context(), "delete from t; insert into t from range(500000)"))
		fmt.Println("holding")
		must(os.Stdin.Read(make([]byte, 1)))
	}
	engine := newEngine(t)
	// The child gets in although this connector stays open.
	_, path := newFile(t, engine, "a.duckdb", "create table t as select 7 as a")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), holdVariable+"="+path, "TMPDIR="+t.TempDir())
	defer must(child.StdinPipe()).Close()
	output := bufio.NewReader(must(child.StdoutPipe()))
	must(0, child.Start())
	must(output.ReadString('\n'))
	var told string
	db := open(t, engine, connector.Config{URL: path, Notify: func(message string) {
		told += message
		_, _ = child.Process.Kill(), child.Wait()
	}})
	expect(t, snapshotOf(t, db), "from t", "7;")
	if !strings.Contains(told, fmt.Sprint("PID ", child.Process.Pid)) {
		t.Errorf("told %q", told)
	}
}

func TestScratchTablesSpill(t *testing.T) {
	t.Setenv("MILLRACE_MEMORY_LIMIT", "64MiB")
	engine := newEngine(t)
	db := open(t, engine, connector.Config{})
	s := begin(t, db)
	must(s.Exec(t.Context(), "create table t(a bigint, b text)"))
	rows := must(EngineRows(t.Context(), engine, "select range, repeat('x', 500) || range from range(300000)", nil))
	rows.EngineSQL = ""
	must(load(t, s, rows))
	must(0, s.Commit(t.Context()))
	expect(t, snapshotOf(t, db), "select count(*), sum(b[501:]::bigint - a), (select count(*) > 0 from duckdb_temporary_files()) from t", "300000|0|true;")
}

// BenchmarkLoad loads and commits a million rows of five columns.
func BenchmarkLoad(b *testing.B) {
	engine := newEngine(b)
	const sql = "select range a, (range / 100)::decimal(15,2) b, current_date c, 'row number ' || range d, range % 2 = 0 e from range(1000000)"
	db, _ := newFile(b, engine, "a.duckdb", "create table t as "+sql+" limit 0")
	rows := must(EngineRows(b.Context(), engine, sql, nil))
	var kept []batch.Batch
	must(0, rows.Each(b.Context(), func(one batch.Batch) error { kept = append(kept, batch.Keep(one)); return nil }))
	rows.EngineSQL, rows.Parts = "", []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		for _, one := range kept {
			must(0, emit(one))
		}
		return nil
	}}}
	for b.Loop() {
		s := begin(b, db)
		must(load(b, s, rows))
		must(0, s.Commit(b.Context()))
	}
}

func BenchmarkDescribeAmongManyTables(b *testing.B) {
	var setup string
	for i := range 1000 {
		setup += fmt.Sprintf("create table t%d(a int primary key, b text);", i)
	}
	db, _ := newFile(b, newEngine(b), "a.duckdb", setup)
	for b.Loop() {
		must(db.Describe(b.Context(), table.Name{Name: "t7"}))
	}
}
