package run

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/hint"
	"millrace/internal/module"
	"millrace/internal/table"
	"millrace/internal/template"
)

// This file runs a task once for each row of its source.

// row is one row of a batch, as templates and statements take it.
type row struct {
	batch      batch.Batch
	columns    []table.Column
	formatters []batch.Formatter
	index      int
	buffer     []byte
}

func newRow(b batch.Batch, columns []table.Column) *row {
	r := &row{batch: b, columns: columns}
	for i, c := range columns {
		r.formatters = append(r.formatters, batch.Format(b.Column(i), c.Type))
	}
	return r
}

func (r *row) arg(column int) connector.Arg {
	arg := connector.Arg{Kind: r.columns[column].Type.Kind, Null: r.batch.Column(column).IsNull(r.index)}
	if arg.Kind == table.Other {
		arg.Kind = table.Text
	}
	if !arg.Null {
		r.buffer = r.formatters[column](r.buffer[:0], r.index)
		arg.Text = string(r.buffer)
	}
	return arg
}

func (r *row) datum(column int) template.Datum {
	arg := r.arg(column)
	return template.Datum{Text: arg.Text, Null: arg.Null, Number: arg.Kind.IsNumber()}
}

// query runs a template as a query. It sees the step's own work, and with free it leaves the step's sessions free while it is read.
func (s *step) query(ctx context.Context, t *task, on string, p *template.Program, host *module.Host, free bool, use func(*connector.Rows) error) error {
	c, err := s.open(ctx, on, s.writes(on))
	if err != nil {
		return err
	}
	db, err := c.Database(diag.Pos{})
	if err != nil {
		return err
	}
	sql, err := s.render.Query(p, host, db.Dialect())
	if err != nil {
		return err
	}
	ctx, t.at = hint.With(ctx, t.hints.sets[on]), on
	sql = hint.From(ctx).Fill(sql, db.Dialect().Rules)
	if t.sending(sql); s.dry != nil {
		return nil
	}
	var reader connector.Reader
	if open := s.opened(c); open != nil {
		reader = open.Session.(connector.SQLSession)
	} else {
		snapshot, err := db.Snapshot(ctx, nil)
		if err != nil {
			return err
		}
		defer snapshot.Close()
		reader, free = snapshot, false
	}
	rows, err := reader.Read(ctx, connector.Query{SQL: sql})
	if err != nil {
		return err
	}
	if !free {
		return use(rows)
	}
	return spool(ctx, rows, use)
}

func (st *statement) forEachRow(ctx context.Context) error {
	s := st.step
	// A source in the task's own database is read in the same transaction, so the session has to be there first.
	if from, err := s.open(ctx, st.def.SourceConnection, s.writes(st.def.SourceConnection)); err != nil {
		return err
	} else if s.dry == nil && st.on != nil && sessionKey(from) == sessionKey(st.on) && (!st.def.OwnTransaction || st.on.DB.Dialect().OneWriter) {
		if _, err := s.session(ctx, st.on); err != nil {
			return err
		}
	}
	var body *template.Program
	stage := func() (err error) {
		body, err = s.render.Run(template.Task, st.program, s.render.Env(st.host))
		return err
	}
	err := s.query(ctx, st.task, st.def.SourceConnection, st.def.Source, st.host, st.on != nil, func(rows *connector.Rows) error {
		if err := stage(); err != nil {
			return err
		}
		if st.on == nil {
			return st.each(ctx, body, rows, nil)
		}
		st.notef("source: %s", st.sent)
		progress := s.Observer.Rows(s.name, -1)
		defer progress.End()
		return s.guarded(ctx, st.def, st.on, func(in *session) error {
			return st.each(ctx, body, rows, &sender{statement: st, to: in.Session.(connector.SQLSession), progress: progress,
				most: hint.From(ctx).Number(hint.BatchSize, math.MaxInt)})
		})
	})
	if s.dry != nil && err == nil {
		if err = stage(); err == nil {
			s.dry.after(template.Task, body)
			s.dry.uncertain = true
			if st.on != nil {
				st.notef("for each row of: %s", st.sent)
				if !s.trying { // only the source can be planned
					st.at = st.def.Connection
					st.sending(strings.TrimSpace(hint.From(ctx).Fill(body.String(), st.format.Rules)))
				}
			}
		}
	}
	return err
}

// each executes the body for every row. With no sender it is a script.
func (st *statement) each(ctx context.Context, body *template.Program, rows *connector.Rows, out *sender) error {
	render, hints := st.step.render, hint.From(ctx)
	env := render.Env(st.host)
	env.Columns = table.Names(rows.Columns)
	varies := out == nil || body.Varies(env.Columns)
	var final template.Statement
	var seen int64
	err := rows.Each(ctx, func(b batch.Batch) (err error) {
		r := newRow(b, rows.Columns)
		env.Column = r.datum
		for ; r.index < int(b.NumRows()); r.index++ {
			if seen++; varies || seen == 1 {
				if final, err = render.Execute(body, env, st.format); err != nil {
					if _, thrown := errors.AsType[*template.Thrown](err); thrown {
						return err
					}
					return failedRow(r, r.index, seen, err)
				}
				final.SQL = hints.Fill(final.SQL, st.format.Rules)
			}
			if out != nil {
				if err := out.add(ctx, final, r, seen); err != nil {
					return err
				}
			}
		}
		if out == nil {
			return ctx.Err()
		}
		out.progress.Add(int(b.NumRows()))
		return out.flush(ctx, r)
	})
	if out == nil {
		st.rows = seen
		return err
	}
	st.step.read.Add(seen)
	st.notef("ran for %d source rows", seen)
	if err == nil {
		st.step.count(st.sql, st.rows)
	}
	return err
}

func failedRow(r *row, index int, number int64, err error) error {
	const shown = 12
	names := table.Names(r.columns)
	return fmt.Errorf("source row %d (%s): %w", number, batch.Locate(r.batch, r.columns, names[:min(len(names), shown)], index), err)
}

// sender sends the statements of consecutive rows together, for as long as only their parameters differ.
type sender struct {
	*statement
	to       connector.SQLSession
	progress Progress
	logged   bool
	// most is the number of statements that may be sent together.
	most int

	pending string
	lists   [][]connector.Arg
	// first is the first pending row: its index in the batch, and its number in the source.
	first  int
	number int64
}

func (s *sender) add(ctx context.Context, final template.Statement, r *row, number int64) error {
	sql := strings.TrimSpace(final.SQL)
	if sql != s.pending || len(final.Binds) == 0 || len(s.lists) == s.most {
		if err := s.flush(ctx, r); err != nil {
			return err
		}
	}
	if s.pending = sql; sql == "" {
		return nil
	}
	if len(s.lists) == 0 {
		s.first, s.number = r.index, number
	}
	s.lists = append(s.lists, s.args(final.Binds, r))
	return nil
}

func (s *sender) flush(ctx context.Context, r *row) (err error) {
	if len(s.lists) == 0 {
		return nil
	}
	if !s.logged {
		s.at = s.def.Connection
		s.sending(s.pending)
		s.logged = true
	}
	var changed int64
	done := 0
	if len(s.lists[0]) == 0 {
		changed, err = s.to.Exec(ctx, s.pending)
	} else {
		changed, done, err = s.to.ExecEach(ctx, s.pending, s.lists)
	}
	s.rows += changed
	if err != nil {
		done = min(done, len(s.lists)-1)
		s.sending(s.pending)
		return failedRow(r, s.first+done, s.number+int64(done), err)
	}
	s.lists = s.lists[:0]
	return nil
}
