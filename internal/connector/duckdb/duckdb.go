// Package duckdb connects to DuckDB files, and to the embedded engine's own scratch database.
// Every file is attached to the one engine, so rows can pass between them without leaving it.
package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/duck"
	"millrace/internal/hint"
	"millrace/internal/table"
)

var sqlOf = dialect.DuckDB

type database struct {
	engine *duck.Engine
	file   *duck.File
	cfg    connector.Config
	close  func() error
}

// Open gives the connector for the file at cfg.URL or, if that is empty, for the engine's scratch
// database, which can always be written. It also implements connector.Direct and connector.Embedded.
func Open(_ context.Context, engine *duck.Engine, cfg connector.Config) (connector.Database, error) {
	cfg.Write = cfg.Write || cfg.URL == ""
	d := &database{engine: engine, file: engine.Open(cfg.URL, cfg.Write), cfg: cfg}
	d.close = sync.OnceValue(func() error { return d.file.Close(cfg.Write) })
	if !cfg.Write && d.file.Missing() {
		missing := diag.Failf(diag.Pos{}, "there is no DuckDB file %s", cfg.URL).Hintf("check the path")
		return nil, errors.Join(missing, d.close())
	}
	return d, nil
}

func (d *database) Close() error { return d.close() }

func (d *database) Dialect() *dialect.Dialect { return sqlOf }

func (d *database) About(context.Context) (connector.About, error) {
	return connector.About{
		Identity: "duckdb:" + d.file.Path, Catalog: d.file.Catalog, Schema: d.schema(), Version: duck.Version(), Traits: dialect.Traits{ByteOrder: true},
	}, nil
}

func (d *database) schema() string { return cmp.Or(d.cfg.Schema, "main") }

func (d *database) scratch() bool { return d.file.Path == "" }

// qualified spells a table's name so that any connection of the engine finds it.
func (d *database) qualified(name table.Name) string {
	name.Schema = cmp.Or(name.Schema, d.schema())
	return d.file.Catalog + "." + sqlOf.Table(name)
}

// link is a connection on which unqualified names are this database's.
type link struct {
	*duck.Conn
	release func()
	// noSchema says that the configured schema does not exist yet.
	noSchema bool
}

func (d *database) connect(ctx context.Context, write bool) (*link, error) {
	release, err := d.file.Hold(ctx, write, d.cfg.Notify)
	if err != nil {
		return nil, err
	}
	conn, err := d.engine.Connect()
	if err != nil {
		release()
		return nil, err
	}
	l := &link{Conn: conn, release: release}
	if d.scratch() && d.cfg.Schema == "" {
		return l, nil
	}
	_, err = l.Exec(ctx, d.use())
	if e, ok := errors.AsType[*duck.Error](err); ok && e.Kind == "Catalog" {
		l.noSchema = true
		_, err = l.Exec(ctx, "use "+d.file.Catalog)
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (d *database) use() string { return "use " + d.file.Catalog + "." + sqlOf.Quote(d.schema()) }

// aborted reports whether a failure has ended the link's transaction.
func (l *link) aborted(ctx context.Context) bool {
	_, err := l.Exec(context.WithoutCancel(ctx), "select 1")
	return err != nil
}

func (l *link) close() {
	l.Close()
	l.release()
}

func (d *database) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	return l.Describe(ctx, sql)
}

// Relation keeps the file attached until it is closed, since the name may be used at any time.
func (d *database) Relation(ctx context.Context, t *table.Table) (string, error) {
	release, err := d.file.Hold(ctx, false, d.cfg.Notify)
	if err != nil {
		return "", err
	}
	defer release()
	d.file.Pin()
	return d.qualified(t.Name), nil
}

func (d *database) ExecDirect(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	if !d.cfg.Write {
		return 0, fmt.Errorf("%s is open for reading only", d.cfg.URL)
	}
	l, err := d.connect(ctx, true)
	if err != nil {
		return 0, err
	}
	defer l.close()
	if l.noSchema {
		if err := d.createSchema(ctx, l); err != nil {
			return 0, err
		}
	}
	var changed int64
	err = d.file.Commit(func() error {
		return tuned(ctx, d.engine, l.Conn, hint.For(ctx, sqlOf), func() error {
			changed, err = l.Exec(ctx, sql, engineArgs(args)...)
			return err
		})
	})
	return changed, err
}

func (d *database) createSchema(ctx context.Context, l *link) error {
	_, err := l.Exec(ctx, "create schema if not exists "+d.file.Catalog+"."+sqlOf.Quote(d.schema())+"; "+d.use())
	return err
}

func engineArgs(args []connector.Arg) []duck.Arg {
	converted := make([]duck.Arg, len(args))
	for i, arg := range args {
		converted[i] = duck.Arg(arg)
	}
	return converted
}
