// Package duck runs the embedded DuckDB. It is the only package that calls DuckDB's library.
package duck

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Engine is one in-memory DuckDB instance, which starts when it is first used. It is safe for concurrent use.
type Engine struct {
	mu     sync.Mutex
	db     api.Database
	admin  *Conn // changes the instance's settings
	idle   []*Conn
	spill  *spillDir
	closed bool

	lean         bool
	stopShedding func()
	// groupRows, if set, is the size of the row groups that a new file gets.
	groupRows atomic.Int64

	files files
}

// New gives an engine, and starts nothing.
func New() *Engine { return &Engine{} }

// Close stops the engine and removes what it spilled. Its connections must be closed first.
func (e *Engine) Close() error {
	err := e.detachAll()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	return errors.Join(err, e.stop())
}

func (e *Engine) stop() error {
	if e.spill == nil {
		return nil
	}
	if e.stopShedding != nil {
		e.stopShedding()
	}
	for _, c := range append(e.idle, e.admin) {
		if c != nil {
			c.Close()
		}
	}
	api.Close(&e.db)
	err := e.spill.remove()
	e.idle, e.admin, e.spill = nil, nil, nil
	return err
}

func (e *Engine) start() error {
	limit, err := memoryLimit()
	if err != nil {
		return err
	}
	if e.spill, err = newSpillDir(); err != nil {
		return err
	}
	var config api.Config
	api.CreateConfig(&config)
	defer api.DestroyConfig(&config)
	for name, value := range map[string]string{
		"autoinstall_known_extensions": "false",
		"autoload_known_extensions":    "false",
		"ieee_floating_point_ops":      "false",
		"enable_external_file_cache":   "false",
		"temp_directory":               e.spill.path,
		"memory_limit":                 fmt.Sprintf("%dB", limit),
	} {
		if api.SetConfig(config, name, value) == api.StateError {
			return fmt.Errorf("the embedded engine refuses the setting %s", name)
		}
	}
	var message string
	if api.OpenExt("", &e.db, config, &message) == api.StateError {
		return fmt.Errorf("cannot start the embedded engine: %s", message)
	}
	if e.admin, err = e.connect(); err != nil {
		return err
	}
	// These two belong to an extension, which is loaded only once the instance is open.
	if _, err = e.admin.Exec(context.Background(), "set global TimeZone = 'UTC'; set global Calendar = 'gregorian'"); err != nil {
		return err
	}
	if e.lean {
		e.startShedding()
	}
	return nil
}

// Connect opens a connection of the caller's own, who may change its settings and must close it.
func (e *Engine) Connect() (*Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errors.New("the embedded engine is closed")
	}
	if e.spill == nil {
		if err := e.start(); err != nil {
			return nil, errors.Join(err, e.stop())
		}
	}
	return e.connect()
}

// borrow lends a pooled connection to work, which must leave no state on it.
func borrow[T any](e *Engine, work func(*Conn) (T, error)) (result T, err error) {
	var c *Conn
	e.mu.Lock()
	if n := len(e.idle); n > 0 {
		c, e.idle = e.idle[n-1], e.idle[:n-1]
	}
	e.mu.Unlock()
	if c == nil {
		if c, err = e.Connect(); err != nil {
			return result, err
		}
	}
	result, err = work(c)
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		c.Close()
	} else {
		e.idle = append(e.idle, c)
	}
	return result, err
}

// Syntax gives the JSON that json_serialize_sql makes of SELECT statements. Bad syntax is an *Error.
func (e *Engine) Syntax(ctx context.Context, sql string) ([]byte, error) {
	return borrow(e, func(c *Conn) ([]byte, error) { return c.syntax(ctx, sql) })
}

// Describe gives the columns of a query without running it.
func (e *Engine) Describe(ctx context.Context, sql string) ([]table.Column, error) {
	return borrow(e, func(c *Conn) ([]table.Column, error) { return c.Describe(ctx, sql) })
}

// Query readies a SELECT whose names are all qualified, so that it can be streamed on any connection.
func (e *Engine) Query(ctx context.Context, sql string, columns []table.Column) (*Query, error) {
	return borrow(e, func(c *Conn) (*Query, error) { return c.Query(ctx, sql, nil, columns) })
}

// Stream runs a query on a connection of the engine's own.
func (e *Engine) Stream(ctx context.Context, q *Query, emit batch.Emit) error {
	c, err := e.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return q.Stream(ctx, c, emit)
}

// Exec runs statements that leave no state on their connection, and counts the rows that they changed.
func (e *Engine) Exec(ctx context.Context, sql string) (int64, error) {
	return borrow(e, func(c *Conn) (int64, error) { return c.Exec(ctx, sql) })
}

// Strings runs one statement with a small result, and gives its values as text, or nil for NULL.
func (e *Engine) Strings(ctx context.Context, sql string) ([][]*string, error) {
	return borrow(e, func(c *Conn) ([][]*string, error) { return c.Strings(ctx, sql) })
}

// Version gives DuckDB's version.
func Version() string { return api.LibraryVersion() }
