package jsonfile

import (
	"bytes"
	"context"

	"millrace/internal/connector/file"
)

const chunkSize = 512 << 10

// chunk is some whole rows of a file. Unless it is the first, it begins just after a row.
type chunk struct {
	*file.Chunk
	// array says that the rows are the elements of an array.
	array bool
}

// eachChunk deals out the rows of a file.
func eachChunk(ctx context.Context, f file.File, options file.Options, newWorker func() func(*chunk) error) error {
	text, err := f.OpenText(options.Encoding)
	if err != nil {
		return err
	}
	defer text.Close()
	var array bool
	k := &file.Chunker{Name: f.Name, Text: text, Line: 1, Size: chunkSize, Lines: func(data []byte) int { return bytes.Count(data, newline) },
		Unclosed: "rows are the objects at the top of the file, or in an array at its top; look for a brace that is never closed"}
	k.Whole = func(c *file.Chunk) int {
		if start := (cursor{data: c.Data}); c.Index == 0 {
			if array = start.peek() == '['; array {
				start.at++
			}
			// What is no JSON at all need not be read to its end.
			c.Last = c.Last || start.peek() != '{' && start.peek() != ']' && start.at < len(c.Data)
		}
		return wholeRows(c.Data, array)
	}
	return k.Each(ctx, func() func(*file.Chunk) error {
		work := newWorker()
		return func(c *file.Chunk) error { return work(&chunk{c, array}) }
	})
}

var newline = []byte{'\n'}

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
