package app

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"millrace/internal/compile"
	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/project"
	"millrace/internal/run"
)

// This file has the commands that look at a project and change no data.

// Checked says what a check found to be in order.
type Checked struct {
	Jobs        []string `json:"jobs"`
	Connections []string `json:"connections"`
}

// Check builds jobs and fits them to their sources and targets. With no names it checks the whole project.
func (a *App) Check(ctx context.Context, typed []string) (*Checked, error) {
	c, err := a.compiler()
	if err != nil {
		return nil, err
	}
	names, err := jobNames(c, typed, c.Project.JobNames())
	if err != nil {
		return nil, err
	}
	c.ForRun = true
	scenario, err := c.Build(ctx, names)
	if len(typed) == 0 {
		for _, name := range slices.Sorted(maps.Keys(c.Project.Modules)) {
			err = errors.Join(err, compile.CheckModule(c.Project.Modules[name]))
		}
	}
	if err != nil {
		return nil, err
	}
	r, err := a.runner(ctx, scenario, c.Project.Config, c.Connections)
	if err != nil {
		return nil, err
	}
	checked := &Checked{Jobs: append([]string{}, names...), Connections: append([]string{}, c.Project.ConnectionNames()...)}
	if len(typed) > 0 {
		checked.Connections = slices.AppendSeq([]string{}, maps.Keys(scenario.Connections))
		slices.Sort(checked.Connections)
	}
	errs := make([]error, len(checked.Connections)+len(scenario.Jobs))
	var group errgroup.Group
	group.SetLimit(r.Parallel)
	for i, name := range checked.Connections {
		group.Go(func() error { _, errs[i] = try(ctx, c.Connections, name); return nil })
	}
	if _ = group.Wait(); errors.Join(errs...) != nil {
		return nil, errors.Join(errs...)
	}
	for i, job := range scenario.Jobs {
		if job.Kind == compile.Mapping && job.Plan == nil {
			a.notify(job.Job + " is not checked: it reads what is not there yet, and a procedure before it may make that")
		} else if job.Kind != compile.Package {
			group.Go(func() error { _, errs[i] = r.Explain(ctx, job, false); return nil })
		}
	}
	_ = group.Wait()
	if err := errors.Join(append(errs, a.checkHints(ctx, c, r))...); err != nil {
		return nil, err
	}
	return checked, nil
}

// Explain says what a job would do now.
func (a *App) Explain(ctx context.Context, name string, noOptimize bool) (*run.Explanation, error) {
	r, err := a.dryRunner(ctx, name)
	if err != nil {
		return nil, err
	}
	r.NoOptimize = noOptimize
	return r.ExplainAll(ctx, r.Scenario.Run)
}

// dryRunner readies one job, or a scenario's file.
func (a *App) dryRunner(ctx context.Context, name string) (*run.Runner, error) {
	if strings.HasSuffix(name, ScenarioExtension) {
		r, _, err := a.fileRunner(ctx, name)
		return r, err
	}
	c, err := a.compiler()
	if err != nil {
		return nil, err
	}
	scenario, err := buildOne(ctx, c, name)
	if err != nil {
		return nil, err
	}
	return a.runner(ctx, scenario, c.Project.Config, c.Connections)
}

func buildOne(ctx context.Context, c *compile.Compiler, name string) (*compile.Scenario, error) {
	names, err := jobNames(c, []string{name}, nil)
	if err != nil {
		return nil, err
	}
	return c.Build(ctx, names)
}

// Built says what build wrote.
type Built struct {
	File string   `json:"file"`
	Jobs []string `json:"jobs"`
}

// Build writes a job's scenario to a file.
func (a *App) Build(ctx context.Context, name, file string) (*Built, error) {
	if file == "" {
		file = strings.TrimPrefix(name, "+") + ScenarioExtension
	}
	if !strings.HasSuffix(file, ScenarioExtension) {
		return nil, diag.Usagef(diag.Pos{}, "a scenario's file must end in %s, which is how run knows one", ScenarioExtension)
	}
	c, err := a.compiler()
	if err != nil {
		return nil, err
	}
	scenario, err := buildOne(ctx, c, name)
	if err != nil {
		return nil, err
	}
	data, err := scenario.Encode(true)
	if err != nil {
		return nil, err
	}
	built := &Built{File: file}
	for _, job := range scenario.Jobs {
		built.Jobs = append(built.Jobs, job.Job)
	}
	// A scheduler may be reading the old one.
	path := a.path(file)
	temporary := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(temporary, data, 0o666)); err != nil {
		return nil, err
	}
	return built, os.Rename(temporary, path)
}

// Module describes a module.
type Module struct {
	Name        string `json:"name"`
	File        string `json:"file"`
	Builtin     bool   `json:"builtin"`
	Description string `json:"description"`
	// Text is the module's file. A list leaves it out.
	Text string `json:"text,omitempty"`
}

func (a *App) ownModules() (map[string]*project.Module, error) {
	if !project.Exists(a.Dir) {
		return nil, nil
	}
	p, err := project.Load(a.Dir, a.projectOptions())
	if err != nil {
		return nil, err
	}
	return p.Modules, nil
}

func describeModule(m *project.Module) Module {
	return Module{Name: m.Name, File: m.Pos.File, Builtin: module.IsBuiltin(m.Pos), Description: strings.TrimSpace(m.Description)}
}

// Modules lists the built-in modules and the project's own.
func (a *App) Modules() ([]Module, error) {
	own, err := a.ownModules()
	if err != nil {
		return nil, err
	}
	names := slices.AppendSeq(module.Builtins(), maps.Keys(own))
	slices.Sort(names)
	var all []Module
	for _, name := range slices.Compact(names) {
		m, err := module.Find(diag.Text{Value: name}, own)
		if err != nil {
			return nil, err
		}
		all = append(all, describeModule(m))
	}
	return all, nil
}

// ShowModule gives a module with its text.
func (a *App) ShowModule(name string) (*Module, error) {
	own, err := a.ownModules()
	// `module show replace > modules/mine.yaml` finds that file there already, and empty.
	if err != nil && module.Text(name) == nil {
		return nil, err
	}
	m, err := module.Find(diag.Text{Value: name}, own)
	if err != nil {
		return nil, err
	}
	shown := describeModule(m)
	if shown.Text = string(module.Text(name)); !shown.Builtin {
		shown.Text = string(a.ReadFile(shown.File))
	}
	return &shown, nil
}
