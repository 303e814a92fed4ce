package plan

import (
	"context"
	"errors"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
	"millrace/internal/transform"
)

// maxInputs bounds a plan, since inlined mappings can multiply.
const maxInputs = 2000

// Catalog knows what a mapping's inputs hold.
type Catalog interface {
	// Describe gives the source of a table, file or query input, and its columns.
	Describe(ctx context.Context, input *project.Input) (*Source, *table.Table, error)
	Mapping(name string) *project.Mapping
	Transform(name diag.Text) (transform.Source, error)
	// Beside describes a mapping's target, or its rejects, for the mapping itself to read. The table is nil if it does not exist.
	Beside(ctx context.Context, to project.Ref, rejects bool) (*Source, *table.Table, error)
}

type builder struct {
	ctx     context.Context
	catalog Catalog
	typer   *expr.Typer
	plan    *Plan
	inputs  int
	// first is the scan of the mapping's first input, and own the columns that it has.
	first *Node
	own   flow
	// lenient says that a cast which fails rejects its row.
	lenient bool
	// rejected are the rows that were rejected before a step which would have lost them.
	rejected []*flow
	// witnesses are the columns that casts read, which the rejects should show.
	witnesses []Column
	calls     []calling
}

// flow is the rows so far, and what later steps know about them.
type flow struct {
	node *Node
	scope
	// order is the last sort, which holds until a step that has no order.
	order []expr.Key
	key   []Column
	// fault, if set, says for each row why it is rejected, or is NULL.
	fault *Column
}

func distinctNames(entries []entry, pos diag.Pos) error {
	var errs []error
	seen := map[string]entry{}
	for _, e := range entries {
		if first, taken := seen[e.Name]; taken {
			errs = append(errs, diag.Usagef(pos, "two outputs are named %q: %s and %s", e.Name, first.qualified(), e.qualified()).
				Hintf("drop one, or rename it in a select step"))
		}
		seen[e.Name] = e
	}
	if len(entries) == 0 {
		return diag.Usagef(pos, "no column is left")
	}
	return errors.Join(errs...)
}

func (b *builder) steps(from *project.Input, steps []project.Step) (*flow, error) {
	f, err := b.input(from)
	if err != nil {
		return nil, err
	}
	for i := range steps {
		if err := b.step(f, &steps[i]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (b *builder) step(f *flow, s *project.Step) error {
	if !slices.Contains([]string{"derive", "select", "drop", "lookup", "sort"}, s.Kind) {
		b.setAside(f)
	}
	switch s.Kind {
	case "filter":
		return b.filter(f, s.Filter)
	case "derive":
		return b.derive(f, s.Columns)
	case "select":
		return b.selectColumns(f, s)
	case "drop":
		return b.drop(f, s.Columns)
	case "join":
		return b.join(f, s.Join)
	case "lookup":
		return b.lookup(f, s.Lookup, s.Pos)
	case "aggregate":
		return b.aggregate(f, s.Aggregate, s.Pos)
	case "transform":
		return b.transform(f, s.Transform)
	case "union":
		return b.union(f, s)
	case "unpivot":
		return b.unpivot(f, s.Unpivot)
	case "sort":
		return b.sort(f, s.Sort)
	case "distinct":
		if s.Distinct {
			b.distinct(f)
		}
	case "limit":
		f.node = &Node{Kind: Sort, Order: f.order, Limit: &s.Limit, Inputs: []*Node{f.node}}
	}
	return nil
}

func (b *builder) input(in *project.Input) (f *flow, err error) {
	if b.inputs++; b.inputs > maxInputs {
		return nil, diag.Usagef(in.Pos, "a mapping may have at most %d inputs, with those of the mappings that it inlines", maxInputs)
	}
	alias := in.As.Value
	switch {
	case in.Mapping.Value != "":
		m := b.catalog.Mapping(in.Mapping.Value)
		if alias == "" {
			alias = m.Name
		}
		f, err = b.steps(&m.From, m.Steps)
	case in.From != nil:
		f, err = b.steps(in.From, in.Steps)
	default:
		return b.scan(in)
	}
	if err != nil {
		return nil, err
	}
	if b.setAside(f); alias == "" {
		return f, nil
	}
	for i := range f.entries {
		f.entries[i].alias = alias
	}
	f.where = alias
	return f, distinctNames(f.visible(), in.Pos)
}

func (b *builder) scan(in *project.Input) (*flow, error) {
	source, t, err := b.catalog.Describe(b.ctx, in)
	if err != nil {
		return nil, err
	}
	if in.As.Value != "" {
		source.Alias = in.As.Value
	}
	f := &flow{node: &Node{Kind: Scan, Source: source}, scope: scope{where: source.String()}}
	for _, c := range t.Columns {
		c.Default, c.Generated = false, false
		column := b.plan.NewColumn(c)
		f.node.Columns = append(f.node.Columns, column)
		f.entries = append(f.entries, entry{alias: source.Alias, Column: column})
	}
	for _, name := range t.Key {
		f.key = append(f.key, f.node.Columns[slices.Index(table.Names(t.Columns), name)])
	}
	if b.first == nil {
		b.first, b.own = f.node, flow{scope: scope{entries: slices.Clone(f.entries)}, key: f.key}
	}
	if source.Query != nil {
		return f, distinctNames(f.entries, in.Pos)
	}
	return f, nil
}

// compute adds a column to the flow's rows, without giving steps a name for it.
func (b *builder) compute(f *flow, name string, e *expr.Expr, notNull bool) Column {
	if e.Op == expr.Number { // which would take its type from whatever it is next to
		e = &expr.Expr{Op: expr.Constant, Text: e.Text, Type: e.Type}
	}
	c := b.plan.NewColumn(table.Column{Name: name, Type: e.Type, NotNull: notNull, Collated: e.Collated()})
	f.node = f.node.With(c, e)
	return c
}

// What an expression may hold beyond plain functions.
const (
	allowWindows = 1 << iota
	allowAggregates
)

func allowed(e *expr.Expr, allow int, text diag.Text) error {
	switch {
	case allow&allowAggregates == 0 && e.Has((*expr.Expr).IsAggregate):
		return diag.Usagef(text.Pos, "an aggregate function cannot stand here").
			Hintf("use it under the columns of an aggregate step, or with OVER in a derive step")
	case allow&allowWindows == 0 && e.Has((*expr.Expr).IsWindow):
		return diag.Usagef(text.Pos, "a window function cannot stand here").Hintf("compute it in a derive step of its own")
	}
	return nil
}

func (b *builder) condition(s scope, text diag.Text) (*expr.Expr, error) {
	e, err := b.typer.Condition(b.ctx, text, s)
	if err != nil {
		return nil, err
	}
	return e, allowed(e, 0, text)
}

// value reads an expression. If it is just a column, it also gives that column's index in s, else -1.
func (b *builder) value(s scope, item project.Named, allow int) (*expr.Expr, int, error) {
	text := item.Value
	// A bare item can only be a column, so it needs no SQL quotes.
	if i, ok := s.plain(text.Value); ok && item.Name.Value == "" {
		return s.entries[i].Use(), i, nil
	}
	r := &recorder{scope: s}
	e, err := b.typer.Parse(b.ctx, text, r)
	if err != nil {
		return nil, -1, err
	}
	if e.Bare().Op == expr.Column {
		return e, r.last, nil
	}
	if item.Name.Value == "" {
		return nil, -1, diag.Usagef(text.Pos, "this expression needs a name").Hintf("write it as NAME: %s", text.Value)
	}
	return e, -1, allowed(e, allow, text)
}

// columnOrValue reads a key that usually names a column, which then needs no SQL quotes.
func (b *builder) columnOrValue(s scope, text diag.Text) (*expr.Expr, error) {
	if i, ok := s.plain(text.Value); ok {
		return s.entries[i].Use(), nil
	}
	e, _, err := b.value(s, project.Named{Name: text, Value: text}, 0)
	return e, err
}

// bounded makes sure that a database which computes with more digits than e's type has does not round them away.
func bounded(e, original *expr.Expr, name string) *expr.Expr {
	if e.Type.Kind != table.Decimal || !original.Unbounded() || e.Op == expr.Cast || e.Op == expr.Call && e.Text == "round" {
		return e
	}
	return expr.Fitted(e, table.Column{Name: name, Type: e.Type}, nil)
}
