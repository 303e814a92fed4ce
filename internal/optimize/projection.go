package optimize

import (
	"slices"

	"millrace/internal/expr"
	"millrace/internal/plan"
)

// Early projection removes the columns that reach no output.
//
//	before: outputs(a) ← derive(c = b * 2) ← scan(a, b)
//	after:  outputs(a) ← scan(a)
//
// Grouping columns stay even if nothing reads them, since they decide how many rows there are.
const projection = "early projection"

func projectEarly(p *plan.Plan, log *Decisions) { p.Root = prune(p.Root, plan.IDs(p.Outputs), log) }

// DropHidden removes the columns that a source gives only on request, where nothing asks for them.
func DropHidden(p *plan.Plan) {
	read := plan.IDs(p.Outputs)
	for n := range p.Root.All() {
		for id := range n.Reads() {
			read[id] = true
		}
	}
	for _, scan := range p.Root.Scans() {
		scan.Columns = slices.DeleteFunc(scan.Columns, func(c plan.Column) bool { return c.Hidden && !read[c.ID] })
	}
}

func prune(n *plan.Node, wanted expr.Set, log *Decisions) *plan.Node {
	keep := make([]bool, len(n.Columns))
	for i, c := range n.Columns {
		keep[i] = wanted[c.ID] || n.Kind == plan.Values || n.Kind == plan.Transform
	}
	// Rows need a column to be counted by, and an aggregate needs one to be an aggregate.
	if len(keep) > 0 && !slices.Contains(keep, true) && n.Kind != plan.Derive && len(n.By) == 0 {
		keep[0] = true
	}
	if had := len(n.Columns); slices.Contains(keep, false) {
		n.Columns, n.Exprs = kept(n.Columns, keep), kept(n.Exprs, keep)
		for a := range n.Arms {
			n.Arms[a] = kept(n.Arms[a], keep)
		}
		if n.Kind == plan.Scan {
			log.Note(projection, true, "%d of the %d columns of %s are read", len(n.Columns), had, n.Source)
		}
	}
	needs := n.Needs(wanted)
	for i, input := range n.Inputs {
		n.Inputs[i] = prune(input, needs, log)
	}
	if n.Kind == plan.Derive && len(n.Columns) == 0 {
		return n.Inputs[0]
	}
	return n
}

func kept[T any](all []T, keep []bool) []T {
	var some []T
	for i, item := range all {
		if keep[i] {
			some = append(some, item)
		}
	}
	return some
}
