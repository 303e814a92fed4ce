package postgres

import (
	"context"
	"errors"
	"time"
)

const (
	mostIdle = 8
	// trustedFor is how long an idle connection is taken to be alive without asking.
	trustedFor = time.Second
)

// forget undoes what users' SQL may have left on a connection. DISCARD ALL would drop
// the prepared catalog queries too.
const forget = `CLOSE ALL; SET SESSION AUTHORIZATION DEFAULT; RESET ROLE; RESET ALL; UNLISTEN *; DISCARD TEMP; DISCARD SEQUENCES;
SELECT pg_advisory_unlock_all();`

// acquire gives an idle connection or a new one. It never waits for one, so it cannot deadlock.
func (d *database) acquire(ctx context.Context) (*conn, error) {
	for ctx.Err() == nil {
		d.mu.Lock()
		c, closed := pop(&d.idle), d.closed
		d.mu.Unlock()
		if closed {
			return nil, errors.New("the connection is closed")
		}
		if c == nil {
			return d.connect(ctx)
		}
		if c.refresh(ctx) == nil {
			return c, nil
		}
		c.close()
	}
	return nil, ctx.Err()
}

func pop(conns *[]*conn) *conn {
	n := len(*conns)
	if n == 0 {
		return nil
	}
	c := (*conns)[n-1]
	*conns = (*conns)[:n-1]
	return c
}

// refresh readies an idle connection for its next user.
func (c *conn) refresh(ctx context.Context) error {
	label := applicationName(ctx)
	if !c.dirty && label == c.label && time.Since(c.idleSince) < trustedFor {
		return nil
	}
	sql := "SELECT set_config('application_name', " + sqlOf.Literal(label) + ", false)"
	if c.dirty {
		sql = forget + c.settings + sql
	}
	c.dirty, c.label = false, label
	return c.exec(ctx, sql)
}

// release undoes the connection's open transaction, and keeps it if it is sound and wanted.
func (d *database) release(c *conn) {
	if c.pg.IsClosed() || c.pg.TxStatus() != txNone && c.undo("ROLLBACK") != nil {
		c.close()
		return
	}
	c.idleSince = time.Now()
	d.mu.Lock()
	keep := !d.closed && len(d.idle) < mostIdle
	if keep {
		d.idle = append(d.idle, c)
	}
	d.mu.Unlock()
	if !keep {
		c.close()
	}
}

// borrow lends work a connection that is in no transaction.
func borrow[T any](ctx context.Context, d *database, work func(*conn) (T, error)) (T, error) {
	c, err := d.acquire(ctx)
	if err != nil {
		var none T
		return none, err
	}
	defer d.release(c)
	return work(c)
}

func (d *database) Close() error {
	d.mu.Lock()
	idle := d.idle
	d.idle, d.closed = nil, true
	d.mu.Unlock()
	for _, c := range idle {
		c.close()
	}
	return nil
}
