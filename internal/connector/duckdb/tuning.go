package duckdb

import (
	"context"
	"slices"
	"strings"
	"sync"

	"millrace/internal/duck"
	"millrace/internal/hint"
)

// engineWide lists the settings that no connection can have to itself.
var engineWide = []string{"threads", "disabled_optimizers"}

type wideSetting struct {
	engine *duck.Engine
	name   string
}

// overrides holds, for each engine-wide setting in use, the statement that restores it and then those of the tasks at work.
var overrides = struct {
	sync.Mutex
	of map[wideSetting][]*string
}{of: map[wideSetting][]*string{}}

// tuned runs work on c under a task's settings.
func tuned(ctx context.Context, engine *duck.Engine, c *duck.Conn, hints *hint.Set, work func() error) error {
	return hints.Apply(ctx, func(h hint.Hint) (func() error, error) {
		if slices.Contains(engineWide, h.Name) {
			return override(ctx, wideSetting{engine, h.Name}, hints.Statement(h))
		}
		return set(ctx, engine, c, h.Name, hints.Respell(h, "set ", "set session "))
	}, work)
}

// restoring gives the statement that puts a setting back as it is now.
func restoring(ctx context.Context, ask func(context.Context, string) ([][]*string, error), name string) (string, error) {
	rows, err := ask(ctx, "select current_setting("+sqlOf.Literal(name)+")::varchar")
	switch {
	case err != nil:
		return "", err
	case rows[0][0] == nil:
		return "reset " + name, nil
	}
	return "set " + name + " = " + sqlOf.Literal(*rows[0][0]), nil
}

// set tries a setting on another connection first, since a failure would end c's transaction.
func set(ctx context.Context, engine *duck.Engine, c *duck.Conn, name, statement string) (undo func() error, err error) {
	trial, err := engine.Connect()
	if err != nil {
		return nil, err
	}
	defer trial.Close()
	if _, err := trial.Exec(ctx, statement); err != nil {
		return nil, err
	}
	restore, err := restoring(ctx, func(ctx context.Context, sql string) ([][]*string, error) { return c.Strings(ctx, sql) }, name)
	if err == nil {
		_, err = c.Exec(ctx, statement)
	}
	return func() error {
		_, err := c.Exec(context.WithoutCancel(ctx), strings.Replace(restore, "set ", "set session ", 1))
		return err
	}, err
}

// override makes an engine-wide setting. Tasks may end in any order: the latest that is still at work has its way.
func override(ctx context.Context, s wideSetting, statement string) (undo func() error, err error) {
	overrides.Lock()
	defer overrides.Unlock()
	held := overrides.of[s]
	if held == nil {
		restore, err := restoring(ctx, s.engine.Strings, s.name)
		if err != nil {
			return nil, err
		}
		held = []*string{&restore}
	}
	if _, err := s.engine.Exec(ctx, statement); err != nil {
		return nil, err
	}
	overrides.of[s] = append(held, &statement)
	return func() error {
		overrides.Lock()
		defer overrides.Unlock()
		left := slices.DeleteFunc(overrides.of[s], func(other *string) bool { return other == &statement })
		if overrides.of[s] = left; len(left) == 1 {
			delete(overrides.of, s)
		}
		_, err := s.engine.Exec(context.WithoutCancel(ctx), *left[len(left)-1])
		return err
	}, nil
}

// lender lends a connection for some work.
type lender func(context.Context, func(*duck.Conn) error) error

// tuned lends connections under the settings of the task that ctx belongs to.
func (with lender) tuned(ctx context.Context, engine *duck.Engine) lender {
	hints := hint.For(ctx, sqlOf)
	return func(ctx context.Context, work func(*duck.Conn) error) error {
		return with(ctx, func(c *duck.Conn) error { return tuned(ctx, engine, c, hints, func() error { return work(c) }) })
	}
}

// tuned is run under the settings of the task that ctx belongs to.
func (s *session) tuned(ctx context.Context, work func(*duck.Conn) error) error {
	return lender(s.run).tuned(ctx, s.db.engine)(ctx, work)
}

// lend gives work a new connection of the engine.
func (r *engineReader) lend(_ context.Context, work func(*duck.Conn) error) error {
	c, err := r.engine.Connect()
	if err != nil {
		return err
	}
	defer c.Close()
	return work(c)
}

// Ask implements connector.Asker.
func (d *database) Ask(ctx context.Context, sql string) (rows [][]string, err error) {
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	err = tuned(ctx, d.engine, l.Conn, hint.For(ctx, sqlOf), func() error {
		found, err := l.Strings(ctx, sql)
		for _, values := range found {
			row := make([]string, len(values))
			for i, value := range values {
				if value != nil {
					row[i] = *value
				}
			}
			rows = append(rows, row)
		}
		return err
	})
	return rows, err
}
