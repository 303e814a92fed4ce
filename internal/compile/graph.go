package compile

import (
	"cmp"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/project"
)

// graph says which jobs must finish before which.
type graph struct {
	needs map[string][]string
	// writers are the other mappings that write what an input of a mapping reads.
	writers map[readKey][]*project.Mapping
}

type readKey struct {
	mapping string
	input   diag.Pos
}

// place is a table or a file, spelt so that two connections to it agree.
type place struct{ database, schema, name string }

func placeOf(connections *connection.Set, ref project.Ref) place {
	settings, err := connections.Find(ref.Connection)
	if err != nil { // the job that uses it reports that
		return place{database: "connection " + ref.Connection.Value, name: ref.Table.Value}
	}
	if connection.DialectOf(settings.Kind) == nil {
		return place{name: filepath.Join(settings.URL+settings.Path, ref.Table.Value)}
	}
	name, _ := project.ParseTableName(ref.Table.Value)
	schema := strings.ToLower(cmp.Or(name.Schema, settings.Schema))
	if schema == "public" || schema == "main" {
		schema = ""
	}
	return place{settings.URL + settings.Path, schema, strings.ToLower(name.Name)}
}

// tableWords finds the names that follow FROM, JOIN or a comma in any dialect's SQL, or that a template asks for.
var tableWords = regexp.MustCompile(`(?i)(?:\bfrom\s+|\bjoin\s+|,\s*|getObjectName\(\s*(?:"[LRA]"\s*,\s*)?)((?:(?:"[^"]+"|[\pL\d_$]+)\.)*(?:"[^"]+"|[\pL\d_$]+))`)

func newGraph(p *project.Project, connections *connection.Set) (*graph, error) {
	g := &graph{needs: map[string][]string{}, writers: map[readKey][]*project.Mapping{}}
	written := map[place][]*project.Mapping{}
	names := slices.Sorted(maps.Keys(p.Mappings))
	var targets []*project.Mapping
	for _, name := range names {
		m := p.Mappings[name]
		for _, t := range m.Targets() {
			at := placeOf(connections, t.To)
			written[at], targets = append(written[at], t), append(targets, t)
		}
		g.needs[name] = values(m.DependsOn)
	}
	for name, procedure := range p.Procedures {
		g.needs[name] = values(procedure.DependsOn)
	}
	link := func(name string, in *project.Input, writers []*project.Mapping, guessed bool) {
		for _, w := range writers {
			if w.Name != name && (!guessed || !slices.Contains(g.closure(w.Name), name)) {
				g.needs[name] = append(g.needs[name], w.Name)
				g.writers[readKey{name, in.Pos}] = append(g.writers[readKey{name, in.Pos}], w)
			}
		}
	}
	type query struct {
		mapping string
		input   *project.Input
	}
	var queries []query
	for _, name := range names {
		eachInput(p, &p.Mappings[name].From, withReferences(p.Mappings[name]), map[string]bool{}, func(in *project.Input) {
			if in.Table == nil {
				queries = append(queries, query{name, in})
				return
			}
			at := placeOf(connections, *in.Table)
			link(name, in, written[at], false)
			if at.database == "" && strings.ContainsAny(in.Table.Table.Value, "*?[") {
				for _, other := range targets {
					if matched, _ := filepath.Match(at.name, placeOf(connections, other.To).name); matched {
						link(name, in, []*project.Mapping{other}, false)
					}
				}
			}
		})
	}
	if err := g.refuseCycles(p); err != nil {
		return nil, err
	}
	// A word in a query only looks like a table, so it is never allowed to make a cycle.
	for _, q := range queries {
		for _, match := range tableWords.FindAllStringSubmatch(q.input.SQL.Value, -1) {
			link(q.mapping, q.input, written[placeOf(connections, project.Ref{Connection: q.input.Connection, Table: diag.Text{Value: match[1]}})], true)
		}
	}
	return g, nil
}

func values(texts []diag.Text) []string {
	var all []string
	for _, t := range texts {
		all = append(all, t.Value)
	}
	return all
}

// withReferences gives a mapping's steps, and one more for each table that its checks read.
func withReferences(m *project.Mapping) []project.Step {
	steps := slices.Clip(m.Steps)
	for _, t := range m.Targets() {
		for _, check := range t.Checks {
			if r := check.References; r != nil {
				steps = append(steps, project.Step{Lookup: &project.Lookup{With: r.Table}})
			}
		}
	}
	return steps
}

// eachInput visits the tables and queries that a mapping reads, through the mappings that it inlines.
func eachInput(p *project.Project, from *project.Input, steps []project.Step, inlined map[string]bool, visit func(*project.Input)) {
	inputs := []*project.Input{from}
	for _, s := range steps {
		if s.Join != nil {
			inputs = append(inputs, &s.Join.With)
		}
		if s.Lookup != nil {
			inputs = append(inputs, &s.Lookup.With)
		}
		for i := range s.Union {
			inputs = append(inputs, &s.Union[i])
		}
	}
	for _, in := range inputs {
		switch m := p.Mappings[in.Mapping.Value]; {
		case m != nil && !inlined[m.Name]:
			inlined[m.Name] = true
			eachInput(p, &m.From, m.Steps, inlined, visit)
		case in.From != nil:
			eachInput(p, in.From, in.Steps, inlined, visit)
		case m == nil:
			visit(in)
		}
	}
}

// writer gives a mapping that writes what an input reads, or nil.
func (g *graph) writer(mapping string, in *project.Input) *project.Mapping {
	if writers := g.writers[readKey{mapping, in.Pos}]; len(writers) > 0 {
		return writers[0]
	}
	return nil
}

// closure lists a job and all that it needs, each after what it needs itself.
func (g *graph) closure(name string) []string {
	var order []string
	seen := map[string]bool{}
	var visit func(string)
	visit = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, need := range g.needs[name] {
			visit(need)
		}
		order = append(order, name)
	}
	visit(name)
	return order
}

func (g *graph) refuseCycles(p *project.Project) error {
	done := map[string]bool{}
	var visit func(path []string, name string) error
	visit = func(path []string, name string) error {
		if i := slices.Index(path, name); i >= 0 {
			var pos diag.Pos
			if m := p.Mappings[name]; m != nil {
				pos = diag.Pos{File: m.Pos.File}
			}
			return diag.Usagef(pos, "jobs wait for each other: %s needs %s", strings.Join(path[i:], " needs "), name).
				Hintf("a mapping needs the mappings that write what it reads, and the jobs under depends_on")
		}
		if done[name] {
			return nil
		}
		for _, need := range g.needs[name] {
			if err := visit(append(path, name), need); err != nil {
				return err
			}
		}
		done[name] = true
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(g.needs)) {
		if err := visit(nil, name); err != nil {
			return err
		}
	}
	return nil
}
