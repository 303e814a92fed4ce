package connector

import (
	"context"

	"golang.org/x/sync/errgroup"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Source is a connector that can be read.
type Source interface {
	// Snapshot fixes one state of the source, where the source allows, and keeps these tables from
	// being rewritten under it. Other tables may be read through it too. Nothing can be changed through it.
	Snapshot(ctx context.Context, tables []table.Name) (Snapshot, error)
}

// Snapshot reads one state of a source. It is safe for concurrent use.
type Snapshot interface {
	Reader
	Close() error
}

// Reader runs queries.
type Reader interface {
	// Read readies a query. No row is fetched until a part is read, and Rows need no closing.
	Read(ctx context.Context, q Query) (*Rows, error)
}

// Query says which rows to read.
type Query struct {
	// SQL is one SELECT in the database's own dialect. Files have none.
	SQL string
	// Args are the values of the parameters in SQL. Only a session takes them.
	Args []Arg
	// Columns are the names and types that the batches must have: by position from SQL, by name from
	// a file. A value that does not fit is a *batch.Misfit. If nil, they are what the query itself gives.
	Columns []table.Column
	// Table is the file to read, or the one table that SQL reads row by row, if there is one.
	Table *table.Table
	// Narrow gives SQL with one more condition on Table's unqualified columns. If it is set, order
	// does not matter, and a large table may be read in as many as Parallel ranges at once.
	Narrow   func(condition string) string
	Parallel int
	// Reject, if set, is given each row of a text file that has a value that does not fit, or too many
	// or too few fields. The row is left out and reading goes on. Calls come one at a time.
	Reject func(Rejected) error
}

// Rejected is a row of a file that could not be read as it was asked for.
type Rejected struct {
	// Values has the row's text, one for each of Query.Columns; nil is NULL.
	Values []*string
	File   string
	Line   int64
	// Message says what is wrong. For a row with too many or too few fields it holds the whole row.
	Message string
}

// Rows is a flow of rows, which can be read once.
type Rows struct {
	Columns []table.Column
	// Parts hold different rows, and are read at the same time. Rows whose order matters are one part.
	Parts []Part
	// Lined says that a part names the file and line of a *batch.Misfit that emit returns with no Where.
	Lined bool
	// Wire names the format in which the same rows can be had undecoded, or is empty.
	// Between like engines it spares decoding, and keeps types that Millrace does not know.
	Wire string
	// EngineSQL, if set, is a SELECT that gives the same rows on any connection of the embedded engine.
	// A target that lives in the engine runs it in place of reading the parts.
	EngineSQL string
	// SQL is the statement as it is sent, for the log.
	SQL string
}

// Part is a share of a flow. A reader calls one of its functions, once, and that calls
// emit from one goroutine at a time. It returns emit's error, wrapped or not.
type Part struct {
	Read func(ctx context.Context, emit batch.Emit) error
	// ReadWire gives whole rows in the format Rows.Wire; data is valid until emit returns.
	ReadWire func(ctx context.Context, emit func(data []byte, rows int) error) error
}

// EachPart runs read on all parts at once. The first error cancels the others.
func (r *Rows) EachPart(ctx context.Context, read func(ctx context.Context, part Part) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, part := range r.Parts {
		group.Go(func() error { return read(ctx, part) })
	}
	return group.Wait()
}

// Each reads the parts one after another.
func (r *Rows) Each(ctx context.Context, emit batch.Emit) error {
	for _, part := range r.Parts {
		if err := part.Read(ctx, emit); err != nil {
			return err
		}
	}
	return nil
}
