package transform

import (
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"millrace/internal/table"
)

// analysis runs a script's function for all rows at once, on values that are SQL.
// What it cannot follow gives an unknown value, and may fail for every row that reaches it.
type analysis struct {
	*script
	inputs []table.Column
	locals map[*resolve.Binding]value
	calls  []*syntax.DefStmt
	// path says which rows are here, and sound that they have not failed on the way.
	path, sound *condition
	fails       *condition
	doubted     string // why every row may fail
	at          syntax.Position
	fuel        int
}

const (
	analysisFuel = 5000 // statements and expressions
	solverFuel   = 40   // guesses for one question
)

func (s *script) infer(inputs []table.Column) claims {
	a := &analysis{script: s, inputs: inputs, path: always, sound: always, fails: never, fuel: analysisFuel}
	result := a.call(s.functions[entry], []value{{kind: rowKind, none: never}})
	found := claims{fails: a.fails.text(), exprs: map[string]string{}}
	if a.fails == always {
		found.doubt = a.doubted + "; say which rows do with can_fail or fails_when in its contract"
	}
	for name, field := range result.fields {
		found.exprs[name] = field.sql
	}
	if result.kind == dictKind && !result.several {
		found.keeps = not(result.none).text()
	}
	return found
}

func (a *analysis) possible(c *condition) bool {
	fuel := solverFuel
	return and(c, a.path, a.sound).possible(&fuel)
}

// settle gives always or never where the way here decides c.
func (a *analysis) settle(c *condition) *condition {
	switch {
	case c == always || c == never:
	case !a.possible(c):
		return never
	case !a.possible(not(c)):
		return always
	}
	return c
}

// mayFail notes that rows which meet c may fail here.
func (a *analysis) mayFail(c *condition) {
	if a.fails != always && c != never && a.possible(c) {
		a.fails = or(a.fails, and(a.path, c)).widened()
		a.doubted = fmt.Sprintf("line %d of %s may fail on any row, as far as can be proved", a.at.Line, a.at.Filename())
	}
}

// fail notes that rows which meet c do fail here.
func (a *analysis) fail(c *condition) {
	if c = a.settle(c); c != never {
		a.mayFail(c)
		a.sound = and(a.sound, not(and(a.path, c)))
	}
}

func (a *analysis) doubt() value {
	a.mayFail(always)
	return unknown()
}

// present gives an operand, for an operation that fails on None.
func (a *analysis) present(v value) value {
	a.fail(v.none)
	v.none = never
	return v
}

// branch follows the rows that meet c one way, and the others another. What they give and assign is merged.
func (a *analysis) branch(c *condition, then, otherwise func() value) value {
	switch c = a.settle(c); c {
	case always:
		return then()
	case never:
		return otherwise()
	}
	path, before := a.path, a.locals
	a.path, a.locals = and(path, c), maps.Clone(before)
	x := then()
	assigned := a.locals
	a.path, a.locals = and(path, not(c)), before
	y := otherwise()
	a.path = path
	for name, v := range a.locals {
		if other, ok := assigned[name]; !ok {
			delete(a.locals, name)
		} else if other.version != v.version {
			a.assign(name.First, merge(c, other, v))
		}
	}
	return merge(c, x, y)
}

func (a *analysis) call(def *syntax.DefStmt, args []value) value {
	params := parameters(def)
	if params == nil || len(params) != len(args) || slices.Contains(a.calls, def) {
		return a.doubt()
	}
	outer := a.locals
	a.locals, a.calls = map[*resolve.Binding]value{}, append(a.calls, def)
	for i, param := range params {
		a.assign(param, args[i])
	}
	result := a.run(slices.Concat(def.Body, []syntax.Stmt{&syntax.ReturnStmt{Return: def.Def}}))
	a.locals, a.calls = outer, a.calls[:len(a.calls)-1]
	return result
}

func returns(stmt syntax.Stmt) (found bool) {
	syntax.Walk(stmt, func(n syntax.Node) bool {
		_, isReturn := n.(*syntax.ReturnStmt)
		found = found || isReturn
		return !found
	})
	return found
}

// run gives what some statements return.
func (a *analysis) run(stmts []syntax.Stmt) value {
	for i, stmt := range stmts {
		a.at, _ = stmt.Span()
		if a.fuel--; a.fuel < 0 {
			clear(a.locals)
			return a.doubt()
		}
		switch s := stmt.(type) {
		case *syntax.ReturnStmt:
			return a.returned(s)
		case *syntax.IfStmt:
			var rest []syntax.Stmt
			if returns(s) {
				rest = stmts[i+1:]
			}
			result := a.branch(a.eval(s.Cond).truth(),
				func() value { return a.run(slices.Concat(s.True, rest)) },
				func() value { return a.run(slices.Concat(s.False, rest)) })
			if returns(s) {
				return result
			}
		case *syntax.AssignStmt:
			a.assignment(s)
		case *syntax.ExprStmt:
			a.eval(s.X)
		case *syntax.BranchStmt: // pass, since loops are not entered
		default:
			if a.skip(s); returns(s) {
				return unknown()
			}
		}
	}
	return noneValue
}

// skip passes over syntax that is not followed, and forgets the variables that it may change.
func (a *analysis) skip(node syntax.Node) value {
	var forget func(all bool) func(syntax.Node) bool
	forget = func(all bool) func(syntax.Node) bool {
		return func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.AssignStmt:
				syntax.Walk(n.LHS, forget(true))
			case *syntax.ForStmt:
				syntax.Walk(n.Vars, forget(true))
			case *syntax.DefStmt:
				syntax.Walk(n.Name, forget(true))
			case *syntax.Ident:
				if name, ok := n.Binding.(*resolve.Binding); ok && (all || a.locals[name].isMutable()) {
					delete(a.locals, name)
				}
			}
			return true
		}
	}
	syntax.Walk(node, forget(false))
	return a.doubt()
}

func (a *analysis) assign(id *syntax.Ident, v value) {
	name := id.Binding.(*resolve.Binding)
	if name.Scope != resolve.Local && v.isMutable() { // a closure could change it
		v = unknown()
	}
	v.version = new(int)
	a.locals[name] = v
}

func (a *analysis) assignment(s *syntax.AssignStmt) {
	switch target := s.LHS.(type) {
	case *syntax.Ident:
		if s.Op == syntax.EQ {
			a.assign(target, a.eval(s.RHS))
		} else if old := a.eval(target); old.isScalar() {
			a.assign(target, a.operate(s.Op-syntax.PLUS_EQ+syntax.PLUS, old, a.eval(s.RHS)))
		} else {
			a.skip(s)
		}
		return
	case *syntax.IndexExpr:
		id, isName := target.X.(*syntax.Ident)
		if key, isKey := stringLiteral(target.Y); isName && isKey && s.Op == syntax.EQ {
			v := a.eval(s.RHS)
			if dict := a.look(id); dict.kind == dictKind {
				dict = a.present(dict)
				dict.fields = maps.Clone(dict.fields)
				dict.fields[key] = inner(v)
				a.assign(id, dict)
				return
			}
		}
	}
	a.skip(s)
}

// inner is a value as a dict or list holds it. What is inside could be changed by another name, so it is not followed.
func inner(v value) value {
	if v.isMutable() {
		return unknown()
	}
	return v
}

func (a *analysis) returned(s *syntax.ReturnStmt) value {
	v := noneValue
	if s.Result != nil {
		v = a.look(s.Result)
	}
	if len(a.calls) > 1 {
		return v
	}
	switch {
	case v.kind == noneKind && a.code.Active:
		return v
	case v.kind == dictKind && a.code.Active:
		return a.branch(v.none, func() value { return noneValue }, func() value { return a.stored(v) })
	case v.kind == dictKind:
		return a.stored(v)
	case v.kind == noneKind:
		a.fail(always)
		return a.stored(value{kind: dictKind, none: never})
	}
	if _, isList := s.Result.(*syntax.ListExpr); !isList || v.kind != listKind || !a.code.Active {
		return a.doubt()
	}
	result := noneValue
	for i, item := range v.items {
		if item.kind != dictKind {
			return a.doubt()
		}
		if item = a.stored(item); i > 0 {
			item = merge(unsaid(), item, result)
			item.several = true
		}
		result = item
	}
	return result
}

// stored gives a dict as a row of outputs.
func (a *analysis) stored(dict value) value {
	dict = a.present(dict)
	result := value{kind: dictKind, none: never, fields: map[string]value{}}
	for _, out := range a.code.Outputs {
		if result.fields[out.Name] = noneValue; dict.fields[out.Name].none != nil {
			result.fields[out.Name] = a.fit(dict.fields[out.Name], out)
		}
	}
	for name := range dict.fields {
		if _, ok := result.fields[name]; !ok {
			a.fail(always)
		}
	}
	return result
}
