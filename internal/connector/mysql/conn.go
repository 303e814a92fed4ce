package mysql

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	proto "github.com/go-mysql-org/go-mysql/mysql"
)

// patience is how long a cancelled command has to end before its connection is dropped.
const patience = 5 * time.Second

// conn is one connection to the server, used by one goroutine at a time.
type conn struct {
	db        *database
	id        uint32
	label     string
	maria     bool
	version   int
	maxPacket int

	socket     net.Conn
	in         *bufio.Reader
	out, large []byte
	sequence   uint8
	// status and warnings are as of the last result.
	status, warnings uint16

	broken error
	// dirty says that settings, locks or a transaction may be left.
	dirty bool
	// homeless says that the default schema does not exist yet.
	homeless bool
	released time.Time
}

func (c *conn) close() {
	if c.broken == nil {
		_ = c.send(proto.COM_QUIT, "")
		_ = c.fail(net.ErrClosed)
	}
}

func (c *conn) inTransaction() bool { return c.status&proto.SERVER_STATUS_IN_TRANS != 0 }

// do runs commands, and has the server stop them if ctx ends. The transaction outlives that.
func (c *conn) do(ctx context.Context, work func() error) error {
	if err := errors.Join(ctx.Err(), c.broken); err != nil {
		return err
	}
	done, killed := make(chan struct{}), make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(killed)
		c.kill(done)
	})
	err := work()
	if stop() {
		return err
	}
	close(done)
	<-killed
	_ = c.socket.SetDeadline(time.Time{})
	// A function that is killed may just give NULL, so no result is trusted.
	return ctx.Err()
}

// kill goes on until done, since a kill that arrives before its statement is lost.
func (c *conn) kill(done <-chan struct{}) {
	deadline := time.Now().Add(patience)
	_ = c.socket.SetDeadline(deadline)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	other, err := c.db.logIn(ctx)
	if err != nil {
		return
	}
	defer other.close()
	_ = other.socket.SetDeadline(deadline)
	for other.exec(context.Background(), fmt.Sprint("KILL QUERY ", c.id)) == nil {
		select {
		case <-done:
			return
		case <-time.After(100 * time.Millisecond):
		}
	}
}

// field describes a column of a result.
type field struct {
	name           string
	kind, decimals byte
	length         int
	flags          uint16
	binary         bool
}

func (f field) unsigned() bool { return f.flags&proto.UNSIGNED_FLAG != 0 }

// fields reads n descriptions, and the mark at their end.
func (c *conn) fields(n int) ([]field, error) {
	var fields []field
	for n > 0 {
		packet, err := c.receive()
		if err != nil || len(fields) == n {
			return fields, err
		}
		const binaryCharset = 63
		r := cursor{rest: packet}
		for range 4 {
			r.take(r.count())
		}
		f := field{name: r.text()}
		r.take(r.count() + 1)
		f.binary, f.length, f.kind = r.uint16() == binaryCharset, int(r.uint32()), r.take(1)[0]
		f.flags, f.decimals = r.uint16(), r.take(1)[0]
		if fields = append(fields, f); r.short {
			return nil, c.fail(errMalformed)
		}
	}
	return nil, nil
}

var errLocalFile = errors.New("the statement asks for a file on this machine, which Millrace never sends: load the file with a mapping")

// results reads all the answers to a command, and counts the rows that it changed.
// For each that has rows, open gives the function that takes them. Without open they are dropped.
func (c *conn) results(open func([]field) func(row []byte)) (changed int64, err error) {
	for {
		packet, err := c.receive()
		if err != nil {
			return changed, err
		}
		r := cursor{rest: packet}
		switch packet[0] {
		case proto.OK_HEADER:
			r.take(1)
			changed += int64(r.count())
			r.count()
			c.status, c.warnings = r.uint16(), r.uint16()
		case proto.LocalInFile_HEADER:
			// To answer with no data would let the statements after it run.
			_ = c.fail(errLocalFile)
			return changed, errLocalFile
		default:
			if err := c.rows(r.count(), open); err != nil {
				return changed, err
			}
		}
		if c.status&proto.SERVER_MORE_RESULTS_EXISTS == 0 {
			return changed, nil
		}
	}
}

func (c *conn) rows(columns int, open func([]field) func(row []byte)) error {
	fields, err := c.fields(columns)
	if err != nil {
		return err
	}
	take := func([]byte) {}
	if open != nil {
		take = open(fields)
	}
	for {
		packet, err := c.receive()
		if err != nil {
			return err
		}
		if packet[0] == proto.EOF_HEADER && len(packet) < 9 {
			r := cursor{rest: packet[1:]}
			c.warnings, c.status = r.uint16(), r.uint16()
			return nil
		}
		take(packet)
	}
}

// script runs statements that have no parameters.
func (c *conn) script(ctx context.Context, sql string, open func([]field) func(row []byte)) (changed int64, err error) {
	err = c.do(ctx, func() error {
		if err = c.send(proto.COM_QUERY, sql); err == nil {
			changed, err = c.results(open)
		}
		return err
	})
	return changed, err
}

func (c *conn) exec(ctx context.Context, sql string) error {
	_, err := c.script(ctx, sql, nil)
	return err
}

// query gives the rows of all the statements in sql, with NULL as empty text.
func (c *conn) query(ctx context.Context, sql string) (rows [][]string, err error) {
	_, err = c.script(ctx, sql, func(fields []field) func([]byte) {
		return func(packet []byte) {
			r, row := cursor{rest: packet}, make([]string, len(fields))
			for i := range row {
				row[i] = r.text()
			}
			rows = append(rows, row)
		}
	})
	return rows, err
}

// complaint gives the first warning about the last statement that matters, as an error.
func (c *conn) complaint(ctx context.Context, matters func(code uint16) bool) error {
	if c.warnings == 0 {
		return nil
	}
	count := c.warnings
	rows, err := c.query(ctx, "SHOW WARNINGS")
	for _, row := range rows {
		if code := uint16(number(row[1])); matters(code) {
			return &serverError{code, row[2]}
		}
	}
	if err == nil && len(rows) == 0 {
		return fmt.Errorf("the server has %d warnings that it does not show: raise its max_error_count", count)
	}
	return err
}

// number reads an integer that the server wrote. NULL is 0.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
