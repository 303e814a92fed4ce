// Package structure adds to a copy's scenario what tables have beyond their rows: defaults, counters, indexes,
// constraints and the types that they need. It also orders the tables that foreign keys tie.
package structure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// Copy is a copy into a database.
type Copy struct {
	From, To *connection.Connection
	Mode     string
	Tables   []*Table
	// Place gives the target's full name for any object of the source.
	Place func(table.Name) table.Name
	// Whole says that no tables were chosen, Filtered that rows were, and Selected that columns were.
	Whole, Filtered, Selected bool
	// Snapshot, if set, is what the rows are read through.
	Snapshot connector.Snapshot

	scenario       *compile.Scenario
	d              *dialect.Dialect
	ddl            *dialect.DDL
	like           bool
	source, target *table.Catalog
	bySource       map[table.Name]*Table
	names          namer
	objects        objects
}

// Table is one table of a copy.
type Table struct {
	Job *compile.Job
	// From is the source's full name, or empty for a query.
	From table.Name

	to     table.Name
	exists bool
	// has is the source's structure. It is empty where the source has none to bring.
	has *table.Structure
	// columns are those that the table is made with, as the target declares them.
	columns []table.Column
	// unfinished marks a table that this copy or a killed one made, and that still lacks what comes after all rows.
	unfinished bool
	left       []compile.Statement
}

// unfinishedMark is the comment of an unfinished table. It is committed with the table, so that a later copy finds it.
const unfinishedMark = "millrace/1: this copy is unfinished; run it again with --mode replace"

// Plan reads both catalogs, refuses what cannot work, and adds tasks and jobs to the scenario of the tables' mappings.
func (c *Copy) Plan(ctx context.Context, scenario *compile.Scenario) (err error) {
	c.scenario, c.d = scenario, c.To.DB.Dialect()
	c.ddl, c.like = c.d.DDL(), c.From.DB != nil && c.From.DB.Dialect() == c.d
	if err := c.findTargets(ctx); err != nil {
		return err
	}
	if c.source, err = c.readSource(ctx); err != nil {
		return err
	}
	if c.target, err = c.readTarget(ctx, func(t *Table) bool { return t.exists }); err != nil {
		return err
	}
	c.names, c.objects, c.bySource = newNamer(c), objects{Copy: c, ctx: ctx}, map[table.Name]*Table{}
	for _, t := range c.Tables {
		c.bySource[t.From] = t
		c.survey(t)
	}
	var ties []table.Reference
	for _, t := range c.Tables {
		if existing := c.target.Tables[t.to]; existing != nil {
			ties = append(ties, existing.ForeignKeys...)
			c.skipComputed(t, existing)
		} else if !t.exists {
			c.boundKeys(t)
			declared, err := c.create(ctx, t)
			if ties = append(ties, declared...); err != nil {
				return err
			}
		}
	}
	if err := c.order(ctx, ties); err != nil {
		return err
	}
	if err := c.objects.prepare(); err != nil {
		return err
	}
	if c.needsFinish() {
		c.add(&compile.Job{Subject: module.Subject{Job: "finish tables"}, Kind: compile.Procedure, Late: true, Always: true, After: slices.Clone(scenario.Run)}, true)
	}
	return nil
}

// findTargets settles which targets exist and how they are spelt, and refuses names that the database would cut.
func (c *Copy) findTargets(ctx context.Context) error {
	entries, err := c.To.Tables(ctx)
	if err != nil {
		return err
	}
	alike := map[string][]table.Name{}
	for _, e := range entries {
		folded := strings.ToLower(e.Name.String())
		alike[folded] = append(alike[folded], e.Name)
	}
	var errs []error
	for _, t := range c.Tables {
		t.to = c.To.Full(t.Job.Target.Name)
		found := alike[strings.ToLower(t.to.String())]
		if len(found) == 1 && !t.Job.Target.Exact {
			t.to = found[0]
		}
		if t.exists = slices.Contains(found, t.to); !t.exists && c.d.SchemaIsDatabase && t.to.Schema != c.To.About.Schema {
			_, err := c.To.Describe(ctx, t.to) // the list holds only the connection's own schema
			t.exists = err == nil
		}
		if t.exists {
			continue
		}
		errs = append(errs, c.fits(t.to.Schema, "schema", "set another schema on the target's connection"), c.fits(t.to.Name, "table", "copy it by itself, with --to"))
		for _, out := range t.Job.Plan.Visible() {
			errs = append(errs, c.fits(out.Name, t.to.Name+": column", "rename it with --sql, or in a mapping"))
		}
	}
	return errors.Join(errs...)
}

func (c *Copy) fits(name, what, hint string) error {
	size, unit := len(name), "bytes"
	if c.ddl.NameCharacters {
		size, unit = utf8.RuneCountInString(name), "characters"
	}
	if c.d.MaxName == 0 || size <= c.d.MaxName {
		return nil
	}
	return diag.Usagef(diag.Pos{}, "%s %q has a name of %d %s, and %s allows %d", what, name, size, unit, c.d.Product, c.d.MaxName).Hintf("%s", hint)
}

func (c *Copy) readSource(ctx context.Context) (*table.Catalog, error) {
	from, ok := c.From.Connector.(connector.Structured)
	// The versions of a row would break its keys, and have numbers of their own.
	if !ok || c.Mode == "scd2" || c.Tables[0].From == (table.Name{}) {
		return &table.Catalog{}, nil
	}
	names := make([]table.Name, len(c.Tables))
	for i, t := range c.Tables {
		names[i] = t.From
	}
	catalog, err := from.Structure(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("reading the catalog of %s: %w", c.From.Name, err)
	}
	return catalog, nil
}

func (c *Copy) readTarget(ctx context.Context, wanted func(*Table) bool) (*table.Catalog, error) {
	var names []table.Name
	for _, t := range c.Tables {
		if wanted(t) {
			names = append(names, t.to)
		}
	}
	to, ok := c.To.Connector.(connector.Structured)
	if !ok || len(names) == 0 && c.From.DB == nil {
		return &table.Catalog{}, nil
	}
	catalog, err := to.Structure(ctx, names)
	if err != nil {
		return nil, fmt.Errorf("reading the catalog of %s: %w", c.To.Name, err)
	}
	return catalog, nil
}

// survey works out what later tables may need to know about one.
func (c *Copy) survey(t *Table) {
	t.has = cmp.Or(c.source.Tables[t.From], &table.Structure{})
	if existing := c.target.Tables[t.to]; existing != nil {
		t.unfinished = existing.Comment == unfinishedMark
	}
	if t.has.Inherited && !t.exists && c.Mode != "merge" && len(t.Job.Key) > 0 {
		t.has.Indexes = append(t.has.Indexes, table.Index{Unique: true, Columns: t.Job.Key})
		t.leave("primary key", "it does not cover the rows of inheriting tables, so a unique index is tried in its place")
		t.Job.Key, t.Job.Tasks = nil, slices.DeleteFunc(t.Job.Tasks, func(task *compile.Task) bool { return task.Name == "add key" })
	}
	t.columns = c.d.Layout(plan.Plain(t.Job.Plan.Visible()), t.Job.Key)
}

// skipComputed takes out of the flow the columns that an existing target computes, unless the user named them.
func (c *Copy) skipComputed(t *Table, existing *table.Structure) {
	for _, rule := range existing.Rules {
		if i := table.Match(table.Names(t.columns), rule.Column); i >= 0 && rule.Generated != "" && !c.Selected {
			t.drop(t.columns[i].Name)
		}
	}
}

func (t *Table) drop(column string) {
	t.Job.Plan.Outputs = slices.DeleteFunc(slices.Clone(t.Job.Plan.Outputs), func(out plan.Column) bool { return out.Name == column })
}

// column gives a column that the copy takes.
func (t *Table) column(name string) (table.Column, bool) {
	i := slices.IndexFunc(t.columns, func(c table.Column) bool { return c.Name == name })
	if i < 0 {
		return table.Column{}, false
	}
	return t.columns[i], true
}

func (t *Table) takes(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { _, ok := t.column(name); return !ok })
}

// optional is a statement that the target may refuse.
func (t *Table) optional(what, sql string) compile.Statement {
	return compile.Statement{SQL: sql, Omission: table.Omission{Table: t.Job.Job, What: what}}
}

func (t *Table) omission(what, reason string) compile.Statement {
	return compile.Statement{Omission: table.Omission{Table: t.Job.Job, What: what, Reason: reason}}
}

// leave notes what a table is made without.
func (t *Table) leave(what, reason string) { t.left = append(t.left, t.omission(what, reason)) }

// add puts a job into the scenario, under a name that no table has.
func (c *Copy) add(job *compile.Job, run bool) string {
	for base, n := job.Job, 2; c.scenario.Job(job.Job) != nil; n++ {
		job.Job = fmt.Sprintf("%s %d", base, n)
	}
	at, _ := slices.BinarySearchFunc(c.scenario.Jobs, job, func(a, b *compile.Job) int { return cmp.Compare(a.Job, b.Job) })
	if c.scenario.Jobs = slices.Insert(c.scenario.Jobs, at, job); run {
		c.scenario.Run = append(c.scenario.Run, job.Job)
	}
	return job.Job
}

func (c *Copy) task(name string, own bool, statements []compile.Statement) *compile.Task {
	return &compile.Task{Name: name, Connection: c.To.Name, OwnTransaction: own, Statements: append([]compile.Statement{}, statements...)}
}

func procedure(name string, tasks ...*compile.Task) *compile.Job {
	return &compile.Job{Subject: module.Subject{Job: name}, Kind: compile.Procedure, Tasks: tasks}
}
