package module

import (
	"errors"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/expr"
	"millrace/internal/hint"
	"millrace/internal/table"
	"millrace/internal/template"
)

// Renderer takes the templates of one step through their stages.
type Renderer struct {
	Scope *template.Scope
	Vars  expr.Values
	// unset is the fault of a variable that a template used, which has no way to report it.
	unset error
}

// NewRenderer gives a renderer with an empty scope.
func NewRenderer(vars expr.Values) *Renderer {
	return &Renderer{Scope: template.NewScope(), Vars: vars}
}

// Env gives what a task's templates know, apart from a source row.
func (r *Renderer) Env(h *Host) template.Env {
	return template.Env{Host: h, Variable: func(name string) (template.Datum, bool) {
		name, declared := r.Vars.Find(name)
		v := r.Vars[name]
		if r.unset = errors.Join(r.unset, v.Err); v.Text == nil {
			return template.Datum{Null: true}, declared
		}
		return template.Datum{Text: *v.Text, Number: v.Kind.IsNumber()}, true
	}}
}

// Run runs one of the first three stages.
func (r *Renderer) Run(stage template.Stage, p *template.Program, env template.Env) (*template.Program, error) {
	next, err := r.Scope.Run(stage, p, env)
	return next, r.fault(err)
}

// Preview runs the build stage as far as it can be run without a run.
func (r *Renderer) Preview(p *template.Program, h *Host) (*template.Program, error) {
	return r.Scope.Preview(p, template.Env{Host: h, Variable: func(name string) (template.Datum, bool) {
		_, declared := r.Vars.Find(name)
		return template.Datum{}, declared
	}})
}

// Start runs the build and step stages of a template that stands alone.
func (r *Renderer) Start(p *template.Program, h *Host) (*template.Program, error) {
	p, err := r.Run(template.Build, p, r.Env(h))
	if err != nil {
		return nil, err
	}
	return r.Run(template.Step, p, r.Env(h))
}

// Execute runs the last stage.
func (r *Renderer) Execute(p *template.Program, env template.Env, format template.Format) (template.Statement, error) {
	statement, err := r.Scope.Execute(p, env, format)
	return statement, r.fault(err)
}

func (r *Renderer) fault(err error) error {
	if r.unset != nil {
		err, r.unset = r.unset, nil
	}
	return err
}

// Query finishes a template after its step stage, as a query with no parameters. Bulk reads take none.
func (r *Renderer) Query(p *template.Program, h *Host, d *dialect.Dialect) (string, error) {
	p, err := r.Run(template.Task, p, r.Env(h))
	if err != nil {
		return "", err
	}
	statement, err := r.Execute(p, r.Env(h), template.Format{Rules: d.Rules, CheckHint: hint.Checker(d), Inline: func(bind template.Bind) (string, error) {
		switch arg := r.Arg(bind.Name, d); {
		case arg.Null:
			return "null", nil
		case arg.Kind == table.Text || d.Untyped == nil:
			return d.Literal(arg.Text), nil
		case arg.Kind.IsExact() || arg.Kind.IsFloat() && !strings.ContainsAny(arg.Text, "nN") || arg.Kind == table.Bool:
			return d.Enclose(arg.Text), nil
		default:
			return d.Literal(arg.Text), nil
		}
	}})
	return trimStatement(statement.SQL), err
}

// trimStatement lets a query stand inside another.
func trimStatement(sql string) string { return strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n") }

// Arg gives a variable as a statement's parameter.
func (r *Renderer) Arg(name string, d *dialect.Dialect) connector.Arg {
	name, _ = r.Vars.Find(name)
	v := r.Vars[name]
	if v.Text == nil {
		return connector.Arg{Kind: table.Text, Null: true}
	}
	arg := connector.Arg{Kind: v.Kind, Text: *v.Text}
	if arg.Kind == "" {
		if arg.Kind = table.Text; d.Untyped != nil {
			arg.Kind = d.Untyped(arg.Text)
		}
	}
	return arg
}

// InputQuery takes the query of a mapping's input through all its stages, in a scope of its own.
func InputQuery(p *template.Program, h *Host, vars expr.Values, d *dialect.Dialect) (string, error) {
	r := NewRenderer(vars)
	p, err := r.Start(p, h)
	if err != nil {
		return "", err
	}
	return r.Query(p, h, d)
}
