package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/repository"
	"millrace/internal/table"
	"millrace/internal/template"
)

// Explanation is what a job would do now. It comes from a dry run: the run's own code, with nothing sent.
type Explanation struct {
	Job    string `json:"job"`
	Kind   string `json:"kind"`
	Module string `json:"module,omitempty"`
	Target string `json:"target,omitempty"`
	// Plan draws the flow, and where each part of it runs.
	Plan      string             `json:"plan,omitempty"`
	Columns   []table.Column     `json:"columns,omitempty"`
	Reads     []ExplainedRead    `json:"reads"`
	Tasks     []ExplainedTask    `json:"tasks"`
	Decisions optimize.Decisions `json:"decisions"`
	// Steps explains the steps of a package, whose reads, tasks and decisions are also gathered above.
	Steps []*Explanation `json:"steps,omitempty"`
	// Notes say when and how a package runs this step.
	Notes []string `json:"notes,omitempty"`

	// thorough says that the target is asked all that a run would ask it.
	thorough bool
	// uncertain says that a task had source rows, so that what later templates find may differ in a run.
	uncertain bool
	stages    []ExplainedStage // of the task at hand
	rehearsed []rehearsed
}

// ExplainedRead is a query that a source would run.
type ExplainedRead struct {
	Connection string   `json:"connection"`
	SQL        string   `json:"sql"`
	Hints      []string `json:"hints,omitempty"`
	// As is what the embedded engine calls its rows.
	As string `json:"as,omitempty"`
}

// ExplainedTask is a task that would run.
type ExplainedTask struct {
	Name       string           `json:"name"`
	Connection string           `json:"connection,omitempty"`
	SQL        string           `json:"sql"`
	Hints      []string         `json:"hints,omitempty"`
	Skipped    bool             `json:"skipped,omitempty"`
	Notes      []string         `json:"notes,omitempty"`
	Stages     []ExplainedStage `json:"stages,omitempty"`
}

// ExplainedStage is one of a task's templates after a stage.
type ExplainedStage struct {
	Part     string              `json:"part"`
	Stage    template.Stage      `json:"stage"`
	Text     string              `json:"text"`
	Deferred []template.Deferred `json:"deferred"`
}

// Explain makes a dry run of a mapping or a procedure. Unless it is thorough, it begins no transaction in the target,
// and so knows nothing of its rows and references.
func (r *Runner) Explain(ctx context.Context, job *compile.Job, thorough bool) (*Explanation, error) {
	s, e := r.newStep(job, job.Job, nil), newExplanation(job.Job, job.Kind)
	e.Module, e.thorough = job.Module, thorough
	for _, name := range r.Scenario.Unset {
		if _, known := s.render.Vars.Find(name); !known {
			s.render.Vars[name], e.uncertain = expr.Value{}, job.Kind == compile.Procedure
		}
	}
	s.dry, s.facts.Run = e, "0"
	defer s.closeSessions()
	if err := s.runJob(ctx); err != nil {
		return nil, inStep(job.Job, err)
	}
	s.explainHints(ctx)
	for i := range e.Reads {
		e.Reads[i].SQL = diag.Redact(e.Reads[i].SQL)
	}
	for i := range e.Decisions {
		e.Decisions[i].Reason = diag.Redact(e.Decisions[i].Reason)
	}
	return e, nil
}

// explain adds what a flow's dry run found.
func (e *Explanation) explain(m *mapping) {
	if m.placement == nil {
		return
	}
	e.Decisions, e.Plan = append(e.Decisions, m.decisions...), e.Plan+diag.Redact(m.placement.Draw(m.to.Name))
	if m.job.Target != nil {
		e.Target, e.Module = strings.TrimPrefix(e.Target+", "+m.job.Target.String(), ", "), cmp.Or(e.Module, m.job.Module)
		e.Columns = plan.Plain(m.placement.Plan.Visible())
	}
}

func newExplanation(job, kind string) *Explanation {
	return &Explanation{Job: job, Kind: kind, Reads: []ExplainedRead{}, Tasks: []ExplainedTask{}, Decisions: optimize.Decisions{}}
}

// ExplainAll explains jobs thoroughly, packages too. Several are shown as a package of them.
func (r *Runner) ExplainAll(ctx context.Context, names []string) (*Explanation, error) {
	if job := r.Scenario.Job(names[0]); len(names) == 1 && job.Kind == compile.Package {
		return r.explainSteps(ctx, job.Job, job.Steps)
	} else if len(names) == 1 {
		return r.Explain(ctx, job, true)
	}
	var steps []*compile.Step
	for _, name := range names {
		steps = append(steps, &compile.Step{Run: name})
	}
	slices.SortStableFunc(steps, func(a, b *compile.Step) int {
		return len(r.Scenario.Job(a.Run).After) - len(r.Scenario.Job(b.Run).After)
	})
	return r.explainSteps(ctx, Name(names), steps)
}

func (r *Runner) explainSteps(ctx context.Context, name string, steps []*compile.Step) (*Explanation, error) {
	all := newExplanation(name, compile.Package)
	for _, s := range steps {
		e, err := newExplanation(s.Name, "set"), error(nil)
		switch {
		case s.Run != "":
			e, err = r.ExplainAll(ctx, []string{s.Run})
		case s.Set != nil:
			e.Tasks = append(e.Tasks, ExplainedTask{Name: "set", Connection: s.Set.Connection, SQL: s.Set.Value.String()})
		default:
			e, err = r.explainSteps(ctx, s.Name, s.Parallel)
		}
		if err != nil {
			return nil, err
		}
		note := func(applies bool, format string, args ...any) {
			if applies {
				e.Notes = append(e.Notes, fmt.Sprintf(format, args...))
			}
		}
		note(s.Parallel != nil, "its steps run at the same time")
		note(s.When.Value != "", "only when %s", s.When.Value)
		note(s.Retry.Times > 0, "tried up to %d more times, %s apart", s.Retry.Times, s.Retry.Wait)
		note(s.Continue, "on failure the package goes on")
		note(s.Handler != "", "on failure %s runs, and the package goes on", s.Handler)
		all.Steps, all.Reads = append(all.Steps, e), append(all.Reads, e.Reads...)
		all.Tasks, all.Decisions = append(all.Tasks, e.Tasks...), append(all.Decisions, e.Decisions...)
	}
	return all, nil
}

// add records a task, and gives the error that should end the dry run, if any.
func (e *Explanation) add(t *task, result repository.TaskResult, err error) error {
	stages := e.stages
	e.stages = nil
	// What a template does with values that only a run has is no fault.
	if _, thrown := errors.AsType[*template.Thrown](err); err != nil && !t.quiet && (e.uncertain || thrown) {
		t.notef("cannot be worked out before a run: %s", message(err))
		if err = nil; len(stages) > 0 {
			t.sent = strings.TrimSpace(stages[len(stages)-1].Text)
		}
	}
	for i, note := range t.notes {
		t.notes[i] = diag.Redact(note)
	}
	if skipped := result.Status == repository.Skipped; !t.quiet || t.sent != "" {
		e.rehearse(t)
		e.Tasks = append(e.Tasks, ExplainedTask{Name: t.name, Connection: t.on, SQL: diag.Redact(t.sent), Hints: t.usedHints(), Skipped: skipped, Notes: t.notes, Stages: stages})
	}
	return err
}

// staged records a task's templates after the first two stages. It does nothing in a real run, where e is nil.
func (e *Explanation) staged(built, stepped *compile.Task) {
	if e == nil || !e.thorough {
		return
	}
	for i, part := range built.Parts() {
		e.record(part.Name, template.Build, *part.Program)
		e.record(part.Name, template.Step, *stepped.Parts()[i].Program)
	}
}

// after records the last template of the task at hand after a later stage.
func (e *Explanation) after(stage template.Stage, p *template.Program) {
	if e != nil && len(e.stages) > 0 {
		e.record(e.stages[len(e.stages)-1].Part, stage, p)
	}
}

func (e *Explanation) record(part string, stage template.Stage, p *template.Program) {
	e.stages = append(e.stages, ExplainedStage{Part: part, Stage: stage, Text: diag.Redact(p.String()), Deferred: append([]template.Deferred{}, p.Deferred()...)})
}

func (m *mapping) explainCompute() error {
	sql, err := m.engineSQL(m.placement.Plan)
	m.dry.Tasks = append(m.dry.Tasks, ExplainedTask{Name: "compute", SQL: diag.Redact(sql), Notes: []string{"in the embedded engine"}})
	return err
}

// explainLoad says how rows would get into a table by its bulk path.
func (m *mapping) explainLoad(t *task, into *table.Table, columns []table.Column) error {
	d, from := dialect.DuckDB, "the embedded engine"
	if m.to.DB != nil {
		d = m.to.DB.Dialect()
	}
	switch {
	case m.InTarget():
		from = m.to.Name
	case m.placement.Direct != nil:
		from = m.placement.Direct.Home.Connection
	case m.placement.Streamed() != nil:
		from = "the transform"
	default:
		if err := m.explainCompute(); err != nil {
			return err
		}
	}
	t.sending(fmt.Sprintf("-- bulk load from %s into %s (%s)", from, d.Table(into.Name), d.QuoteAll(table.Names(columns))))
	return nil
}

// DropStages leaves out the templates' texts after each stage.
func (e *Explanation) DropStages() {
	for i := range e.Tasks {
		e.Tasks[i].Stages = nil
	}
	for _, step := range e.Steps {
		step.DropStages()
	}
}
