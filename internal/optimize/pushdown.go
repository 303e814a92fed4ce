package optimize

import (
	"errors"
	"slices"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
)

// Pushdown runs all of a plan in its target if it can, and else as much as it can in each source.
// The embedded engine does the rest.
//
//	before: join(filter(f(a.x)) ← filter(a.y > 1) ← a, b)
//	after:  join(filter(f(a.x)) ← read "select x from a where y > 1", read "select … from b")
//
// A part goes to a database only if package sqlgen can write it there with the same meaning.
const (
	fullPushdown   = "full pushdown"
	sourcePushdown = "source pushdown"
)

// Home is where a source or a target is.
type Home struct {
	Connection string
	// Database is equal for homes whose tables one statement can reach. It is empty for files.
	Database string
	// Schema is where unqualified names in a user's query are looked for.
	Schema string
	Site   sqlgen.Site
	// InEngine says that the embedded engine reads this source where it lies.
	InEngine bool
}

// Reach says how much may be pushed down.
type Reach int

// The reaches, from most to least.
const (
	Everything Reach = iota
	// Certain is for filters that cannot meet a value which their database must give up on.
	Certain
	Nothing
)

// Read is a part of a plan that one source runs.
type Read struct {
	Home    *Home
	Columns []plan.Column
	// Node is the part of the plan.
	Node *plan.Node
	// Select is nil for a file.
	Select *sqlgen.Select
	// Sources are those that it reads.
	Sources []*plan.Source
	// Staged stands for its rows in the rest of the plan.
	Staged *plan.Source
	// InOrder says that its rows must come one after another.
	InOrder bool
	// Restrictions narrow Select before it is read, and conditions are those that have done so.
	Restrictions []*Restriction
	conditions   []*expr.Expr
}

// Placement says where a plan runs: wholly in the target, wholly in one Direct read, or else
// in the embedded engine, over staged Reads and Transforms.
type Placement struct {
	// Plan is what the target or the engine runs.
	Plan     *plan.Plan
	InTarget bool
	Direct   *Read
	Reads    []*Read
	// Transforms come after those that they read.
	Transforms []*Applied
	// Restricted are the Reads that wait for keys, each after those that it waits for.
	Restricted []*Read
}

// Streamed gives the transform whose rows are the plan's, or nil.
func (p *Placement) Streamed() *Applied {
	if last := len(p.Transforms) - 1; last >= 0 && p.Transforms[last].Scan == nil {
		return p.Transforms[last]
	}
	return nil
}

type placer struct {
	homes   map[*plan.Source]*Home
	reach   Reach
	log     *Decisions
	reads   []*Read
	applied []*Applied
}

// Place decides where each part of a plan runs, and rewrites the plan to suit.
// With staged, no source may still be open once the target is written.
func Place(p *plan.Plan, homes map[*plan.Source]*Home, target *Home, reach Reach, staged bool, log *Decisions, off ...string) *Placement {
	pl := &placer{homes: homes, reach: reach, log: log}
	if !log.allows(sourcePushdown, off) {
		pl.reach = Nothing
	}
	if reach == Everything && pl.reachable(p.Root, target) && log.allows(fullPushdown, off) {
		_, err := target.Site.Select(p.Root, p.Outputs)
		if err == nil {
			log.Note(fullPushdown, true, "every table is in the database of %s, so no row leaves it", target.Connection)
			return &Placement{Plan: p, InTarget: true}
		}
		log.Note(fullPushdown, false, "%v", err)
	}
	var direct *Read
	if p.Root.Kind == plan.Transform {
		pl.apply(p.Root, p.Outputs, !staged)
	} else {
		direct = pl.whole(p, staged)
	}
	return &Placement{Plan: p, Direct: direct, Reads: pl.reads, Transforms: pl.applied}
}

// whole gives the one read that is all of a plan, or else rewrites the plan for the embedded engine and gives nil.
func (pl *placer) whole(p *plan.Plan, staged bool) *Read {
	if read, _ := pl.read(p.Root, p.Outputs); read != nil && !staged {
		pl.note(read, p.Root)
		return read
	}
	if root := p.Root; root.Kind == plan.Sort && root.Limit == nil { // staging would lose the order
		root.Inputs[0] = pl.split(root.Inputs[0], root.Needs(plan.IDs(p.Outputs)))
	} else {
		p.Root = pl.split(root, plan.IDs(p.Outputs))
	}
	return nil
}

// reachable reports whether one statement at home can read all of n's sources.
func (pl *placer) reachable(n *plan.Node, home *Home) bool {
	return home.Database != "" && len(n.Calls()) == 0 && !slices.ContainsFunc(n.Scans(), func(scan *plan.Node) bool {
		other := pl.homes[scan.Source]
		return other.Database != home.Database || scan.Source.Query != nil && other.Schema != home.Schema
	})
}

// read gives all of n as one source's work, if it can be. The error, if any, is a reason that is worth telling.
func (pl *placer) read(n *plan.Node, columns []plan.Column) (*Read, error) {
	scans := n.Scans()
	if len(scans) == 0 {
		return nil, nil
	}
	read := &Read{Home: pl.homes[scans[0].Source], Columns: columns, Node: n}
	for _, scan := range scans {
		if pl.homes[scan.Source].InEngine {
			return nil, nil
		}
		read.Sources = append(read.Sources, scan.Source)
	}
	if n.Kind == plan.Scan && read.Home.Database == "" {
		if len(plan.IDs(columns)) < len(columns) { // a file gives each column once
			return nil, nil
		}
		read.Columns = nil
		for _, c := range columns {
			read.Columns = append(read.Columns, n.Columns[slices.IndexFunc(n.Columns, func(own plan.Column) bool { return own.ID == c.ID })])
		}
		return read, nil
	}
	if !pl.reachable(n, read.Home) {
		return nil, nil
	}
	var err error
	if read.Select, err = read.Home.Site.Select(n, columns); err != nil {
		return nil, err
	}
	for part := range n.All() {
		if part.Kind != plan.Scan && pl.reach != Everything &&
			(pl.reach == Nothing || part.Kind != plan.Filter || part.Condition.CanFail() || dialect.MayGoBeyond(read.Select.String()) || part.Condition.Has(mayOverflow)) {
			return nil, nil
		}
	}
	return read, nil
}

// mayOverflow reports whether e may give a double that some databases take for an error, and DuckDB for infinity.
func mayOverflow(e *expr.Expr) bool {
	return e.Op == expr.Operator && e.Type.Kind.IsFloat() && e.Text != "case"
}

func (pl *placer) note(read *Read, n *plan.Node) {
	for part := range n.All() {
		switch part.Kind {
		case plan.Filter:
			pl.log.Note(sourcePushdown, true, "%s runs the filter %s", read.Home.Connection, part.Condition)
		case plan.Join, plan.Aggregate, plan.Union, plan.Sort:
			pl.log.Note(sourcePushdown, true, "%s runs the %s", read.Home.Connection, part.Kind)
		}
	}
}

// needed gives those of n's columns that are wanted, and at least one.
func (pl *placer) needed(n *plan.Node, wanted expr.Set) []plan.Column {
	columns := n.Gives()
	if some := slices.DeleteFunc(slices.Clone(columns), func(c plan.Column) bool { return !wanted[c.ID] }); pl.reach != Nothing {
		return append(some, columns[:1]...)[:max(len(some), 1)]
	}
	return columns
}

// split replaces the largest parts of n that a source can run with scans of their staged rows.
func (pl *placer) split(n *plan.Node, wanted expr.Set) *plan.Node {
	if n.Kind == plan.Transform {
		return pl.stageTransform(n, wanted)
	}
	read, reason := pl.read(n, pl.needed(n, wanted))
	// A cross join is better made after the rows have travelled.
	if read != nil && (n.Kind != plan.Join || !n.Condition.IsLiteral()) {
		return pl.stage(read, n)
	}
	if inexact, ok := errors.AsType[*sqlgen.Inexact](reason); ok {
		pl.log.Note(sourcePushdown, false, "%s, so that runs in the embedded engine", inexact.Reason)
	}
	if n.Kind == plan.Filter {
		if sunk := pl.sink(n); sunk != nil {
			return pl.split(sunk, wanted)
		}
	}
	needs := n.Needs(wanted)
	for i, input := range n.Inputs {
		n.Inputs[i] = pl.split(input, needs)
	}
	return n
}

// sink moves a filter that a source can run below those under it that the source cannot, or gives nil.
func (pl *placer) sink(n *plan.Node) *plan.Node {
	if n.Condition.CanFail() {
		return nil
	}
	for above := n.Inputs[0]; above.Kind == plan.Filter && !above.Condition.Volatile(); above = above.Inputs[0] {
		if read, _ := pl.read(above, nil); read != nil {
			break
		}
		lowered := above.Inputs[0].Where(n.Condition)
		if read, _ := pl.read(lowered, nil); read != nil {
			above.Inputs[0] = lowered
			return n.Inputs[0]
		}
	}
	return nil
}

func (pl *placer) stage(read *Read, n *plan.Node) *plan.Node {
	pl.note(read, n)
	read.Staged = &plan.Source{Table: plan.Table{Connection: read.Home.Connection}, Alias: read.Sources[0].Alias}
	pl.reads = append(pl.reads, read)
	return stagedScan(read.Staged, read.Columns)
}
