package compile

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
	"millrace/internal/template"
)

// Compiler builds a project's jobs. It reads the columns of their sources, and changes nothing.
type Compiler struct {
	Project     *project.Project
	Connections *connection.Set
	Engine      *duck.Engine
	// Vars are the variables that are known before a run.
	Vars expr.Values
	// ForRun says that the project will be at hand during the run, so that a mapping may be Late.
	ForRun bool
	// Independent says that no mapping need wait for another, as in a copy.
	Independent bool

	once   sync.Once
	vars   expr.Values // with those that packages set
	typer  *expr.Typer
	graph  *graph
	plans  sync.Map // by mapping, a func() (planned, error)
	failed error
}

func (c *Compiler) start() error {
	c.once.Do(func() {
		c.vars = expr.Values{}
		for _, p := range c.Project.Packages {
			eachStep(p.Steps, func(s *project.PackageStep) {
				if s.Set != nil {
					c.vars[s.Set.Name.Value] = expr.Value{}
				}
			})
		}
		maps.Copy(c.vars, c.Vars)
		c.typer = expr.NewTyper(c.Engine, c.vars)
		if c.graph = (&graph{}); !c.Independent {
			c.graph, c.failed = newGraph(c.Project, c.Connections)
		}
	})
	return c.failed
}

// Needed gives a job and all that must run before it.
func (c *Compiler) Needed(name string) ([]string, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	return c.graph.closure(name), nil
}

// Build builds the named jobs, and those that they run. It reports the faults of all of them together.
func (c *Compiler) Build(ctx context.Context, names []string) (*Scenario, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	all, afterProcedure := c.members(names)
	s := &Scenario{Run: names, Connections: map[string]project.Kind{}, Jobs: make([]*Job, len(all))}
	for name := range c.vars {
		if _, known := c.Vars[name]; !known {
			s.Unset = append(s.Unset, name)
		}
	}
	errs := make([]error, len(all))
	var group errgroup.Group
	group.SetLimit(max(runtime.GOMAXPROCS(0), 4))
	for i, name := range all {
		group.Go(func() error {
			s.Jobs[i], errs[i] = c.job(ctx, name)
			if c.ForRun && (afterProcedure[name] && missing(errs[i]) || errors.Is(errs[i], ErrNoFiles)) {
				s.Jobs[i], errs[i] = &Job{Subject: module.Subject{Job: name}, Kind: Mapping, Late: true}, nil
			}
			if errs[i] == nil {
				s.Jobs[i].After = slices.DeleteFunc(c.graph.closure(name), func(other string) bool {
					return other == name || !slices.Contains(names, other)
				})
			}
			return nil
		})
	}
	_ = group.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	for _, job := range s.Jobs {
		for _, name := range job.connections() {
			settings, err := c.Connections.Find(diag.Text{Value: name})
			if err != nil {
				return nil, err
			}
			s.Connections[name] = settings.Kind
		}
	}
	return s, nil
}

// missing reports whether a mapping may have failed to build only because its source is yet to be made.
func missing(err error) bool {
	return errors.Is(err, connector.ErrNotFound) || errors.Is(err, errQuery) || err != nil && !diag.IsUsage(err)
}

// members lists the jobs that a scenario needs, and marks the mappings that a procedure comes before.
func (c *Compiler) members(names []string) (all []string, afterProcedure map[string]bool) {
	afterProcedure = map[string]bool{}
	seen := map[string]bool{}
	var add func(name string, procedure bool) bool
	add = func(name string, procedure bool) bool {
		isProcedure := func(name string) bool { return c.Project.Procedures[name] != nil }
		if c.Project.Mappings[name] != nil && (procedure || slices.ContainsFunc(c.graph.closure(name), isProcedure)) {
			afterProcedure[name] = true
		}
		if p := c.Project.Packages[name]; p != nil && !seen[name] {
			eachStep(p.Steps, func(s *project.PackageStep) {
				for _, run := range []string{s.Run.Value, s.OnFailure.Run.Value} {
					procedure = run != "" && add(run, procedure) || procedure
				}
			})
		}
		seen[name] = true
		return procedure || isProcedure(name)
	}
	for _, name := range names {
		add(name, false)
	}
	return slices.Sorted(maps.Keys(seen)), afterProcedure
}

// Rebuild builds a Late mapping from its sources as they are now.
func (c *Compiler) Rebuild(ctx context.Context, name string, vars expr.Values) (*Job, error) {
	if c.Project.Mappings[name] == nil {
		return nil, diag.Usagef(diag.Pos{}, "the project no longer has the mapping %s", name)
	}
	c.Connections.Forget()
	fresh := &Compiler{Project: c.Project, Connections: c.Connections, Engine: c.Engine, Vars: vars, Independent: true}
	if err := fresh.start(); err != nil {
		return nil, err
	}
	return fresh.job(ctx, name)
}

func (c *Compiler) job(ctx context.Context, name string) (*Job, error) {
	job := &Job{Subject: module.Subject{Job: name}}
	if p := c.Project.Procedures[name]; p != nil {
		job.Kind = Procedure
		return job, c.tasks(ctx, job, p.Tasks, p.Connection)
	}
	if p := c.Project.Packages[name]; p != nil {
		job.Kind = Package
		var err error
		job.Steps, err = c.steps(ctx, job, p.Steps)
		return job, err
	}
	job.Kind = Mapping
	return job, c.mapping(ctx, job, c.Project.Mappings[name])
}

// table reads a reference as its connection's kind requires.
func (c *Compiler) table(ref project.Ref) (plan.Table, error) {
	t := plan.Table{Connection: ref.Connection.Value, Name: table.Name{Name: ref.Table.Value}, Pos: ref.Table.Pos}
	d, err := c.Connections.Dialect(ref.Connection)
	if d == nil {
		return t, err
	}
	t.Dialect = d.Name
	if t.Name, err = project.ParseTableName(ref.Table.Value); err != nil {
		return t, diag.Usagef(t.Pos, "%w", err)
	}
	return t, nil
}

// connections lists those that the job names.
func (j *Job) connections() []string {
	var names []string
	if j.Plan != nil {
		for _, scan := range j.Plan.Root.Scans() {
			names = append(names, scan.Source.Connection)
		}
	}
	if j.Target != nil {
		names = append(names, j.Target.Connection)
	}
	for _, route := range j.Routes {
		names = append(names, route.connections()...)
	}
	for _, t := range j.Tasks {
		names = append(names, t.Connection, t.SourceConnection)
	}
	var visit func(steps []*Step)
	visit = func(steps []*Step) {
		for _, s := range steps {
			if visit(s.Parallel); s.Set != nil {
				names = append(names, s.Set.Connection)
			}
		}
	}
	visit(j.Steps)
	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

var parsedBuiltins sync.Map

// parse reads a template. A copy of many tables reads each of a built-in module's only once.
func parse(text diag.Text, read func(diag.Text) (*template.Program, error)) (*template.Program, error) {
	if text.Value == "" {
		return nil, nil
	}
	if p, ok := parsedBuiltins.Load(text); ok {
		return p.(*template.Program), nil
	}
	p, err := read(text)
	if err == nil && module.IsBuiltin(text.Pos) {
		parsedBuiltins.Store(text, p)
	}
	return p, err
}
