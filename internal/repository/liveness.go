package repository

import (
	"context"
	"database/sql"
	"fmt"
)

// attempt is one process's turn at a run. Its lock is taken before the row that says "running" is
// committed, and released after the row that says otherwise. So an attempt whose lock is free, and
// whose row is running when read afterwards, is dead.
type attempt struct {
	run    string
	number int
}

func (a attempt) String() string { return fmt.Sprintf("%s.%d", a.run, a.number) }

// unheld finds the attempts that were running, and have since died or finished.
func (r *Repository) unheld(ctx context.Context, s session) (map[attempt]bool, error) {
	var running []attempt
	err := s.each(ctx, func(rows *sql.Rows) error {
		var a attempt
		err := rows.Scan(&a.run, &a.number)
		running = append(running, a)
		return err
	}, `select id, attempt from millrace_runs where status = 'running'`)
	if err != nil {
		return nil, err
	}
	unheld := map[attempt]bool{}
	for _, a := range running {
		held, err := r.engine.held(ctx, s, a)
		if err != nil {
			return nil, err
		}
		if !held {
			unheld[a] = true
		}
	}
	return unheld, nil
}

// settle records dead attempts as interrupted. It needs an exclusive transaction, in which no run can finish.
// Readers do not call it, so that they need no right to write.
func (r *Repository) settle(ctx context.Context, s session) error {
	dead, err := r.unheld(ctx, s)
	if err != nil {
		return err
	}
	for a := range dead {
		if err := s.exec(ctx, `update millrace_runs set status = 'interrupted' where id = $1`, a.run); err != nil {
			return err
		}
		if err := interruptRest(ctx, s, a.run); err != nil {
			return err
		}
		r.engine.forget(a)
	}
	return nil
}

func interruptRest(ctx context.Context, s session, run string) error {
	if err := s.exec(ctx, `update millrace_steps set status = 'interrupted' where run = $1 and status = 'running'`, run); err != nil {
		return err
	}
	return s.exec(ctx, `update millrace_tasks set status = 'interrupted' where run = $1 and status = 'running'`, run)
}
