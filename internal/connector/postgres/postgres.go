// Package postgres is the connector for PostgreSQL. Rows go in and out by COPY.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"millrace/internal/connector"
	"millrace/internal/dialect"
)

var sqlOf = dialect.Postgres

type database struct {
	cfg    connector.Config
	server *pgconn.Config
	// builtins remembers the typeInfo of each typeRef that no user can change.
	builtins sync.Map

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
	if err := checkNames(cfg.Schema); err != nil {
		return nil, err
	}
	return &database{cfg: cfg, server: server}, nil
}

func (*database) Dialect() *dialect.Dialect { return sqlOf }

// A standby or a restored backup shares its origin's system identifier, but not the
// microsecond at which it started. One column tries upper on éßiǆ and lower on İAΣ, where locales differ.
const aboutSQL = `SELECT extract(epoch FROM pg_postmaster_start_time()) || '/' || d.oid || '/' || d.datname,
	d.datname, coalesce(nullif($1, ''), current_schema()), current_user, current_setting('server_version'),
	current_setting('server_encoding') = 'UTF8',
	CASE WHEN current_setting('server_encoding') = 'UTF8' THEN
		upper(convert_from('\xc3a9c39f69c786', 'UTF8') COLLATE "default") = convert_from('\xc389c39f49c784', 'UTF8')
		AND lower(convert_from('\xc4b041cea3', 'UTF8') COLLATE "default") = convert_from('\x6961cf83', 'UTF8') ELSE false END,
	has_database_privilege(d.oid, 'temporary')
FROM pg_catalog.pg_database d WHERE d.datname = current_database()`

func (d *database) About(ctx context.Context) (connector.About, error) {
	return borrow(ctx, d, func(c *conn) (connector.About, error) {
		rows, err := c.query(ctx, aboutSQL, d.cfg.Schema)
		if err != nil {
			return connector.About{}, err
		}
		r := rows[0]
		return connector.About{
			Identity: "postgres/" + r[0], Catalog: r[1], Schema: r[2], User: r[3], Version: r[4],
			Traits: dialect.Traits{ByteOrder: r[5] == "t", SimpleCase: r[6] == "t", Temporary: r[7] == "t"},
		}, nil
	})
}

func (d *database) ExecDirect(ctx context.Context, sql string, args ...connector.Arg) (int64, error) {
	if !d.cfg.Write {
		return 0, fmt.Errorf("connection %q is open for reading only", d.cfg.Name)
	}
	return borrow(ctx, d, func(c *conn) (int64, error) {
		c.dirty = true
		changed, _, err := c.run(ctx, sql, args)
		if err == nil && c.pg.TxStatus() != txNone {
			return 0, errors.New("the statement left a transaction open, so its work was undone")
		}
		return changed, err
	})
}

// checkNames refuses names that the server would cut short, and so take for others.
func checkNames(names ...string) error {
	for _, name := range names {
		if len(name) > sqlOf.MaxName {
			return fmt.Errorf("the name %q has %d bytes, and PostgreSQL allows %d: choose a shorter one", name, len(name), sqlOf.MaxName)
		}
	}
	return nil
}
