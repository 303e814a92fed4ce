package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// session has autocommit off, so the work after a statement that commits, as DDL does, is a transaction again.
type session struct {
	db *database
	// c is nil once the session has ended.
	c *conn
	// depth counts the savepoints of Try that are open.
	depth int
	// spoilt is a failure that forbids a commit. The server would go on, with part of the work or none.
	spoilt error
}

var errEnded = errors.New("the session has ended")

func (d *database) Begin(ctx context.Context) (connector.Session, error) {
	c, err := d.acquire(ctx)
	if err != nil {
		return nil, err
	}
	c.dirty = true
	// At a higher level, a session that has waited for a lock would not see the holder's work.
	if err := c.exec(ctx, "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED; SET autocommit = 0"); err != nil {
		d.release(c)
		return nil, err
	}
	return &session{db: d, c: c}, nil
}

func (s *session) usable() error {
	if s.c == nil {
		return errEnded
	}
	if s.spoilt != nil {
		return fmt.Errorf("%w: %s", connector.ErrAborted, s.spoilt.Error())
	}
	return nil
}

// change runs work that may change rows.
func (s *session) change(work func() error) error {
	if err := s.usable(); err != nil {
		return err
	}
	s.spoilt = work()
	return s.spoilt
}

// Describe refuses a table without transactions, before a module can clear it.
func (s *session) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	t, err := s.c.table(ctx, name)
	if err != nil {
		return nil, err
	}
	if t.View {
		return &t.Table, nil
	}
	if !t.transactional {
		return nil, diag.Failf(diag.Pos{}, "table %s uses the %s engine, which cannot undo a failed load", t.Name, t.engine).
			Hintf("convert it: alter table %s engine = InnoDB", sqlOf.Table(t.Name))
	}
	t.ReferencedBy, err = s.c.references(ctx, t.Name)
	return &t.Table, err
}

func (s *session) HasRows(ctx context.Context, t *table.Table) (bool, error) {
	if err := s.usable(); err != nil {
		return false, err
	}
	rows, err := s.c.query(ctx, "SELECT 1 FROM "+sqlOf.Table(t.Name)+" LIMIT 1")
	return len(rows) > 0, err
}

func (s *session) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	r, err := s.c.prepareRead(ctx, q)
	if err != nil {
		return nil, err
	}
	return r.rows([]string{q.SQL}, func(ctx context.Context, work func(*conn) error) error {
		return s.Try(ctx, func() error { return work(s.c) })
	}), nil
}

func (s *session) Exec(ctx context.Context, sql string, args ...connector.Arg) (changed int64, err error) {
	err = s.change(func() error {
		changed, err = s.c.run(ctx, sql, args)
		return err
	})
	return changed, err
}

func (s *session) ExecEach(ctx context.Context, sql string, args [][]connector.Arg) (changed int64, done int, err error) {
	err = s.change(func() error {
		hints := hint.For(ctx, sqlOf)
		return s.c.tuned(ctx, hints, func() error {
			changed, done, err = s.c.runEach(ctx, hints.Place(sql), args)
			return err
		})
	})
	return changed, done, err
}

// Try releases no savepoint: the next of the same name replaces it, and DDL may have dropped it.
func (s *session) Try(ctx context.Context, work func() error) error {
	if err := s.usable(); err != nil {
		return err
	}
	savepoint := fmt.Sprint("SAVEPOINT millrace_", s.depth)
	if err := s.c.exec(ctx, savepoint); err != nil {
		return err
	}
	s.depth++
	err := work()
	s.depth--
	if s.c == nil {
		return errors.Join(err, errEnded)
	}
	if err = cmp.Or(err, s.spoilt); err == nil {
		return nil
	}
	if s.c.exec(context.WithoutCancel(ctx), "ROLLBACK TO "+savepoint) != nil {
		s.spoilt = err
		return fmt.Errorf("%w (%w)", err, connector.ErrAborted)
	}
	s.spoilt = nil
	return err
}

func (s *session) Commit(ctx context.Context) error {
	if err := cmp.Or(s.usable(), ctx.Err()); err != nil {
		return err
	}
	defer s.Close()
	// A commit that has been sent is seen through, so that the answer is the truth.
	return s.c.exec(context.WithoutCancel(ctx), "COMMIT")
}

func (s *session) Close() error {
	if s.c != nil {
		s.db.release(s.c)
		s.c = nil
	}
	return nil
}
