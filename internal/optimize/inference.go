package optimize

import (
	"slices"

	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// Predicate inference takes the constants out of conditions, and gives sources the conditions that follow from others.
//
//	before: join(on a.k = b.k, filter(a.k > 5 or false) ← a, b)
//	after:  join(on a.k = b.k, filter(a.k > 5) ← a, filter(b.k > 5) ← b)
//
//	before: filter(a.x = 1 and b.y = 2 or a.x = 3) ← join(a, b)
//	after:  filter(a.x = 1 and b.y = 2 or a.x = 3) ← join(filter(a.x = 1 or a.x = 3) ← a, b)
//
// Nothing is carried from b to a in left join(a, b), which keeps the rows of a that match nothing. Nor is anything
// carried from a bigint to a double, since two integers can equal one double.
const inference = "predicate inference"

// simplifyConditions drops what is known of each condition, and the filters that keep every row.
func simplifyConditions(n *plan.Node, log *Decisions) *plan.Node {
	for i, input := range n.Inputs {
		n.Inputs[i] = simplifyConditions(input, log)
	}
	if n.Condition == nil {
		return n
	}
	if simple := simplified(n.Condition); simple != n.Condition {
		log.Note(inference, true, "%s comes to %s", n.Condition, simple)
		n.Condition = simple
	}
	if n.Kind == plan.Filter && isTruth(n.Condition, true) {
		return n.Inputs[0]
	}
	return n
}

// infer follows early selection. It visits a join before and after its inputs, so conditions travel both ways along a chain.
func infer(n *plan.Node, log *Decisions) {
	carry(n, log)
	for _, input := range n.Inputs {
		infer(input, log)
	}
	if carry(n, log); n.Kind != plan.Filter && n.Kind != plan.Join {
		return
	}
	join := n
	for join.Kind == plan.Filter && !join.Condition.Volatile() {
		join = join.Inputs[0]
	}
	for _, part := range n.Condition.Conjuncts() {
		if join.Kind != plan.Join || !is(part, "or") {
			continue
		}
		for side, input := range join.Inputs {
			weaker := implied(part, plan.IDs(input.Gives()))
			if weaker == nil || weaker == part {
				continue
			}
			if n == join && dropsUnmatched(n, side) && apply(&n.Inputs[side], weaker) || n != join && apply(&n.Inputs[0], weaker) {
				log.Note(inference, true, "%s follows from %s, and is applied as its table is read", weaker, part)
			}
		}
	}
}

// carry gives each side of a join what is known of the other side's keys.
func carry(n *plan.Node, log *Decisions) {
	for _, keys := range equated(n) {
		for to, key := range keys {
			other := keys[1-to]
			if key.Bare().Op != expr.Column || other.Bare().Op != expr.Column {
				break
			}
			for _, fact := range append(known(n.Inputs[1-to]), n.Condition.Conjuncts()...) {
				if reads := (expr.Set{}).Add(fact); len(reads) != 1 || !reads[other.Bare().ID] {
					continue
				}
				var reason string
				carried := restated(fact, other, key)
				switch {
				case carried != nil && slices.ContainsFunc(known(n.Inputs[to]), func(e *expr.Expr) bool { return expr.Same(e, carried) }):
					continue
				case !dropsUnmatched(n, to):
					reason = "the " + n.JoinType + " join keeps that side's unmatched rows"
				case !exactKeys(key, other):
					reason = "equal values of " + other.Type.String() + " and " + key.Type.String() + " can be told apart"
				case carried == nil || carried.CanFail():
					reason = "only a comparison with constants that cannot fail is carried"
				case !apply(&n.Inputs[to], carried):
					reason = "it would reach no source there"
				default:
					log.Note(inference, true, "%s follows from %s and the join on %s = %s", carried, fact, keys[0], keys[1])
					continue
				}
				log.Note(inference, false, "%s is not carried to %s: %s", fact, key, reason)
			}
		}
	}
}

// restated gives a condition that compares one key with constants as a condition on another key, or else nil.
func restated(e, from, to *expr.Expr) *expr.Expr {
	const mostPlaces = 18 // which leaves room for any integer
	if is(e, "and", "or", "not") {
		args := make([]*expr.Expr, len(e.Args))
		for i, arg := range e.Args {
			if args[i] = restated(arg, from, to); args[i] == nil {
				return nil
			}
		}
		return expr.Test(e.Text, args...)
	}
	if !is(e, "=", "<>", "<", "<=", ">", ">=", "in", "between", "like", "is null", "is not null") {
		return nil
	}
	args := slices.Clone(e.Args)
	for i, arg := range args {
		if expr.Same(arg, from) {
			args[i] = to
		} else if !arg.IsLiteral() || arg.Type.Scale > mostPlaces {
			return nil
		}
	}
	return expr.Test(e.Text, args...)
}

// implied gives a condition over some columns that holds wherever e does, or nil.
func implied(e *expr.Expr, columns expr.Set) *expr.Expr {
	if columns.Covers(e) && !e.CanFail() && !e.Volatile() {
		return e
	}
	if !is(e, "and", "or") {
		return nil
	}
	var args []*expr.Expr
	for _, arg := range e.Args {
		if weaker := implied(arg, columns); weaker != nil {
			args = append(args, weaker)
		}
	}
	if is(e, "or") && len(args) == len(e.Args) {
		return expr.Or(args...)
	} else if is(e, "and") && len(args) > 0 {
		return expr.And(args...)
	}
	return nil
}

// apply puts a condition that changes no result on the scans that it can reach, and reports whether there is one.
func apply(place **plan.Node, e *expr.Expr) (reached bool) {
	descend(place, e, func(scan **plan.Node, form *expr.Expr) {
		if reached = true; !isTruth(simplified(form), true) {
			*scan = (*scan).Where(form)
		}
	})
	return reached
}

// descend finds the scans that a condition could be moved to, and its form at each. Since the condition is only
// a saving, it is given up wherever it could fail, is applied already or cannot pass.
func descend(place **plan.Node, e *expr.Expr, found func(scan **plan.Node, form *expr.Expr)) {
	switch n := *place; {
	case e == nil || e.CanFail():
	case n.Kind == plan.Scan:
		found(place, e)
	case n.Kind == plan.Filter:
		if !n.Condition.Volatile() && !expr.Same(n.Condition, e) {
			descend(&n.Inputs[0], e, found)
		}
	default:
		forms, _ := pass(n, e)
		for i, form := range forms {
			descend(&n.Inputs[i], form, found)
		}
	}
}

// equated lists the values that a join requires to be equal, the left side's first.
func equated(n *plan.Node) (pairs [][2]*expr.Expr) {
	if n.Kind != plan.Join {
		return nil
	}
	left, right := plan.IDs(n.Inputs[0].Gives()), plan.IDs(n.Inputs[1].Gives())
	for _, part := range n.Condition.Conjuncts() {
		if !is(part, "=") || part.Volatile() {
			continue
		}
		for _, pair := range [][2]*expr.Expr{{part.Args[0], part.Args[1]}, {part.Args[1], part.Args[0]}} {
			if left.Covers(pair[0]) && !right.Covers(pair[0]) && right.Covers(pair[1]) && !left.Covers(pair[1]) {
				pairs = append(pairs, pair)
			}
		}
	}
	return pairs
}

// dropsUnmatched reports whether a join gives the same rows without those of one side that match nothing.
func dropsUnmatched(n *plan.Node, side int) bool {
	return slices.Contains([][]string{{plan.Inner, plan.Semi, plan.Right}, {plan.Inner, plan.Semi, plan.Left, plan.Anti}}[side], n.JoinType)
}

// exactKeys reports whether two keys are equal only when they are one value.
func exactKeys(a, b *expr.Expr) bool {
	switch s, t := a.Type, b.Type; s.Kind {
	case table.Text:
		return t.Kind == table.Text && !a.Collated() && !b.Collated()
	case table.Decimal:
		return t.Kind == table.Decimal && s.Scale == t.Scale
	case table.Date, table.Timestamp, table.TimestampTZ, table.UUID:
		return s.Kind == t.Kind
	default:
		return s.Kind.IsInteger() && t.Kind.IsInteger()
	}
}

// known lists conditions that every row of n meets.
func known(n *plan.Node) []*expr.Expr {
	switch {
	case len(n.Inputs) == 0 || n.Kind == plan.Union || n.JoinType == plan.Full || n.Kind == plan.Aggregate && len(n.By) == 0:
		return nil
	case n.Kind == plan.Filter:
		return append(known(n.Inputs[0]), n.Condition.Conjuncts()...)
	case n.Kind == plan.Aggregate:
		by := plan.IDs(n.By)
		return slices.DeleteFunc(known(n.Inputs[0]), func(e *expr.Expr) bool { return !sameInGroup(e, by) })
	case n.JoinType == plan.Inner:
		return append(known(n.Inputs[0]), known(n.Inputs[1])...)
	case n.JoinType == plan.Right:
		return known(n.Inputs[1])
	}
	return known(n.Inputs[0])
}
