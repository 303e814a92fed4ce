package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"millrace/internal/diag"
)

// longestRow keeps a stray quote or brace from pulling a whole file into memory.
const longestRow = 256 << 20

// Chunk is some whole rows of a text file.
type Chunk struct {
	Data []byte
	// Index counts chunks from 0, and Line is the line on which Data begins.
	Index, Line int
	Last        bool
	// before gives the first fault of the earlier chunks once they are finished; after does so for the next.
	before  <-chan error
	after   chan error
	earlier error
}

// Turn waits until all earlier chunks are finished, and fails if one of them did.
func (c *Chunk) Turn() error {
	if c.before != nil {
		c.earlier, c.before = <-c.before, nil
	}
	return c.earlier
}

// Chunker deals out the rows of a text file to several goroutines, once.
type Chunker struct {
	Name string
	Text io.Reader
	// Line is the line on which Text begins, and Size about how many bytes a chunk has.
	Line, Size int
	// Whole gives the length of the rows that a chunk holds in full. It may set Last, to have no more read.
	Whole func(*Chunk) int
	// Lines counts line ends.
	Lines func(data []byte) int
	// Unclosed is the hint for a row that never ends.
	Unclosed string

	mu    sync.Mutex
	rest  []byte
	dealt int
	ended bool
	after chan error // of the chunk dealt out last
}

// Each runs functions made by newWorker, each in a goroutine of its own, until the rows are used up.
// It gives the fault that is first in the file.
func (k *Chunker) Each(ctx context.Context, newWorker func() func(*Chunk) error) error {
	var group sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), 6) + 1 {
		c := new(Chunk)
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
				err = cmp.Or(c.Turn(), err)
				if c.after <- err; err != nil {
					return
				}
			}
		})
	}
	group.Wait()
	return <-k.after
}

// take fills c with the next rows, reusing its memory.
func (k *Chunker) take(c *Chunk) (more bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ended {
		return false, nil
	}
	*c = Chunk{Data: append(c.Data[:0], k.rest...), Line: k.Line, Index: k.dealt, before: k.after, after: make(chan error, 1)}
	k.after, k.dealt, k.ended = c.after, k.dealt+1, true
	whole := 0
	for whole == 0 && !c.Last {
		if len(c.Data) >= longestRow {
			return true, diag.Failf(diag.Pos{File: k.Name, Line: k.Line}, "the row is longer than %d MB", longestRow>>20).Hintf("%s", k.Unclosed)
		}
		if c.Data, c.Last, err = readMore(k.Text, c.Data, max(k.Size, len(c.Data))); err != nil {
			return true, fmt.Errorf("%s: %w", k.Name, err)
		}
		if whole = k.Whole(c); c.Last {
			whole = len(c.Data)
		}
	}
	c.Data, k.rest = c.Data[:whole], append(k.rest[:0], c.Data[whole:]...)
	k.Line, k.ended = k.Line+k.Lines(c.Data), c.Last
	return true, nil
}

// readMore appends size bytes, or all that are left. Unlike io.ReadFull, it tells the end of a file
// from the unexpected end of a compressed one.
func readMore(r io.Reader, data []byte, size int) (_ []byte, ended bool, err error) {
	data = slices.Grow(data, size)
	for want := len(data) + size; len(data) < want && err == nil; {
		var n int
		n, err = r.Read(data[len(data):want])
		data = data[:len(data)+n]
	}
	if errors.Is(err, io.EOF) {
		return data, true, nil
	}
	return data, err != nil, err
}
