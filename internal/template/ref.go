package template

import (
	"errors"
	"slices"
	"unicode/utf8"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// This file joins the language to what lies outside it: ref, variables and the source row.

// lookUp gives a #name: a column of the source row if the stage has one, else a variable.
func (m *machine) lookUp(n *node, name string) (value any, declared bool) {
	if m.preview != nil {
		if _, declared := m.env.Variable(name); declared {
			m.wait(Deferred{Source: "#" + name, Until: Step, Why: "variables belong to a run"})
		}
		// A run may declare more variables than the build knows.
		return unknown{}, true
	}
	d, declared := m.env.find(name)
	if !declared && m.stage < Execute {
		m.unbound = append(m.unbound[:min(len(m.unbound), 100)], reference{name, n.at})
	}
	return m.datum(n, d), declared
}

// find gives the value of a column, or else of a variable.
func (e Env) find(name string) (d Datum, declared bool) {
	if column := table.Match(e.Columns, name); column >= 0 {
		return e.Column(column), true
	}
	return e.Variable(name)
}

func (m *machine) datum(n *node, d Datum) any {
	if d.Null {
		return nil
	}
	if m.spend(n, len(d.Text)); !utf8.ValidString(d.Text) {
		m.fail(n, "the value %.80q is not UTF-8, so a tag cannot read it", diag.Redact(d.Text))
	}
	return marked(d.Text, data)
}

func (m *machine) callRef(n *node, args []any) any {
	m.read(n, args)
	if slices.Contains(OwnMethods(), n.name) {
		return m.ownMethod(n, args)
	}
	call, tainted := Call{Method: n.name}, false
	for _, arg := range args {
		switch arg.(type) {
		case str, char:
			text := simpleText(arg)
			if slices.ContainsFunc(text, func(c char) bool { return c.from == missing }) {
				m.fail(n, "a part of %s's argument %.80q is NULL", n.name, diag.Redact(text.String()))
			}
			tainted = tainted || text.holdsData()
		}
		call.Args = append(call.Args, m.export(arg))
	}
	m.work += 256
	answer := m.ask(n, call, n.source())
	text, isText := answer.(str)
	switch _, deferred := answer.(unknown); {
	case deferred && tainted:
		return unknown{source: n.source()}
	case !isText || !tainted:
		return answer
	case n.name == "getObjectName":
		return text.withOrigin(dataName)
	}
	return text.withOrigin(data)
}

func (m *machine) ownMethod(n *node, args []any) any {
	switch {
	case len(args) != 1:
		m.fail(n, "%s takes one argument", n.name)
	case n.name == "getColumn" && m.stage < Execute:
		m.fail(n, "only <@ @> tags and scripts can see the source row")
	case m.preview != nil && n.name == "getVar":
		m.wait(Deferred{Source: n.source(), Until: Step, Why: "variables belong to a run"})
		return unknown{source: n.source()}
	case !m.settled(args...):
		return unknown{source: n.source()}
	}
	text := m.text(n, args[0])
	if n.name == "raw" {
		return text.withOrigin(raw)
	}
	if n.name == "getVar" {
		d, declared := m.env.Variable(text.String())
		if !declared {
			m.fail(n, "no variable %q", text)
		}
		return m.datum(n, d)
	}
	i := table.Match(m.env.Columns, text.String())
	if i < 0 {
		panic(fault{m.errorf(n, "the source has no column %q", text).Hintf("this task has no source").Suggest(text.String(), m.env.Columns)})
	}
	return m.datum(n, m.env.Column(i))
}

func (m *machine) export(value any) Value {
	if !m.settled(value) {
		return Value{Kind: Unknown}
	}
	switch v := value.(type) {
	case str, char:
		return String(simpleText(v).String())
	case bool:
		return Bool(v)
	case *object:
		return Value{Kind: KindList}
	}
	if i, _, ok := integer(value); ok {
		return Int(i)
	}
	return Null()
}

// placed gives the host's error the position of a call.
func placed(n *node, err error) error {
	if e, ok := errors.AsType[*diag.Error](err); ok && e.Pos.File == "" {
		return &diag.Error{Pos: n.at.pos(), Err: e.Err, Hint: e.Hint, Usage: e.Usage}
	}
	return err
}

func (m *machine) ask(n *node, call Call, source string) any {
	if err := m.env.Host.Check(call); err != nil {
		panic(fault{placed(n, err)})
	}
	if m.preview != nil {
		stage, why := m.env.Host.When(call)
		if stage > Build {
			m.wait(Deferred{Source: source, Until: stage, Why: why})
		}
		if stage > Build || slices.ContainsFunc(call.Args, func(v Value) bool { return v.Kind == Unknown }) {
			return unknown{source: source}
		}
	}
	answer, err := m.env.Host.Answer(call)
	if err != nil {
		panic(fault{placed(n, err)})
	}
	return m.adopt(n, answer)
}

func (m *machine) adopt(n *node, v Value) any {
	items := make([]any, len(v.Items))
	for i, item := range v.Items {
		items[i] = m.adopt(n, item)
	}
	switch v.Kind {
	case KindString:
		m.spend(n, len(v.Text))
		return marked(v.Text, map[bool]origin{false: trusted, true: data}[v.Data])
	case KindInt:
		if v.Int == int64(int32(v.Int)) {
			return int32(v.Int)
		}
		return v.Int
	case KindBool:
		return v.Bool
	case KindCall:
		return m.ask(n, *v.Call, v.Call.String())
	case KindList:
		return m.newObject(n, &object{kind: listKind, items: items})
	case KindMap:
		o := m.newObject(n, &object{kind: mapKind, places: map[any]int{}})
		for pair := range slices.Chunk(items, 2) {
			m.put(n, o, pair[0], pair[1])
		}
		return o
	case KindConcat:
		if !m.settled(items...) {
			m.strain(len(items))
			return unknown{source: n.source(), parts: items}
		}
		parts := make([]str, len(items))
		for i, item := range items {
			parts[i] = m.text(n, item)
		}
		return m.join(n, parts...)
	}
	return nil
}
