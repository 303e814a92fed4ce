package transform

import (
	"slices"

	"go.starlark.net/syntax"

	"millrace/internal/diag"
)

// The interpreter has no hook for comparing a decimal with an integer or for counting memory, and a dict costs
// more than the rest of a small script. So a script is compiled with some of its syntax sent through operators:
//
//	a < b                 $<[a][b]
//	a + b                 $made[a + b]
//	return {"x": a}       return $return[site][a]
//
// Indexing, unlike a call, allocates nothing. No script can spell these names.
const hidden = "$"

var paired = []syntax.Token{syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE, syntax.IN, syntax.NOT_IN, syntax.STAR}

// returnSite is a return statement of the entry function.
type returnSite struct {
	pos diag.Pos
	// keys are those of the dict that it spells out, or nil if it returns anything else.
	keys []string
}

type rewriter struct {
	*script
	used []string
	// direct says that a return statement here gives the row's result.
	direct bool
}

func (s *script) rewrite(file *syntax.File) {
	mentions := 0
	syntax.Walk(file, func(n syntax.Node) bool {
		if id, ok := n.(*syntax.Ident); ok && id.Name == entry {
			mentions++
		}
		return true
	})
	r := &rewriter{script: s}
	for _, stmt := range file.Stmts {
		def, ok := stmt.(*syntax.DefStmt)
		r.statement(stmt, ok && def.Name.Name == entry && mentions == 1)
	}
	// A global is found by its position, and a predeclared name by a search.
	start, _ := file.Span()
	for _, name := range r.used {
		copied := &syntax.AssignStmt{Op: syntax.EQ, OpPos: start,
			LHS: &syntax.Ident{Name: name + hidden, NamePos: start}, RHS: &syntax.Ident{Name: name, NamePos: start}}
		file.Stmts = slices.Insert(file.Stmts, 0, syntax.Stmt(copied))
	}
}

func (r *rewriter) operator(name string, pos syntax.Position, operands ...syntax.Expr) syntax.Expr {
	if name = hidden + name; !slices.Contains(r.used, name) {
		r.used = append(r.used, name)
	}
	var e syntax.Expr = &syntax.Ident{Name: name + hidden, NamePos: pos}
	for _, operand := range operands {
		e = &syntax.IndexExpr{X: e, Lbrack: pos, Y: operand, Rbrack: pos}
	}
	return e
}

func (r *rewriter) block(stmts []syntax.Stmt) {
	for _, stmt := range stmts {
		r.statement(stmt, false)
	}
}

func (r *rewriter) statement(stmt syntax.Stmt, isEntry bool) {
	switch s := stmt.(type) {
	case *syntax.DefStmt:
		outer := r.direct
		r.direct = isEntry
		r.list(s.Params)
		r.block(s.Body)
		r.direct = outer
	case *syntax.AssignStmt:
		r.parts(s.LHS)
		r.all(&s.RHS)
		if id, ok := s.LHS.(*syntax.Ident); ok && s.Op == syntax.STAR_EQ {
			s.Op, s.RHS = syntax.EQ, r.operator("*", s.OpPos, &syntax.Ident{Name: id.Name, NamePos: id.NamePos}, s.RHS)
		} else if s.Op != syntax.EQ {
			s.RHS = r.operator("made", s.OpPos, s.RHS)
		}
	case *syntax.ExprStmt:
		r.all(&s.X)
	case *syntax.IfStmt:
		r.all(&s.Cond)
		r.block(s.True)
		r.block(s.False)
	case *syntax.ForStmt:
		r.all(&s.X)
		r.block(s.Body)
	case *syntax.WhileStmt:
		r.all(&s.Cond)
		r.block(s.Body)
	case *syntax.ReturnStmt:
		if r.direct && s.Result != nil {
			r.result(s)
		} else {
			r.all(&s.Result)
		}
	}
}

func (r *rewriter) result(s *syntax.ReturnStmt) {
	site, values := returnSite{pos: position(s.Return)}, []syntax.Expr{s.Result}
	if dict, ok := s.Result.(*syntax.DictExpr); ok {
		var keys []string
		var spelt []syntax.Expr
		for _, e := range dict.List {
			if key, ok := stringLiteral(e.(*syntax.DictEntry).Key); ok && !slices.Contains(keys, key) {
				keys, spelt = append(keys, key), append(spelt, e.(*syntax.DictEntry).Value)
			}
		}
		if len(keys) == len(dict.List) && keys != nil {
			site.keys, values = keys, spelt
		}
	}
	r.list(values)
	number := &syntax.Literal{Token: syntax.INT, TokenPos: s.Return, Value: int64(len(r.returns))}
	r.returns = append(r.returns, site)
	s.Result = r.operator("return", s.Return, append([]syntax.Expr{number}, values...)...)
}

func (r *rewriter) list(exprs []syntax.Expr) {
	for i := range exprs {
		r.all(&exprs[i])
	}
}

func (r *rewriter) all(slots ...*syntax.Expr) {
	for _, slot := range slots {
		if *slot != nil {
			r.parts(*slot)
			*slot = r.whole(*slot)
		}
	}
}

// parts rewrites what is inside e.
func (r *rewriter) parts(e syntax.Expr) {
	switch e := e.(type) {
	case *syntax.BinaryExpr:
		r.all(&e.X, &e.Y)
	case *syntax.UnaryExpr:
		r.all(&e.X)
	case *syntax.ParenExpr:
		r.parts(e.X) // it may be a target of assignment
		if _, isList := e.X.(*syntax.ListExpr); !isList {
			e.X = r.whole(e.X)
		}
	case *syntax.CondExpr:
		r.all(&e.Cond, &e.True, &e.False)
	case *syntax.DotExpr:
		r.all(&e.X)
	case *syntax.IndexExpr:
		r.all(&e.X, &e.Y)
	case *syntax.SliceExpr:
		r.all(&e.X, &e.Lo, &e.Hi, &e.Step)
	case *syntax.CallExpr:
		r.all(&e.Fn)
		r.list(e.Args)
	case *syntax.ListExpr:
		r.list(e.List)
	case *syntax.TupleExpr:
		r.list(e.List)
	case *syntax.DictExpr:
		r.list(e.List)
	case *syntax.DictEntry:
		r.all(&e.Key, &e.Value)
	case *syntax.LambdaExpr:
		r.list(e.Params)
		r.all(&e.Body)
	case *syntax.Comprehension:
		r.all(&e.Body)
		for _, clause := range e.Clauses {
			if loop, ok := clause.(*syntax.ForClause); ok {
				r.all(&loop.X)
			} else {
				r.all(&clause.(*syntax.IfClause).Cond)
			}
		}
	}
}

// whole gives what stands for e, whose parts have been rewritten.
func (r *rewriter) whole(e syntax.Expr) syntax.Expr {
	switch e := e.(type) {
	case *syntax.BinaryExpr:
		if slices.Contains(paired, e.Op) {
			return r.operator(e.Op.String(), e.OpPos, e.X, e.Y)
		}
		if e.Op == syntax.PLUS || e.Op == syntax.PERCENT || e.Op == syntax.PIPE || e.Op == syntax.LTLT {
			return r.operator("made", e.OpPos, e)
		}
	case *syntax.CallExpr:
		if id, ok := e.Fn.(*syntax.Ident); ok && r.functions[id.Name] != nil {
			return e
		}
		if method, ok := e.Fn.(*syntax.DotExpr); ok {
			switch method.Name.Name {
			case "get", "setdefault", "pop", "strip", "lstrip", "rstrip", "startswith", "endswith": // which make nothing
				return e
			case "join", "replace", "extend":
				e.Fn, e.Args = r.operator("grow", e.Lparen), append([]syntax.Expr{e.Fn}, e.Args...)
				return e
			}
		}
		return r.operator("made", e.Lparen, e)
	case *syntax.SliceExpr:
		return r.operator("made", e.Lbrack, e)
	case *syntax.DictExpr:
		return r.operator("made", e.Lbrace, e)
	}
	return e
}
