package structure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/table"
)

// group is tables of a copy that foreign keys in the target tie to each other.
type group struct {
	// tables has parents before their children, as far as cycles allow.
	tables []*Table
	keys   []table.Reference
	cyclic bool
}

// groups finds the sets of tied tables. keys may also point outside the copy.
func (c *Copy) groups(keys []table.Reference) (all []*group) {
	byTarget, parents, neighbours := map[table.Name]*Table{}, map[*Table][]*Table{}, map[*Table][]*Table{}
	for _, t := range c.Tables {
		byTarget[t.to] = t
	}
	keys = slices.DeleteFunc(keys, func(key table.Reference) bool { return byTarget[key.Parent] == nil })
	for _, key := range keys {
		child, parent := byTarget[key.Table], byTarget[key.Parent]
		parents[child], neighbours[child] = append(parents[child], parent), append(neighbours[child], parent)
		neighbours[parent] = append(neighbours[parent], child)
	}
	groupOf := map[*Table]*group{}
	var join func(t *Table, g *group)
	join = func(t *Table, g *group) {
		if groupOf[t] == nil {
			groupOf[t] = g
			for _, other := range neighbours[t] {
				join(other, g)
			}
		}
	}
	begun, placed := map[*Table]bool{}, map[*Table]bool{}
	var place func(t *Table)
	place = func(t *Table) {
		g := groupOf[t]
		if begun[t] {
			g.cyclic = g.cyclic || !placed[t]
			return
		}
		begun[t] = true
		for _, parent := range parents[t] {
			if parent != t {
				place(parent)
			}
		}
		g.tables, placed[t] = append(g.tables, t), true
	}
	for _, t := range c.Tables {
		if len(neighbours[t]) == 0 {
			continue
		}
		if groupOf[t] == nil {
			all = append(all, &group{})
			join(t, all[len(all)-1])
		}
		place(t)
	}
	for _, key := range keys {
		g := groupOf[byTarget[key.Table]]
		g.keys = append(g.keys, key)
	}
	return all
}

// order has each group of tied tables loaded in a way that its foreign keys allow.
func (c *Copy) order(ctx context.Context, keys []table.Reference) error {
	tied := map[*Table]bool{}
	for _, g := range c.groups(keys) {
		for _, t := range g.tables {
			tied[t] = true
		}
		alterable := !slices.ContainsFunc(g.keys, func(key table.Reference) bool { return !key.Alterable })
		// Other modes make work tables, which would commit.
		shares := !c.d.DDLCommits || slices.Contains([]string{"create", "append", "replace"}, c.Mode)
		var err error
		switch {
		case c.ddl.Unchecked && shares:
			err = c.unchecked(ctx, g)
		case alterable && (c.Mode == "replace" || g.cyclic):
			c.lifted(g)
		case g.cyclic:
			err = diag.Usagef(diag.Pos{}, "the foreign keys among %s form a cycle, so no table can be loaded first", g.names()).
				Hintf("drop one of the keys while you copy; on PostgreSQL it is enough to connect as the tables' owner")
		case c.Mode == "replace" && !c.ddl.LateDeletes:
			err = c.cleared(ctx, g)
		default:
			c.inTurn(g)
		}
		if err != nil {
			return err
		}
	}
	// With one writer nothing is lost by sharing, and each transaction costs a reading of the whole schema.
	if fresh := slices.DeleteFunc(slices.Clone(c.Tables), func(t *Table) bool { return t.exists || tied[t] }); c.d.OneWriter && len(fresh) > perTransaction {
		for some := range slices.Chunk(fresh, perTransaction) {
			c.together(&group{tables: some}, false, nil, nil).Independent = true
		}
	}
	return nil
}

const perTransaction = 50

func (g *group) names() string {
	names := make([]string, len(g.tables))
	for i, t := range g.tables {
		names[i] = t.to.Name
	}
	return strings.Join(names, ", ")
}

// inTurn has each table wait for its parents, and commit by itself.
func (c *Copy) inTurn(g *group) {
	byTarget := map[table.Name]*compile.Job{}
	for _, t := range g.tables {
		byTarget[t.to] = t.Job
	}
	for _, key := range g.keys {
		if child := byTarget[key.Table]; key.Table != key.Parent {
			child.After = append(child.After, byTarget[key.Parent].Job)
		}
	}
}

// together has a group's tables loaded in one transaction, between two lists of statements.
func (c *Copy) together(g *group, unbound bool, before, after []compile.Statement) *compile.Together {
	all := &compile.Together{Connection: c.To.Name, Unbound: unbound}
	around := func(verb string, statements []compile.Statement) {
		if len(statements) > 0 {
			all.Jobs = append(all.Jobs, c.add(procedure(verb+" keys of "+g.tables[0].Job.Job, c.task(verb+" foreign keys", false, statements)), false))
		}
	}
	around("release", before)
	members := map[string]bool{}
	for _, t := range g.tables {
		all.Jobs, members[t.Job.Job] = append(all.Jobs, t.Job.Job), true
	}
	around("check", after)
	c.scenario.Run = slices.DeleteFunc(c.scenario.Run, func(name string) bool { return members[name] })
	c.add(&compile.Job{Subject: module.Subject{Job: g.tables[0].Job.Job + " and its kin"}, Kind: compile.Procedure, Together: all}, true)
	return all
}

// unchecked stops the checks, and with them all cascades. Every key that touches the group is checked before the commit.
func (c *Copy) unchecked(ctx context.Context, g *group) error {
	if c.ddl.ChecksAtCommit {
		c.together(g, true, nil, nil)
		return nil
	}
	keys, err := c.outsiders(ctx, g)
	for _, t := range g.tables {
		for _, key := range c.target.Tables[t.to].ForeignKeys {
			keys = append(keys, key.ForeignKey)
		}
	}
	checks := make([]compile.Statement, len(keys))
	for i, key := range keys {
		checks[i] = compile.Statement{SQL: c.d.Orphans(key, nil), Fault: fmt.Sprintf("a foreign key would break: rows of %s would refer to no row of %s", key.Table, key.Parent)}
	}
	c.together(g, true, []compile.Statement{{SQL: c.ddl.StopChecks}}, checks)
	return err
}

// lifted drops the group's keys and makes them again, which checks all rows at once. With the keys in place, each
// deleted row would cost a search of its children. A table that outsiders refer to is still replaced by key.
func (c *Copy) lifted(g *group) {
	var drops, adds []compile.Statement
	for _, key := range g.keys {
		child, name := c.d.Table(key.Table), c.d.Quote(key.Name)
		drops = append(drops, compile.Statement{SQL: "alter table " + child + " drop constraint " + name})
		adds = append(adds, compile.Statement{SQL: "alter table " + child + " add constraint " + name + " " + key.Definition})
		if key.Comment != "" {
			adds = append(adds, compile.Statement{SQL: "comment on constraint " + name + " on " + child + " is " + c.d.Literal(key.Comment)})
		}
	}
	c.together(g, false, drops, adds)
}

// cleared empties children before their parents, unless that could reach a table outside the copy.
func (c *Copy) cleared(ctx context.Context, g *group) error {
	outsiders, err := c.outsiders(ctx, g)
	if err != nil || len(outsiders) > 0 {
		c.inTurn(g)
		return err
	}
	var deletes []compile.Statement
	for _, t := range slices.Backward(g.tables) {
		deletes = append(deletes, compile.Statement{SQL: "delete from " + c.d.Table(t.to)})
	}
	c.together(g, true, deletes, nil)
	return nil
}

// outsiders lists the foreign keys that other tables have to a group whose rows are replaced.
func (c *Copy) outsiders(ctx context.Context, g *group) (keys []table.ForeignKey, err error) {
	if c.Mode != "replace" {
		return nil, nil
	}
	session, err := c.To.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	members := map[table.Name]bool{}
	for _, t := range g.tables {
		described, err := session.Describe(ctx, t.to)
		if err != nil {
			return nil, err
		}
		keys, members[t.to] = append(keys, described.ReferencedBy...), true
	}
	return slices.DeleteFunc(keys, func(key table.ForeignKey) bool { return members[key.Table] }), nil
}
