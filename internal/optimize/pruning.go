package optimize

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// Branch pruning drops the arms of a union that can yield nothing, and all sources of a flow or route that can.
//
//	before: union(filter('eu' = 'us') ← a, filter(n > 5) ← filter(n < 3) ← b, c)
//	after:  union(c)
//
// An aggregate without grouping columns yields a row even from none. And a branch stays if a transform in it may
// reject rows, since those are rejected whatever becomes of the others.
const pruning = "branch pruning"

func pruneBranches(p *plan.Plan, log *Decisions) {
	why := barren(p.Root, log)
	if why == "" || !droppable(p.Root, why, log) {
		return
	}
	label := p.NewColumn(table.Column{Name: "none", Type: table.Of(table.Text)})
	none := &plan.Node{Kind: plan.Values, Columns: []plan.Column{label}, Exprs: []*expr.Expr{expr.Quoted("")}}
	nulls := &plan.Node{Kind: plan.Derive, Inputs: []*plan.Node{none.Where(truth(false))}}
	given := expr.Set{}
	for _, c := range p.Outputs {
		if !given[c.ID] {
			given[c.ID], nulls.Columns, nulls.Exprs = true, append(nulls.Columns, c), append(nulls.Exprs, expr.NullOf(c.Type))
		}
	}
	p.Root = nulls
}

// barren prunes the unions at and below n, and says why n can yield nothing, or gives "".
func barren(n *plan.Node, log *Decisions) string {
	var whys []string
	for _, input := range n.Inputs {
		whys = append(whys, barren(input, log))
	}
	switch {
	case len(whys) == 0 || n.Kind == plan.Aggregate && len(n.By) == 0:
		return ""
	case n.Kind == plan.Union:
		return pruneArms(n, whys, log)
	case n.Kind == plan.Filter && whys[0] == "":
		return contradiction(n.Condition, known(n.Inputs[0]))
	case n.Kind == plan.Sort && n.Limit != nil && *n.Limit == 0:
		return "its limit is 0"
	case n.JoinType == plan.Inner || n.JoinType == plan.Semi:
		return cmp.Or(whys[0], whys[1], contradiction(n.Condition, nil))
	case n.JoinType == plan.Right, n.JoinType == plan.Full && whys[0] != "":
		return whys[1]
	}
	return whys[0]
}

// pruneArms leaves a union at least one arm.
func pruneArms(n *plan.Node, whys []string, log *Decisions) string {
	keep, all := make([]bool, len(whys)), !slices.Contains(whys, "")
	for i, why := range whys {
		keep[i] = why == "" || all && i == 0 || !droppable(n.Inputs[i], why, log)
	}
	if n.Inputs, n.Arms = kept(n.Inputs, keep), kept(n.Arms, keep); all {
		return whys[0]
	}
	return ""
}

// droppable decides on a branch that can yield nothing.
func droppable(n *plan.Node, why string, log *Decisions) bool {
	var sources []string
	for _, scan := range n.Scans() {
		sources = append(sources, scan.Source.String())
	}
	if len(sources) == 0 {
		return false
	}
	branch := "the branch that reads " + strings.Join(slices.Compact(sources), ", ")
	for _, m := range n.Calls() {
		if contract := m.Call.Contract; contract.Refusal != "" || contract.Fails != nil {
			log.Note(pruning, false, "%s can yield nothing, but stays: the transform %s may reject rows or have effects", branch, m.Call.Name)
			return false
		}
	}
	log.Note(pruning, true, "%s is dropped: %s", branch, why)
	return true
}

// contradiction says why no row that meets the facts can meet a condition, or gives "".
func contradiction(condition *expr.Expr, facts []*expr.Expr) string {
	if isTruth(condition, false) {
		return "its condition is false"
	}
	for _, part := range condition.Conjuncts() {
		if isTruth(simplified(part), false) {
			return fmt.Sprintf("%s is never true", part)
		}
		facts = append(facts, part)
		for _, fact := range facts {
			if excludes(fact, part) || excludes(part, fact) {
				return fmt.Sprintf("no row has both %s and %s", fact, part)
			}
		}
	}
	return ""
}
