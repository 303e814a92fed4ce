package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"millrace/internal/table"
)

// structuresSQL takes the tables as a JSON list, and gives rows that begin with a place in it.
const (
	listed = `json_array_elements($1::json) WITH ORDINALITY l(name, place)
	JOIN pg_class c ON c.oid = (SELECT x.oid FROM pg_class x WHERE x.relname = (l.name->>'name')::name
		AND x.relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = (l.name->>'schema')::name)) AND c.relkind IN ('r', 'p', 'f', 'm')`

	structuresSQL = `SELECT l.place, json_build_object(
	'Comment', (SELECT description FROM pg_description WHERE objoid = c.oid AND classoid = 'pg_class'::regclass AND objsubid = 0),
	'Inherited', c.relkind = 'r' AND c.relhassubclass,
	'Others', ARRAY(SELECT 'trigger ' || tgname FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
		UNION ALL SELECT 'row security' WHERE c.relrowsecurity
		UNION ALL SELECT 'partitioning' WHERE c.relkind = 'p'
		UNION ALL SELECT format('column %I of the inheriting table %s', a.attname, a.attrelid::regclass)
		FROM pg_attribute a WHERE c.relkind = 'r' AND c.relhassubclass AND a.attnum > 0 AND NOT a.attisdropped
			AND a.attrelid = ANY (ARRAY(WITH RECURSIVE heirs(oid) AS (
				SELECT c.oid UNION SELECT inhrelid FROM pg_inherits JOIN heirs ON inhparent = heirs.oid) SELECT oid FROM heirs))
			AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = a.attname)),
	'Rules', (SELECT json_agg(json_build_object('Column', a.attname,
			'Default', CASE WHEN a.attgenerated = '' THEN pg_get_expr(d.adbin, c.oid) END,
			'Generated', 'GENERATED ALWAYS AS (' || pg_get_expr(d.adbin, c.oid) || CASE a.attgenerated WHEN 's' THEN ') STORED' WHEN 'v' THEN ') VIRTUAL' END,
			'Collation', (SELECT format('%s.%I', collnamespace::regnamespace, collname) FROM pg_collation
				WHERE oid = a.attcollation AND oid <> (SELECT typcollation FROM pg_type WHERE oid = a.atttypid))) ORDER BY a.attnum)
		FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum
		WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped AND (a.atthasdef OR a.attidentity <> '' OR a.attcollation NOT IN (0, 100))),
	'Checks', (SELECT json_agg(json_build_object('Name', conname, 'Definition', pg_get_constraintdef(oid)) ORDER BY conname)
		FROM pg_constraint WHERE conrelid = c.oid AND contype = 'c'),
	'Indexes', (SELECT json_agg(json_build_object('Name', x.relname, 'Unique', i.indisunique, 'Constraint', k.oid IS NOT NULL,
			'Definition', coalesce(pg_get_constraintdef(k.oid), pg_get_indexdef(i.indexrelid)),
			'Columns', CASE WHEN i.indexprs IS NULL AND i.indpred IS NULL AND NOT i.indisexclusion AND x.relam IN (403, 405) THEN
				ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = i.indkey[n]) FROM generate_series(0, i.indnkeyatts - 1) n) END,
			'Descending', ARRAY(SELECT o & 1 = 1 FROM unnest(i.indoption) o)) ORDER BY x.relname)
		FROM pg_index i JOIN pg_class x ON x.oid = i.indexrelid
		LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.conindid = i.indexrelid AND k.contype IN ('u', 'x')
		WHERE i.indrelid = c.oid AND NOT i.indisprimary AND i.indisvalid),
	'ForeignKeys', (SELECT json_agg(json_build_object('Name', k.conname, 'Table', l.name,
			'Columns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = n) FROM unnest(k.conkey) n),
			'Parent', (SELECT json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), 'name', relname)
				FROM pg_class WHERE oid = k.confrelid),
			'ParentColumns', ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = n) FROM unnest(k.confkey) n),
			'OnDelete', k.confdeltype, 'OnUpdate', k.confupdtype,
			'Options', concat_ws(' ', CASE WHEN k.condeferrable THEN 'DEFERRABLE' END, CASE WHEN k.condeferred THEN 'INITIALLY DEFERRED' END),
			'Definition', pg_get_constraintdef(k.oid),
			'Alterable', pg_has_role(c.relowner, 'USAGE') AND has_table_privilege(k.confrelid, 'REFERENCES'),
			'Comment', (SELECT description FROM pg_description WHERE objoid = k.oid AND classoid = 'pg_constraint'::regclass)) ORDER BY k.conname)
		FROM pg_constraint k WHERE k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0))
FROM ` + listed

	// A sequence is owned if it is dropped with a table, and no other table's default uses it.
	sequencesSQL = `SELECT n.nspname, x.relname, format('%I.%I', n.nspname, x.relname), has_sequence_privilege(x.oid, 'SELECT'),
	format_type(s.seqtypid, NULL), s.seqincrement, s.seqcycle,
	format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', s.seqincrement, s.seqmin, s.seqmax, s.seqstart, s.seqcache,
		CASE WHEN NOT s.seqcycle THEN 'NO ' END),
	(SELECT relname FROM pg_class WHERE oid = o.refobjid), a.attname,
	CASE WHEN o.deptype = 'i' THEN CASE a.attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END END,
	o.refobjid IS NOT NULL AND NOT EXISTS (SELECT FROM pg_depend u JOIN pg_attrdef d ON d.oid = u.objid
		WHERE u.classid = 'pg_attrdef'::regclass AND u.refclassid = 'pg_class'::regclass AND u.refobjid = x.oid AND d.adrelid <> o.refobjid)
FROM pg_sequence s JOIN pg_class x ON x.oid = s.seqrelid JOIN pg_namespace n ON n.oid = x.relnamespace
LEFT JOIN pg_depend o ON o.classid = 'pg_class'::regclass AND o.objid = x.oid AND o.refclassid = 'pg_class'::regclass AND o.deptype IN ('a', 'i')
LEFT JOIN pg_attribute a ON a.attrelid = o.refobjid AND a.attnum = o.refobjsubid
WHERE x.relpersistence <> 't' AND has_schema_privilege(n.oid, 'USAGE') ORDER BY 1, 2`

	namesSQL = `SELECT n.nspname, c.relname, coalesce(t.relname, c.relname) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN pg_index i ON i.indexrelid = c.oid LEFT JOIN pg_class t ON t.oid = i.indrelid
WHERE n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'`
)

var actions = map[string]string{"r": "RESTRICT", "c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT"}

// qualified lends work a connection on which the server spells every user's object with its schema.
func qualified[T any](ctx context.Context, d *database, work func(*conn) (T, error)) (T, error) {
	return borrow(ctx, d, func(c *conn) (none T, err error) {
		if err := c.exec(ctx, "BEGIN READ ONLY; SET LOCAL search_path = pg_catalog; SET LOCAL jit = off"); err != nil {
			return none, err
		}
		return work(c)
	})
}

func (d *database) Structure(ctx context.Context, tables []table.Name) (*table.Catalog, error) {
	return qualified(ctx, d, func(c *conn) (*table.Catalog, error) {
		catalog := &table.Catalog{Tables: map[table.Name]*table.Structure{}, Names: map[table.Name]table.Name{}}
		if err := c.structures(ctx, catalog, tables); err != nil {
			return nil, err
		}
		rows, err := c.query(ctx, namesSQL)
		if err != nil {
			return nil, err
		}
		for _, r := range rows {
			catalog.Names[table.Name{Schema: r[0], Name: r[1]}] = table.Name{Schema: r[0], Name: r[2]}
		}
		return catalog, c.sequences(ctx, catalog)
	})
}

func (c *conn) structures(ctx context.Context, catalog *table.Catalog, tables []table.Name) error {
	if len(tables) == 0 {
		return nil
	}
	list, err := json.Marshal(tables)
	if err != nil {
		return err
	}
	rows, err := c.query(ctx, structuresSQL, string(list))
	for _, row := range rows {
		s := &table.Structure{}
		if err := json.Unmarshal([]byte(row[1]), s); err != nil {
			return err
		}
		for i, index := range s.Indexes {
			if !index.Constraint {
				tokens := sqlOf.Tokens(index.Definition)
				s.Indexes[i].Definition = strings.Join(tokens[slices.Index(tokens, "USING"):], "")
			}
			if strings.Contains(index.Definition, "NULLS NOT DISTINCT") {
				s.Indexes[i].Columns = nil
			}
		}
		for i, key := range s.ForeignKeys {
			s.ForeignKeys[i].OnDelete, s.ForeignKeys[i].OnUpdate = actions[key.OnDelete], actions[key.OnUpdate]
		}
		catalog.Tables[tables[number(row[0])-1]] = s
	}
	return err
}

// sequences finds the free sequences and the counters of the catalog's tables.
func (c *conn) sequences(ctx context.Context, catalog *table.Catalog) error {
	rows, err := c.query(ctx, sequencesSQL)
	if err != nil {
		return err
	}
	byDefault := map[string]*table.Sequence{}
	var readable []*table.Sequence
	for _, r := range rows {
		s := &table.Sequence{Name: table.Name{Schema: r[0], Name: r[1]}, Type: r[4], Increment: number(r[5]), Cycles: r[6] == "t",
			Options: r[7], Identity: r[10], Owned: r[11] == "t"}
		owner := catalog.Tables[table.Name{Schema: r[0], Name: r[8]}]
		switch {
		case !s.Owned:
			catalog.Sequences = append(catalog.Sequences, s)
		case owner == nil:
			continue
		default:
			if i := slices.IndexFunc(owner.Rules, func(rule table.Rule) bool { return rule.Column == r[9] }); i >= 0 && s.Identity != "" {
				owner.Rules[i].Counter = s
			} else if i < 0 || owner.Rules[i].Default != nextValue(r[2]) {
				s.Owned, catalog.Sequences = false, append(catalog.Sequences, s)
			}
		}
		if byDefault[nextValue(r[2])] = s; r[3] == "t" {
			readable = append(readable, s)
		}
	}
	for _, t := range catalog.Tables {
		for i, rule := range t.Rules {
			if rule.Counter == nil {
				t.Rules[i].Counter = byDefault[rule.Default]
			}
		}
	}
	return c.positions(ctx, readable)
}

func nextValue(sequence string) string { return "nextval(" + sqlOf.Literal(sequence) + "::regclass)" }

// positions reads each sequence itself, since no catalog shows where one that was restarted will go on.
func (c *conn) positions(ctx context.Context, sequences []*table.Sequence) error {
	if len(sequences) == 0 {
		return nil
	}
	var sql strings.Builder
	for _, s := range sequences {
		fmt.Fprintf(&sql, "SELECT last_value::numeric - CASE WHEN is_called THEN 0 ELSE %d END FROM %s;", s.Increment, sqlOf.Table(s.Name))
	}
	return c.do(ctx, func() error {
		results, err := c.pg.Exec(watched, sql.String()).ReadAll()
		if err != nil {
			return err
		}
		for i, result := range results {
			sequences[i].Last, _ = new(big.Int).SetString(string(result.Rows[0][0]), 10)
		}
		return nil
	})
}
