package compile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/project"
	"millrace/internal/template"
)

// tasks runs the build stage over the tasks of a module or procedure.
func (c *Compiler) tasks(ctx context.Context, job *Job, tasks []project.Task, connection diag.Text) error {
	r := module.NewRenderer(c.vars)
	var errs []error
	for _, written := range tasks {
		t, err := c.task(ctx, written, connection, job.Kind)
		if errs = append(errs, err); err != nil {
			continue
		}
		host := &module.Host{Subject: &job.Subject, Connection: t.Connection, Source: t.SourceConnection}
		for _, part := range t.Parts() {
			if *part.Program, err = r.Preview(*part.Program, host); err != nil {
				// Later tasks may need what this one failed to declare.
				return errors.Join(append(errs, err)...)
			}
		}
		job.Tasks = append(job.Tasks, t)
	}
	return errors.Join(errs...)
}

func parseTask(w project.Task) (*Task, error) {
	t := &Task{Name: w.Name, Pos: w.Pos, Load: w.Load, Overwrite: w.Overwrite,
		IgnoreErrors: w.IgnoreErrors, Always: w.Always, OwnTransaction: w.Transaction == "own"}
	read := template.Parse
	if w.Verbatim {
		read = func(text diag.Text) (*template.Program, error) { return template.Literal(text), nil }
	}
	var errs [4]error
	t.When, errs[0] = parse(w.When, template.Parse)
	t.SQL, errs[1] = parse(w.SQL, read)
	t.Script, errs[2] = parse(w.Script, template.ParseScript)
	if w.Source != nil {
		t.Source, errs[3] = parse(w.Source.SQL, read)
	}
	return t, errors.Join(errs[:]...)
}

func (c *Compiler) task(ctx context.Context, w project.Task, connection diag.Text, kind string) (*Task, error) {
	t, err := parseTask(w)
	errs := []error{err}
	on := cmp.Or(w.Connection, connection)
	if t.Connection = on.Value; w.SQL.Value != "" {
		errs = append(errs, c.needsSQL(on, w.Connection.Value != "" || kind == Procedure))
	}
	if w.Source != nil {
		from := cmp.Or(w.Source.Connection, on)
		t.SourceConnection = from.Value
		errs = append(errs, c.needsSQL(from, w.Source.Connection.Value != "" || kind == Procedure))
	}
	if when := w.When.Value; when != "" && !strings.Contains(when, "#") && !hasTag(when) {
		_, err = c.typer.Condition(ctx, w.When, nil)
		errs = append(errs, err)
	}
	return t, errors.Join(errs...)
}

func hasTag(text string) bool {
	return strings.Contains(text, "<%") || strings.Contains(text, "<?") || strings.Contains(text, "<$") || strings.Contains(text, "<@")
}

// needsSQL refuses a connection that cannot be used here and, if strict, one that holds files.
// A module's own SQL may be skipped for a file target, so only the run can tell.
func (c *Compiler) needsSQL(name diag.Text, strict bool) error {
	d, err := c.Connections.Dialect(name)
	if err == nil && d == nil && strict {
		return diag.Usagef(name.Pos, "%s holds files, so it cannot run SQL", name.Value)
	}
	return err
}

func eachStep(steps []project.PackageStep, visit func(*project.PackageStep)) {
	for i := range steps {
		visit(&steps[i])
		eachStep(steps[i].Parallel, visit)
	}
}

func (c *Compiler) steps(ctx context.Context, job *Job, written []project.PackageStep) ([]*Step, error) {
	var steps []*Step
	var errs []error
	for _, w := range written {
		s := &Step{Name: cmp.Or(w.Name, w.Run.Value, "parallel"), When: w.When, Run: w.Run.Value, Retry: w.Retry,
			Continue: w.OnFailure.Action == "continue", Handler: w.OnFailure.Run.Value}
		var err error
		if s.Parallel, err = c.steps(ctx, job, w.Parallel); w.Set != nil {
			s.Name = cmp.Or(w.Name, fmt.Sprintf("set %s", w.Set.Name.Value))
			s.Set, err = c.set(job, w.Set)
		}
		if errs = append(errs, err); w.When.Value != "" {
			_, err = c.typer.Condition(ctx, w.When, nil)
			errs = append(errs, err)
		}
		steps = append(steps, s)
	}
	return steps, errors.Join(errs...)
}

func (c *Compiler) set(job *Job, w *project.Set) (*Set, error) {
	text := w.Value
	if w.SQL.Value != "" {
		if err := c.needsSQL(w.Connection, true); err != nil {
			return nil, err
		}
		text = w.SQL
	}
	p, err := template.Parse(text)
	if err != nil {
		return nil, err
	}
	r := module.NewRenderer(c.vars)
	p, err = r.Preview(p, &module.Host{Subject: &job.Subject, Connection: w.Connection.Value})
	return &Set{Name: w.Name.Value, Connection: w.Connection.Value, Value: p}, err
}

// CheckModule parses the templates of a module, which no mapping need use yet.
func CheckModule(m *project.Module) error {
	var errs []error
	for _, t := range m.Tasks {
		_, err := parseTask(t)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
