package app

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/hint"
	"millrace/internal/project"
	"millrace/internal/repository"
	"millrace/internal/run"
)

// hintTable opens nothing yet. It has connections of its own, so that a look-up never waits for a step's.
func (a *App) hintTable(config *project.Config) *repository.Hints {
	at, fault := config.Hints()
	set := a.only(at)
	return &repository.Hints{Open: func(ctx context.Context, write bool) (*connection.Connection, error) {
		switch {
		case fault != nil:
			return nil, fault
		case at.Kind == project.SQLite && !write && absent(at.Path):
			return nil, connector.ErrNotFound
		}
		set.Forget() // a server that was down may be back
		return set.Open(ctx, diag.Text{Value: at.Name}, write)
	}}
}

// createHints makes the table for a run, which can do without one.
func (a *App) createHints(ctx context.Context, r *run.Runner) {
	if err := r.Hints.(*repository.Hints).Create(ctx); err != nil && ctx.Err() == nil {
		a.notify(fmt.Sprintf("warning: going on without hints: %v", err))
	}
}

// openHints readies the table for a hint command. If that only reads, a table that cannot be made is worth only a warning.
func (a *App) openHints(ctx context.Context, changes bool) (*repository.Hints, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	if _, err := config.Hints(); err != nil {
		return nil, err
	}
	if config.HintsInRepository() {
		repo, err := a.repository(ctx, config, true)
		if err != nil {
			return nil, err
		}
		defer repo.Close()
	}
	table := a.hintTable(config)
	if err := table.Create(ctx); err != nil && (changes || !errors.Is(err, repository.ErrCannotCreate)) {
		return nil, err
	} else if err != nil {
		a.notify(fmt.Sprintf("warning: %v", err))
	}
	return table, nil
}

// Hint is a row of the hints table.
type Hint struct {
	hint.Row
	// Problem says why the hint would not be used.
	Problem string `json:"problem,omitempty"`
}

// HintChange says what a command did to the hints table.
type HintChange struct {
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
}

// typedHint checks a hint from the command line.
func typedHint(job, task, text string) (hint.Row, error) {
	h, err := hint.Parse(text)
	if err == nil {
		err = h.FitsAny()
	}
	if err != nil {
		return hint.Row{}, diag.Usagef(diag.Pos{}, "the hint %.200q is refused: %w", h.Text, err)
	}
	return hint.Row{Job: job, Task: task, Hint: h.Text}, nil
}

// SetHint gives a task a hint in the chosen environment, in place of those that it has there unless add is set.
func (a *App) SetHint(ctx context.Context, job, task, text string, add bool) (*HintChange, error) {
	if job == "" || task == "" {
		return nil, diag.Usagef(diag.Pos{}, "a hint needs a job and a task").Hintf("write '*' for any")
	}
	row, err := typedHint(job, task, text)
	if err != nil {
		return nil, err
	}
	table, err := a.openHints(ctx, true)
	if err != nil {
		return nil, err
	}
	removed, err := table.Change(ctx, job, task, a.Env, row.Hint, add)
	if err != nil {
		return nil, err
	}
	a.warnOfStrays(a.hintedJobs(ctx, []hint.Row{row}), []hint.Row{row})
	return &HintChange{Added: 1, Removed: removed}, nil
}

// UnsetHints removes the hints of a job's task in the chosen environment, or with no task all the job's.
func (a *App) UnsetHints(ctx context.Context, job, task string) (*HintChange, error) {
	table, err := a.openHints(ctx, true)
	if err != nil {
		return nil, err
	}
	removed, err := table.Change(ctx, job, task, a.Env, "", false)
	if err != nil {
		return nil, err
	}
	left, err := table.Current(ctx, job)
	if slices.ContainsFunc(left, func(r hint.Row) bool { return r.Job == job && (task == "" || r.Task == task) && r.Environment == "" }) {
		a.notify("hints for every environment are left: unset them without --env")
	}
	return &HintChange{Removed: removed}, err
}

// Hints lists the table's rows in the order in which they apply.
func (a *App) Hints(ctx context.Context) ([]Hint, error) {
	table, err := a.openHints(ctx, false)
	if err != nil {
		return nil, err
	}
	rows, err := table.Current(ctx, "")
	if err != nil {
		return nil, err
	}
	jobs, all := a.hintedJobs(ctx, rows), []Hint{}
	for _, row := range rows {
		listed := Hint{Row: row, Problem: a.stray(jobs, row)}
		if _, err := typedHint(row.Job, row.Task, row.Hint); err != nil {
			listed.Problem = err.Error()
		} else if row.Expired {
			listed.Problem = "expired"
		}
		listed.Hint, listed.Problem = diag.Redact(listed.Hint), diag.Redact(listed.Problem)
		all = append(all, listed)
	}
	return all, nil
}

// hintedJobs gives the project's jobs by name, or nil if it cannot be read.
// A job is nil unless a row may be for it and it can be built.
func (a *App) hintedJobs(ctx context.Context, rows []hint.Row) map[string]*compile.Job {
	c, err := a.compiler()
	if err != nil {
		return nil
	}
	c.ForRun = true
	jobs := map[string]*compile.Job{}
	for _, name := range c.Project.JobNames() {
		if jobs[name] = nil; slices.ContainsFunc(rows, func(r hint.Row) bool { return r.Job == name || r.Job == hint.Any }) {
			if scenario, err := c.Build(ctx, []string{name}); err == nil {
				jobs[name] = scenario.Job(name)
			}
		}
	}
	return jobs
}

// stray says that a row matches no task, or gives "" if it may match one. Where there are no jobs, scenarios may hold any.
func (a *App) stray(jobs map[string]*compile.Job, row hint.Row) string {
	if len(jobs) == 0 || row.Expired || row.Environment != "" && row.Environment != a.Env {
		return ""
	}
	var names []string
	for name, job := range jobs {
		switch {
		case row.Job != name && row.Job != hint.Any:
			names = append(names, name)
		case job == nil || row.InJob(name, job.Module, a.Env) && run.HasTask(job, row):
			return ""
		}
	}
	typed := row.Job
	if job := jobs[row.Job]; job != nil {
		typed, names = row.Task, run.TaskNames(job)
	}
	slices.Sort(names)
	if near := diag.Nearest(typed, names); near != "" && near != typed {
		return fmt.Sprintf("matches no task; did you mean %q?", near)
	}
	return "matches no task"
}

func (a *App) warnOfStrays(jobs map[string]*compile.Job, rows []hint.Row) {
	for _, row := range rows {
		if problem := a.stray(jobs, row); problem != "" {
			a.notify(fmt.Sprintf("warning: the hint %.200q for task %q of %s %s", row.Hint, row.Task, row.Job, problem))
		}
	}
}

// checkHints warns of the hints that match no task, as far as a scenario of some of the project's jobs shows.
func (a *App) checkHints(ctx context.Context, c *compile.Compiler, r *run.Runner) error {
	if _, err := c.Project.Hints(); err != nil && !c.Project.HintsInRepository() {
		return err
	}
	rows, err := r.Hints.Current(ctx, "")
	if err != nil {
		a.notify(fmt.Sprintf("warning: the hints are not checked: %v", err))
	}
	jobs := map[string]*compile.Job{}
	for _, name := range c.Project.JobNames() {
		jobs[name] = nil
	}
	for _, job := range r.Scenario.Jobs {
		jobs[job.Job] = job
	}
	a.warnOfStrays(jobs, rows)
	return nil
}

// HintHistory gives the times of a job's task, newest first, or with no task those of each task that has had hints.
func (a *App) HintHistory(ctx context.Context, job, task string, limit int) ([]repository.Timing, error) {
	if _, err := a.openHints(ctx, false); err != nil {
		return nil, err
	}
	repo, err := a.existingRepository(ctx)
	if errors.Is(err, repository.ErrAbsent) {
		return []repository.Timing{}, nil
	} else if err != nil {
		return nil, err
	}
	defer repo.Close()
	return repo.Timings(ctx, job, task, limit)
}

// TryHint gives the database's plan for a task without a hint and with it. The job may be a scenario's file.
func (a *App) TryHint(ctx context.Context, name, task, text string) (*run.Trial, error) {
	row, err := typedHint(name, task, text)
	if err != nil {
		return nil, err
	}
	r, err := a.dryRunner(ctx, name)
	if err != nil {
		return nil, err
	}
	job := r.Scenario.Job(r.Scenario.Run[0])
	if len(r.Scenario.Run) > 1 || job.Kind == compile.Package {
		return nil, diag.Usagef(diag.Pos{}, "%s is more than one step", name).Hintf("name the mapping or procedure that has the task")
	}
	if r.Hints, err = a.openHints(ctx, false); err != nil {
		return nil, err
	}
	row.Job = job.Job
	return r.Try(ctx, job, row)
}
