package repository

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"sync"
	"time"
)

// writeTimeout bounds a write, which no context of the caller's does.
const writeTimeout = time.Minute

// RunLog writes one attempt at a run. It is safe for concurrent use. Its methods, and those of
// its steps and tasks, take no context, so that a cancelled run can still say how it ended.
type RunLog struct {
	// Run is the run as this attempt found it. After Resume, its rows, end and error are those of the attempt before.
	Run
	Scenario []byte

	repository *Repository

	mu      sync.Mutex
	conn    *sql.Conn // nil once closed
	release func()
	vars    map[string]Var
	tries   map[string]int
	history map[string]*storedStep // the last try that ended at each path, by its hash
	steps   int
}

// StepLog writes one try at a step.
type StepLog struct {
	run           *RunLog
	number, tasks int
	stored        storedStep
}

// TaskLog writes one task.
type TaskLog struct {
	step    *StepLog
	number  int
	started time.Time
}

// write gives work the run's connection, and guards the counters.
func (l *RunLog) write(work func(context.Context, session) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		return fmt.Errorf("the log of run %s is closed", l.ID)
	}
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	return l.repository.wrap(work(ctx, session{l.repository.engine, l.conn}))
}

func (l *RunLog) exec(query string, args ...any) error {
	return l.write(func(ctx context.Context, s session) error { return s.exec(ctx, query, args...) })
}

// SetVar records the new value of a variable.
func (l *RunLog) SetVar(name string, value Var) error {
	return l.write(func(ctx context.Context, s session) error {
		l.vars[name] = cleanVar(value)
		return s.exec(ctx, `update millrace_runs set vars = $2 where id = $1`, l.ID, toJSON(l.vars))
	})
}

// StartStep records a try at a step. The path must be the same in every attempt at the run.
func (l *RunLog) StartStep(path, name string) (*StepLog, error) {
	step, hash := &StepLog{run: l}, digest(path)
	err := l.write(func(ctx context.Context, s session) error {
		l.steps++
		l.tries[hash]++
		step.number = l.steps
		step.stored = storedStep{Step: Step{Path: clean(path), Name: name, Attempt: l.tries[hash], Started: now()}, number: l.steps, pathHash: hash}
		return s.exec(ctx, `insert into millrace_steps (run, step, path, path_hash, name, attempt, started) values ($1, $2, $3, $4, $5, $6, $7)`,
			l.ID, step.number, clean(path), hash, clean(name), l.tries[hash], now())
	})
	if err != nil {
		return nil, err
	}
	return step, nil
}

// Finish ends the attempt, and marks steps and tasks that are still running as interrupted.
// The rows replace those of earlier attempts. If it fails, the run shows as interrupted.
func (l *RunLog) Finish(result RunResult) error {
	defer l.close()
	if err := checkFinal(result.Status); err != nil {
		return err
	}
	return l.write(func(ctx context.Context, _ session) error {
		return l.repository.exclusivelyOn(ctx, l.conn, func(s session) error {
			if err := interruptRest(ctx, s, l.ID); err != nil {
				return err
			}
			return s.exec(ctx, `update millrace_runs set status = $2, ended = $3, rows_read = $4, rows_written = $5, rows_rejected = $6, error = $7 where id = $1`,
				l.ID, result.Status, now(), result.Read, result.Written, result.Rejected, clean(result.Error))
		})
	})
}

func (l *RunLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		return
	}
	// This closes the connection instead of pooling it, which ends PostgreSQL's lock and settings.
	_ = l.conn.Raw(func(any) error { return driver.ErrBadConn })
	l.conn = nil
	if l.release != nil {
		l.release()
	}
	l.repository.mu.Lock()
	defer l.repository.mu.Unlock()
	delete(l.repository.open, l)
}

// StartTask records a task. Call it before the statement is sent.
func (s *StepLog) StartTask(task NewTask) (*TaskLog, error) {
	t := &TaskLog{step: s}
	name, connection, statement, hints := clean(task.Name), clean(task.Connection), clean(task.SQL), cleanList(task.Hints)
	err := s.run.write(func(ctx context.Context, to session) error {
		s.tasks++
		t.number = s.tasks
		return to.exec(ctx, `insert into millrace_tasks (run, step, task, name, connection, started, sql, hints, job) values ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			s.run.ID, s.number, t.number, name, connection, now(), statement, hints, clean(task.Job))
	})
	if err != nil {
		return nil, err
	}
	t.started = time.Now()
	return t, nil
}

// Finish ends the step.
func (s *StepLog) Finish(result StepResult) error {
	if err := checkFinal(result.Status); err != nil {
		return err
	}
	ended := s.stored
	ended.Status, ended.Ended, ended.Rows, ended.Changes, ended.Message = result.Status, now(), result.Rows, result.Changes, result.Message
	s.run.mu.Lock()
	s.run.history[ended.pathHash] = &ended
	s.run.mu.Unlock()
	return s.run.exec(`update millrace_steps set status = $3, ended = $4, rows_read = $5, rows_written = $6, rows_rejected = $7,
		rows_inserted = $8, rows_updated = $9, rows_deleted = $10, message = $11 where run = $1 and step = $2`,
		s.run.ID, s.number, result.Status, now(), result.Read, result.Written, result.Rejected,
		result.Inserted, result.Updated, result.Deleted, clean(result.Message))
}

// SetSQL replaces the task's statement and hints.
func (t *TaskLog) SetSQL(sql string, hints []string) error {
	return t.step.run.exec(`update millrace_tasks set sql = $4, hints = $5 where run = $1 and step = $2 and task = $3`,
		t.step.run.ID, t.step.number, t.number, clean(sql), cleanList(hints))
}

// Finish ends the task.
func (t *TaskLog) Finish(result TaskResult) error {
	if err := checkFinal(result.Status); err != nil {
		return err
	}
	return t.step.run.exec(`update millrace_tasks set status = $4, row_count = $5, seconds = $6, error = $7, ignored = $8, notes = $9
		where run = $1 and step = $2 and task = $3`,
		t.step.run.ID, t.step.number, t.number, result.Status, result.Rows, time.Since(t.started).Round(time.Microsecond).Seconds(),
		clean(result.Error), result.Ignored, cleanList(result.Notes))
}

func checkFinal(status Status) error {
	switch status {
	case Done, Failed, Skipped, Interrupted:
		return nil
	}
	return fmt.Errorf("nothing can finish with the status %q", status)
}
