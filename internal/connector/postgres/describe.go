package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"millrace/internal/connector"
	"millrace/internal/table"
)

const tablesSQL = `SELECT n.nspname, c.relname, c.relkind IN ('v', 'm'), EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid)
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
ORDER BY 1, 2`

func (d *database) Tables(ctx context.Context) ([]connector.Entry, error) {
	rows, err := borrow(ctx, d, func(c *conn) ([][]string, error) { return c.query(ctx, tablesSQL) })
	var entries []connector.Entry
	for _, r := range rows {
		entries = append(entries, connector.Entry{Name: table.Name{Schema: r[0], Name: r[1]}, View: r[2] == "t", Partition: r[3] == "t"})
	}
	return entries, err
}

func (d *database) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	return borrow(ctx, d, func(c *conn) (*table.Table, error) { return c.table(ctx, name, readerSQL) })
}

// relations joins the schemas in which to look, ranked by path.rank, to their tables.
// $1 is the schema asked for or "", and $2 the connection's schema or "".
// Subqueries hide the values from the planner, which then keeps one plan: planning costs more than running.
const relations = `unnest(CASE (SELECT $1::text)
		WHEN '' THEN coalesce(nullif((SELECT $2::text), '')::name, current_schema()) || current_schemas(true)
		WHEN 'pg_temp' THEN ARRAY(SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = pg_my_temp_schema())
		ELSE ARRAY[(SELECT $1::name)] END) WITH ORDINALITY path(name, rank)
	JOIN pg_catalog.pg_namespace n ON n.nspname = path.name
	JOIN pg_catalog.pg_class c ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p', 'f', 'v', 'm')`

const (
	exactly = ` FROM ` + relations + ` WHERE c.relname = (SELECT $3::name) ORDER BY path.rank LIMIT 1`
	family  = `EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhrelid = c.oid)
		OR EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid)`

	// No foreign table enforces its NOT NULL.
	readerFacts = `'Name', json_build_object('schema', n.nspname, 'name', c.relname),
	'View', c.relkind IN ('v', 'm'),
	'Shared', c.relkind IN ('p', 'f') OR ` + family + `,
	'Rows', CASE WHEN c.relkind = 'v' THEN -1 ELSE c.reltuples::bigint END,
	'Key', (SELECT json_agg(a.attname ORDER BY array_position(k.conkey, a.attnum))
		FROM pg_catalog.pg_constraint k JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = ANY (k.conkey)
		WHERE k.conrelid = c.oid AND k.contype = 'p'),
	'Attributes', (SELECT json_agg(json_build_object(
			'name', a.attname, 'OID', a.atttypid::bigint, 'Typmod', a.atttypmod, 'Native', format_type(a.atttypid, a.atttypmod),
			'not_null', a.attnotnull AND c.relkind <> 'f', 'generated', a.attgenerated <> '',
			'default', a.attgenerated = '' AND (a.atthasdef OR a.attidentity <> ''
				OR (SELECT typdefaultbin IS NOT NULL FROM pg_catalog.pg_type WHERE oid = a.atttypid)),
			'collated', (SELECT NOT collisdeterministic FROM pg_catalog.pg_collation WHERE oid = a.attcollation)) ORDER BY a.attnum)
		FROM pg_catalog.pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped)`

	// A foreign key of a partitioned table is listed once, not for each partition.
	// Bits 8 and 32 of tgtype are DELETE and TRUNCATE.
	writerFacts = `'ReferencedBy', (SELECT json_agg(json_build_object(
			'Table', (SELECT json_build_object('schema', fn.nspname, 'name', f.relname)
				FROM pg_catalog.pg_class f JOIN pg_catalog.pg_namespace fn ON fn.oid = f.relnamespace WHERE f.oid = k.conrelid),
			'Columns', (SELECT json_agg(attname ORDER BY array_position(k.conkey, attnum))
				FROM pg_catalog.pg_attribute WHERE attrelid = k.conrelid AND attnum = ANY (k.conkey)),
			'Parent', json_build_object('schema', n.nspname, 'name', c.relname),
			'ParentColumns', (SELECT json_agg(attname ORDER BY array_position(k.confkey, attnum))
				FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.confkey))) ORDER BY k.oid)
		FROM pg_catalog.pg_constraint k WHERE c.relhastriggers AND k.contype = 'f' AND k.confrelid = c.oid
			AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint up WHERE up.oid = k.conparentid AND up.confrelid = c.oid)),
	'Mergeable', c.relkind = 'r' AND NOT (` + family + `) AND NOT c.relrowsecurity AND NOT c.relhasrules
		AND current_setting('server_version_num')::int >= 150000 AND current_setting('track_counts')::boolean
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
	'Truncatable', c.relkind = 'r' AND NOT (` + family + `) AND NOT c.relrowsecurity AND NOT c.relhasrules
		AND has_table_privilege(c.oid, 'TRUNCATE')
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_trigger WHERE tgrelid = c.oid AND tgtype & 40 <> 0)
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_publication p, pg_get_publication_tables(p.pubname::text) listed
			WHERE NOT p.pubtruncate AND listed.relid = c.oid)
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_locks l WHERE l.relation = c.oid AND l.pid IS DISTINCT FROM pg_backend_pid()
			AND l.database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database()))`

	readerSQL = `SELECT json_build_object(` + readerFacts + `)` + exactly
	writerSQL = `SELECT json_build_object(` + readerFacts + `, ` + writerFacts + `)` + exactly
)

// table describes a table by readerSQL or writerSQL.
func (c *conn) table(ctx context.Context, name table.Name, sql string) (*table.Table, error) {
	row, err := c.find(ctx, name, sql)
	if err != nil {
		return nil, err
	}
	var found struct {
		table.Table
		Attributes []struct {
			table.Column
			OID    uint32
			Typmod int32
			Native string
		}
	}
	if err := json.Unmarshal([]byte(row[0]), &found); err != nil {
		return nil, err
	}
	refs := make([]typeRef, len(found.Attributes))
	for i, a := range found.Attributes {
		refs[i] = typeRef{a.OID, a.Typmod}
		if _, common := kinds[a.OID]; common {
			c.db.learn(refs[i], refs[i], a.Native, true)
		}
	}
	infos, err := c.types(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, a := range found.Attributes {
		a.Type = infos[i].Type
		found.Columns = append(found.Columns, a.Column)
	}
	return &found.Table, nil
}

// find runs a query that ends in exactly, for the name as it is spelt or else as table.Match allows.
func (c *conn) find(ctx context.Context, name table.Name, sql string) ([]string, error) {
	if err := checkNames(name.Schema, name.Name); err != nil {
		return nil, err
	}
	rows, err := c.query(ctx, sql, name.Schema, c.db.cfg.Schema, name.Name)
	if err == nil && len(rows) == 0 {
		var like table.Name
		if like, err = c.findLike(ctx, name); like.Name != "" {
			rows, err = c.query(ctx, sql, like.Schema, c.db.cfg.Schema, like.Name)
		}
	}
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	}
	return rows[0], nil
}

// The server narrows down only names in ASCII, since its idea of case depends on its locale.
// Every spelling of such a name lies in one of two short ranges of the catalog's index.
const (
	schemasSQL = `SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname !~ '^pg_(toast|temp)'`
	allSQL     = `SELECT n.nspname, c.relname FROM ` + relations + ` ORDER BY path.rank`
	likeSQL    = `SELECT n.nspname, c.relname FROM ` + relations + `
WHERE c.relname BETWEEN (SELECT $3::name) AND (SELECT $4::name) OR c.relname BETWEEN (SELECT $5::name) AND (SELECT $6::name) ORDER BY path.rank`
)

// findLike gives the table whose name differs only in case, or the zero Name.
func (c *conn) findLike(ctx context.Context, name table.Name) (table.Name, error) {
	if name.Schema != "" {
		rows, err := c.query(ctx, schemasSQL)
		if err != nil {
			return table.Name{}, err
		}
		schemas := slices.Concat(rows...)
		if i := table.Match(schemas, name.Schema); i >= 0 {
			name.Schema = schemas[i]
		}
	}
	sql, args := allSQL, []string{name.Schema, c.db.cfg.Schema}
	if name.Name != "" && utf8.RuneCountInString(name.Name) == len(name.Name) {
		upper, lower := strings.ToUpper(name.Name), strings.ToLower(name.Name)
		sql, args = likeSQL, append(args, upper, upper[:1]+lower[1:], lower[:1]+upper[1:], lower)
	}
	rows, err := c.query(ctx, sql, args...)
	var schemas []string
	names := map[string][]string{}
	for _, row := range rows {
		if names[row[0]] == nil {
			schemas = append(schemas, row[0])
		}
		names[row[0]] = append(names[row[0]], row[1])
	}
	for _, schema := range schemas {
		// The default schema is in the path a second time.
		distinct := slices.Compact(slices.Sorted(slices.Values(names[schema])))
		if i := table.Match(distinct, name.Name); i >= 0 {
			return table.Name{Schema: schema, Name: distinct[i]}, nil
		}
	}
	return table.Name{}, err
}
