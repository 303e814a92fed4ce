package app

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"time"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/repository"
	"millrace/internal/run"
	"millrace/internal/structure"
	"millrace/internal/table"
)

// Copy says what to copy where.
type Copy struct {
	Source, Target string
	// Tables are patterns; none means all. SQL is a query in their place.
	Tables []string
	SQL    string
	// To renames the one table that is copied.
	To          string
	Mode        string
	Key, Select []string
	Where       string
	Format      string
	FileOptions map[string]string
	// Loading has the flags that are named after a mapping's keys.
	Loading project.Loading
	RunOptions
}

// Copy copies tables. Each is a mapping with no steps but the filter and the columns that were asked for.
func (a *App) Copy(ctx context.Context, c Copy) (*run.Result, error) {
	if c.Mode = cmp.Or(c.Mode, "create"); !slices.Contains(project.Modes, c.Mode) {
		return nil, diag.Usagef(diag.Pos{}, "no mode %q", c.Mode).Suggest(c.Mode, project.Modes)
	}
	if c.SQL != "" && len(c.Tables) > 0 {
		return nil, diag.Usagef(diag.Pos{}, "give --table or --sql, not both")
	}
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	set, from, to, err := a.ends(ctx, config, c)
	if err != nil {
		return nil, err
	}
	a.engine.Lean()
	pairs, err := c.pairs(ctx, from, to)
	if err != nil {
		return nil, misspelt(config, c.Source, from.Connection, err)
	}
	snapshots, err := sharedSnapshot(ctx, pairs, from, to)
	if err != nil {
		return nil, err
	}
	for _, snapshot := range snapshots {
		defer snapshot.Close()
	}
	if to.Kind == project.DuckDB && c.SQL == "" {
		a.engine.ExpectColumns(widest(ctx, pairs, from))
	}
	p := &project.Project{Config: config, Mappings: map[string]*project.Mapping{}}
	for _, pair := range pairs {
		p.Mappings[pair.job] = c.mapping(pair, from, to)
	}
	compiler := &compile.Compiler{Project: p, Connections: set, Engine: a.engine, Vars: variables(config), Independent: true}
	scenario, err := compiler.Build(ctx, slices.Sorted(maps.Keys(p.Mappings)))
	if err != nil {
		return nil, err
	}
	for _, pair := range pairs {
		scenario.Job(pair.job).Target.Exact = pair.exact
	}
	r, err := a.runner(ctx, scenario, config, set)
	if err != nil {
		return nil, err
	}
	if r.Snapshots = snapshots; to.DB != nil {
		if err := c.addStructure(ctx, r, pairs, from, to); err != nil {
			return nil, err
		}
	}
	if err := rehearse(ctx, r, pairs, to); err != nil {
		return nil, err
	}
	// A copy of many tables has thousands of short tasks, and none of them can write a hint.
	r.Hints.(*repository.Hints).Lag = 50 * time.Millisecond
	result, err := a.start(ctx, r, config, c.RunOptions, false)
	if result != nil {
		result.LeftBehind = append([]table.Omission{}, result.LeftBehind...)
		slices.SortStableFunc(result.LeftBehind, func(a, b table.Omission) int { return cmp.Compare(a.Table, b.Table) })
	}
	return result, err
}

// addStructure has the run bring what the tables have beyond their rows.
func (c Copy) addStructure(ctx context.Context, r *run.Runner, pairs []pair, from, to *connection.Connection) error {
	all := &structure.Copy{From: from, To: to, Mode: c.Mode, Snapshot: r.Snapshots[from.Name],
		Whole: len(c.Tables) == 0 && c.To == "", Filtered: c.Where != "", Selected: len(c.Select) > 0,
		Place: func(name table.Name) table.Name { return to.Full(sameName(name, from, to)) }}
	for _, p := range pairs {
		t := &structure.Table{Job: r.Scenario.Job(p.job)}
		if all.Tables = append(all.Tables, t); c.SQL == "" {
			t.From = p.from
		}
	}
	r.Rebuild = func(ctx context.Context, job string, _ expr.Values) (*compile.Job, error) {
		return all.Finish(ctx, job)
	}
	return all.Plan(ctx, r.Scenario)
}

// ends opens the source and the target.
func (a *App) ends(ctx context.Context, config *project.Config, c Copy) (set *connection.Set, from, to *connection.Connection, err error) {
	source, sourceErr := a.locate(config, c.Source, "source")
	target, targetErr := a.locate(config, c.Target, "target")
	if err := errors.Join(sourceErr, targetErr); err != nil {
		return nil, nil, nil, err
	}
	// A new folder with nearly the name of a connection is more likely a slip than a wish.
	if !strings.ContainsAny(c.Target, "./") && c.Format == "" && absent(target.Path) {
		if err := misspelt(config, c.Target, target, os.ErrNotExist); diag.IsUsage(err) {
			return nil, nil, nil, err
		}
	}
	holdsFiles := func(c project.Connection) bool { return connection.DialectOf(c.Kind) == nil }
	// Options say how to read the source or, if that is a database, how to write the target.
	if holdsFiles(source) || !holdsFiles(target) {
		addOptions(&source, c.FileOptions)
	} else {
		addOptions(&target, c.FileOptions)
	}
	// The format is for the side whose name does not tell.
	if tells := filepath.Ext(source.Path+source.URL) != "" || isDirectory(source.Path) || strings.HasSuffix(source.URL, "/"); holdsFiles(source) && (!tells || !holdsFiles(target)) {
		source.Format = cmp.Or(c.Format, source.Format)
	}
	if holdsFiles(target) && (source.Format == "" || filepath.Ext(target.Path+target.URL) == "") {
		target.Format = cmp.Or(c.Format, target.Format)
	}
	set = a.only(source, target)
	if from, err = set.Open(ctx, diag.Text{Value: source.Name}, false); err != nil {
		return nil, nil, nil, misspelt(config, c.Source, source, err)
	}
	to, err = set.Open(ctx, diag.Text{Value: target.Name}, true)
	return set, from, to, err
}

func absent(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, os.ErrNotExist)
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// sharedSnapshot lets all tables of a copy be read as they were at one moment.
func sharedSnapshot(ctx context.Context, pairs []pair, from, to *connection.Connection) (map[string]connector.Snapshot, error) {
	if len(pairs) < 2 || from.DB == nil || from.About.Identity == to.About.Identity {
		return nil, nil
	}
	var names []table.Name
	for _, p := range pairs {
		names = append(names, p.from)
	}
	snapshot, err := from.DB.Snapshot(ctx, names)
	if err != nil {
		return nil, err
	}
	if from.Known, err = describeAll(ctx, from, names); err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	return map[string]connector.Snapshot{from.Name: snapshot}, nil
}

// widest gives the most columns that a source table has. One that cannot be described is left for the build to report.
func widest(ctx context.Context, pairs []pair, from *connection.Connection) (columns int) {
	for _, p := range pairs {
		if t, err := from.Find(ctx, p.from, nil, diag.Pos{}); err == nil {
			columns = max(columns, len(t.Columns))
		}
	}
	return columns
}

// describeAll describes each table once, for both the build and the run.
func describeAll(ctx context.Context, from *connection.Connection, names []table.Name) (map[table.Name]*table.Table, error) {
	if surveyor, ok := from.Connector.(connector.Surveyor); ok {
		return surveyor.DescribeAll(ctx, names)
	}
	tables := make([]*table.Table, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, name := range names {
		group.Go(func() (err error) {
			tables[i], err = from.Describe(ctx, name)
			return err
		})
	}
	err := group.Wait()
	known := map[table.Name]*table.Table{}
	for i, name := range names {
		known[name] = tables[i]
	}
	return known, err
}

func (c Copy) mapping(p pair, from, to *connection.Connection) *project.Mapping {
	flag := func(name, value string) diag.Text { return diag.Text{Value: value, Pos: diag.Pos{File: name}} }
	m := &project.Mapping{Name: p.job, Mode: diag.Text{Value: c.Mode}, To: reference(to, p.to), Loading: c.Loading}
	if c.SQL != "" {
		m.From = project.Input{Connection: diag.Text{Value: from.Name}, SQL: flag("--sql", c.SQL)}
	} else {
		source := reference(from, p.from)
		m.From = project.Input{Table: &source}
	}
	if c.Where != "" {
		m.Steps = append(m.Steps, project.Step{Kind: "filter", Filter: flag("--where", c.Where)})
	}
	if len(c.Select) > 0 {
		step := project.Step{Kind: "select", Pos: diag.Pos{File: "--select"}}
		for _, name := range c.Select {
			step.Columns = append(step.Columns, project.Named{Value: flag("--select", strings.TrimSpace(name))})
		}
		m.Steps = append(m.Steps, step)
	}
	for _, name := range c.Key {
		m.Key = append(m.Key, flag("--key", strings.TrimSpace(name)))
	}
	return m
}

// reference spells a table as a mapping would.
func reference(c *connection.Connection, name table.Name) project.Ref {
	text := name.Name
	if c.DB != nil {
		text = dialect.DuckDB.Table(c.Short(name))
	}
	return project.Ref{Connection: diag.Text{Value: c.Name}, Table: diag.Text{Value: text}}
}

// rehearse finds out whether any of several tables would be refused, before one of them is written.
func rehearse(ctx context.Context, r *run.Runner, pairs []pair, to *connection.Connection) error {
	if len(pairs) < 2 {
		return nil
	}
	entries, err := to.Tables(ctx)
	if err != nil && to.DB != nil {
		return err
	}
	existing := map[string]bool{}
	for _, e := range entries {
		existing[strings.ToLower(e.Name.String())] = true
	}
	var errs []error
	for _, p := range pairs {
		if existing[strings.ToLower(to.Full(p.to).String())] {
			_, err := r.Explain(ctx, r.Scenario.Job(p.job), true)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
