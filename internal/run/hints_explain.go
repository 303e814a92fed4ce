package run

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/hint"
)

// This file shows what hints would do, and sends none of a job's statements.

// rehearsed is a task's statement in a dry run, before its hints.
type rehearsed struct {
	task, place, sql string
	hints            *hint.Set
}

func (e *Explanation) rehearse(t *task) {
	e.rehearsed = append(e.rehearsed, rehearsed{t.name, t.at, t.sql, t.hints.sets[t.at]})
}

// explainHints adds the hints of the reads and of compute, which a dry run records without a task.
func (s *step) explainHints(ctx context.Context) {
	hinted := func(name, on, sql string) *task {
		t := &task{step: s, name: name, on: on}
		t.findHints(ctx, nil)
		t.sending(sql)
		t.warnOfHints(true)
		s.dry.rehearse(t)
		return t
	}
	for i, read := range s.dry.Reads {
		t := hinted("read "+read.Connection, read.Connection, read.SQL)
		s.dry.Reads[i].SQL, s.dry.Reads[i].Hints = t.sent, t.usedHints()
	}
	for i, explained := range s.dry.Tasks {
		if explained.Name == "compute" && explained.Connection == engine && s.mapping != nil {
			t := hinted(explained.Name, engine, explained.SQL)
			s.dry.Tasks[i].SQL, s.dry.Tasks[i].Hints, s.dry.Tasks[i].Notes = t.sent, t.usedHints(), append(explained.Notes, t.notes...)
		}
	}
}

// Trial is how a database would run a task, without a hint and with it.
type Trial struct {
	Without Planned `json:"without"`
	With    Planned `json:"with"`
	// Changed says that the plans differ.
	Changed bool `json:"changed"`
}

// Planned is a statement, and the database's own plan for it.
type Planned struct {
	SQL  string `json:"sql"`
	Plan string `json:"plan"`
}

type fixedHints []hint.Row

func (rows fixedHints) Current(context.Context, string) ([]hint.Row, error) { return rows, nil }

// Try asks the database for a task's plan under its present hints, without one more and with it.
func (r *Runner) Try(ctx context.Context, job *compile.Job, row hint.Row) (*Trial, error) {
	present, err := r.Hints.Current(ctx, job.Job)
	if err != nil {
		return nil, err
	}
	others := slices.DeleteFunc(slices.Clone(present), func(other hint.Row) bool { return strings.TrimSpace(other.Hint) == row.Hint })
	var trial Trial
	if trial.Without, err = r.planned(ctx, job, row.Task, others); err != nil {
		return nil, err
	}
	if trial.With, err = r.planned(ctx, job, row.Task, append(others, row)); err != nil {
		return nil, err
	}
	trial.Changed = trial.With.Plan != trial.Without.Plan
	return &trial, nil
}

func (r *Runner) planned(ctx context.Context, job *compile.Job, name string, rows fixedHints) (Planned, error) {
	r.Hints, r.trying = rows, true
	e, err := r.Explain(ctx, job, true)
	if err != nil {
		return Planned{}, err
	}
	s := r.newStep(job, job.Job, nil)
	var sqls, plans, others []string
	for _, one := range e.rehearsed {
		tuning := s.tuning(ctx, one.place)
		if tuning == nil || len(hint.Plannable(one.sql, tuning.Dialect)) == 0 {
			continue
		}
		if others = append(others, one.task); one.task != name && name != hint.Any {
			continue
		}
		db := r.Scratch
		if one.place != engine {
			c, err := s.open(ctx, one.place, s.writes(one.place))
			if err != nil {
				return Planned{}, err
			}
			db = c.DB
		}
		for _, sql := range hint.Plannable(one.sql, tuning.Dialect) {
			lines, err := db.(connector.Asker).Ask(hint.With(ctx, one.hints), tuning.Explain+sql)
			if err != nil {
				return Planned{}, diag.Failf(diag.Pos{}, "task %q has no plan yet: %w", one.task, err).
					Hintf("a statement can be tried only if its tables exist before the job runs")
			}
			for _, cells := range lines {
				if tuning.PlanColumn {
					cells = cells[len(cells)-1:]
				}
				plans = append(plans, strings.TrimRight(strings.Join(cells, " | "), "\n"))
			}
		}
		r.warnOfTrial(one.hints)
		sqls = append(sqls, one.hints.Sent(one.sql))
	}
	if len(sqls) == 0 {
		fault := diag.Usagef(diag.Pos{}, "no task %q of %s would now send a statement that has a plan", name, job.Job)
		if len(others) > 0 {
			fault = fault.Hintf("these would: %s", strings.Join(others, ", "))
		}
		return Planned{}, fault
	}
	return Planned{SQL: diag.Redact(strings.Join(sqls, ";\n")), Plan: diag.Redact(strings.Join(plans, "\n"))}, nil
}

func (r *Runner) warnOfTrial(set *hint.Set) {
	if set == nil {
		return
	}
	for _, h := range set.Refused() {
		r.Observer.Notify(fmt.Sprintf("warning: the hint %.200q is skipped: %v", h.Text, set.Refusal(h)))
	}
	for _, remark := range set.Remarks() {
		r.Observer.Notify("warning: a hint comment was sent, but had no effect: " + remark)
	}
}
