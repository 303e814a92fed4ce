package connection

import (
	"context"
	"errors"
	"fmt"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Find describes a table that a user named at pos. If there is none, the error wraps connector.ErrNotFound and offers the nearest.
func (c *Connection) Find(ctx context.Context, name table.Name, options map[string]string, pos diag.Pos) (*table.Table, error) {
	from, err := c.With(options)
	if err != nil {
		return nil, err
	}
	if t := c.Known[c.Full(name)]; t != nil {
		return t, nil
	}
	t, err := from.Describe(ctx, name)
	if !errors.Is(err, connector.ErrNotFound) {
		return t, err
	}
	fault := diag.Usagef(pos, "%w: %s in %s", connector.ErrNotFound, name, c.Name)
	if c.Files != nil {
		// A file that has not arrived is a failure of the work, not of the project.
		fault = diag.Failf(pos, "%w", err)
	}
	entries, _ := c.Tables(ctx)
	var names []string
	for _, e := range entries {
		names = append(names, c.Short(e.Name).String())
	}
	return nil, fault.Suggest(name.String(), names)
}

// Short leaves the default schema out of a name.
func (c *Connection) Short(name table.Name) table.Name {
	if name.Schema == c.About.Schema {
		name.Schema = ""
	}
	return name
}

// Full puts the default schema into a name that has none.
func (c *Connection) Full(name table.Name) table.Name {
	if name.Schema == "" {
		name.Schema = c.About.Schema
	}
	return name
}

// Scratch gives the schema of work tables.
func (c *Connection) Scratch() string {
	if c.WorkSchema != "" && c.About.Schema != "" {
		return c.WorkSchema
	}
	return c.About.Schema
}

// HasSchema reports whether a schema exists. The empty name always does.
func (c *Connection) HasSchema(ctx context.Context, schema string) (bool, error) {
	if c.DB == nil || schema == "" || c.DB.Dialect().FindSchema == "" {
		return true, nil
	}
	d := c.DB.Dialect()
	found, err := c.Strings(ctx, fmt.Sprintf(d.FindSchema, d.Literal(schema)))
	return len(found) > 0, err
}

// Strings runs a small query on a database, and gives the text of its first column.
func (c *Connection) Strings(ctx context.Context, sql string) (values []string, err error) {
	snapshot, err := c.DB.Snapshot(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	rows, err := snapshot.Read(ctx, connector.Query{SQL: sql})
	if err != nil {
		return nil, err
	}
	err = rows.Each(ctx, func(b batch.Batch) error {
		format := batch.Format(b.Column(0), rows.Columns[0].Type)
		for row := range int(b.NumRows()) {
			values = append(values, string(format(nil, row)))
		}
		return nil
	})
	return values, err
}

// Begin starts a session on a database.
func (c *Connection) Begin(ctx context.Context) (connector.SQLSession, error) {
	db, err := c.Database(diag.Pos{})
	if err != nil {
		return nil, err
	}
	session, err := db.Begin(ctx)
	if err != nil {
		return nil, err
	}
	return session.(connector.SQLSession), nil
}
