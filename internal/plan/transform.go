package plan

import (
	"slices"

	"millrace/internal/diag"
	"millrace/internal/table"
	"millrace/internal/transform"
)

// Call is one use of a transform.
type Call struct {
	transform.Source
	// Number tells the calls of a plan apart. Rows that are set aside may give one call several nodes.
	Number int `json:"number"`
	// Inputs are the columns that the code reads, and Shown those that the rejects show of a row that fails.
	Inputs []Column `json:"inputs,omitempty"`
	Shown  []Column `json:"shown,omitempty"`

	// The rest is set by a run, on a copy. Contract is nil when the optimizer is off.
	Code     *transform.Code     `json:"-"`
	Contract *transform.Contract `json:"-"`
	// Shared says that all nodes of this call get the same rows, so that one result serves them all.
	Shared bool `json:"-"`
	// NoneFails, if set, looks at the rows that a node of this call would get now, and reports whether none may fail.
	NoneFails func(*Node) bool `json:"-"`
	// Computed, if set, are the outputs as SQL has computed them, and last whether a row needs the code after all.
	Computed []Column `json:"-"`
}

// Needs lists the columns that the call takes from its input.
func (c *Call) Needs() []Column { return slices.Concat(c.Inputs, c.Shown, c.Computed) }

// Calls lists the transform nodes at and below n, inputs first.
func (n *Node) Calls() []*Node {
	return slices.DeleteFunc(slices.Collect(n.All()), func(m *Node) bool { return m.Kind != Transform })
}

// calling is a call whose Shown are still all that its input has.
type calling struct {
	*Call
	key []Column
}

func (b *builder) transform(f *flow, name diag.Text) error {
	source, err := b.catalog.Transform(name)
	if err != nil {
		return err
	}
	code, err := source.Open(b.ctx)
	if err != nil {
		return err
	}
	var offered []Column
	for _, e := range f.entries {
		offered = append(offered, e.Column)
	}
	places, err := code.Reads(Plain(offered))
	if err != nil {
		return err
	}
	call := &Call{Source: source, Number: len(b.calls) + 1, Shown: offered}
	for _, i := range places {
		call.Inputs = append(call.Inputs, offered[i])
	}
	b.calls = append(b.calls, calling{call, f.key})
	if code.Stateful && len(f.order) > 0 {
		f.node = &Node{Kind: Sort, Order: f.order, Inputs: []*Node{f.node}}
	}
	f.node = &Node{Kind: Transform, Call: call, Inputs: []*Node{f.node}}
	for _, c := range code.Outputs {
		column := b.plan.NewColumn(c)
		f.node.Columns = append(f.node.Columns, column)
		f.put(entry{Column: column})
	}
	if code.Active {
		f.key = nil
	}
	return nil
}

// showCalls decides what the rejects show of a row that a transform fails on: what it read, what names the row,
// and what the mapping's outputs need anyway. To show all would be to read all.
func (b *builder) showCalls(f *flow) (names []string) {
	for _, call := range b.calls {
		naming := IDs(slices.Concat(call.Inputs, call.key))
		offered := call.Shown
		call.Shown = nil
		for _, c := range offered {
			output := slices.ContainsFunc(f.visible(), func(e entry) bool { return e.ID == c.ID || e.Name == c.Name })
			switch origin := map[string]string{"_file": FileColumn, "_line": LineColumn}[c.Name]; {
			case c.Hidden && origin != "":
				c.Name = origin
			case naming[c.ID] || output:
				c.Name = AsidePrefix + c.Name
			default:
				continue
			}
			if table.Match(table.Names(Plain(call.Shown)), c.Name) < 0 {
				call.Shown = append(call.Shown, c)
			}
			if !slices.Contains(names, c.Name) {
				names = append(names, c.Name)
			}
		}
	}
	return names
}
