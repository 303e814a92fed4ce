package repository

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"millrace/internal/diag"
	"millrace/internal/project"
	"millrace/internal/testserver"
)

func sqliteAt(t testing.TB) project.Location {
	return project.Location{Kind: project.SQLite, Path: filepath.Join(t.TempDir(), "odd ?#%41 é", "log.sqlite")}
}

// onBoth runs a test on each database.
func onBoth(t *testing.T, test func(t *testing.T, at project.Location)) {
	t.Run("sqlite", func(t *testing.T) { test(t, sqliteAt(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, project.Location{Kind: project.Postgres, URL: testserver.Postgres(t)}) })
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func opened(t testing.TB, at project.Location) *Repository {
	r := must(Open(t.Context(), at))
	t.Cleanup(func() { check(r.Close()) })
	return r
}

func finished(t *testing.T, r *Repository, status Status, run NewRun) string {
	l := must(r.Start(t.Context(), run))
	check(must(must(l.StartStep("1", "step")).StartTask(NewTask{Name: "task"})).Finish(TaskResult{Status: status}))
	check(l.Finish(RunResult{Status: status}))
	return l.ID
}

func ids(t *testing.T, r *Repository, filter Filter) []string {
	var all []string
	for _, run := range must(r.List(t.Context(), filter)) {
		all = append(all, run.ID)
	}
	return all
}

func count(t *testing.T, r *Repository, table string) (n int) {
	check(r.pool().row(t.Context(), "select count(*) from "+table).Scan(&n))
	return n
}

func TestRunIsReadBackAsWritten(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		r, before := opened(t, at), now()
		ctx, cancel := context.WithCancel(t.Context())
		l := must(r.Start(ctx, NewRun{Jobs: []string{"a", "b"}, Environment: "prod", Key: "k", Vars: map[string]Var{"zip": {Value: "007"}}}))
		cancel()
		step := must(l.StartStep("1/2", "a"))
		task := must(step.StartTask(NewTask{Name: "load", Connection: "dw", SQL: "select $1"}))
		live := must(opened(t, at).Get(t.Context(), Last))
		equal(t, []any{live.Status, live.Steps[0].Tasks[0].Status, live.Steps[0].Tasks[0].SQL}, []any{Running, Running, "select $1"})

		check(task.SetSQL("select '{id}'", []string{"h"}))
		time.Sleep(time.Millisecond)
		check(task.Finish(TaskResult{Status: Failed, Rows: 1 << 40, Error: "boom", Ignored: true, Notes: []string{"n"}}))
		check(step.Finish(StepResult{Status: Failed, Rows: Rows{1, 2, 3}, Changes: Changes{4, 5, 6}, Message: `<%= "it's" %>`}))
		check(l.SetVar("late", Var{Type: "integer", Null: true}))
		must(l.StartStep("2", "left open"))
		check(l.Finish(RunResult{Status: Failed, Rows: Rows{7, 8, 9}, Error: "bad"}))
		if _, err := l.StartStep("3", "late"); err == nil {
			t.Error("a finished run took another step")
		}

		got := must(r.Get(t.Context(), l.ID))
		first, load := got.Steps[0], got.Steps[0].Tasks[0]
		if got.Started.Before(before) || first.Started.Before(got.Started) || !first.Ended.After(load.Started) || got.Ended.Before(first.Ended) || load.Seconds < 0.001 {
			t.Errorf("times are out of order: %+v", got)
		}
		equal(t, got, &Detail{
			Run: Run{ID: l.ID, Jobs: []string{"a", "b"}, Environment: "prod", Key: "k", Attempt: 1, Status: Failed, Started: l.Started, Ended: got.Ended,
				Vars: map[string]Var{"zip": {Value: "007"}, "late": {Type: "integer", Null: true}}, Rows: Rows{7, 8, 9}, Error: "bad"},
			Steps: []Step{
				{Path: "1/2", Name: "a", Attempt: 1, Status: Failed, Started: first.Started, Ended: first.Ended, Rows: Rows{1, 2, 3}, Changes: Changes{4, 5, 6}, Message: `<%= "it's" %>`,
					Tasks: []Task{{Name: "load", Connection: "dw", Status: Failed, Started: load.Started, SQL: "select '{id}'", Hints: []string{"h"},
						Rows: 1 << 40, Seconds: load.Seconds, Error: "boom", Ignored: true, Notes: []string{"n"}}}},
				{Path: "2", Name: "left open", Attempt: 1, Status: Interrupted, Started: got.Steps[1].Started, Tasks: []Task{}},
			},
		})
		bare := must(json.Marshal(must(r.Get(t.Context(), finished(t, r, Done, NewRun{})))))
		if strings.Contains(string(bare), "null") {
			t.Errorf("a list is null in %s", bare)
		}
	})
}

func TestSecretsAndUnstorableText(t *testing.T) {
	const secret = `hush","x`
	diag.Secret(secret)
	onBoth(t, func(t *testing.T, at project.Location) {
		r, text, cleaned := opened(t, at), "a "+secret+"\x00\xff", "a ***\uFFFD\uFFFD"
		scenario := []byte(`["` + secret + `", "postgres://u:p@h"]` + "\x00\xff")
		l := must(r.Start(t.Context(), NewRun{Jobs: []string{text}, Key: text, Scenario: scenario,
			Vars: map[string]Var{"marked": {Value: "hush", Secret: true}, "holds": {Value: "x" + secret}, "nul": {Value: "a\x00"}}}))
		step := must(l.StartStep(text, text))
		task := must(step.StartTask(NewTask{Name: text, Connection: text, SQL: text, Hints: []string{text}}))
		check(task.Finish(TaskResult{Status: Failed, Error: text, Notes: []string{text}}))
		check(step.Finish(StepResult{Status: Done, Message: text}))
		check(l.SetVar("bytes", Var{Value: "\xff"}))
		check(l.Finish(RunResult{Status: Failed, Error: text}))

		got := must(r.Get(t.Context(), l.ID))
		if all := fmt.Sprint(got); strings.Contains(all, "hush") || strings.Count(all, cleaned) != 12 {
			t.Errorf("not cleaned: %q", all)
		}
		equal(t, got.Vars, map[string]Var{"marked": {Secret: true}, "holds": {Secret: true}, "bytes": {Secret: true}, "nul": {Value: "a\x00"}})
		equal(t, ids(t, r, Filter{Job: text}), []string{l.ID})
		again := must(r.Resume(t.Context(), l.ID))
		equal(t, again.Scenario, scenario)
		earlier, _ := again.Earlier(text)
		equal(t, earlier.Status, Done)
	})
}

func TestList(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		r := opened(t, at)
		_, err := r.Get(t.Context(), Last)
		is(t, err, ErrNotFound)
		one := finished(t, r, Done, NewRun{Jobs: []string{"a"}})
		two := finished(t, r, Failed, NewRun{Jobs: []string{"a", "b", "a"}})
		three := finished(t, r, Done, NewRun{Jobs: []string{"ab"}})
		four := must(r.Start(t.Context(), NewRun{Jobs: []string{"b"}})).ID
		equal(t, ids(t, r, Filter{}), []string{four, three, two, one})
		equal(t, ids(t, r, Filter{Limit: 2}), []string{four, three})
		equal(t, ids(t, r, Filter{Job: "a"}), []string{two, one})
		equal(t, ids(t, r, Filter{Status: Done, Limit: 1}), []string{three})
		equal(t, ids(t, r, Filter{Job: "b", Status: Running}), []string{four})
		equal(t, must(r.List(t.Context(), Filter{Job: "c"})), []Run{})
		_, err = r.Get(t.Context(), "' or 1=1\x00")
		is(t, err, ErrNotFound)
		_, err = r.List(t.Context(), Filter{Status: "faild"})
		equal(t, fmt.Sprint(err), "unknown status \"faild\"\n  did you mean \"failed\"?")
	})
}

func TestIDFollowsTheLatestEvenFromTheFuture(t *testing.T) {
	if id := newID("yzzzzzzzzzz"); len(id) != 11 || id <= "yzzzzzzzzzz" {
		t.Errorf("got %s", id)
	}
}

func TestResumeAndRunKey(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		r, run := opened(t, at), NewRun{Jobs: []string{"a", "b"}, Key: "night", Scenario: []byte("{}"), Vars: map[string]Var{"x": {Value: "1"}}}
		l := must(r.Start(t.Context(), run))
		check(must(l.StartStep("1", "a")).Finish(StepResult{Status: Done}))
		check(must(l.StartStep("2", "b")).Finish(StepResult{Status: Failed, Message: "first"}))
		check(must(l.StartStep("2", "b")).Finish(StepResult{Status: Failed, Message: "second"}))
		_, err := r.Resume(t.Context(), l.ID)
		is(t, err, ErrRunning)
		check(l.Finish(RunResult{Status: Failed, Error: "b failed"}))

		_, err = r.Start(t.Context(), NewRun{Jobs: []string{"b", "a"}, Key: "night"})
		equal(t, err, &KeyTakenError{ID: l.ID})
		finished(t, r, Done, NewRun{Jobs: []string{"a"}, Key: "night"})
		finished(t, r, Done, NewRun{Jobs: run.Jobs, Key: "night", Environment: "prod"})

		winners := make(chan *RunLog, 6)
		var group sync.WaitGroup
		for range cap(winners) {
			other := opened(t, at)
			group.Go(func() {
				if again, err := other.Resume(t.Context(), l.ID); err == nil {
					winners <- again
				} else {
					is(t, err, ErrRunning)
				}
			})
		}
		group.Wait()
		if len(winners) != 1 {
			t.Fatalf("%d callers claimed the run", len(winners))
		}
		again := <-winners
		second, _ := again.Earlier("2")
		_, third := again.Earlier("3")
		equal(t, []any{again.Attempt, again.Scenario, again.Vars, second.Message, third}, []any{2, run.Scenario, run.Vars, "second", false})
		check(must(again.StartStep("2", "b")).Finish(StepResult{Status: Done}))
		check(again.SetVar("y", Var{Value: "2"}))
		check(again.Finish(RunResult{Status: Done}))
		got := must(r.Get(t.Context(), l.ID))
		equal(t, []any{got.Status, got.Error, len(got.Vars), len(got.Steps), got.Steps[3].Attempt}, []any{Done, "", 2, 4, 3})
		_, err = r.Resume(t.Context(), l.ID)
		is(t, err, ErrDone)
	})
}

// fill adds finished runs, older than any real one. Every tenth has failed, and they belong to 100 jobs.
func fill(t testing.TB, r *Repository, runs int) {
	check(r.exclusively(t.Context(), func(s session) error {
		check(s.exec(t.Context(), `with recursive n(i) as (select 0 union all select i + 1 from n where i + 1 < $1)
			insert into millrace_runs (id, jobs, environment, vars, run_key, status, started)
			select '0' || cast(1000000000 + i as text), '[]', '', '{}', '', case when i % 10 = 0 then 'failed' else 'done' end, $2 from n`, runs, now().Add(-48*time.Hour)))
		return s.exec(t.Context(), `insert into millrace_run_jobs select id, case when id like '%01' then $1 else substr(id, 10) end from millrace_runs`, digest("job"))
	}))
}

func TestPrune(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		r := opened(t, at)
		fill(t, r, pruneBatch+5)
		running := must(r.Start(t.Context(), NewRun{Scenario: []byte("live")})).ID
		finished(t, r, Done, NewRun{Scenario: []byte("old")})
		finished(t, r, Failed, NewRun{Scenario: []byte("shared")})
		newest := finished(t, r, Done, NewRun{Scenario: []byte("shared")})
		equal(t, count(t, r, "millrace_scenarios"), 3)
		equal(t, must(r.Prune(t.Context(), Retention{Keep: 5000})), 0)
		equal(t, must(r.Prune(t.Context(), Retention{OlderThan: 24 * time.Hour, Keep: 5})), pruneBatch+4)
		equal(t, must(r.Prune(t.Context(), Retention{OlderThan: 24 * time.Hour})), 1)
		equal(t, must(r.Prune(t.Context(), Retention{Keep: 1})), 2)
		equal(t, ids(t, r, Filter{}), []string{newest, running})
		equal(t, []int{count(t, r, "millrace_scenarios"), count(t, r, "millrace_steps"), count(t, r, "millrace_tasks"), count(t, r, "millrace_run_jobs")}, []int{2, 1, 1, 0})
		equal(t, must(r.Prune(t.Context(), Retention{})), 1)
		equal(t, ids(t, r, Filter{Status: Running}), []string{running})
	})
}

func TestVersions(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		for range 2 {
			_, err := OpenExisting(t.Context(), at)
			is(t, err, ErrAbsent)
		}
		id := finished(t, opened(t, at), Done, NewRun{})

		released := migrations
		defer func() { migrations = released }()
		migrations = append(released[:len(released):len(released)], `create table millrace_later (a integer)`)
		upgraded := must(OpenExisting(t.Context(), at))
		defer upgraded.Close()
		equal(t, []any{count(t, upgraded, "millrace_later"), ids(t, upgraded, Filter{})}, []any{0, []string{id}})

		migrations = released
		if _, err := Open(t.Context(), at); !strings.Contains(fmt.Sprint(err), "upgrade Millrace") {
			t.Errorf("got %v", err)
		}
	})
}

func TestOnlyItsOwnFolderIsIgnored(t *testing.T) {
	at, theirs := sqliteAt(t), t.TempDir()
	_, _ = OpenExisting(t.Context(), at)
	_, err := os.Stat(filepath.Dir(at.Path))
	is(t, err, os.ErrNotExist)
	opened(t, at)
	equal(t, string(must(os.ReadFile(filepath.Join(filepath.Dir(at.Path), ".gitignore")))), "*\n")
	opened(t, project.Location{Kind: project.SQLite, Path: filepath.Join(theirs, "log.sqlite")})
	_, err = os.Stat(filepath.Join(theirs, ".gitignore"))
	is(t, err, os.ErrNotExist)
}

func BenchmarkTask(b *testing.B) {
	step := must(must(opened(b, sqliteAt(b)).Start(b.Context(), NewRun{})).StartStep("1", "a"))
	for b.Loop() {
		check(must(step.StartTask(NewTask{Name: "load", SQL: strings.Repeat("select 1 ", 50)})).Finish(TaskResult{Status: Done}))
	}
}

func BenchmarkOpenRunClose(b *testing.B) {
	at := sqliteAt(b)
	for b.Loop() {
		r := must(Open(b.Context(), at))
		check(must(r.Start(b.Context(), NewRun{Jobs: []string{"a"}})).Finish(RunResult{Status: Done}))
		check(r.Close())
	}
}

func BenchmarkListOf100000(b *testing.B) {
	r := opened(b, sqliteAt(b))
	fill(b, r, 100_000)
	for _, filter := range []Filter{{}, {Status: Failed}, {Job: "job"}, {Job: "job", Status: Failed}, {Job: "none", Status: Done}} {
		filter.Limit = 20
		b.Run(filter.Job+"-"+string(filter.Status), func(b *testing.B) {
			for b.Loop() {
				must(r.List(b.Context(), filter))
			}
		})
	}
}
