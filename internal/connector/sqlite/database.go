// Package sqlite is the connector for SQLite files.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

const mainSchema = "main"

// database holds no lock between calls.
type database struct {
	config connector.Config
	// path has no symbolic links, so it identifies the file.
	path  string
	stall time.Duration
	// spare keeps a reading connection, since a new one parses the whole schema.
	spare chan *conn
}

// Open gives the database in the file cfg.URL. It also implements connector.Direct.
func Open(_ context.Context, cfg connector.Config) (connector.Database, error) {
	if cfg.Schema != "" && cfg.Schema != mainSchema {
		return nil, diag.Usagef(diag.Pos{}, "%s has the schema %q, but SQLite has no schemas", cfg.Name, cfg.Schema).
			Hintf("remove the setting")
	}
	path, err := filepath.Abs(cfg.URL)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		if !cfg.Write {
			return nil, diag.Failf(diag.Pos{}, "there is no SQLite file %s", path)
		}
		if resolved, err = filepath.EvalSymlinks(filepath.Dir(path)); err != nil {
			return nil, diag.Failf(diag.Pos{}, "cannot create %s: %w", path, err).Hintf("make its folder first")
		}
		resolved = filepath.Join(resolved, filepath.Base(path))
	}
	if err != nil {
		return nil, err
	}
	return &database{config: cfg, path: resolved, stall: defaultStall, spare: make(chan *conn, 1)}, nil
}

func (d *database) Dialect() *dialect.Dialect { return dialect.SQLite }

func (d *database) Close() error {
	d.dropSpare()
	return nil
}

func (d *database) dropSpare() {
	select {
	case c := <-d.spare:
		c.close()
	default:
	}
}

func (d *database) missing() bool {
	_, err := os.Lstat(d.path)
	return errors.Is(err, fs.ErrNotExist)
}

// cannotOpen names the file in an error of SQLite's, which does not.
func (d *database) cannotOpen(err error) error {
	if _, ok := errors.AsType[*libraryError](err); ok {
		return fmt.Errorf("cannot open %s: %w", d.path, err)
	}
	return err
}

// inspect runs work on the present state of the database.
func inspect[T any](ctx context.Context, d *database, work func(c *conn) (T, error)) (result T, err error) {
	s, err := d.snapshot(ctx)
	if err != nil {
		return result, err
	}
	defer s.Close()
	return work(s.conn)
}

func (d *database) About(ctx context.Context) (connector.About, error) {
	return inspect(ctx, d, func(c *conn) (connector.About, error) {
		encoding, err := c.query(ctx, "pragma encoding", nil)
		if err != nil {
			return connector.About{}, err
		}
		return connector.About{
			Identity: "sqlite:" + d.path, Catalog: mainSchema, Version: libraryVersion(),
			Traits: dialect.Traits{ByteOrder: encoding[0][0].String() == "UTF-8"},
		}, nil
	})
}

func (d *database) Tables(ctx context.Context) ([]connector.Entry, error) {
	return inspect(ctx, d, func(c *conn) ([]connector.Entry, error) { return c.tables(ctx) })
}

func (d *database) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	return inspect(ctx, d, func(c *conn) (*table.Table, error) { return c.describe(ctx, name) })
}

// DescribeQuery has to run a query that computes a column, since only values have types in SQLite.
func (d *database) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	return inspect(ctx, d, func(c *conn) ([]table.Column, error) { return c.describeQuery(ctx, sql, nil) })
}

func (d *database) ExecDirect(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	d.dropSpare() // even an idle connection keeps a file from leaving WAL mode
	s, err := d.begin(ctx)
	if err != nil {
		return 0, err
	}
	defer s.Close()
	s.conn.unguard()
	if err := s.conn.exec(ctx, "rollback"); err != nil {
		return 0, err
	}
	changed, err := s.script(ctx, sql, args, func(untuned func() error) error {
		step := func() error { return s.conn.tuned(ctx, untuned) }
		if held, _ := d.held(reading); held {
			return d.await(ctx, writing, reading, step)
		}
		return d.await(ctx, writing, writing, step)
	})
	if err == nil && s.conn.inTransaction() {
		return 0, errors.New("the SQL began a transaction and did not commit it")
	}
	return changed, err
}
