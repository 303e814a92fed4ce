package postgres

import (
	"context"
	"net"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// feed takes the data of a COPY FROM STDIN from many goroutines.
type feed struct {
	// ctx ends when the COPY has failed or is cancelled.
	ctx  context.Context
	sent func(rows int)

	mu     sync.Mutex
	socket net.Conn
	broken bool
}

// send writes whole rows.
func (f *feed) send(data []byte, rows int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.ctx.Err(); err != nil {
		return err
	}
	for piece := range slices.Chunk(data, chunkSize) {
		if err := f.write('d', piece); err != nil {
			return err
		}
	}
	if rows > 0 {
		f.sent(rows)
	}
	return nil
}

func (f *feed) write(kind byte, body []byte) error {
	message := net.Buffers{be.AppendUint32([]byte{kind}, uint32(4+len(body))), body}
	_, err := message.WriteTo(f.socket)
	f.broken = f.broken || err != nil
	return err
}

// copyIn runs a COPY FROM STDIN whose data fill sends, and counts the rows that the server took.
// The answer is read meanwhile, so that the server's error stops fill and its notices cannot block it.
func (c *conn) copyIn(ctx context.Context, sql string, fill func(context.Context, *feed) error) (rows int64, err error) {
	var fillErr error
	err = c.do(ctx, func() error {
		c.in.loading = true
		defer func() { c.in.loading = false }()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		out := &feed{ctx: ctx, socket: unpaced(c.pg.Conn())}
		if err := out.write('Q', append([]byte(sql), 0)); err != nil {
			c.close()
			return err
		}
		begun, answered := make(chan struct{}), make(chan error, 1)
		go func() { answered <- c.awaitCopy(begun, stop, &rows) }()
		select {
		case err := <-answered:
			return err
		case <-begun:
		}
		err := fill(ctx, out)
		if ctx.Err() == nil && !out.broken {
			fillErr = err
		}
		// After an error of its own, the server ignores either message.
		if err == nil {
			_ = out.write('c', nil)
		} else {
			_ = out.write('f', []byte("the source failed\x00"))
		}
		return <-answered
	})
	if fillErr != nil {
		return 0, fillErr
	}
	return rows, err
}

func (c *conn) awaitCopy(begun chan<- struct{}, failed func(), rows *int64) (failure error) {
	for {
		message, err := c.pg.ReceiveMessage(watched)
		switch message := message.(type) {
		case nil:
			failed()
			return err
		case *pgproto3.CopyInResponse:
			close(begun)
		case *pgproto3.ErrorResponse:
			failure = pgconn.ErrorResponseToPgError(message)
			failed()
		case *pgproto3.CommandComplete:
			*rows = pgconn.NewCommandTag(string(message.CommandTag)).RowsAffected()
		case *pgproto3.ReadyForQuery:
			return failure
		}
	}
}

// unpaced gives the socket itself, which can send a message's header and body in one call.
func unpaced(socket net.Conn) net.Conn {
	if paced, ok := socket.(*pacedConn); ok {
		return paced.Conn
	}
	return socket
}
