package mysql

import (
	"context"
	"errors"
	"slices"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/connector"
)

const (
	mostIdle = 16
	// A connection that has been idle for longer is tried before it is trusted.
	trustedIdle = time.Second
)

func (d *database) acquire(ctx context.Context) (*conn, error) {
	for {
		d.mu.Lock()
		var c *conn
		// A connection's label cannot be changed.
		if i := slices.IndexFunc(d.idle, func(c *conn) bool { return c.label == connector.Label(ctx) }); i >= 0 {
			c = d.idle[i]
			d.idle = slices.Delete(d.idle, i, i+1)
		}
		closed := d.closed
		d.mu.Unlock()
		switch {
		case closed:
			return nil, errors.New("the connection is closed")
		case c == nil:
			return d.connect(ctx)
		case (time.Since(c.released) < trustedIdle || c.exec(ctx, "DO 0") == nil) && c.goHome(ctx) == nil:
			return c, nil
		}
		c.close()
	}
}

// release undoes the connection's open work, and frees its locks, before it returns.
func (d *database) release(c *conn) {
	if c.dirty && c.reset() != nil || c.broken != nil {
		c.close()
		return
	}
	c.released = time.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.idle = append(d.idle, c); d.closed || len(d.idle) > mostIdle {
		d.idle[0].close()
		d.idle = d.idle[1:]
	}
}

// reset does not wait long for a large rollback: the server finishes that alone.
func (c *conn) reset() error {
	if c.broken != nil {
		return c.broken
	}
	_ = c.socket.SetDeadline(time.Now().Add(patience))
	if err := c.send(proto.COM_RESET_CONNECTION, ""); err != nil {
		return err
	}
	if _, err := c.results(nil); err != nil {
		return err
	}
	return errors.Join(c.setUp(context.Background()), c.socket.SetDeadline(time.Time{}))
}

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
	defer d.mu.Unlock()
	for _, c := range d.idle {
		c.close()
	}
	d.idle, d.closed = nil, true
	return nil
}
