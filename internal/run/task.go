package run

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/hint"
	"millrace/internal/module"
	"millrace/internal/repository"
	"millrace/internal/table"
	"millrace/internal/template"
)

// task is the record of one task while it runs.
type task struct {
	step     *step
	name, on string
	log      *repository.TaskLog
	// sql is the latest statement, and sent the same with the hints of the place that it is at.
	sql, sent, at string
	hints         taskHints
	rows          int64
	notes         []string
	// ignorable says that a failure does not stop the step.
	ignorable bool
	// quiet leaves the task out of the log unless it sends SQL or fails.
	quiet bool
	err   error // of the log
}

func (t *task) notef(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

// sending logs a statement before it is sent.
func (t *task) sending(sql string) {
	t.sql, t.sent = sql, sql
	if sql != "" {
		t.sent = t.hints.sets[t.at].Sent(sql)
		t.warnOfHints(false)
	}
	switch {
	case t.step.dry != nil || t.err != nil:
	case t.log == nil:
		t.log, t.err = t.step.log.StartTask(repository.NewTask{Job: t.step.job.Job, Name: t.name, Connection: t.on, SQL: t.sent, Hints: t.usedHints()})
	default:
		t.err = t.log.SetSQL(t.sent, t.usedHints())
	}
}

// errNotDue ends a task whose condition is false.
var errNotDue = errors.New("not due")

// task does some work as a named task, and logs it.
func (s *step) task(ctx context.Context, name, on string, work func(context.Context, *task) error) error {
	return s.listedTask(ctx, name, on, nil, work)
}

// listedTask is task for one of the job's own tasks, by whose place in the list hints may find it.
func (s *step) listedTask(ctx context.Context, name, on string, built *compile.Task, work func(context.Context, *task) error) error {
	t := &task{step: s, name: name, on: on}
	err := plainly(work(t.findHints(ctx, built), t))
	if t.sql != "" && len(t.hints.rows) > 0 {
		if t.hints.sets[t.at].Sent(t.sql) != t.sent { // a setting was refused, or sent in other words
			t.sending(t.sql)
		}
		t.warnOfHints(err == nil)
	}
	result := repository.TaskResult{Status: statusOf(ctx, err), Rows: t.rows, Error: message(err), Notes: t.notes}
	switch {
	case errors.Is(err, errNotDue):
		result.Status, result.Error, err = repository.Skipped, "", nil
	case err != nil && t.ignorable && ctx.Err() == nil && !errors.Is(err, connector.ErrAborted):
		s.Observer.Notify(fmt.Sprintf("%s: ignoring the failure of task %q: %s", s.name, name, result.Error))
		result.Ignored, err = true, nil
	}
	if s.dry != nil {
		return s.dry.add(t, result, err)
	}
	if t.log == nil && (!t.quiet || result.Error != "") {
		t.sending(t.sql)
	}
	if t.log != nil && t.err == nil {
		t.err = t.log.Finish(result)
	}
	if t.err != nil {
		return errors.Join(err, fmt.Errorf("writing the run log: %w", t.err))
	}
	return err
}

// runTask runs one of the job's tasks, which has been through the step stage since it was built.
func (s *step) runTask(ctx context.Context, def, built *compile.Task) error {
	builtin := module.IsBuiltin(def.Pos)
	err := s.listedTask(ctx, def.Name, def.Connection, built, func(ctx context.Context, t *task) error {
		t.ignorable, t.quiet = def.IgnoreErrors, builtin
		host := s.host(ctx, def.Connection, def.SourceConnection)
		s.dry.staged(built, def)
		if due, err := s.due(ctx, def, host); err != nil {
			return err
		} else if !due {
			return errNotDue
		}
		err := s.perform(ctx, t, def, host)
		for _, change := range s.render.Scope.Changed() {
			if !builtin {
				t.notef("%s = %s", change.Name, change.Value)
			}
		}
		return err
	})
	if err == nil || builtin {
		return err
	}
	return fmt.Errorf("task %q: %w", def.Name, err)
}

// due works out a task's condition.
func (s *step) due(ctx context.Context, def *compile.Task, host *module.Host) (bool, error) {
	if def.When == nil {
		return true, nil
	}
	condition, err := s.text(def.When, host, template.Format{Rules: dialect.DuckDB.Rules})
	switch condition = strings.TrimSpace(condition); {
	case err != nil || condition == "false" || condition == "0" || condition == "":
		return false, err
	case condition == "true" || condition == "1":
		return true, nil
	}
	return s.typer().Holds(ctx, diag.Text{Value: condition})
}

func (s *step) perform(ctx context.Context, t *task, def *compile.Task, host *module.Host) error {
	if def.Statements != nil {
		return s.runStatements(ctx, t, def)
	}
	if def.Load != "" {
		return s.guarded(ctx, def, s.mapping.to, func(*session) error { return s.mapping.loadTask(ctx, t, def) })
	}
	st := &statement{task: t, def: def, host: host, program: def.Script, format: template.Format{Plain: true}}
	if def.SQL != nil {
		var err error
		if st.on, err = s.open(ctx, def.Connection, true); err != nil {
			return err
		}
		db, err := st.on.Database(def.Pos)
		if err != nil {
			return err
		}
		st.program, st.format = def.SQL, template.Format{Rules: db.Dialect().Rules, Placeholder: db.Dialect().Param, CheckHint: hint.Checker(db.Dialect())}
	}
	if def.Source != nil {
		return st.forEachRow(ctx)
	}
	return st.once(ctx)
}

// guarded runs a task's work in the transaction that the task asks for.
func (s *step) guarded(ctx context.Context, def *compile.Task, on *connection.Connection, work func(*session) error) error {
	if s.dry != nil {
		return work(nil)
	}
	if s.apart(def, on) {
		begun, err := on.Begin(ctx)
		if err != nil {
			return err
		}
		defer begun.Close()
		if err := work(&session{Session: begun}); err != nil {
			return err
		}
		s.committed = true
		return begun.Commit(ctx)
	}
	shared, err := s.session(ctx, on)
	if err != nil {
		return err
	}
	if sql, ok := shared.Session.(connector.SQLSession); ok && def.IgnoreErrors {
		return sql.Try(ctx, func() error { return work(shared) })
	}
	return work(shared)
}

// apart reports whether a task commits by itself. Where there is one writer, it cannot while the step's transaction is open.
func (s *step) apart(def *compile.Task, on *connection.Connection) bool {
	return def.OwnTransaction && def.Load == "" && (!on.DB.Dialect().OneWriter || s.opened(on) == nil)
}

// statement is a task's SQL or script while it is executed.
type statement struct {
	*task
	def     *compile.Task
	host    *module.Host
	program *template.Program
	format  template.Format
	// on is nil for a script.
	on *connection.Connection
}

func (st *statement) once(ctx context.Context) error {
	s, env := st.step, st.step.render.Env(st.host)
	if s.trying && st.on != nil {
		sql, err := s.render.Query(st.program, st.host, st.on.DB.Dialect())
		st.sending(hint.From(ctx).Fill(sql, st.format.Rules))
		return err
	}
	p, err := s.render.Run(template.Task, st.program, env)
	if err != nil {
		return err
	}
	s.dry.after(template.Task, p)
	final, err := s.render.Execute(p, env, st.format)
	if err != nil || st.on == nil {
		return err
	}
	sql := strings.TrimSpace(hint.From(ctx).Fill(final.SQL, st.format.Rules))
	if sql == "" {
		return errNotDue
	}
	args := st.args(final.Binds, nil)
	if st.sending(sql); s.dry != nil || st.err != nil {
		return nil //nolint:nilerr // the task reports a failure of its log
	}
	if direct, ok := st.on.DB.(connector.Direct); ok && s.apart(st.def, st.on) {
		s.committed = true
		st.rows, err = direct.ExecDirect(ctx, sql, args...)
	} else {
		err = s.guarded(ctx, st.def, st.on, func(in *session) (err error) {
			st.rows, err = in.Session.(connector.SQLSession).Exec(ctx, sql, args...)
			return err
		})
	}
	if err == nil {
		s.count(sql, st.rows)
	}
	return err
}

func (st *statement) args(binds []template.Bind, from *row) []connector.Arg {
	args := make([]connector.Arg, len(binds))
	for i, bind := range binds {
		if bind.Column >= 0 {
			args[i] = from.arg(bind.Column)
			continue
		}
		args[i] = st.step.render.Arg(bind.Name, st.on.DB.Dialect())
		if from == nil && args[i].Null {
			st.notef(":%s is NULL", bind.Name)
		} else if from == nil {
			st.notef(":%s = %s", bind.Name, batch.Excerpt(diag.Redact(args[i].Text)))
		}
	}
	return args
}

var writing = regexp.MustCompile(`(?is)^(?:\s+|--[^\n]*|/\*.*?\*/)*(insert|replace|merge|update|delete)\b(?:\s|/\*.*?\*/|or\s+\w+\b|into\b|from\b|only\b)*([^\s(]+)`)

// count adds a statement's rows to the step's, unless they went to a work table.
func (s *step) count(sql string, rows int64) {
	match := writing.FindStringSubmatch(sql[:min(len(sql), 4096)])
	if match == nil {
		return
	}
	switch verb := strings.ToLower(match[1]); {
	case strings.Contains(match[2], table.OwnPrefix) && (s.mapping == nil || !strings.Contains(match[2], s.mapping.newTable().Name)):
	case verb == "update":
		s.changes.Updated += rows
	case verb == "delete":
		s.changes.Deleted += rows
	case verb == "merge":
		s.changes.Inserted, s.merged = s.changes.Inserted+rows, rows
	default:
		s.changes.Inserted += rows
	}
}

// Merged implements module.Load.
func (m *mapping) Merged(inserted int64) error {
	updated := m.merged - inserted
	if inserted < 0 || updated < 0 {
		return fmt.Errorf("the last MERGE wrote %d rows, so it cannot have inserted %d", m.merged, inserted)
	}
	m.changes.Inserted, m.changes.Updated, m.merged = m.changes.Inserted-updated, m.changes.Updated+updated, 0
	return nil
}
