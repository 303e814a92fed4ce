package optimize

import (
	"fmt"
	"slices"
	"strings"

	"millrace/internal/plan"
	"millrace/internal/table"
)

// Draw gives the plan as a tree, last step first, with where each part runs.
func (p *Placement) Draw(target string) string {
	site := "embedded engine"
	if p.InTarget {
		site = target
	} else if p.Direct != nil {
		site = p.Direct.Home.Connection
	}
	var out strings.Builder
	p.draw(&out, p.Plan.Root, site, "", "")
	return out.String()
}

func (p *Placement) draw(out *strings.Builder, n *plan.Node, site, branch, indent string) {
	if i := slices.IndexFunc(p.Reads, func(r *Read) bool { return r.Staged == n.Source }); i >= 0 {
		n, site = p.Reads[i].Node, p.Reads[i].Home.Connection
	}
	if i := slices.IndexFunc(p.Transforms, func(a *Applied) bool { return a.Node == n || a.Scan != nil && a.Scan.Source == n.Source }); i >= 0 {
		a := p.Transforms[i]
		fmt.Fprintf(out, "%s%s (%s)  [Millrace]\n", branch, title(a.Node), strings.Join(table.Names(a.Node.Call.Code.Outputs), ", "))
		if site = "embedded engine"; a.Direct != nil {
			site = a.Direct.Home.Connection
		}
		p.draw(out, a.Input.Root, site, indent+"└─ ", indent+"   ")
		return
	}
	fmt.Fprintf(out, "%s%s  [%s]\n", branch, describe(n), site)
	for i, input := range n.Inputs {
		if i < len(n.Inputs)-1 {
			p.draw(out, input, site, indent+"├─ ", indent+"│  ")
		} else {
			p.draw(out, input, site, indent+"└─ ", indent+"   ")
		}
	}
}

// title is what a decision calls a node.
func title(n *plan.Node) string {
	if n.Kind == plan.Transform {
		return "transform " + n.Call.Name
	}
	return string(n.Kind)
}

func describe(n *plan.Node) string {
	names := func(columns []plan.Column) string { return strings.Join(table.Names(plan.Plain(columns)), ", ") }
	var details []string
	for i, e := range n.Exprs {
		if n.Kind == plan.Values {
			details = append(details, e.String())
		} else {
			details = append(details, n.Columns[i].Name+" = "+e.String())
		}
	}
	for _, k := range n.Order {
		details = append(details, k.Expr.String()+strings.TrimSuffix(k.Direction(), " nulls last"))
	}
	if n.Limit != nil {
		details = append(details, fmt.Sprintf("first %d rows", *n.Limit))
	}
	if len(n.By) > 0 {
		details = append(details, "by "+names(n.By))
	}
	switch n.Kind {
	case plan.Scan:
		return fmt.Sprintf("read %s (%s)", n.Source, names(n.Columns))
	case plan.Join:
		return fmt.Sprintf("%s join on %s", n.JoinType, n.Condition)
	case plan.Filter:
		return "filter " + n.Condition.String()
	}
	return strings.TrimSpace(string(n.Kind) + " " + strings.Join(details, ", "))
}
