package transform

import (
	"cmp"
	"context"
	"slices"

	"go.starlark.net/syntax"

	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/table"
)

// claims are a contract as text, with its expressions in SQL over the inputs' names.
type claims struct {
	refusal string
	// fails is empty where nothing is claimed. doubt says why it is true, if it is.
	fails, doubt string
	exprs        map[string]string
	keeps        string
}

// Input is a column that code reads, as a plan knows it.
type Input struct {
	ID expr.ID
	table.Column
}

// Contract is what the optimizer may assume about code that has certain inputs.
type Contract struct {
	// Refusal says why the code must see every row. When it is set, nothing else is.
	Refusal string
	// Fails holds for every row that the code rejects, and may hold for others. It is nil if there are none.
	Fails *expr.Expr
	// Exprs give each output, or are nil, for the rows that do not meet Fails. An exact number may have a wider type than its output.
	Exprs []*expr.Expr
	// Keeps says which of those rows give a row, if none gives several. It is nil where that is not known.
	Keeps *expr.Expr
	// Declared says that some of this is the author's word, and so needs to be verified.
	Declared bool
}

type inputScope []Input

func (s inputScope) columns() []table.Column {
	columns := make([]table.Column, len(s))
	for i, input := range s {
		columns[i] = input.Column
	}
	return columns
}

func (s inputScope) Resolve(path []string, pos diag.Pos) (*expr.Expr, int, error) {
	names := table.Names(s.columns())
	i := table.Match(names, path[0])
	if i < 0 {
		return nil, 0, diag.Usagef(pos, "the contract names %q, which is not a column that the transform reads", path[0]).Suggest(path[0], names)
	}
	return expr.Use(s[i].ID, s[i].Column), 1, nil
}

// Contract gives what is declared of the code and, where nothing is, what can be inferred.
func (c *Code) Contract(ctx context.Context, typer *expr.Typer, inputs []Input) (*Contract, error) {
	if c.Stateful {
		return &Contract{Refusal: "it is stateful, so each row may depend on all before it"}, nil
	}
	if c.declared.refusal != "" {
		return &Contract{Refusal: c.declared.refusal}, nil
	}
	r := &contractReader{ctx: ctx, typer: typer, scope: inputs, pos: diag.Pos{File: c.pos.String()}}
	inferred, contract := c.language.infer(r.scope.columns()), &Contract{}
	fails := cmp.Or(c.declared.fails, inferred.fails)
	if fails != never.sql {
		contract.Fails = r.read(c.declared.fails, fails, table.Of(table.Bool))
	}
	for _, out := range c.Outputs {
		contract.Exprs = append(contract.Exprs, r.read(c.declared.exprs[out.Name], inferred.exprs[out.Name], out.Type))
		contract.Declared = contract.Declared || c.declared.exprs[out.Name] != ""
	}
	if contract.Keeps = expr.And(); c.Active {
		contract.Keeps = r.read("", inferred.keeps, table.Of(table.Bool))
	}
	if fails == always.sql || fails != never.sql && contract.Fails == nil {
		contract = &Contract{Refusal: cmp.Or(c.declared.doubt, inferred.doubt, "the rows that it rejects cannot be described in SQL")}
	} else if c.declared.fails != "" {
		contract.Declared = true
	}
	return contract, r.err
}

type contractReader struct {
	ctx   context.Context
	typer *expr.Typer
	scope inputScope
	pos   diag.Pos
	err   error
}

// read types the declared expression or else the inferred one, and gives nil if there is neither.
func (r *contractReader) read(declared, inferred string, t table.Type) *expr.Expr {
	sql, safe := inferred, true
	if declared != "" {
		e, err := r.typer.Parse(r.ctx, diag.Text{Value: declared, Pos: r.pos}, r.scope)
		if err == nil {
			err = r.allowed(e, declared, t)
		}
		if r.err = cmp.Or(r.err, err); err != nil {
			return nil
		}
		safe = !e.Has(func(part *expr.Expr) bool { return len(part.Args) > 0 && !isArithmetic(part) })
		v, whole := widen(e)
		sql, safe = v.sql, safe && whole
	}
	if sql == "" || sql == noneValue.sql {
		return map[string]*expr.Expr{noneValue.sql: expr.NullOf(t)}[sql]
	}
	e, err := r.typer.Parse(r.ctx, diag.Text{Value: sql, Pos: r.pos}, r.scope)
	if err != nil {
		if declared != "" { // what is inferred may nest deeper than an expression may
			r.err = cmp.Or(r.err, err)
		}
		return nil
	}
	for part := range e.All() {
		// Some databases take a double that overflows for an error.
		part.Safe = safe && (part.Op != expr.Operator || !part.Type.Kind.IsFloat() || part.Text == "case")
	}
	if t.Length = 0; e.Op != expr.Number && e.Type.Kind.IsExact() && t.Kind.IsExact() {
		return e
	}
	return expr.As(e, t)
}

func (r *contractReader) allowed(e *expr.Expr, text string, t table.Type) error {
	if e.Volatile() || e.Has(func(part *expr.Expr) bool { return part.IsAggregate() || part.IsWindow() || part.Op == expr.Variable }) {
		return diag.Usagef(r.pos, "the contract's %s must depend on one row's inputs alone", text)
	}
	if t.Kind == table.Bool && e.Type.Kind != table.Bool {
		return diag.Usagef(r.pos, "the contract's %s must be true or false, but is %s", text, e.Type)
	}
	return nil
}

var arithmetic = map[string]syntax.Token{"+": syntax.PLUS, "-": syntax.MINUS, "*": syntax.STAR}

func bounded(e *expr.Expr) bool { return e.Type.Kind.IsInteger() || e.Type.Kind == table.Decimal }

func isArithmetic(e *expr.Expr) bool {
	_, ok := arithmetic[e.Text]
	return ok && e.Op == expr.Operator && len(e.Args) == 2 && bounded(e.Args[0]) && bounded(e.Args[1])
}

// widen spells a declared expression with casts that keep its sums and products from overflowing, since the
// code that it describes need not compute in its inputs' types. It reports whether it could, for all of them.
func widen(e *expr.Expr) (v value, whole bool) {
	name := func(c *expr.Expr) string { return dialect.DuckDB.Quote(c.Text) }
	if d, ok := parseDecimal(e.Text); ok && e.Op == expr.Number {
		return constant(d), true
	}
	if bounded(e) {
		v = rangeOf(e.Type)
		v.scale, v.held = e.Type.Scale, e.Type
	}
	if v.sql = "(" + e.SQL(name) + ")"; isArithmetic(e) {
		x, wholeX := widen(e.Args[0])
		y, wholeY := widen(e.Args[1])
		if wider := exactly(arithmetic[e.Text], x, y); wider.sql != "" {
			return wider, wholeX && wholeY
		}
		return v, false
	}
	// A choice among numbers, and a condition, mean the same over wider ones.
	if e.Op == expr.Operator && (e.Type.Kind == table.Bool || e.Text == "case") || e.Text == "coalesce" && e.Op == expr.Call {
		copied := *e
		copied.Args = slices.Clone(e.Args)
		for i, arg := range e.Args {
			if arg.Has(isArithmetic) {
				inner, _ := widen(arg)
				copied.Args[i] = &expr.Expr{Op: expr.Syntax, Pieces: []string{inner.sql}}
				v.low, v.high = bounds(v.low, v.high, inner.low, inner.high)
				v.held = table.Type{}
			}
		}
		v.sql = "(" + copied.SQL(name) + ")"
	}
	return v, true
}
