package run

import (
	"context"
	"errors"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/table"
)

// statements is a task of ready-made SQL while it runs.
type statements struct {
	*step
	def *compile.Task
	on  *connection.Connection
}

// runStatements sends a task's statements at once. If that is refused, it sends them one by one, to lose no more than it must.
func (s *step) runStatements(ctx context.Context, t *task, def *compile.Task) error {
	on, err := s.open(ctx, def.Connection, true)
	if err != nil {
		return err
	}
	st, todo, optional := statements{s, def, on}, []compile.Statement{}, false
	var all []string
	for _, one := range def.Statements {
		if one.SQL == "" {
			st.leave(t, one.Omission)
			continue
		}
		todo, all, optional = append(todo, one), append(all, one.SQL), optional || one.Omission.What != ""
	}
	t.quiet = len(t.notes) == 0
	asks := slices.ContainsFunc(todo, func(one compile.Statement) bool { return one.Fault != "" })
	switch whole := strings.Join(all, ";\n"); {
	case len(todo) == 0:
		return nil
	case s.dry != nil || !optional && !asks:
		return st.send(ctx, t, whole, false)
	case !asks && !on.DB.Dialect().DDLCommits:
		if err := st.send(ctx, t, whole, true); err == nil || fatal(ctx, err) {
			return err
		}
		t.notef("refused as a whole, so sent one by one")
	}
	for _, one := range todo {
		if err := st.alone(ctx, t, one); err != nil {
			return err
		}
	}
	return nil
}

func fatal(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, connector.ErrAborted)
}

func (st statements) alone(ctx context.Context, whole *task, one compile.Statement) error {
	optional := one.Omission.What != ""
	err := st.task(ctx, strings.TrimSpace(st.def.Name+" "+one.Omission.What), st.def.Connection, func(ctx context.Context, t *task) error {
		if one.Fault != "" {
			return st.ask(ctx, t, one)
		}
		return st.send(ctx, t, one.SQL, optional)
	})
	if err == nil || !optional || fatal(ctx, err) {
		return err
	}
	if one.Else != "" {
		if err := st.send(ctx, whole, one.Else, false); err != nil {
			return err
		}
	}
	one.Omission.Reason = strings.Join(strings.Fields(message(err)), " ")
	st.leave(whole, one.Omission)
	return nil
}

// send runs SQL. If it is only tried, its failure leaves the step's transaction usable.
func (st statements) send(ctx context.Context, t *task, sql string, try bool) error {
	if st.mapping != nil {
		sql = strings.ReplaceAll(sql, compile.NewTable, st.on.DB.Dialect().Table(st.mapping.newTable()))
	}
	if t.sending(sql); st.dry != nil {
		return nil
	}
	def := *st.def
	def.IgnoreErrors = try
	return st.guarded(ctx, &def, st.on, func(in *session) error {
		_, err := in.Session.(connector.SQLSession).Exec(ctx, sql)
		return err
	})
}

func (st statements) ask(ctx context.Context, t *task, one compile.Statement) error {
	t.sending(one.SQL)
	return st.guarded(ctx, st.def, st.on, func(in *session) error {
		rows, err := in.Session.(connector.SQLSession).Read(ctx, connector.Query{SQL: one.SQL})
		if err != nil {
			return err
		}
		return rows.Each(ctx, func(batch.Batch) error { return errors.New(one.Fault) })
	})
}

func (st statements) leave(t *task, o table.Omission) {
	if st.dry != nil {
		return
	}
	what := o.What
	if o.Table != "" {
		what += " of " + o.Table
	}
	t.notef("left behind %s: %s", what, o.Reason)
	st.Observer.Notify(t.notes[len(t.notes)-1])
	st.mu.Lock()
	defer st.mu.Unlock()
	st.result.LeftBehind = append(st.result.LeftBehind, o)
}
