package postgres

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/table"
)

const (
	schemaOfSQL      = `SELECT n.nspname` + exactly
	defaultSchemaSQL = `SELECT coalesce(nullif($1, ''), current_schema())`
	tryLockSQL       = `SELECT pg_try_advisory_xact_lock($1::bigint)`
	lockSQL          = `SELECT pg_advisory_xact_lock($1::bigint)`
	holderSQL        = `SELECT a.application_name, l.pid FROM pg_catalog.pg_locks l LEFT JOIN pg_catalog.pg_stat_activity a USING (pid)
WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 1 AND (l.classid::bigint << 32 | l.objid::bigint) = $1::bigint
	AND l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())`
)

// Lock has nothing to clear away: the server undoes all the work of a killed run.
func (s *session) Lock(ctx context.Context, name table.Name) error {
	if err := s.usable(); err != nil {
		return err
	}
	name, err := s.c.qualify(ctx, name)
	if err != nil {
		return err
	}
	// Names that differ only in case share a lock, as either may come to mean the other's table.
	hash := fnv.New64a()
	_, _ = hash.Write([]byte("millrace\x00" + strings.ToLower(name.Schema+"\x00"+name.Name)))
	key := strconv.FormatInt(int64(hash.Sum64()), 10)
	rows, err := s.c.query(ctx, tryLockSQL, key)
	if err != nil || rows[0][0] == "t" {
		return err
	}
	if rows, err = s.c.query(ctx, holderSQL, key); err != nil {
		return err
	}
	if len(rows) > 0 {
		s.db.cfg.Notify(fmt.Sprintf("waiting for %q (server process %s), which is writing %s", rows[0][0], rows[0][1], name))
	}
	_, err = s.c.query(ctx, lockSQL, key)
	return err
}

// qualify gives a name the schema in which its table is, or would be created.
func (c *conn) qualify(ctx context.Context, name table.Name) (table.Name, error) {
	if name.Schema != "" {
		return name, checkNames(name.Schema, name.Name)
	}
	row, err := c.find(ctx, name, schemaOfSQL)
	if errors.Is(err, connector.ErrNotFound) {
		var rows [][]string
		if rows, err = c.query(ctx, defaultSchemaSQL, c.db.cfg.Schema); err == nil {
			row = rows[0]
		}
	}
	if err == nil {
		name.Schema = row[0]
	}
	return name, err
}
