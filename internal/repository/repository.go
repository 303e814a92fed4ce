// Package repository keeps the run log, in SQLite or PostgreSQL. Several processes may share one.
package repository

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"millrace/internal/diag"
	"millrace/internal/project"
)

// Errors to test for with errors.Is.
var (
	ErrAbsent   = errors.New("nothing has run yet")
	ErrNotFound = errors.New("no such run")
	ErrRunning  = errors.New("is still running")
	ErrDone     = errors.New("has already finished")
)

// Repository is an open run log. It is safe for concurrent use.
type Repository struct {
	db     *sql.DB
	engine engine
	// place names the repository in messages.
	place string

	mu   sync.Mutex
	open map[*RunLog]bool
}

// engine is what differs between the two databases.
type engine interface {
	// adapt turns the shared SQL into the database's own.
	adapt(query string) string
	// hasVersionQuery asks whether millrace_version exists.
	hasVersionQuery() string
	// prepare readies a database for migrating, and keeps other processes from doing so until release.
	prepare(ctx context.Context) (release func(), err error)
	// begin starts a transaction that excludes all others begun this way.
	begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error)
	// hold takes the lock that shows an attempt to be alive. It lasts until release, and no longer than the process.
	hold(ctx context.Context, s session, a attempt) (release func(), err error)
	held(ctx context.Context, s session, a attempt) (bool, error)
	// forget removes what the lock of a dead attempt left behind.
	forget(a attempt)
}

// Open opens a repository, creating or upgrading it as needed.
func Open(ctx context.Context, at project.Location) (*Repository, error) { return open(ctx, at, true) }

// OpenExisting is Open for commands that must not create a repository. Where there is none it gives ErrAbsent.
func OpenExisting(ctx context.Context, at project.Location) (*Repository, error) {
	return open(ctx, at, false)
}

func open(ctx context.Context, at project.Location, create bool) (*Repository, error) {
	r := &Repository{open: map[*RunLog]bool{}}
	var err error
	switch at.Kind {
	case project.SQLite:
		r.place = at.Path
		r.db, r.engine, err = openSQLite(at.Path, create)
	case project.Postgres:
		r.place = diag.Redact(at.URL)
		r.db, r.engine, err = openPostgres(at.URL)
	default:
		return nil, diag.Usagef(diag.Pos{}, "the repository cannot be a %s location", at.Kind)
	}
	if err == nil {
		if err = r.migrate(ctx, create); err == nil {
			return r, nil
		}
		r.db.Close()
	}
	return nil, r.wrap(err)
}

// Close closes the repository. A run that was not finished is from then on interrupted.
func (r *Repository) Close() error {
	r.mu.Lock()
	logs := slices.Collect(maps.Keys(r.open))
	r.mu.Unlock()
	for _, l := range logs {
		l.close()
	}
	return r.wrap(r.db.Close())
}

// wrap says where a database's error came from.
func (r *Repository) wrap(err error) error {
	_, worded := errors.AsType[*diag.Error](err)
	_, keyTaken := errors.AsType[*KeyTakenError](err)
	if err == nil || worded || keyTaken || errors.Is(err, ErrAbsent) {
		return err
	}
	return fmt.Errorf("repository %s: %w", r.place, err)
}

// session sends the shared SQL over a pool, a connection or a transaction.
type session struct {
	engine engine
	to     interface {
		ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
		QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
		QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
	}
}

func (r *Repository) pool() session { return session{r.engine, r.db} }

func (s session) exec(ctx context.Context, query string, args ...any) error {
	_, err := s.to.ExecContext(ctx, s.engine.adapt(query), args...)
	return err
}

func (s session) row(ctx context.Context, query string, args ...any) *sql.Row {
	return s.to.QueryRowContext(ctx, s.engine.adapt(query), args...)
}

// each calls scan for every row.
func (s session) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.to.QueryContext(ctx, s.engine.adapt(query), args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// exclusivelyOn runs work in a transaction that no other process's overlaps.
func (r *Repository) exclusivelyOn(ctx context.Context, conn *sql.Conn, work func(session) error) error {
	tx, err := r.engine.begin(ctx, conn)
	if err != nil {
		return err
	}
	if err := work(session{r.engine, tx}); err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

func (r *Repository) exclusively(ctx context.Context, work func(session) error) error {
	conn, err := r.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return r.exclusivelyOn(ctx, conn, work)
}
