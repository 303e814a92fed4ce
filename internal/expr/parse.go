package expr

import (
	"errors"
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// Scope finds the columns that an expression may read.
type Scope interface {
	// Resolve finds the column that a dotted name begins with, as Use gives it, and says how many parts named it.
	Resolve(path []string, pos diag.Pos) (column *Expr, parts int, err error)
}

// reader turns DuckDB's syntax tree into an untyped Expr.
type reader struct {
	text   diag.Text
	scope  Scope
	locals []string // parameters of the lambdas that are open
	offset int
	depth  int
	errs   []error
}

var operators = map[string]string{
	"COMPARE_EQUAL": "=", "COMPARE_NOTEQUAL": "<>", "COMPARE_LESSTHAN": "<", "COMPARE_GREATERTHAN": ">",
	"COMPARE_LESSTHANOREQUALTO": "<=", "COMPARE_GREATERTHANOREQUALTO": ">=",
	"COMPARE_DISTINCT_FROM": "is distinct from", "COMPARE_NOT_DISTINCT_FROM": "is not distinct from",
	"COMPARE_IN": "in", "COMPARE_BETWEEN": "between", "CONJUNCTION_AND": "and", "CONJUNCTION_OR": "or",
	"OPERATOR_NOT": "not", "OPERATOR_IS_NULL": "is null", "OPERATOR_IS_NOT_NULL": "is not null",
}

// synonyms give each function one name, so that dialects and rules need know only that.
var synonyms = map[string]string{
	"~~": "like", "~~*": "ilike", "~~~": "glob", "ifnull": "coalesce", "mean": "avg", "substr": "substring", "len": "length",
	"char_length": "length", "character_length": "length", "lcase": "lower", "ucase": "upper", "ceiling": "ceil",
	"datepart": "date_part", "datetrunc": "date_trunc", "datediff": "date_diff", "prefix": "starts_with", "suffix": "ends_with",
	"instr": "strpos", "position": "strpos", "countif": "count_if", "dayofmonth": "day",
}

// clocks are the functions that SQL calls without parentheses.
const clocks words = " current_date current_timestamp current_time localtime localtimestamp "

func (r *reader) read(n *node) *Expr {
	if n.Location < uint64(len(preamble)+len(r.text.Value)) {
		defer func(outer int) { r.offset = outer }(r.offset)
		r.offset = int(n.Location) - len(preamble)
	}
	if r.depth++; r.depth > maxDepth {
		r.depth--
		return r.refuse(diag.Usagef(r.text.Pos, "an expression may nest at most %d deep", maxDepth))
	}
	e := r.convert(n)
	r.depth--
	e.offset = r.offset
	return e
}

func (r *reader) refuse(err error) *Expr {
	r.errs = append(r.errs, err)
	return &Expr{Op: Null}
}

func (r *reader) all(nodes ...*node) []*Expr {
	var exprs []*Expr
	for _, n := range nodes {
		if n != nil {
			exprs = append(exprs, r.read(n))
		}
	}
	return exprs
}

func (r *reader) convert(n *node) *Expr {
	if operator, ok := operators[n.Type]; ok {
		e := Test(operator, r.all(append([]*node{n.Left, n.Right, n.Input, n.Lower, n.Upper}, n.Children...)...)...)
		if strings.HasSuffix(operator, " null") {
			e.Args[0] = e.Args[0].Bare()
		}
		return e
	}
	switch n.Class {
	case "COLUMN_REF":
		return r.column(n.Names)
	case "CONSTANT":
		return literal(n.Literal.Kind, n.Literal.Text)
	case "PARAMETER":
		return &Expr{Op: Variable, Text: n.Parameter}
	case "FUNCTION", "WINDOW":
		return r.function(n)
	case "CASE":
		e := Case(table.Type{})
		for _, check := range n.Checks {
			e.Args = append(e.Args, r.all(check.When, check.Then)...)
		}
		e.Args = append(e.Args, r.read(n.Else))
		return e
	case "CAST":
		value := r.read(n.Child)
		if value.Bare().Type.Kind == table.Numeric {
			value = value.Bare() // a cast is how a user asks for rounding
		}
		if n.Try {
			return syntax([]*Expr{value}, "try_cast(", " as "+n.TypeExpr.typeSQL()+")")
		}
		return &Expr{Op: Cast, Text: n.TypeExpr.typeSQL(), Args: []*Expr{value}}
	case "COLLATE":
		e := syntax(r.all(n.Child), "", " collate "+dialect.DuckDB.QuoteAll([]string{n.Collation}))
		e.Text, e.Pieces[1] = compound, strings.ReplaceAll(e.Pieces[1], ".", `"."`)
		return e
	case "LAMBDA":
		return r.lambda(n)
	case "SUBQUERY":
		return r.refuse(diag.Usagef(r.text.At(r.offset), "an expression cannot hold a subquery, ANY or ALL").
			Hintf("use a join or lookup step, or IN with a list"))
	}
	return r.special(n)
}

func syntax(args []*Expr, pieces ...string) *Expr {
	return &Expr{Op: Syntax, Args: args, Pieces: pieces}
}

func (r *reader) special(n *node) *Expr {
	switch n.Type {
	case "OPERATOR_COALESCE":
		return Apply("coalesce", table.Type{}, r.all(n.Children...)...)
	case "COMPARE_NOT_IN":
		return Test("not", Test("in", r.all(n.Children...)...))
	case "OPERATOR_TRY":
		return syntax(r.all(n.Children...), "try(", ")")
	case "ARRAY_CONSTRUCTOR":
		return Apply("list_value", table.Type{}, r.all(n.Children...)...)
	case "ARRAY_EXTRACT", "STRUCT_EXTRACT":
		return syntax(r.all(n.Children...), "(", ")[", "]")
	case "ARRAY_SLICE":
		e := syntax(r.all(n.Children[0]), "(", ")[")
		for _, bound := range n.Children[1:] {
			if bound.Function == "list_value" { // a bound that was left out
				e.Pieces[len(e.Args)] += ":"
				continue
			}
			e.Args, e.Pieces = append(e.Args, r.read(bound)), append(e.Pieces, ":")
		}
		e.Pieces[len(e.Args)] = strings.TrimSuffix(e.Pieces[len(e.Args)], ":") + "]"
		return e
	}
	return r.refuse(diag.Usagef(r.text.At(r.offset), "expected a value here").Hintf("* stands for columns only in a select step"))
}

func literal(kind, text string) *Expr {
	switch kind {
	case "NULL_LITERAL":
		return &Expr{Op: Null}
	case "BOOLEAN":
		return &Expr{Op: Constant, Text: text, Type: table.Of(table.Bool)}
	case "INTEGER", "NUMERIC":
		return &Expr{Op: Number, Text: strings.ReplaceAll(text, "_", "")}
	case "HEX":
		return syntax(nil, "x"+dialect.DuckDB.Literal(text))
	case "BIT":
		return syntax(nil, "b"+dialect.DuckDB.Literal(text))
	}
	return Quoted(text)
}

func (r *reader) column(path []string) *Expr {
	var e *Expr
	parts := 1
	if slices.ContainsFunc(r.locals, func(local string) bool { return strings.EqualFold(local, path[0]) }) {
		e = &Expr{Op: Syntax, Text: local, Pieces: []string{dialect.DuckDB.Quote(path[0])}}
	} else {
		var err error
		if e, parts, err = r.scope.Resolve(path, r.text.At(r.offset)); err != nil {
			if word := strings.ToLower(path[0]); len(path) == 1 && clocks.has(word) {
				return syntax(nil, word)
			}
			return r.refuse(err)
		}
	}
	for _, field := range path[parts:] {
		e = syntax([]*Expr{e}, "(", ")."+dialect.DuckDB.Quote(field))
	}
	return e
}

func (r *reader) lambda(n *node) *Expr {
	if n.SyntaxType == "SINGLE_ARROW" {
		return &Expr{Op: Operator, Text: "->", Args: r.all(n.LHS, n.Expr)}
	}
	names := n.LHS.Names
	for _, arg := range n.LHS.Arguments {
		names = append(names, arg.Expression.Names...)
	}
	defer func(outer []string) { r.locals = outer }(r.locals)
	r.locals = append(slices.Clip(r.locals), names...)
	return fragment(r.read(n.Expr), "lambda "+dialect.DuckDB.QuoteAll(names)+": ")
}

// fragment is an argument that is no value by itself.
func fragment(e *Expr, prefix string) *Expr {
	return &Expr{Op: Syntax, Text: argument, Args: []*Expr{e}, Pieces: []string{prefix, ""}}
}

func (r *reader) function(n *node) *Expr {
	e := Apply(strings.ToLower(n.Function), table.Type{})
	if n.Schema != "" && n.Schema != "main" { // x.f(y) is f(x, y)
		e.Args = append(e.Args, r.column([]string{n.Schema}))
	}
	for _, arg := range n.Arguments {
		value := r.read(arg.Expression)
		if arg.Name != "" {
			value = fragment(value, dialect.DuckDB.Quote(arg.Name)+" := ")
		}
		e.Args = append(e.Args, value)
	}
	e.Distinct, e.IgnoreNulls = n.Distinct, n.IgnoreNulls
	e.Order = r.keys(append(n.OrderBys.Orders, n.ArgOrders...))
	if n.Filter != nil {
		e.Filter = r.read(n.Filter)
	}
	if n.Class == "WINDOW" {
		e.Over = r.window(n)
	}
	negated := strings.HasPrefix(e.Text, "!~~")
	if negated {
		e.Text = e.Text[1:]
	}
	if n.IsOperator && !plainName.MatchString(e.Text) {
		e.Op = Operator
	}
	if name, ok := synonyms[e.Text]; ok {
		e.Text = name
	}
	switch {
	case negated:
		return Test("not", e)
	case multipliers.has(e.Text) || e.Text == "fail":
		return r.refuse(diag.Usagef(r.text.At(r.offset), "%s cannot be used in a mapping's expression", e.Text).
			Hintf("an expression gives one value for each row"))
	case e.Text == "if" && len(e.Args) == 3:
		e.Op, e.Text = Operator, "case"
	case e.Text == "count" && len(e.Args) == 0:
		e.Text = "count_star"
	case e.Text == "count" && !e.Distinct:
		e.Args[0] = e.Args[0].Bare()
	case len(e.Order) == 1 && len(e.Args) == 1 && strings.HasPrefix(e.Text, "quantile_") && !e.Order[0].Descending:
		e.Args, e.Order = []*Expr{e.Order[0].Expr, e.Args[0]}, nil // WITHIN GROUP
	}
	return e
}

func (r *reader) keys(orders []order) []Key {
	var keys []Key
	for _, o := range orders {
		keys = append(keys, Key{Expr: r.read(o.Expression), Descending: o.Type == "DESCENDING", NullsFirst: o.Nulls == "NULLS FIRST"})
	}
	return keys
}

func (r *reader) window(n *node) *Window {
	w := &Window{Partition: r.all(n.Partitions...), Order: r.keys(n.Orders), Standard: true}
	if n.Start == "UNBOUNDED_PRECEDING" && n.End == "CURRENT_ROW_RANGE" && n.Exclude == "NO_OTHER" {
		return w
	}
	unit := "rows"
	bound := func(kind string, distance *node) string {
		parts := strings.Split(strings.ToLower(kind), "_")
		if len(parts) == 3 {
			unit = parts[2]
		}
		if distance == nil {
			return parts[0] + " " + parts[1]
		}
		e := r.read(distance)
		if e.Has(func(part *Expr) bool { return part.Op == Column || part.Op == Variable }) {
			r.refuse(diag.Usagef(r.text.At(e.offset), "a window frame's bound must be a constant"))
		}
		w.Standard = w.Standard && distance.Literal.Kind == "INTEGER" && unit != "range"
		return e.SQL(byID) + " " + parts[1]
	}
	between := " between " + bound(n.Start, n.StartExpr) + " and " + bound(n.End, n.EndExpr)
	w.Frame = unit + between
	if n.Exclude != "NO_OTHER" {
		w.Frame += " exclude " + strings.ReplaceAll(strings.ToLower(n.Exclude), "_", " ")
	}
	return w
}

func (r *reader) err() error { return errors.Join(r.errs...) }
