package plan

import (
	"fmt"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file marks the rows that are rejected. They travel with the others, so one statement gives both.

// Fault is a reason for rejecting rows.
type Fault struct {
	Rule    string `json:"rule"`
	Message string `json:"message"`
	// Check marks the failure of a check, which a later run may try again.
	Check bool `json:"check,omitempty"`
}

// The columns that the rejects table has beside a row's values.
const (
	RejectRun     = "_run"
	RejectJob     = "_job"
	RejectRule    = "_rule"
	RejectMessage = "_message"
	RejectFile    = "_file"
	RejectLine    = "_line"
	// RejectRecycle is "yes" for a row that the next run tries again.
	RejectRecycle = "_recycle"
)

// reject marks the rows that meet a condition. A row keeps its first fault.
func (b *builder) reject(f *flow, when *expr.Expr, fault Fault) {
	b.plan.Faults = append(b.plan.Faults, fault)
	integer := table.Of(table.Int32)
	e := expr.Case(integer, when, expr.Integer(len(b.plan.Faults)), expr.NullOf(integer))
	if f.fault != nil {
		e = expr.Apply("coalesce", integer, f.fault.Ref(), e)
	}
	c := b.compute(f, "fault", e, false)
	f.fault = &c
}

// tolerant makes a cast that fails reject its row, where rejects are allowed.
func (b *builder) tolerant(f *flow, e *expr.Expr, item project.Named) *expr.Expr {
	casts := e.Has(func(part *expr.Expr) bool {
		return part.Op == expr.Cast && part.Type.Kind != table.Text && !part.Type.Holds(part.Args[0].Type) && len(expr.Set{}.Add(part)) > 0 &&
			(!part.Type.Kind.IsMoment() || !part.Args[0].Type.Kind.IsMoment())
	})
	if !b.lenient || !casts || e.Volatile() || e.Has((*expr.Expr).IsWindow) {
		return e
	}
	value, fails := expr.Try(e)
	b.reject(f, fails, Fault{Rule: "cast", Message: fmt.Sprintf("column %q: cannot compute %s", item.Name.Value, e)})
	// The rejects should show the value that failed, which the step may be about to replace.
	read := expr.Set{}.Add(e)
	for _, c := range f.visible() {
		if read[c.ID] {
			b.witnesses = append(b.witnesses, c.Column)
		}
	}
	return value
}

// setAside parts the rejected rows from the rest, before a step that could drop them or mix them with others.
func (b *builder) setAside(f *flow) {
	if f.fault == nil {
		return
	}
	aside := *f
	aside.entries, aside.node = f.visible(), f.node.Where(expr.Test("is not null", f.fault.Ref()))
	b.rejected = append(b.rejected, &aside)
	f.node, f.fault = f.node.Where(expr.Test("is null", f.fault.Ref())), nil
}

// keep has the flow carry a column that the rejected rows of from have, for the rejects to show.
func (f *flow) keep(from *flow, c Column) {
	if slices.ContainsFunc(f.entries, func(e entry) bool { return e.ID == c.ID || e.Name == AsidePrefix+c.Name }) || !IDs(from.node.Gives())[c.ID] {
		return
	}
	if !IDs(f.node.Gives())[c.ID] {
		f.node = f.node.With(c, expr.NullOf(c.Type))
	}
	f.addExtra(AsidePrefix+c.Name, c)
}

// gather brings the rows that were set aside back into the flow, with such of its columns as they had.
func (b *builder) gather(f *flow) {
	for _, aside := range b.rejected {
		for _, c := range b.witnesses {
			f.keep(aside, c)
		}
		for _, e := range aside.entries {
			f.keep(aside, e.Column)
		}
	}
	if len(b.rejected) > 0 && f.fault == nil {
		none := b.compute(f, "fault", expr.NullOf(table.Of(table.Int32)), false)
		f.fault = &none
	}
	ids := f.columns()
	var arms []arm
	for _, aside := range b.rejected {
		has := IDs(aside.node.Gives())
		arms = append(arms, arm{aside, func(i int, c Column) *expr.Expr {
			if i == len(ids)-1 {
				return aside.fault.Ref()
			}
			if has[c.ID] {
				return c.Ref()
			}
			return nil
		}})
	}
	b.stack(f, arms...)
}

// columns lists the flow's columns, and last its fault if it has one.
func (f *flow) columns() []*Column {
	var all []*Column
	for i := range f.entries {
		all = append(all, &f.entries[i].Column)
	}
	if f.fault != nil {
		fault := *f.fault
		f.fault = &fault
		all = append(all, f.fault)
	}
	return all
}

// arm is rows to put under a flow. value gives their value for each of its columns, or nil for NULL.
type arm struct {
	*flow
	value func(index int, c Column) *expr.Expr
}

// stack puts other rows under a flow, whose columns keep their names and types.
func (b *builder) stack(f *flow, arms ...arm) {
	if len(arms) == 0 {
		return
	}
	node := &Node{Kind: Union, Inputs: []*Node{f.node}, Arms: make([][]expr.ID, 1+len(arms))}
	f.key, f.order = slices.Clone(f.key), nil
	for i, c := range f.columns() {
		node.Arms[0] = append(node.Arms[0], c.ID)
		for a, other := range arms {
			e := other.value(i, *c)
			if e == nil {
				e = expr.NullOf(c.Type)
			}
			if e.Op != expr.Column {
				e = b.compute(other.flow, c.Name, e, false).Ref()
			}
			node.Arms[1+a] = append(node.Arms[1+a], e.ID)
		}
		stacked := b.plan.NewColumn(c.Column)
		if k := slices.IndexFunc(f.key, func(k Column) bool { return k.ID == c.ID }); k >= 0 {
			f.key[k] = stacked
		}
		node.Columns, *c = append(node.Columns, stacked), stacked
	}
	for _, other := range arms {
		node.Inputs = append(node.Inputs, other.node)
	}
	f.node = node
}

// beside reads the mapping's own target or rejects, with the columns that it has or else will have.
func (b *builder) beside(m *project.Mapping, rejects bool, expected []table.Column) (*flow, error) {
	source, t, err := b.catalog.Beside(b.ctx, m.To, rejects)
	if err != nil {
		return nil, err
	}
	f := &flow{node: &Node{Kind: Scan, Source: source}}
	for _, c := range expected {
		if t != nil && !rejects && table.Match(table.Names(t.Columns), c.Name) >= 0 {
			c = t.Columns[table.Match(table.Names(t.Columns), c.Name)]
		} else if d := dialect.Named(source.Dialect); d != nil {
			c.Type = d.Stored(c.Type)
		}
		c.NotNull, c.Hidden, c.Collated = false, false, c.Collated || rejects
		column := b.plan.NewColumn(c)
		f.node.Columns, f.entries = append(f.node.Columns, column), append(f.entries, entry{Column: column})
	}
	return f, nil
}

func (f *flow) column(name string) *Column {
	if found := f.named("", name); len(found) > 0 {
		return &f.entries[found[0]].Column
	}
	return nil
}

// under puts older rows under a flow, less those whose key the flow has, and gives the column that is 1 for them and 0 for the rest.
func (b *builder) under(f *flow, older *flow, key []diag.Text, value func(c Column) *expr.Expr) Column {
	const name = table.OwnPrefix + "older"
	f.addExtra(name, b.compute(f, "older", expr.Integer(0), false))
	b.stack(f, arm{older, func(_ int, c Column) *expr.Expr {
		if c.Name == name {
			return expr.Integer(1)
		}
		return value(c)
	}})
	tag := *f.extra(name)
	f.entries = f.entries[:len(f.entries)-1]
	if columns, _ := f.outputsNamed(key); len(columns) > 0 {
		newest := expr.Apply("min", tag.Type, tag.Ref())
		newest.Over = &expr.Window{Partition: uses(columns), Standard: true}
		c := b.compute(f, "newest", newest, false)
		f.node = f.node.Where(expr.Test("=", tag.Ref(), c.Ref()))
	}
	return tag
}

// recycle adds the rows that failed a check in the run before.
func (b *builder) recycle(f *flow, m *project.Mapping) error {
	text := func(name string) table.Column { return table.Column{Name: name, Type: table.Of(table.Text)} }
	columns := []table.Column{text(RejectJob), text(RejectRecycle)}
	for _, e := range f.visible() {
		columns = append(columns, text(e.Name))
	}
	kept, err := b.beside(m, true, columns)
	if err != nil {
		return err
	}
	kept.node = kept.node.Where(expr.And(expr.Test("=", kept.column(RejectJob).Use(), expr.Quoted(m.Name)),
		expr.Test("=", kept.column(RejectRecycle).Use(), expr.Quoted("yes"))))
	key := m.Key
	if m.Incremental != nil && appends(m) { // a row that is read again is dropped later, and must not take the recycled one with it
		key = nil
	}
	b.under(f, kept, key, func(c Column) *expr.Expr {
		stored := kept.column(c.Name)
		switch {
		case c.Hidden || stored == nil || f.fault != nil && c.ID == f.fault.ID:
			return nil
		case c.Type.Kind == table.Bytes:
			return expr.Apply("unhex", c.Type, expr.Apply("substring", stored.Type, stored.Ref(), expr.Integer(len(`\x`)+1)))
		case c.Type.Kind == table.Nested:
			return expr.As(expr.As(stored.Ref(), table.Of(table.JSON)), c.Type)
		}
		return &expr.Expr{Op: expr.Cast, Text: expr.TypeName(c.Type), Type: c.Type, Args: []*expr.Expr{stored.Ref()}}
	})
	return nil
}
