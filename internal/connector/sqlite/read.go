package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// reader is a query that is ready to be read.
type reader struct {
	conn  *conn
	query connector.Query
	args  []byte
	// use runs work while the snapshot or session lasts.
	use func(work func() error) error
}

func (c *conn) read(ctx context.Context, q connector.Query, use func(func() error) error) (*connector.Rows, error) {
	args, err := appendArgs(nil, q.Args)
	if err != nil {
		return nil, err
	}
	r := &reader{conn: c, query: q, args: args, use: use}
	err = use(func() (err error) {
		if q.Columns == nil {
			r.query.Columns, err = c.describeQuery(ctx, q.SQL, args)
			return err
		}
		s, err := r.prepare(ctx)
		s.close()
		return err
	})
	if err != nil {
		return nil, err
	}
	rows := &connector.Rows{Columns: r.query.Columns, SQL: q.SQL, Parts: []connector.Part{{Read: r.batches}}}
	// A type that SQLite did not give is a demand, which undecoded values would escape.
	if !slices.ContainsFunc(rows.Columns, func(c table.Column) bool { return c.Type.Dialect != dialect.SQLite.Name }) {
		rows.Wire, rows.Parts[0].ReadWire = wire, r.cells
	}
	return rows, nil
}

func (r *reader) prepare(ctx context.Context) (*statement, error) {
	s, err := r.conn.prepareQuery(ctx, r.query.SQL)
	if err == nil && len(s.names) != len(r.query.Columns) {
		s.close()
		return nil, fmt.Errorf("the query gives %d columns, but %d were expected", len(s.names), len(r.query.Columns))
	}
	return s, err
}

func (r *reader) cells(ctx context.Context, emit func(data []byte, rows int) error) error {
	return r.use(func() error {
		s, err := r.prepare(ctx)
		if err != nil {
			return err
		}
		defer s.close()
		if err := s.fetch(ctx, r.args, emit); err != nil {
			return err
		}
		return r.conn.unchanged()
	})
}

func (r *reader) batches(ctx context.Context, emit batch.Emit) error {
	builder := batch.NewBuilder(r.query.Columns, emit)
	decoders := make([]decoder, len(builder.Vectors))
	for i, v := range builder.Vectors {
		decoders[i] = newDecoder(v)
	}
	err := r.cells(ctx, func(data []byte, rows int) error {
		for range rows {
			row := data
			for i := range decoders {
				var value cell
				value, data = cut(data)
				if err := decoders[i].decode(value); err != nil {
					name := r.query.Columns[i].Name
					return &batch.Misfit{Column: name, Value: value.String(), Reason: err.Error(), Where: r.locate(ctx, row, name, value)}
				}
			}
			if err := builder.EndRow(len(row) - len(data)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return builder.Flush()
}

// locate names a row by its key if that was read. Otherwise it looks in the table for a row with the value.
func (r *reader) locate(ctx context.Context, row []byte, column string, value cell) string {
	t := r.query.Table
	if t == nil {
		return ""
	}
	if where := locateByKey(row, r.query.Columns, t.Key); where != "" {
		return where
	}
	key := t.Key
	if len(key) == 0 {
		key = []string{"rowid"}
	}
	found, err := r.conn.query(ctx, fmt.Sprintf("select %[1]s from %[2]s where %[3]s = ?1 collate binary and typeof(%[3]s) = typeof(?1) limit 1",
		dialect.SQLite.QuoteAll(key), dialect.SQLite.Table(t.Name), quote(column)), value)
	if err != nil || len(found) == 0 {
		return "" // the query computed the value, or the table is a view
	}
	return spellKey(key, found[0])
}

// locateByKey gives "" unless there is a key and the row holds all of it.
func locateByKey(row []byte, columns []table.Column, key []string) string {
	values := make([]cell, len(key))
	for _, c := range columns {
		var value cell
		value, row = cut(row)
		if i := slices.Index(key, c.Name); i >= 0 {
			values[i] = value
		}
	}
	if slices.ContainsFunc(values, func(c cell) bool { return c == nil }) {
		return ""
	}
	return spellKey(key, values)
}

func spellKey(key []string, values []cell) string {
	parts := make([]string, len(key))
	for i, value := range values {
		text := value.String()
		if value.class() == classText {
			text = batch.Excerpt(text)
		}
		parts[i] = key[i] + " = " + text
	}
	return strings.Join(parts, ", ")
}
