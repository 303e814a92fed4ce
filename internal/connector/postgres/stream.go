package postgres

import (
	"bytes"
	"context"
	"errors"
	"regexp"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"millrace/internal/hint"
)

// What binary COPY has before and after its tuples.
const (
	copyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	copyTrailer = "\xff\xff"
)

var errProtocol = errors.New("the server sent a malformed row")

// emitTuples receives whole tuples of binary COPY, which are valid until it returns.
type emitTuples = func(data []byte, rows int) error

func copyOut(query string) string { return "COPY (" + query + "\n) TO STDOUT (FORMAT binary)" }

var notCopied = regexp.MustCompile(`(?i)^\s*(explain|show)\b`)

// copies reports whether COPY can run a query: it takes no parameters, and not every statement that gives rows.
func copies(query string, params parameters) bool {
	return len(params.values) == 0 && !notCopied.MatchString(query)
}

// stream runs a query under its hints, and emits its tuples.
func (c *conn) stream(ctx context.Context, hints *hint.Set, query string, params parameters, emit emitTuples) error {
	return c.tuned(ctx, hints, func() error { return c.fetch(ctx, hints, query, params, emit) })
}

// fetch uses COPY where it can. Elsewhere a plain result row in binary is laid out just as its tuples are.
func (c *conn) fetch(ctx context.Context, hints *hint.Set, query string, params parameters, emit emitTuples) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var refused error
	err := c.do(ctx, func() error {
		out := c.pg.Frontend()
		if copies(query, params) {
			out.Send(&pgproto3.Query{String: hints.Place(copyOut(query))})
		} else {
			out.Send(&pgproto3.Parse{Query: hints.Place(query), ParameterOIDs: params.types})
			out.Send(&pgproto3.Bind{Parameters: params.values, ResultFormatCodes: []int16{1}})
			out.Send(&pgproto3.Execute{})
			out.Send(&pgproto3.Sync{})
		}
		if err := out.Flush(); err != nil {
			c.close()
			return err
		}
		// After a refusal the rest is read and dropped, until the server heeds the cancellation.
		return c.receiveTuples(copies(query, params), func(data []byte, rows int) {
			if refused == nil {
				if refused = ctx.Err(); refused == nil {
					refused = emit(data, rows)
				}
				if refused != nil {
					stop()
				}
			}
		})
	})
	if refused != nil {
		return refused
	}
	return err
}

// receiveTuples reads a statement's whole answer. The server sends each tuple as one message.
func (c *conn) receiveTuples(header bool, emit func(data []byte, rows int)) (failure error) {
	defer c.streaming.Store(false)
	in, rows := c.in, 0
	c.chunk = c.chunk[:0]
	flush := func() {
		if rows > 0 {
			emit(c.chunk, rows)
			c.chunk, rows = c.chunk[:0], 0
		}
	}
	for {
		kind, size, err := in.peek()
		if err == nil && kind != 'd' && kind != 'D' {
			c.streaming.Store(false)
			message, err := c.pg.ReceiveMessage(watched)
			switch message := message.(type) {
			case nil:
				return err
			case *pgproto3.ErrorResponse:
				failure = pgconn.ErrorResponseToPgError(message)
			case *pgproto3.ReadyForQuery:
				if failure == nil {
					flush()
				}
				return failure
			}
			continue
		}
		if err == nil {
			err = in.need(size)
		}
		if err == nil && (size < frameHeader || header && !bytes.HasPrefix(in.data[frameHeader:size], []byte(copyHeader))) {
			err = errProtocol
		}
		if err != nil {
			c.close()
			return err
		}
		tuple := in.data[frameHeader:size]
		in.data = in.data[size:]
		if header {
			tuple, header = tuple[len(copyHeader):], false
		}
		if len(c.chunk)+len(tuple) > chunkSize {
			flush()
			c.streaming.Store(true)
		}
		switch {
		case len(tuple) > chunkSize:
			emit(tuple, 1)
		case string(tuple) != copyTrailer:
			c.chunk = append(c.chunk, tuple...)
			rows++
		}
	}
}
