package jsonfile

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"millrace/internal/connector/file"
	"millrace/internal/diag"
)

const (
	chunkSize  = 512 << 10
	longestRow = 256 << 20
)

// chunk is some whole rows of a file. Unless it is the first, it begins just after a row.
type chunk struct {
	data        []byte
	index, line int
	// array says that the rows are the elements of an array.
	array, last bool
	// before gives the first fault of the earlier chunks once they are finished; after does so for the next.
	before  <-chan error
	after   chan error
	earlier error
}

// turn waits until all earlier chunks are finished, and fails if one of them did.
func (c *chunk) turn() error {
	if c.before != nil {
		c.earlier, c.before = <-c.before, nil
	}
	return c.earlier
}

// chunker deals out the rows of a file to several goroutines.
type chunker struct {
	name string
	mu   sync.Mutex
	text io.Reader
	rest []byte
	// latest is the chunk dealt out last, with the line on which it ends.
	latest chunk
}

// eachChunk runs functions made by newWorker, each in a goroutine of its own, until the rows are used up.
func eachChunk(ctx context.Context, f file.File, options file.Options, newWorker func() func(*chunk) error) error {
	text, err := f.OpenText(options.Encoding)
	if err != nil {
		return err
	}
	defer text.Close()
	k := &chunker{name: f.Name, text: text, latest: chunk{index: -1, line: 1}}
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 6) + 1 {
		c := new(chunk)
		more, err := k.take(c)
		if !more {
			break
		}
		work := newWorker()
		group.Go(func() {
			for ; more; more, err = k.take(c) {
				if err = cmp.Or(err, ctx.Err()); err == nil {
					err = work(c)
				}
				err = cmp.Or(c.turn(), err)
				if c.after <- err; err != nil {
					return
				}
			}
		})
	}
	group.Wait()
	return <-k.latest.after
}

// take fills c with the next rows, reusing its memory.
func (k *chunker) take(c *chunk) (more bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.latest.last {
		return false, nil
	}
	data := append(c.data[:0], k.rest...)
	*c = chunk{index: k.latest.index + 1, line: k.latest.line, array: k.latest.array, before: k.latest.after, after: make(chan error, 1)}
	whole := 0
	for whole == 0 && !c.last {
		data, c.last, err = k.readMore(data, c.line)
		start := cursor{data: data}
		if c.index == 0 {
			if c.array = start.peek() == '['; c.array {
				start.at++
			}
			// What is no JSON at all need not be read to its end.
			c.last = c.last || start.peek() != '{' && start.peek() != ']' && start.at < len(data)
		}
		if whole = len(data); !c.last {
			whole = wholeRows(data, c.array)
		}
	}
	c.data, k.rest = data[:whole], append(k.rest[:0], data[whole:]...)
	k.latest = *c
	k.latest.line += bytes.Count(c.data, newline)
	return true, err
}

var newline = []byte{'\n'}

func (k *chunker) readMore(data []byte, line int) (_ []byte, ended bool, err error) {
	if len(data) >= longestRow {
		return data, true, diag.Failf(diag.Pos{File: k.name, Line: line}, "a row is longer than %d MB", longestRow>>20).
			Hintf("rows are the objects at the top of the file, or in an array at its top; look for a brace that is never closed")
	}
	size, buffer := int64(max(chunkSize, len(data))), bytes.NewBuffer(data)
	if _, err = io.CopyN(buffer, k.text, size); err != nil && !errors.Is(err, io.EOF) {
		return data, true, fmt.Errorf("%s: %w", k.name, err)
	}
	return buffer.Bytes(), err != nil, nil
}

// wholeRows gives the length of the rows that data holds in full.
func wholeRows(data []byte, array bool) int {
	// No string holds a line end, and only between rows do two braces stand back to back.
	for end := len(data); !array && end > 0; {
		next := cursor{data: data, at: bytes.LastIndexByte(data[:end], '\n') + 1}
		if end = len(bytes.TrimRight(data[:next.at], " \t\r\n")); end > 0 && data[end-1] == '}' && next.peek() == '{' {
			return end
		}
	}
	whole, depth := 0, 0
	for i := 0; i < len(data); i++ {
		switch data[i] {
		case '"':
			for i = plainUntil(data, i+1); i+1 < len(data) && data[i] == '\\'; {
				i = plainUntil(data, i+2)
			}
		case '{':
			depth++
		case '}':
			if depth--; depth <= 0 {
				whole = i + 1
			}
		}
	}
	return whole
}
