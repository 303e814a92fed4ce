package xlsx

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

func (s *source) read(_ context.Context, columns []table.Column, reject func(connector.Rejected) error) (*connector.Rows, error) {
	read := func(ctx context.Context, emit batch.Emit) error {
		for _, h := range s.heads {
			if err := s.newParser(h, columns, emit, reject).run(ctx); err != nil {
				return err
			}
		}
		return nil
	}
	return file.InOrder(columns, read), nil
}

// parser turns the rows of one sheet into batches.
type parser struct {
	source  *source
	head    *head
	columns []column
	builder *file.Builder
	// cells has the row's cells by their columns in the sheet.
	cells []value
	room  []byte
}

type column struct {
	table.Column
	// field is the column in the sheet, or -1.
	field  int
	hidden bool
	isText bool
	// parse reads typed cells, and parseText those that hold text.
	parse, parseText batch.Parser
}

func (s *source) newParser(h *head, columns []table.Column, emit batch.Emit, reject func(connector.Rejected) error) *parser {
	p := &parser{source: s, head: h, builder: file.NewBuilder(h.Name, "row", columns, emit, reject), cells: make([]value, mostColumns)}
	for _, c := range columns {
		at := slices.Index(s.names, c.Name)
		to := column{Column: c, field: -1, hidden: at < 0, isText: cell.IsText(c.Type), parse: batch.Parse(c.Type)}
		to.parseText = to.parse
		if field, ok := h.fields[at]; ok {
			to.field, to.parseText = field, cell.Parser(c.Type, s.options.Style, func() cell.Style { return s.verdicts[at].Style })
		}
		p.columns = append(p.columns, to)
	}
	return p
}

func (p *parser) run(ctx context.Context) error {
	w, err := open(p.head.File)
	if err != nil {
		return err
	}
	defer w.close()
	last := p.head.line
	if _, err = w.eachRow(ctx, p.head.sheet, 0, func(r *rows) (bool, error) {
		if r.line <= p.head.line || r.isEmpty() {
			return true, nil
		}
		for last++; p.head.keepGaps && last < r.line; last++ {
			if err := p.add(last); err != nil {
				return false, err
			}
		}
		for _, v := range r.values {
			p.cells[v.column] = v
		}
		err := p.add(r.line)
		for _, v := range r.values {
			p.cells[v.column].kind = 0
		}
		last = r.line
		return true, err
	}); err != nil {
		return err
	}
	return p.builder.Flush()
}

// cell gives a column's value in the row. Its kind is 0 for NULL.
func (p *parser) cell(c *column, line int) value {
	switch {
	case c.hidden && c.Name == file.FileColumn:
		p.room = append(p.room[:0], p.head.Name...)
		return value{kind: text, text: p.room}
	case c.hidden:
		p.room = strconv.AppendInt(p.room[:0], int64(line), 10)
		return value{kind: number, text: p.room}
	case c.field < 0:
		return value{}
	}
	v := p.cells[c.field]
	if v.kind == text && !c.isText && isBlank(v.text) || p.source.isNull(v) {
		return value{}
	}
	return v
}

var errUncomputed = errors.New("is a formula that was saved without its value; open the workbook in a spreadsheet program and save it")

func (p *parser) add(line int) error {
	size := 0
	for i, vector := range p.builder.Vectors {
		c := &p.columns[i]
		v := p.cell(c, line)
		var err error
		switch {
		case v.kind == 0 && c.NotNull:
			v.text, err = []byte("NULL"), file.ErrNull
		case v.kind == 0:
			vector.Null()
			continue
		case v.kind == uncomputed:
			v.text, err = []byte("=…"), errUncomputed
		case v.kind&spelt != 0:
			err = c.parseText(vector, v.text)
		default:
			err = c.parse(vector, v.text)
		}
		if size += len(v.text); err != nil {
			return p.misfit(c, line, &batch.Misfit{Column: c.Name, Value: string(v.text), Reason: err.Error()})
		}
	}
	return p.builder.EndLine(line, size)
}

func (p *parser) misfit(c *column, line int, m *batch.Misfit) error {
	if !p.builder.Rejects() && c.field >= 0 {
		m.Where = fmt.Sprintf("cell %s%d of %s", columnName(c.field), line, p.head.Name)
		return m
	}
	return p.builder.Refuse(line, m, func(i int) ([]byte, bool) {
		v := p.cell(&p.columns[i], line)
		return v.text, v.kind == 0 || v.kind == uncomputed
	})
}
