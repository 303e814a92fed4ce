package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/repository"
	"millrace/internal/template"
)

// sequence runs a package's steps, until one fails in a way that the package does not handle.
func (r *Runner) sequence(ctx context.Context, path string, job *compile.Job, previous *module.StepLog) (*module.StepLog, error) {
	for i, s := range job.Steps {
		var err error
		if previous, err = r.handled(ctx, fmt.Sprintf("%s/%d", path, i+1), job, s, previous); err != nil {
			return previous, err
		}
	}
	return previous, nil
}

// handled runs one step of a package, with its condition, retries and failure path.
func (r *Runner) handled(ctx context.Context, path string, job *compile.Job, s *compile.Step, previous *module.StepLog) (*module.StepLog, error) {
	// A restart does not go back to a step that the package had left behind.
	if last, ok := r.log.Passed(path); ok {
		return stepLog(last), nil
	}
	if before, ok := r.log.Earlier(path); ok && before.Status == repository.Skipped {
		return previous, nil
	}
	last, err := r.tried(ctx, path, job, s, previous)
	if err == nil || ctx.Err() != nil || !s.Continue && s.Handler == "" {
		return last, err
	}
	r.Observer.Notify(message(err))
	if s.Handler != "" {
		var failed error
		if last, failed = r.job(ctx, path+"/on_failure", s.Handler, r.Scenario.Job(s.Handler), last); failed != nil {
			return last, errors.Join(err, failed)
		}
	}
	return last, r.log.Pass(path)
}

func (r *Runner) tried(ctx context.Context, path string, job *compile.Job, s *compile.Step, previous *module.StepLog) (*module.StepLog, error) {
	if s.When.Value != "" && !r.log.Began(path) {
		holds, err := expr.NewTyper(r.Engine, r.variables()).Holds(ctx, s.When)
		if err != nil {
			return r.step(ctx, path, s.Name, job, previous, func(*step, context.Context) error { return err })
		}
		if !holds {
			return previous, r.skip(path, s.Name, s.When.Value+" is not true")
		}
	}
	for try := 0; ; try++ {
		last, err := r.once(ctx, path, job, s, previous)
		if err == nil || try == s.Retry.Times || ctx.Err() != nil || errors.Is(err, errInDoubt) {
			return last, err
		}
		r.Observer.Notify(fmt.Sprintf("%s\n%s: retry %d of %d in %s", message(err), s.Name, try+1, s.Retry.Times, s.Retry.Wait))
		select {
		case <-time.After(s.Retry.Wait):
			r.Connections.Forget()
		case <-ctx.Done():
			return last, ctx.Err()
		}
	}
}

func (r *Runner) once(ctx context.Context, path string, job *compile.Job, s *compile.Step, previous *module.StepLog) (*module.StepLog, error) {
	switch {
	case s.Run != "":
		return r.job(ctx, path, s.Name, r.Scenario.Job(s.Run), previous)
	case s.Set != nil:
		return r.step(ctx, path, s.Name, job, previous, func(st *step, ctx context.Context) error { return st.runSet(ctx, s.Set) })
	}
	logs, errs := make([]*module.StepLog, len(s.Parallel)), make([]error, len(s.Parallel))
	var branches sync.WaitGroup
	for i, branch := range s.Parallel {
		branches.Go(func() { logs[i], errs[i] = r.handled(ctx, fmt.Sprintf("%s/%d", path, i+1), job, branch, previous) })
	}
	branches.Wait()
	// What follows sees the first branch that failed, or else the last.
	seen := slices.IndexFunc(logs, func(l *module.StepLog) bool { return l != nil && l != previous && l.Failed })
	if seen < 0 {
		seen = len(logs) - 1
	}
	return logs[seen], errors.Join(errs...)
}

// runSet gives a variable its value.
func (s *step) runSet(ctx context.Context, set *compile.Set) error {
	return s.task(ctx, "set", set.Connection, func(ctx context.Context, t *task) error {
		host := s.host(ctx, set.Connection, "")
		p, err := s.render.Start(set.Value, host)
		if err != nil {
			return err
		}
		var value expr.Value
		if set.Connection == "" {
			var text string
			text, err = s.text(p, host, template.Format{Plain: true})
			value.Text = &text
		} else {
			value, err = s.queryValue(ctx, t, p, host)
		}
		if err != nil {
			return err
		}
		if value.Text != nil {
			t.notef("%s = %s", set.Name, batch.Excerpt(*value.Text))
		} else {
			t.notef("%s is NULL", set.Name)
		}
		return s.set(set.Name, value)
	})
}

// queryValue runs a query that gives one value. No row gives NULL.
func (s *step) queryValue(ctx context.Context, t *task, p *template.Program, host *module.Host) (value expr.Value, err error) {
	err = s.query(ctx, t, host.Connection, p, host, false, func(rows *connector.Rows) error {
		if len(rows.Columns) != 1 {
			return fmt.Errorf("the query must give one column, not %d", len(rows.Columns))
		}
		return rows.Each(ctx, func(b batch.Batch) error {
			if t.rows += b.NumRows(); t.rows > 1 {
				return errors.New("the query must give one row, but gives more")
			}
			if arg := newRow(b, rows.Columns).arg(0); !arg.Null {
				value = expr.Value{Text: &arg.Text, Kind: arg.Kind}
			}
			return nil
		})
	})
	return value, err
}
