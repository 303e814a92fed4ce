// Package e2e drives the millrace command against real servers.
package e2e

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/mattn/go-sqlite3"
	"github.com/rogpeppe/go-internal/testscript"

	"millrace"
	"millrace/internal/testserver"
)

var update = flag.Bool("update", false, "rewrite the files that scripts compare with")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"millrace": func() { millrace.Main(goTransforms...) }})
}

// servers make a fresh database, by the word that scripts use for its kind.
var servers = map[string]func(testing.TB) string{
	"postgres":       testserver.Postgres,
	"other-postgres": testserver.OtherPostgres,
	"mysql":          testserver.MySQL,
}

// TestScripts runs testdata/*.txtar. Beside testscript's own commands, a script has:
//
//	database KIND VAR    puts the URL of a fresh database in $VAR
//	bucket VAR           puts the URL of a fresh S3 bucket in $VAR, and sets the AWS variables
//	sql LOCATION SQL     runs SQL, or the file @NAME, and prints its rows with | between the values
//	rows LOCATION SQL ROW...   requires exactly these rows
//	exits CODE ARGS...   runs millrace, and requires its exit code
//	field PATH VALUE     requires a value in the JSON on standard output, as in steps.0.status
func TestScripts(t *testing.T) { runScripts(t, "testdata", nil) }

// databases make a fresh database of each kind.
var databases = map[string]func(testing.TB) string{
	"postgres": testserver.Postgres,
	"mysql":    testserver.MySQL,
	"sqlite":   func(t testing.TB) string { return t.TempDir() + "/db.sqlite" },
	"duckdb":   func(t testing.TB) string { return t.TempDir() + "/db.duckdb" },
}

// TestEachDatabase runs testdata/each/*.txtar once for each kind of database, which is in $DB. They also have:
//
//	holds TABLE SQL ROW...   requires these rows of DuckDB's SQL over a table of $DB, which it calls t
func TestEachDatabase(t *testing.T) {
	for kind, fresh := range databases {
		t.Run(kind, func(t *testing.T) {
			runScripts(t, "testdata/each", func(env *testscript.Env) error { env.Setenv("DB", fresh(t)); return nil })
		})
	}
}

func requireRows(ts *testscript.TestScript, _ bool, args []string) {
	if got, want := strings.Join(scriptQuery(ts, args[0], args[1]), "\n"), strings.Join(args[2:], "\n"); got != want {
		ts.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

func runScripts(t *testing.T, dir string, setup func(*testscript.Env) error) {
	testscript.Run(t, testscript.Params{
		Dir:           dir,
		Setup:         setup,
		UpdateScripts: *update,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"database": func(ts *testscript.TestScript, _ bool, args []string) { ts.Setenv(args[1], servers[args[0]](t)) },
			"bucket": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], testserver.S3(t))
				for name, value := range testserver.S3Environment(t) {
					ts.Setenv(name, value)
				}
			},
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				fmt.Fprint(ts.Stdout(), strings.Join(append(scriptQuery(ts, args[0], args[1]), ""), "\n"))
			},
			"rows": requireRows,
			"holds": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Exec("millrace", "copy", ts.Getenv("DB"), "t.parquet", "--table", args[0], "--mode", "replace", "--quiet"))
				requireRows(ts, false, append([]string{"t.parquet"}, args[1:]...))
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				if got := exitCode(ts.Exec("millrace", args[1:]...)); strconv.Itoa(got) != args[0] {
					ts.Fatalf("exit code %d, want %s", got, args[0])
				}
			},
			"field": func(ts *testscript.TestScript, negated bool, args []string) {
				if got := field(ts.ReadFile("stdout"), args[0]); (got == args[1]) == negated {
					ts.Fatalf("%s is %q", args[0], got)
				}
			},
		},
	})
}

func scriptQuery(ts *testscript.TestScript, location, text string) []string {
	if name, ok := strings.CutPrefix(text, "@"); ok {
		text = ts.ReadFile(name)
	}
	if !strings.Contains(location, "://") {
		location = ts.MkAbs(location)
	}
	rows, err := query(location, text)
	ts.Check(err)
	return rows
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	} else if err != nil {
		return -1
	}
	return 0
}

func field(document, path string) string {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil || decoder.More() {
		return "not one JSON document"
	}
	for key := range strings.SplitSeq(path, ".") {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i < len(parent) {
				value = parent[i]
			} else if value = nil; key == "length" {
				value = len(parent)
			}
		}
	}
	return fmt.Sprint(value)
}

// open reaches a database through its usual driver, not through Millrace.
func open(location string) (*sql.DB, error) {
	if strings.HasPrefix(location, "postgres") {
		return sql.Open("pgx", location+"?default_query_exec_mode=simple_protocol&timezone=UTC")
	}
	if u, err := url.Parse(location); err == nil && u.Scheme == "mysql" {
		return sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true&time_zone=%%27%%2B00:00%%27", u.User, u.Host, u.Path))
	}
	return sql.Open("sqlite3", location+"?_busy_timeout=10000")
}

// query gives rows as text. DuckDB and files have no other reader here, so Millrace reads those.
func query(location, text string) ([]string, error) {
	if !strings.Contains(location, "://") && !strings.HasSuffix(location, ".sqlite") {
		return queryByMillrace(location, text)
	}
	db, err := open(location)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	if word := strings.Fields(strings.ToLower(text))[0]; word != "select" && word != "with" && word != "explain" {
		_, err := db.Exec(text)
		return nil, err
	}
	rows, err := db.Query(text)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	var all []string
	for rows.Next() {
		values, places := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range values {
			places[i] = &values[i]
		}
		if err := rows.Scan(places...); err != nil {
			return nil, err
		}
		cells := make([]string, len(values))
		for i, v := range values {
			if cells[i] = v.String; !v.Valid {
				cells[i] = "NULL"
			}
		}
		all = append(all, strings.Join(cells, "|"))
	}
	return all, rows.Err()
}

func queryByMillrace(location, text string) ([]string, error) {
	out, err := exec.Command("millrace", "query", "--json", "--", location, text).Output()
	if err != nil || !bytes.HasPrefix(out, []byte("[")) {
		if err != nil {
			err = fmt.Errorf("%w: %s", err, out)
		}
		return nil, err
	}
	var objects []json.RawMessage
	if err := json.Unmarshal(out, &objects); err != nil {
		return nil, err
	}
	var all []string
	for _, object := range objects {
		decoder := json.NewDecoder(bytes.NewReader(object))
		_, _ = decoder.Token()
		var cells []string
		for decoder.More() {
			var raw json.RawMessage
			if _, _ = decoder.Token(); decoder.Decode(&raw) != nil {
				return nil, fmt.Errorf("cannot read %s", object)
			}
			cell := string(raw)
			if cell == "null" {
				cell = "NULL"
			}
			_ = json.Unmarshal(raw, &cell) // only a string changes
			cells = append(cells, cell)
		}
		all = append(all, strings.Join(cells, "|"))
	}
	return all, nil
}

// workspace is a directory that a Go test runs Millrace in.
type workspace struct {
	*testing.T
	dir string
}

func newWorkspace(t *testing.T) *workspace { return &workspace{t, t.TempDir()} }

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, format string, args ...any) {
	w.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(w.path(name)), 0o777), os.WriteFile(w.path(name), fmt.Appendf(nil, format, args...), 0o666)); err != nil {
		w.Fatal(err)
	}
}

func (w *workspace) command(args ...string) *exec.Cmd {
	command := exec.Command("millrace", args...)
	command.Dir = w.dir
	return command
}

// try runs Millrace, and gives its standard output, its standard error and its exit code.
func (w *workspace) try(args ...string) (stdout, stderr string, code int) {
	var out, messages bytes.Buffer
	command := w.command(args...)
	command.Stdout, command.Stderr = &out, &messages
	code = exitCode(command.Run())
	return out.String(), messages.String(), code
}

// run runs Millrace, which must succeed.
func (w *workspace) run(args ...string) string {
	w.Helper()
	stdout, stderr, code := w.try(args...)
	if code != 0 {
		w.Fatalf("millrace %s: exit code %d\n%s", strings.Join(args, " "), code, stderr)
	}
	return stdout
}

func (w *workspace) query(location, text string) []string {
	w.Helper()
	if !strings.Contains(location, "://") && !filepath.IsAbs(location) {
		location = w.path(location)
	}
	rows, err := query(location, text)
	if err != nil {
		w.Fatalf("%.300s: %v", text, err)
	}
	return rows
}

// same requires two lists of rows to be equal, and not empty.
func (w *workspace) same(what string, got, want []string) {
	w.Helper()
	if len(got) != len(want) || len(want) == 0 {
		w.Fatalf("%s: %d rows, want %d", what, len(got), len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			w.Fatalf("%s: row %d is %s, want %s", what, i+1, got[i], want[i])
		}
	}
}
