package e2e

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"millrace/internal/testserver"
)

// gate makes a view that gives many rows, then waits for as long as the test holds a lock.
type gate struct {
	*workspace
	source string
	open   func()
}

func newGate(t *testing.T) *gate {
	g := &gate{workspace: newWorkspace(t), source: testserver.Postgres(t)}
	g.query(g.source, `create table old as select 1 as id, 'old' as note;
		create view gated as select i as id, case when i = 200000 then pg_advisory_lock_shared(7)::text else md5(i::text) end as note
		from generate_series(1, 200001) i`)
	db, err := open(g.source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	tx, err := db.Begin()
	if err == nil {
		_, err = tx.Exec("select pg_advisory_xact_lock(7)")
	}
	if err != nil {
		t.Fatal(err)
	}
	g.open = func() { _ = tx.Rollback() }
	t.Cleanup(g.open)
	return g
}

// until waits for something that another process does.
func (w *workspace) until(what string, happened func() bool) {
	w.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (g *gate) waiting() string {
	return g.query(g.source, `select count(*) from pg_stat_activity where datname = current_database() and wait_event = 'advisory'`)[0]
}

// start runs Millrace up to the gate.
func (g *gate) start(args ...string) *exec.Cmd {
	command := g.command(args...)
	if err := command.Start(); err != nil {
		g.Fatal(err)
	}
	g.Cleanup(func() { _ = command.Process.Kill() })
	g.until("the load is under way", func() bool { return g.waiting() == "1" })
	return command
}

func (w *workspace) files() []string {
	entries, _ := os.ReadDir(w.dir)
	var names []string
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// targets makes a location of each kind, and the query that lists its tables.
var targets = map[string]func(testing.TB) (location, tables string){
	"postgres": func(t testing.TB) (string, string) {
		return testserver.OtherPostgres(t), "select tablename from pg_tables where schemaname = 'public'"
	},
	"mysql": func(t testing.TB) (string, string) {
		return testserver.MySQL(t), "select table_name from information_schema.tables where table_schema = database()"
	},
	"sqlite":  func(testing.TB) (string, string) { return "t.sqlite", "select name from sqlite_schema" },
	"duckdb":  func(testing.TB) (string, string) { return "t.duckdb", "select table_name from duckdb_tables()" },
	"csv":     func(testing.TB) (string, string) { return "t.csv", "" },
	"parquet": func(testing.TB) (string, string) { return "t.parquet", "" },
}

func TestKillDuringReplace(t *testing.T) {
	for kind, fresh := range targets {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			g := newGate(t)
			target, tables := fresh(t)
			replace := func(table string) []string {
				return []string{"copy", g.source, target, "--table", table, "--to", "t", "--mode", "replace"}
			}
			g.run(replace("old")...)
			before := g.files()

			command := g.start(replace("gated")...)
			_, _ = command.Process.Kill(), command.Wait()
			g.same("after the kill", g.query(target, "select id, note from t"), []string{"1|old"})
			g.same("the killed run", []string{field(g.run("runs", "show", "last", "--json"), "status")}, []string{"interrupted"})

			g.open()
			g.run(replace("gated")...)
			g.same("after the next run", g.query(target, "select count(*) from t"), []string{"200001"})
			g.same("files", g.files(), before)
			if tables != "" {
				g.same("tables", g.query(target, tables), []string{"t"})
			}
		})
	}
}

func TestInterruptCancelsTheStatement(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	command := g.start("copy", g.source, "new.csv", "--table", "gated")
	_ = command.Process.Signal(syscall.SIGINT)
	if code := exitCode(command.Wait()); code != 1 {
		t.Errorf("exit code %d", code)
	}
	g.until("the server has ended the query", func() bool { return g.waiting() == "0" })
	g.same("files", g.files(), []string{".millrace"})
	g.same("status", []string{field(g.run("runs", "list", "--json"), "0.status")}, []string{"interrupted"})
}

func TestSecondWriterWaits(t *testing.T) {
	for kind, fresh := range targets {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			g := newGate(t)
			target, _ := fresh(t)
			first := g.start("copy", g.source, target, "--table", "gated", "--to", "t", "--mode", "append")

			second := g.command("copy", g.source, target, "--table", "old", "--to", "t", "--mode", "append")
			messages, err := os.Create(t.TempDir() + "/stderr")
			if err != nil {
				t.Fatal(err)
			}
			defer messages.Close()
			if second.Stderr = messages; second.Start() != nil {
				t.Fatal("cannot start the second run")
			}
			g.until("the second run says that it waits", func() bool {
				text, _ := os.ReadFile(messages.Name())
				return strings.Contains(strings.ToLower(string(text)), "waiting")
			})
			g.open()
			if codes := []int{exitCode(first.Wait()), exitCode(second.Wait())}; !slices.Equal(codes, []int{0, 0}) {
				text, _ := os.ReadFile(messages.Name())
				t.Fatalf("exit codes %v\n%s", codes, text)
			}
			g.same("rows", g.query(target, "select count(*) from t"), []string{"200002"})
		})
	}
}
