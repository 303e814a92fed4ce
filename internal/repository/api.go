// Package repository keeps the run log, in SQLite or PostgreSQL.
package repository

import (
	"context"
	"errors"
	"time"

	"millrace/internal/project"
)

// Errors to test for with errors.Is.
var (
	ErrAbsent   = errors.New("nothing has run yet")
	ErrNotFound = errors.New("no such run")
	ErrRunning  = errors.New("is still running")
	ErrDone     = errors.New("has already finished")

	errUnwritten = errors.New("not written yet")
)

// KeyTakenError is Start's error when run ID already has the key.
type KeyTakenError struct{ ID string }

func (e *KeyTakenError) Error() string { return "run " + e.ID + " already has this run key" }

type Repository struct{}

// Filter chooses runs; zero fields choose all.
type Filter struct {
	Job    string
	Status Status
	Limit  int
}

// Retention: a run goes if it is older than OlderThan and not among the newest Keep.
type Retention struct {
	OlderThan time.Duration
	Keep      int
}

func Open(ctx context.Context, at project.Location) (*Repository, error) { return nil, errUnwritten }

// OpenExisting creates nothing, and gives ErrAbsent.
func OpenExisting(ctx context.Context, at project.Location) (*Repository, error) {
	return nil, errUnwritten
}
func (r *Repository) Close() error { return errUnwritten }
func (r *Repository) Start(ctx context.Context, run NewRun) (*RunLog, error) {
	return nil, errUnwritten
}

// Resume takes an id or "last".
func (r *Repository) Resume(ctx context.Context, id string) (*RunLog, error) {
	return nil, errUnwritten
}
func (r *Repository) List(ctx context.Context, filter Filter) ([]Run, error) {
	return nil, errUnwritten
}
func (r *Repository) Get(ctx context.Context, id string) (*Detail, error)    { return nil, errUnwritten }
func (r *Repository) Prune(ctx context.Context, keep Retention) (int, error) { return 0, errUnwritten }

// RunLog writes one attempt at a run. Its methods take no context, so they outlast a cancelled one.
type RunLog struct {
	// Run is the run as this attempt began.
	Run
	Scenario []byte
}
type StepLog struct{}
type TaskLog struct{}

// Earlier gives the last try at a step in earlier attempts, without its tasks.
func (l *RunLog) Earlier(path string) (Step, bool)              { return Step{}, false }
func (l *RunLog) SetVar(name string, value Var) error           { return errUnwritten }
func (l *RunLog) StartStep(path, name string) (*StepLog, error) { return nil, errUnwritten }
func (l *RunLog) Finish(result RunResult) error                 { return errUnwritten }
func (s *StepLog) StartTask(task NewTask) (*TaskLog, error)     { return nil, errUnwritten }
func (s *StepLog) Finish(result StepResult) error               { return errUnwritten }
func (t *TaskLog) SetSQL(sql string, hints []string) error      { return errUnwritten }
func (t *TaskLog) Finish(result TaskResult) error               { return errUnwritten }
