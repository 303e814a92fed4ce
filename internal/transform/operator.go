package transform

import (
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
)

// binary is Starlark's own meaning of an operator, but that a decimal can be compared with any number.
func binary(op syntax.Token, x, y starlark.Value) (starlark.Value, error) {
	switch op {
	case syntax.EQL, syntax.NEQ, syntax.LT, syntax.LE, syntax.GT, syntax.GE:
		holds, err := compare(op, x, y)
		return starlark.Bool(holds), err
	case syntax.IN, syntax.NOT_IN:
		found, err := contains(y, x)
		return starlark.Bool(found == (op == syntax.IN)), err
	}
	z, err := starlark.Binary(op, x, y)
	if n, ok := z.(starlark.Int); ok {
		if _, small := n.Int64(); !small && n.BigInt().BitLen() > mostIntegerBits {
			return nil, errTooWide
		}
	}
	return z, err
}

func compare(op syntax.Token, x, y starlark.Value) (bool, error) {
	_, left := x.(decimal)
	_, right := y.(decimal)
	_, floatA := x.(starlark.Float)
	_, floatB := y.(starlark.Float)
	if left || right || !floatA && !floatB {
		a, okA := toDecimal(x)
		switch b, okB := toDecimal(y); {
		case okA && okB:
			return ordered(op, a.compare(b)), nil
		case floatA: // which is not finite, so any finite number will do
			y = starlark.Float(0)
		case floatB:
			x = starlark.Float(0)
		}
	}
	return starlark.Compare(op, x, y)
}

// ordered reports whether a comparison holds of two values whose difference has a sign.
func ordered(op syntax.Token, sign int) bool {
	switch {
	case sign < 0:
		return op == syntax.LT || op == syntax.LE || op == syntax.NEQ
	case sign > 0:
		return op == syntax.GT || op == syntax.GE || op == syntax.NEQ
	}
	return op == syntax.EQL || op == syntax.LE || op == syntax.GE
}

func contains(all, x starlark.Value) (bool, error) {
	_, isDecimal := x.(decimal)
	_, isList := all.(starlark.Indexable)
	if items, ok := all.(starlark.Iterable); ok && (isDecimal || isList && isNumber(x)) {
		for item := range starlark.Elements(items) {
			if same, err := compare(syntax.EQL, x, item); same || err != nil {
				return same, err
			}
		}
		return false, nil
	}
	found, err := starlark.Binary(syntax.IN, x, all)
	return found == starlark.True, err
}

func isNumber(x starlark.Value) bool {
	switch x.(type) {
	case starlark.Int, starlark.Float, decimal:
		return true
	}
	return false
}
