package transform

import (
	"slices"

	"go.starlark.net/resolve"
	"go.starlark.net/syntax"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// rowUse is what a script does with its row.
type rowUse struct {
	fields []diag.Text
	// whole says that the row goes where it cannot be followed, so that any field may be read, at any later time.
	whole bool
}

func (s *script) findUse() rowUse {
	var use rowUse
	var follow func(def *syntax.DefStmt, param *syntax.Ident)
	followed := map[*syntax.Ident]bool{}
	follow = func(def *syntax.DefStmt, param *syntax.Ident) {
		if followed[param] {
			return
		}
		followed[param] = true
		use.whole = use.whole || param.Binding.(*resolve.Binding).Scope != resolve.Local // a closure may outlive the row
		known := map[syntax.Expr]bool{param: true}
		isRow := func(e syntax.Expr) bool {
			id, ok := e.(*syntax.Ident)
			return ok && id.Binding == param.Binding
		}
		syntax.Walk(def, func(n syntax.Node) bool {
			switch n := n.(type) {
			case *syntax.DotExpr:
				if known[n.X] = isRow(n.X); known[n.X] {
					use.fields = append(use.fields, diag.Text{Value: n.Name.Name, Pos: position(n.Name.NamePos)})
				}
			case *syntax.IndexExpr:
				if name, ok := stringLiteral(n.Y); ok && isRow(n.X) {
					known[n.X], use.fields = true, append(use.fields, diag.Text{Value: name, Pos: position(syntax.Start(n.Y))})
				}
			case *syntax.CallExpr:
				callee := s.function(n.Fn)
				for i, arg := range n.Args {
					if callee != nil && isRow(arg) && i < len(parameters(callee)) {
						known[arg] = true
						follow(callee, parameters(callee)[i])
					}
				}
			case *syntax.Ident:
				use.whole = use.whole || isRow(n) && !known[n]
			}
			return true
		})
	}
	follow(s.functions[entry], parameters(s.functions[entry])[0])
	return use
}

// function gives the script's own function that e names, or nil.
func (s *script) function(e syntax.Expr) *syntax.DefStmt {
	if id, ok := e.(*syntax.Ident); ok && id.Binding.(*resolve.Binding).Scope == resolve.Global {
		return s.functions[id.Name]
	}
	return nil
}

func stringLiteral(e syntax.Expr) (string, bool) {
	if l, ok := e.(*syntax.Literal); ok && l.Token == syntax.STRING {
		return l.Value.(string), true
	}
	return "", false
}

func (s *script) reads(offered []table.Column) ([]int, error) {
	var places []int
	for _, field := range s.use.fields {
		i, err := findInput(offered, field.Value, field.Pos)
		if err != nil {
			return nil, err
		}
		places = append(places, i)
	}
	for i, c := range offered {
		if s.use.whole && !c.Hidden {
			if _, err := findInput(offered, c.Name, s.at(entry)); err != nil {
				return nil, err
			}
			places = append(places, i)
		}
	}
	slices.Sort(places)
	return slices.Compact(places), nil
}
