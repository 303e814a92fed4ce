package postgres

import (
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/diag"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		New:  func(t *testing.T) connector.Config { return connector.Config{URL: testserver.Postgres(t)} },
		Open: func(ctx context.Context, cfg connector.Config) (connector.Connector, error) { return Open(ctx, cfg) },
	})
}

// fixture is a database with calls that fail the test on an error.
type fixture struct {
	*database
	t testing.TB
}

func open(t testing.TB, cfg connector.Config) fixture {
	t.Helper()
	cfg.Name, cfg.Write = "db", true
	if cfg.Notify == nil {
		cfg.Notify = func(string) {}
	}
	db, err := Open(t.Context(), cfg)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return fixture{db.(*database), t}
}

func fresh(t testing.TB, sql string) fixture {
	t.Helper()
	f := open(t, connector.Config{URL: testserver.Postgres(t)})
	f.exec(sql)
	return f
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func (f fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.ExecDirect(f.t.Context(), sql)
	check(f.t, err)
}

// ask gives a query's result as the server spells it, which owes nothing to the decoder.
func (f fixture) ask(sql string) string {
	f.t.Helper()
	rows, err := borrow(f.t.Context(), f.database, func(c *conn) ([][]string, error) { return c.query(f.t.Context(), sql) })
	check(f.t, err)
	return strings.Join(slices.Concat(rows...), "|")
}

func (f fixture) describe(name string) *table.Table {
	f.t.Helper()
	found, err := f.Describe(f.t.Context(), table.Name{Name: name})
	check(f.t, err)
	return found
}

func (f fixture) begin() connector.SQLSession {
	f.t.Helper()
	s, err := f.Begin(f.t.Context())
	check(f.t, err)
	f.t.Cleanup(func() { _ = s.Close() })
	return s.(connector.SQLSession)
}

func (f fixture) snapshot(tables ...table.Name) connector.Snapshot {
	f.t.Helper()
	s, err := f.Snapshot(f.t.Context(), tables)
	check(f.t, err)
	f.t.Cleanup(func() { _ = s.Close() })
	return s
}

// await waits until a query gives "t".
func (f fixture) await(sql string) {
	f.t.Helper()
	for deadline := time.Now().Add(time.Minute); f.ask(sql) != "t"; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.t.Fatalf("never true: %s", sql)
		}
	}
}

// read gives all values of a query, between bars.
func read(ctx context.Context, r connector.Reader, q connector.Query) (string, error) {
	rows, err := r.Read(ctx, q)
	if err != nil {
		return "", err
	}
	var values []string
	err = rows.Each(ctx, func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			for i, a := range b.Columns() {
				if a.IsNull(row) {
					values = append(values, "NULL")
				} else {
					values = append(values, string(batch.Format(a, rows.Columns[i].Type)(nil, row)))
				}
			}
		}
		return nil
	})
	return strings.Join(values, "|"), err
}

// load fills a table's columns, and gives the statement that did it.
func load(ctx context.Context, s connector.Session, name string, rows *connector.Rows) (sql string, err error) {
	to, err := s.Describe(ctx, table.Name{Name: name})
	if err == nil {
		_, err = s.Load(ctx, connector.Load{Table: to, Columns: to.Columns, Rows: rows, Sending: func(s string) { sql = s }, Sent: func(int) {}})
	}
	return sql, err
}

// refuser plays a server that asks for a password and refuses it.
func refuser(listener net.Listener, heard chan<- string) {
	socket, err := listener.Accept()
	if err != nil {
		return
	}
	defer socket.Close()
	backend := pgproto3.NewBackend(socket, socket)
	_, _ = backend.ReceiveStartupMessage()
	backend.Send(&pgproto3.AuthenticationCleartextPassword{})
	_ = backend.Flush()
	if message, _ := backend.Receive(); message != nil {
		heard <- message.(*pgproto3.PasswordMessage).Password
	}
	backend.Send(&pgproto3.ErrorResponse{Severity: "FATAL", Code: codeBadPassword, Message: "password authentication failed"})
	_ = backend.Flush()
}

func TestConnectionErrorsHideThePassword(t *testing.T) {
	const password = "$k7@x/#%z"
	server, err := url.Parse(testserver.Postgres(t))
	check(t, err)
	listen := func() net.Listener {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		t.Cleanup(func() { _ = l.Close() })
		return l
	}
	refusing, silent, gone, heard := listen(), listen(), listen(), make(chan string, 1)
	go refuser(refusing, heard)
	check(t, gone.Close())
	login := "postgres://" + url.UserPassword(server.User.Username(), password).String() + "@"
	for address, want := range map[string]string{
		login + server.Host + "/absent":                          `database "absent" does not exist`,
		login + refusing.Addr().String() + "/db?sslmode=disable": "check the user and the password",
		login + gone.Addr().String() + "/db":                     "cannot reach PostgreSQL at " + gone.Addr().String() + ": connection refused",
		login + silent.Addr().String() + "/db?connect_timeout=1": "no answer in 1s",
		login + server.Host + "/db?sslmode=sometimes":            "sslmode",
		"postgres://me:" + password + "@" + server.Host + "/db":  "percent-encode",
		"postgres://me:k7%z@" + server.Host + "/db":              "percent-encode",
	} {
		db, err := Open(t.Context(), connector.Config{Name: "db", URL: address})
		if err == nil {
			_, err = db.About(t.Context())
		} else if !diag.IsUsage(err) {
			t.Errorf("not a usage error: %v", err)
		}
		if wantError(t, err, want); err != nil && strings.Contains(err.Error(), "k7") {
			t.Errorf("the password shows in %v", err)
		}
	}
	equal(t, <-heard, password)
}

func TestSettingsArePinnedAndRestored(t *testing.T) {
	f := fresh(t, `DO $$ DECLARE s text; BEGIN FOREACH s IN ARRAY ARRAY['timezone = ''Asia/Tokyo''', 'datestyle = german',
		'extra_float_digits = -3', 'intervalstyle = sql_standard', 'bytea_output = escape', 'standard_conforming_strings = off']
		LOOP EXECUTE format('ALTER DATABASE %I SET %s', current_database(), s); END LOOP; END $$; CREATE SCHEMA "o'd\d"`)
	f = open(t, connector.Config{URL: f.cfg.URL, Schema: `o'd\d`})
	const sql = `SELECT timestamptz '2024-02-01 00:00+00', 0.1::float8 + 0.2::float8, interval '1 day', 'a'::bytea, '\n', current_schema(),
		to_regclass('scratch') IS NULL, pg_backend_pid()`
	want := `2024-02-01 00:00:00+00|0.30000000000000004|1 day|\x61|\n|o'd\d|t|` + f.ask("SELECT pg_backend_pid()")
	equal(t, f.ask(sql), want)
	f.exec("SET timezone = 'Asia/Tokyo'; SET search_path = public; CREATE TEMP TABLE scratch ()")
	equal(t, f.ask(sql), want)
}

func TestCancelEndsTheStatementOnTheServer(t *testing.T) {
	f := fresh(t, "")
	ctx, cancel := context.WithCancel(connector.WithLabel(t.Context(), "sleeper"))
	done := make(chan error)
	go func() {
		_, err := f.ExecDirect(ctx, "SELECT pg_sleep(600)")
		done <- err
	}()
	const sleeping = "EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep' AND application_name = 'sleeper')"
	f.await("SELECT " + sleeping)
	cancel()
	equal(t, errors.Is(<-done, context.Canceled), true)
	equal(t, f.ask("SELECT "+sleeping), "f")

	c, err := f.acquire(connector.WithLabel(t.Context(), "sleeper"))
	check(t, err)
	c.pg.Frontend().Send(&pgproto3.Query{String: "SELECT pg_sleep(600)"})
	check(t, c.pg.Frontend().Flush())
	f.await("SELECT " + sleeping)
	check(t, c.pg.Conn().Close())
	f.await("SELECT NOT " + sleeping)
}

func TestServerErrors(t *testing.T) {
	f := fresh(t, "CREATE TABLE t (id int PRIMARY KEY)")
	_, err := f.ExecDirect(t.Context(), `SELECT ('millrace: key "7" is twice there')::int`)
	equal(t, err.Error(), `key "7" is twice there`)
	for sql, want := range map[string]string{
		"INSERT INTO t VALUES (1), (1)": "Key (id)=(1) already exists",
		"SELECT idd FROM t":             "Perhaps you meant",
		"COPY t FROM STDIN":             "cannot be run as a statement",
		"BEGIN; INSERT INTO t SELECT 1": "left a transaction open",
	} {
		_, err = f.ExecDirect(t.Context(), sql)
		wantError(t, err, want)
	}
	equal(t, f.ask("SELECT count(*) FROM t"), "0")
}

func TestLongNamesAreRefused(t *testing.T) {
	long := strings.Repeat("a", 63)
	f := fresh(t, "CREATE TABLE "+long+" ()")
	_, err := f.Describe(t.Context(), table.Name{Name: long + "1"})
	wantError(t, err, "64 bytes")
	s := f.begin()
	wantError(t, s.Lock(t.Context(), table.Name{Name: strings.Repeat("é", 40)}), "80 bytes")
	_, err = s.Exec(t.Context(), "DROP TABLE "+long+"2")
	wantError(t, err, "limit of 63 bytes")
	wantError(t, s.Commit(t.Context()), "limit of 63 bytes")
	check(t, s.Close())
	f.describe(long)
}

func TestStatementsCannotLeaveTheTransaction(t *testing.T) {
	f := fresh(t, "CREATE TABLE t (id int)")
	s := f.begin()
	_, err := s.Exec(t.Context(), "ROLLBACK")
	wantError(t, err, "ended the transaction")
	_, err = s.Exec(t.Context(), "INSERT INTO t VALUES (1)")
	wantError(t, err, "ended the transaction")
	equal(t, f.ask("SELECT count(*) FROM t"), "0")
}

func TestExecEachCountsAcrossGroupsAndKinds(t *testing.T) {
	f := fresh(t, "CREATE TABLE t (n numeric CHECK (n > 0))")
	lists := slices.Repeat([][]connector.Arg{{{Kind: table.Int32, Text: "1"}}}, 2500)
	lists[1200] = []connector.Arg{{Kind: table.Decimal, Text: "1.5"}}
	lists[2400] = []connector.Arg{{Kind: table.Int32, Text: "0"}}
	changed, done, err := f.begin().ExecEach(t.Context(), "INSERT INTO t VALUES ($1)", lists)
	wantError(t, err, "t_n_check")
	equal(t, [2]int{int(changed), done}, [2]int{2400, 2400})
}

func TestLockNamesItsHolder(t *testing.T) {
	told := make(chan string, 1)
	f := open(t, connector.Config{URL: testserver.Postgres(t), Notify: func(m string) { told <- m }})
	first, err := f.Begin(connector.WithLabel(t.Context(), "nightly"))
	check(t, err)
	check(t, first.Lock(t.Context(), table.Name{Name: "t"}))
	second, done := f.begin(), make(chan error)
	go func() { done <- second.Lock(t.Context(), table.Name{Schema: "public", Name: "T"}) }()
	wantError(t, errors.New(<-told), `"nightly" (server process `)
	check(t, first.Close())
	check(t, <-done)
}
