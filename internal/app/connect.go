package app

import (
	"cmp"
	"context"
	"io"
	"maps"
	"os"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/jsonfile"
	"millrace/internal/connector/file/parquet"
	"millrace/internal/connector/file/s3"
	"millrace/internal/connector/file/xlsx"
	"millrace/internal/connector/mysql"
	"millrace/internal/connector/postgres"
	"millrace/internal/connector/sqlite"
	"millrace/internal/diag"
	"millrace/internal/project"
)

// connect is the one place that knows every driver.
func (a *App) connect(ctx context.Context, c project.Connection, write bool) (connector.Connector, error) {
	cfg := connector.Config{Name: c.Name, URL: cmp.Or(c.URL, c.Path), Schema: c.Schema, Write: write, Notify: a.notify, Options: connection.ConnectorOptions(c.FileOptions)}
	switch c.Kind {
	case project.Postgres:
		return postgres.Open(ctx, cfg)
	case project.MySQL:
		return mysql.Open(ctx, cfg)
	case project.SQLite:
		return sqlite.Open(ctx, cfg)
	case project.DuckDB:
		return duckdb.Open(ctx, a.engine, cfg)
	case project.File, project.S3, project.Stdio:
		if c.Format != "" {
			cfg.Options["format"] = c.Format
		}
		formats := []file.Format{parquet.New(a.engine), jsonfile.Lines(), jsonfile.Array(), xlsx.New()}
		switch c.Kind {
		case project.S3:
			return s3.Open(ctx, cfg, formats...)
		case project.Stdio:
			return file.OpenStreams(cfg, os.Stdin, cmp.Or[io.Writer](a.Stdout, os.Stdout), formats...)
		}
		return file.Open(cfg, formats...)
	}
	return nil, diag.Usagef(c.Pos, "Millrace has no connector for %s", c.Kind)
}

// locate reads a location from the command line. A project's connection wins over a path; any other is called name.
func (a *App) locate(config *project.Config, typed, name string) (project.Connection, error) {
	if config.HasConnection(typed) {
		return config.Connection(diag.Text{Value: typed})
	}
	at, err := project.ParseLocation(typed, config.Dir)
	for config.HasConnection(name) {
		name += "_"
	}
	return project.Connection{Name: name, Location: at}, err
}

// only gives a set of just these connections.
func (a *App) only(all ...project.Connection) *connection.Set {
	return a.connections(func(name diag.Text) (project.Connection, error) {
		for _, c := range all {
			if c.Name == name.Value {
				return c, nil
			}
		}
		return project.Connection{}, diag.Usagef(name.Pos, "no connection %q", name.Value)
	})
}

// openLocation opens a location from the command line.
func (a *App) openLocation(ctx context.Context, typed string, options map[string]string, write bool) (*connection.Connection, error) {
	config, err := a.config()
	if err != nil {
		return nil, err
	}
	c, err := a.locate(config, typed, diag.Redact(typed))
	if err != nil {
		return nil, err
	}
	addOptions(&c, options)
	opened, err := a.only(c).Open(ctx, diag.Text{Value: c.Name}, write)
	if err == nil && c.Kind == project.File && absent(c.Path) {
		_, err = opened.Tables(ctx)
	}
	return opened, misspelt(config, typed, c, err)
}

func addOptions(c *project.Connection, options map[string]string) {
	merged := map[string]string{}
	maps.Copy(merged, c.FileOptions)
	maps.Copy(merged, options)
	c.FileOptions = merged
}

// misspelt explains the failure of what was taken for a path, if it is nearly the name of a connection.
func misspelt(config *project.Config, typed string, c project.Connection, err error) error {
	if err == nil || c.Kind != project.File || config.HasConnection(typed) || diag.Nearest(typed, config.ConnectionNames()) == "" {
		return err
	}
	return diag.Usagef(diag.Pos{}, "no connection or file %q", typed).Suggest(typed, config.ConnectionNames())
}
