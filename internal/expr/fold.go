package expr

import (
	"context"
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// Fold computes the parts of expressions that read no column, so that every database gets DuckDB's own value
// for them, and all of them one reading of the clock. A part that fails is left for the rows that reach it.
func (t *Typer) Fold(ctx context.Context, slots []**Expr) error {
	var list []string
	places := map[*Expr]int{}
	for _, slot := range slots {
		(*slot).Replace(func(e *Expr) *Expr {
			if !foldable(e) {
				return nil
			}
			places[e] = len(list)
			list = append(list, "cast(try("+e.SQL(byID)+") as varchar)")
			return e
		})
	}
	if len(list) == 0 {
		return nil
	}
	rows, err := t.engine.Strings(ctx, "select "+strings.Join(list, ", "))
	if err != nil {
		return err
	}
	for _, slot := range slots {
		*slot = (*slot).Replace(func(e *Expr) *Expr {
			i, ok := places[e]
			if !ok {
				return nil
			}
			if rows[0][i] == nil {
				return e
			}
			return &Expr{Op: Constant, Text: *rows[0][i], Type: e.Type}
		})
	}
	return nil
}

func foldable(e *Expr) bool {
	if e.IsLiteral() || slices.Contains([]table.Kind{"", table.Nested, table.Other, table.JSON, table.Numeric}, e.Type.Kind) {
		return false
	}
	return !e.Volatile() && !e.Collated() && standalone(e) && !e.Has(func(part *Expr) bool {
		// What is computed from a secret could not be hidden in the log.
		secret := part.IsLiteral() && diag.Redact(part.Text) != part.Text && e.Op != Cast
		return secret || part.Op == Column || part.IsAggregate() || part.IsWindow() || part.Op == Call && part.Text == "fail"
	})
}

// Holds computes a condition that reads no column. NULL is false.
func (t *Typer) Holds(ctx context.Context, condition diag.Text) (bool, error) {
	e, err := t.Condition(ctx, condition, nil)
	if err != nil {
		return false, err
	}
	if e, err = t.Bind(ctx, e); err != nil {
		return false, err
	}
	rows, err := t.engine.Strings(ctx, "select cast(("+e.SQL(byID)+") as varchar)")
	if err != nil {
		return false, diag.Failf(condition.Pos, "%w", err)
	}
	return rows[0][0] != nil && *rows[0][0] == "true", nil
}

// Condition reads and types an expression that must be true or false. A nil scope has no columns.
func (t *Typer) Condition(ctx context.Context, text diag.Text, scope Scope) (*Expr, error) {
	if scope == nil {
		scope = noColumns{}
	}
	e, err := t.Parse(ctx, text, scope)
	switch {
	case err != nil:
		return nil, err
	case e.Op == Variable || e.Op == Null:
		e.Type = table.Of(table.Bool)
	case e.Type.Kind != table.Bool:
		return nil, diag.Usagef(text.Pos, "a condition must be true or false, but this is %s", e.Type).Hintf("compare it with something")
	}
	return e, nil
}

type noColumns struct{}

func (noColumns) Resolve(path []string, pos diag.Pos) (*Expr, int, error) {
	return nil, 0, diag.Usagef(pos, "there are no columns here, so %q means nothing", path[0]).
		Hintf("write a variable as :%s, and text in single quotes", path[0])
}
