package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"millrace/internal/testserver"
)

// sourceRow is a row of the source. Key 0 stands for NULL, and so does a time of 0.
type sourceRow struct{ value, changed int }

type source map[int]sourceRow

// model is a mode: the mapping's keys, a query that gives the target's rows as text, and what a run makes of those.
type model struct {
	keys, query string
	run         func(target []string, now source) []string
}

func line(parts ...any) string {
	return strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(parts...)), " ", "|")
}

func fields(row string) (key, value, rest int) {
	_, _ = fmt.Sscanf(strings.ReplaceAll(row, "|", " ")+" 0", "%d %d %d", &key, &value, &rest)
	return key, value, rest
}

// merged models merge. gone gives what is left of a row that the source lacks.
func merged(suffix string, gone func(row string) []string) func([]string, source) []string {
	return func(target []string, now source) (next []string) {
		for _, row := range target {
			if key, _, _ := fields(row); now[key] == (sourceRow{}) {
				next = append(next, gone(row)...)
			}
		}
		for key, r := range now {
			next = append(next, line(key, r.value)+suffix)
		}
		return next
	}
}

const (
	pairs = "select coalesce(id, 0), v from "
	keyed = "key: [id]\n"
	since = "incremental: {column: changed}\n"
)

var models = map[string]model{
	"replaced": {"mode: replace", pairs + "replaced", merged("", func(string) []string { return nil })},
	"kept":     {"mode: merge\n" + keyed + since, pairs + "kept", merged("", func(row string) []string { return []string{row} })},
	"hard":     {"mode: merge\ndeletes: hard\n" + keyed, pairs + "hard", merged("", func(string) []string { return nil })},
	"soft": {"mode: merge\ndeletes: soft\n" + keyed, "select coalesce(id, 0), v, case when _deleted then 1 else 0 end from soft",
		merged("|0", func(row string) []string { return []string{row[:len(row)-1] + "1"} })},
	// No value is used twice, so a row is new exactly if the target lacks it.
	"appended": {"mode: append\n" + since, pairs + "appended", func(target []string, now source) []string {
		for key, r := range now {
			target = append(target, line(key, r.value))
		}
		slices.Sort(target)
		return slices.Compact(target)
	}},
	"versions": {"mode: scd2\ndeletes: close\ntrack: [v]\nsurrogate_key: sk\n" + keyed,
		`select coalesce(id, 0), v, case when is_current and valid_to is null then 1 when not is_current and valid_to >= valid_from then 0 end from versions a
		where not exists (select 1 from versions b where coalesce(a.id, 0) = coalesce(b.id, 0) and a.sk < b.sk and (a.valid_to is null or a.valid_to > b.valid_from))`,
		func(target []string, now source) (next []string) {
			for _, row := range target {
				if key, value, open := fields(row); open == 0 || now[key].value != value {
					next = append(next, line(key, value, 0))
				}
			}
			for key, r := range now {
				next = append(next, line(key, r.value, 1))
			}
			return next
		}},
}

// TestModesMatchTheirModels plays random changes, runs, runs in pairs and kills against every mode and database.
func TestModesMatchTheirModels(t *testing.T) {
	for kind, fresh := range databases {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, from, to, random := newWorkspace(t), testserver.OtherPostgres(t), fresh(t), rand.New(rand.NewPCG(*mappingSeed, 1))
			w.write("millrace.yaml", "connections: {source: %q, db: %q}", from, to)
			for name, m := range models {
				w.write("mappings/"+name+".yaml", "from: source:t\nto: db:%s\n%s\n", name, m.keys)
			}
			w.query(from, "create table t (id int, v int, changed int)")
			now, targets, clock, serial := source{}, map[string][]string{}, 1, 0
			took := time.Duration(0)
			for round := range 14 {
				for range 1 + random.IntN(5) {
					key := random.IntN(7)
					serial, clock = serial+1, clock+random.IntN(2)
					change := fmt.Sprintf("delete from t where coalesce(id, 0) = %d", key)
					if delete(now, key); random.IntN(4) > 0 {
						now[key] = sourceRow{serial, clock * min(random.IntN(6), 1)}
						change += fmt.Sprintf("; insert into t values (nullif(%d, 0), %d, nullif(%d, 0))", key, serial, now[key].changed)
					}
					w.query(from, change)
				}
				killed := round > 0 && random.IntN(3) == 0
				commands := []*exec.Cmd{w.command("run"), w.command("run")}[:1+random.IntN(2)]
				messages, begin := make([]strings.Builder, 2), time.Now()
				for i, command := range commands {
					if command.Stderr = &messages[i]; command.Start() != nil {
						t.Fatal("cannot start a run")
					}
					if killed {
						defer time.AfterFunc(took*time.Duration(random.IntN(100))/100, func() { _ = command.Process.Kill() }).Stop()
					}
				}
				for i, command := range commands {
					if code := exitCode(command.Wait()); code != 0 && (!killed || code != -1) {
						t.Fatalf("round %d: exit code %d\n%s", round, code, &messages[i])
					}
				}
				if !killed {
					took = time.Since(begin)
				}
				for _, name := range slices.Sorted(maps.Keys(models)) {
					got, want := w.query(to, models[name].query), models[name].run(slices.Clone(targets[name]), now)
					slices.Sort(got)
					if slices.Sort(want); !slices.Equal(got, want) && (!killed || !slices.Equal(got, targets[name])) {
						t.Fatalf("round %d: %s has %q, want %q; before it had %q", round, name, got, want, targets[name])
					}
					targets[name] = got
				}
			}
		})
	}
}

// A row whose transaction commits after a later row was loaded is not missed, whatever the role may see of other roles.
func TestLateCommitIsNotMissed(t *testing.T) {
	for kind, fresh := range map[string]func(testing.TB) string{"postgres": testserver.Postgres, "mysql": testserver.MySQL} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, from := newWorkspace(t), fresh(t)
			w.query(from, "create table t (id int, changed timestamp null); insert into t values (0, '2025-03-01 09:00:00')")
			reader := from
			if kind == "postgres" {
				role := "reader_" + from[strings.LastIndexByte(from, '/')+1:]
				w.query(from, fmt.Sprintf("create role %s login; grant select on t to %[1]s", role))
				t.Cleanup(func() { w.query(from, fmt.Sprintf("drop owned by %s; drop role %[1]s", role)) })
				reader = "postgres://" + role + from[strings.IndexByte(from, '@'):]
			}
			w.write("millrace.yaml", "connections: {source: %q, db: db.sqlite}", reader)
			w.write("mappings/m.yaml", "from: source:t\nto: db:t\nmode: append\nincremental: {column: changed}\n")
			w.run("run")
			db, err := open(from)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			slow, err := db.Begin()
			if err == nil {
				_, err = slow.Exec("insert into t values (1, '2025-03-01 10:00:00')")
			}
			w.query(from, "insert into t values (2, '2025-03-01 10:00:05')")
			w.run("run")
			if w.run("run"); err != nil || slow.Commit() != nil {
				t.Fatal("cannot keep a transaction open", err)
			}
			w.run("run")
			w.run("run")
			w.same("rows", w.query("db.sqlite", "select id from t order by id"), []string{"0", "1", "2"})
		})
	}
}
