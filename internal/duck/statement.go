package duck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	api "github.com/duckdb/duckdb-go-bindings"
)

// Statement is one prepared statement of a connection.
type Statement struct {
	conn  *Conn
	raw   api.PreparedStatement
	shift int // bytes of SQL before the caller's own
}

// Prepare readies one statement.
func (c *Conn) Prepare(ctx context.Context, sql string) (*Statement, error) {
	return c.prepare(ctx, sql, 0)
}

func (c *Conn) prepare(ctx context.Context, sql string, shift int) (*Statement, error) {
	if err := cmp.Or(context.Cause(ctx), checkText(sql)); err != nil {
		return nil, err
	}
	defer c.watch(ctx)()
	s := &Statement{conn: c, shift: shift}
	if api.Prepare(c.raw, sql, &s.raw) == api.StateError {
		defer s.Close()
		return nil, s.failure(ctx, api.PrepareError(s.raw))
	}
	return s, nil
}

// Close frees the statement.
func (s *Statement) Close() { api.DestroyPrepare(&s.raw) }

// IsQuery reports whether the statement is a SELECT, or something that DuckDB rewrites as one.
func (s *Statement) IsQuery() bool {
	return api.PreparedStatementType(s.raw) == api.StatementTypeSelect
}

func (s *Statement) failure(ctx context.Context, report string) error {
	err := failure(ctx, report)
	if e, ok := errors.AsType[*Error](err); ok {
		e.Offset = max(e.Offset-s.shift, -1)
	}
	return err
}

// Exec runs the statement and counts the rows that it changed.
func (s *Statement) Exec(ctx context.Context, args ...Arg) (int64, error) {
	if s.IsQuery() {
		return 0, s.fetch(ctx, args, func(*api.Result, api.DataChunk) error { return nil })
	}
	var changed int64
	err := s.execute(ctx, args, func(result *api.Result) { changed = int64(api.RowsChanged(result)) })
	return changed, err
}

// execute runs the statement to its end, and lends its whole result to read.
func (s *Statement) execute(ctx context.Context, args []Arg, read func(*api.Result)) error {
	if err := s.bind(ctx, args); err != nil {
		return err
	}
	defer s.conn.watch(ctx)()
	var result api.Result
	defer api.DestroyResult(&result)
	if api.ExecutePrepared(s.raw, &result) == api.StateError {
		return s.failure(ctx, api.ResultError(&result))
	}
	read(&result)
	return nil
}

// fetch runs the statement and streams its result.
func (s *Statement) fetch(ctx context.Context, args []Arg, each func(*api.Result, api.DataChunk) error) error {
	if err := s.bind(ctx, args); err != nil {
		return err
	}
	defer s.conn.watch(ctx)()
	var result api.Result
	defer api.DestroyResult(&result)
	//nolint:staticcheck // Its successor holds the whole result in memory.
	if api.ExecutePreparedStreaming(s.raw, &result) == api.StateError {
		return s.failure(ctx, api.ResultError(&result))
	}
	for ctx.Err() == nil {
		chunk := api.FetchChunk(result)
		if chunk.Ptr == nil {
			// A failure in mid-stream looks just like the end.
			if report := api.ResultError(&result); report != "" {
				return s.failure(ctx, report)
			}
			break
		}
		err := each(&result, chunk)
		if api.DestroyDataChunk(&chunk); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

func (s *Statement) allText() bool {
	for i := range api.PreparedStatementColumnCount(s.raw) {
		if api.PreparedStatementColumnType(s.raw, i) != api.TypeVarchar {
			return false
		}
	}
	return true
}

func (s *Statement) strings(ctx context.Context, args []Arg) (rows [][]*string, err error) {
	err = s.fetch(ctx, args, func(result *api.Result, chunk api.DataChunk) error {
		first, n := len(rows), int(api.DataChunkGetSize(chunk))
		rows = append(rows, make([][]*string, n)...)
		for column := range api.ColumnCount(result) {
			v, id := vectorOf(chunk, int(column), n), api.ColumnType(result, column)
			for i := range n {
				var text *string
				switch {
				case v.null(i):
				case id == api.TypeVarchar:
					text = new(string(values[stringCell](v)[i].bytes()))
				case id == api.TypeBigInt:
					text = new(strconv.FormatInt(values[int64](v)[i], 10))
				default:
					return fmt.Errorf("column %q of this statement cannot be read as text", api.ColumnName(result, column))
				}
				rows[first+i] = append(rows[first+i], text)
			}
		}
		return nil
	})
	return rows, err
}
