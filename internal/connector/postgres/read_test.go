package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

func TestReadGivesTheTypesAskedFor(t *testing.T) {
	s := fresh(t, "").snapshot()
	keyed := &table.Table{Key: []string{"id"}}
	for _, c := range []struct {
		sql  string
		as   table.Type
		want string
	}{
		{"1.5", table.DecimalOf(9, 3), "1.500"},
		{"-1e30", table.DecimalOf(38, 7), "-1000000000000000000000000000000.0000000"},
		{"9007199254740993", table.DecimalOf(20, 1), "9007199254740993.0"},
		{"7::int8", table.Of(table.Int32), "7"},
		{"7.00", table.Of(table.Int64), "7"},
		{"'NaN'::numeric(5,2)", table.Of(table.Numeric), "NaN"},
		{"'-infinity'::date", table.Of(table.Date), "-infinity"},
		{"'{1,2}'::int[]", table.Of(table.Text), "{1,2}"},
		{"1.239", table.DecimalOf(5, 2), `column "v", id = 7: "1.239" does not fit decimal(5,2)`},
		{"1000.0", table.DecimalOf(5, 2), `column "v", id = 7: "1000.0" does not fit decimal(5,2)`},
		{"'NaN'::numeric(5,2)", table.DecimalOf(5, 2), `column "v", id = 7: "NaN" does not fit decimal(5,2)`},
		{"3000000000", table.Of(table.Int32), `column "v", id = 7: "3000000000" `},
		{"timestamp '294276-01-01'", table.Of(table.Timestamp), `column "v", id = 7: "294276-01-01 00:00:00" is later`},
		{"interval '3000000 hours'", table.Of(table.Interval), `column "v", id = 7: "0 months 0 days 10800000000000000 microseconds"`},
	} {
		columns := []table.Column{{Name: "v", Type: c.as}, {Name: "id", Type: table.Of(table.Int32)}}
		got, err := read(t.Context(), s, connector.Query{SQL: "SELECT " + c.sql + ", 7", Columns: columns, Table: keyed})
		if _, misfit := errors.AsType[*batch.Misfit](err); misfit {
			wantError(t, err, c.want)
			continue
		}
		check(t, err)
		equal(t, got, c.want+"|7")
	}
}

func TestReadTakesAnyEndOfStatement(t *testing.T) {
	s := fresh(t, "").snapshot()
	for sql, want := range map[string]string{
		"SELECT 1;":                                   "1",
		"SELECT 1 -- a;b":                             "1",
		"SELECT point(1,2); -- it's over\n;":          "(1,2)",
		`SELECT ';''', '\' AS ";"; `:                  `;'|\`,
		`SELECT e'\';''\';' /* ; /* ; */ ' */;`:       `';'';`,
		`SELECT $$;$$, $a$$$;$a$ AS b$c$, 1 AS d$c$;`: ";|$$;|1",
	} {
		got, err := read(t.Context(), s, connector.Query{SQL: sql})
		check(t, err)
		equal(t, got, want)
	}
	_, err := read(t.Context(), s, connector.Query{SQL: "SELECT 1; SELECT 2"})
	wantError(t, err, "multiple commands")
}

func whole(t *table.Table, parallel int) connector.Query {
	sql := "SELECT * FROM " + sqlOf.Table(t.Name)
	return connector.Query{SQL: sql, Columns: t.Columns, Table: t, Parallel: parallel, Narrow: func(c string) string { return sql + " WHERE " + c }}
}

func TestRangesShareOneSnapshot(t *testing.T) {
	f := fresh(t, `CREATE TABLE t (id int, pad text) PARTITION BY RANGE (id);
		CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (100); CREATE TABLE high PARTITION OF t DEFAULT WITH (fillfactor = 10);
		INSERT INTO t SELECT i, repeat('x', 700) FROM generate_series(1, 2000) i`)
	for name, want := range map[string]int64{"t": 2000 * 2001 / 2, "high": 2000*2001/2 - 99*100/2} {
		from := f.describe(name)
		s := f.snapshot(from.Name)
		f.exec("UPDATE t SET id = id + 5000 WHERE id > 1000")
		rows, err := s.Read(t.Context(), whole(from, 3))
		check(t, err)
		equal(t, len(rows.Parts), 3)
		var sum atomic.Int64
		check(t, rows.EachPart(t.Context(), func(ctx context.Context, part connector.Part) error {
			return part.Read(ctx, func(b batch.Batch) error {
				for row := range int(b.NumRows()) {
					sum.Add(number(b.Column(0).ValueStr(row)))
				}
				return nil
			})
		}))
		equal(t, sum.Load(), want)
		f.exec("UPDATE t SET id = id - 5000 WHERE id > 1000")
	}
}

func TestRewrittenTableNeverReadsAsEmpty(t *testing.T) {
	f := fresh(t, `CREATE TABLE locked AS SELECT 1 n; CREATE TABLE other AS SELECT 1 n; CREATE TABLE remade AS SELECT 1 n;
		CREATE MATERIALIZED VIEW kept AS SELECT 2 n`)
	s := f.snapshot(table.Name{Name: "locked"}, table.Name{Name: "kept"})
	for _, sql := range []string{"TRUNCATE locked", "REFRESH MATERIALIZED VIEW kept"} {
		_, err := f.ExecDirect(t.Context(), "SET lock_timeout = 20; "+sql)
		wantError(t, err, "lock timeout")
	}
	f.exec("ALTER TABLE other ALTER n TYPE bigint; DROP TABLE remade; CREATE TABLE remade AS SELECT 1 n")
	for _, name := range []string{"other", "remade"} {
		_, err := read(t.Context(), s, connector.Query{SQL: "SELECT * FROM " + name})
		wantError(t, err, "table "+name+" was created, truncated or rewritten")
	}
	got, err := read(t.Context(), s, connector.Query{SQL: "SELECT * FROM locked, kept"})
	check(t, err)
	equal(t, got, "1|2")
}

func TestStoppingEarlyKeepsTheReaderUsable(t *testing.T) {
	f := fresh(t, "")
	enough := errors.New("enough")
	for _, r := range []connector.Reader{f.snapshot(), f.begin()} {
		rows, err := r.Read(t.Context(), connector.Query{SQL: "SELECT generate_series(1, 1e12::bigint)"})
		check(t, err)
		equal(t, errors.Is(rows.Each(t.Context(), func(batch.Batch) error { return enough }), enough), true)
		got, err := read(t.Context(), r, connector.Query{SQL: "SELECT 1"})
		check(t, err)
		equal(t, got, "1")
	}
}

func TestSmallTablesReuseConnections(t *testing.T) {
	f := fresh(t, "CREATE TABLE t AS SELECT 1 n")
	processes := map[string]bool{}
	for range 20 {
		snapshot, session := f.snapshot(f.describe("t").Name), f.begin()
		for _, r := range []connector.Reader{snapshot, session} {
			pid, err := read(t.Context(), r, connector.Query{SQL: "SELECT pg_backend_pid()"})
			check(t, err)
			processes[pid] = true
		}
		check(t, errors.Join(session.Commit(t.Context()), snapshot.Close()))
	}
	equal(t, len(processes), 2)
}

func TestNumbersOfEverySizeSurvive(t *testing.T) {
	f := fresh(t, "")
	for _, declared := range [][2]int{{4, 0}, {5, 5}, {9, 1}, {15, 2}, {19, 0}, {20, 3}, {38, 0}, {38, 10}, {38, 38}, {70, 33}} {
		precision, scale := declared[0], declared[1]
		f.exec(fmt.Sprintf(`DROP TABLE IF EXISTS a, b; CREATE TABLE a (n numeric(%d,%d), free numeric); CREATE TABLE b (LIKE a);
			INSERT INTO a SELECT n, trim_scale(n) FROM generate_series(1, %[1]d) size, unnest(ARRAY['', '-']) sign,
				unnest(ARRAY[repeat('9', 70), rpad('1', 70, '0'), repeat('18446744073709551616', 4), repeat('7000001', 10), '0']) digits,
				LATERAL (SELECT (sign || left(digits, size) || 'e-%[2]d')::numeric) v(n)`, precision, scale))
		s := f.snapshot()
		got, err := read(t.Context(), s, connector.Query{SQL: "SELECT * FROM a"})
		check(t, err)
		equal(t, got, f.ask("SELECT n::text, free::text FROM a"))
		check(t, s.Close())
		copyTable(f, f, "a", "b", false)
		equal(t, f.ask("SELECT b::text FROM b"), f.ask("SELECT a::text FROM a"))
	}
}
