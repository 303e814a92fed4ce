package compile

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
)

func (c *Compiler) mapping(ctx context.Context, job *Job, m *project.Mapping) error {
	targets := m.Targets()
	jobs, errs := []*Job{job}, []error{}
	if len(m.Routes) > 0 {
		for range targets {
			job.Routes = append(job.Routes, &Job{Subject: module.Subject{Job: m.Name}, Kind: Mapping})
		}
		jobs = job.Routes
	}
	loaders := make([]*project.Module, len(targets))
	for i, t := range targets {
		var err error
		loaders[i], err = c.loading(jobs[i], t)
		if errs = append(errs, err); err == nil && slices.ContainsFunc(jobs[:i], func(other *Job) bool {
			return other.Target != nil && other.Target.String() == jobs[i].Target.String()
		}) {
			errs = append(errs, diag.Usagef(t.Pos, "two routes go to %s", jobs[i].Target).Hintf("join their conditions with or"))
		}
	}
	planned, err := c.plan(ctx, m)
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	job.Plan, job.Late, job.Incremental = planned.Flow, planned.provisional && c.ForRun, jobs[0].Incremental
	for i, t := range targets {
		jobs[i].Plan = planned.Targets[i]
		if err := nameColumns(jobs[i], t); err != nil {
			return err
		}
		if err := c.tasks(ctx, jobs[i], loaders[i].Tasks, t.To.Connection); err != nil {
			return err
		}
	}
	return nil
}

// loading settles how a target is loaded, as far as that needs no columns.
func (c *Compiler) loading(job *Job, m *project.Mapping) (*project.Module, error) {
	target, targetErr := c.table(m.To)
	loader, err := module.Find(cmp.Or(m.Module, m.Mode), c.Project.Modules)
	if err == nil {
		job.Module = loader.Name
		job.Options, err = module.Options(loader, m.Options, m.Pos)
	}
	job.Target, job.Mode, job.Deletes = &target, m.Mode.Value, cmp.Or(m.Deletes.Value, "keep")
	job.Recycle, job.SchemaChange = m.Recycle, cmp.Or(m.OnSchemaChange.Value, "evolve")
	job.NUL, job.OutOfRange = cmp.Or(m.NUL.Value, "keep"), cmp.Or(m.OutOfRange.Value, "keep")
	job.MaxRejects, _ = m.RejectLimit() // the plan reports a bad one
	if inc := m.Incremental; inc != nil {
		job.Incremental = &module.Incremental{Files: inc.Files != "", Column: inc.Column.Value, Lookback: inc.Lookback}
	}
	if targetErr == nil {
		targetErr = refuseMismatch(m, target)
	}
	return loader, errors.Join(targetErr, err)
}

// refuseMismatch refuses keys that mean nothing together, or that would give wrong rows together.
func refuseMismatch(m *project.Mapping, target plan.Table) error {
	var errs []error
	refuse := func(applies bool, pos diag.Pos, hint, format string, args ...any) {
		if applies {
			errs = append(errs, diag.Usagef(pos, format, args...).Hintf("%s", hint))
		}
	}
	mode, file := m.Mode.Value, target.Dialect == ""
	for key, value := range map[string]diag.Text{"deletes": m.Deletes, "on_schema_change": m.OnSchemaChange, "nul": m.NUL, "out_of_range": m.OutOfRange} {
		if value.Value != "" && !slices.Contains(project.Choices[key], value.Value) {
			return diag.Usagef(value.Pos, "%s cannot be %q", key, value.Value).Suggest(value.Value, project.Choices[key])
		}
	}
	const toDatabase = "load a database, and export from there with mode replace"
	refuse(file && keyed(mode), m.Mode.Pos, toDatabase, "mode %s changes rows in place, which %s cannot: it is a file", mode, target)
	refuse(file && m.Recycle, m.Pos, toDatabase, "recycle needs a database as its target")
	own := map[string][]string{"merge": {"hard", "soft"}, "scd2": {"close"}}[mode]
	refuse(mode != "" && m.Removes() && !slices.Contains(own, m.Deletes.Value), m.Deletes.Pos,
		"merge takes keep, hard or soft, and scd2 takes keep or close", "mode %s has no deletes: %s", mode, m.Deletes.Value)
	for key, value := range map[string]diag.Text{"track": append(m.Track, diag.Text{})[0], "effective": m.Effective, "surrogate_key": m.SurrogateKey} {
		refuse(mode != "scd2" && value.Value != "", value.Pos, "remove it, or use mode scd2", "only mode scd2 has %s", key)
	}
	whole := mode == "replace" || mode == "create" || m.Removes()
	refuse(m.Recycle && len(m.Checks) == 0, m.Pos, "add checks", "recycle tries rows again that failed a check, and there is none")
	refuse(m.Recycle && whole, m.Pos, "remove recycle", "a flow that has all rows brings the rejected ones again by itself")
	if inc := m.Incremental; inc != nil {
		refuse(file, inc.Pos, toDatabase, "a watermark must commit with the rows, which %s cannot: it is a file", target)
		refuse(whole, inc.Pos, "use mode append, or merge or scd2 with deletes: keep", "an incremental flow lacks the old rows, and here those would be taken as gone")
	}
	return errors.Join(errs...)
}

func keyed(mode string) bool { return mode == "merge" || mode == "scd2" }

// nameColumns finds the columns that a mapping's keys name.
func nameColumns(job *Job, m *project.Mapping) error {
	columns := plan.Plain(job.Plan.Visible())
	names := table.Names(columns)
	var errs []error
	find := func(texts ...diag.Text) (found []string) {
		for _, t := range texts {
			if i := table.Match(names, t.Value); i >= 0 && !slices.Contains(found, names[i]) {
				found = append(found, names[i])
			} else if i < 0 && t.Value != "" {
				errs = append(errs, diag.Usagef(t.Pos, "no column %q among the mapping's outputs", t.Value).Suggest(t.Value, names))
			}
		}
		return found
	}
	// What is added to a table again and again need not keep its source's key.
	if job.Key = find(m.Key...); len(m.Key) == 0 && (job.Mode != "append" || len(m.Steps) == 0 && m.Incremental == nil) {
		job.Key = job.Plan.Key
	}
	job.Track, job.Effective, job.SurrogateKey = find(m.Track...), append(find(m.Effective), "")[0], m.SurrogateKey.Value
	if i := slices.Index(names, job.Effective); i >= 0 && !columns[i].Type.Kind.IsMoment() {
		errs = append(errs, diag.Usagef(m.Effective.Pos, "effective must be a date or a timestamp, but %s is %s", job.Effective, columns[i].Type))
	}
	needs := ""
	switch inc := m.Incremental; {
	case keyed(job.Mode):
		needs = "mode " + job.Mode
	case len(m.OrderBy) > 0:
		needs = "order_by"
	case inc != nil && inc.Lookback.Value != "" && len(job.Plan.Key) == 0:
		needs = "lookback"
	}
	if needs != "" && len(job.Key)+len(errs) == 0 {
		errs = append(errs, diag.Usagef(cmp.Or(m.Mode.Pos, m.Pos), "%s needs a key, and the rows of %s keep none from their source", needs, m.Name).
			Hintf("name its columns with key, or --key"))
	}
	return errors.Join(errs...)
}
