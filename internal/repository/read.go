package repository

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"millrace/internal/diag"
)

// Last stands for the id of the newest run.
const Last = "last"

const selectRuns = `select id, jobs, environment, vars, run_key, attempt, status, started, ended, rows_read, rows_written, rows_rejected, error from millrace_runs`

func (run *Run) columns() []any {
	return []any{&run.ID, fromJSON(&run.Jobs), &run.Environment, fromJSON(&run.Vars), &run.Key, &run.Attempt, &run.Status,
		inUTC(&run.Started), inUTC(&run.Ended), &run.Read, &run.Written, &run.Rejected, &run.Error}
}

// Filter chooses runs. Zero fields choose all.
type Filter struct {
	// Job is one of the names that the run was started with.
	Job    string
	Status Status
	Limit  int
}

// List gives runs, newest first.
func (r *Repository) List(ctx context.Context, filter Filter) ([]Run, error) {
	if filter.Status != "" && !slices.Contains(Statuses, filter.Status) {
		var known []string
		for _, status := range Statuses {
			known = append(known, string(status))
		}
		return nil, diag.Usagef(diag.Pos{}, "unknown status %q", filter.Status).Suggest(string(filter.Status), known)
	}
	unheld, err := r.unheld(ctx, r.pool())
	if err != nil {
		return nil, r.wrap(err)
	}
	if filter.Limit <= 0 {
		filter.Limit = math.MaxInt32
	}
	// Dead runs are stored as running, and are few.
	stored := []Status{filter.Status}
	if filter.Status == Interrupted && len(unheld) > 0 {
		stored = append(stored, Running)
	}
	runs, seen := []Run{}, map[string]bool{}
	for _, status := range stored {
		query, args := listQuery(filter, status)
		err := r.pool().each(ctx, func(rows *sql.Rows) error {
			var run Run
			err := rows.Scan(run.columns()...)
			if run.Status == Running && unheld[attempt{run.ID, run.Attempt}] {
				run.Status = Interrupted
			}
			if (filter.Status == "" || run.Status == filter.Status) && !seen[run.ID] {
				runs, seen[run.ID] = append(runs, run), true
			}
			return err
		}, query, args...)
		if err != nil {
			return nil, r.wrap(err)
		}
	}
	slices.SortFunc(runs, func(a, b Run) int { return strings.Compare(b.ID, a.ID) })
	return runs[:min(len(runs), filter.Limit)], nil
}

func listQuery(filter Filter, status Status) (query string, args []any) {
	query, order := selectRuns, "id"
	if filter.Job != "" {
		query, order, args = query+` join millrace_run_jobs on run = id and job_hash = $1`, "run", append(args, digest(filter.Job))
	}
	if status != "" {
		args = append(args, status)
		query += fmt.Sprintf(` where status = $%d`, len(args))
	}
	query += ` order by ` + order + ` desc`
	if status != Running {
		query += fmt.Sprintf(` limit %d`, filter.Limit)
	}
	return query, args
}

// Get gives a run, by its id or as Last, with its steps and tasks. The error for an unknown run wraps ErrNotFound.
func (r *Repository) Get(ctx context.Context, id string) (*Detail, error) {
	detail, err := r.get(ctx, r.pool(), id)
	return detail, r.wrap(err)
}

func (r *Repository) get(ctx context.Context, s session, id string) (*Detail, error) {
	unheld, err := r.unheld(ctx, s)
	if err != nil {
		return nil, err
	}
	run, err := readRun(ctx, s, id)
	if err != nil {
		return nil, err
	}
	dead := run.Status == Running && unheld[attempt{run.ID, run.Attempt}]
	show := func(status *Status) {
		if dead && *status == Running {
			*status = Interrupted
		}
	}
	steps, err := readSteps(ctx, s, run.ID)
	if err != nil {
		return nil, err
	}
	tasks := map[int][]Task{}
	err = s.each(ctx, func(rows *sql.Rows) error {
		var step int
		var t Task
		err := rows.Scan(&step, &t.Name, &t.Connection, &t.Status, inUTC(&t.Started), &t.SQL, fromJSON(&t.Hints),
			&t.Rows, &t.Seconds, &t.Error, &t.Ignored, fromJSON(&t.Notes))
		show(&t.Status)
		tasks[step] = append(tasks[step], t)
		return err
	}, `select step, name, connection, status, started, sql, hints, row_count, seconds, error, ignored, notes
		from millrace_tasks where run = $1 order by step, task`, run.ID)
	if err != nil {
		return nil, err
	}
	show(&run.Status)
	detail := &Detail{Run: run, Steps: []Step{}}
	for _, step := range steps {
		show(&step.Status)
		step.Tasks = append([]Task{}, tasks[step.number]...)
		detail.Steps = append(detail.Steps, step.Step)
	}
	return detail, nil
}

func readRun(ctx context.Context, s session, id string) (run Run, err error) {
	query, args := selectRuns+` where id = $1`, []any{storable(id)}
	if id == Last {
		query, args = selectRuns+` order by id desc limit 1`, nil
	}
	err = s.row(ctx, query, args...).Scan(run.columns()...)
	switch {
	case !errors.Is(err, sql.ErrNoRows):
		return run, err
	case id == Last:
		return run, diag.Usagef(diag.Pos{}, "%w: the log is empty", ErrNotFound)
	}
	return run, diag.Usagef(diag.Pos{}, "%w: %q", ErrNotFound, id).Hintf(`"millrace runs list" shows the ids`)
}

type storedStep struct {
	Step
	number   int
	pathHash string
	// passed is the hash of the path that a package left behind after this step, if any.
	passed string
}

func readSteps(ctx context.Context, s session, run string) (steps []storedStep, err error) {
	err = s.each(ctx, func(rows *sql.Rows) error {
		var t storedStep
		err := rows.Scan(&t.number, &t.pathHash, &t.Path, &t.Name, &t.Attempt, &t.Status, inUTC(&t.Started), inUTC(&t.Ended),
			&t.Read, &t.Written, &t.Rejected, &t.Inserted, &t.Updated, &t.Deleted, &t.Message, &t.InDoubt, &t.passed)
		t.InDoubt = t.InDoubt && (t.Status == Running || t.Status == Interrupted)
		steps = append(steps, t)
		return err
	}, `select step, path_hash, path, name, attempt, status, started, ended, rows_read, rows_written, rows_rejected,
		rows_inserted, rows_updated, rows_deleted, message, committing, passed_hash from millrace_steps where run = $1 order by step`, run)
	return steps, err
}
