package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

const (
	txNone = 'I'
	// patience is how long a server has to heed a cancellation before its connection is cut.
	patience = 5 * time.Second
)

// watched stands in for the caller's context inside conn.do. Given the real one,
// pgconn would drop the connection, and the transaction with it.
var watched = context.Background()

// conn is one connection to the server, used by one goroutine at a time.
type conn struct {
	db        *database
	pg        *pgconn.PgConn
	in        *inbox
	major     int
	settings  string
	label     string
	prepared  map[string]string // names of statements, by their SQL
	dirty     bool              // users' SQL may have changed the settings
	cutName   string            // the server's notice that it has cut a name short
	idleSince time.Time
	busy      atomic.Bool
	streaming atomic.Bool // a large result is arriving
	chunk     []byte
}

// do runs one exchange with the server. If ctx ends meanwhile, the server is told to cancel it.
func (c *conn) do(ctx context.Context, exchange func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.pg.IsClosed() {
		return fmt.Errorf("connection %q was lost", c.db.cfg.Name)
	}
	if !c.busy.CompareAndSwap(false, true) {
		return errors.New("a PostgreSQL session cannot run two statements at once")
	}
	defer c.busy.Store(false)
	c.cutName = ""
	finished, quiet := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(quiet)
		c.cancelUntil(finished)
	})
	err := exchange()
	if !stop() {
		// Waiting keeps a late cancellation from hitting the next statement.
		close(finished)
		<-quiet
		if err != nil {
			return context.Cause(ctx)
		}
	}
	if c.cutName != "" {
		return &longNameError{c.cutName}
	}
	return c.explain(err)
}

// cancelUntil asks again and again, because a request that overtakes its statement is ignored.
func (c *conn) cancelUntil(finished <-chan struct{}) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for ctx.Err() == nil {
		_ = c.pg.CancelRequest(ctx)
		select {
		case <-finished:
			return
		case <-time.After(200 * time.Millisecond):
		}
	}
	_ = c.pg.Conn().Close()
}

// exec runs statements and drops their results.
func (c *conn) exec(ctx context.Context, sql string) error {
	return c.do(ctx, func() error { return c.pg.Exec(watched, sql).Close() })
}

// undo runs a rollback, which is due even when the caller's context has ended.
func (c *conn) undo(sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return c.exec(ctx, sql)
}

// query runs one of this package's own queries, prepared once for the connection. NULL is given as "".
func (c *conn) query(ctx context.Context, sql string, args ...string) (rows [][]string, err error) {
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = append([]byte{}, arg...)
	}
	err = c.do(ctx, func() error {
		name, ok := c.prepared[sql]
		if !ok {
			name = "millrace_" + strconv.Itoa(len(c.prepared))
			if _, err := c.pg.Prepare(watched, name, sql, nil); err != nil {
				return err
			}
			c.prepared[sql] = name
		}
		result := c.pg.ExecPrepared(watched, name, values, nil, nil)
		for result.NextRow() {
			row := make([]string, len(result.Values()))
			for i, value := range result.Values() {
				row[i] = string(value)
			}
			rows = append(rows, row)
		}
		_, err := result.Close()
		return err
	})
	return rows, err
}

// describe gives the result columns of a statement without running it.
func (c *conn) describe(ctx context.Context, sql string, params []uint32) (fields []pgconn.FieldDescription, err error) {
	err = c.do(ctx, func() error {
		statement, err := c.pg.Prepare(watched, "", sql, params)
		if err == nil {
			fields = statement.Fields
		}
		return err
	})
	return fields, err
}

func (c *conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.pg.Close(ctx)
}

// arrayOf spells numbers as an array parameter.
func arrayOf[T any](numbers []T) string {
	return "{" + strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",") + "}"
}

// number reads an integer that the server has spelt.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
