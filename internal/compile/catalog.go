package compile

import (
	"context"
	"errors"
	"fmt"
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
)

// errQuery marks a user's query that its database refused.
var errQuery = errors.New("the query is refused")

// planned is a mapping's plan. It is provisional if it took columns from a mapping that has yet to run.
type planned struct {
	plan        *plan.Plan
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
	return source, t, err
}

// awaited gives the table that a mapping will make.
func (c *catalog) awaited(ctx context.Context, writer *project.Mapping) (*table.Table, error) {
	target, err := c.table(writer.To)
	if err != nil {
		return nil, err
	}
	upstream, err := c.plan(ctx, writer)
	if err != nil {
		return nil, err
	}
	t := &table.Table{Name: target.Name, Columns: plan.Plain(upstream.plan.Outputs)}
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
	writers := c.graph.writers[readKey{c.mapping.Name, in}]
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
