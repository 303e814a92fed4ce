package sqlite

// #include "bulk.h"
import "C"

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"millrace/internal/batch"
)

// chunkBytes is about how much one call fetches: enough to hide its cost, and little enough to stay in cache.
const chunkBytes = 256 << 10

var errSeveral = errors.New("expected one SQL statement, but there are several")

// statement is a prepared statement.
type statement struct {
	conn       *conn
	s          *C.sqlite3_stmt
	parameters int
	readOnly   bool
	// names and declared describe the result. A computed column has no declared type.
	names, declared []string
}

func pointer(cells []byte) *C.char { return (*C.char)(unsafe.Pointer(unsafe.SliceData(cells))) }

// prepareFirst readies the first statement of sql. It gives nil if there is none.
func (c *conn) prepareFirst(ctx context.Context, sql string) (_ *statement, rest string, err error) {
	text := C.CString(sql)
	defer C.free(unsafe.Pointer(text))
	var handle *C.sqlite3_stmt
	var tail *C.char
	s := &statement{conn: c}
	err = c.call(ctx, func() C.int {
		code := C.sqlite3_prepare_v2(c.c.db, text, -1, &handle, &tail)
		s.s, s.parameters = handle, int(C.sqlite3_bind_parameter_count(handle))
		s.readOnly = C.sqlite3_stmt_readonly(handle) != 0
		for i := range C.sqlite3_column_count(handle) {
			s.names = append(s.names, C.GoString(C.sqlite3_column_name(handle, i)))
			s.declared = append(s.declared, C.GoString(C.sqlite3_column_decltype(handle, i)))
		}
		return code
	})
	if err != nil {
		return nil, "", err
	}
	rest = sql[uintptr(unsafe.Pointer(tail))-uintptr(unsafe.Pointer(text)):]
	if strings.Contains(rest, "\x00") {
		s.close()
		return nil, "", errors.New("the SQL holds a NUL character, at which SQLite would stop reading")
	}
	if handle == nil {
		return nil, "", nil
	}
	return s, rest, nil
}

// prepare readies sql, which must be one statement.
func (c *conn) prepare(ctx context.Context, sql string) (*statement, error) {
	s, rest, err := c.prepareFirst(ctx, sql)
	if err != nil {
		return nil, err
	}
	if s == nil {
		return nil, errors.New("expected a SQL statement, but there is none")
	}
	if rest != "" {
		if next, _, err := c.prepareFirst(ctx, rest); next != nil || err != nil {
			next.close()
			s.close()
			return nil, errors.Join(errSeveral, ctx.Err())
		}
	}
	return s, nil
}

func (s *statement) close() {
	if s != nil {
		s.conn.mu.Lock()
		defer s.conn.mu.Unlock()
		C.sqlite3_finalize(s.s)
	}
}

// takes checks that args has a cell for each parameter. SQLite would take a missing one as NULL.
func (s *statement) takes(args []byte) error {
	if n := countCells(args); n != s.parameters {
		return fmt.Errorf("the statement has %d parameters, but was given %d values", s.parameters, n)
	}
	return nil
}

// progress says how often a statement ran to its end, the rows that it changed, and the bytes of cells that it took.
type progress struct {
	done    int
	changed int64
	used    int
}

// run runs the statement some times. cells must hold the parameters of each.
func (s *statement) run(ctx context.Context, cells []byte, times int) (progress, error) {
	var p C.mr_progress
	err := s.conn.call(ctx, func() C.int { return C.mr_run(s.conn.c, s.s, pointer(cells), C.longlong(times), &p) })
	return progress{int(p.rows), int64(p.changed), int(p.used)}, err
}

// fetch runs a query. The connection is free for others while emit runs.
func (s *statement) fetch(ctx context.Context, args []byte, emit func(cells []byte, rows int) error) error {
	if err := s.takes(args); err != nil {
		return err
	}
	var buffer C.mr_buffer
	defer func() { C.free(unsafe.Pointer(buffer.data)) }()
	err := s.conn.call(ctx, func() C.int { return C.mr_bind(s.s, pointer(args)) })
	for more := true; more && err == nil; {
		var p C.mr_progress
		err = s.conn.call(ctx, func() C.int {
			code := C.mr_fetch(s.s, &buffer, batch.MaxRows, chunkBytes, &p)
			more = code == C.SQLITE_ROW
			return code
		})
		if err == nil && p.rows > 0 {
			err = emit(unsafe.Slice((*byte)(unsafe.Pointer(buffer.data)), buffer.size), int(p.rows))
		}
	}
	return err
}

// exec runs statements of the package's own.
func (c *conn) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.query(ctx, sql, nil); err != nil {
			return err
		}
	}
	return nil
}

// query gives all rows of a small result.
func (c *conn) query(ctx context.Context, sql string, args []byte) (rows [][]cell, err error) {
	s, err := c.prepare(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer s.close()
	err = s.fetch(ctx, args, func(data []byte, _ int) error {
		for data = slices.Clone(data); len(data) > 0; {
			row := make([]cell, len(s.names))
			for i := range row {
				row[i], data = cut(data)
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}
