package optimize

import (
	"slices"

	"millrace/internal/expr"
	"millrace/internal/plan"
)

// A filter passes a transform by its contract. Rows that the code may reject pass too, so the rejects are the same.
//
//	before: filter(b > 8) ← transform(b = a + 5, failing when a is null)
//	after:  filter(b > 8) ← transform ← filter(a + 5 > 8 or a is null)

func passTransform(n *plan.Node, e *expr.Expr) ([]*expr.Expr, string) {
	contract, reads := n.Call.Contract, expr.Set{}.Add(e)
	if contract.Refusal != "" {
		return nil, contract.Refusal
	}
	var fields []string
	for _, c := range n.Gives() {
		if reads[c.ID] {
			fields = append(fields, c.Name)
		}
	}
	values := make([]*expr.Expr, len(n.Columns))
	for i, c := range n.Columns {
		if reads[c.ID] && contract.Exprs[i] == nil {
			return nil, noExpression(n, i)
		} else if reads[c.ID] {
			values[i] = output(n, i)
		}
	}
	form, size := substitute(uncast(n, e), n.Columns, values), 0
	switch {
	case !n.Call.Code.Receives(fields):
		return nil, "its InputGroups gives the filter to no input"
	case form.Has(func(*expr.Expr) bool { size++; return size > largestCondition }):
		return nil, "it would grow too large"
	case form.CanFail() && n.Call.Code.Active:
		return nil, "it can fail, and the transform is active, so it may drop the row first"
	case contract.Fails == nil:
	case form.CanFail(): // only CASE fixes the order of conditions
		form = expr.Case(form.Type, contract.Fails, expr.And(), form)
	default:
		form = expr.Or(form, contract.Fails)
	}
	return []*expr.Expr{form}, ""
}

// uncast puts an output's expression in its place wherever it is only compared with whole numbers. Any exact type does for that.
func uncast(n *plan.Node, e *expr.Expr) *expr.Expr {
	const mostPlaces = 18 // which leaves room for any integer
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if part.Op != expr.Operator || !slices.Contains([]string{"=", "<>", "<", "<=", ">", ">=", "between", "in"}, part.Text) ||
			slices.ContainsFunc(part.Args[1:], func(arg *expr.Expr) bool { return !arg.Type.Kind.IsInteger() }) {
			return nil
		}
		i := slices.IndexFunc(n.Columns, func(c plan.Column) bool { return part.Args[0].Op == expr.Column && c.ID == part.Args[0].ID })
		if i < 0 || !n.Columns[i].Type.Kind.IsExact() || n.Call.Contract.Exprs[i].Type.Scale > mostPlaces {
			return nil
		}
		return expr.Test(part.Text, append([]*expr.Expr{n.Call.Contract.Exprs[i]}, part.Args[1:]...)...)
	})
}
