// Package millrace is the Go API of Millrace, a data-integration engine.
package millrace

import (
	"os"

	"millrace/internal/cli"
	"millrace/internal/transform"
)

// Option adds something to the command line that Main runs.
type Option struct{ apply func() }

// WithTransform links a transform in, for the step `transform: NAME`.
func WithTransform(name string, t Transform) Option {
	return Option{func() { transform.Register(name, t) }}
}

// Main runs the millrace command line with the process's arguments, and exits.
func Main(options ...Option) {
	for _, o := range options {
		o.apply()
	}
	os.Exit(cli.Main(os.Args[1:]))
}

type (
	// Transform is code over Arrow batches. It has the methods Inputs, Outputs and Apply, and may have those below.
	Transform = transform.Transform
	// Field names a column and its SQL type, such as "bigint" or "decimal(12,2)".
	Field = transform.Field
	// Result is what a transform makes of a batch.
	Result = transform.Result
	// Reject is an input row that failed.
	Reject = transform.Reject

	// Active is a transform that may give any number of rows for one.
	Active = transform.Active
	// Stateful is a transform that remembers rows.
	Stateful = transform.Stateful
	// PushAllower says whether a transform is free of side effects.
	PushAllower = transform.PushAllower
	// Fallible says whether a transform rejects any row.
	Fallible = transform.Fallible
	// FailureDescriber says which rows a transform may reject.
	FailureDescriber = transform.FailureDescriber
	// InputExpresser gives a transform's outputs as SQL.
	InputExpresser = transform.InputExpresser
	// InputGrouper says which of a transform's inputs receive a filter.
	InputGrouper = transform.InputGrouper
)
