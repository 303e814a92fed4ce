package run

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/table"
	"millrace/internal/transform"
)

// This file sends rows through a plan's transforms.

// stageTransforms runs the transforms whose rows the embedded engine needs, inputs first.
func (m *mapping) stageTransforms(ctx context.Context) error {
	for _, a := range m.placement.Transforms {
		if a.Scan == nil {
			continue
		}
		err := m.withTransformed(ctx, a, func(rows *connector.Rows) (int64, error) {
			progress := m.Observer.Rows(m.name+": "+a.Node.Call.Name, m.expected(a.Direct))
			defer progress.End()
			return Stage(ctx, m.Scratch, m.staged[a.Scan.Source], plan.Plain(a.Scan.Columns), rows, progress.Add)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// explainTransforms lists them as tasks.
func (m *mapping) explainTransforms() error {
	for _, a := range m.placement.Transforms {
		task := ExplainedTask{Name: "transform " + a.Node.Call.Name, Notes: []string{"in Millrace, as rows pass to the target"}}
		if a.Scan != nil {
			task.Notes[0] = "in Millrace; the embedded engine calls its rows " + m.staged[a.Scan.Source].Name
		}
		if a.Direct == nil {
			sql, err := m.engineSQL(a.Input)
			if task.SQL = diag.Redact(sql); err != nil {
				return err
			}
		}
		m.dry.Tasks = append(m.dry.Tasks, task)
	}
	return nil
}

// withTransformed calls use while a transform's rows can be read.
func (m *mapping) withTransformed(ctx context.Context, a *optimize.Applied, use func(*connector.Rows) (int64, error)) error {
	return m.task(ctx, "transform "+a.Node.Call.Name+m.purpose, "", func(ctx context.Context, t *task) error {
		through := func(in *connector.Rows) (int64, error) {
			seen := counting(in)
			read := in.Each
			if a.Direct != nil && !a.Direct.InOrder {
				read = func(ctx context.Context, emit batch.Emit) error {
					return in.EachPart(ctx, func(ctx context.Context, part connector.Part) error { return part.Read(ctx, emit) })
				}
			}
			var err error
			t.rows, err = use(&connector.Rows{Columns: plan.Plain(a.Columns), Parts: []connector.Part{{Read: func(ctx context.Context, emit batch.Emit) error {
				return a.Node.Call.Code.Run(ctx, m.stream(a, emit), read)
			}}}})
			return seen.Load(), err
		}
		if a.Direct != nil {
			return m.readTask(ctx, a.Direct, through)
		}
		sql, err := m.engineSQL(a.Input)
		if err != nil {
			return err
		}
		t.sending(sql)
		n, err := m.fromEngine(ctx, sql, a.Input, through)
		if !slices.ContainsFunc(a.Input.Root.Scans(), func(scan *plan.Node) bool { return m.sources[scan.Source] == nil }) {
			m.read.Add(n) // the engine read the sources where they lie
		}
		return err
	})
}

func columnPlaces(all, some []plan.Column) []int {
	found := make([]int, len(some))
	for i, c := range some {
		found[i] = slices.IndexFunc(all, func(other plan.Column) bool { return other.ID == c.ID })
	}
	return found
}

func (m *mapping) stream(a *optimize.Applied, emit batch.Emit) transform.Stream {
	in, call := a.Input.Outputs, a.Node.Call
	outputs := plan.IDs(a.Node.Columns)
	carried := slices.DeleteFunc(slices.Clone(a.Columns), func(c plan.Column) bool { return outputs[c.ID] })
	order, schema := columnPlaces(slices.Concat(carried, a.Node.Columns), a.Columns), batch.Schema(plan.Plain(a.Columns))
	s := transform.Stream{Columns: plan.Plain(in), Inputs: columnPlaces(in, call.Inputs), Carried: columnPlaces(in, carried), Computed: columnPlaces(in, call.Computed)}
	s.Names = table.Names(plan.Plain(call.Inputs))
	s.Emit = func(b batch.Batch) error {
		arrays := make([]arrow.Array, len(order))
		for i, place := range order {
			arrays[i] = b.Column(place)
		}
		return emit(array.NewRecordBatch(schema, arrays, b.NumRows()))
	}
	s.Reject = func(b batch.Batch) error {
		if a.Repeat || m.purpose != "" { // the load will meet these rows too
			return nil
		}
		return m.rejectTransformed(call, newRow(b, append(plan.Plain(in), table.Column{Type: table.Of(table.Text)})), columnPlaces(in, call.Shown))
	}
	return s
}

// rejectTransformed rejects the rows of a batch whose last column is the reason. shown are the places of the call's Shown.
func (m *mapping) rejectTransformed(call *plan.Call, r *row, shown []int) error {
	for _, target := range m.served() {
		if target.rejects.closed {
			continue
		}
		columns := target.rejects.columns()
		for r.index = 0; r.index < int(r.batch.NumRows()); r.index++ {
			values := make([]*string, len(columns))
			for i, c := range call.Shown {
				arg := r.arg(shown[i])
				for at, column := range columns {
					// An output that is this very column can be the row's key.
					if !arg.Null && (column.Name == c.Name || column.ID == c.ID && target == m) {
						values[at] = &arg.Text
					}
				}
			}
			if err := target.rejects.add(values, plan.Fault{Rule: "transform " + call.Name, Message: r.arg(len(r.columns) - 1).Text}); err != nil {
				return err
			}
		}
	}
	return nil
}
