// Package sqlgen writes a plan as one SELECT for one database, or says why that would not be exact.
package sqlgen

import (
	"fmt"
	"slices"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/plan"
)

// Site is a database that SQL is written for.
type Site struct {
	Dialect *dialect.Dialect
	Traits  dialect.Traits
	// From gives what stands for a source in a FROM clause.
	From func(*plan.Source) string
}

// Select is a SELECT in the parts that a module can ask for.
type Select struct {
	// Columns are the expressions of the outputs, without aliases.
	Columns []string
	From    string
	Where   []string
	GroupBy []string
	Having  []string
	// Plain says that it reads one source row by row, so that it can be read in ranges.
	Plain bool

	list []string
	tail []string // ORDER BY and LIMIT
}

// Select writes the outputs of a plan's node. The error, if any, is an *Inexact.
func (s Site) Select(root *plan.Node, outputs []plan.Column) (*Select, error) {
	return s.write(root, outputs, false)
}

// Parts is Select with nothing outside the exported parts: an order or a limit goes into From.
func (s Site) Parts(root *plan.Node, outputs []plan.Column) (*Select, error) {
	return s.write(root, outputs, true)
}

func (s Site) write(root *plan.Node, outputs []plan.Column, parts bool) (*Select, error) {
	g := &generator{Site: s, aliases: Names{}}
	plain := true
	for n := range root.All() {
		plain = plain && (n.Kind == plan.Scan || n.Kind == plan.Filter || n.Kind == plan.Derive)
	}
	g.qualify = !plain
	wanted := plan.IDs(outputs)
	b := g.node(root, wanted)
	if parts && len(b.tail) > 0 {
		b = g.enclose(b, wanted, false)
	}
	sel := b.Select
	sel.Plain = plain && !b.nested && !b.windowed
	for _, c := range outputs {
		sel.add(s.Dialect, b.columns[c.ID].sql, c.Name)
	}
	if g.err != nil {
		return nil, g.err
	}
	return &sel, nil
}

func (s *Select) add(d *dialect.Dialect, sql, name string) {
	s.Columns = append(s.Columns, sql)
	name = d.Quote(d.Fit(name))
	named := sql == name || strings.HasSuffix(sql, "."+name) && d.Enclose(sql) == sql && !strings.Contains(sql, "(")
	if !named {
		sql += " as " + name
	}
	s.list = append(s.list, sql)
}

func (s *Select) String() string {
	list := "1"
	if len(s.list) > 0 {
		list = strings.Join(s.list, ", ")
	}
	clauses := []string{"select " + list, "from " + s.From}
	clause := func(word string, parts []string, separator string) {
		if len(parts) > 0 {
			clauses = append(clauses, word+strings.Join(parts, separator))
		}
	}
	clause("where ", s.Where, "\n  and ")
	clause("group by ", s.GroupBy, ", ")
	clause("having ", s.Having, "\n  and ")
	return strings.Join(append(clauses, s.tail...), "\n")
}

// Narrow gives a plain SELECT with one more condition.
func (s *Select) Narrow(condition string) string {
	narrow := *s
	narrow.Where = append(slices.Clip(s.Where), "("+condition+")")
	return narrow.String()
}

// Names hands out names that differ in every database, whatever it makes of case and length.
type Names map[string]bool

// Take gives a name like the one asked for, that was not given before.
func (n Names) Take(d *dialect.Dialect, name string) string {
	if name == "" {
		name = "column"
	}
	free := d.Fit(name)
	for i := 2; n[strings.ToLower(free)]; i++ {
		free = d.Fit(fmt.Sprintf("%s_%d", name, i))
	}
	n[strings.ToLower(free)] = true
	return free
}

// column is how a block spells one of the plan's columns.
type column struct {
	sql  string
	name string
	// stored marks a table's own value, and computed one that this block computes.
	stored, computed bool
	constant         bool
	windowed         bool
	// canFail marks a value that the database must not compute for a row that an earlier step drops.
	canFail bool
}

// block is a SELECT that later nodes are merged into for as long as that keeps their meaning.
type block struct {
	Select
	columns map[expr.ID]column
	ids     []expr.ID // in a steady order

	joined, nested, grouped, windowed bool
	// drops says that some rows of its tables are not rows of the block.
	drops bool
}

func (b *block) set(id expr.ID, c column) {
	if _, known := b.columns[id]; !known {
		b.ids = append(b.ids, id)
	}
	b.columns[id] = c
}

// reads reports whether e reads a column that passes the test.
func (b *block) reads(e *expr.Expr, test func(column) bool) bool {
	return e.Has(func(part *expr.Expr) bool { return part.Op == expr.Column && test(b.columns[part.ID]) })
}

func (b *block) canFail(e *expr.Expr) bool {
	return e.CanFail() || b.reads(e, func(c column) bool { return c.canFail })
}

type generator struct {
	Site
	aliases Names
	qualify bool
	err     error
}

func (g *generator) over(b *block) speller { return speller{g, b.columns} }

// from starts a block over a table or a subquery, and gives what to put before its columns' names.
func (g *generator) from(relation, alias string, subquery bool) (*block, string) {
	b := &block{Select: Select{From: relation}, columns: map[expr.ID]column{}}
	if alias = g.Dialect.Quote(g.aliases.Take(g.Dialect, alias)); g.qualify || subquery {
		b.From += " as " + alias
	}
	if !g.qualify {
		return b, ""
	}
	return b, alias + "."
}

func subquery(sql string) string {
	// Indenting would change a literal or a name that holds a line break, so only the parentheses get lines of their own.
	return "(\n" + sql + "\n)"
}

// enclose makes b a subquery. A fence keeps the database from moving later conditions into it.
func (g *generator) enclose(b *block, wanted expr.Set, fence bool) *block {
	inner, names := b.Select, Names{}
	var ids []expr.ID
	var exported []string
	for _, id := range b.ids {
		if wanted[id] {
			name := names.Take(g.Dialect, b.columns[id].name)
			inner.add(g.Dialect, b.columns[id].sql, name)
			ids, exported = append(ids, id), append(exported, name)
		}
	}
	if fence = fence || len(inner.tail) > 0; len(inner.tail) == 0 && fence {
		inner.tail = []string{g.Dialect.Fence}
	}
	outer, prefix := g.from(subquery(inner.String()), "step", true)
	outer.nested, outer.drops = true, b.drops && !fence
	for i, id := range ids {
		c := b.columns[id]
		outer.set(id, column{sql: prefix + g.Dialect.Quote(exported[i]), name: c.name, stored: c.stored, canFail: c.canFail && !fence})
	}
	return outer
}
