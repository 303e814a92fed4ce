package file

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"unicode/utf8"

	"millrace/internal/diag"
)

const chunkSize = 256 << 10

// eachChunk deals out the records below the header, as valid text.
func (f *csvFile) eachChunk(ctx context.Context, newWorker func() func(*Chunk) error) error {
	text, err := f.OpenText(f.options.Encoding)
	if err != nil {
		return err
	}
	defer text.Close()
	if _, err := io.CopyN(io.Discard, text, f.offset); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	k := &Chunker{Name: f.Name, Text: text, Line: f.line, Size: chunkSize, Lines: countLines, Unclosed: "look for a quote that is never closed"}
	k.Whole = func(c *Chunk) int { return f.wholeRecords(c.Data) }
	if f.small {
		k.Size = sampleSize / 16
	}
	return k.Each(ctx, func() func(*Chunk) error {
		work := newWorker()
		return func(c *Chunk) error {
			if err := f.checkText(c.Data, c.Line); err != nil {
				return err
			}
			return work(c)
		}
	})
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
