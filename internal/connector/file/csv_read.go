package file

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

// Where a column's values come from, if not from a field.
const (
	fromNowhere = -1 - iota
	fromFile
	fromLine
)

func (t *csvTable) read(_ context.Context, columns []table.Column, reject func(connector.Rejected) error) (*connector.Rows, error) {
	read := func(ctx context.Context, emit batch.Emit) error {
		for i, f := range t.files {
			var workers []*csvParser
			err := f.eachChunk(ctx, func() func(*Chunk) error {
				p := t.newParser(ctx, i, columns, emit, reject)
				workers = append(workers, p)
				return p.work
			})
			if err != nil {
				return err
			}
			skipped, bare := 0, 0
			for _, p := range workers {
				skipped, bare = skipped+p.skipped, bare+p.bare
			}
			// Without a survey, the table's notices could not tell.
			if skipped > 0 && t.options.NoInfer {
				t.options.Notify(f.skipNotice(skipped, bare))
			}
		}
		return nil
	}
	return InOrder(columns, read), nil
}

// csvParser turns chunks into batches, and emits them in the order of the file.
type csvParser struct {
	*rowReader
	columns []csvColumn
	builder *Builder
	room    []byte
	// surveyErr is the fault that a survey met, if a value called for one.
	surveyErr error
}

type csvColumn struct {
	field           int
	parse           batch.Parser
	vector          *batch.Vector
	isText, notNull bool
	// verbatim marks text without bounds, which was checked with its chunk.
	verbatim bool
	name     string
}

func (t *csvTable) newParser(ctx context.Context, index int, columns []table.Column, emit batch.Emit, reject func(connector.Rejected) error) *csvParser {
	p := &csvParser{rowReader: t.files[index].rowReader(), builder: NewBuilder(t.files[index].Name, "line", columns, emit, reject)}
	for i, c := range columns {
		at := slices.Index(t.names, c.Name)
		column := csvColumn{name: c.Name, vector: p.builder.Vectors[i], notNull: c.NotNull, isText: cell.IsText(c.Type)}
		column.verbatim = c.Type.Kind == table.Text && c.Type.Length == 0
		column.parse = cell.Parser(c.Type, t.options.Style, func() cell.Style {
			s, err := t.survey(ctx)
			if p.surveyErr = err; err != nil || at < 0 {
				return cell.Style{}
			}
			return s.verdicts[at].Style
		})
		switch {
		case at >= 0:
			column.field = max(slices.Index(t.fields[index], at), fromNowhere)
		case c.Name == FileColumn:
			column.field = fromFile
		default:
			column.field = fromLine
		}
		p.columns = append(p.columns, column)
	}
	return p
}

func (p *csvParser) work(c *Chunk) error {
	p.builder.Chunk = c
	for p.reset(c.Data, c.Line); p.row(); {
		var err error
		switch {
		case !p.ragged:
			err = p.add()
		case !p.builder.Rejects():
			err = p.raggedError()
		default:
			err = p.builder.Reject(p.line, fmt.Sprintf("the row %s: %s", p.raggedness(), p.spelt()), p.rejected)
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

// value gives the text of a column in a row that has its field.
func (p *csvParser) value(column *csvColumn) (text []byte, null bool) {
	if column.field < 0 {
		text = p.origin(column.field)
		return text, text == nil
	}
	f := p.fields[column.field]
	if text = p.text(f); column.isText {
		return text, p.null(f, text)
	}
	return text, p.absent(text)
}

func (p *csvParser) add() error {
	size, nullSize := 0, len(p.file.options.NullText)
	for i := range p.columns {
		column := &p.columns[i]
		var text []byte
		var null bool
		if column.field >= 0 {
			text = p.text(p.fields[column.field])
		}
		// Most values show at a glance that they are not NULL.
		if len(text) == 0 || text[0] <= ' ' || len(text) == nullSize {
			text, null = p.value(column)
		}
		size += len(text)
		switch {
		case null && column.notNull:
			return p.misfit(column, []byte("NULL"), ErrNull)
		case null:
			column.vector.Null()
		case column.verbatim:
			column.vector.PutString(text)
		default:
			if err := column.parse(column.vector, text); err != nil {
				return p.misfit(column, text, err)
			}
		}
	}
	return p.builder.EndLine(p.line, size)
}

// origin gives the text of a column that is not in the file, or nil for NULL.
func (p *csvParser) origin(from int) []byte {
	switch from {
	case fromFile:
		p.room = append(p.room[:0], p.file.Name...)
	case fromLine:
		p.room = strconv.AppendInt(p.room[:0], int64(p.line), 10)
	default:
		return nil
	}
	return p.room
}

func (p *csvParser) misfit(c *csvColumn, text []byte, reason error) error {
	if p.surveyErr != nil {
		return p.surveyErr
	}
	return p.builder.Refuse(p.line, &batch.Misfit{Column: c.name, Value: string(text), Reason: reason.Error()}, p.rejected)
}

// rejected is the Values of a row, which may be ragged.
func (p *csvParser) rejected(i int) (text []byte, null bool) {
	if p.columns[i].field >= len(p.fields) {
		return nil, true
	}
	return p.value(&p.columns[i])
}
