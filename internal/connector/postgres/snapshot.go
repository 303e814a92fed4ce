package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

const (
	beginReading = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
	// A failed query goes back to this savepoint, so the snapshot and its locks outlive it.
	markReading = "SAVEPOINT reading"
	// A worker that queues behind DDL, which waits for the leader's lock, is in a deadlock that the server cannot see.
	workerTimeout = "SET LOCAL lock_timeout = '10s';"
)

// snapshot is a leading transaction, which holds the locks, and any more that share its view.
// The leader reads too, so a small job needs one connection.
type snapshot struct {
	db     *database
	id     string
	leader *conn
	locked map[table.Name]bool

	mu      sync.Mutex
	workers []*conn // idle ones
	leading bool    // the leader is at work
	closed  bool
}

func (d *database) Snapshot(ctx context.Context, tables []table.Name) (connector.Snapshot, error) {
	c, err := d.acquire(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{db: d, leader: c, locked: map[table.Name]bool{}}
	if err := s.begin(ctx, tables); err != nil {
		d.release(c)
		if hasCode(err, codeNoTable, codeNoSchema) {
			err = fmt.Errorf("%w: %s", connector.ErrNotFound, err.Error())
		}
		return nil, err
	}
	return s, nil
}

// begin locks before its first query fixes the snapshot: a table rewritten after that would read as empty.
func (s *snapshot) begin(ctx context.Context, tables []table.Name) error {
	locks := make([]string, len(tables))
	for i, name := range tables {
		if err := checkNames(name.Schema, name.Name); err != nil {
			return err
		}
		locks[i], s.locked[name] = "LOCK TABLE "+sqlOf.Table(name)+" IN ACCESS SHARE MODE;", true
	}
	err := s.export(ctx, beginReading+strings.Join(locks, ""), "")
	if !hasCode(err, codeWrongObject, codeNoPrivilege) {
		return err
	}
	// LOCK refuses materialized views, foreign tables and grants of single columns. A query locks those, a moment later.
	if err := s.leader.exec(ctx, "ROLLBACK;"+beginReading); err != nil {
		return err
	}
	var late strings.Builder
	for i, name := range tables {
		err := s.leader.exec(ctx, "SAVEPOINT locking;"+locks[i]+"RELEASE locking")
		if hasCode(err, codeWrongObject, codeNoPrivilege) {
			delete(s.locked, name)
			late.WriteString("SELECT FROM " + sqlOf.Table(name) + " LIMIT 0;")
			err = s.leader.exec(ctx, "ROLLBACK TO locking; RELEASE locking")
		}
		if err != nil {
			return err
		}
	}
	return s.export(ctx, "", late.String())
}

func (s *snapshot) export(ctx context.Context, before, after string) error {
	return s.leader.do(ctx, func() error {
		results, err := s.leader.pg.Exec(watched, before+"SELECT pg_export_snapshot();"+after+markReading).ReadAll()
		for _, result := range results {
			if len(result.Rows) > 0 {
				s.id = string(result.Rows[0][0])
			}
		}
		return err
	})
}

// take gives a connection that sees the snapshot, without waiting for one.
func (s *snapshot) take(ctx context.Context) (*conn, error) {
	s.mu.Lock()
	c, closed := s.leader, s.closed
	if s.leading {
		c = pop(&s.workers)
	}
	s.leading = true
	s.mu.Unlock()
	if closed {
		return nil, errors.New("the snapshot is closed")
	}
	if c != nil {
		return c, nil
	}
	c, err := s.db.acquire(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.exec(ctx, beginReading+"SET TRANSACTION SNAPSHOT "+sqlOf.Literal(s.id)+";"+workerTimeout+markReading); err != nil {
		s.db.release(c)
		return nil, err
	}
	return c, nil
}

func (s *snapshot) with(ctx context.Context, work func(*conn) error) error {
	c, err := s.take(ctx)
	if err != nil {
		return err
	}
	if err = work(c); err != nil && c.undo("ROLLBACK TO reading") != nil {
		c.close()
	}
	s.mu.Lock()
	keep := !s.closed && (c == s.leader || !c.pg.IsClosed())
	if keep && c == s.leader {
		s.leading = false
	} else if keep {
		s.workers = append(s.workers, c)
	}
	s.mu.Unlock()
	if !keep {
		s.db.release(c)
	}
	if hasCode(err, codeLockTimeout) {
		return diag.Failf(diag.Pos{}, "%w", err).Hintf("another session is changing the table's definition: run again when it is done")
	}
	return err
}

func (s *snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if len(q.Args) > 0 {
		return nil, errors.New("a snapshot's query takes no parameters")
	}
	var r *reading
	var shares []string
	err := s.with(ctx, func(c *conn) (err error) {
		if r, err = c.prepareRead(ctx, q); err == nil {
			shares, err = c.split(ctx, q)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	safe := q.Table != nil && !q.Table.View && s.locked[q.Table.Name]
	return r.rows(q.SQL, shares, func(ctx context.Context, query string, params parameters, emit emitTuples) error {
		return s.with(ctx, func(c *conn) error {
			if err := c.stream(ctx, r.hints, query, params, emit); err != nil || safe {
				return err
			}
			return c.checkRewrites(ctx)
		})
	}), nil
}

// The locks say which tables were read. pg_class is seen as of the snapshot, and the functions see the present.
const rewrittenSQL = `SELECT l.relation::regclass FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation
WHERE l.pid = pg_backend_pid() AND l.relation >= 16384 AND c.relfilenode IS DISTINCT FROM pg_relation_filenode(l.relation)
	AND pg_relation_filenode(l.relation) IS NOT NULL
	AND (pg_identify_object('pg_catalog.pg_class'::regclass, l.relation, 0)).type IN ('table', 'materialized view') LIMIT 1`

// checkRewrites fails if a table that was not locked in time has lost the rows that the snapshot should see.
func (c *conn) checkRewrites(ctx context.Context) error {
	rows, err := c.query(ctx, rewrittenSQL)
	if err != nil || len(rows) == 0 {
		return err
	}
	return diag.Failf(diag.Pos{}, "table %s was created, truncated or rewritten after the reading began", rows[0][0]).Hintf("run again")
}

func (s *snapshot) Close() error {
	s.mu.Lock()
	idle := s.workers
	if !s.leading {
		idle = append(idle, s.leader)
	}
	s.workers, s.leading, s.closed = nil, true, true
	s.mu.Unlock()
	for _, c := range idle {
		s.db.release(c)
	}
	return nil
}
