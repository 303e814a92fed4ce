package template_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/template"
)

const from = "\"shop\".\"orders\" o\n  join \"shop\".\"it's\" i"

// world is all that templates know in a test. Its ref has early(key) and late(key), which give the same
// values at the build and step stages, and a few methods with the real ones' names.
type world struct {
	facts     map[string]string
	variables map[string]template.Datum
	columns   []string
	row       []template.Datum
	format    template.Format
	building  bool
}

func newWorld(d *dialect.Dialect, variables ...string) *world {
	w := &world{facts: map[string]string{"a": "Alpha", "b": "beta", "n": "3"}, variables: map[string]template.Datum{"nothing": {Null: true}},
		format: template.Format{Rules: d.Rules, Placeholder: func(n int) string { return fmt.Sprint("$", n) }}}
	for i := 0; i < len(variables); i += 2 {
		w.variables[variables[i]] = template.Datum{Text: variables[i+1]}
	}
	return w
}

func plainWorld(variables ...string) *world {
	w := newWorld(dialect.DuckDB, variables...)
	w.format = template.Format{Plain: true}
	return w
}

func (w *world) Check(call template.Call) error {
	if arity, ok := map[string]int{"early": 1, "late": 1, "echo": 1, "getObjectName": 1, "getFrom": 0, "mixed": 0}[call.Method]; !ok || arity != len(call.Args) {
		return diag.Usagef(diag.Pos{}, "ref has no method %s", call.Method)
	}
	if call.Method == "early" && call.Args[0].Kind != template.Unknown && w.facts[call.Args[0].Text] == "" {
		return diag.Usagef(diag.Pos{}, "no key %q", call.Args[0].Text)
	}
	return nil
}

func (w *world) When(call template.Call) (template.Stage, string) {
	if call.Method == "early" || call.Method == "echo" || call.Method == "mixed" {
		return template.Build, ""
	}
	return template.Step, "the environment decides it"
}

func (w *world) Answer(call template.Call) (template.Value, error) {
	if stage, _ := w.When(call); w.building && stage > template.Build {
		return template.Value{}, errors.New("asked too early")
	}
	switch call.Method {
	case "getFrom":
		return template.String(from), nil
	case "echo":
		return template.String(call.Args[0].Text), nil
	case "mixed":
		return template.Concat(template.String("("), template.Later("late", template.String("a")), template.String(")")), nil
	case "getObjectName":
		q := w.format.Rules.NameQuotes[:min(1, len(w.format.Rules.NameQuotes))]
		return template.String(q + "s" + q + "." + q + strings.ReplaceAll(call.Args[0].Text, q, q+q) + q), nil
	}
	return template.String(w.facts[call.Args[0].Text]), nil
}

func (w *world) env(withRow bool) template.Env {
	env := template.Env{Host: w, Variable: func(name string) (template.Datum, bool) {
		d, declared := w.variables[name]
		return d, declared
	}}
	if withRow {
		env.Columns, env.Column = w.columns, func(i int) template.Datum { return w.row[i] }
	}
	return env
}

func text(source string) diag.Text {
	return diag.Text{Value: source, Pos: diag.Pos{File: "t", Line: 1, Column: 1}}
}

// build previews templates in one scope, and saves and loads them as a scenario would.
func (w *world) build(sources ...string) ([]*template.Program, error) {
	w.building = true
	defer func() { w.building = false }()
	scope, programs := template.NewScope(), make([]*template.Program, len(sources))
	for i, source := range sources {
		p, err := template.Parse(text(source))
		if err != nil {
			return nil, err
		}
		if programs[i], err = scope.Preview(p, w.env(false)); err != nil {
			return nil, err
		}
	}
	saved, err := json.Marshal(programs)
	if err != nil {
		return nil, err
	}
	programs = nil
	err = json.Unmarshal(saved, &programs)
	return programs, err
}

// start takes programs through the build and step stages, as a step does.
func (w *world) start(built []*template.Program) (scope *template.Scope, programs []*template.Program, err error) {
	scope, programs = template.NewScope(), append(programs, built...)
	for _, stage := range []template.Stage{template.Build, template.Step} {
		for i := range programs {
			if programs[i], err = scope.Run(stage, programs[i], w.env(false)); err != nil {
				return nil, nil, err
			}
		}
	}
	return scope, programs, nil
}

func (w *world) finish(scope *template.Scope, p *template.Program) (template.Statement, error) {
	p, err := scope.Run(template.Task, p, w.env(false))
	if err != nil {
		return template.Statement{}, err
	}
	return scope.Execute(p, w.env(true), w.format)
}

func (w *world) run(built []*template.Program) ([]string, error) {
	scope, programs, err := w.start(built)
	var texts []string
	for i := 0; err == nil && i < len(programs); i++ {
		var s template.Statement
		s, err = w.finish(scope, programs[i])
		texts = append(texts, s.SQL)
	}
	return texts, err
}

// render builds and runs templates, and joins their texts with |.
func (w *world) render(sources ...string) (string, error) {
	built, err := w.build(sources...)
	if err != nil {
		return "", err
	}
	texts, err := w.run(built)
	return strings.Join(texts, "|"), err
}

// expect checks a template's text or, if want begins with !, that its error holds the rest.
func (w *world) expect(t *testing.T, source, want string) {
	t.Helper()
	got, err := w.render(strings.Split(source, "§")...)
	if message, fails := strings.CutPrefix(want, "!"); fails {
		if err == nil || !strings.Contains(err.Error(), message) || !strings.HasPrefix(err.Error(), "t:") {
			t.Errorf("%s\n got %q, %v\nwant an error with a position and %q", source, got, err, message)
		}
	} else if err != nil || got != want {
		t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want)
	}
}
