package jsonfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

func (s *source) read(_ context.Context, columns []table.Column, reject func(connector.Rejected) error) (*connector.Rows, error) {
	read := func(ctx context.Context, emit batch.Emit) error {
		for _, f := range s.files {
			if err := eachChunk(ctx, f, s.options, func() func(*chunk) error { return s.newParser(f, columns, emit, reject).work }); err != nil {
				return err
			}
		}
		return nil
	}
	return file.InOrder(columns, read), nil
}

// parser turns chunks into batches, and emits them in the order of the file.
type parser struct {
	*scanner
	columns []column
	builder *file.Builder
}

type column struct {
	name string
	// member is nil for a hidden column.
	member *member
	vector *batch.Vector
	// parseString reads strings, which alone are spelt as the options say.
	parse, parseString batch.Parser
	// asJSON takes values as they are written, and verbatim marks a type that needs no check beyond the scanner's.
	asJSON, verbatim, notNull bool
	// ownNull marks a type in which JSON's null is a value.
	ownNull bool
}

func (s *source) newParser(f file.File, columns []table.Column, emit batch.Emit, reject func(connector.Rejected) error) *parser {
	p := &parser{scanner: newScanner(f.Name, s.options), builder: file.NewBuilder(f.Name, "line", columns, emit, reject)}
	for i, c := range columns {
		k, style := c.Type.Kind, s.options.Style
		to := column{name: c.Name, vector: p.builder.Vectors[i], parse: batch.Parse(c.Type), notNull: c.NotNull, ownNull: k == table.JSON}
		if key, ok := s.keys[c.Name]; ok {
			to.member = p.member([]byte(key))
		}
		to.asJSON = k == table.JSON || k == table.Nested
		to.verbatim = to.asJSON && to.member != nil || k == table.Text && c.Type.Length == 0
		if to.parseString = to.parse; k.IsMoment() || k.IsNumber() && style.Mark != 0 {
			to.parseString = cell.Parser(c.Type, style, func() cell.Style { return style })
		}
		p.columns = append(p.columns, to)
	}
	return p
}

func (p *parser) work(c *chunk) error {
	p.builder.Chunk = c.Chunk
	for p.reset(c); p.row(); {
		err := p.fault
		if err == nil {
			err = p.add()
		} else if p.builder.Rejects() {
			written := strings.ToValidUTF8(string(bytes.TrimSpace(p.data[p.start:p.at])), "\uFFFD")
			err = p.builder.Reject(p.line, fmt.Sprintf("%v: %s", errors.Unwrap(err), written), p.rejected)
		}
		if err != nil {
			return err
		}
	}
	if p.err != nil {
		return p.err
	}
	return p.builder.Flush()
}

// cell gives the text of a column in the row. Its kind is null for NULL.
func (p *parser) cell(c *column) ([]byte, kind) {
	m := c.member
	switch {
	case m == nil && c.name == file.FileColumn:
		p.room = append(p.room[:0], p.file...)
		return p.room, plainString
	case m == nil:
		p.room = strconv.AppendInt(p.room[:0], int64(p.line), 10)
		return p.room, number
	case m.row != p.serial || p.fault != nil:
		return nil, null
	}
	text := p.text(m)
	switch {
	case m.kind == null && c.ownNull && bytes.HasSuffix(p.data[:m.end], []byte(":"+jsonNull)):
		return text, nested
	case p.isNull(m, text):
		return nil, null
	case c.asJSON && m.kind == number && text[len(text)-1] > '9':
		p.room = appendString(p.room[:0], text) // a bare NaN or Infinity
		return p.room, plainString
	case c.asJSON:
		return p.data[m.start:m.end], m.kind
	}
	return text, m.kind
}

func (p *parser) add() error {
	size := 0
	for i := range p.columns {
		c := &p.columns[i]
		text, k := p.cell(c)
		size += len(text)
		var err error
		switch {
		case k == null && c.notNull:
			text, err = []byte("NULL"), file.ErrNull
		case k == null:
			c.vector.Null()
		case c.verbatim:
			c.vector.PutString(text)
		case k&anyString != 0:
			err = c.parseString(c.vector, text)
		default:
			err = c.parse(c.vector, text)
		}
		if err != nil {
			return p.builder.Refuse(p.line, &batch.Misfit{Column: c.name, Value: string(text), Reason: err.Error()}, p.rejected)
		}
	}
	return p.builder.EndLine(p.line, size)
}

// rejected is the row's file.Values.
func (p *parser) rejected(i int) ([]byte, bool) {
	text, k := p.cell(&p.columns[i])
	return text, k == null
}
