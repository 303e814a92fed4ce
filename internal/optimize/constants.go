package optimize

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/expr"
	"millrace/internal/table"
)

// This file has what the rules can tell from the constants in conditions. Those are folded before the rules run,
// but a filter that moves past a derived constant comes to compare two of them.

func is(e *expr.Expr, operators ...string) bool {
	return e.Op == expr.Operator && slices.Contains(operators, e.Text)
}

func truth(value bool) *expr.Expr {
	return &expr.Expr{Op: expr.Constant, Text: strconv.FormatBool(value), Type: table.Of(table.Bool)}
}

func isTruth(e *expr.Expr, value bool) bool {
	return e.Op == expr.Constant && e.Type.Kind == table.Bool && e.Text == strconv.FormatBool(value)
}

// simplified gives a condition that keeps the same rows, or e itself. It takes NULL for false, so it never looks inside NOT.
func simplified(e *expr.Expr) *expr.Expr {
	switch {
	case e.Op == expr.Null:
		return truth(false)
	case is(e, "and", "or"):
		decisive := e.Text == "or"
		var args []*expr.Expr
		for _, arg := range e.Args {
			if arg = simplified(arg); isTruth(arg, decisive) {
				return arg
			} else if !isTruth(arg, !decisive) {
				args = append(args, arg)
			}
		}
		switch {
		case len(args) == 0:
			return truth(!decisive)
		case len(args) == 1:
			return args[0]
		case !slices.Equal(args, e.Args):
			return expr.Test(e.Text, args...)
		}
	case is(e, "is null", "is not null") && e.Args[0].IsLiteral():
		return truth((e.Args[0].Op == expr.Null) == (e.Text == "is null"))
	case is(e, "=", "<>", "<", "<=", ">", ">=", "in", "between"):
		if holds, sure := meets(e.Args[0], e); sure {
			return truth(holds)
		}
	}
	return e
}

// meets reports whether a comparison holds with value as its first argument, and whether that is sure.
func meets(value, comparison *expr.Expr) (holds, sure bool) {
	test := func(operator string, other *expr.Expr) (holds, sure bool) {
		if value.Op == expr.Null || other.Op == expr.Null {
			return false, true
		}
		sign, sure := order(value, other)
		return strings.Contains(operator, string("<=>"[sign+1])), sure
	}
	switch args := comparison.Args; comparison.Text {
	case "between":
		above, sureAbove := test(">=", args[1])
		below, sureBelow := test("<=", args[2])
		return above && below, sureAbove && sureBelow
	case "in":
		for _, arg := range args[1:] {
			equal, sure := test("=", arg)
			if !sure {
				return false, false
			}
			holds = holds || equal
		}
		return holds, true
	default:
		return test(comparison.Text, args[1])
	}
}

// order compares two constants, if they are exact numbers, texts or dates of four-digit years.
func order(a, b *expr.Expr) (sign int, sure bool) {
	if !a.IsLiteral() || !b.IsLiteral() {
		return 0, false
	}
	switch s, t := a.Type.Kind, b.Type.Kind; {
	case s.IsExact() && t.IsExact():
		x, okX := new(big.Rat).SetString(a.Text)
		if y, okY := new(big.Rat).SetString(b.Text); okX && okY {
			return x.Cmp(y), true
		}
	case s == table.Text && t == table.Text, s == table.Date && t == table.Date && plainDate(a) && plainDate(b):
		return strings.Compare(a.Text, b.Text), true
	}
	return 0, false
}

func plainDate(e *expr.Expr) bool {
	_, err := time.Parse(time.DateOnly, e.Text)
	return err == nil
}

// excludes reports whether no row can meet both conditions.
func excludes(a, b *expr.Expr) bool {
	if is(a, "is null") && a.Args[0].Bare().Op == expr.Column {
		return b.Requires(a.Args[0].Bare().ID)
	}
	if !onColumn(a) || !onColumn(b) || a.Args[0].Bare().ID != b.Args[0].Bare().ID || a.Args[0].Op != b.Args[0].Op {
		return false
	}
	if is(a, "=", "in") {
		return !slices.ContainsFunc(a.Args[1:], func(value *expr.Expr) bool {
			holds, sure := meets(value, b)
			return holds || !sure
		})
	}
	if !is(a, ">", ">=", "between") || !is(b, "<", "<=", "between") {
		return false
	}
	low, high := a.Args[1], b.Args[len(b.Args)-1]
	if low.Op == expr.Null || high.Op == expr.Null {
		return true
	}
	sign, sure := order(low, high)
	return sure && (sign > 0 || sign == 0 && (a.Text == ">" || b.Text == "<"))
}

// onColumn reports whether e compares a column with constants, and rounds neither.
func onColumn(e *expr.Expr) bool {
	return is(e, "=", "<>", "<", "<=", ">", ">=", "in", "between") && e.Args[0].Bare().Op == expr.Column &&
		!slices.ContainsFunc(e.Args[1:], func(arg *expr.Expr) bool {
			s, t := e.Args[0].Type.Kind, arg.Type.Kind
			return !arg.IsLiteral() || arg.Op != expr.Null && s != t && (!s.IsExact() || !t.IsExact())
		})
}
