package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/hint"
	"millrace/internal/module"
	"millrace/internal/optimize"
	"millrace/internal/repository"
	"millrace/internal/template"
)

// step is one try at a mapping, a procedure or a package's set.
type step struct {
	*Runner
	job    *compile.Job
	name   string
	facts  module.Step
	render *module.Renderer
	// Exactly one of log and dry is set.
	log *repository.StepLog
	dry *Explanation

	sessions []*session
	// mapping is the target whose module is running.
	mapping *mapping
	reach   optimize.Reach
	// committed says that some of the step's work can no longer be undone.
	committed bool

	// widened holds the columns, as TARGET.COLUMN, that an earlier try found too narrow.
	widened map[string]bool

	read     atomic.Int64
	rejected int64
	changes  repository.Changes
	// merged is how many rows the last MERGE wrote. They count as inserted until the module says otherwise.
	merged int64
}

// session is the step's transaction on one database, or on one place that holds files.
type session struct {
	connector.Session
	key string
}

var errInDoubt = errors.New("was cut off as it committed, so it may or may not have changed its target")

// step logs one try at a step, unless the run has already finished that step.
func (r *Runner) step(ctx context.Context, path, name string, job *compile.Job, previous *module.StepLog, work func(*step, context.Context) error) (*module.StepLog, error) {
	if before, ok := r.log.Earlier(path); ok && before.Status == repository.Done {
		return stepLog(before), nil
	} else if ok && before.InDoubt && !repeatable(job) {
		return stepLog(before), diag.Failf(diag.Pos{}, "%s %w", name, errInDoubt).
			Hintf("look at the target, then start a new run of the jobs that are still needed")
	}
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return previous, ctx.Err()
	}
	s := r.newStep(job, name, previous)
	log, err := r.log.StartStep(path, name)
	if err != nil {
		return previous, err
	}
	s.log, s.facts.Run = log, r.log.ID
	begin := time.Now()
	err = work(s, connector.WithLabel(ctx, fmt.Sprintf("millrace %s %s", r.log.ID, job.Job)))
	s.closeSessions()
	return s.end(ctx, begin, err)
}

// end logs how a step ended.
func (s *step) end(ctx context.Context, begin time.Time, err error) (*module.StepLog, error) {
	r, name, log := s.Runner, s.name, s.log
	end := repository.StepResult{Status: statusOf(ctx, err), Rows: repository.Rows{Read: s.read.Load(), Rejected: s.rejected}, Message: message(err)}
	if err == nil {
		end.Changes, end.Written = s.changes, s.changes.Inserted+s.changes.Updated
	}
	result := StepResult{Name: name, Status: end.Status, Rows: end.Rows, Changes: end.Changes, Seconds: time.Since(begin).Seconds(), Message: end.Message}
	if s.job.Target != nil {
		result.Target = s.job.Target.String()
	} else if len(s.job.Routes) > 0 {
		result.Target = fmt.Sprint(len(s.job.Routes), " routes")
	}
	r.ended(result)
	if err != nil {
		err = inStep(name, err)
	}
	return stepLog(repository.Step{Name: name, Status: end.Status, Started: begin, Ended: time.Now(), Rows: end.Rows, Changes: end.Changes, Message: end.Message}),
		errors.Join(err, log.Finish(end))
}

// repeatable reports whether running a job twice leaves what running it once does.
func repeatable(job *compile.Job) bool {
	return len(job.Tasks) > 0 && module.IsBuiltin(job.Tasks[0].Pos) && (job.Module != "append" || job.Incremental != nil)
}

func inStep(name string, err error) error {
	var all []error
	for _, one := range diag.Split(err) {
		if e, ok := errors.AsType[*diag.Error](one); !ok || !e.Usage || e.Pos.File == "" {
			one = fmt.Errorf("%s: %w", name, one)
		}
		all = append(all, one)
	}
	return errors.Join(all...)
}

func stepLog(s repository.Step) *module.StepLog {
	return &module.StepLog{Name: s.Name, Message: s.Message, Failed: s.Status != repository.Done, Begin: s.Started, End: s.Ended,
		Inserted: s.Inserted, Updated: s.Updated, Deleted: s.Deleted, Rejected: s.Rejected}
}

func (r *Runner) newStep(job *compile.Job, name string, previous *module.StepLog) *step {
	s := &step{Runner: r, job: job, name: name, render: module.NewRenderer(r.variables()), widened: map[string]bool{}}
	if r.NoOptimize {
		s.reach = optimize.Nothing
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.steps++; r.began.IsZero() {
		r.began = time.Now().Truncate(time.Microsecond)
	}
	s.facts = module.Step{RunName: Name(r.Scenario.Run), Environment: r.Environment, Number: r.steps, Began: r.began, Previous: previous}
	return s
}

func (s *step) host(ctx context.Context, on, source string) *module.Host {
	facts := s.facts
	facts.Hints = hint.From(ctx)
	facts.Open = func(name string) (*connection.Connection, error) { return s.open(ctx, name, s.writes(name)) }
	if s.mapping != nil {
		facts.Load = s.mapping
	}
	return &module.Host{Subject: &s.job.Subject, Connection: on, Source: source, Step: &facts}
}

// writes reports whether the step may write to a connection.
func (s *step) writes(name string) bool {
	return s.job.Target != nil && s.job.Target.Connection == name ||
		slices.ContainsFunc(s.job.Tasks, func(t *compile.Task) bool { return t.Connection == name && t.SQL != nil })
}

func (s *step) open(ctx context.Context, name string, write bool) (*connection.Connection, error) {
	return s.Connections.Open(ctx, diag.Text{Value: name}, write)
}

// sessionKey is equal for connections that share a transaction.
func sessionKey(c *connection.Connection) string {
	switch {
	case c.DB == nil:
		return c.Name
	case c.DB.Dialect().OneWriter:
		return c.About.Identity
	}
	return strings.Join([]string{c.About.Identity, c.About.User, c.About.Schema}, "\x00")
}

// opened gives the step's session on a connection, or nil.
func (s *step) opened(c *connection.Connection) *session {
	if i := slices.IndexFunc(s.sessions, func(open *session) bool { return open.key == sessionKey(c) }); i >= 0 {
		return s.sessions[i]
	}
	return nil
}

// session gives the step's session on a connection, and begins it if need be.
func (s *step) session(ctx context.Context, c *connection.Connection) (*session, error) {
	if open := s.opened(c); open != nil {
		return open, nil
	}
	begun, err := c.Connector.(connector.Target).Begin(ctx)
	if err != nil {
		return nil, err
	}
	s.sessions = append(s.sessions, &session{Session: begun, key: sessionKey(c)})
	return s.sessions[len(s.sessions)-1], nil
}

// commit ends the step's transactions, a mapping's target last.
func (s *step) commit(ctx context.Context) error {
	if s.dry != nil || len(s.sessions) == 0 {
		return nil
	}
	if err := errors.Join(ctx.Err(), s.log.Committing()); err != nil {
		return err
	}
	for _, open := range slices.Backward(s.sessions) {
		// An interrupt now would only leave the outcome unknown.
		if err := open.Commit(context.WithoutCancel(ctx)); err != nil {
			return fmt.Errorf("commit: %w", err)
		}
		s.committed = true
	}
	return nil
}

// closeSessions undoes what was not committed.
func (s *step) closeSessions() {
	for _, open := range s.sessions {
		_ = open.Close() // the server undoes the work of a connection that is lost
	}
	s.sessions = nil
}

// runJob runs a mapping or a procedure.
func (s *step) runJob(ctx context.Context) (err error) {
	if s.job.Late && s.dry == nil {
		job, err := s.Rebuild(ctx, s.job.Job, s.render.Vars)
		if errors.Is(err, compile.ErrNoFiles) {
			s.Observer.Notify(s.name + ": " + compile.ErrNoFiles.Error())
			return nil
		} else if err != nil {
			return err
		}
		s.job = job
	}
	if s.job.Kind != compile.Procedure {
		return s.tryMapping(ctx)
	}
	if err := s.runTasks(ctx); err != nil {
		return err
	}
	return s.commit(ctx)
}

// startTasks takes all the job's templates through the build stage, now that nothing is deferred, and then the step stage.
func (s *step) startTasks(ctx context.Context) ([]*compile.Task, error) {
	tasks := make([]*compile.Task, len(s.job.Tasks))
	for i, built := range s.job.Tasks {
		t := *built
		tasks[i] = &t
	}
	for _, stage := range []template.Stage{template.Build, template.Step} {
		for _, t := range tasks {
			host := s.host(ctx, t.Connection, t.SourceConnection)
			host.Step.BeforeTasks = true
			env := s.render.Env(host)
			for _, part := range t.Parts() {
				var err error
				if *part.Program, err = s.render.Run(stage, *part.Program, env); err != nil {
					return nil, plainly(err)
				}
			}
		}
	}
	return tasks, nil
}

// runTasks runs each task in turn.
func (s *step) runTasks(ctx context.Context) error {
	tasks, err := s.startTasks(ctx)
	if err != nil {
		return err
	}
	if s.mapping != nil {
		if err := s.mapping.start(ctx); err != nil {
			return err
		}
	}
	for i, t := range tasks {
		if err := s.runTask(ctx, t, s.job.Tasks[i]); err != nil {
			return errors.Join(err, s.runAlways(ctx, tasks, i+1))
		}
	}
	if s.mapping != nil {
		return s.mapping.finish(ctx)
	}
	return nil
}

// runAlways runs the tasks that must run after a failure. The step's own work is undone first, and each commits by itself.
func (s *step) runAlways(ctx context.Context, tasks []*compile.Task, from int) error {
	const afterInterrupt = 30 * time.Second
	var errs []error
	for i, t := range tasks {
		if i < from || !t.Always || s.dry != nil {
			continue
		}
		if ctx.Err() != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), afterInterrupt)
			defer cancel()
		}
		s.closeSessions()
		t.OwnTransaction = true
		errs = append(errs, s.runTask(ctx, t, s.job.Tasks[i]))
	}
	return errors.Join(errs...)
}

// plainly leaves out where in a built-in module an error was thrown, which no user needs to know.
func plainly(err error) error {
	if thrown, ok := errors.AsType[*template.Thrown](err); ok {
		if e, ok := errors.AsType[*diag.Error](err); ok && module.IsBuiltin(e.Pos) {
			return thrown
		}
	}
	return err
}

// text finishes a template that has no source row.
func (s *step) text(p *template.Program, host *module.Host, format template.Format) (string, error) {
	p, err := s.render.Run(template.Task, p, s.render.Env(host))
	if err != nil {
		return "", err
	}
	statement, err := s.render.Execute(p, s.render.Env(host), format)
	return statement.SQL, err
}

func (s *step) typer() *expr.Typer { return expr.NewTyper(s.Engine, s.render.Vars) }
