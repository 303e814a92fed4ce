package repository

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"millrace/internal/project"
	"millrace/internal/testserver"
)

const childVariable = "MILLRACE_TEST_REPOSITORY_CHILD"

// TestChild is the body of a child process. At a first line of input it starts a run and prints
// its id; at the end of its input it finishes the run from several goroutines.
func TestChild(t *testing.T) {
	if os.Getenv(childVariable) == "" {
		t.Skip("runs only as a child of another test")
	}
	var at project.Location
	check(json.Unmarshal([]byte(os.Getenv(childVariable)), &at))
	input := bufio.NewReader(os.Stdin)
	must(input.ReadString('\n'))
	l := must(opened(t, at).Start(context.Background(), NewRun{Jobs: []string{"child"}, Scenario: []byte("{}")}))
	step := must(l.StartStep("1", "child"))
	check(must(step.StartTask(NewTask{Name: "first"})).Finish(TaskResult{Status: Done}))
	task := must(step.StartTask(NewTask{Name: "second", SQL: "select 2"}))
	fmt.Println(l.ID)
	must(io.ReadAll(input))
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { check(must(step.StartTask(NewTask{Name: "more"})).Finish(TaskResult{Status: Done})) })
	}
	group.Wait()
	check(task.Finish(TaskResult{Status: Done}))
	check(step.Finish(StepResult{Status: Done}))
	check(l.Finish(RunResult{Status: Done}))
}

type child struct {
	*exec.Cmd
	input  io.WriteCloser
	output *bufio.Reader
}

func startChild(t *testing.T, at project.Location) child {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env, cmd.Stderr = append(os.Environ(), childVariable+"="+string(must(json.Marshal(at)))), os.Stderr
	c := child{cmd, must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))}
	check(cmd.Start())
	return c
}

func (c child) begin() { must(io.WriteString(c.input, "\n")) }

func (c child) runID() string { return strings.TrimSpace(must(c.output.ReadString('\n'))) }

// awaitInterrupted gives the server time to see that a connection has closed. A file lock needs none.
func awaitInterrupted(t *testing.T, r *Repository, at project.Location) {
	for i := 0; at.Kind == project.Postgres && i < 1000 && len(ids(t, r, Filter{Status: Running})) > 0; i++ {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestKilledProcessShowsAsInterrupted(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		r, c := opened(t, at), startChild(t, at)
		c.begin()
		id := c.runID()
		equal(t, ids(t, r, Filter{Status: Running}), []string{id})
		equal(t, must(r.Prune(t.Context(), Retention{})), 0)
		_, err := r.Resume(t.Context(), id)
		is(t, err, ErrRunning)

		check(c.Process.Kill())
		_ = c.Wait()
		awaitInterrupted(t, r, at)
		statuses := func() []Status {
			got := must(r.Get(t.Context(), id))
			return []Status{got.Status, got.Steps[0].Status, got.Steps[0].Tasks[0].Status, got.Steps[0].Tasks[1].Status}
		}
		equal(t, statuses(), []Status{Interrupted, Interrupted, Done, Interrupted})
		equal(t, ids(t, r, Filter{Status: Interrupted, Job: "child"}), []string{id})
		equal(t, ids(t, r, Filter{Status: Running}), []string(nil))

		again := must(r.Resume(t.Context(), Last))
		equal(t, statuses(), []Status{Running, Interrupted, Done, Interrupted})
		check(again.Finish(RunResult{Status: Done}))
		if at.Kind == project.SQLite {
			left := must(os.ReadDir(at.Path + "-locks"))
			equal(t, []any{len(left), left[0].Name()}, []any{1, "setup"})
		}
	})
}

func TestProcessesShareANewRepository(t *testing.T) {
	onBoth(t, func(t *testing.T, at project.Location) {
		children := make([]child, 8)
		for i := range children {
			children[i] = startChild(t, at)
		}
		for _, c := range children {
			c.begin()
			check(c.input.Close())
		}
		r := opened(t, at)
		for _, c := range children {
			id := c.runID()
			equal(t, ids(t, r, Filter{Status: Interrupted}), []string(nil))
			check(c.Wait())
			got := must(r.Get(t.Context(), id))
			equal(t, []any{got.Status, len(got.Steps[0].Tasks)}, []any{Done, 22})
		}
		equal(t, []int{count(t, r, "millrace_runs"), count(t, r, "millrace_version")}, []int{len(children), 1})
	})
}

func TestAttemptThatLostItsConnectionWritesNoMore(t *testing.T) {
	at := project.Location{Kind: project.Postgres, URL: testserver.Postgres(t)}
	r := opened(t, at)
	l := must(r.Start(t.Context(), NewRun{}))
	var pid int
	check(l.conn.QueryRowContext(t.Context(), `select pg_backend_pid()`).Scan(&pid))
	check(r.pool().exec(t.Context(), `select pg_terminate_backend($1)`, pid))
	awaitInterrupted(t, r, at)
	must(r.Resume(t.Context(), l.ID))
	if err := l.Finish(RunResult{Status: Done}); err == nil {
		t.Error("the old attempt finished the run")
	}
	equal(t, must(r.Get(t.Context(), l.ID)).Status, Running)
}
