package optimize

import (
	"slices"

	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// Early selection splits filters at AND and moves each part toward its source.
//
//	before: filter(a.x > 1 and b.y > 2) ← left join(a, b)
//	after:  filter(b.y > 2) ← left join(filter(a.x > 1) ← a, b)
//
// b.y > 2 stays: below the join it would pad the rows that it should drop. And a part that can fail
// never passes anything that drops rows, since 1 / x > 0 may rely on x <> 0 having gone first.
const selection = "early selection"

// Reading a derived column copies its expression, so a chain of them could double a condition at each link.
const largestCondition = 2000

// condition is one part of a filter on its way down.
type condition struct {
	*expr.Expr
	// written is the part as the user wrote it.
	written *expr.Expr
}

type selector struct{ log *Decisions }

func selectEarly(p *plan.Plan, log *Decisions) { p.Root = selector{log}.push(p.Root, nil) }

func parts(e *expr.Expr) []condition {
	var all []condition
	for _, part := range e.Conjuncts() {
		all = append(all, condition{part, part})
	}
	return all
}

// push gives n with the conditions applied, in order.
func (s selector) push(n *plan.Node, conditions []condition) *plan.Node {
	if n.Kind == plan.Filter && !n.Condition.Volatile() {
		return s.push(n.Inputs[0], append(parts(n.Condition), conditions...))
	}
	below := make([][]condition, len(n.Inputs))
	if n.Kind == plan.Join {
		s.lowerOn(n, below)
	}
	// Rows that a transform may fail on pass any condition, so it is applied again to those that do not fail.
	again, held := n.Kind == plan.Transform && n.Call.Contract.Fails != nil, false
	var staying []condition
	for at, c := range conditions {
		forms, reason := pass(n, c.Expr)
		if reason == "" && n.Kind == plan.Transform && at < len(conditions)-1 && c.CanFail() {
			reason = "it can fail, and a later filter may spare it the rows that it would fail on; put it last"
		}
		if reason == "" && held && c.CanFail() {
			reason = "it can fail, and an earlier filter stays there"
		}
		switch {
		case n.Kind == plan.Scan:
			s.log.Note(selection, true, "%s is applied as %s is read", c.written, n.Source)
		case reason != "":
			s.log.Note(selection, false, "%s stays after the %s: %s", c.written, title(n), reason)
		case again:
			s.log.Note(selection, true, "%s passes the %s as %s, which also keeps the rows that it may reject", c.written, title(n), forms[0])
		case n.Kind == plan.Transform:
			s.log.Note(selection, true, "%s passes the %s as %s", c.written, title(n), forms[0])
		}
		if reason != "" || again {
			staying = append(staying, c)
		}
		if reason != "" {
			held = true
			continue
		}
		for i, form := range forms {
			if form != nil {
				below[i] = append(below[i], condition{form, c.written})
			}
		}
	}
	for i, input := range n.Inputs {
		n.Inputs[i] = s.push(input, below[i])
	}
	for _, c := range staying {
		n = n.Where(c.Expr)
	}
	return n
}

// lowerOn moves the parts of a join's own condition that read one side, where that side's unmatched rows are dropped anyway.
func (s selector) lowerOn(n *plan.Node, below [][]condition) {
	dropsUnmatched := [][]string{{plan.Inner, plan.Semi, plan.Right}, {plan.Inner, plan.Semi, plan.Left, plan.Anti}}
	var on []*expr.Expr
next:
	for _, c := range parts(n.Condition) {
		for side, input := range n.Inputs {
			movable := !c.IsLiteral() && !c.CanFail() && !c.Volatile()
			if movable && slices.Contains(dropsUnmatched[side], n.JoinType) && plan.IDs(input.Gives()).Covers(c.Expr) {
				below[side] = append(below[side], c)
				continue next
			}
		}
		on = append(on, c.Expr)
	}
	n.Condition = expr.And(on...)
}

// pass gives a condition as each of n's inputs is to apply it, or nil for one that is not to; or else why it cannot pass.
func pass(n *plan.Node, e *expr.Expr) ([]*expr.Expr, string) {
	switch n.Kind {
	case plan.Derive:
		return passDerive(n, e)
	case plan.Transform:
		return passTransform(n, e)
	case plan.Join:
		return passJoin(n, e)
	case plan.Aggregate:
		if len(n.By) == 0 || !sameInGroup(e, plan.IDs(n.By)) {
			return nil, "it reads more than the grouping columns"
		}
	case plan.Union:
		var forms []*expr.Expr
		for _, arm := range n.Arms {
			var columns []*expr.Expr
			for i, id := range arm {
				columns = append(columns, expr.Ref(id, n.Columns[i].Column))
			}
			forms = append(forms, substitute(e, n.Columns, columns))
		}
		return forms, ""
	case plan.Sort:
		if n.Limit != nil {
			return nil, "it would change which rows are within the limit"
		}
	default:
		return nil, "it is volatile, or has no input"
	}
	return []*expr.Expr{e}, ""
}

// sameInGroup reports whether e has one value for all rows that are equal in these columns.
// Equal values can be told apart: 0 and -0, or a month and 30 days.
func sameInGroup(e *expr.Expr, columns expr.Set) bool {
	return columns.Covers(e) && !e.Has(func(part *expr.Expr) bool {
		return part.Op == expr.Column && (part.Type.Kind.IsFloat() || part.Type.Kind == table.Interval || part.Type.Kind == table.Numeric)
	})
}

func substitute(e *expr.Expr, columns []plan.Column, values []*expr.Expr) *expr.Expr {
	return e.Replace(func(part *expr.Expr) *expr.Expr {
		if i := slices.IndexFunc(columns, func(c plan.Column) bool { return part.Op == expr.Column && c.ID == part.ID }); i >= 0 {
			return values[i]
		}
		return nil
	})
}

func passDerive(n *plan.Node, e *expr.Expr) ([]*expr.Expr, string) {
	form := substitute(e, n.Columns, n.Exprs)
	size := 0
	switch {
	case form.Volatile():
		return nil, "it reads a volatile value"
	case form.Has((*expr.Expr).IsWindow):
		return nil, "it reads a window function"
	case !plan.IDs(n.Inputs[0].Gives()).Covers(e) && form.Has(func(*expr.Expr) bool { size++; return size > largestCondition }):
		return nil, "it would grow too large"
	}
	for _, derived := range n.Exprs {
		for window := range derived.All() {
			if !window.IsWindow() {
				continue
			}
			partition := expr.Set{}
			for _, p := range window.Over.Partition {
				partition[p.Bare().ID] = p.Bare().Op == expr.Column
			}
			if !sameInGroup(form, partition) {
				return nil, "it would change the rows that a window function sees"
			}
		}
	}
	return []*expr.Expr{form}, ""
}

func passJoin(n *plan.Node, e *expr.Expr) ([]*expr.Expr, string) {
	padded := [][]string{{plan.Right, plan.Full}, {plan.Left, plan.Full}}
	for side, input := range n.Inputs {
		switch {
		case !plan.IDs(input.Gives()).Covers(e):
			continue
		case slices.Contains(padded[side], n.JoinType):
			return nil, "it reads the side that the join pads with NULLs"
		case e.CanFail() && n.JoinType != plan.Left && n.JoinType != plan.Right:
			return nil, "it can fail, and the join drops rows; filter inside the input instead"
		}
		forms := make([]*expr.Expr, 2)
		forms[side] = e
		return forms, ""
	}
	return nil, "it reads both sides"
}
