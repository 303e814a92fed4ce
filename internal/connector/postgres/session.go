package postgres

import (
	"context"
	"errors"
	"fmt"

	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

type session struct {
	db *database
	// c is nil once the session has ended.
	c *conn
	// depth counts the savepoints of Try that are open.
	depth int
	// unfreezable says that savepoints have been used in a way that may make COPY refuse FREEZE.
	unfreezable bool
	// spoilt is a failure that the server does not know of, and that forbids a commit.
	spoilt error
}

var (
	errEnded   = errors.New("the session has ended")
	errEscaped = errors.New("the statement ended the transaction that it was part of: take out COMMIT and ROLLBACK")
)

func (d *database) Begin(ctx context.Context) (connector.Session, error) {
	c, err := d.acquire(ctx)
	if err != nil {
		return nil, err
	}
	// At a higher level, a session that has waited for a lock would not see the holder's work.
	if err := c.exec(ctx, "BEGIN ISOLATION LEVEL READ COMMITTED"); err != nil {
		d.release(c)
		return nil, err
	}
	c.dirty = true
	return &session{db: d, c: c}, nil
}

// usable keeps work from running outside the transaction, or on top of a failure.
func (s *session) usable() error {
	if s.c == nil {
		return errEnded
	}
	return s.spoilt
}

// settle notes what users' SQL did to the transaction.
func (s *session) settle(err error) error {
	if _, cut := errors.AsType[*longNameError](err); cut {
		s.spoilt = err
	}
	if !s.c.pg.IsClosed() && s.c.pg.TxStatus() == txNone {
		s.spoilt = errEscaped
		return errors.Join(err, errEscaped)
	}
	return err
}

func (s *session) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	t, err := s.c.table(ctx, name, writerSQL)
	if err == nil && len(t.ReferencedBy) > 0 {
		t.Truncatable = false
	}
	return t, err
}

func (s *session) HasRows(ctx context.Context, t *table.Table) (found bool, err error) {
	if err := s.usable(); err != nil {
		return false, err
	}
	err = s.c.do(ctx, func() error {
		tag, err := s.c.pg.ExecParams(watched, "SELECT FROM "+sqlOf.Table(t.Name)+" LIMIT 1", nil, nil, nil, nil).Close()
		found = tag.RowsAffected() > 0
		return err
	})
	return found, err
}

func (s *session) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	r, err := s.c.prepareRead(ctx, q)
	if err != nil {
		return nil, err
	}
	// Stopping early cancels the query, which must not take the transaction with it.
	return r.rows(q.SQL, []string{q.SQL}, func(ctx context.Context, query string, params parameters, emit emitTuples) error {
		return s.Try(ctx, func() error { return s.c.stream(ctx, r.hints, query, params, emit) })
	}), nil
}

func (s *session) Exec(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	changed, tags, err := s.c.run(ctx, sql, args)
	for _, tag := range tags {
		if tag == "SAVEPOINT" || tag == "TRUNCATE TABLE" && s.depth > 0 {
			s.unfreezable = true
		}
		if tag == "COMMIT" {
			s.spoilt = errEscaped
			return changed, errEscaped
		}
	}
	return changed, s.settle(err)
}

func (s *session) ExecEach(ctx context.Context, sql string, args [][]connector.Arg) (changed int64, done int, err error) {
	if err := s.usable(); err != nil {
		return 0, 0, err
	}
	hints := hint.For(ctx, sqlOf)
	err = s.c.tuned(ctx, hints, func() error {
		changed, done, err = s.c.runEach(ctx, hints.Place(sql), args)
		return err
	})
	return changed, done, s.settle(err)
}

func (s *session) Try(ctx context.Context, work func() error) error {
	if err := s.usable(); err != nil {
		return err
	}
	c := s.c
	if err := c.exec(ctx, "SAVEPOINT millrace_try"); err != nil {
		return err
	}
	s.depth++
	err := work()
	s.depth--
	if s.c == nil {
		return errors.Join(err, errEnded)
	}
	if err == nil && s.spoilt == nil {
		if err = c.exec(ctx, "RELEASE millrace_try"); err == nil {
			return nil
		}
	}
	if err == nil {
		err = s.spoilt
	}
	if c.undo("ROLLBACK TO millrace_try; RELEASE millrace_try") != nil {
		s.spoilt = fmt.Errorf("%w (%w)", err, connector.ErrAborted)
		return s.spoilt
	}
	s.spoilt = nil
	return err
}

func (s *session) Commit(ctx context.Context) error {
	if err := s.usable(); err != nil {
		return err
	}
	defer s.Close()
	// The server would answer COMMIT with a rollback, and no error.
	if s.c.pg.TxStatus() == 'E' {
		return fmt.Errorf("nothing was committed, because a statement failed: %w", connector.ErrAborted)
	}
	return s.c.exec(ctx, "COMMIT")
}

func (s *session) Close() error {
	if s.c != nil {
		s.db.release(s.c)
		s.c = nil
	}
	return nil
}
