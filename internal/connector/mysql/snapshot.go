package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	proto "github.com/go-mysql-org/go-mysql/mysql"
	"golang.org/x/sync/errgroup"

	"millrace/internal/connector"
	"millrace/internal/table"
)

const (
	// A reader that queues behind DDL, which waits for another reader of the snapshot, is in a deadlock that the server cannot see.
	readOnly     = "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET lock_wait_timeout = 30"
	beginReading = "START TRANSACTION WITH CONSISTENT SNAPSHOT"
	// Only with autocommit off does MariaDB wait for the transactions that have written a table.
	beginLocking = "SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1; LOCK TABLES "
	mostReaders  = 8
	// leastRows and leastBytes bound the smallest range that is worth a connection.
	leastRows, leastBytes = 50_000, 16 << 20
)

// snapshot is a leading transaction, and for large tables some more. A transaction cannot take on
// another's view, so all begin at once, while nobody can write those tables. Only on those do they agree.
type snapshot struct {
	db              *database
	leader, workers chan *conn // idle ones
	shared          []table.Name
	readers         int

	mu     sync.Mutex
	closed chan struct{}
}

func (d *database) Snapshot(ctx context.Context, tables []table.Name) (connector.Snapshot, error) {
	c, err := d.acquire(ctx)
	if err != nil {
		return nil, err
	}
	c.dirty = true
	s := &snapshot{db: d, leader: make(chan *conn, 1), workers: make(chan *conn, mostReaders), readers: 1, closed: make(chan struct{})}
	err = s.begin(ctx, c, tables)
	if s.leader <- c; err == nil {
		return s, nil
	}
	if hasCode(err, proto.ER_NO_SUCH_TABLE, proto.ER_BAD_DB_ERROR) {
		err = fmt.Errorf("%w: %s", connector.ErrNotFound, err.Error())
	}
	return nil, errors.Join(err, s.Close())
}

func (s *snapshot) begin(ctx context.Context, leader *conn, tables []table.Name) error {
	// A table that a transaction has read cannot be altered. One that was altered before that is an error to read.
	var names []table.Name
	var holds, sizes strings.Builder
	for _, name := range tables {
		if name.Schema == "" {
			name.Schema = s.db.schema
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
			fmt.Fprintf(&holds, ";SELECT 1 FROM %s LIMIT 0", sqlOf.Table(name))
			sizes.WriteString(";" + sizeSQL(name))
		}
	}
	rows, err := leader.query(ctx, readOnly+sizes.String())
	if err != nil {
		return err
	}
	if readers := min(max(s.db.readers, min(len(names), 2)), mostReaders, worth(rows)); readers > 1 {
		err := s.share(ctx, leader, names, readers)
		if err == nil {
			return leader.exec(ctx, holds.String()[1:])
		}
		if _, refused := errors.AsType[*serverError](err); !refused {
			return err
		}
		s.db.cfg.Notify(fmt.Sprintf("reading %s on one connection, since more could not share a snapshot: %v", s.db.cfg.Name, err))
	}
	return leader.exec(ctx, beginReading+holds.String())
}

func sizeSQL(name table.Name) string {
	return fmt.Sprintf("SELECT table_rows, data_length FROM information_schema.tables WHERE table_schema = %s AND table_name = %s",
		sqlOf.Literal(name.Schema), sqlOf.Literal(name.Name))
}

// worth counts the readers that tables of these sizes would keep busy.
func worth(sizes [][]string) int {
	var rows, bytes int64
	for _, size := range sizes {
		rows, bytes = rows+number(size[0]), bytes+number(size[1])
	}
	return int(max(rows/leastRows, bytes/leastBytes))
}

// share begins the leader's transaction and the workers', while one more connection holds the writers back.
func (s *snapshot) share(ctx context.Context, leader *conn, names []table.Name, readers int) error {
	others := make([]*conn, readers)
	defer func() {
		for _, c := range others {
			if c != nil {
				s.db.release(c)
			}
		}
	}()
	var group errgroup.Group
	for i := range others {
		group.Go(func() (err error) {
			if others[i], err = s.db.acquire(ctx); err != nil {
				return err
			}
			others[i].dirty = true
			return others[i].exec(ctx, readOnly)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	locks := make([]string, len(names))
	for i, name := range names {
		locks[i] = sqlOf.Table(name) + " READ"
	}
	locker, workers := others[0], others[1:]
	if err := locker.exec(ctx, beginLocking+strings.Join(locks, ", ")); err != nil {
		return err
	}
	for _, c := range append([]*conn{leader}, workers...) {
		if err := c.exec(ctx, beginReading); err != nil {
			return err
		}
	}
	// This also shows that the locks were still held.
	if err := locker.exec(ctx, "UNLOCK TABLES"); err != nil {
		return err
	}
	for _, c := range workers {
		s.workers <- c
	}
	s.shared, s.readers, others = names, readers, others[:1]
	return nil
}

// with waits for a connection from the leader's place or from workers, which may be nil.
func (s *snapshot) with(ctx context.Context, workers chan *conn, work func(*conn) error) error {
	var c *conn
	home := s.leader
	select {
	case c = <-home:
	case c = <-workers:
		home = workers
	case <-s.closed:
		return errors.New("the snapshot is closed")
	case <-ctx.Done():
		return ctx.Err()
	}
	err := work(c)
	if err == nil && !c.inTransaction() || hasCode(err, proto.ER_LOCK_DEADLOCK) {
		err = errors.Join(err, c.fail(errors.New("a statement ended the snapshot")))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
		s.db.release(c)
	default:
		home <- c
	}
	return err
}

func (s *snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if len(q.Args) > 0 {
		return nil, errors.New("a snapshot's query takes no parameters")
	}
	var workers chan *conn
	if q.Table != nil && slices.Contains(s.shared, q.Table.Name) {
		workers = s.workers
	}
	var r *reading
	shares := []string{q.SQL}
	err := s.with(ctx, workers, func(c *conn) (err error) {
		if r, err = c.prepareRead(ctx, q); err == nil && workers != nil && q.Narrow != nil && q.Parallel > 1 {
			shares, err = c.ranges(ctx, q, min(q.Parallel, s.readers))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return r.rows(shares, func(ctx context.Context, work func(*conn) error) error { return s.with(ctx, workers, work) }), nil
}

func (s *snapshot) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case <-s.closed:
	default:
		close(s.closed)
	}
	for {
		select {
		case c := <-s.leader:
			s.db.release(c)
		case c := <-s.workers:
			s.db.release(c)
		default:
			return nil
		}
	}
}
