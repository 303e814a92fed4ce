package run

import (
	"context"
	"errors"
	"slices"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/table"
	"millrace/internal/transform"
)

// This file readies a plan's transforms, and finds out what the optimizer may assume about them.

const sampleRows = 1000

func (m *mapping) openTransforms(ctx context.Context, p *plan.Plan, typer *expr.Typer) error {
	opened := map[int]*plan.Call{}
	for _, n := range p.Root.Calls() {
		if first := opened[n.Call.Number]; first != nil {
			first.Shared = first.Contract == nil || first.Contract.Refusal != ""
			copied := *first
			n.Call = &copied
			continue
		}
		call := *n.Call
		n.Call, opened[call.Number] = &call, &call
		var err error
		if call.Code, err = call.Open(ctx); err != nil {
			return err
		}
		if err := sameDeclarations(n); err != nil {
			return err
		}
		if m.reach != optimize.Nothing {
			if call.Contract, err = m.contract(ctx, n, typer); err != nil {
				return err
			}
		}
		// A row that starts to fail after the look may be filtered out unseen. That must not delete it, or pass it with a watermark.
		lasting := m.job.Incremental != nil || m.job.Deletes != "" && m.job.Deletes != "keep"
		if m.reach == optimize.Everything && !lasting && (m.dry == nil || m.dry.thorough) {
			call.NoneFails = func(n *plan.Node) bool { return m.noneFails(ctx, n) }
		}
	}
	return nil
}

// noneFails asks the target's database whether a transform would get no row that may fail. That costs a pass over
// the rows, which pays only where it spares them the way through Millrace. When in doubt, some may.
func (m *mapping) noneFails(ctx context.Context, n *plan.Node) (none bool) {
	one := int64(1)
	p := (&plan.Plan{Root: &plan.Node{Kind: plan.Sort, Limit: &one, Inputs: []*plan.Node{n.Inputs[0].Where(n.Call.Contract.Fails)}}}).Clone()
	home := m.home(m.to)
	elsewhere := func(scan *plan.Node) bool {
		s := m.sources[scan.Source]
		return s.assumed || s.table == nil || m.home(s.from).Database != home.Database || s.fit(scan) != nil
	}
	if home.Database == "" || len(p.Root.Calls()) > 0 || slices.ContainsFunc(p.Root.Scans(), elsewhere) {
		return false
	}
	found := plan.Column{Column: table.Column{Name: "found", Type: table.Of(table.Int32)}} // no other column has the ID 0
	query, err := home.Site.Select(p.Root.With(found, expr.Integer(1)), []plan.Column{found})
	if err != nil {
		return false
	}
	_ = m.task(ctx, "try transform "+n.Call.Name, m.to.Name, func(ctx context.Context, t *task) error {
		t.sending(query.String())
		rows, err := m.to.Strings(ctx, query.String())
		if none = err == nil && len(rows) == 0; err != nil {
			t.notef("the transform runs in Millrace, since this failed: %s", message(err))
		}
		return ctx.Err()
	})
	return none
}

// sameDeclarations makes sure that code which is linked in is still what the scenario was built with.
func sameDeclarations(n *plan.Node) error {
	places, err := n.Call.Code.Reads(plan.Plain(n.Call.Inputs))
	if err != nil {
		return err
	}
	inputs := n.Call.Inputs
	n.Call.Inputs = nil
	for _, i := range places {
		n.Call.Inputs = append(n.Call.Inputs, inputs[i])
	}
	if !slices.Equal(n.Call.Code.Outputs, plan.Plain(n.Columns)) {
		return diag.Failf(diag.Pos{}, "the transform %s no longer fits the scenario: its outputs have changed", n.Call.Name).Hintf("build the scenario again")
	}
	return nil
}

func (m *mapping) contract(ctx context.Context, n *plan.Node, typer *expr.Typer) (*transform.Contract, error) {
	var inputs []transform.Input
	for _, c := range n.Call.Inputs {
		c.NotNull = m.notNull(n.Inputs[0], c.ID)
		inputs = append(inputs, transform.Input{ID: c.ID, Column: c.Column})
	}
	contract, err := n.Call.Code.Contract(ctx, typer, inputs)
	if err != nil {
		return nil, err
	}
	if contract.Declared {
		if err := n.Call.Code.Verify(ctx, m.Engine, inputs, contract, m.sample(ctx, n, inputs)); err != nil {
			return nil, err
		}
	}
	slots := []**expr.Expr{&contract.Fails, &contract.Keeps}
	for i := range contract.Exprs {
		slots = append(slots, &contract.Exprs[i])
	}
	return contract, typer.Fold(ctx, slices.DeleteFunc(slots, func(slot **expr.Expr) bool { return *slot == nil }))
}

// notNull reports whether a column of n is sure to have a value, as its source is now.
func (m *mapping) notNull(n *plan.Node, id expr.ID) bool {
	if i := slices.IndexFunc(n.Columns, func(c plan.Column) bool { return c.ID == id }); i >= 0 {
		if n.Kind != plan.Scan {
			return n.Kind == plan.Derive && n.Exprs[i].NotNull(func(read expr.ID) bool { return m.notNull(n.Inputs[0], read) })
		}
		s := m.sources[n.Source]
		at := table.Match(table.Names(s.columns), n.Columns[i].Name)
		return at >= 0 && s.columns[at].NotNull && s.table != nil
	}
	if n.Kind == plan.Filter && n.Condition.Requires(id) {
		return true
	}
	for side, input := range n.Inputs {
		if plan.IDs(input.Gives())[id] {
			padded := n.JoinType == plan.Full || n.JoinType == []string{plan.Right, plan.Left}[side]
			return !padded && m.notNull(input, id)
		}
	}
	return false
}

var errEnough = errors.New("enough rows")

// sample gives the first rows of the table that a transform's inputs come from, if they are all columns of one.
// It may give none: whatever keeps it from reading them, the run will meet and report.
func (m *mapping) sample(ctx context.Context, n *plan.Node, inputs []transform.Input) (samples []batch.Batch) {
	scans := n.Scans()
	i := slices.IndexFunc(scans, func(scan *plan.Node) bool {
		return !slices.ContainsFunc(inputs, func(c transform.Input) bool { return !plan.IDs(scan.Columns)[c.ID] })
	})
	if i < 0 || len(inputs) == 0 || m.sources[scans[i].Source].assumed {
		return nil
	}
	s, columns := m.sources[scans[i].Source], []plan.Column{}
	for _, input := range inputs {
		columns = append(columns, scans[i].Columns[slices.IndexFunc(scans[i].Columns, func(c plan.Column) bool { return c.ID == input.ID })])
	}
	query := connector.Query{Columns: plan.Plain(columns), Parallel: 1, Table: s.table}
	if limit := int64(sampleRows); s.from.DB != nil {
		first, err := m.home(s.from).Site.Select(&plan.Node{Kind: plan.Sort, Limit: &limit, Inputs: scans[i : i+1]}, columns)
		if err != nil {
			return nil
		}
		query.SQL, query.Table = first.String(), nil
	}
	snapshot, err := s.reader.(connector.Source).Snapshot(ctx, nil)
	if err != nil {
		return nil
	}
	defer snapshot.Close()
	if rows, err := snapshot.Read(ctx, query); err == nil {
		taker, count := batch.NewTaker(query.Columns), 0
		_ = rows.Each(ctx, func(b batch.Batch) error {
			var kept []int
			for row := 0; row < int(b.NumRows()) && count < sampleRows; row, count = row+1, count+1 {
				if !lacksValue(b, row, inputs) {
					kept = append(kept, row)
				}
			}
			if samples = append(samples, batch.Keep(taker.Take(b, kept))); count == sampleRows && s.from.DB == nil {
				return errEnough
			}
			return nil
		})
	}
	return samples
}

// lacksValue reports whether a row has a NULL that an earlier filter keeps from the transform.
func lacksValue(b batch.Batch, row int, inputs []transform.Input) bool {
	for i, input := range inputs {
		if input.NotNull && b.Column(i).IsNull(row) {
			return true
		}
	}
	return false
}
