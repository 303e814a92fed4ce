package plan

import (
	"context"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file takes a mapping from its last step to its target: what is new, which duplicate wins, and what is rejected.

// The hidden outputs.
const (
	// FaultColumn is NULL, or the number of one of the plan's Faults.
	FaultColumn = table.OwnPrefix + "fault"
	// FileColumn and LineColumn say where a row of a file came from.
	FileColumn = table.OwnPrefix + "file"
	LineColumn = table.OwnPrefix + "line"
	// AgainColumn says whether the next incremental run will read the row again. It is NULL for a recycled row.
	AgainColumn  = table.OwnPrefix + "again"
	cursorColumn = table.OwnPrefix + "cursor"
	// IdentityPrefix begins the columns by which a row that is read again is known.
	IdentityPrefix = table.OwnPrefix + "is_"
	// AsidePrefix begins the columns that only rows rejected in mid-flow have.
	AsidePrefix = table.OwnPrefix + "was_"
)

// Planned is a mapping's plan. With routes, Flow gives the rows that each of Targets reads; else it is nil.
type Planned struct {
	Flow    *Plan
	Targets []*Plan
}

// Build plans and types a mapping.
func Build(ctx context.Context, m *project.Mapping, catalog Catalog, typer *expr.Typer) (*Planned, error) {
	b := &builder{ctx: ctx, catalog: catalog, typer: typer, plan: &Plan{}}
	for _, t := range m.Targets() {
		limit, err := t.RejectLimit()
		if b.lenient = b.lenient || limit != (project.Limit{}); err != nil {
			return nil, err
		}
	}
	f, err := b.steps(&m.From, m.Steps)
	if err != nil {
		return nil, err
	}
	pos := m.From.Pos
	if len(m.Steps) > 0 {
		pos = m.Steps[len(m.Steps)-1].Pos
	}
	if err := distinctNames(f.visible(), pos); err != nil {
		return nil, err
	}
	b.plan.Shown = b.showCalls(f)
	if err := b.settle(f, m); err != nil {
		return nil, err
	}
	if len(m.Routes) == 0 {
		p, err := b.target(f, m)
		return &Planned{Targets: []*Plan{p}}, err
	}
	b.gather(f)
	planned := &Planned{Flow: b.close(f)}
	for _, t := range m.Targets() {
		route := &builder{ctx: ctx, catalog: catalog, typer: typer, plan: &Plan{Faults: slices.Clone(b.plan.Faults), Shown: b.plan.Shown}}
		p, err := route.route(planned.Flow, t)
		if err != nil {
			return nil, err
		}
		planned.Targets = append(planned.Targets, p)
	}
	return planned, nil
}

// extra gives one of the flow's hidden outputs, or nil.
func (f *flow) extra(name string) *Column {
	if i := slices.IndexFunc(f.entries, func(e entry) bool { return e.Hidden && e.Name == name }); i >= 0 {
		return &f.entries[i].Column
	}
	return nil
}

func (f *flow) addExtra(name string, c Column) {
	c.Name, c.Hidden, c.NotNull = name, true, false
	f.entries = append(f.entries, entry{Column: c})
}

// late gives the flow's columns and, behind them, those of the first input that its rows still have.
func (b *builder) late(f *flow) scope {
	s, available := scope{entries: slices.Clone(f.entries), where: f.where}, IDs(f.node.Gives())
	for _, e := range b.own.entries {
		if available[e.ID] && len(f.named("", e.Name)) == 0 {
			e.late = true
			s.entries = append(s.entries, e)
		}
	}
	for name, extra := range map[string]string{"_file": FileColumn, "_line": LineColumn} {
		if c := f.extra(extra); c != nil && len(s.named("", name)) == 0 {
			s.entries = append(s.entries, entry{Column: Column{ID: c.ID, Column: table.Column{Name: name, Type: c.Type}}, late: true})
		}
	}
	return s
}

// settle leaves the flow with its outputs and the hidden ones that its targets may need, and keeps only what is new.
func (b *builder) settle(f *flow, m *project.Mapping) error {
	f.entries = f.visible()
	for i, e := range f.entries {
		if e.Type == expr.Hugeint {
			f.entries[i].Column = b.compute(f, e.Name, expr.As(e.Ref(), e.Type.Portable()), e.NotNull)
		}
	}
	for _, c := range b.witnesses {
		f.keep(f, c)
	}
	wantsOrigin := b.lenient || len(b.plan.Faults) > 0 || len(m.Routes) > 0 || len(m.Checks)+len(m.OrderBy) > 0 || m.NUL.Value == "reject"
	available := IDs(f.node.Gives())
	for _, e := range b.own.entries {
		if name := map[string]string{"_file": FileColumn, "_line": LineColumn}[e.Name]; e.Hidden && name != "" && available[e.ID] && wantsOrigin {
			f.addExtra(name, e.Column)
		}
	}
	if m.Incremental == nil {
		return nil
	}
	return b.incremental(f, m)
}

// route plans one target of a mapping whose rows several share.
func (b *builder) route(shared *Plan, m *project.Mapping) (*Plan, error) {
	f := &flow{node: &Node{Kind: Scan, Source: &Source{Shared: true, Alias: "flow"}}, scope: scope{where: "the mapping's outputs"}}
	for _, c := range shared.Outputs {
		column := b.plan.NewColumn(c.Column)
		if f.node.Columns = append(f.node.Columns, column); c.Hidden && c.Name == FaultColumn {
			f.fault = &column
			continue
		}
		if f.entries = append(f.entries, entry{Column: column}); !c.Hidden && slices.Contains(shared.Key, c.Name) {
			f.key = append(f.key, column)
		}
	}
	slices.SortStableFunc(f.key, func(a, b Column) int { return slices.Index(shared.Key, a.Name) - slices.Index(shared.Key, b.Name) })
	if m.When.Value != "" {
		when, err := b.condition(f.scope, m.When)
		if err != nil {
			return nil, err
		}
		f.node = f.node.Where(f.orRejected(when))
	}
	if m.Incremental != nil {
		cursor := f.extra(cursorColumn)
		if m.Incremental.Files != "" {
			cursor = f.extra(FileColumn)
		}
		f.node = marked(f.node.Where(expr.And()), Window, cursor.Ref())
	}
	return b.target(f, m)
}

// orRejected lets a row that is already rejected pass a condition, so that it is not lost on its way to the rejects.
func (f *flow) orRejected(condition *expr.Expr) *expr.Expr {
	if f.fault == nil {
		return condition
	}
	return expr.Test("or", expr.Test("is not null", f.fault.Ref()), condition)
}

// outputsNamed finds columns among a mapping's outputs.
func (f *flow) outputsNamed(names []diag.Text) ([]Column, error) {
	var columns []Column
	visible := f.visible()
	known := make([]string, len(visible))
	for i, e := range visible {
		known[i] = e.Name
	}
	for _, name := range names {
		i := table.Match(known, name.Value)
		if i < 0 {
			return nil, diag.Usagef(name.Pos, "no column %q among the mapping's outputs", name.Value).Suggest(name.Value, known)
		}
		columns = append(columns, visible[i].Column)
	}
	return columns, nil
}

func uses(columns []Column) []*expr.Expr {
	var all []*expr.Expr
	for _, c := range columns {
		all = append(all, c.Use())
	}
	return all
}

// target adds what one target asks for, and closes the plan.
func (b *builder) target(f *flow, m *project.Mapping) (*Plan, error) {
	if len(m.Key) == 0 && m.Mode.Value != "append" {
		keyed := *m
		for _, name := range f.keyNames() {
			keyed.Key = append(keyed.Key, diag.Text{Value: name})
		}
		m = &keyed
	}
	key, err := f.outputsNamed(m.Key)
	if err != nil {
		return nil, err
	}
	if len(m.OrderBy) > 0 {
		if err := b.keepLast(f, key, m.OrderBy); err != nil {
			return nil, err
		}
	}
	if cursor := f.extra(cursorColumn); cursor != nil {
		b.again(f, *cursor, m)
	}
	if m.Recycle {
		if err := b.recycle(f, m); err != nil {
			return nil, err
		}
	}
	for i := range m.Checks {
		if err := b.check(f, &m.Checks[i], m); err != nil {
			return nil, err
		}
	}
	if b.plan.Added, err = added(f, m); err != nil {
		return nil, err
	}
	b.gather(f)
	return b.close(f), nil
}

// keepLast keeps the last row of each key. Later lines of a file, then the other columns, settle ties.
func (b *builder) keepLast(f *flow, key []Column, by []diag.Text) error {
	order, err := b.keys(f, b.late(f), by)
	if err != nil {
		return err
	}
	var ties []Column
	for _, e := range f.visible() {
		if e.Type.Kind != table.Numeric && !IDs(key)[e.ID] {
			ties = append(ties, e.Column)
		}
	}
	if line := f.extra(LineColumn); line != nil {
		ties = []Column{*f.extra(FileColumn), *line}
	}
	for _, c := range ties {
		order = append(order, expr.Key{Expr: c.Use()})
	}
	for i := range order {
		order[i].Descending = !order[i].Descending
	}
	rank := b.window(f, "row_number", uses(key), order)
	f.node = f.node.Where(f.orRejected(expr.Test("=", rank.Ref(), expr.Integer(1))))
	return nil
}

// keyNames names the outputs that are known to identify a row.
func (f *flow) keyNames() (names []string) {
	visible := f.visible()
	for _, k := range f.key {
		i := slices.IndexFunc(visible, func(e entry) bool { return e.ID == k.ID })
		if i < 0 {
			return nil
		}
		names = append(names, visible[i].Name)
	}
	return names
}

// close makes the plan of a flow.
func (b *builder) close(f *flow) *Plan {
	p := b.plan
	if f.fault != nil {
		f.addExtra(FaultColumn, *f.fault)
	}
	for _, hidden := range []bool{false, true} {
		for _, e := range f.entries {
			if e.Hidden == hidden {
				p.Outputs = append(p.Outputs, e.Column)
			}
		}
	}
	p.Key = f.keyNames()
	if p.Root = f.node; len(f.order) > 0 {
		p.Root = &Node{Kind: Sort, Order: f.order, Inputs: []*Node{f.node}}
	}
	p.Root = p.Root.clone() // rows that were set aside share nodes with the rest
	if p.Probe != nil {
		p.Probe.Last = p.Last
	}
	return p
}

// The columns that modes keep.
const (
	Deleted   = "_deleted"
	ValidFrom = "valid_from"
	ValidTo   = "valid_to"
	IsCurrent = "is_current"
)

func added(f *flow, m *project.Mapping) ([]table.Column, error) {
	var columns []table.Column
	add := func(name string, kind table.Kind, notNull bool) {
		columns = append(columns, table.Column{Name: name, Type: table.Of(kind), NotNull: notNull})
	}
	if m.SurrogateKey.Value != "" {
		add(m.SurrogateKey.Value, table.Int64, true)
	}
	if m.Deletes.Value == "soft" {
		add(Deleted, table.Bool, true)
	}
	if m.Mode.Value == "scd2" {
		add(ValidFrom, table.Timestamp, true)
		add(ValidTo, table.Timestamp, false)
		add(IsCurrent, table.Bool, true)
	}
	for i, c := range columns {
		if len(scope{entries: f.visible()}.named("", c.Name)) > 0 || table.Match(table.Names(columns[:i]), c.Name) >= 0 {
			return nil, diag.Usagef(m.Mode.Pos, "mode %s keeps a column %q of its own", m.Mode.Value, c.Name).Hintf("drop or rename the flow's")
		}
	}
	return columns, nil
}
