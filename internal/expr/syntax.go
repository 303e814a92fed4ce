package expr

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/template"
)

// An expression past these limits is refused.
const (
	maxLength = 1 << 20
	maxDepth  = 300
)

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

// node is a part of the syntax tree that DuckDB's json_serialize_sql gives.
type node struct {
	Class     string
	Type      string
	Alias     string
	Location  uint64   `json:"query_location"`
	Names     []string `json:"column_names"`
	Literal   struct{ Kind, Text string }
	Parameter string `json:"identifier"`
	Collation string

	Child, Left, Right, Input, Lower, Upper, Filter *node
	Children                                        []*node

	Function   string `json:"function_name"`
	Schema     string
	IsOperator bool `json:"is_operator"`
	Distinct   bool
	Arguments  []struct {
		Name       string
		Expression *node
	}
	OrderBys struct{ Orders []order } `json:"order_bys"`

	TypeExpr *node  `json:"type_expr"`
	TypeName string `json:"type_name"`
	Try      bool   `json:"try_cast"`

	Checks []struct {
		When *node `json:"when_expr"`
		Then *node `json:"then_expr"`
	} `json:"case_checks"`
	Else *node `json:"else_expr"`

	Partitions  []*node
	Orders      []order
	ArgOrders   []order `json:"arg_orders"`
	Start, End  string
	StartExpr   *node  `json:"start_expr"`
	EndExpr     *node  `json:"end_expr"`
	Exclude     string `json:"exclude_clause"`
	IgnoreNulls bool   `json:"ignore_nulls"`

	LHS, Expr  *node
	SyntaxType string `json:"syntax_type"`
}

type order struct {
	Type       string
	Nulls      string `json:"null_order"`
	Expression *node
}

// Every expression is parsed as a sort key, which is an expression that cannot have an alias.
const preamble = "select 1 order by "

// syntax parses an expression, which may end in a direction.
func (t *Typer) syntax(ctx context.Context, text diag.Text) (order, error) {
	if len(text.Value) > maxLength {
		return order{}, diag.Usagef(text.Pos, "an expression may have at most %d bytes", maxLength)
	}
	sql := preamble + template.ReplaceBinds(text.Value, dialect.DuckDB.Rules, func(name string, _ int) (string, bool) {
		return "$" + name, true
	})
	data, err := remember(&t.trees, sql, func() ([]byte, error) { return t.engine.Syntax(ctx, sql) })
	if err != nil {
		return order{}, t.explain(err, text, func(offset int) int {
			if offset < 0 {
				return len(text.Value)
			}
			return offset - len(preamble)
		})
	}
	var tree struct {
		Statements []struct {
			Node struct {
				Type      string
				Modifiers []struct{ Orders []order }
			}
		}
	}
	if err := json.Unmarshal(data, &tree); err != nil {
		return order{}, diag.Usagef(text.Pos, "cannot read this expression: %w", err)
	}
	if s := tree.Statements; len(s) == 1 && s[0].Node.Type == "SELECT_NODE" && len(s[0].Node.Modifiers) == 1 {
		if orders := s[0].Node.Modifiers[0].Orders; len(orders) == 1 {
			return orders[0], nil
		}
	}
	return order{}, diag.Usagef(text.Pos, "expected one expression")
}

// typeSQL spells the type of a cast.
func (n *node) typeSQL() string {
	var parts []string
	for _, child := range n.Children {
		switch {
		case child.Literal.Kind == "STRING":
			parts = append(parts, dialect.DuckDB.Literal(child.Literal.Text))
		case child.Class == "CONSTANT":
			parts = append(parts, child.Literal.Text)
		case child.Alias != "":
			parts = append(parts, dialect.DuckDB.Quote(child.Alias)+" "+child.typeSQL())
		default:
			parts = append(parts, child.typeSQL())
		}
	}
	name := strings.ToLower(n.TypeName)
	if !plainName.MatchString(strings.NewReplacer(" with time zone", "", " without time zone", "").Replace(name)) {
		name = dialect.DuckDB.Quote(name)
	}
	switch {
	case len(parts) == 0:
		return name
	case name == "list" || name == "array":
		return fmt.Sprintf("%s[%s]", parts[0], strings.Join(parts[1:], ""))
	}
	return name + "(" + strings.Join(parts, ", ") + ")"
}
