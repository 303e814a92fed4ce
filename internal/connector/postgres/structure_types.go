package postgres

import (
	"context"
	"encoding/json"

	"millrace/internal/table"
)

// The column that holds an ICU locale has had three names, so the row is read as JSON.
const definitionsSQL = `WITH members AS (SELECT classid, objid, refobjid FROM pg_depend WHERE deptype = 'e'),
found(kind, space, name, sql, members) AS (
	SELECT 'type', t.typnamespace, t.typname, CASE t.typtype
		WHEN 'e' THEN ARRAY[format('CREATE TYPE %s AS ENUM (%s)', t.oid::regtype,
			(SELECT string_agg('''' || replace(enumlabel, '''', '''''') || '''', ', ' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = t.oid))]
		WHEN 'c' THEN ARRAY[format('CREATE TYPE %s AS (%s)', t.oid::regtype,
			(SELECT string_agg(format('%I %s%s', attname, format_type(atttypid, atttypmod),
				' COLLATE ' || nullif(nullif(attcollation, 0), 100)::regcollation), ', ' ORDER BY attnum)
			FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped))]
		WHEN 'r' THEN (SELECT ARRAY[format('CREATE TYPE %s AS RANGE (SUBTYPE = %s, SUBTYPE_OPCLASS = %s.%I%s%s%s)', t.oid::regtype, r.rngsubtype::regtype,
				o.opcnamespace::regnamespace, o.opcname, ', COLLATION = ' || nullif(nullif(r.rngcollation, 0), 100)::regcollation,
				', SUBTYPE_DIFF = ' || (SELECT quote_ident(proname) FROM pg_proc WHERE oid = r.rngsubdiff AND pronamespace = 'pg_catalog'::regnamespace),
				', MULTIRANGE_TYPE_NAME = ' || (to_jsonb(r)->>'rngmultitypid')::oid::regtype)]
			FROM pg_range r JOIN pg_opclass o ON o.oid = r.rngsubopc WHERE r.rngtypid = t.oid)
		ELSE format('CREATE DOMAIN %s AS %s%s%s', t.oid::regtype, format_type(t.typbasetype, t.typtypmod),
				' COLLATE ' || nullif(nullif(t.typcollation, 0), 100)::regcollation, CASE WHEN t.typnotnull THEN ' NOT NULL' END)
			|| ARRAY(SELECT format('ALTER DOMAIN %s SET DEFAULT %s', t.oid::regtype, pg_get_expr(t.typdefaultbin, 0)) WHERE t.typdefaultbin IS NOT NULL
				UNION ALL SELECT format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', t.oid::regtype, conname, pg_get_constraintdef(oid))
				FROM pg_constraint WHERE contypid = t.oid AND contype = 'c') END,
		ARRAY(SELECT m.typname FROM pg_range r JOIN pg_type m ON m.oid = (to_jsonb(r)->>'rngmultitypid')::oid WHERE t.typtype = 'r' AND r.rngtypid = t.oid)
	FROM pg_type t
	WHERE t.oid >= 16384 AND (t.typtype IN ('e', 'd', 'r') OR t.typtype = 'c' AND (SELECT relkind FROM pg_class WHERE oid = t.typrelid) = 'c')
		AND t.oid NOT IN (SELECT objid FROM members WHERE classid = 'pg_type'::regclass)
	UNION ALL
	SELECT 'collation', c.collnamespace, c.collname, CASE WHEN c.collnamespace <> 'pg_catalog'::regnamespace THEN
		(SELECT ARRAY[format('CREATE COLLATION %s.%I (%s, DETERMINISTIC = %s%s)', c.collnamespace::regnamespace, c.collname,
			CASE c.collprovider WHEN 'c' THEN format('LC_COLLATE = %L, LC_CTYPE = %L', c.collcollate, c.collctype)
			ELSE format('PROVIDER = %s, LOCALE = %L', CASE c.collprovider WHEN 'i' THEN 'icu' ELSE 'builtin' END,
				coalesce(j->>'colllocale', j->>'colliculocale', c.collcollate::text)) END,
			c.collisdeterministic::text, ', RULES = ' || quote_literal(j->>'collicurules'))] FROM to_jsonb(c) j) END, NULL
	FROM pg_collation c WHERE c.oid NOT IN (SELECT objid FROM members WHERE classid = 'pg_collation'::regclass)
	UNION ALL
	SELECT 'extension', e.extnamespace, e.extname, NULL, ARRAY(
		SELECT typname FROM members JOIN pg_type x ON classid = 'pg_type'::regclass AND objid = x.oid WHERE refobjid = e.oid
		UNION SELECT proname FROM members JOIN pg_proc x ON classid = 'pg_proc'::regclass AND objid = x.oid WHERE refobjid = e.oid
		UNION SELECT opcname FROM members JOIN pg_opclass x ON classid = 'pg_opclass'::regclass AND objid = x.oid WHERE refobjid = e.oid
		UNION SELECT oprname FROM members JOIN pg_operator x ON classid = 'pg_operator'::regclass AND objid = x.oid WHERE refobjid = e.oid
		UNION SELECT collname FROM members JOIN pg_collation x ON classid = 'pg_collation'::regclass AND objid = x.oid WHERE refobjid = e.oid)
	FROM pg_extension e)
SELECT json_agg(json_build_object('Kind', kind, 'Name', json_build_object('schema', n.nspname, 'name', name), 'SQL', sql, 'Members', members))
FROM found JOIN pg_namespace n ON n.oid = space`

func (d *database) Definitions(ctx context.Context) ([]table.Definition, error) {
	return qualified(ctx, d, func(c *conn) (all []table.Definition, err error) {
		rows, err := c.query(ctx, definitionsSQL)
		if err != nil {
			return nil, err
		}
		err = json.Unmarshal([]byte(rows[0][0]), &all)
		return all, err
	})
}
