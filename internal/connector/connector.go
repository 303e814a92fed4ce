// Package connector holds the contracts between Millrace and the places that keep rows.
// A connector implements Connector, and whichever of the small optional interfaces it can.
package connector

import (
	"context"
	"errors"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// ErrNotFound is wrapped by the error for a table that does not exist.
var ErrNotFound = errors.New("no such table")

// Config says how to reach a location.
type Config struct {
	// Name is the connection's name, for messages.
	Name string
	// URL is a server's URL, or the absolute path of a database file, file, glob or directory.
	URL string
	// Schema, if set, replaces the database's default schema, in users' own SQL too.
	Schema string
	// Options are the settings of a file location, such as format and delimiter.
	Options map[string]string
	// Write says that the command may write here. Without it nothing is created or changed,
	// and a missing database file is an error. With it a missing file is an empty database,
	// which comes into being only when a session commits.
	Write bool
	// Notify tells the user something in passing, such as whom a run is waiting for. It is never nil.
	Notify func(message string)
}

// Connector is a database, or a place that holds files. It is safe for concurrent use.
type Connector interface {
	// Tables lists the tables and views of every schema but the system's, in order of name.
	Tables(ctx context.Context) ([]Entry, error)
	// Describe finds a table by its name, spelt exactly or else as table.Match allows.
	Describe(ctx context.Context, name table.Name) (*table.Table, error)
	Close() error
}

// Entry is one line of a list of tables.
type Entry struct {
	Name table.Name
	View bool
	// Partition marks a table whose rows its parent also gives.
	Partition bool
}

// Database is a connector that speaks SQL. Its sessions are SQLSessions.
type Database interface {
	Connector
	Source
	Target
	Dialect() *dialect.Dialect
	About(ctx context.Context) (About, error)
	// DescribeQuery gives the columns of a query without running it.
	DescribeQuery(ctx context.Context, sql string) ([]table.Column, error)
}

// About holds the facts about a database that its URL does not settle.
type About struct {
	// Identity is equal for two connectors that reach the same database, by whatever route.
	Identity string
	// Catalog is the database's name in its own SQL.
	Catalog string
	// Schema is where an unqualified name is created; it is empty where there are no schemas.
	Schema  string
	User    string
	Version string
	dialect.Traits
}

// Files is a connector whose tables are files, named by their path below the location.
type Files interface {
	Connector
	Source
	Target
	// Single reports whether the location is one table, whatever name is asked for.
	Single() bool
	// TableName gives the name that a file has as a table: no folder, no extensions.
	TableName(file table.Name) string
	// FileName gives the file that a table of this name is written to. It never leaves the location.
	FileName(name table.Name) (table.Name, error)
	// With gives the same location with some of its options replaced.
	With(options map[string]string) (Files, error)
}

// Embedded is a connector whose tables the embedded engine may be able to read where they lie.
type Embedded interface {
	// Relation gives what stands for the table in a FROM clause of the engine, or "" if
	// it must be read as rows. Its columns have the names and types that Describe gave.
	Relation(ctx context.Context, t *table.Table) (string, error)
}

type labelKey struct{}

// WithLabel names the job and run that work belongs to. Servers show it as the application name.
func WithLabel(ctx context.Context, label string) context.Context {
	return context.WithValue(ctx, labelKey{}, label)
}

// Label gives the name set by WithLabel.
func Label(ctx context.Context) string {
	if label, ok := ctx.Value(labelKey{}).(string); ok {
		return label
	}
	return "millrace"
}
