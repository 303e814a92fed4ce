package plan

import (
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// Role is the part that a node plays in an incremental mapping. Its text is stored in scenarios.
type Role string

// The roles.
const (
	// Window is a filter that keeps the rows from the watermark on, or those of new files.
	Window Role = "window"
	// Plausible is a filter that keeps the rows from which the next watermark may be taken.
	Plausible Role = "plausible"
	// Again derives whether a row lies in the next run's window.
	Again Role = "again"
)

func marked(n *Node, role Role, cursor *expr.Expr) *Node {
	n.Role, n.Cursor = role, cursor
	return n
}

// incremental filters the flow after its last step, where that cannot change any row. The optimizer takes it to the source.
func (b *builder) incremental(f *flow, m *project.Mapping) error {
	inc := m.Incremental
	if inc.Files != "" {
		fromFiles := slices.ContainsFunc(b.own.entries, func(e entry) bool { return e.Hidden && IDs(f.node.Gives())[e.ID] })
		if !fromFiles && (b.first.Source.Dialect != "" || len(m.Routes) > 0 || m.Mode.Value != "append") {
			return diag.Usagef(inc.Pos, "incremental: files needs rows that come from the files of the first input").
				Hintf("what an aggregate or union makes of some files would replace what it made of others")
		}
		b.first.Source.Fresh = true
		return nil
	}
	e, err := b.columnOrValue(b.late(f), inc.Column)
	if err != nil {
		return err
	}
	if k := e.Type.Kind; !k.IsMoment() && !k.IsExact() && k != table.Text && k != table.UUID || e.Volatile() || len(expr.Set{}.Add(e)) == 0 {
		return diag.Usagef(inc.Column.Pos, "a watermark cannot be taken from this, which is %s", e.Type).
			Hintf("use a column that is a timestamp, a date, an exact number or text")
	}
	notNull := slices.ContainsFunc(b.late(f).entries, func(c entry) bool { return c.ID == e.Bare().ID && c.NotNull })
	probed := f.node
	if IDs(b.first.Columns).Covers(e) {
		probed = b.first
	}
	cursor := b.compute(f, cursorColumn, e, notNull)
	highest := b.plan.NewColumn(table.Column{Name: "highest", Type: e.Type})
	probed = marked(probed.With(cursor, e).Where(expr.And()), Plausible, cursor.Ref())
	b.plan.Probe = &Plan{Outputs: []Column{highest}, Root: (&Node{Kind: Aggregate, Columns: []Column{highest},
		Exprs: []*expr.Expr{expr.Apply("max", e.Type, cursor.Ref())}, Inputs: []*Node{probed}}).clone()}

	// The filter starts as its second half: a row with no value cannot be told old or new.
	undated := &expr.Expr{Op: expr.Constant, Text: "false", Type: table.Of(table.Bool)}
	if !notNull {
		undated = expr.Test("is null", cursor.Ref())
	}
	f.node = marked(f.node.Where(undated), Window, cursor.Ref())
	for _, aside := range b.rejected {
		if IDs(aside.node.Gives()).Covers(e) {
			aside.node = marked(aside.node.With(cursor, e).Where(undated), Window, cursor.Ref())
		}
	}
	f.addExtra(cursorColumn, cursor)
	if slices.ContainsFunc(m.Targets(), appends) {
		b.identify(f, m)
	}
	return nil
}

func appends(m *project.Mapping) bool { return m.Mode.Value != "merge" && m.Mode.Value != "scd2" }

// identify adds the columns by which a row is known when it is read again: those that the source has, since
// what is derived from them may differ from run to run.
func (b *builder) identify(f *flow, m *project.Mapping) {
	columns := b.own.key
	if len(columns) == 0 {
		columns, _ = f.outputsNamed(m.Key)
	}
	if len(columns) == 0 {
		for _, e := range b.own.visible() {
			columns = append(columns, e.Column)
		}
	}
	if available := IDs(f.node.Gives()); slices.ContainsFunc(columns, func(c Column) bool { return !available[c.ID] }) {
		columns = nil
		for _, e := range f.visible() {
			columns = append(columns, e.Column)
		}
	}
	for _, c := range columns {
		f.addExtra(IdentityPrefix+c.Name, c)
	}
}

// again leaves a target with what it needs of the cursor. A mode that matches by key can take a row twice, and needs nothing.
func (b *builder) again(f *flow, cursor Column, m *project.Mapping) {
	f.entries = slices.DeleteFunc(f.entries, func(e entry) bool {
		return e.Hidden && (e.Name == cursorColumn || !appends(m) && strings.HasPrefix(e.Name, IdentityPrefix))
	})
	if appends(m) {
		f.addExtra(IdentityPrefix, cursor)
		f.addExtra(AgainColumn, b.compute(f, "again", expr.Test("is null", cursor.Ref()), false))
		marked(f.node, Again, cursor.Ref())
	}
}
