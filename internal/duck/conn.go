package duck

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/table"
)

// Conn is a connection to the engine, for one goroutine at a time.
type Conn struct {
	engine    *Engine
	raw       api.Connection
	serialize *Statement
}

func (e *Engine) connect() (*Conn, error) {
	c := &Conn{engine: e}
	if api.Connect(e.db, &c.raw) == api.StateError {
		return nil, errors.New("cannot connect to the embedded engine")
	}
	if _, err := c.Exec(context.Background(), "set errors_as_json = true"); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close ends the connection, and undoes its open transaction.
func (c *Conn) Close() {
	if c.serialize != nil {
		c.serialize.Close()
	}
	api.Disconnect(&c.raw)
}

// watch interrupts the connection once ctx is cancelled. No interrupt comes after stop has returned.
func (c *Conn) watch(ctx context.Context) (stop func()) {
	if ctx.Done() == nil {
		return func() {}
	}
	finished, gone := make(chan struct{}), make(chan struct{})
	forget := context.AfterFunc(ctx, func() {
		defer close(gone)
		// A statement clears the interrupt as it starts, so one alone could be lost.
		for {
			api.Interrupt(c.raw)
			select {
			case <-finished:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	return func() {
		if !forget() {
			close(finished)
			<-gone
		}
	}
}

// Exec runs one statement, or several if there are no args, and counts the rows that they changed.
func (c *Conn) Exec(ctx context.Context, sql string, args ...Arg) (changed int64, err error) {
	err = c.eachStatement(ctx, sql, func(s *Statement) error {
		n, err := s.Exec(ctx, args...)
		changed += n
		return err
	})
	return changed, err
}

// eachStatement prepares each statement only once the one before has been dealt with, since it may depend on it.
func (c *Conn) eachStatement(ctx context.Context, sql string, run func(*Statement) error) error {
	if err := checkText(sql); err != nil {
		return err
	}
	defer c.watch(ctx)()
	var all api.ExtractedStatements
	count := api.ExtractStatements(c.raw, sql, &all)
	defer api.DestroyExtracted(&all)
	if report := api.ExtractStatementsError(all); report != "" {
		// Only preparing reports a syntax error with its position.
		if s, err := c.Prepare(ctx, sql); err == nil {
			s.Close()
		} else if e, ok := errors.AsType[*Error](err); ok && e.Kind == "Parser" {
			return err
		}
		return failure(ctx, report)
	}
	for i := range count {
		s := &Statement{conn: c}
		var err error
		if api.PrepareExtractedStatement(c.raw, all, i, &s.raw) == api.StateError {
			err = failure(ctx, api.PrepareError(s.raw))
		} else {
			err = run(s)
		}
		if s.Close(); err != nil {
			return err
		}
	}
	return nil
}

// Strings runs one statement with a small result, and gives its values as text, or nil for NULL.
func (c *Conn) Strings(ctx context.Context, sql string, args ...Arg) ([][]*string, error) {
	s, err := c.Prepare(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if !s.IsQuery() || s.allText() {
		return s.strings(ctx, args)
	}
	outer, err := c.prepareOver(ctx, "cast(columns(*) as varchar)", sql)
	if err != nil {
		return nil, err
	}
	defer outer.Close()
	return outer.strings(ctx, args)
}

// prepareOver prepares a select list over a query. Errors keep their offsets into the query.
func (c *Conn) prepareOver(ctx context.Context, list, sql string) (*Statement, error) {
	before := "select " + list + " from ("
	return c.prepare(ctx, before+Subquery(sql)+")", len(before))
}

func (c *Conn) syntax(ctx context.Context, sql string) (tree []byte, err error) {
	if err := checkText(sql); err != nil {
		return nil, err
	}
	if c.serialize == nil {
		if c.serialize, err = c.Prepare(ctx, "select json_serialize_sql($1::varchar)"); err != nil {
			return nil, err
		}
	}
	rows, err := c.serialize.strings(ctx, []Arg{{Kind: table.Text, Text: sql}})
	if err != nil {
		return nil, err
	}
	tree = []byte(*rows[0][0])
	if !strings.HasPrefix(*rows[0][0], `{"error":true`) {
		return tree, nil
	}
	var report struct {
		Message  string `json:"error_message"`
		Position string `json:"position"`
	}
	if err := json.Unmarshal(tree, &report); err != nil {
		return nil, err
	}
	return nil, newError("Parser", report.Message, report.Position)
}
