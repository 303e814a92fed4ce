package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/duck"
	"millrace/internal/table"
)

type session struct {
	db    *database
	link  *link
	begun bool
	// broken is the failure that DuckDB answered by ending the transaction.
	broken  error
	locked  map[string]bool
	unlocks []func()
	// last is the latest statement, if it ran.
	last string
}

func (d *database) Begin(ctx context.Context) (connector.Session, error) {
	l, err := d.connect(ctx, d.cfg.Write)
	if err != nil {
		return nil, err
	}
	return &session{db: d, link: l, locked: map[string]bool{}}, nil
}

// run does work in the transaction, which starts as late as it can, so that it sees what a lock's last holder did.
func (s *session) run(ctx context.Context, work func(*duck.Conn) error) error {
	if s.link == nil {
		return errors.New("the session has ended")
	}
	if s.broken != nil {
		return fmt.Errorf("%w: %w", connector.ErrAborted, s.broken)
	}
	if !s.begun {
		if s.broken = s.begin(ctx); s.broken != nil {
			return s.broken
		}
	}
	err := work(s.link.Conn)
	if err != nil && s.link.aborted(ctx) {
		s.broken = err
	}
	return err
}

func (s *session) begin(ctx context.Context) error {
	s.begun = true
	if !s.db.cfg.Write {
		_, err := s.link.Exec(ctx, "begin transaction read only")
		return err
	}
	// Two transactions that both create the schema would conflict.
	if s.link.noSchema {
		if err := s.lock(ctx, "schema "+s.db.schema()); err != nil {
			return err
		}
	}
	if _, err := s.link.Exec(ctx, "begin"); err != nil || !s.link.noSchema {
		return err
	}
	return s.db.createSchema(ctx, s.link)
}

func (s *session) Lock(ctx context.Context, name table.Name) error {
	name.Schema = cmp.Or(name.Schema, s.db.schema())
	if err := s.lock(ctx, "table "+name.String()); err != nil || s.begun || name.Schema == "main" {
		return err
	}
	// The session may go on to create the table's schema.
	found, err := s.link.Strings(ctx, fmt.Sprintf("select schema_name from duckdb_schemas() where database_name = '%s' and lower(schema_name) = lower(%s)",
		s.db.file.Catalog, sqlOf.Literal(name.Schema)))
	if err != nil || len(found) > 0 {
		return err
	}
	return s.lock(ctx, "schema "+name.Schema)
}

func (s *session) lock(ctx context.Context, what string) error {
	key := strings.ToLower(what)
	if s.locked[key] {
		return nil
	}
	unlock, err := s.db.file.Lock(ctx, key, connector.Label(ctx), func(holder string) {
		s.db.cfg.Notify(fmt.Sprintf("waiting for %s, which is writing %s", holder, what))
	})
	if err == nil {
		s.locked[key], s.unlocks = true, append(s.unlocks, unlock)
	}
	return err
}

func (s *session) Describe(ctx context.Context, name table.Name) (t *table.Table, err error) {
	if s.missing(ctx, name) {
		return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	}
	err = s.run(ctx, func(*duck.Conn) error {
		if t, err = s.justMade(ctx, name); t == nil && err == nil {
			t, err = s.db.describe(ctx, s.link, name, true)
		}
		return err
	})
	return t, err
}

func (s *session) HasRows(ctx context.Context, t *table.Table) (has bool, err error) {
	err = s.run(ctx, func(c *duck.Conn) error {
		rows, err := c.Strings(ctx, "select '' from "+s.db.qualified(t.Name)+" limit 1")
		has = len(rows) > 0
		return err
	})
	return has, err
}

func (s *session) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	return read(ctx, q, lender(s.run).tuned(ctx, s.db.engine))
}

func (s *session) Exec(ctx context.Context, sql string, args ...connector.Arg) (changed int64, err error) {
	err = s.tuned(ctx, func(c *duck.Conn) error {
		s.last = ""
		if changed, err = c.Exec(ctx, sql, engineArgs(args)...); err == nil {
			s.last = sql
		}
		return err
	})
	return changed, err
}

func (s *session) ExecEach(ctx context.Context, sql string, args [][]connector.Arg) (changed int64, done int, err error) {
	s.last = ""
	err = s.tuned(ctx, func(c *duck.Conn) error {
		statement, err := c.Prepare(ctx, sql)
		if err != nil {
			return err
		}
		defer statement.Close()
		for ; done < len(args); done++ {
			n, err := statement.Exec(ctx, engineArgs(args[done])...)
			if err != nil {
				return err
			}
			changed += n
		}
		return nil
	})
	return changed, done, err
}

// Try cannot undo part of a transaction: DuckDB has no savepoints.
func (s *session) Try(_ context.Context, work func() error) error {
	err := work()
	if err == nil {
		return nil
	}
	s.broken = cmp.Or(s.broken, err)
	return fmt.Errorf("%w: %w", connector.ErrAborted, err)
}

// Commit refuses a failed transaction, which DuckDB would roll back and call a success.
func (s *session) Commit(ctx context.Context) error {
	err := s.run(ctx, func(c *duck.Conn) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return s.db.file.Commit(func() error {
			_, err := c.Exec(context.WithoutCancel(ctx), "commit")
			return err
		})
	})
	return errors.Join(err, s.Close())
}

func (s *session) Close() error {
	if s.link == nil {
		return nil
	}
	s.link.close()
	for _, unlock := range s.unlocks {
		unlock()
	}
	s.link = nil
	return nil
}
