// Package app holds the logic of every command, once, for the front ends to share.
package app

import (
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/run"
)

// Options are the settings that every command shares.
type Options struct {
	// Dir is the project's directory, and where relative paths start.
	Dir      string
	Env      string
	Vars     map[string]string
	Observer run.Observer
	// Stdout, if set, stands in for standard output as the location -.
	Stdout io.Writer
}

// App carries out commands. It must be closed.
type App struct {
	Options
	engine *duck.Engine
	sets   []*connection.Set

	mu       sync.Mutex
	notified map[string]bool
}

// New gives an App. It opens nothing yet.
func New(options Options) *App {
	if options.Dir == "" {
		options.Dir = "."
	}
	return &App{Options: options, engine: duck.New(), notified: map[string]bool{}}
}

// Close closes every connection, and the embedded engine.
func (a *App) Close() error {
	var errs []error
	for _, set := range a.sets {
		errs = append(errs, set.Close())
	}
	return errors.Join(append(errs, a.engine.Close())...)
}

// ReadFile gives a project's file for an error to quote from, or nil.
func (a *App) ReadFile(name string) []byte {
	if !filepath.IsLocal(name) || filepath.Ext(name) != ".yaml" && filepath.Ext(name) != ".yml" {
		return nil
	}
	data, _ := os.ReadFile(filepath.Join(a.Dir, name))
	return data
}

// path gives a path that the user typed as the process must spell it.
func (a *App) path(typed string) string {
	if filepath.IsAbs(typed) {
		return typed
	}
	return filepath.Join(a.Dir, typed)
}

// observer says each thing once, and no secret.
type observer struct {
	run.Observer
	app *App
}

func (o observer) Notify(message string) {
	o.app.mu.Lock()
	defer o.app.mu.Unlock()
	if !o.app.notified[message] {
		o.app.notified[message] = true
		o.Observer.Notify(diag.Redact(message))
	}
}

func (a *App) notify(message string) { observer{a.Observer, a}.Notify(message) }

func (a *App) projectOptions() project.Options { return project.Options{Env: a.Env, Vars: a.Vars} }

// config reads millrace.yaml, or gives an empty one where there is no project.
func (a *App) config() (*project.Config, error) {
	if _, err := os.Stat(a.Dir); err != nil {
		return nil, diag.Usagef(diag.Pos{}, "%w", err)
	}
	return project.LoadConfigOrEmpty(a.Dir, a.projectOptions())
}

func (a *App) connections(find func(diag.Text) (project.Connection, error)) *connection.Set {
	set := &connection.Set{Find: find, Connect: a.connect}
	a.sets = append(a.sets, set)
	return set
}

func variables(config *project.Config) expr.Values {
	values := expr.Values{}
	for _, name := range config.VarNames() {
		v, err := config.Var(diag.Text{Value: name})
		if values[name] = (expr.Value{Err: err}); err == nil {
			values[name] = expr.Value{Text: &v.Value}
		}
	}
	return values
}

// compiler reads the whole project.
func (a *App) compiler() (*compile.Compiler, error) {
	p, err := project.Load(a.Dir, a.projectOptions())
	if err != nil {
		return nil, err
	}
	return &compile.Compiler{Project: p, Connections: a.connections(p.Connection), Engine: a.engine, Vars: variables(p.Config)}, nil
}

func (a *App) runner(ctx context.Context, scenario *compile.Scenario, config *project.Config, set *connection.Set) (*run.Runner, error) {
	scratch, err := a.scratch(ctx)
	if err != nil {
		return nil, err
	}
	r := &run.Runner{Scenario: scenario, Connections: set, Engine: a.engine, Scratch: scratch, Environment: config.Env, Hints: a.hintTable(config),
		Vars: variables(config), Observer: observer{a.Observer, a}, Parallel: min(max(runtime.GOMAXPROCS(0), 4), 8)}
	return r, r.CheckConnections()
}

// jobNames checks names that the user typed. With none, it gives all that all lists. A leading + adds what a job needs.
func jobNames(c *compile.Compiler, typed []string, all []string) ([]string, error) {
	if len(typed) == 0 {
		for _, name := range all {
			typed = append(typed, "+"+name)
		}
	}
	var errs []error
	chosen, known := map[string]bool{}, c.Project.JobNames()
	for _, name := range typed {
		withNeeds := len(name) > 1 && name[0] == '+'
		if withNeeds {
			name = name[1:]
		}
		if _, found := slices.BinarySearch(known, name); !found {
			errs = append(errs, diag.Usagef(diag.Pos{}, "no job %q", name).Hintf("the project has no jobs yet").Suggest(name, known))
			continue
		}
		needed, err := c.Needed(name)
		if err != nil {
			return nil, err
		}
		for _, need := range needed {
			if withNeeds || need == name {
				chosen[need] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(chosen)), errors.Join(errs...)
}

// JobNames lists the project's jobs, or none if it cannot be read.
func (a *App) JobNames() []string {
	p, err := project.Load(a.Dir, a.projectOptions())
	if err != nil {
		return nil
	}
	return p.JobNames()
}
