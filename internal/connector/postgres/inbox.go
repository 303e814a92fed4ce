package postgres

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

const (
	// chunkSize is how many bytes of rows move in one read, write or call.
	chunkSize = 256 << 10
	// frameHeader is a message's type and length.
	frameHeader = 5
)

var be = binary.BigEndian

// inbox buffers what the server sends. It never gives pgconn a byte past the message that
// pgconn is reading, so between messages rows can be taken straight from the buffer.
type inbox struct {
	r    io.Reader
	room []byte
	data []byte // the part of room, or of a larger buffer, that is not yet taken
	left int    // bytes of the message that pgconn is reading
	// loading says that the server may ask for COPY data. At other times none would ever come.
	loading bool
	// refusal is why the inbox ended the connection, which pgconn does not pass on.
	refusal error
}

func newInbox(r io.Reader) *inbox {
	room := make([]byte, chunkSize)
	return &inbox{r: r, room: room, data: room[:0]}
}

// need waits until data holds n bytes.
func (in *inbox) need(n int) error {
	if len(in.data) >= n {
		return nil
	}
	if n > len(in.room) {
		in.room = make([]byte, n+n/8)
	}
	held := copy(in.room, in.data)
	got, err := io.ReadAtLeast(in.r, in.room[held:], n-held)
	in.data = in.room[:held+got]
	return err
}

// peek gives the type and the whole size of the next message.
func (in *inbox) peek() (kind byte, size int, err error) {
	if err := in.need(frameHeader); err != nil {
		return 0, 0, err
	}
	return in.data[0], 1 + int(be.Uint32(in.data[1:])), nil
}

func (in *inbox) Read(p []byte) (int, error) {
	if in.left == 0 {
		kind, size, err := in.peek()
		if err != nil {
			return 0, err
		}
		if kind == 'G' && !in.loading {
			in.refusal = errors.New("COPY FROM STDIN cannot be run as a statement")
			return 0, in.refusal
		}
		in.left = size
	}
	if err := in.need(1); err != nil {
		return 0, err
	}
	n := copy(p, in.data[:min(in.left, len(in.data))])
	in.data, in.left = in.data[n:], in.left-n
	return n, nil
}

// pacedConn lets a large result gather in the socket. The server writes 8 kB at a time,
// and waking up for each write costs both sides more than the bytes do.
type pacedConn struct {
	net.Conn
	streaming *atomic.Bool
	drained   atomic.Bool
}

func (p *pacedConn) Read(buf []byte) (int, error) {
	if p.drained.Load() && p.streaming.Load() {
		time.Sleep(time.Millisecond)
	}
	n, err := p.Conn.Read(buf)
	p.drained.Store(n < min(len(buf), chunkSize/4))
	return n, err
}
