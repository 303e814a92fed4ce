// Package mysql is the connector for MySQL and MariaDB. Rows come out by prepared statements,
// whose binary results are exact, and go in by LOAD DATA LOCAL.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
)

var sqlOf = dialect.MySQL

type database struct {
	cfg    connector.Config
	server *address
	// schema is the database that holds unqualified names. It may be empty.
	schema string
	// nullDates says that a date which no calendar has is read as NULL.
	nullDates bool
	// readers is the most connections that read one table. Each keeps a processor busy, and so does what takes its rows.
	readers int

	mu     sync.Mutex
	idle   []*conn
	closed bool
}

// Open checks the URL and gives the database. It connects only when there is work.
func Open(_ context.Context, cfg connector.Config) (connector.Database, error) {
	server, err := parseURL(cfg)
	if err != nil {
		return nil, err
	}
	invalid := cmp.Or(cfg.Options["invalid_dates"], server.invalidDates, "fail")
	if invalid != "fail" && invalid != "null" {
		return nil, diag.Usagef(diag.Pos{}, "connection %q: invalid_dates is %q", cfg.Name, invalid).Hintf("choose fail or null")
	}
	return &database{
		cfg: cfg, server: server, schema: cmp.Or(cfg.Schema, server.database), nullDates: invalid == "null", readers: runtime.GOMAXPROCS(0) / 2,
	}, nil
}

func (*database) Dialect() *dialect.Dialect { return sqlOf }

// Containers and restored backups share names and identifiers, but not also the node
// in their UUIDs and, on MariaDB, the second at which they started.
const aboutSQL = `SELECT current_user(), version(), @@hostname, @@port, @@datadir, right(uuid(), 12), /*!80000 @@server_uuid*/
/*M! (SELECT unix_timestamp() - variable_value FROM information_schema.global_status WHERE variable_name = 'UPTIME')*/`

func (d *database) About(ctx context.Context) (connector.About, error) {
	return borrow(ctx, d, func(c *conn) (connector.About, error) {
		rows, err := c.query(ctx, aboutSQL)
		if err != nil {
			return connector.About{}, err
		}
		r := rows[0]
		return connector.About{
			Identity: "mysql/" + strings.Join(r[2:], "/"), Catalog: d.schema, Schema: d.schema, User: r[0], Version: r[1],
			Traits: dialect.Traits{ByteOrder: true},
		}, nil
	})
}

func (d *database) ExecDirect(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	if !d.cfg.Write {
		return 0, fmt.Errorf("connection %q is open for reading only", d.cfg.Name)
	}
	return borrow(ctx, d, func(c *conn) (int64, error) {
		c.dirty = true
		changed, err := c.run(ctx, sql, args)
		if err == nil && c.inTransaction() {
			return 0, errors.New("the statement left a transaction open, so its work was undone")
		}
		return changed, err
	})
}
