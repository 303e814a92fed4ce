package optimize

import (
	"fmt"
	"slices"

	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// Inlining turns a transform whose outputs are all expressions into SQL.
//
//	before: transform(b) ← scan(a)
//	after:  derive(b = a + 5) ← scan(a)
//
// Only the code can reject a row. So if some rows can fail, it is replaced only where the target's own database has none
// of them. Otherwise the source computes the outputs of the other rows, and says which rows those are;
// the code runs only for batches that hold one that may fail.
//
//	after:  transform(b) ← derive(b' = a + 5, doubtful = a is null) ← scan(a)
const inlining = "inlining"

// notInlinable says why a transform cannot be SQL, or gives "".
func notInlinable(n *plan.Node) string {
	contract := n.Call.Contract
	switch i := slices.Index(contract.Exprs, nil); {
	case contract.Refusal != "":
		return contract.Refusal
	case i >= 0:
		return noExpression(n, i)
	case contract.Keeps == nil:
		return "it is active, and which rows it gives is not known"
	}
	return ""
}

func noExpression(n *plan.Node, i int) string {
	how := "input_exprs in its contract"
	if n.Call.File == "" {
		how = "InputExpr"
	}
	return "its output " + n.Columns[i].Name + " is no known expression over its inputs; declare one with " + how
}

// output gives an output of a transform in its own type. It is NULL for a row that may fail.
func output(n *plan.Node, i int) *expr.Expr {
	contract, t := n.Call.Contract, n.Columns[i].Type
	e := contract.Exprs[i]
	if t.Length = 0; contract.Fails != nil && (e.CanFail() || e.Type.Kind.IsExact() && !t.Holds(e.Type)) {
		e = expr.Case(e.Type, contract.Fails, expr.NullOf(e.Type), e)
	}
	cast := expr.As(e, t)
	if cast != e {
		// A value that did not fit would fail its row. But an active transform may drop the row before it gets that far.
		cast.Safe = !n.Call.Code.Active || t.Holds(e.Type)
	}
	return cast
}

// inline replaces the transforms that will not fail. It comes before the other rules, which then see plain SQL.
func inline(p *plan.Plan, log *Decisions) {
	for _, n := range p.Root.Calls() {
		call := n.Call
		if reason := notInlinable(n); reason != "" {
			log.Note(inlining, false, "the transform %s runs in Millrace: %s", call.Name, reason)
			continue
		}
		input, why := n.Inputs[0], "it cannot fail"
		if fails := call.Contract.Fails; fails != nil {
			if call.NoneFails == nil || !call.NoneFails(n) {
				continue
			}
			input, why = input.Where(guard(fails)), fmt.Sprintf("it fails only when %s, and no row is like that now", fails)
		}
		if call.Code.Active {
			input = input.Where(call.Contract.Keeps)
		}
		derived := &plan.Node{Kind: plan.Derive, Columns: n.Columns, Inputs: []*plan.Node{input}}
		for i := range n.Columns {
			derived.Exprs = append(derived.Exprs, output(n, i))
		}
		log.Note(inlining, true, "the transform %s becomes SQL: its outputs are expressions, and %s", call.Name, why)
		*n = *derived
	}
}

// guard starts the step again if a row that may fail has arrived since the rows were looked at.
func guard(fails *expr.Expr) *expr.Expr {
	// The message reads the row, or a database would raise it while it plans.
	return expr.Case(fails.Type, fails, expr.Fail(fails.Type, expr.Quoted(dialect.GiveUp+": "), fails), expr.And())
}

// inlineFallible has SQL compute the outputs of the transforms that can fail. It follows early selection.
func inlineFallible(p *plan.Plan, log *Decisions) {
	for _, n := range p.Root.Calls() {
		call := n.Call
		if notInlinable(n) != "" {
			continue
		}
		if call.Code.Active || slices.ContainsFunc(n.Scans(), func(scan *plan.Node) bool { return scan.Source.Dialect == "" }) {
			log.Note(inlining, false, "the transform %s runs in Millrace: it may fail when %s", call.Name, call.Contract.Fails)
			continue
		}
		compute := func(c table.Column, e *expr.Expr) {
			column := p.NewColumn(c)
			call.Computed, n.Inputs[0] = append(call.Computed, column), n.Inputs[0].With(column, e)
		}
		for i, c := range n.Columns {
			c.Type.Length = 0 // a longer text may be computed for a row that fails
			compute(c.Column, output(n, i))
		}
		compute(table.Column{Name: "may_fail", Type: table.Of(table.Bool)}, call.Contract.Fails)
		log.Note(inlining, true, "the transform %s becomes SQL, and its code runs only for rows that may fail, where %s", call.Name, call.Contract.Fails)
	}
}
