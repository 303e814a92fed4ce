package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// snapshot is a read transaction. Its queries take turns on one connection.
type snapshot struct {
	conn *conn
	// reusable says that the connection follows the file, and so can serve a later snapshot.
	reusable bool

	mu     sync.RWMutex // held for reading by each part that is being read
	closed atomic.Bool
	// pragmas is held for writing by a query that has hints, and for reading by the others.
	pragmas sync.RWMutex
}

func (d *database) Snapshot(ctx context.Context, _ []table.Name) (connector.Snapshot, error) {
	s, err := d.snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *database) snapshot(ctx context.Context) (s *snapshot, err error) {
	err = d.await(ctx, reading, writing, func() error {
		s, err = d.trySnapshot(ctx)
		return err
	})
	if err != nil {
		return nil, d.cannotOpen(err)
	}
	holders.Store(s.conn, reading)
	return s, nil
}

func (d *database) trySnapshot(ctx context.Context) (*snapshot, error) {
	defer d.steady()()
	select {
	case c := <-d.spare:
		if !c.moved() && c.beginReading(ctx) == nil {
			return &snapshot{conn: c, reusable: true}, nil
		}
		c.close()
	default:
	}
	start := func(parameters string) (*conn, error) {
		c, err := d.connect(parameters)
		if err != nil {
			return nil, err
		}
		return c, c.beginReading(ctx)
	}
	if d.config.Write && d.missing() {
		c, err := start("mode=memory")
		return &snapshot{conn: c}, err
	}
	// Only a connection that may write can undo a killed writer's work. SQLite settles for less where it must.
	c, err := start("mode=rw")
	if !hasCode(err, codeCantOpen, codeReadOnly) || d.hasJournal() {
		return &snapshot{conn: c, reusable: true}, err
	}
	// A file in WAL mode cannot be locked in a read-only folder. With no log beside it, it is whole.
	state, statErr := os.Stat(d.path)
	if statErr != nil {
		return nil, statErr
	}
	if c, err = start("mode=ro&immutable=1"); err != nil {
		return nil, err
	}
	c.unlocked = state
	return &snapshot{conn: c}, nil
}

func (d *database) hasJournal() bool {
	for _, suffix := range []string{"-wal", "-journal"} {
		if info, err := os.Stat(d.path + suffix); !errors.Is(err, fs.ErrNotExist) && (err != nil || info.Size() > 0) {
			return true
		}
	}
	return false
}

// beginReading fixes the state, which only a first read does. It closes the connection if it fails.
func (c *conn) beginReading(ctx context.Context) error {
	err := c.exec(ctx, "pragma query_only = on", "begin", "select 1 from sqlite_schema limit 1")
	if err != nil {
		c.close()
	}
	return err
}

// unchanged checks that nobody wrote to a file that was read without locks.
func (c *conn) unchanged() error {
	if c.unlocked == nil {
		return nil
	}
	now, err := os.Stat(c.db.path)
	if err == nil && (!now.ModTime().Equal(c.unlocked.ModTime()) || now.Size() != c.unlocked.Size()) {
		return fmt.Errorf("%s changed while it was read, and cannot be locked in a read-only folder", c.db.path)
	}
	return err
}

// use runs work unless the snapshot is closed, after which its connection may belong to another.
func (s *snapshot) use(work func() error) error {
	if !s.mu.TryRLock() {
		return errClosed
	}
	defer s.mu.RUnlock()
	if s.closed.Load() {
		return errClosed
	}
	return work()
}

func (s *snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	return s.conn.read(ctx, q, s.tuned(ctx))
}

func (s *snapshot) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	if !s.mu.TryLock() {
		s.conn.close() // the parts that are being read fail at their next fetch
		return nil
	}
	defer s.mu.Unlock()
	holders.Delete(s.conn)
	if s.reusable && s.conn.exec(context.Background(), "rollback") == nil {
		select {
		case s.conn.db.spare <- s.conn:
			return nil
		default:
		}
	}
	s.conn.close()
	return nil
}
