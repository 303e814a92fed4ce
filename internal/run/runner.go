// Package run executes scenarios, and logs what it does.
package run

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/repository"
	"millrace/internal/table"
)

// Runner runs one scenario, once.
type Runner struct {
	Scenario    *compile.Scenario
	Connections *connection.Set
	// Engine is the embedded engine, and Scratch its own database.
	Engine      *duck.Engine
	Scratch     connector.Database
	Environment string
	Vars        expr.Values
	Observer    Observer
	// Hints, if set, is read as each task starts.
	Hints HintTable
	// Parallel is the most steps that run at once.
	Parallel   int
	NoOptimize bool
	// Rebuild builds a Late mapping.
	Rebuild func(ctx context.Context, job string, vars expr.Values) (*compile.Job, error)
	// Snapshots, by connection, are read by every step, in place of one of its own.
	Snapshots map[string]connector.Snapshot

	log     *repository.RunLog
	slots   chan struct{}
	schemas schemas
	// trying says that a dry run's statements will be planned, so they can have no parameters.
	trying bool

	mu     sync.Mutex // guards Vars and what follows
	steps  int
	began  time.Time
	result Result
}

// Observer is told how a run goes. Its methods are called from many goroutines.
type Observer interface {
	// Rows starts a display of rows on their way, of which about total are expected, or -1.
	Rows(name string, total int64) Progress
	StepEnded(StepResult)
	Notify(message string)
}

// Progress counts rows on their way.
type Progress interface {
	Add(rows int)
	End()
}

// Result is how a run ended.
type Result struct {
	Run    string            `json:"run"`
	Status repository.Status `json:"status"`
	repository.Rows
	Steps []StepResult `json:"steps"`
	// LeftBehind is nil unless the run is a copy.
	LeftBehind []table.Omission `json:"left_behind,omitzero"`
}

// StepResult is how a step ended.
type StepResult struct {
	Name   string            `json:"name"`
	Target string            `json:"target,omitempty"`
	Status repository.Status `json:"status"`
	repository.Rows
	repository.Changes
	Seconds float64 `json:"seconds"`
	Message string  `json:"message,omitempty"`
}

// Run runs the scenario's jobs, each after those that it needs, and ends the log. A job whose need failed is skipped.
// When the log is that of an earlier attempt, the steps that it finished are not run again.
func (r *Runner) Run(ctx context.Context, log *repository.RunLog) (Result, error) {
	r.log, r.slots, r.result = log, make(chan struct{}, r.Parallel), Result{Run: log.ID, Steps: []StepResult{}}
	type ending struct {
		done chan struct{}
		log  *module.StepLog
		err  error
	}
	endings := map[string]*ending{}
	for _, name := range r.Scenario.Run {
		endings[name] = &ending{done: make(chan struct{})}
	}
	var jobs sync.WaitGroup
	for _, name := range r.Scenario.Run {
		job, end := r.Scenario.Job(name), endings[name]
		jobs.Go(func() {
			defer close(end.done)
			var previous *module.StepLog
			for _, need := range job.After {
				<-endings[need].done
				if previous = endings[need].log; endings[need].err != nil && !job.Always {
					end.err = errors.Join(errSkipped, r.skip(name, name, fmt.Sprintf("%s did not finish", need)))
					return
				}
			}
			end.log, end.err = r.job(ctx, name, name, job, previous)
		})
	}
	jobs.Wait()
	r.schemas.dropUnused(ctx)

	var errs []error
	for _, name := range r.Scenario.Run {
		if err := endings[name].err; !errors.Is(err, errSkipped) {
			errs = append(errs, err)
		}
	}
	err := errors.Join(errs...)
	if r.result.Status = statusOf(ctx, err); r.result.Status == repository.Interrupted {
		err = errors.New("interrupted")
	}
	total := r.result.Rows
	total.Read, total.Written, total.Rejected = total.Read+log.Read, total.Written+log.Written, total.Rejected+log.Rejected
	return r.result, errors.Join(err, log.Finish(repository.RunResult{Status: r.result.Status, Rows: total, Error: message(err)}))
}

var errSkipped = errors.New("skipped")

func statusOf(ctx context.Context, err error) repository.Status {
	switch {
	case err == nil:
		return repository.Done
	case ctx.Err() != nil:
		return repository.Interrupted
	}
	return repository.Failed
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return diag.Redact(err.Error())
}

// job runs a job at a path, which stays the same when the run is restarted. It gives the log of its last step.
func (r *Runner) job(ctx context.Context, path, name string, job *compile.Job, previous *module.StepLog) (*module.StepLog, error) {
	if job.Together != nil {
		return nil, r.together(ctx, job.Together)
	}
	if job.Kind == compile.Package {
		return r.sequence(ctx, path, job, previous)
	}
	return r.step(ctx, path, name, job, previous, (*step).runJob)
}

func (r *Runner) skip(path, name, why string) error {
	log, err := r.log.StartStep(path, name)
	if err != nil {
		return err
	}
	r.ended(StepResult{Name: name, Status: repository.Skipped, Message: why})
	return log.Finish(repository.StepResult{Status: repository.Skipped, Message: why})
}

func (r *Runner) ended(s StepResult) {
	r.mu.Lock()
	r.result.Steps = append(r.result.Steps, s)
	r.result.Read += s.Read
	r.result.Written += s.Written
	r.result.Rejected += s.Rejected
	r.mu.Unlock()
	r.Observer.StepEnded(s)
}

// variables gives the variables as they are now. A step keeps them as it found them.
func (r *Runner) variables() expr.Values {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.Vars)
}

func (r *Runner) set(name string, value expr.Value) error {
	r.mu.Lock()
	if declared, ok := r.Vars.Find(name); ok {
		name = declared
	}
	r.Vars[name] = value
	r.mu.Unlock()
	return r.log.SetVar(name, StoredVar(value))
}

// StoredVar gives a variable as the log keeps it.
func StoredVar(v expr.Value) repository.Var {
	if v.Text == nil {
		return repository.Var{Null: true}
	}
	return repository.Var{Value: *v.Text, Type: string(v.Kind)}
}

// RestoredVar undoes StoredVar.
func RestoredVar(v repository.Var) expr.Value {
	if v.Null {
		return expr.Value{}
	}
	return expr.Value{Text: &v.Value, Kind: table.Kind(v.Type)}
}

// CheckConnections makes sure that the environment has every connection that the scenario needs, each of the kind that it was built for.
func (r *Runner) CheckConnections() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(r.Scenario.Connections)) {
		settings, err := r.Connections.Find(diag.Text{Value: name})
		built := r.Scenario.Connections[name]
		if err == nil && connection.DialectOf(settings.Kind) != connection.DialectOf(built) {
			err = diag.Usagef(settings.Pos, "connection %s is %s here, but the scenario was built for %s", name, settings.Kind, built).
				Hintf("build it again in an environment with the same kinds of database")
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Name is what a run of these jobs is called.
func Name(jobs []string) string {
	const listed = 3
	if len(jobs) > listed {
		return fmt.Sprintf("%s and %d more", strings.Join(jobs[:listed], ", "), len(jobs)-listed)
	}
	return strings.Join(jobs, ", ")
}
