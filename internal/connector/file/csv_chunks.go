package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"unicode/utf8"

	"millrace/internal/diag"
)

const (
	chunkSize = 256 << 10
	// longestRecord keeps a stray quote from pulling a whole file into memory.
	longestRecord = 256 << 20
)

// chunk is some whole records of a file.
type chunk struct {
	data []byte
	line int
	// before closes when all earlier chunks are finished, and done when this one is too.
	before <-chan struct{}
	done   chan struct{}
	source *chunker
}

// chunker deals out the records of a file to several goroutines.
type chunker struct {
	file *csvFile

	mu    sync.Mutex
	text  io.Reader
	rest  []byte
	line  int
	ended bool
	last  chan struct{}

	// failure is the fault that is first in the file. Only the chunk whose turn it is touches it.
	failure error
}

// turn waits until all earlier chunks are finished, and fails if one of them did.
func (c *chunk) turn() error {
	<-c.before
	return c.source.failure
}

// eachChunk runs one function of newWorker in each of a few goroutines, until the records are used up.
func (f *csvFile) eachChunk(ctx context.Context, newWorker func() func(*chunk) error) error {
	text, err := f.OpenText(f.options.Encoding)
	if err != nil {
		return err
	}
	defer text.Close()
	if _, err := io.CopyN(io.Discard, text, f.offset); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	k := &chunker{file: f, text: text, line: f.line, last: make(chan struct{})}
	close(k.last)
	workers := min(runtime.GOMAXPROCS(0), 6) + 1
	if f.small {
		workers = 1
	}
	var group sync.WaitGroup
	for range workers {
		work := newWorker()
		group.Go(func() { k.serve(ctx, work) })
	}
	group.Wait()
	return k.failure
}

func (k *chunker) serve(ctx context.Context, work func(*chunk) error) {
	for c := (&chunk{source: k}); ; {
		more, err := k.take(c)
		if !more {
			return
		}
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = k.file.checkText(c.data, c.line)
		}
		if err == nil {
			err = work(c)
		}
		if earlier := c.turn(); earlier != nil {
			err = earlier
		}
		k.failure = err
		close(c.done)
		if err != nil {
			return
		}
	}
}

// take fills c with the next records, reusing its memory.
func (k *chunker) take(c *chunk) (more bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.ended {
		return false, nil
	}
	c.line, c.before, c.done = k.line, k.last, make(chan struct{})
	k.last = c.done
	data, whole := append(c.data[:0], k.rest...), 0
	for whole == 0 && !k.ended {
		if len(data) >= longestRecord {
			k.ended = true
			return true, diag.Failf(diag.Pos{File: k.file.Name, Line: k.line}, "the row is longer than %d MB", longestRecord>>20).
				Hintf("look for a quote that is never closed")
		}
		size := max(chunkSize, len(data))
		if k.file.small {
			size = max(sampleSize/16, len(data))
		}
		if data, k.ended, err = readMore(k.text, data, size); err != nil {
			return true, fmt.Errorf("%s: %w", k.file.Name, err)
		}
		if whole = len(data); !k.ended {
			whole = k.file.wholeRecords(data)
		}
	}
	c.data, k.rest = data[:whole], append(k.rest[:0], data[whole:]...)
	k.line += countLines(c.data)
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

// checkText fails at the first bytes that are not text. Decoders mark those with U+FFFD.
func (f *csvFile) checkText(data []byte, line int) error {
	at, name := -1, "UTF-8"
	if f.options.Encoding != nil {
		at, name = bytes.Index(data, []byte("\uFFFD")), "in the encoding given"
	}
	if at < 0 && !utf8.Valid(data) {
		for at = 0; ; {
			r, size := utf8.DecodeRune(data[at:])
			if r == utf8.RuneError && size == 1 {
				break
			}
			at += size
		}
	}
	if at < 0 {
		return nil
	}
	return diag.Failf(diag.Pos{File: f.Name, Line: line + countLines(data[:at])}, "the text is not valid %s", name).
		Hintf("set the option encoding to the file's own, such as windows-1252")
}
