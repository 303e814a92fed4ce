package repository

import (
	"context"
	"database/sql"
	"math"
	"time"
)

// Timing is how long a task took in one run, and under which hints.
type Timing struct {
	Run     string    `json:"run"`
	Job     string    `json:"job"`
	Task    string    `json:"task"`
	Status  Status    `json:"status"`
	Started time.Time `json:"started"`
	Hints   []string  `json:"hints"`
	Rows    int64     `json:"rows"`
	Seconds float64   `json:"seconds"`
}

// Timings gives the latest runs of a job's task, newest first. With no task, it gives those of each task
// that has ever had a hint, in the job if one is named. A limit of 0 is none.
func (r *Repository) Timings(ctx context.Context, job, task string, limit int) ([]Timing, error) {
	if limit <= 0 {
		limit = math.MaxInt32
	}
	timings := []Timing{}
	err := r.pool().each(ctx, func(rows *sql.Rows) error {
		var t Timing
		err := rows.Scan(&t.Run, &t.Job, &t.Task, &t.Status, inUTC(&t.Started), fromJSON(&t.Hints), &t.Rows, &t.Seconds)
		timings = append(timings, t)
		return err
	}, `select run, job, name, status, started, hints, row_count, seconds from millrace_tasks
		where status <> 'skipped' and $1 in ('', job)
		and (name = $2 or $2 = '' and (job, name) in (select job, name from millrace_tasks where hints <> '[]'))
		order by run desc, step desc, task desc limit $3`, clean(job), clean(task), limit)
	return timings, r.wrap(err)
}
