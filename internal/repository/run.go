package repository

import (
	"time"
)

// Status is the state of a run, a step or a task.
type Status string

// The statuses.
const (
	Running     Status = "running"
	Done        Status = "done"
	Failed      Status = "failed"
	Skipped     Status = "skipped"
	Interrupted Status = "interrupted"
)

// Statuses lists every status.
var Statuses = []Status{Running, Done, Failed, Skipped, Interrupted}

// Rows counts the rows of a run or a step.
type Rows struct {
	Read     int64 `json:"rows_read"`
	Written  int64 `json:"rows_written"`
	Rejected int64 `json:"rows_rejected"`
}

// Changes counts what a step did to its target.
type Changes struct {
	Inserted int64 `json:"rows_inserted"`
	Updated  int64 `json:"rows_updated"`
	Deleted  int64 `json:"rows_deleted"`
}

// Var is the value of a variable.
type Var struct {
	Value string `json:"value"`
	// Type is the caller's word for the value's type.
	Type string `json:"type,omitzero"`
	Null bool   `json:"null,omitzero"`
	// Secret marks a variable whose Value is not stored. The log also sets it on any value that
	// it cannot store exactly, so a restart must find such a value elsewhere or refuse.
	Secret bool `json:"secret,omitzero"`
}

// Run is one invocation, over all its attempts.
type Run struct {
	ID          string         `json:"run"`
	Jobs        []string       `json:"jobs"`
	Environment string         `json:"environment,omitzero"`
	Vars        map[string]Var `json:"vars"`
	Key         string         `json:"run_key,omitzero"`
	Attempt     int            `json:"attempt"`
	Status      Status         `json:"status"`
	// Started is the start of the first attempt. Ended is zero while running, and if the process died.
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Rows
	// Error is not "error" in JSON, where that key reports a failure of the command itself.
	Error string `json:"message,omitzero"`
}

// Detail is a run with the steps of all its attempts, in the order in which they began.
type Detail struct {
	Run
	Steps []Step `json:"steps"`
}

// Step is one try at a step. A retry or a restart adds another with the same Path.
type Step struct {
	Path string `json:"path"`
	Name string `json:"name"`
	// Attempt counts the tries at Path, from 1.
	Attempt int       `json:"attempt"`
	Status  Status    `json:"status"`
	Started time.Time `json:"started"`
	Ended   time.Time `json:"ended,omitzero"`
	Rows
	Changes
	Message string `json:"message,omitzero"`
	// InDoubt says that the step was committing when it was last heard of.
	InDoubt bool   `json:"in_doubt,omitzero"`
	Tasks   []Task `json:"tasks"`
}

// Task is one task of a step.
type Task struct {
	Name       string    `json:"name"`
	Connection string    `json:"connection,omitzero"`
	Status     Status    `json:"status"`
	Started    time.Time `json:"started"`
	SQL        string    `json:"sql"`
	Hints      []string  `json:"hints"`
	Rows       int64     `json:"rows"`
	Seconds    float64   `json:"seconds"`
	Error      string    `json:"error,omitzero"`
	// Ignored marks a failure that did not stop the step.
	Ignored bool     `json:"ignored,omitzero"`
	Notes   []string `json:"notes"`
}

// NewRun describes a run that is about to start.
type NewRun struct {
	Jobs        []string
	Environment string
	Vars        map[string]Var
	// Scenario is stored as it is, and may be empty for a run that cannot be restarted.
	Scenario []byte
	// Key, if any, is unique among the runs of the same jobs in the same environment.
	Key string
}

// NewTask describes a task that is about to start.
type NewTask struct {
	Job        string
	Name       string
	Connection string
	SQL        string
	Hints      []string
}

// RunResult is how an attempt at a run ended.
type RunResult struct {
	Status Status
	Rows
	Error string
}

// StepResult is how a step ended.
type StepResult struct {
	Status Status
	Rows
	Changes
	Message string
}

// TaskResult is how a task ended. The log times the task itself.
type TaskResult struct {
	Status  Status
	Rows    int64
	Error   string
	Ignored bool
	Notes   []string
}
