package repository

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"

	"millrace/internal/diag"
)

// KeyTakenError is Start's error when run ID already has the key. Resume it instead.
type KeyTakenError struct{ ID string }

func (e *KeyTakenError) Error() string { return "run " + e.ID + " already has this run key" }

// Start records a new run. The caller must Finish it.
func (r *Repository) Start(ctx context.Context, run NewRun) (*RunLog, error) {
	return r.claim(ctx, func(s session, l *RunLog) error {
		var keyHash, scenario sql.NullString
		if run.Key != "" {
			keyHash = sql.NullString{Valid: true, String: digest(append([]string{run.Key, run.Environment}, slices.Sorted(slices.Values(run.Jobs))...)...)}
		}
		var latest, taken sql.NullString
		err := s.row(ctx, `select (select max(id) from millrace_runs), (select id from millrace_runs where key_hash = $1)`, keyHash).Scan(&latest, &taken)
		if err != nil {
			return err
		}
		if taken.Valid {
			return &KeyTakenError{ID: taken.String}
		}
		if len(run.Scenario) > 0 {
			scenario = sql.NullString{Valid: true, String: fmt.Sprintf("%x", sha256.Sum256(run.Scenario))}
			if err := s.exec(ctx, `insert into millrace_scenarios values ($1, $2) on conflict do nothing`, scenario, run.Scenario); err != nil {
				return err
			}
		}
		l.Scenario = run.Scenario
		l.Run = Run{
			ID: newID(latest.String), Jobs: run.Jobs, Environment: run.Environment, Vars: maps.Clone(run.Vars),
			Key: run.Key, Attempt: 1, Status: Running, Started: now(),
		}
		for name, v := range run.Vars {
			l.vars[name] = cleanVar(v)
		}
		// A restart needs the environment's name exactly, and like the scenario it holds no secret.
		err = s.exec(ctx, `insert into millrace_runs (id, jobs, environment, vars, scenario, run_key, key_hash, started) values ($1, $2, $3, $4, $5, $6, $7, $8)`,
			l.ID, cleanList(run.Jobs), storable(run.Environment), toJSON(l.vars), scenario, clean(run.Key), keyHash, l.Started)
		for i := 0; i < len(run.Jobs) && err == nil; i++ {
			err = s.exec(ctx, `insert into millrace_run_jobs values ($1, $2) on conflict do nothing`, l.ID, digest(run.Jobs[i]))
		}
		return err
	})
}

// Resume claims a failed or interrupted run, given by id or as "last", for a new attempt. Of several
// callers one wins. The error for any other run wraps ErrRunning, ErrDone or ErrNotFound.
func (r *Repository) Resume(ctx context.Context, id string) (*RunLog, error) {
	return r.claim(ctx, func(s session, l *RunLog) (err error) {
		if l.Run, err = readRun(ctx, s, id); err != nil {
			return err
		}
		switch l.Status {
		case Running:
			return diag.Failf(diag.Pos{}, "run %s %w", l.ID, ErrRunning).Hintf("wait for it to end, or stop its process")
		case Done, Skipped:
			return diag.Failf(diag.Pos{}, "run %s %w", l.ID, ErrDone).Hintf("only a failed or interrupted run can be restarted")
		}
		err = s.row(ctx, `select content from millrace_scenarios join millrace_runs on scenario = hash where id = $1`, l.ID).Scan(&l.Scenario)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		steps, err := readSteps(ctx, s, l.ID)
		if err != nil {
			return err
		}
		for _, step := range steps {
			l.steps, l.tries[step.pathHash], l.history[step.pathHash] = step.number, step.Attempt, &step
		}
		maps.Copy(l.vars, l.Vars)
		l.Attempt, l.Status = l.Attempt+1, Running
		return s.exec(ctx, `update millrace_runs set attempt = $2, status = 'running', ended = null, error = '' where id = $1`, l.ID, l.Attempt)
	})
}

// claim has record mark a run as running, and takes the attempt's lock before that can be seen.
func (r *Repository) claim(ctx context.Context, record func(session, *RunLog) error) (*RunLog, error) {
	conn, err := r.db.Conn(ctx)
	if err != nil {
		return nil, r.wrap(err)
	}
	l := &RunLog{repository: r, conn: conn, vars: map[string]Var{}, history: map[string]*storedStep{}, tries: map[string]int{}}
	err = r.exclusivelyOn(ctx, conn, func(s session) (err error) {
		if err := r.settle(ctx, s); err != nil {
			return err
		}
		if err := record(s, l); err != nil {
			return err
		}
		l.release, err = r.engine.hold(ctx, s, attempt{l.ID, l.Attempt})
		return err
	})
	if err != nil {
		l.close()
		return nil, r.wrap(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open[l] = true
	return l, nil
}
