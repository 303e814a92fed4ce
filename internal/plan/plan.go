// Package plan turns a mapping into a typed tree of a few relational nodes.
package plan

import (
	"iter"
	"maps"
	"slices"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/table"
	"millrace/internal/template"
)

// Plan says which rows a mapping gives. It holds no physical name and no variable's value.
type Plan struct {
	Root *Node `json:"root"`
	// Outputs are the mapping's columns, under their final names. The hidden ones come last, and never reach the target.
	Outputs []Column `json:"outputs"`
	// Key names the outputs that are known to identify a row.
	Key []string `json:"key,omitempty"`
	// Added are the columns that the mode keeps in the target beside the outputs.
	Added []table.Column `json:"added,omitempty"`
	// Faults are what the output FaultColumn counts in, from 1.
	Faults []Fault `json:"faults,omitempty"`
	// Shown names the hidden columns that the rejects show of the rows that transforms fail on.
	Shown []string `json:"shown,omitempty"`
	// Probe gives one value: the highest that an incremental mapping's column has now.
	Probe *Plan `json:"probe,omitempty"`
	// Last is the highest ID in use.
	Last expr.ID `json:"last_id"`
}

// Column is a column of a node. Nodes find columns by ID, so moving a node never changes what a name means.
type Column struct {
	ID expr.ID `json:"id"`
	table.Column
}

// Ref reads the column just as it is kept.
func (c Column) Ref() *expr.Expr { return expr.Ref(c.ID, c.Column) }

// Use reads the column to compute with it.
func (c Column) Use() *expr.Expr { return expr.Use(c.ID, c.Column) }

// Kind is the kind of a node. Its text is stored in scenarios.
type Kind string

// The kinds of node. Every step of a mapping is made of these.
const (
	Scan      Kind = "scan"      // the Columns of Source
	Values    Kind = "values"    // one column, with a row for each of Exprs
	Filter    Kind = "filter"    // the rows that meet Condition
	Derive    Kind = "derive"    // its input's columns, and Columns computed by Exprs
	Join      Kind = "join"      // two inputs, paired by Condition as JoinType says
	Aggregate Kind = "aggregate" // the columns By, and Columns computed by the aggregate calls Exprs
	Union     Kind = "union"     // the rows of all inputs; Arms say which of each one's columns become Columns
	Transform Kind = "transform" // its input's columns, and Columns computed by the code of Call
	Sort      Kind = "sort"      // rows in Order, up to Limit; the order lasts only at the root
)

// The types of join.
const (
	Inner = "inner"
	Left  = "left"
	Right = "right"
	Full  = "full"
	Semi  = "semi"
	Anti  = "anti"
)

// Node is one relational operation. Which fields it uses depends on its Kind.
type Node struct {
	Kind      Kind         `json:"kind"`
	Source    *Source      `json:"source,omitempty"`
	Call      *Call        `json:"call,omitempty"`
	Columns   []Column     `json:"columns,omitempty"`
	Exprs     []*expr.Expr `json:"exprs,omitempty"`
	Condition *expr.Expr   `json:"condition,omitempty"`
	JoinType  string       `json:"join,omitempty"`
	By        []Column     `json:"by,omitempty"`
	Arms      [][]expr.ID  `json:"arms,omitempty"`
	Order     []expr.Key   `json:"order,omitempty"`
	Limit     *int64       `json:"limit,omitempty"`
	// Role marks a node whose expression a run supplies, from the watermark and from the column Cursor.
	Role   Role       `json:"role,omitempty"`
	Cursor *expr.Expr `json:"cursor,omitempty"`
	Inputs []*Node    `json:"inputs,omitempty"`
}

// Table names a table or a file as a project does, before an environment says where that is.
type Table struct {
	Connection string     `json:"connection"`
	Name       table.Name `json:"table,omitzero"`
	// Dialect is that of the connection, or empty for files.
	Dialect string   `json:"dialect,omitempty"`
	Pos     diag.Pos `json:"pos,omitzero"`
	// Exact says that a table whose name differs only in case is another table.
	Exact bool `json:"exact,omitempty"`
}

func (t Table) String() string { return t.Connection + ":" + t.Name.String() }

// Source is what a scan reads: a table, a file, or a query in the connection's own SQL.
type Source struct {
	Table
	Alias   string            `json:"as,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	Query   *template.Program `json:"query,omitempty"`
	// Unique lists columns that the plan relies on to be the table's key.
	Unique []string `json:"unique,omitempty"`
	// Awaited marks a table that another mapping writes, so that it need not exist before a run.
	Awaited bool `json:"awaited,omitempty"`
	// Fresh marks files of which a run reads only those that it has not taken before.
	Fresh bool `json:"fresh,omitempty"`
	// Shared marks the rows of a mapping with routes, as each route reads them.
	Shared bool `json:"shared,omitempty"`
	// Optional marks a table that counts as empty while it does not exist.
	Optional bool `json:"optional,omitempty"`
}

func (s *Source) String() string {
	if s.Shared {
		return "the mapping's rows"
	}
	if s.Query != nil {
		return "a query on " + s.Connection
	}
	return s.Table.String()
}

// All yields n and every node below it, inputs first.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { n.walk(yield) }
}

func (n *Node) walk(yield func(*Node) bool) bool {
	for _, input := range n.Inputs {
		if !input.walk(yield) {
			return false
		}
	}
	return yield(n)
}

// Scans lists the scans at and below n.
func (n *Node) Scans() []*Node {
	return slices.DeleteFunc(slices.Collect(n.All()), func(m *Node) bool { return m.Kind != Scan })
}

// Slots lists the places of the node's own expressions.
func (n *Node) Slots() []**expr.Expr {
	var slots []**expr.Expr
	for i := range n.Exprs {
		slots = append(slots, &n.Exprs[i])
	}
	for i := range n.Order {
		slots = append(slots, &n.Order[i].Expr)
	}
	if n.Condition != nil {
		slots = append(slots, &n.Condition)
	}
	return slots
}

// Reads gives the columns that the node itself computes with.
func (n *Node) Reads() expr.Set {
	reads := IDs(n.By)
	if n.Call != nil && n.Call.Shared {
		reads = IDs(n.Inputs[0].Gives())
	} else if n.Call != nil {
		reads = IDs(n.Call.Needs())
	}
	for _, slot := range n.Slots() {
		reads.Add(*slot)
	}
	for _, arm := range n.Arms {
		for _, id := range arm {
			reads[id] = true
		}
	}
	return reads
}

// Needs gives the columns that the node's inputs must give, for it to give those wanted.
func (n *Node) Needs(wanted expr.Set) expr.Set {
	needs := n.Reads()
	if n.Kind != Aggregate && n.Kind != Union {
		maps.Copy(needs, wanted)
	}
	return needs
}

// Gives lists the node's columns.
func (n *Node) Gives() []Column {
	switch {
	case n.Kind == Aggregate:
		return slices.Concat(n.By, n.Columns)
	case n.Kind == Union || len(n.Inputs) == 0:
		return slices.Clone(n.Columns)
	case n.Kind == Join && n.JoinType != Semi && n.JoinType != Anti:
		return append(n.Inputs[0].Gives(), n.Inputs[1].Gives()...)
	}
	return append(n.Inputs[0].Gives(), n.Columns...)
}

// Clone copies the plan, so that the copy can be rewritten. Sources and expressions are shared.
func (p *Plan) Clone() *Plan {
	c := *p
	c.Root, c.Outputs = p.Root.clone(), slices.Clone(p.Outputs)
	return &c
}

func (n *Node) clone() *Node {
	c := *n
	c.Columns, c.Exprs, c.Order = slices.Clone(n.Columns), slices.Clone(n.Exprs), slices.Clone(n.Order)
	c.Arms, c.Inputs = slices.Clone(n.Arms), slices.Clone(n.Inputs)
	for i, input := range c.Inputs {
		c.Inputs[i] = input.clone()
	}
	return &c
}

// Visible gives the outputs that go into the target.
func (p *Plan) Visible() []Column {
	if i := slices.IndexFunc(p.Outputs, func(c Column) bool { return c.Hidden }); i >= 0 {
		return p.Outputs[:i]
	}
	return p.Outputs
}

// Hidden gives the place of a hidden output, or -1.
func (p *Plan) Hidden(name string) int {
	return slices.IndexFunc(p.Outputs, func(c Column) bool { return c.Hidden && c.Name == name })
}

// NewColumn gives a column an ID of its own.
func (p *Plan) NewColumn(c table.Column) Column {
	p.Last++
	return Column{ID: p.Last, Column: c}
}

// IDs gives the set of these columns.
func IDs(columns []Column) expr.Set {
	ids := expr.Set{}
	for _, c := range columns {
		ids[c.ID] = true
	}
	return ids
}

// Plain gives columns without their IDs.
func Plain(columns []Column) []table.Column {
	plain := make([]table.Column, len(columns))
	for i, c := range columns {
		plain[i] = c.Column
	}
	return plain
}

// Where gives the rows of n that meet a condition.
func (n *Node) Where(condition *expr.Expr) *Node {
	return &Node{Kind: Filter, Condition: condition, Inputs: []*Node{n}}
}

// With gives n with one more column.
func (n *Node) With(c Column, e *expr.Expr) *Node {
	return &Node{Kind: Derive, Columns: []Column{c}, Exprs: []*expr.Expr{e}, Inputs: []*Node{n}}
}
