package structure

import (
	"context"
	"errors"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// objects finds the types, collations, extensions and sequences that the tables need and the target lacks.
type objects struct {
	*Copy
	ctx context.Context
	err error
	// theirs holds the source's definitions by their names and their members', and ours the target's. Both are read when first needed.
	theirs, ours map[table.Name]*table.Definition
	extensions   map[string]string // the target's, with their schemas
	sequences    map[table.Name]*table.Sequence
	schemas      []string
	made         map[any]bool
	statements   []compile.Statement
}

func (o *objects) read(from any) map[table.Name]*table.Definition {
	all, err := from.(connector.Extensible).Definitions(o.ctx)
	o.err, o.extensions = errors.Join(o.err, err), map[string]string{}
	byName := map[table.Name]*table.Definition{}
	for i, d := range all {
		if d.Kind == "extension" {
			o.extensions[d.Name.Name] = d.Name.Schema
		} else {
			byName[d.Name] = &all[i]
		}
		for _, member := range d.Members {
			byName[table.Name{Schema: d.Name.Schema, Name: member}] = &all[i]
		}
	}
	return byName
}

// localize gives the source's SQL with the target's names for the objects in it, and sees to it that those will exist.
// It also gives the name of one that it cannot bring.
func (o *objects) localize(sql string) (local, unknown string) {
	if _, ok := o.To.Connector.(connector.Extensible); !ok || !strings.Contains(sql, ".") {
		return sql, ""
	}
	tokens := o.d.Tokens(sql)
	for i, token := range tokens {
		switch {
		case token == "" || i+2 >= len(tokens):
		case token[0] == '\'' && i+3 < len(tokens) && tokens[i+3] == "regclass":
			if parts := o.d.Tokens(dialect.Unquote(token)); len(parts) == 3 {
				if s := o.free(table.Name{Schema: dialect.Unquote(parts[0]), Name: dialect.Unquote(parts[2])}); s != nil {
					tokens[i] = o.d.Literal(o.d.Table(o.sequence(s, o.Place(s.Name))))
				}
			}
		case tokens[i+1] == "." && !integer.MatchString(token) && token != ")":
			name := table.Name{Schema: dialect.Unquote(token), Name: dialect.Unquote(tokens[i+2])}
			if schema, ok := o.need(name); ok {
				tokens[i] = o.d.Quote(schema)
			} else {
				unknown = name.String()
			}
		}
	}
	return strings.Join(tokens, ""), unknown
}

// free finds a sequence of the source that belongs to no one table.
func (o *objects) free(name table.Name) *table.Sequence {
	if o.sequences == nil {
		o.sequences = map[table.Name]*table.Sequence{}
		for _, s := range o.source.Sequences {
			o.sequences[s.Name] = s
		}
	}
	return o.sequences[name]
}

// first reports whether an object has not been seen before.
func (o *objects) first(object any) bool {
	if o.made == nil {
		o.made = map[any]bool{}
	}
	seen := o.made[object]
	o.made[object] = true
	return !seen
}

// need gives the target's schema for one of the source's definitions.
func (o *objects) need(name table.Name) (string, bool) {
	if o.theirs == nil {
		o.theirs = o.read(o.From.Connector)
		o.ours = o.read(o.To.Connector)
	}
	d := o.theirs[name]
	if d == nil {
		return "", false
	}
	local := o.Place(d.Name)
	switch schema, installed := o.extensions[d.Name.Name]; {
	case d.Kind == "extension" && installed:
		return schema, true
	case d.Kind == "extension":
		if o.first(d) {
			o.make("extension "+local.Name, local.Schema, "create extension if not exists "+o.d.Quote(local.Name)+" schema "+o.d.Quote(local.Schema)+" cascade")
		}
	case len(d.SQL) == 0:
		return name.Schema, o.ours[name] != nil
	case o.ours[local] == nil && o.first(d):
		for i, sql := range d.SQL {
			sql, _ = o.localize(sql) // which puts first what it needs
			o.make(map[bool]string{true: "a rule of "}[i > 0]+d.Kind+" "+name.String(), local.Schema, sql)
		}
	}
	return local.Schema, true
}

// sequence sees to it that a sequence exists before any table is made.
func (o *objects) sequence(s *table.Sequence, name table.Name) table.Name {
	if _, exists := o.target.Names[name]; o.first(name) && !exists {
		o.make("sequence "+name.String(), name.Schema, "create sequence if not exists "+o.d.Table(name)+o.sequenceOptions(s, true))
	}
	return name
}

func (o *objects) make(what, schema, sql string) {
	if !slices.Contains(o.schemas, schema) {
		o.schemas = append(o.schemas, schema)
	}
	o.statements = append(o.statements, compile.Statement{SQL: sql, Omission: table.Omission{What: what}})
}

// prepare adds the job that makes the objects, before all others.
func (o *objects) prepare() error {
	makes := slices.ContainsFunc(o.Tables, func(t *Table) bool { return !t.exists })
	for _, s := range o.freeSequences() {
		if o.hasSequences() {
			o.sequence(s, o.Place(s.Name))
		} else if !o.made[s] && makes {
			o.statements = append(o.statements, compile.Statement{Omission: table.Omission{What: "sequence " + s.Name.String(), Reason: o.d.Product + " has no sequences"}})
		}
	}
	if len(o.statements) == 0 || o.err != nil {
		return o.err
	}
	var schemas []compile.Statement
	for _, schema := range o.schemas {
		if exists, err := o.To.HasSchema(o.ctx, schema); err != nil {
			return err
		} else if !exists {
			schemas = append(schemas, compile.Statement{SQL: "create schema if not exists " + o.d.Quote(schema)})
		}
	}
	others := o.scenario.Run
	name := o.add(procedure("prepare tables", o.task("create schemas", true, schemas), o.task("create", true, o.statements)), true)
	for _, other := range others {
		job := o.scenario.Job(other)
		job.After = append(job.After, name)
	}
	return nil
}
