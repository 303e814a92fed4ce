package app

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/project"
)

// Conn is a project's connection, with no password in it.
type Conn struct {
	Name     string `json:"name"`
	Kind     string `json:"kind"`
	Location string `json:"location"`
	// Status and Detail are set by a test.
	Status string `json:"status,omitempty"`
	Detail string `json:"detail,omitempty"`
}

// Conns lists the named connections, or all that the environment has, and tries each if test is set.
func (a *App) Conns(ctx context.Context, names []string, test bool) ([]Conn, error) {
	config, err := project.LoadConfig(a.Dir, a.projectOptions())
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		names = config.ConnectionNames()
	}
	set := a.connections(config.Connection)
	conns, errs := make([]Conn, len(names)), make([]error, len(names))
	var tests sync.WaitGroup
	for i, name := range names {
		c, err := config.Connection(diag.Text{Value: name})
		conns[i] = Conn{Name: name, Kind: string(c.Kind), Location: diag.Redact(cmp.Or(c.URL, c.Path))}
		if err != nil && !test {
			conns[i].Detail = diag.Redact(err.Error())
		}
		if test {
			tests.Go(func() {
				conns[i].Status = "ok"
				if conns[i].Detail, errs[i] = try(ctx, set, name); errs[i] != nil {
					conns[i].Status = "failed"
				}
			})
		}
	}
	tests.Wait()
	return conns, errors.Join(errs...)
}

// try reaches a connection, and says what it found.
func try(ctx context.Context, set *connection.Set, name string) (string, error) {
	c, err := set.Open(ctx, diag.Text{Value: name}, false)
	if err == nil && c.DB != nil {
		return c.DB.Dialect().Product + " " + c.About.Version, nil
	} else if err == nil {
		_, err = c.Tables(ctx)
	}
	if settings, _ := set.Find(diag.Text{Value: name}); err != nil && settings.Path != "" && absent(settings.Path) {
		return "does not exist yet", nil
	}
	return "", err
}

// Table is a line of a list of tables.
type Table struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
	Kind   string `json:"kind"`
}

// Tables lists the tables of a connection or other location.
func (a *App) Tables(ctx context.Context, location string) ([]Table, error) {
	c, err := a.openLocation(ctx, location, nil, false)
	if err != nil {
		return nil, err
	}
	entries, err := c.Tables(ctx)
	tables := []Table{}
	for _, e := range entries {
		t := Table{Schema: e.Name.Schema, Name: e.Name.Name, Kind: "table"}
		switch {
		case c.DB == nil:
			t.Kind = "file"
		case c.DB.Dialect().SchemaIsDatabase && c.About.Schema != "" && t.Schema != c.About.Schema:
			continue
		case e.View:
			t.Kind = "view"
		case e.Partition:
			t.Kind = "partition"
		}
		tables = append(tables, t)
	}
	return tables, err
}
