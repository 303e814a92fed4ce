package conformance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

// null stands for NULL among the texts of a row.
const null = "␀"

func column(name string, k table.Kind) table.Column {
	return table.Column{Name: name, Type: table.Of(k)}
}

// pair gives the columns of numbered rows.
func pair() []table.Column {
	return []table.Column{column("id", table.Int64), column("label", table.Text)}
}

func numbered(from, to int) (rows [][]string) {
	for i := from; i < to; i++ {
		rows = append(rows, []string{strconv.Itoa(i), "row " + strconv.Itoa(i)})
	}
	return rows
}

// sorted orders rows by their first value, which is usually a whole number.
func sorted(rows [][]string) [][]string {
	slices.SortFunc(rows, func(a, b []string) int { return cmp.Or(len(a[0])-len(b[0]), cmp.Compare(a[0], b[0])) })
	return rows
}

// flow gives a part for each list of rows.
func flow(columns []table.Column, parts ...[][]string) *connector.Rows {
	rows := &connector.Rows{Columns: columns}
	var parsers []batch.Parser
	for _, c := range columns {
		parsers = append(parsers, batch.Parse(c.Type))
	}
	for _, part := range parts {
		rows.Parts = append(rows.Parts, connector.Part{Read: func(_ context.Context, emit batch.Emit) error {
			b := batch.NewBuilder(columns, emit)
			for _, row := range part {
				size := 0
				for i, text := range row {
					size += len(text)
					if text == null {
						b.Vectors[i].Null()
					} else if err := parsers[i](b.Vectors[i], []byte(text)); err != nil {
						return fmt.Errorf("the sample %q %w", text, err)
					}
				}
				if err := b.EndRow(size); err != nil {
					return err
				}
			}
			return b.Flush()
		}})
	}
	return rows
}

// convert gives the same rows in other types.
func convert(rows *connector.Rows, to []table.Column) (*connector.Rows, error) {
	if len(to) != len(rows.Columns) {
		return nil, fmt.Errorf("got the columns %q, want %q", table.Names(rows.Columns), table.Names(to))
	}
	converted := &connector.Rows{Columns: to}
	for _, part := range rows.Parts {
		converted.Parts = append(converted.Parts, connector.Part{Read: func(ctx context.Context, emit batch.Emit) error {
			converter := batch.NewConverter(rows.Columns, to)
			return part.Read(ctx, func(b batch.Batch) error {
				b, err := converter.Convert(b)
				if err != nil {
					return err
				}
				return emit(b)
			})
		}})
	}
	return converted, nil
}

// load sends rows to some columns of a table as a run does.
func load(ctx context.Context, s connector.Session, t *table.Table, columns []table.Column, rows *connector.Rows, overwrite bool) (int64, error) {
	converted, err := convert(rows, columns)
	if err != nil {
		return 0, err
	}
	return counted(ctx, s, connector.Load{Table: t, Columns: columns, Rows: converted, Overwrite: overwrite})
}

// counted runs a load, and checks that its progress adds up to its count.
func counted(ctx context.Context, s connector.Session, l connector.Load) (int64, error) {
	var sent, statements atomic.Int64
	l.Sending = func(string) { statements.Add(1) }
	l.Sent = func(rows int) { sent.Add(int64(rows)) }
	count, err := s.Load(ctx, l)
	if err != nil {
		return 0, err
	}
	if sent.Load() != count {
		return 0, fmt.Errorf("the load counted %d rows, but told Sent of %d", count, sent.Load())
	}
	if _, speaksSQL := s.(connector.SQLSession); speaksSQL && count > 0 && statements.Load() == 0 {
		return 0, fmt.Errorf("the load of %s did not tell Sending its statement", l.Table.Name)
	}
	return count, nil
}

func fetch(ctx context.Context, r connector.Reader, q connector.Query) ([][]string, error) {
	rows, err := r.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	return collect(ctx, rows)
}

// collect reads all parts at once, and checks the layout of their batches.
func collect(ctx context.Context, rows *connector.Rows) ([][]string, error) {
	var mu sync.Mutex
	var all [][]string
	err := rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
		return part.Read(ctx, func(b batch.Batch) error {
			texts, err := spell(b, rows.Columns)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, texts...)
			return err
		})
	})
	return all, err
}

func spell(b batch.Batch, columns []table.Column) ([][]string, error) {
	if int(b.NumCols()) != len(columns) {
		return nil, fmt.Errorf("a batch has %d columns, want %d", b.NumCols(), len(columns))
	}
	rows := make([][]string, b.NumRows())
	for i, c := range columns {
		a := b.Column(i)
		if want := batch.ArrowType(c.Type); a.DataType().String() != want.String() {
			return nil, fmt.Errorf("column %q is laid out as %s, want %s", c.Name, a.DataType(), want)
		}
		format := batch.Format(a, c.Type)
		for row := range rows {
			text := null
			if a.IsValid(row) {
				text = string(format(nil, row))
			}
			rows[row] = append(rows[row], text)
		}
	}
	return rows, nil
}
