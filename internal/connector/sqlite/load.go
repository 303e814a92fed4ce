package sqlite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// valuesPerInsert is about how many values one INSERT takes. More would only take longer to prepare.
const valuesPerInsert = 512

// chunk is some rows in the wire format.
type chunk struct {
	cells []byte
	rows  int
}

// loader has the parts encode their rows while one goroutine inserts.
type loader struct {
	connector.Load
	session *session
	// into has the declaration of each of Columns.
	into []declaration
	// Buffers go round, from free to full and back, which bounds memory.
	free chan []byte
	full chan chunk
}

func (s *session) Load(ctx context.Context, load connector.Load) (count int64, err error) {
	err = s.tuned(ctx)(func() error {
		declared, err := s.conn.declarations(ctx, load.Table.Name.Name)
		if err != nil {
			return err
		}
		buffers := len(load.Rows.Parts) + 2
		l := &loader{Load: load, session: s, free: make(chan []byte, buffers), full: make(chan chunk, buffers)}
		for range buffers {
			l.free <- nil
		}
		for _, c := range load.Columns {
			i := slices.IndexFunc(declared, func(d declaration) bool { return d.Name == c.Name })
			if i < 0 {
				return fmt.Errorf("table %s has no column %q", load.Table.Name, c.Name)
			}
			l.into = append(l.into, declared[i])
		}
		group, reading := errgroup.WithContext(ctx)
		group.Go(func() error {
			defer close(l.full)
			return l.Rows.EachPart(reading, l.readPart)
		})
		group.Go(func() (err error) {
			// A failing part must not interrupt an insert, which would end the whole transaction.
			count, err = l.insert(ctx)
			return err
		})
		return group.Wait()
	})
	return count, err
}

// undecoded reports whether the rows come from SQLite, and no column's affinity will alter what the source's kept.
func (l *loader) undecoded() bool {
	if l.Rows.Wire != wire {
		return false
	}
	for i, d := range l.into {
		if from := l.Rows.Columns[i].Type; !l.Columns[i].Type.Holds(from) || d.affinity != affinityNone && d.affinity != affinityOf(from.Native) {
			return false
		}
	}
	return true
}

func (l *loader) readPart(ctx context.Context, part connector.Part) error {
	send := func(rows int, fill func(dst []byte) ([]byte, error)) error {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case buffer := <-l.free:
			cells, err := fill(buffer[:0])
			if err != nil {
				l.free <- buffer
				return err
			}
			l.full <- chunk{cells, rows}
			return nil
		}
	}
	if l.undecoded() {
		return part.ReadWire(ctx, func(data []byte, rows int) error {
			return send(rows, func(dst []byte) ([]byte, error) { return append(dst, data...), l.checkRowid(data, rows) })
		})
	}
	return part.Read(ctx, func(b batch.Batch) error {
		return send(int(b.NumRows()), func(dst []byte) ([]byte, error) { return l.encode(dst, b) })
	})
}

func (l *loader) checkRowid(data []byte, rows int) error {
	at := slices.IndexFunc(l.into, func(d declaration) bool { return d.rowid })
	if at < 0 {
		return nil
	}
	for row := range rows {
		for i := range l.into {
			var value cell
			if value, data = cut(data); i == at && value.class() == classNull {
				return &batch.Misfit{Column: l.into[i].Name, Value: "NULL", Reason: errNullKey.Error(), Row: row}
			}
		}
	}
	return nil
}

func (l *loader) encode(dst []byte, b batch.Batch) (_ []byte, err error) {
	arrays := b.Columns()
	encoders, nulls := make([]encoder, len(arrays)), make([]bool, len(arrays))
	for i, a := range arrays {
		encoders[i], nulls[i] = newEncoder(a, l.Columns[i].Type, l.into[i].affinity), a.NullN() > 0
	}
	for row := range int(b.NumRows()) {
		for i, encode := range encoders {
			if !nulls[i] || arrays[i].IsValid(row) {
				dst, err = encode(dst, row)
			} else if dst = append(dst, classNull); l.into[i].rowid {
				err = errNullKey
			}
			if err != nil {
				return nil, l.misfit(b, i, row, err)
			}
		}
	}
	return dst, nil
}

func (l *loader) misfit(b batch.Batch, column, row int, reason error) error {
	m := &batch.Misfit{Column: l.Columns[column].Name, Value: "NULL", Reason: reason.Error(), Row: row}
	if a := b.Column(column); a.IsValid(row) {
		m.Value = string(batch.Format(a, l.Columns[column].Type)(nil, row))
		m.Where = batch.Locate(b, l.Columns, l.Table.Key, row)
	}
	return m
}

func (l *loader) insertSQL(rows int) string {
	values := "(?" + strings.Repeat(", ?", len(l.Columns)-1) + ")"
	return fmt.Sprintf("insert into %s (%s) values %s%s", dialect.SQLite.Table(l.Table.Name),
		dialect.SQLite.QuoteAll(table.Names(l.Columns)), values, strings.Repeat(", "+values, rows-1))
}

// insert sends each chunk's rows many at a time, and what is left over one by one.
func (l *loader) insert(ctx context.Context) (count int64, err error) {
	l.Sending(l.insertSQL(1))
	sizes := [2]int{max(valuesPerInsert/len(l.Columns), 1), 1}
	var statements [2]*statement
	defer func() {
		statements[0].close()
		statements[1].close()
	}()
	var stored int64
	for c := range l.full {
		cells, left := c.cells, c.rows
		for i, size := range sizes {
			if left < size {
				continue
			}
			if statements[i] == nil {
				if statements[i], err = l.session.prepare(ctx, l.insertSQL(size)); err != nil {
					return 0, err
				}
			}
			p, err := statements[i].run(ctx, cells, left/size)
			if err != nil {
				return 0, err
			}
			cells, left, stored = cells[p.used:], left%size, stored+p.changed
		}
		count += int64(c.rows)
		l.Sent(c.rows)
		l.free <- c.cells
	}
	if stored < count && !l.Table.View {
		l.session.conn.db.config.Notify(fmt.Sprintf("%s ignored %d of the rows, by its own ON CONFLICT clause or trigger", l.Table.Name, count-stored))
	}
	return count, nil
}
