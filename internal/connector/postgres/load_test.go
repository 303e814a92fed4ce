package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

// copyTable copies a table, and gives the wire format that was on offer.
func copyTable(from, to fixture, source, target string, wire bool) (offered string) {
	t := from.t
	t.Helper()
	found := from.describe(source)
	snapshot, s := from.snapshot(found.Name), to.begin()
	rows, err := snapshot.Read(t.Context(), whole(found, 2))
	check(t, err)
	if offered = rows.Wire; !wire {
		rows.Wire = ""
	}
	_, err = load(t.Context(), s, target, rows)
	check(t, errors.Join(err, s.Commit(t.Context()), snapshot.Close()))
	return offered
}

func TestEveryTypeSurvives(t *testing.T) {
	const types = `CREATE TYPE mood AS ENUM ('ok', 'so so'); CREATE TYPE pair AS (m mood, s text);
		CREATE DOMAIN doc AS jsonb; CREATE DOMAIN tags AS text[]; CREATE TABLE marker ()`
	from, to := fresh(t, types), open(t, connector.Config{URL: testserver.OtherPostgres(t)})
	to.exec("CREATE TABLE shifts_the_oids (); " + types)
	for _, c := range []struct {
		wire   bool
		native string
		values []string
	}{
		{true, "bigint", []string{"9007199254740993", "-9223372036854775808"}},
		{true, "smallint", []string{"-32768"}},
		{true, "boolean", []string{"t", "f"}},
		{true, "float8", []string{"NaN", "-Infinity", "-0", "5e-324"}},
		{true, "numeric", []string{"NaN", "-Infinity", "1e-30", "0.000", "1e1000"}},
		{true, "text", []string{"", "NULL", `\N`, `\.`, "a\tb\r\n", strings.Repeat("é", chunkSize)}},
		{true, "char(3)", []string{"a"}},
		{true, "bytea", []string{`\x00ff5c`, ""}},
		{true, "date", []string{"0200-03-01 BC", "4714-11-24 BC", "5874897-12-31", "infinity", "-infinity"}},
		{true, "timestamptz", []string{"-infinity", "infinity", "4714-11-24 00:00+00 BC", "12000-01-01 00:00:00.000001+00"}},
		{true, "time", []string{"24:00"}},
		{true, "interval", []string{"-1 year +2 days -00:00:00.000001", "-1 day +01:00"}},
		{true, "uuid", []string{"00112233-4455-6677-8899-aabbccddeeff"}},
		{true, "json", []string{`{ "a":1, "a":"\u0000" }`}},
		{true, "doc", []string{`{"n": 9007199254740995, "s": "\\u0000"}`}},
		{true, "int[]", []string{"[0:1][2:2]={{1},{NULL}}", "{}"}},
		{true, "tags", []string{`{"a\\b",NULL,"NULL"}`}},
		{true, "tstzrange", []string{"[2024-01-01,)", "empty"}},
		{true, "mood", []string{"so so"}},
		{true, "inet", []string{"127.0.0.1", "127.0.0.0/8"}},
		{false, "mood[]", []string{`{ok,"so so"}`}},
		{false, "pair", []string{"(,)", `(ok,"")`}},
		{false, "regclass", []string{"marker"}},
		{false, "aclitem[]", []string{"{pg_monitor=r/pg_monitor}"}},
		{false, "money", []string{"12"}},
	} {
		// The last two columns force the text format, in which every type must also survive.
		for _, more := range []string{"", ", p point DEFAULT '(1,2)', r regtype DEFAULT 'mood'"} {
			create := fmt.Sprintf("DROP TABLE IF EXISTS t; CREATE TABLE t (v %s%s);", c.native, more)
			fill := "INSERT INTO t VALUES (NULL)"
			for _, value := range c.values {
				fill += ", (" + sqlOf.Literal(value) + ")"
			}
			from.exec(create + fill)
			to.exec(create)
			for _, wire := range []bool{true, false} {
				offered := copyTable(from, to, "t", "t", wire)
				if (offered != "") != (c.wire && more == "") {
					t.Errorf("%s%s: the wire format is %q", c.native, more, offered)
				}
				equal(t, to.ask("WITH gone AS (DELETE FROM t RETURNING t::text) TABLE gone"), from.ask("SELECT t::text FROM t"))
			}
		}
	}
}

func TestWireNeedsIdenticalTypes(t *testing.T) {
	f := fresh(t, `CREATE TABLE a AS SELECT '{"n":1}'::json j; CREATE TABLE b (j jsonb); CREATE TABLE n (n numeric(5,2))`)
	copyTable(f, f, "a", "b", true)
	equal(t, f.ask("TABLE b"), `{"n": 1}`)
	rows, err := f.snapshot().Read(t.Context(), connector.Query{SQL: "SELECT 1.239", Columns: f.describe("n").Columns})
	check(t, err)
	equal(t, rows.Wire, "")
}

// rowsOf gives a flow of one column.
func rowsOf(column table.Column, values ...string) *connector.Rows {
	columns := []table.Column{column}
	return &connector.Rows{Columns: columns, Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		b := batch.NewBuilder(columns, emit)
		for _, value := range values {
			if err := errors.Join(batch.Parse(column.Type)(b.Vectors[0], []byte(value)), b.EndRow(0)); err != nil {
				return err
			}
		}
		return b.Flush()
	}}}}
}

func TestLoadRefusesWhatItCannotKeep(t *testing.T) {
	f := fresh(t, "")
	cases := [][3]string{
		{"text", "x", "x\x00y"},
		{"jsonb", `"\\u0000"`, `{"k":"\u0000"}`},
		{"date", "4714-11-24 BC", "4714-11-23 BC"},
		{"date", "5874897-12-31", "5874898-01-01"},
		{"timestamp", "infinity", "5000-01-01 00:00:00 BC"},
		{"interval", "00:00:00.000001", "00:00:00.000000001"},
		{"interval(1)", "00:00:00.1", "00:00:00.15"},
		{"interval day", "1 month 2 days", "01:00:00"},
		{"interval year", "2 years", "13 months"},
	}
	if f.ask("SELECT current_setting('server_version_num')::int >= 150000") == "t" {
		cases = append(cases, [3]string{"numeric(5,-2)", "1200", "1230"})
	}
	for _, c := range cases {
		f.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (v " + c[0] + ")")
		s := f.begin()
		_, err := load(t.Context(), s, "t", rowsOf(f.describe("t").Columns[0], c[1], c[2]))
		if misfit, ok := errors.AsType[*batch.Misfit](err); !ok || misfit.Row != 1 || misfit.Column != "v" {
			t.Errorf("%s: got %v, want a misfit in the second row", c[0], err)
		}
		check(t, s.Close())
	}
}

func TestServerErrorStopsAnEndlessLoad(t *testing.T) {
	f := fresh(t, "CREATE DOMAIN small AS bigint CHECK (VALUE < 5); CREATE TABLE t (v small)")
	rows, err := f.snapshot().Read(t.Context(), connector.Query{SQL: "SELECT generate_series(1, 1e12::bigint)"})
	check(t, err)
	s := f.begin()
	_, err = load(t.Context(), s, "t", rows)
	wantError(t, err, `column "v": `, "small_check")
	wantError(t, s.Commit(t.Context()), "nothing was committed")
}

func TestRowSecurityIsExplained(t *testing.T) {
	f := fresh(t, "CREATE TABLE t (v int); ALTER TABLE t ENABLE ROW LEVEL SECURITY; GRANT ALL ON t TO PUBLIC")
	s := f.begin()
	_, err := s.Exec(t.Context(), "SET ROLE pg_monitor")
	check(t, err)
	_, err = load(t.Context(), s, "t", rowsOf(f.describe("t").Columns[0], "1"))
	wantError(t, err, "row-level security", "BYPASSRLS")
}

func TestFreezeOnlyWhereItIsAllowed(t *testing.T) {
	f := fresh(t, "CREATE TABLE t (v int); CREATE TABLE u ()")
	for sql, want := range map[string]bool{
		"":                                     false,
		"TRUNCATE t":                           true,
		"DROP TABLE t; CREATE TABLE t (v int)": true,
		"TRUNCATE u; ALTER TABLE t ALTER v SET DEFAULT 1":               false,
		"GRANT SELECT ON t TO PUBLIC":                                   false,
		"TRUNCATE t; SAVEPOINT s":                                       false,
		"TRUNCATE t; SAVEPOINT s; TRUNCATE t; ROLLBACK TO s; RELEASE s": false,
		"TRUNCATE t; DECLARE c CURSOR FOR SELECT 1":                     false,
		"DROP TABLE t; CREATE TABLE t (v int) PARTITION BY LIST (v); CREATE TABLE p PARTITION OF t DEFAULT": false,
	} {
		for _, inTry := range []bool{false, true} {
			s := f.begin()
			_, err := s.Exec(t.Context(), sql)
			check(t, err)
			work := func() error {
				sent, err := load(t.Context(), s, "t", rowsOf(table.Column{Name: "v", Type: table.Of(table.Int32)}, "1"))
				if strings.Contains(sent, "FREEZE") != (want && !inTry) {
					t.Errorf("after %q, in Try %t: %s", sql, inTry, sent)
				}
				return err
			}
			if inTry {
				check(t, s.Try(t.Context(), work))
			} else {
				check(t, work())
			}
			check(t, s.Close())
		}
	}
}
