package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// reading is a query whose result has been described.
type reading struct {
	db      *database
	query   connector.Query
	columns []table.Column
	wire    bool
	hints   *hint.Set
	// unread counts the parts that are left, and nulls the invalid dates of each column that became NULL.
	unread atomic.Int64
	nulls  []atomic.Int64
}

func (c *conn) prepareRead(ctx context.Context, q connector.Query) (*reading, error) {
	r := &reading{db: c.db, query: q, columns: q.Columns, wire: true, hints: hint.For(ctx, sqlOf)}
	return r, c.prepared(ctx, r.hints.Place(q.SQL), func(s *statement) error {
		if len(s.fields) == 0 {
			return errors.New("the statement is not a query")
		}
		if q.Columns != nil && len(s.fields) != len(q.Columns) {
			return fmt.Errorf("the query gives %d columns, not the %d that are expected", len(s.fields), len(q.Columns))
		}
		for i, f := range s.fields {
			t := typeOf(f)
			if q.Columns == nil {
				r.columns = append(r.columns, table.Column{Name: f.name, Type: t, Collated: t.Kind == table.Text})
			}
			r.wire = r.wire && spellsAs(t, r.columns[i].Type)
		}
		r.nulls = make([]atomic.Int64, len(s.fields))
		return c.heed(ctx, r.hints)
	})
}

// rows gives a part for each of shares. with lends the connection that is right for it.
func (r *reading) rows(shares []string, with func(context.Context, func(*conn) error) error) *connector.Rows {
	rows := &connector.Rows{Columns: r.columns, SQL: r.query.SQL}
	if r.wire {
		rows.Wire = wireFormat
	}
	r.unread.Store(int64(len(shares)))
	for _, sql := range shares {
		read := func(ctx context.Context, open func(*scan) sink) error {
			err := with(ctx, func(c *conn) error {
				return c.tuned(ctx, r.hints, func() error { return r.stream(ctx, c, r.hints.Place(sql), open) })
			})
			if err == nil && r.unread.Add(-1) == 0 {
				r.tell()
			}
			return err
		}
		part := connector.Part{Read: func(ctx context.Context, emit batch.Emit) error {
			return read(ctx, func(s *scan) sink { return newDecoder(s, emit) })
		}}
		if r.wire {
			part.ReadWire = func(ctx context.Context, emit func([]byte, int) error) error {
				return read(ctx, func(s *scan) sink { return &relay{scan: s, emit: emit} })
			}
		}
		rows.Parts = append(rows.Parts, part)
	}
	return rows
}

func (r *reading) tell() {
	of := ""
	if t := r.query.Table; t != nil {
		of = " of " + t.Name.String()
	}
	for i, c := range r.columns {
		if n := r.nulls[i].Load(); n > 0 {
			r.db.cfg.Notify(fmt.Sprintf("invalid dates read as NULL in column %q%s: %d", c.Name, of, n))
		}
	}
}

// sink takes the rows of a scan.
type sink interface {
	// row takes the scan's present values, which have about size bytes.
	row(size int) error
	flush() error
}

// cutsResult knows the warnings which say that a value or some rows are missing from a result.
func cutsResult(code uint16) bool {
	const examinedTooMany = 1931
	return code == proto.ER_CUT_VALUE_GROUP_CONCAT || code == proto.ER_WARN_ALLOWED_PACKET_OVERFLOWED || code == examinedTooMany
}

// stream stops a query early by killing it and dropping the rows in flight, so that its transaction lives on.
func (r *reading) stream(ctx context.Context, c *conn, sql string, open func(*scan) sink) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var into sink
	var failed error
	err := c.prepared(running, sql, func(st *statement) error {
		_, err := st.run(r.query.Args, func(fields []field) func([]byte) {
			if into != nil || len(fields) != len(r.columns) {
				failed = errors.New("the query does not give the columns that were described")
				return func([]byte) {}
			}
			s := &scan{reading: r, fields: fields, values: make([][]byte, len(fields))}
			into = open(s)
			return func(row []byte) {
				if failed != nil {
					return
				}
				if failed = split(row, fields, s.values); failed == nil {
					failed = into.row(len(row))
				}
				if failed != nil {
					stop()
				}
			}
		})
		return err
	})
	if err = cmp.Or(failed, err); err == nil {
		err = c.complaint(ctx, cutsResult)
	}
	if c.large = nil; err != nil || into == nil {
		return err
	}
	return into.flush()
}

// scan is one run of a reading, at one of its rows.
type scan struct {
	reading *reading
	fields  []field
	values  [][]byte
}

func (s *scan) invalid(i int) bool {
	if !isMoment(&s.fields[i]) {
		return false
	}
	m := momentOf(s.values[i])
	_, ok := m.days()
	return !ok
}

// nulled reports whether a value is to be read as NULL, and counts it.
func (s *scan) nulled(i int) bool {
	if !s.reading.db.nullDates || !s.invalid(i) {
		return false
	}
	s.reading.nulls[i].Add(1)
	return true
}

// misfit names the row by its key or, if that was not selected, by its first columns.
func (s *scan) misfit(column int, reason string) error {
	const named = 3
	names := table.Names(s.reading.columns)
	key := names[:min(len(names), named)]
	if t := s.reading.query.Table; t != nil && len(t.Key) > 0 && !slices.ContainsFunc(t.Key, func(k string) bool { return !slices.Contains(names, k) }) {
		key = t.Key
	}
	var where []string
	for _, name := range key {
		i, value := slices.Index(names, name), "NULL"
		if s.values[i] != nil {
			if value = string(appendText(nil, &s.fields[i], s.values[i])); !typeOf(s.fields[i]).Kind.IsNumber() {
				value = batch.Excerpt(value)
			}
		}
		where = append(where, name+" = "+value)
	}
	value := appendText(nil, &s.fields[column], s.values[column])
	return &batch.Misfit{Column: names[column], Value: string(value), Reason: reason, Where: strings.Join(where, ", ")}
}
