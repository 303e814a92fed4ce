package repository

import (
	"context"
	"database/sql"
	"time"

	"millrace/internal/diag"
)

// Retention says which runs Prune removes: those that ended more than OlderThan ago and are not among
// the newest Keep. The zero value removes all. A running run always stays.
type Retention struct {
	OlderThan time.Duration
	Keep      int
}

// pruneBatch keeps each transaction short, since running jobs wait for it.
const pruneBatch = 1000

// Prune removes runs, and the scenarios that no run uses any more. It gives the number of runs removed.
func (r *Repository) Prune(ctx context.Context, keep Retention) (int, error) {
	if keep.OlderThan < 0 || keep.Keep < 0 {
		return 0, diag.Usagef(diag.Pos{}, "the age and the number of runs to keep cannot be negative")
	}
	var newest sql.NullString
	err := r.pool().row(ctx, `select (select id from millrace_runs order by id desc limit 1 offset $1)`, keep.Keep).Scan(&newest)
	cutoff, total := now().Add(-keep.OlderThan), 0
	for removed := pruneBatch; removed == pruneBatch && err == nil; {
		err = r.exclusively(ctx, func(s session) error {
			if err := r.settle(ctx, s); err != nil {
				return err
			}
			removed = 0
			err := s.each(ctx, func(*sql.Rows) error { removed++; return nil }, `delete from millrace_runs where id in (
				select id from millrace_runs where id <= $1 and status <> 'running' and coalesce(ended, started) <= $2 order by id limit $3
			) returning id`, newest, cutoff, pruneBatch)
			if err != nil || removed == pruneBatch {
				return err
			}
			return s.exec(ctx, `delete from millrace_scenarios where not exists (select 1 from millrace_runs where scenario = hash)`)
		})
		if err == nil {
			total += removed
		}
	}
	return total, r.wrap(err)
}
