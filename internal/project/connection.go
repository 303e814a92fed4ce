package project

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"millrace/internal/diag"
)

// Connection is a named location, with its variables expanded.
type Connection struct {
	Name string
	Pos  diag.Pos
	Location
	Schema, WorkSchema, Format string
	FileOptions                map[string]string
}

type connectionEntry struct {
	Name        diag.Text         `yaml:",key"`
	Description string            `yaml:"description" doc:"What the connection is for."`
	URL         diag.Text         `yaml:"url,short,required" doc:"A URL or a path; ${NAME} takes a value from the environment or .env."`
	Schema      diag.Text         `yaml:"schema" doc:"The schema of tables that name none."`
	WorkSchema  diag.Text         `yaml:"work_schema" doc:"The schema of work tables."`
	Format      string            `yaml:"format" doc:"The format of files whose names do not tell it."`
	FileOptions map[string]string `yaml:",fileoptions"`
}

func (e *connectionEntry) inherits() bool { return e.URL.Value == "inherit" }

func (e *connectionEntry) check(d *decoder, keys given) {
	if strings.Contains(e.Name.Value, ":") {
		d.errorf(e.Name.Pos, "the name of a connection cannot hold a colon")
	}
	if e.inherits() && len(keys) > 1 {
		d.errorf(e.URL.Pos, `"inherit" takes the whole connection, so it cannot have other keys`).Hintf("give the url again")
	}
	d.checkExpansion(e.Schema)
	d.checkExpansion(e.WorkSchema)
}

// ConnectionNames lists the connections that the environment can use, sorted.
func (c *Config) ConnectionNames() []string { return slices.Sorted(maps.Keys(c.connections)) }

// HasConnection reports whether any environment declares a connection.
func (c *Config) HasConnection(name string) bool { return c.declared[name] }

// Connection resolves a connection that is about to be used. Only now is it an error that the
// environment does not list it, or that one of its variables is not set.
func (c *Config) Connection(name diag.Text) (Connection, error) {
	e := c.connections[name.Value]
	switch {
	case !c.HasConnection(name.Value):
		return Connection{}, c.unknownConnection(name)
	case e == nil && c.Env == "":
		return Connection{}, diag.Usagef(name.Pos, "connection %q is declared only inside an environment", name.Value).Hintf("choose one with --env")
	case e == nil:
		return Connection{}, diag.Usagef(name.Pos, "environment %q does not list connection %q", c.Env, name.Value).
			Hintf(`in %s, give it a location there, or write "%s: inherit"`, ConfigFile, name.Value)
	}
	var faults []error
	keep := func(fault *diag.Error) {
		if fault != nil {
			faults = append(faults, fault)
		}
	}
	at, fault := c.locate(e.URL)
	keep(fault)
	schema, fault := c.expand(e.Schema, asItIs)
	keep(fault)
	workSchema, fault := c.expand(e.WorkSchema, asItIs)
	keep(fault)
	if faults != nil {
		return Connection{}, errors.Join(faults...)
	}
	return Connection{
		Name: name.Value, Pos: e.Name.Pos, Location: at,
		Schema: schema, WorkSchema: workSchema, Format: e.Format, FileOptions: maps.Clone(e.FileOptions),
	}, nil
}

func (c *Config) unknownConnection(name diag.Text) *diag.Error {
	return diag.Usagef(name.Pos, "unknown connection %q", name.Value).
		Hintf(`declare it under "connections" in %s`, ConfigFile).Suggest(name.Value, slices.Sorted(maps.Keys(c.declared)))
}

// locate expands and parses a location written in millrace.yaml.
func (c *Config) locate(text diag.Text) (Location, *diag.Error) {
	expanded, fault := c.expand(text, forURL)
	if fault != nil {
		return Location{}, fault
	}
	return parseLocation(diag.Text{Value: expanded, Pos: text.Pos}, c.Dir)
}

// checkLocation reports the faults of a location that do not depend on the value of a variable.
func (c *Config) checkLocation(d *decoder, text diag.Text) {
	if text.Value == "" {
		return
	}
	d.checkExpansion(text)
	if _, fault := c.locate(text); fault != nil && !strings.Contains(text.Value, "${") {
		d.add(fault)
	}
}
