package duck

import (
	"context"
	"fmt"
	"strings"
	"sync"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// flushBytes bounds what an appender holds. DuckDB's own bound is in rows, however wide.
const flushBytes = 12 << 20

// Appender inserts batches into a table, from any number of goroutines.
type Appender struct {
	// SQL is the statement that takes each share of the rows.
	SQL string

	conn    *Conn
	columns []table.Column
	types   []api.LogicalType

	mu     sync.Mutex
	raw    api.Appender
	held   int   // bytes
	failed error // the first, which ends the transaction and so causes any others
}

// Append readies c, which is busy until the appender is closed, to fill some columns of a table.
func (c *Conn) Append(ctx context.Context, into string, columns []table.Column) (*Appender, error) {
	a := &Appender{conn: c, columns: columns}
	var names, list []string
	for i, column := range columns {
		a.types = append(a.types, layoutOf(column.Type))
		names = append(names, enclose(column.Name, `"`))
		list = append(list, fromText(fmt.Sprintf("#%d", i+1), column.Type, "cast"))
	}
	const source = table.OwnPrefix + "rows"
	a.SQL = fmt.Sprintf("insert into %s (%s) select %s from %s", into, strings.Join(names, ", "), strings.Join(list, ", "), source)
	if api.AppenderCreateQuery(c.raw, a.SQL, a.types, source, nil, &a.raw) == api.StateError {
		defer a.Close()
		return nil, a.failure(ctx)
	}
	return a, nil
}

// Writer gives an emit for one goroutine, and a function that frees it.
// A value that its column would not keep exactly is a *batch.Misfit.
func (a *Appender) Writer(ctx context.Context) (emit batch.Emit, free func()) {
	chunk := api.CreateDataChunk(a.types)
	return func(b batch.Batch) error {
		for i, column := range a.columns {
			if err := a.conn.engine.checkCast(ctx, column, b.Column(i)); err != nil {
				return err
			}
		}
		return encode(b, a.columns, chunk, func(bytes int) error { return a.add(ctx, chunk, bytes) })
	}, func() { api.DestroyDataChunk(&chunk) }
}

func (a *Appender) add(ctx context.Context, chunk api.DataChunk, bytes int) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.failed == nil && (ctx.Err() != nil || api.AppendDataChunk(a.raw, chunk) == api.StateError) {
		a.failed = a.failure(ctx)
	}
	if a.held += bytes; a.held >= flushBytes {
		return a.Flush(ctx)
	}
	return a.failed
}

// Flush inserts the rows that are still held. It follows the last batch.
func (a *Appender) Flush(ctx context.Context) error {
	defer a.conn.watch(ctx)()
	if a.held = 0; a.failed == nil && api.AppenderFlush(a.raw) == api.StateError {
		a.failed = a.failure(ctx)
	}
	return a.failed
}

// Close drops the rows that were not flushed.
func (a *Appender) Close() {
	api.AppenderClear(a.raw)
	api.AppenderDestroy(&a.raw)
	for i := range a.types {
		api.DestroyLogicalType(&a.types[i])
	}
}

func (a *Appender) failure(ctx context.Context) error {
	data := api.AppenderErrorData(a.raw)
	defer api.DestroyErrorData(&data)
	return failure(ctx, api.ErrorDataMessage(data))
}
