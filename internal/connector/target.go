package connector

import (
	"context"
	"errors"

	"millrace/internal/table"
)

// Target is a connector that can be written.
type Target interface {
	// Begin starts a session. Where a database has one writer, it waits its turn and says so.
	Begin(ctx context.Context) (Session, error)
}

// Session is one transaction, used by one goroutine. Others see all of its work or none, also if
// the process is killed. Cancelling a call's context cancels its statement on the server.
type Session interface {
	// Lock keeps every other session, in any process, from locking this table until this one ends.
	// The table need not exist. While it waits it says for whom, through Config.Notify.
	// It also removes what a killed run left behind for the table.
	Lock(ctx context.Context, name table.Name) error
	// Describe is the connector's Describe as this session sees the table, with the facts that a writer needs.
	Describe(ctx context.Context, name table.Name) (*table.Table, error)
	// HasRows reports whether an existing table holds a row.
	HasRows(ctx context.Context, t *table.Table) (bool, error)
	// Load adds rows by the fastest exact path, and counts them.
	Load(ctx context.Context, load Load) (int64, error)
	Commit(ctx context.Context) error
	// Close undoes what was not committed. It may follow Commit.
	Close() error
}

// Load says which rows go where.
type Load struct {
	// Table is what the session's Describe gave or, for a file that is written afresh, what it is to hold.
	Table *table.Table
	// Columns are the table's columns that are filled, in the order of the rows' columns.
	Columns []table.Column
	// Rows have batches laid out as Columns say, with values inside those types' bounds. They keep EngineSQL
	// only if each of Columns holds the flow's own type, which Rows.Columns then gives, and Wire also where a column is Text.
	// A value that the target cannot keep exactly is a *batch.Misfit, returned from inside emit.
	Rows *Rows
	// Overwrite says that a file's old rows go. A database's are cleared by SQL.
	Overwrite bool
	// Sending is told the load's statement before it is sent, and Sent the rows as they go. Neither is nil.
	Sending func(sql string)
	Sent    func(rows int)
}

// SQLSession is a session on a Database.
type SQLSession interface {
	Session
	// Reader sees the session's own work. Its rows are one part, read before the session's next call.
	Reader
	// Exec runs one statement, or several if there are no args, and counts the rows that it changed.
	Exec(ctx context.Context, sql string, args ...Arg) (int64, error)
	// ExecEach runs one statement for each list of args, in order, prepared once and with as few round
	// trips as the database allows. It gives the rows changed and how many of the lists ran without error.
	ExecEach(ctx context.Context, sql string, args [][]Arg) (changed int64, done int, err error)
	// Try runs work so that its failure undoes it and leaves the rest of the transaction usable.
	// Where the database cannot do that, the error wraps ErrAborted.
	Try(ctx context.Context, work func() error) error
}

// Direct is a database that can run a statement outside any transaction, as VACUUM needs.
type Direct interface {
	ExecDirect(ctx context.Context, sql string, args ...Arg) (int64, error)
}

// ErrAborted says that a failed statement took its whole transaction with it.
var ErrAborted = errors.New("the database cannot go on with this transaction")

// Arg is the value of a statement's parameter, spelt as package batch spells values.
// One of kind Text takes the type that its place in the statement calls for.
type Arg struct {
	Kind table.Kind
	Text string
	Null bool
}
