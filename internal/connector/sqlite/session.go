package sqlite

import (
	"context"
	"errors"
	"fmt"

	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// session is a write transaction, of which a file has one at a time.
type session struct {
	conn      *conn
	integrity integrity
	// created says that the file was missing, and must go again unless something is committed.
	created bool
}

func (d *database) Begin(ctx context.Context) (connector.Session, error) {
	s, err := d.begin(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *database) begin(ctx context.Context) (*session, error) {
	if !d.config.Write {
		return nil, fmt.Errorf("%s is open for reading only", d.path)
	}
	s := &session{}
	err := d.await(ctx, writing, writing, func() (err error) {
		defer d.steady()()
		s.created = s.created || d.missing()
		if s.conn, err = d.connect("mode=rwc"); err != nil {
			return err
		}
		err = s.conn.exec(ctx, "pragma foreign_keys = off", "pragma synchronous = full", "pragma cache_size = -32768", "begin immediate")
		if err == nil && s.conn.moved() {
			err = &libraryError{codeBusy, "the file was removed by the session that had created it"}
		}
		if err != nil {
			s.conn.close()
		}
		return err
	})
	if err != nil {
		if s.created {
			_ = d.removeIfEmpty()
		}
		return nil, d.cannotOpen(err)
	}
	s.conn.guard()
	s.integrity = integrity{conn: s.conn, seen: map[write]bool{}, before: map[string][]brokenKey{}}
	holders.Store(s.conn, writing)
	return s, nil
}

// use runs work if the transaction is still open. SQLite ends it after some errors, and after an interrupted write.
func (s *session) use(work func() error) error {
	if !s.conn.inTransaction() {
		return connector.ErrAborted
	}
	err := work()
	if s.conn.inTransaction() || errors.Is(err, connector.ErrAborted) {
		return err
	}
	if err == nil || err.Error() == "constraint failed" { // all that SQLite says of a refused commit
		err = errors.New("a statement may not end the transaction that it runs in")
	}
	return fmt.Errorf("%w; %w", err, connector.ErrAborted)
}

// Lock has nothing to do: the session holds the whole file, and SQLite undoes a killed one's work.
func (s *session) Lock(ctx context.Context, _ table.Name) error { return s.use(ctx.Err) }

func (s *session) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	t, err := s.conn.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	t.ReferencedBy, err = s.conn.referencesTo(ctx, t)
	return t, err
}

func (s *session) HasRows(ctx context.Context, t *table.Table) (bool, error) {
	rows, err := s.conn.query(ctx, "select 1 from "+dialect.SQLite.Table(t.Name)+" limit 1", nil)
	return len(rows) > 0, err
}

func (s *session) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	return s.conn.read(ctx, q, s.tuned(ctx))
}

// prepare readies one statement that may write.
func (s *session) prepare(ctx context.Context, sql string) (*statement, error) {
	st, err := s.conn.prepare(ctx, sql)
	if err != nil {
		return nil, err
	}
	if err := s.integrity.watch(ctx); err != nil {
		st.close()
		return nil, err
	}
	return st, nil
}

func (s *session) Exec(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	return s.script(ctx, sql, args, s.tuned(ctx))
}

// script runs each statement of sql inside around, which may try it again.
func (s *session) script(ctx context.Context, sql string, args []connector.Arg, around func(step func() error) error) (changed int64, err error) {
	cells, err := appendArgs(nil, args)
	for sql != "" && err == nil {
		err = around(func() (err error) {
			var st *statement
			var rest string
			if len(args) > 0 {
				st, err = s.conn.prepare(ctx, sql)
			} else {
				st, rest, err = s.conn.prepareFirst(ctx, sql)
			}
			var p progress
			if st != nil {
				defer st.close()
				if err = errors.Join(st.takes(cells), s.integrity.watch(ctx)); err == nil {
					p, err = st.run(ctx, cells, 1)
				}
			}
			if err == nil {
				changed, sql = changed+p.changed, rest
			}
			return err
		})
	}
	return changed, err
}

func (s *session) ExecEach(ctx context.Context, sql string, lists [][]connector.Arg) (changed int64, done int, err error) {
	err = s.tuned(ctx)(func() error {
		st, err := s.prepare(ctx, sql)
		if err != nil {
			return err
		}
		defer st.close()
		var cells []byte
		for done < len(lists) {
			// The lists before a bad one still run, so that done points at it.
			var bad error
			ready := 0
			for cells = cells[:0]; done+ready < len(lists) && len(cells) < chunkBytes; ready++ {
				start := len(cells)
				if cells, bad = appendArgs(cells, lists[done+ready]); bad == nil {
					bad = st.takes(cells[start:])
				}
				if bad != nil {
					break
				}
			}
			p, err := st.run(ctx, cells, ready)
			changed, done = changed+p.changed, done+p.done
			if err != nil {
				return err
			}
			if bad != nil {
				return bad
			}
		}
		return nil
	})
	return changed, done, err
}

func (s *session) Try(ctx context.Context, work func() error) error {
	return s.use(func() error {
		if err := s.conn.exec(ctx, "savepoint millrace_try"); err != nil {
			return err
		}
		err, end := work(), []string{"rollback to millrace_try", "release millrace_try"}
		if !s.conn.inTransaction() {
			return err
		}
		if err == nil {
			end = end[1:]
		}
		if endErr := s.conn.exec(context.WithoutCancel(ctx), end...); endErr != nil {
			s.conn.close()
			return errors.Join(err, endErr)
		}
		return err
	})
}

func (s *session) Commit(ctx context.Context) error {
	if err := s.use(func() error { return s.integrity.check(ctx) }); err != nil {
		return err
	}
	s.conn.unguard()
	if err := s.conn.db.await(ctx, writing, reading, func() error { return s.conn.exec(ctx, "commit") }); err != nil {
		return errors.Join(err, s.Close()) // a waiting commit keeps new readers out
	}
	s.created = false
	s.conn.close()
	return nil
}

func (s *session) Close() error {
	s.conn.close()
	if !s.created {
		return nil
	}
	s.created = false
	return s.conn.db.removeIfEmpty()
}
