package file

import (
	"context"
	"errors"
	"fmt"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

// ErrNull finishes the sentence that begins with a NULL in a NOT NULL column.
var ErrNull = errors.New("is not allowed: the column is NOT NULL")

// InOrder gives the rows that read emits through a Builder, as one part.
func InOrder(columns []table.Column, read func(context.Context, batch.Emit) error) *connector.Rows {
	return &connector.Rows{Columns: columns, Parts: []connector.Part{{Read: read}}, Lined: true}
}

// Builder gathers the rows of one file into batches, and names a row that does not fit by its line.
type Builder struct {
	*batch.Builder
	// Chunk holds the present rows, in a file that is read in chunks. Waiting for
	// its turn keeps batches and rejects apart, and in the order of the file.
	Chunk *Chunk

	file, unit string
	reject     func(connector.Rejected) error
	lines      []int // of the rows gathered
}

// NewBuilder gives a builder for a file whose lines are called unit. reject may be nil.
func NewBuilder(file, unit string, columns []table.Column, emit batch.Emit, reject func(connector.Rejected) error) *Builder {
	b := &Builder{Chunk: new(Chunk), file: file, unit: unit, reject: reject}
	b.Builder = batch.NewBuilder(columns, func(rows batch.Batch) error {
		if err := b.Chunk.Turn(); err != nil {
			return err
		}
		err := emit(rows)
		if m, ok := errors.AsType[*batch.Misfit](err); ok && m.Where == "" && m.Row < len(b.lines) {
			m.Where = b.where(b.lines[m.Row])
		}
		b.lines = b.lines[:0]
		return err
	})
	return b
}

func (b *Builder) where(line int) string { return fmt.Sprintf("%s %d of %s", b.unit, line, b.file) }

// EndLine closes the row of a line, as EndRow does.
func (b *Builder) EndLine(line, size int) error {
	b.lines = append(b.lines, line)
	return b.EndRow(size)
}

// Rejects reports whether a bad row is set aside, and not an error.
func (b *Builder) Rejects() bool { return b.reject != nil }

// Values gives the text of a column in the present row, unless that is NULL.
type Values func(column int) (text []byte, null bool)

// Refuse fails with a misfit in the row of a line, or rejects the row.
func (b *Builder) Refuse(line int, m *batch.Misfit, values Values) error {
	if b.Rejects() {
		return b.Reject(line, m.Error(), values)
	}
	m.Row, m.Where = len(b.lines), b.where(line)
	return m
}

// Reject sets the row of a line aside, and takes back what was appended of it.
func (b *Builder) Reject(line int, message string, values Values) error {
	b.DropRow()
	if err := b.Chunk.Turn(); err != nil {
		return err
	}
	r := connector.Rejected{Values: make([]*string, len(b.Vectors)), File: b.file, Line: int64(line), Message: message}
	for i := range r.Values {
		if text, null := values(i); !null {
			r.Values[i] = new(string(text))
		}
	}
	return b.reject(r)
}
