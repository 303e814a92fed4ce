package optimize

import (
	"slices"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/sqlgen"
)

// Applied is a transform, which Millrace runs between two parts of a plan that are SQL.
type Applied struct {
	Node *plan.Node
	// Input gives its rows, by the Direct read or else in the embedded engine.
	Input  *plan.Plan
	Direct *Read
	// Columns are what it gives.
	Columns []plan.Column
	// Scan reads its staged rows in the rest of the plan. It is nil if they go straight to the target.
	Scan *plan.Node
	// Repeat says that an earlier one has the same call, and so the same rejects.
	Repeat bool
}

// apply places a transform and its input. Unless it may stream, no source is open while it runs.
func (pl *placer) apply(n *plan.Node, columns []plan.Column, stream bool) *Applied {
	needs := n.Needs(plan.IDs(columns))
	a := &Applied{Node: n, Columns: columns, Input: &plan.Plan{Root: n.Inputs[0], Outputs: pl.needed(n.Inputs[0], needs)}}
	if a.Direct = pl.whole(a.Input, !stream); a.Direct != nil {
		a.Direct.InOrder = a.Direct.Select == nil || n.Call.Code.Stateful // a table's rows have no order to keep
	}
	a.Repeat = slices.ContainsFunc(pl.applied, func(other *Applied) bool { return other.Node.Call.Number == n.Call.Number })
	pl.applied = append(pl.applied, a)
	return a
}

// stageTransform gives a scan of a transform's staged rows.
func (pl *placer) stageTransform(n *plan.Node, wanted expr.Set) *plan.Node {
	if n.Call.Shared {
		if i := slices.IndexFunc(pl.applied, func(a *Applied) bool { return a.Node.Call.Number == n.Call.Number }); i >= 0 {
			return pl.applied[i].Scan
		}
		wanted = plan.IDs(n.Gives())
	}
	a := pl.apply(n, pl.needed(n, wanted), true)
	a.Scan = stagedScan(&plan.Source{Alias: "transformed"}, a.Columns)
	return a.Scan
}

// stagedScan reads columns from a table of the embedded engine, where each needs a name of its own.
func stagedScan(source *plan.Source, columns []plan.Column) *plan.Node {
	scan, names := &plan.Node{Kind: plan.Scan, Source: source}, sqlgen.Names{}
	for _, c := range columns {
		c.Name = names.Take(dialect.DuckDB, c.Name)
		scan.Columns = append(scan.Columns, c)
	}
	return scan
}
