package mysql

import (
	"context"
	"fmt"
	"strings"

	"millrace/internal/hint"
)

// tuned runs work under a task's settings. Work places the comments.
// The settings are the session's, since SET_VAR and SET STATEMENT reach only some statements, and one at a time.
func (c *conn) tuned(ctx context.Context, hints *hint.Set, work func() error) error {
	count := 0
	return hints.Apply(ctx, func(h hint.Hint) (func() error, error) {
		count++
		return c.set(ctx, h.Name, hints.Statement(h), fmt.Sprint("@millrace_hint_", count))
	}, func() error {
		if err := work(); err != nil {
			return err
		}
		return c.heed(ctx, hints)
	})
}

// heed passes on what the server said of a comment as it last ran or prepared a statement. It never refuses one.
func (c *conn) heed(ctx context.Context, hints *hint.Set) error {
	if !hints.Commented() {
		return nil
	}
	warnings, err := c.query(ctx, "SHOW WARNINGS")
	for _, w := range warnings {
		if w[0] != "Note" && strings.Contains(strings.ToLower(w[2]), "hint") {
			hints.Remark(w[2])
		}
	}
	return err
}

// set keeps the value that it replaces in a user variable, which also keeps its type.
func (c *conn) set(ctx context.Context, name, statement, own string) (undo func() error, err error) {
	undo = func() error {
		if err := c.exec(context.WithoutCancel(ctx), "SET SESSION "+name+" = "+own); err != nil {
			return c.fail(err)
		}
		return nil
	}
	if err := c.exec(ctx, "SET "+own+" = @@session."+name+"; "+statement); err != nil {
		return nil, err
	}
	const bent = 1292 // the value was out of range, and another was taken
	if err = c.complaint(ctx, func(code uint16) bool { return code == bent }); err != nil {
		_ = undo() // if this fails, so does the work
	}
	return undo, err
}

// Ask implements connector.Asker.
func (d *database) Ask(ctx context.Context, sql string) ([][]string, error) {
	hints := hint.For(ctx, sqlOf)
	return borrow(ctx, d, func(c *conn) (rows [][]string, err error) {
		err = c.tuned(ctx, hints, func() error {
			rows, err = c.query(ctx, hints.Place(sql))
			return err
		})
		return rows, err
	})
}
