package run

import (
	"cmp"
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
	var members []member
	for _, name := range group.Jobs {
		m, logErr := r.member(ctx, name, shared, group.Independent)
		if err = logErr; err != nil {
			break
		}
		if members = append(members, m); m.err != nil && (!group.Independent || fatal(ctx, m.err)) {
			err = fmt.Errorf("undone with %s, whose transaction it shares", name)
			break
		}
	}
	if err == nil {
		err = shared.SQLSession.Commit(context.WithoutCancel(ctx))
	}
	var errs []error
	for _, m := range members {
		// A failure is reported once, by the step that had it.
		if _, failure := m.end(ctx, time.Now().Add(-m.took), cmp.Or(m.err, err)); m.err != nil || err == nil {
			errs = append(errs, failure)
		}
	}
	for _, name := range group.Jobs[len(members):] {
		errs = append(errs, r.skip(name, name, "a table whose transaction it shares did not finish"))
	}
	return cmp.Or(errors.Join(errs...), err)
}

// member is a step that has done its work, and waits for the commit.
type member struct {
	*step
	took time.Duration
	err  error
}

func (r *Runner) member(ctx context.Context, name string, shared lent, independent bool) (member, error) {
	s := r.newStep(r.Scenario.Job(name), name, nil)
	log, err := r.log.StartStep(name, name)
	if err != nil {
		return member{}, err
	}
	// A second try would need a transaction of its own.
	if s.reach == optimize.Everything {
		s.reach = optimize.Certain
	}
	s.log, s.facts.Run, s.sessions = log, r.log.ID, []*session{{Session: shared, key: sessionKey(shared.on)}}
	defer s.closeSessions()
	begin := time.Now()
	if independent {
		err = shared.Try(ctx, func() error { return s.runJob(ctx) })
	} else {
		err = s.runJob(ctx)
	}
	return member{s, time.Since(begin), err}, nil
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
