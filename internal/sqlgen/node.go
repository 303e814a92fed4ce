package sqlgen

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"millrace/internal/expr"
	"millrace/internal/plan"
)

// A computed column is written out wherever it is read, unless it is longer than this.
const longestInline = 400

func (g *generator) node(n *plan.Node, wanted expr.Set) *block {
	needs := n.Needs(wanted)
	switch n.Kind {
	case plan.Scan:
		return g.scan(n)
	case plan.Values:
		return g.values(n)
	case plan.Join:
		return g.join(n, needs)
	case plan.Union:
		return g.union(n)
	}
	b := g.node(n.Inputs[0], needs)
	if n.Kind == plan.Sort {
		return g.sort(n, b, needs)
	}
	for _, slot := range n.Slots() {
		if len(b.tail) > 0 || b.reads(*slot, func(c column) bool { return len(c.sql) > longestInline }) {
			b = g.enclose(b, needs, false)
		}
	}
	switch n.Kind {
	case plan.Filter:
		return g.filter(n.Condition, b, needs)
	case plan.Derive:
		return g.derive(n, b, wanted)
	}
	return g.aggregate(n, b, wanted)
}

func (g *generator) scan(n *plan.Node) *block {
	alias := n.Source.Alias
	if alias == "" {
		alias = "input"
	}
	b, prefix := g.from(g.From(n.Source), alias, n.Source.Query != nil)
	// What a query or a view leaves out is as good as filtered.
	b.nested, b.drops = n.Source.Query != nil, n.Source.Query != nil
	for _, c := range n.Columns {
		sql := prefix + g.Dialect.Quote(c.Name)
		if c.Type == expr.Hugeint { // which is staged as a decimal
			sql = "cast(" + sql + " as hugeint)"
		}
		b.set(c.ID, column{sql: sql, name: c.Name, stored: true})
	}
	return b
}

func (g *generator) values(n *plan.Node) *block {
	c := n.Columns[0]
	rows := make([]string, len(n.Exprs))
	for i, e := range n.Exprs {
		rows[i] = speller{generator: g}.value(e)
	}
	list := "values (" + strings.Join(rows, "), (") + ")"
	if g.Dialect.Lacks.Values {
		list = "select " + strings.Join(rows, " union all select ")
	}
	// Databases disagree on how to name the column of VALUES, except through WITH.
	b, prefix := g.from("(with list(label) as ("+list+") select label from list)", "labels", true)
	b.set(c.ID, column{sql: prefix + "label", name: c.Name})
	return b
}

func (g *generator) filter(condition *expr.Expr, b *block, needs expr.Set) *block {
	early := b.drops && (b.canFail(condition) || condition.Volatile())
	if early && (b.joined || b.nested || b.grouped) || b.windowed || b.grouped && g.Dialect.Lacks.Having {
		b, early = g.enclose(b, needs, early), false
	}
	sql := g.over(b).computed(condition)
	if early { // only CASE fixes the order of conditions
		sql = "case when " + strings.Join(b.Where, " and ") + " then " + sql + " end"
	} else if condition.Op == expr.Column || condition.Text == "or" || condition.Op == expr.Syntax {
		sql = g.Dialect.Enclose(sql)
	}
	if b.grouped {
		b.Having = append(b.Having, sql)
	} else {
		b.Where = append(append(b.Where, g.over(b).indexed(condition)...), sql)
	}
	b.drops = true
	if condition.Volatile() {
		return g.enclose(b, needs, true)
	}
	return b
}

func (g *generator) derive(n *plan.Node, b *block, wanted expr.Set) *block {
	volatile := false
	for i, e := range n.Exprs {
		windowed, onWindow := e.Has((*expr.Expr).IsWindow), b.reads(e, func(c column) bool { return c.windowed })
		if windowed && onWindow {
			b, onWindow = g.enclose(b, n.Needs(wanted), false), false
		}
		b.set(n.Columns[i].ID, column{
			sql: g.over(b).value(e), name: n.Columns[i].Name, computed: true, windowed: windowed || onWindow, canFail: b.canFail(e),
			constant: !windowed && !b.reads(e, func(c column) bool { return !c.constant }),
		})
		b.windowed, volatile = b.windowed || windowed, volatile || e.Volatile()
	}
	if volatile { // it must be computed once for each row, however often it is read
		return g.enclose(b, wanted, true)
	}
	return b
}

func (g *generator) aggregate(n *plan.Node, b *block, wanted expr.Set) *block {
	// A constant in GROUP BY would be taken for a position.
	constantKey := slices.ContainsFunc(n.By, func(c plan.Column) bool { return b.columns[c.ID].constant })
	if b.grouped || b.windowed || len(b.tail) > 0 || constantKey {
		b = g.enclose(b, n.Reads(), false)
	}
	s, grouped := g.over(b), *b
	grouped.columns, grouped.ids, grouped.grouped = map[expr.ID]column{}, nil, true
	for _, c := range n.By {
		sql := s.key(c.Ref(), false)
		grouped.GroupBy = append(grouped.GroupBy, sql)
		grouped.set(c.ID, column{sql: sql, name: c.Name, computed: true, canFail: b.columns[c.ID].canFail})
	}
	for i, c := range n.Columns {
		grouped.set(c.ID, column{sql: s.value(n.Exprs[i]), name: c.Name, computed: true})
	}
	if len(n.By) == 0 && !slices.ContainsFunc(n.Columns, func(c plan.Column) bool { return wanted[c.ID] }) {
		// It is an aggregate in its list that makes a SELECT without GROUP BY one row.
		return g.enclose(&grouped, plan.IDs(n.Columns), false)
	}
	return &grouped
}

func (g *generator) sort(n *plan.Node, b *block, needs expr.Set) *block {
	if n.Limit == nil && len(b.tail) > 0 && b.tail[0] == "order by "+g.over(b).order(n.Order) {
		return b
	}
	constantKey := slices.ContainsFunc(n.Order, func(k expr.Key) bool { return b.reads(k.Expr, func(c column) bool { return c.constant }) })
	if len(b.tail) > 0 || constantKey {
		b = g.enclose(b, needs, false)
	}
	if len(n.Order) > 0 {
		b.tail = append(b.tail, "order by "+g.over(b).order(n.Order))
	}
	if n.Limit != nil {
		b.tail = append(b.tail, fmt.Sprintf("limit %d", *n.Limit))
	}
	return b
}

func (g *generator) union(n *plan.Node) *block {
	var arms, names []string
	taken, stored := Names{}, make([]bool, len(n.Columns))
	for _, c := range n.Columns {
		names = append(names, taken.Take(g.Dialect, c.Name))
	}
	for a, input := range n.Inputs {
		wanted := expr.Set{}
		for _, id := range n.Arms[a] {
			wanted[id] = true
		}
		b := g.node(input, wanted)
		if len(b.tail) > 0 {
			b = g.enclose(b, wanted, false)
		}
		for i, id := range n.Arms[a] {
			b.add(g.Dialect, b.columns[id].sql, names[i])
			stored[i] = stored[i] || b.columns[id].stored
		}
		arms = append(arms, b.String())
	}
	b, prefix := g.from(subquery(strings.Join(arms, "\nunion all\n")), "arms", true)
	b.nested, b.drops = true, true
	for i, c := range n.Columns {
		b.set(c.ID, column{sql: prefix + g.Dialect.Quote(names[i]), name: c.Name, stored: stored[i]})
	}
	return b
}

func (g *generator) join(n *plan.Node, needs expr.Set) *block {
	kind := n.JoinType
	if kind == plan.Full && g.Dialect.Lacks.FullJoin {
		g.refuse("has no full join")
	}
	left := g.side(n, 0, needs, kind == plan.Right || kind == plan.Full)
	right := g.side(n, 1, needs, kind == plan.Left || kind == plan.Full)
	both := *left
	both.columns, both.ids = maps.Clone(left.columns), slices.Clone(left.ids)
	for _, id := range right.ids {
		both.set(id, right.columns[id])
	}
	s := g.over(&both)
	on := []string{g.Dialect.Enclose(s.computed(n.Condition))}
	pair := equality(n.Condition, left, right, func(e *expr.Expr, b *block) bool {
		return !g.Dialect.NestedLoops || e.Op == expr.Column && !b.columns[e.ID].computed && s.computed(e) == s.value(e)
	})
	needsPair := g.Dialect.NestedLoops && n.Inputs[1].Kind != plan.Values || kind == plan.Full && g.Dialect.Forms != nil
	if pair == nil && needsPair {
		g.refuse("has no quick way to join on %s", n.Condition)
		return &both
	}
	both.joined, both.drops = true, true
	switch kind {
	case plan.Semi, plan.Anti:
		test := "exists " + subquery((&Select{From: right.From, Where: append(on, right.Where...)}).String())
		if g.Dialect.NestedLoops {
			if len(n.Condition.Conjuncts()) > 1 {
				g.refuse("has no quick way to join on %s", n.Condition)
			}
			keys := Select{From: right.From, Where: right.Where, list: []string{s.value(pair[1])}}
			test = "coalesce(" + s.value(pair[0]) + " in " + subquery(keys.String()) + ", false)"
		}
		if kind == plan.Anti {
			test = "not " + test
		}
		both.Where = append(both.Where, test)
		return &both
	case plan.Left:
		on = append(on, right.Where...)
	default:
		both.Where = append(both.Where, right.Where...)
	}
	both.From += "\n" + kind + " join " + right.From + " on " + strings.Join(on, " and ")
	return &both
}

// side readies one input of a join. The rows of a padded side may be made up of NULLs.
func (g *generator) side(n *plan.Node, index int, needs expr.Set, padded bool) *block {
	b := g.node(n.Inputs[index], needs)
	computes := slices.ContainsFunc(b.ids, func(id expr.ID) bool { return needs[id] && b.columns[id].computed })
	fence := b.drops && b.canFail(n.Condition)
	// The other side's rows are kept even where this side's conditions fail.
	filtered := len(b.Where) > 0 && padded && n.JoinType != plan.Left
	// A query that is merged into a nested loop is computed again for every outer row.
	if g.Dialect.NestedLoops && b.reads(n.Condition, func(c column) bool { return c.computed }) {
		fence = true
	}
	if fence || filtered || b.grouped || b.windowed || len(b.tail) > 0 || index == 1 && b.joined || padded && computes {
		return g.enclose(b, needs, fence)
	}
	return b
}

// equality finds a part of a condition that equates a value of the left side with one of the right.
func equality(condition *expr.Expr, left, right *block, usable func(*expr.Expr, *block) bool) []*expr.Expr {
	within := func(e *expr.Expr, b, other *block) bool {
		known := func(c column) bool { return c.sql != "" }
		return b.reads(e, known) && !other.reads(e, known) && usable(e, b)
	}
	for _, part := range condition.Conjuncts() {
		if part.Op != expr.Operator || part.Text != "=" {
			continue
		}
		for _, pair := range [][]*expr.Expr{part.Args, {part.Args[1], part.Args[0]}} {
			if within(pair[0], left, right) && within(pair[1], right, left) {
				return pair
			}
		}
	}
	return nil
}
