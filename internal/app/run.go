package app

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/repository"
	"millrace/internal/run"
)

// ScenarioExtension ends the name of a scenario's file.
const ScenarioExtension = ".scenario"

// RunOptions are the settings of a run.
type RunOptions struct {
	// Parallel is the most steps at once; 0 is the default.
	Parallel   int
	NoOptimize bool
	// Key makes a second run with the same key a restart of the first.
	Key string
}

// Run runs jobs, or one scenario file. With no names it runs every mapping.
func (a *App) Run(ctx context.Context, names []string, options RunOptions) (*run.Result, error) {
	if options.Parallel < 0 {
		return nil, diag.Usagef(diag.Pos{}, "--parallel must be at least 1")
	}
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, ScenarioExtension) }) {
		return a.runFile(ctx, names, options)
	}
	c, err := a.compiler()
	if err != nil {
		return nil, err
	}
	if names, err = jobNames(c, names, slices.Collect(maps.Keys(c.Project.Mappings))); err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, diag.Usagef(diag.Pos{}, "the project has no mappings").Hintf("write one in mappings/, or name a procedure or package to run")
	}
	c.ForRun = true
	scenario, err := c.Build(ctx, names)
	if err != nil {
		return nil, err
	}
	r, err := a.runner(ctx, scenario, c.Project.Config, c.Connections)
	if err != nil {
		return nil, err
	}
	r.Rebuild = c.Rebuild
	return a.start(ctx, r, c.Project.Config, options, true)
}

func (a *App) runFile(ctx context.Context, names []string, options RunOptions) (*run.Result, error) {
	if len(names) > 1 {
		return nil, diag.Usagef(diag.Pos{}, "a scenario runs by itself").Hintf("build a package to run several jobs from one file")
	}
	r, config, err := a.fileRunner(ctx, names[0])
	if err != nil {
		return nil, err
	}
	return a.start(ctx, r, config, options, true)
}

// fileRunner readies a scenario's file, for which only millrace.yaml is read.
func (a *App) fileRunner(ctx context.Context, name string) (*run.Runner, *project.Config, error) {
	config, err := project.LoadConfig(a.Dir, a.projectOptions())
	if err != nil {
		return nil, nil, err
	}
	data, err := os.ReadFile(a.path(name))
	if err != nil {
		return nil, nil, diag.Usagef(diag.Pos{}, "%w", err)
	}
	scenario, err := compile.Decode(name, data)
	if err != nil {
		return nil, nil, err
	}
	r, err := a.runner(ctx, scenario, config, a.connections(config.Connection))
	return r, config, err
}

func (a *App) repository(ctx context.Context, config *project.Config, create bool) (*repository.Repository, error) {
	at, err := config.Repository()
	switch {
	case err != nil:
		return nil, err
	case create:
		return repository.Open(ctx, at)
	}
	return repository.OpenExisting(ctx, at)
}

// start logs a new run, or takes up the one that has the same key, and runs it.
func (a *App) start(ctx context.Context, r *run.Runner, config *project.Config, options RunOptions, restartable bool) (*run.Result, error) {
	if _, err := config.Hints(); err != nil {
		return nil, err
	}
	repo, err := a.repository(ctx, config, true)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	if r.NoOptimize = options.NoOptimize; options.Parallel > 0 {
		r.Parallel = options.Parallel
	}
	entry := repository.NewRun{Jobs: []string{"copy"}, Environment: config.Env, Key: options.Key, Vars: map[string]repository.Var{}}
	for name, value := range r.Vars {
		if v, err := config.Var(diag.Text{Value: name}); err == nil && v.Secret {
			entry.Vars[name] = repository.Var{Secret: true}
		} else if err == nil {
			entry.Vars[name] = run.StoredVar(value)
		}
	}
	if restartable {
		entry.Jobs = r.Scenario.Run
		if entry.Scenario, err = r.Scenario.Encode(false); err != nil {
			return nil, err
		}
	}
	log, err := repo.Start(ctx, entry)
	if taken, ok := errors.AsType[*repository.KeyTakenError](err); ok {
		if log, err = repo.Resume(ctx, taken.ID); errors.Is(err, repository.ErrDone) {
			a.notify(fmt.Sprintf("run %s has the same key and is done, so there is nothing to do", taken.ID))
			return &run.Result{Run: taken.ID, Status: repository.Done, Steps: []run.StepResult{}}, nil
		} else if err == nil {
			return a.resume(ctx, log, options)
		}
	}
	if err != nil {
		return nil, err
	}
	a.createHints(ctx, r)
	result, err := r.Run(ctx, log)
	return &result, err
}

// Restart runs a failed or interrupted run again from the step that did not finish.
func (a *App) Restart(ctx context.Context, id string, options RunOptions) (*run.Result, error) {
	repo, err := a.existingRepository(ctx)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	log, err := repo.Resume(ctx, id)
	if errors.Is(err, repository.ErrDone) {
		return nil, diag.Usagef(diag.Pos{}, "%w", err)
	} else if err != nil {
		return nil, err
	}
	return a.resume(ctx, log, options)
}

// resume runs what a run stored: its scenario, in its environment, with its variables.
func (a *App) resume(ctx context.Context, log *repository.RunLog, options RunOptions) (*run.Result, error) {
	r, err := a.restored(ctx, log)
	if err != nil {
		return nil, errors.Join(err, log.Finish(repository.RunResult{Status: repository.Failed, Rows: log.Rows, Error: log.Error}))
	}
	if r.NoOptimize = options.NoOptimize; options.Parallel > 0 {
		r.Parallel = options.Parallel
	}
	a.createHints(ctx, r)
	result, err := r.Run(ctx, log)
	return &result, err
}

func (a *App) restored(ctx context.Context, log *repository.RunLog) (*run.Runner, error) {
	if len(log.Scenario) == 0 {
		return nil, diag.Usagef(diag.Pos{}, "run %s is a copy, whose locations are not stored", log.ID).Hintf("run the copy command again")
	}
	scenario, err := compile.Decode("run "+log.ID, log.Scenario)
	if err != nil {
		return nil, err
	}
	options := project.Options{Env: log.Environment, Vars: a.Vars}
	config, err := project.LoadConfig(a.Dir, options)
	if err != nil {
		return nil, err
	}
	set := a.connections(config.Connection)
	r, err := a.runner(ctx, scenario, config, set)
	if err != nil {
		return nil, err
	}
	for name, stored := range log.Vars {
		_, given := a.Vars[name]
		if v, err := config.Var(diag.Text{Value: name}); given || stored.Secret && err == nil && v.Secret {
			continue
		}
		if r.Vars[name] = run.RestoredVar(stored); stored.Secret {
			r.Vars[name] = expr.Value{Err: diag.Usagef(diag.Pos{}, "variable %q held a secret, so the run did not store it", name).Hintf("pass --var %s=VALUE", name)}
		}
	}
	r.Rebuild = a.lateBuilder(options, set)
	return r, nil
}

// lateBuilder reads the project only if a mapping has to be built, since a restart otherwise needs none of its jobs.
func (a *App) lateBuilder(options project.Options, set *connection.Set) func(context.Context, string, expr.Values) (*compile.Job, error) {
	load := sync.OnceValues(func() (*project.Project, error) { return project.Load(a.Dir, options) })
	return func(ctx context.Context, job string, vars expr.Values) (*compile.Job, error) {
		p, err := load()
		if err != nil {
			return nil, err
		}
		return (&compile.Compiler{Project: p, Connections: set, Engine: a.engine}).Rebuild(ctx, job, vars)
	}
}
