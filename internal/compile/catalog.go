package compile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
	"millrace/internal/template"
	"millrace/internal/transform"
)

// errQuery marks a user's query that its database refused.
var errQuery = errors.New("the query is refused")

// ErrNoFiles says that a mapping of new files finds none at all, so that it has no columns.
var ErrNoFiles = errors.New("there are no files yet")

// planned is a mapping's plan. It is provisional if it took columns from a mapping that has yet to run.
type planned struct {
	*plan.Planned
	provisional bool
}

func (c *Compiler) plan(ctx context.Context, m *project.Mapping) (planned, error) {
	build, _ := c.plans.LoadOrStore(m.Name, sync.OnceValues(func() (planned, error) {
		cat := &catalog{Compiler: c, mapping: m}
		p, err := plan.Build(ctx, m, cat, c.typer)
		return planned{p, cat.provisional}, err
	}))
	return build.(func() (planned, error))()
}

// catalog describes the inputs of one mapping. It implements plan.Catalog.
type catalog struct {
	*Compiler
	mapping     *project.Mapping
	provisional bool
}

func (c *catalog) Mapping(name string) *project.Mapping { return c.Project.Mappings[name] }

func (c *catalog) Transform(name diag.Text) (transform.Source, error) {
	script, written := c.Project.Transforms[name.Value]
	switch linked := transform.Registered(); {
	case written && slices.Contains(linked, name.Value):
		return transform.Source{}, diag.Usagef(name.Pos, "%q is both %s and a Go transform", name.Value, script.Pos.File).Hintf("rename one of the two")
	case !written && !slices.Contains(linked, name.Value):
		fault := diag.Usagef(name.Pos, "unknown transform %q", name.Value).Hintf("write it as transforms/%s.star", name.Value)
		return transform.Source{}, fault.Suggest(name.Value, append(slices.Sorted(maps.Keys(c.Project.Transforms)), linked...))
	}
	return transform.Source{Name: name.Value, File: script.Pos.File, Script: script.Value}, nil
}

func (c *catalog) Describe(ctx context.Context, in *project.Input) (*plan.Source, *table.Table, error) {
	if in.Table == nil {
		return c.query(ctx, in)
	}
	named, err := c.table(*in.Table)
	if err != nil {
		return nil, nil, err
	}
	source := &plan.Source{Table: named, Alias: named.Name.Name, Options: in.FileOptions}
	writer := c.graph.writer(c.mapping.Name, in)
	source.Awaited = writer != nil
	var t *table.Table
	conn, err := c.Connections.Open(ctx, in.Table.Connection, false)
	if err == nil {
		if t, err = conn.Find(ctx, named.Name, in.FileOptions, named.Pos); conn.Files != nil {
			source.Alias = conn.Files.TableName(named.Name)
		}
	}
	// A file that is written afresh may come with other columns.
	c.provisional = c.provisional || writer != nil && (err != nil || named.Dialect == "")
	if writer != nil && err != nil {
		t, err = c.awaited(ctx, writer)
	}
	if in != &c.mapping.From {
		return source, t, err
	}
	if inc := c.mapping.Incremental; inc != nil && inc.Files != "" && errors.Is(err, connector.ErrNotFound) && named.Dialect == "" {
		err = fmt.Errorf("%w: %w", ErrNoFiles, err)
	}
	if err == nil && t.Inferred && (len(c.mapping.Steps)+len(c.mapping.Checks)+len(c.mapping.OrderBy)+len(c.mapping.Routes) > 0 || keyed(c.mapping.Mode.Value)) {
		t = c.asTarget(ctx, t)
	}
	return source, t, err
}

// asTarget gives a text file's columns the kinds that the existing target has for them, so that one bad value,
// or a day of codes that all look like numbers, does not change what the mapping's expressions mean.
func (c *catalog) asTarget(ctx context.Context, file *table.Table) *table.Table {
	source, target, _ := c.Beside(ctx, c.mapping.Targets()[0].To, false)
	if target == nil || source.Dialect == "" {
		return file
	}
	typed, names := *file, table.Names(target.Columns)
	typed.Columns = slices.Clone(file.Columns)
	for i, column := range file.Columns {
		at := table.Match(names, column.Name)
		if at < 0 || column.Hidden || c.redefines(ctx, c.mapping.Steps, column.Name) {
			continue
		}
		if t := target.Columns[at].Type; dialect.Named(source.Dialect).Stored(column.Type).Kind != t.Kind && t.Kind != table.Other {
			typed.Columns[i].Type = t
		}
	}
	return &typed
}

// redefines reports whether a step gives a column of this name another meaning.
func (c *catalog) redefines(ctx context.Context, steps []project.Step, name string) bool {
	return slices.ContainsFunc(steps, func(s project.Step) bool {
		if s.Kind == "transform" { // whose faults the plan reports
			source, _ := c.Transform(s.Transform)
			code, err := source.Open(ctx)
			return err != nil || table.Match(table.Names(code.Outputs), name) >= 0
		}
		made := s.Columns
		if s.Aggregate != nil {
			made = slices.Concat(s.Aggregate.By, s.Aggregate.Columns)
		}
		if s.Lookup != nil {
			made = s.Lookup.Columns
		}
		return s.Join != nil && len(s.Join.With.Steps) > 0 && c.redefines(ctx, s.Join.With.Steps, name) ||
			slices.ContainsFunc(made, func(n project.Named) bool {
				return strings.EqualFold(n.Name.Value, name) || s.Kind == "drop" && strings.HasSuffix(strings.ToLower(n.Value.Value), strings.ToLower(name))
			})
	})
}

func (c *catalog) Beside(ctx context.Context, to project.Ref, rejects bool) (*plan.Source, *table.Table, error) {
	named, err := c.table(to)
	if err != nil {
		return nil, nil, err
	}
	source := &plan.Source{Table: named, Alias: "target", Optional: true}
	if d := dialect.Named(named.Dialect); rejects && d != nil {
		source.Name, source.Alias = module.RejectsTable(d, named.Name), "rejects"
	}
	conn, err := c.Connections.Open(ctx, to.Connection, false)
	if err != nil { // the run reports that, unless it is a file that the run makes
		return source, nil, nil //nolint:nilerr
	}
	t, err := conn.Describe(ctx, conn.Full(source.Name))
	if errors.Is(err, connector.ErrNotFound) {
		return source, nil, nil
	}
	return source, t, err
}

// awaited gives the table that a mapping will make.
func (c *catalog) awaited(ctx context.Context, writer *project.Mapping) (*table.Table, error) {
	target, err := c.table(writer.To)
	if err != nil {
		return nil, err
	}
	whole := c.Project.Mappings[writer.Name]
	upstream, err := c.plan(ctx, whole)
	if err != nil {
		return nil, err
	}
	p := upstream.Targets[slices.IndexFunc(whole.Targets(), func(t *project.Mapping) bool { return t.To == writer.To })]
	t := &table.Table{Name: target.Name, Columns: append(plan.Plain(p.Visible()), p.Added...)}
	if d := dialect.Named(target.Dialect); d != nil {
		for i := range t.Columns {
			c := &t.Columns[i]
			c.Type, c.Collated = d.Stored(c.Type), c.Collated && c.Type.Dialect == d.Name
		}
	}
	return t, nil
}

func (c *catalog) query(ctx context.Context, in *project.Input) (*plan.Source, *table.Table, error) {
	if err := c.needsSQL(in.Connection, true); err != nil {
		return nil, nil, err
	}
	d, _ := c.Connections.Dialect(in.Connection)
	writers := c.graph.writers[readKey{c.mapping.Name, in.Pos}]
	source := &plan.Source{Table: plan.Table{Connection: in.Connection.Value, Dialect: d.Name, Pos: in.SQL.Pos}, Awaited: len(writers) > 0}
	open := func(name string) (*connection.Connection, error) {
		conn, err := c.Connections.Open(ctx, diag.Text{Value: name, Pos: in.Connection.Pos}, false)
		if err != nil && source.Awaited { // its file may be still to come
			return c.Connections.Open(ctx, diag.Text{Value: name}, true)
		}
		return conn, err
	}
	conn, err := open(in.Connection.Value)
	if err != nil {
		return nil, nil, err
	}
	// Only a finished query has columns, so all of its stages are run here, for a run that is made up.
	host := &module.Host{Subject: &module.Subject{Job: c.mapping.Name}, Connection: conn.Name, Step: &module.Step{Run: "0", Open: open}}
	r := module.NewRenderer(c.vars)
	p, err := template.Parse(in.SQL)
	if err == nil {
		source.Query, err = r.Preview(p, host)
	}
	if err != nil {
		return nil, nil, err
	}
	sql, err := module.InputQuery(source.Query, host, c.vars, d)
	if err != nil {
		return nil, nil, err
	}
	columns, err := conn.DB.DescribeQuery(ctx, sql)
	if err != nil && source.Awaited && !d.DDLCommits {
		c.provisional = true
		columns, err = c.rehearse(ctx, in.Connection, sql, writers)
	}
	if err != nil && !diag.IsUsage(err) {
		err = diag.Usagef(in.SQL.Pos, "%w by %s: %w", errQuery, conn.Name, err)
	}
	return source, &table.Table{Columns: columns}, err
}

// rehearse describes a query over tables that other mappings have yet to make, by making them in a transaction that is undone.
func (c *catalog) rehearse(ctx context.Context, name diag.Text, sql string, writers []*project.Mapping) ([]table.Column, error) {
	conn, err := c.Connections.Open(ctx, name, true)
	if err != nil {
		return nil, err
	}
	d := conn.DB.Dialect()
	var statements []string
	for _, writer := range writers {
		t, err := c.awaited(ctx, writer)
		if err != nil {
			return nil, err
		}
		name := conn.Full(t.Name)
		if _, err := conn.Describe(ctx, name); !errors.Is(err, connector.ErrNotFound) {
			continue
		}
		if exists, err := conn.HasSchema(ctx, name.Schema); err == nil && !exists {
			statements = append(statements, "create schema if not exists "+d.Quote(name.Schema))
		}
		statements = append(statements, strings.Replace(d.CreateTable(name, t.Columns, ""), "table", "table if not exists", 1))
	}
	session, err := conn.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	for _, statement := range statements {
		if _, err := session.Exec(ctx, statement); err != nil {
			return nil, fmt.Errorf("making stand-ins for the tables that it reads: %w", err)
		}
	}
	rows, err := session.Read(ctx, connector.Query{SQL: sql})
	if err != nil {
		return nil, err
	}
	return rows.Columns, nil
}
