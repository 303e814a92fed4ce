package project

import (
	"time"

	"millrace/internal/diag"
)

// Package is a job that runs other jobs.
type Package struct {
	Name        string
	Pos         diag.Pos
	Description string        `yaml:"description" doc:"What the job is for."`
	Steps       []PackageStep `yaml:"steps,required" doc:"The steps, in order."`
}

// PackageStep is one step of a package. Exactly one of Run, Set and Parallel is set.
type PackageStep struct {
	Pos         diag.Pos      `json:"pos,omitzero"`
	Name        string        `json:"name,omitzero" yaml:"name" doc:"The step's name in the log."`
	Description string        `json:"description,omitzero" yaml:"description" doc:"What the step is for."`
	Run         diag.Text     `json:"run,omitzero" yaml:"run,oneof" names:"job" doc:"The job to run."`
	Set         *Set          `json:"set,omitzero" yaml:"set,oneof" doc:"Gives a variable a value."`
	Parallel    []PackageStep `json:"parallel,omitzero" yaml:"parallel,oneof" doc:"Steps that run at the same time."`
	When        diag.Text     `json:"when,omitzero" yaml:"when,sql" doc:"The step is skipped unless this is true."`
	OnFailure   OnFailure     `json:"on_failure,omitzero" yaml:"on_failure" doc:"stop (the default), continue, or {run: JOB}."`
	Retry       Retry         `json:"retry,omitzero" yaml:"retry" doc:"Tries a failed step again."`
}

// Set gives a variable the result of SQL on Connection or, when SQL is empty, Value.
type Set struct {
	Name       diag.Text `json:"name" yaml:"name,required" doc:"The variable."`
	Connection diag.Text `json:"connection,omitzero" yaml:"connection" names:"connection" doc:"Where sql runs."`
	SQL        diag.Text `json:"sql,omitzero" yaml:"sql,sql,oneof" doc:"A query that gives one value."`
	Value      diag.Text `json:"value,omitzero" yaml:"value,sql,oneof,blank" doc:"The value itself."`
}

// OnFailure says what follows a failed step. The zero value stops the package.
type OnFailure struct {
	// Action is stop, continue, or empty. It is empty when Run is set.
	Action string    `json:"action,omitzero" yaml:",short" enum:"on_failure"`
	Run    diag.Text `json:"run,omitzero" yaml:"run,required" names:"job" doc:"The job that handles the failure."`
}

// Retry tries a failed step up to Times more times, Wait apart.
type Retry struct {
	Times int           `json:"times,omitzero" yaml:"times,required" doc:"How many more tries."`
	Wait  time.Duration `json:"wait,omitzero" yaml:"wait" doc:"The pause before each, such as 30s or 5m."`
}
