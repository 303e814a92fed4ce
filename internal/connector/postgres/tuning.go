package postgres

import (
	"context"
	"fmt"

	"millrace/internal/hint"
)

const hintPlanSQL = `SELECT 1 WHERE pg_catalog.current_setting('pg_hint_plan.enable_hint', true) IS NOT NULL`

// tuned runs work under a task's settings. Work places the comments.
func (c *conn) tuned(ctx context.Context, hints *hint.Set, work func() error) error {
	err := hints.Apply(ctx, func(h hint.Hint) (func() error, error) { return c.set(ctx, hints, h) }, work)
	if err == nil && hints.Commented() && len(hints.Remarks()) == 0 {
		var found [][]string
		if found, err = c.query(ctx, hintPlanSQL); err == nil && len(found) == 0 {
			hints.Remark("the server has not loaded pg_hint_plan")
		}
	}
	return err
}

// set keeps the value that it replaces: SET LOCAL would last for the transaction, and DEFAULT is not the connection's own.
func (c *conn) set(ctx context.Context, hints *hint.Set, h hint.Hint) (undo func() error, err error) {
	name, local := h.Name, c.pg.TxStatus() != txNone
	sql := "SELECT pg_catalog.current_setting(" + sqlOf.Literal(name) + ");"
	if local {
		sql = "SAVEPOINT millrace_hint;" + sql + hints.Statement(h) + "; RELEASE millrace_hint"
	} else {
		sql += hints.Respell(h, "set local", "set")
	}
	var own string
	err = c.do(ctx, func() error {
		results, err := c.pg.Exec(watched, sql).ReadAll()
		for _, result := range results {
			if len(result.Rows) > 0 {
				own = string(result.Rows[0][0])
			}
		}
		return err
	})
	if err != nil && local {
		_ = c.undo("ROLLBACK TO millrace_hint; RELEASE millrace_hint") // if this fails, so does the work
	}
	return func() error {
		if c.pg.TxStatus() == 'E' { // the rollback will do it
			return nil
		}
		return c.undo(fmt.Sprintf("SELECT pg_catalog.set_config(%s, %s, %t)", sqlOf.Literal(name), sqlOf.Literal(own), local))
	}, err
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
