package run

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/optimize"
	"millrace/internal/table"
)

// lent is a session that several steps share, and that none of them can end.
type lent struct {
	connector.SQLSession
	on      *connection.Connection
	unbound bool
}

func (lent) Commit(context.Context) error { return nil }
func (lent) Close() error                 { return nil }

func (l lent) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	t, err := l.SQLSession.Describe(ctx, name)
	if err == nil && l.unbound {
		t.ReferencedBy = nil
	}
	return t, err
}

var definition = regexp.MustCompile(`^(?i)\s*(create|alter|drop|rename|truncate|analyze)\b`)

// Exec keeps a statement from committing half of the work. A killed run's work tables are no part of it, and go by another way.
func (l lent) Exec(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	switch d := l.on.DB.Dialect(); {
	case !d.DDLCommits || !definition.MatchString(sql):
		return l.SQLSession.Exec(ctx, sql, args...)
	case strings.HasPrefix(sql, "drop table if exists "):
		return l.on.DB.(connector.Direct).ExecDirect(ctx, sql)
	default:
		return 0, diag.Failf(diag.Pos{}, "%s cannot change a table's definition within the transaction of tables that foreign keys tie", d.Product).
			Hintf("copy this table by itself first")
	}
}

// together runs jobs in one transaction. Each is a step, and none is logged as done until all are committed.
func (r *Runner) together(ctx context.Context, group *compile.Together) error {
	select {
	case r.slots <- struct{}{}:
		defer func() { <-r.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx = connector.WithLabel(ctx, fmt.Sprintf("millrace %s %s", r.log.ID, Name(group.Jobs)))
	shared, err := r.lend(ctx, group)
	if err != nil {
		return err
	}
	defer shared.SQLSession.Close()
	var steps []*step
	var took []time.Duration
	for _, name := range group.Jobs {
		s := r.newStep(r.Scenario.Job(name), name, nil)
		if s.log, err = r.log.StartStep(name, name); err != nil {
			break
		}
		// A second try would need a transaction of its own.
		if s.reach == optimize.Everything {
			s.reach = optimize.Certain
		}
		s.facts.Run, s.sessions = r.log.ID, []*session{{Session: shared, key: sessionKey(shared.on)}}
		begin := time.Now()
		err = s.runJob(ctx)
		s.closeSessions()
		if steps, took = append(steps, s), append(took, time.Since(begin)); err != nil {
			break
		}
	}
	if err == nil {
		err = shared.SQLSession.Commit(context.WithoutCancel(ctx))
	}
	var errs []error
	for i, s := range steps {
		own := err
		if err != nil && i < len(steps)-1 {
			own = fmt.Errorf("undone with %s, since foreign keys tie them", steps[len(steps)-1].name)
		}
		if _, failure := s.end(ctx, time.Now().Add(-took[i]), own); err == nil || i == len(steps)-1 {
			errs = append(errs, failure)
		}
	}
	for _, name := range group.Jobs[len(steps):] {
		errs = append(errs, r.skip(name, name, "a table that foreign keys tie it to did not finish"))
	}
	if len(steps) == 0 {
		return err
	}
	return errors.Join(errs...)
}

// lend begins the transaction, and locks its targets in the one order that every run uses.
func (r *Runner) lend(ctx context.Context, group *compile.Together) (lent, error) {
	on, err := r.Connections.Open(ctx, diag.Text{Value: group.Connection}, true)
	if err != nil {
		return lent{}, err
	}
	var targets []table.Name
	for _, name := range group.Jobs {
		if target := r.Scenario.Job(name).Target; target != nil {
			targets = append(targets, on.Full(target.Name))
		}
	}
	slices.SortFunc(targets, func(a, b table.Name) int {
		return strings.Compare(strings.ToLower(a.String()), strings.ToLower(b.String()))
	})
	begun, err := on.Begin(ctx)
	if err != nil {
		return lent{}, err
	}
	for _, name := range targets {
		if err := begun.Lock(ctx, name); err != nil {
			return lent{}, errors.Join(err, begun.Close())
		}
	}
	return lent{begun, on, group.Unbound}, nil
}
