package sqlite

import (
	"context"
	"fmt"
	"time"

	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/hint"
)

// tuned runs work under the pragmas of the task that ctx belongs to.
func (c *conn) tuned(ctx context.Context, work func() error) error {
	hints := hint.For(ctx, dialect.SQLite)
	return hints.Apply(ctx, func(h hint.Hint) (func() error, error) {
		own, err := c.query(ctx, "pragma "+h.Name, nil)
		if err != nil {
			return nil, err
		}
		if len(own) == 0 {
			return nil, fmt.Errorf("this database has no %s", h.Name)
		}
		return func() error {
			return c.exec(context.WithoutCancel(ctx), fmt.Sprintf("pragma %s = %d", h.Name, own[0][0].integer()))
		}, c.exec(ctx, hints.Statement(h))
	}, work)
}

// tuned is use under a task's pragmas.
func (s *session) tuned(ctx context.Context) func(work func() error) error {
	return func(work func() error) error { return s.use(func() error { return s.conn.tuned(ctx, work) }) }
}

// tuned is use under a task's pragmas. They hold for the whole connection, so a query that has any runs alone.
func (s *snapshot) tuned(ctx context.Context) func(work func() error) error {
	turn := s.pragmas.RLocker()
	if len(hint.For(ctx, dialect.SQLite).Settings()) > 0 {
		turn = &s.pragmas
	}
	return func(work func() error) error {
		turn.Lock()
		defer turn.Unlock()
		return s.use(func() error { return s.conn.tuned(ctx, work) })
	}
}

// Ask implements connector.Asker.
func (d *database) Ask(ctx context.Context, sql string) (rows [][]string, err error) {
	s, err := d.trySnapshot(ctx)
	for ; hasCode(err, codeBusy); s, err = d.trySnapshot(ctx) {
		if ours, _ := d.held(writing); ours {
			return nil, connector.ErrWriting
		}
		time.Sleep(5 * time.Millisecond)
	}
	if err != nil {
		return nil, d.cannotOpen(err)
	}
	defer s.Close()
	err = s.conn.tuned(ctx, func() error {
		found, err := s.conn.query(ctx, sql, nil)
		for _, cells := range found {
			row := make([]string, len(cells))
			for i, c := range cells {
				if c.class() != classNull {
					row[i] = string(c.spell(nil))
				}
			}
			rows = append(rows, row)
		}
		return err
	})
	return rows, err
}
