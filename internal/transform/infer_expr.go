package transform

import (
	"math/big"
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// eval gives the value of an expression. A dict or list that gets a second name by that is no longer followed.
func (a *analysis) eval(e syntax.Expr) value {
	v := a.look(e)
	if id, ok := e.(*syntax.Ident); ok && v.isMutable() {
		v = unknown()
		a.assign(id, v)
	}
	return v
}

// look is eval for a value that is only inspected.
func (a *analysis) look(e syntax.Expr) value {
	if a.fuel--; a.fuel < 0 {
		return a.skip(e)
	}
	v := a.expression(e)
	a.at = syntax.Start(e)
	v.none = a.settle(v.none)
	return v
}

func (a *analysis) expression(e syntax.Expr) value {
	switch e := e.(type) {
	case *syntax.Literal:
		return literal(e)
	case *syntax.Ident:
		return a.variable(e)
	case *syntax.ParenExpr:
		return a.eval(e.X)
	case *syntax.CondExpr:
		return a.branch(a.look(e.Cond).truth(), func() value { return a.eval(e.True) }, func() value { return a.eval(e.False) })
	case *syntax.UnaryExpr:
		return a.unary(e.Op, a.eval(e.X))
	case *syntax.BinaryExpr:
		x := a.eval(e.X)
		left := func() value { x.none = a.settle(x.none); return x }
		right := func() value { return a.eval(e.Y) }
		switch e.Op {
		case syntax.AND:
			return a.branch(x.truth(), right, left).plain()
		case syntax.OR:
			return a.branch(x.truth(), left, right).plain()
		}
		return a.operate(e.Op, x, right())
	case *syntax.DotExpr:
		return a.attribute(a.eval(e.X), e.Name.Name)
	case *syntax.IndexExpr:
		key := a.eval(e.Y) // first, in case that changes the dict
		return a.index(a.look(e.X), key)
	case *syntax.CallExpr:
		return a.invoke(e)
	case *syntax.ListExpr:
		return value{kind: listKind, none: never, items: a.each(e.List)}
	case *syntax.TupleExpr:
		return value{kind: listKind, none: never, items: a.each(e.List)}
	case *syntax.DictExpr:
		dict := value{kind: dictKind, none: never, fields: map[string]value{}}
		for _, item := range e.List {
			key, ok := stringLiteral(item.(*syntax.DictEntry).Key)
			if _, twice := dict.fields[key]; !ok || twice {
				return a.skip(e)
			}
			dict.fields[key] = inner(a.eval(item.(*syntax.DictEntry).Value))
		}
		return dict
	}
	return a.skip(e)
}

// plain spells a bool as AND and OR, which more databases can plan for than a CASE.
func (v value) plain() value {
	if v.kind == boolKind && v.none == never {
		return boolean(v.holds)
	}
	return v
}

func (a *analysis) each(exprs []syntax.Expr) []value {
	values := make([]value, len(exprs))
	for i, e := range exprs {
		values[i] = a.eval(e)
	}
	return values
}

func literal(l *syntax.Literal) value {
	switch x := l.Value.(type) {
	case int64:
		return constant(starlark.MakeInt64(x))
	case *big.Int:
		return constant(starlark.MakeBigInt(x))
	case float64:
		return constant(starlark.Float(x))
	}
	if l.Token == syntax.BYTES {
		return constant(starlark.Bytes(l.Value.(string)))
	}
	return constant(starlark.String(l.Value.(string)))
}

func (a *analysis) variable(id *syntax.Ident) value {
	name := id.Binding.(*resolve.Binding)
	names := map[resolve.Scope]starlark.StringDict{resolve.Global: a.globals, resolve.Predeclared: a.library, resolve.Universal: starlark.Universe}
	if x := names[name.Scope][id.Name]; x != nil {
		return constant(x)
	}
	if v, ok := a.locals[name]; ok {
		return v
	}
	return a.doubt()
}

// computed is the result of an operation on constants.
func (a *analysis) computed(x starlark.Value, err error) value {
	if err != nil || x == nil {
		return a.doubt()
	}
	return constant(x)
}

func (a *analysis) attribute(v value, name string) value {
	if owner, ok := v.constant.(starlark.HasAttrs); ok {
		return a.computed(owner.Attr(name))
	}
	switch {
	case v.kind == rowKind:
		a.present(v)
		return a.field(name)
	case v.kind == timeKind && slices.Contains([]string{"year", "month", "day", "hour", "minute"}, name):
		v = a.present(v)
		return value{kind: intKind, none: never, sql: spell("%s(%s)", name, v.sql), held: table.Of(table.Int64),
			low: decimal{small: -6_000_000}, high: decimal{small: 6_000_000}}
	}
	return a.doubt()
}

func (a *analysis) field(name string) value {
	i := table.Match(table.Names(a.inputs), name)
	if i < 0 {
		return a.doubt()
	}
	c := a.inputs[i]
	v := value{sql: dialect.DuckDB.Quote(c.Name), none: never}
	if !c.NotNull {
		v.none = test(v.sql, "is", "null")
	}
	switch t := c.Type.Portable(); {
	case t.Kind == table.Bool:
		v.kind, v.holds = boolKind, predicate(v.sql)
	case t.Kind.IsInteger() || t.Kind == table.Decimal:
		limits := rangeOf(t)
		v.kind, v.low, v.high, v.scale, v.held = intKind, limits.low, limits.high, t.Scale, t
		if t.Scale > 0 {
			v.kind = decimalKind
		} else if t.Kind == table.Uint64 || t.Precision == table.MaxPrecision { // which may be DuckDB's hugeint
			v.held = wide(0)
			v.sql = spell("cast(%s as %s)", v.sql, v.held)
		} else if v.low.compare(decimal{}) == 0 {
			v.sql, v.held = v.as(table.Of(table.Int64)), table.Of(table.Int64)
		}
	case t.Kind == table.Float32:
		v.kind, v.sql = floatKind, spell("cast(%s as double)", v.sql)
	case t.Kind == table.Float64:
		v.kind = floatKind
	case t.Kind == table.Text:
		v.kind = textKind
	case t.Kind.IsMoment() && t.Kind != table.TimestampNS:
		// Only an infinite one fails, but not every database can spell that.
		a.mayFail(and(not(v.none), or(test(v.sql, "<", spell("cast('1000-01-01' as %s)", t.Kind)), test(v.sql, ">", spell("cast('9999-12-31' as %s)", t.Kind)))))
		v.kind, v.held = timeKind, table.Of(t.Kind)
	case t.Kind == table.Numeric || t.Kind == table.TimestampNS:
		a.mayFail(not(v.none))
		v.sql = ""
	case t.Kind == table.Bytes:
		v.sql = ""
	default:
		v.kind, v.sql = textKind, ""
	}
	return v
}

func (a *analysis) index(v, key value) value {
	name, named := key.constant.(starlark.String)
	switch field, ok := v.fields[string(name)]; {
	case v.kind == rowKind && named:
		return a.attribute(v, string(name))
	case v.kind == dictKind && named && ok:
		a.present(v)
		return field
	}
	if dict, ok := v.constant.(*starlark.Dict); ok {
		if found, missing, ok := a.lookUp(dict, key, noneValue); ok {
			a.fail(missing)
			return found
		}
	}
	return a.doubt()
}

const largestTable = 100

// lookUp finds a key in a constant dict of strings and ints.
func (a *analysis) lookUp(dict *starlark.Dict, key, otherwise value) (found value, missing *condition, ok bool) {
	if dict.Len() > largestTable || key.kind != textKind && key.kind != intKind {
		return value{}, nil, false
	}
	found, missing = otherwise, always
	for k, v := range dict.Entries() {
		item := constant(k)
		if item.kind != textKind && item.kind != intKind {
			return value{}, nil, false
		}
		same := equal(key, item)
		found, missing = merge(same, constant(v), found), and(missing, not(same))
	}
	return found, missing, true
}

func (a *analysis) invoke(e *syntax.CallExpr) value {
	for _, arg := range e.Args {
		if u, ok := arg.(*syntax.UnaryExpr); ok && (u.Op == syntax.STAR || u.Op == syntax.STARSTAR) {
			return a.skip(e)
		}
	}
	var callee, receiver value
	method, isMethod := e.Fn.(*syntax.DotExpr)
	if !isMethod {
		callee = a.eval(e.Fn)
	} else if receiver = a.eval(method.X); receiver.constant != nil {
		callee = a.attribute(receiver, method.Name.Name)
	}
	args, named, ok := a.arguments(e.Args)
	if !ok {
		return a.doubt()
	}
	builtin, isBuiltin := callee.constant.(*starlark.Builtin)
	switch def := a.function(e.Fn); {
	case isBuiltin && !slices.ContainsFunc(args, func(v value) bool { return v.constant == nil }):
		return a.fold(builtin, args, named)
	case len(named) > 0:
	case def != nil:
		return a.call(def, args)
	case isMethod && len(args) > 0 && method.Name.Name == "get" && len(args) <= 2:
		if dict, ok := receiver.constant.(*starlark.Dict); ok {
			if found, _, ok := a.lookUp(dict, args[0], append(args, noneValue)[1]); ok {
				return found
			}
		}
	case isMethod && receiver.kind == textKind:
		return a.textMethod(receiver, method.Name.Name, args)
	case isBuiltin && (a.library[builtin.Name()] == callee.constant || starlark.Universe[builtin.Name()] == callee.constant):
		return a.builtin(builtin.Name(), args)
	}
	return a.doubt()
}

// arguments evaluates those of a call. It is not ok if a named one is no constant.
func (a *analysis) arguments(exprs []syntax.Expr) (args []value, named []starlark.Tuple, ok bool) {
	ok = true
	for _, arg := range exprs {
		if pair, isNamed := arg.(*syntax.BinaryExpr); isNamed && pair.Op == syntax.EQ {
			v := a.eval(pair.Y)
			named, ok = append(named, starlark.Tuple{starlark.String(pair.X.(*syntax.Ident).Name), v.constant}), ok && v.constant != nil
		} else {
			args = append(args, a.eval(arg))
		}
	}
	return args, named, ok
}

// fold calls a built-in function on constants. A result that a script could change is not followed.
func (a *analysis) fold(f *starlark.Builtin, args []value, named []starlark.Tuple) value {
	var values starlark.Tuple
	for _, arg := range args {
		values = append(values, arg.constant)
	}
	thread := &starlark.Thread{}
	thread.SetLocal(patternsKey, patterns{})
	thread.SetMaxExecutionSteps(1) // a script's function, given as an argument, is not run
	if f.Name() == "print" || grownSize(f, append(values, starlark.None)) > largestCondition {
		return a.doubt()
	}
	if v := a.computed(f.CallInternal(thread, values, named)); v.isScalar() {
		return v
	}
	return unknown()
}
