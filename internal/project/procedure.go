package project

import (
	"millrace/internal/diag"
)

// Procedure is a job made of tasks.
type Procedure struct {
	Name        string
	Pos         diag.Pos
	Description string `yaml:"description" doc:"What the job is for."`
	// Connection may be empty if every task with SQL names its own.
	Connection diag.Text   `yaml:"connection" names:"connection" doc:"Where tasks run unless they say otherwise."`
	Tasks      []Task      `yaml:"tasks,required" doc:"The tasks, in order."`
	DependsOn  []diag.Text `yaml:"depends_on" names:"job" doc:"Jobs that must finish first."`
}

// Module says how a mapping's rows get into its target.
type Module struct {
	Name        string
	Pos         diag.Pos
	Description string         `yaml:"description" doc:"What the module does."`
	Options     []ModuleOption `yaml:"options" doc:"The options that a mapping may set."`
	Tasks       []Task         `yaml:"tasks,required" doc:"The tasks, in order."`
}

// ModuleOption declares an option of a module.
type ModuleOption struct {
	Name diag.Text `yaml:",key"`
	// Type is boolean, text or integer.
	Type string `yaml:"type" enum:"option type" default:"text" doc:"The values that the option takes."`
	// Default is nil when the option has none. It has passed Parse.
	Default     *diag.Text `yaml:"default,sql,blank" doc:"The value when a mapping gives none."`
	Description string     `yaml:"description" doc:"What the option does."`
}

// Task is one task of a procedure or module. Exactly one of SQL, Load and Script is set.
type Task struct {
	Pos         diag.Pos    `json:"pos,omitzero"`
	Name        string      `json:"name" yaml:"name,required" doc:"The task's name in the log; unique in its file."`
	Description string      `json:"description,omitzero" yaml:"description" doc:"What the task does."`
	SQL         diag.Text   `json:"sql,omitzero" yaml:"sql,sql,oneof" doc:"The statement to send; a template."`
	Source      *TaskSource `json:"source,omitzero" yaml:"source" doc:"A query; sql runs once for each of its rows."`
	// Load is work or target.
	Load         string    `json:"load,omitzero" yaml:"load,oneof" enum:"load" doc:"In a module: puts the mapping's rows into this table."`
	Overwrite    bool      `json:"overwrite,omitzero" yaml:"overwrite" doc:"The loaded rows take the place of those already there."`
	Script       diag.Text `json:"script,omitzero" yaml:"script,sql,oneof" doc:"Template statements that send no SQL."`
	Connection   diag.Text `json:"connection,omitzero" yaml:"connection" names:"connection" doc:"Where this task runs."`
	When         diag.Text `json:"when,omitzero" yaml:"when,sql" doc:"The task is skipped unless this is true."`
	IgnoreErrors bool      `json:"ignore_errors,omitzero" yaml:"ignore_errors" doc:"A failure is logged and the step goes on."`
	Always       bool      `json:"always,omitzero" yaml:"always" doc:"Runs even after an earlier task has failed."`
	// Transaction is own, or empty for the step's.
	Transaction string `json:"transaction,omitzero" yaml:"transaction" enum:"transaction" doc:"Commits apart from the other tasks of the step."`
	// Verbatim is `template: false`.
	Verbatim bool `json:"verbatim,omitzero" yaml:"template,negated" doc:"With false, sql is not a template."`
}

// TaskSource is the query whose rows drive a task.
type TaskSource struct {
	// Connection is empty for the task's own.
	Connection diag.Text `json:"connection,omitzero" yaml:"connection" names:"connection" doc:"Where the query runs; by default where the task does."`
	SQL        diag.Text `json:"sql" yaml:"sql,sql,required" doc:"The query; a template."`
}
