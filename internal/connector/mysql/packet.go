package mysql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

const (
	readBuffer = 256 << 10
	headerSize = 4
)

var errMalformed = errors.New("the server's answer is malformed")

// serverError is the server's refusal of a command. The connection outlives it.
type serverError struct {
	code    uint16
	message string
}

func (e *serverError) Error() string { return fmt.Sprintf("%s (error %d)", e.message, e.code) }

func hasCode(err error, codes ...uint16) bool {
	refusal, ok := errors.AsType[*serverError](err)
	return ok && slices.Contains(codes, refusal.code)
}

// fail gives up a connection whose place in the protocol is lost.
func (c *conn) fail(err error) error {
	if c.broken == nil {
		c.broken = fmt.Errorf("connection %q was lost: %w", c.db.cfg.Name, err)
		_ = c.socket.Close()
	}
	return c.broken
}

// receive gives the next packet, which is valid until the next call. An error packet is an error.
func (c *conn) receive() ([]byte, error) {
	var packet []byte
	for more := true; more; {
		header, err := c.in.Peek(headerSize)
		if err != nil {
			return nil, c.fail(err)
		}
		size := int(binary.LittleEndian.Uint32(header)) & proto.MaxPayloadLen
		c.sequence, more = header[3]+1, size == proto.MaxPayloadLen
		if packet == nil && headerSize+size <= readBuffer {
			if packet, err = c.in.Peek(headerSize + size); err != nil {
				return nil, c.fail(err)
			}
			_, _ = c.in.Discard(len(packet))
			packet = packet[headerSize:]
			break
		}
		_, _ = c.in.Discard(headerSize)
		had := len(packet)
		c.large = slices.Grow(c.large[:had], size)[:had+size]
		if _, err := io.ReadFull(c.in, c.large[had:]); err != nil {
			return nil, c.fail(err)
		}
		packet = c.large
	}
	if len(packet) == 0 {
		return nil, c.fail(errMalformed)
	}
	if packet[0] == proto.ERR_HEADER {
		r := cursor{rest: packet[1:]}
		code := r.uint16()
		r.take(len("#STATE"))
		return nil, &serverError{code, string(r.rest)}
	}
	return packet, nil
}

// write sends the next packet of the present command.
func (c *conn) write(payload []byte) error {
	for more := true; more; c.sequence++ {
		size := min(len(payload), proto.MaxPayloadLen)
		c.out = append(binary.LittleEndian.AppendUint32(c.out[:0], uint32(size)|uint32(c.sequence)<<24), payload[:size]...)
		if _, err := c.socket.Write(c.out); err != nil {
			return c.fail(err)
		}
		payload, more = payload[size:], size == proto.MaxPayloadLen
	}
	return nil
}

// send starts a command.
func (c *conn) send(command byte, body string) error {
	if c.maxPacket > 0 && len(body) >= c.maxPacket-1 {
		return fmt.Errorf("a statement of %d bytes is more than the server takes: raise its max_allowed_packet from %d", len(body), c.maxPacket)
	}
	c.sequence = 0
	return c.write(append([]byte{command}, body...))
}

// cursor takes a packet apart. Past the end it gives zeros, and notes that.
type cursor struct {
	rest  []byte
	short bool
}

func (r *cursor) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.rest, r.short = nil, true
		return make([]byte, 8)
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *cursor) uint16() uint16 { return binary.LittleEndian.Uint16(r.take(2)) }
func (r *cursor) uint32() uint32 { return binary.LittleEndian.Uint32(r.take(4)) }

// count reads an integer of variable length.
func (r *cursor) count() int {
	switch first := r.take(1)[0]; first {
	case 0xfb: // NULL
		return 0
	case 0xfc:
		return int(r.uint16())
	case 0xfd:
		return int(r.uint16()) | int(r.take(1)[0])<<16
	case 0xfe:
		return int(binary.LittleEndian.Uint64(r.take(8)))
	default:
		return int(first)
	}
}

func (r *cursor) text() string { return string(r.take(r.count())) }
