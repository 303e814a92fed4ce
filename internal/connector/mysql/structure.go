package mysql

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"strings"

	"millrace/internal/table"
)

// Each row begins with what it tells of, and its table. MySQL would give a counter as it was up to a day ago.
const structureSQL = `/*!80000 SET information_schema_stats_expiry = 0*/ /*M! DO 0*/;
SELECT 'table', table_name, table_comment, auto_increment, create_options FROM information_schema.tables
WHERE table_type NOT LIKE '%%VIEW' AND table_schema = %[1]s AND table_name IN (%[2]s);
SELECT 'column', table_name, column_name, column_default IS NOT NULL, column_default, extra, generation_expression, data_type
FROM information_schema.columns WHERE table_schema = %[1]s AND table_name IN (%[2]s) ORDER BY ordinal_position;
SELECT 'index', table_name, index_name, seq_in_index, non_unique, column_name, sub_part, collation, index_type, /*!80013 expression*/ /*M! ''*/
FROM information_schema.statistics WHERE table_schema = %[1]s AND table_name IN (%[2]s) AND index_name <> 'PRIMARY' ORDER BY 2, 3, seq_in_index;
SELECT 'key', table_name, constraint_name, ordinal_position, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage WHERE table_schema = %[1]s AND table_name IN (%[2]s) AND referenced_table_name IS NOT NULL
ORDER BY 2, 3, ordinal_position;
SELECT 'actions', table_name, constraint_name, delete_rule, update_rule FROM information_schema.referential_constraints WHERE constraint_schema = %[1]s;
SELECT 'trigger', event_object_table, trigger_name FROM information_schema.triggers WHERE event_object_schema = %[1]s AND event_object_table IN (%[2]s);
SELECT 'check', table_name, constraint_name, check_clause FROM information_schema.check_constraints
/*!80016 JOIN information_schema.table_constraints USING (constraint_schema, constraint_name)*/
WHERE constraint_schema = %[1]s AND table_name IN (%[2]s) ORDER BY 2, 3`

var (
	onUpdate = regexp.MustCompile(`(?i)on update current_timestamp(\(\d?\))?`)
	// MySQL's catalog escapes an expression as if it were a string.
	unescape = strings.NewReplacer(`\'`, `'`, `\\`, `\`)
)

func (d *database) Structure(ctx context.Context, tables []table.Name) (*table.Catalog, error) {
	catalog := &table.Catalog{Tables: map[table.Name]*table.Structure{}, Names: map[table.Name]table.Name{}}
	bySchema := map[string][]string{d.schema: {"''"}}
	for _, name := range tables {
		bySchema[name.Schema] = append(bySchema[name.Schema], sqlOf.Literal(name.Name))
	}
	return borrow(ctx, d, func(c *conn) (*table.Catalog, error) {
		for schema, names := range bySchema {
			rows, err := c.query(ctx, fmt.Sprintf(structureSQL, sqlOf.Literal(schema), strings.Join(names, ", ")))
			if err != nil {
				return nil, err
			}
			c.structures(catalog, schema, rows)
		}
		return catalog, nil
	})
}

func (c *conn) structures(catalog *table.Catalog, schema string, rows [][]string) {
	next := map[table.Name]string{}
	for _, row := range rows {
		about, name, row := row[0], table.Name{Schema: schema, Name: row[1]}, row[2:]
		s := catalog.Tables[name]
		if about == "actions" {
			catalog.Names[table.Name{Schema: schema, Name: row[0]}] = name
		}
		switch {
		case about == "table":
			catalog.Tables[name], next[name] = &table.Structure{Comment: row[0]}, row[1]
			if strings.Contains(row[2], "partitioned") {
				catalog.Tables[name].Others = []string{"partitioning"}
			}
		case s == nil:
		case about == "column":
			if rule := c.rule(row, next[name]); rule != (table.Rule{Column: rule.Column}) {
				s.Rules = append(s.Rules, rule)
			}
		case about == "index":
			c.addIndexPart(s, row)
		case about == "key":
			if row[1] == "1" {
				s.ForeignKeys = append(s.ForeignKeys, table.Reference{Name: row[0],
					ForeignKey: table.ForeignKey{Table: name, Parent: table.Name{Schema: row[3], Name: row[4]}}})
			}
			key := &s.ForeignKeys[len(s.ForeignKeys)-1]
			key.Columns, key.ParentColumns = append(key.Columns, row[2]), append(key.ParentColumns, row[5])
		case about == "actions":
			// RESTRICT is the default here, and means what NO ACTION does.
			plain := strings.NewReplacer("RESTRICT", "", "NO ACTION", "")
			for i, key := range s.ForeignKeys {
				if key.Name == row[0] {
					s.ForeignKeys[i].OnDelete, s.ForeignKeys[i].OnUpdate = plain.Replace(row[1]), plain.Replace(row[2])
				}
			}
		case about == "trigger":
			s.Others = append(s.Others, "trigger "+row[0])
		case row[1] != "json_valid("+sqlOf.Quote(row[0])+")": // which is part of MariaDB's JSON type
			s.Checks = append(s.Checks, table.Check{Name: row[0], Definition: "CHECK (" + c.expression(row[1]) + ")"})
		}
	}
}

func (c *conn) expression(stored string) string {
	if c.maria {
		return stored
	}
	return unescape.Replace(stored)
}

func (c *conn) rule(row []string, next string) table.Rule {
	name, given, value, extra, computed, kind := row[0], row[1] == "1", row[2], row[3], row[4], row[5]
	rule := table.Rule{Column: name, OnUpdate: onUpdate.FindString(extra)}
	switch {
	case computed != "":
		storage := map[bool]string{false: "VIRTUAL", true: "STORED"}[strings.Contains(extra, "STORED")]
		rule.Generated = "GENERATED ALWAYS AS (" + c.expression(computed) + ") " + storage
	case strings.Contains(extra, "auto_increment"):
		rule.Counter = &table.Sequence{Identity: "BY DEFAULT", Owned: true, Increment: 1, Last: new(big.Int)}
		if n, ok := new(big.Int).SetString(next, 10); ok {
			rule.Counter.Last.Sub(n, big.NewInt(1))
		}
	case !given || c.maria && value == "NULL":
	case c.maria || strings.Contains(extra, "DEFAULT_GENERATED") || kind == "bit" || strings.HasSuffix(kind, "binary") && strings.HasPrefix(value, "0x"):
		rule.Default = c.expression(value)
	default:
		rule.Default = sqlOf.Literal(value)
	}
	return rule
}

func (c *conn) addIndexPart(s *table.Structure, row []string) {
	name, first, unique, column, prefix, descending, kind, computed := row[0], row[1] == "1", row[2] == "0", row[3], row[4], row[5] == "D", row[6], row[7]
	if first {
		s.Indexes = append(s.Indexes, table.Index{Name: name, Unique: unique})
	}
	index, part := &s.Indexes[len(s.Indexes)-1], sqlOf.Quote(column)
	switch {
	case kind == "FULLTEXT" || kind == "SPATIAL":
		index.Kind = kind
	case computed != "":
		part = "(" + c.expression(computed) + ")"
	case prefix != "":
		part += "(" + prefix + ")"
	}
	if descending {
		part += " DESC"
	}
	if first {
		index.Definition = "(" + part + ")"
	} else {
		index.Definition = strings.TrimSuffix(index.Definition, ")") + ", " + part + ")"
	}
	if index.Kind != "" || computed != "" || prefix != "" && unique || !first && index.Columns == nil {
		index.Columns = nil
	} else {
		index.Columns, index.Descending = append(index.Columns, column), append(index.Descending, descending)
	}
}
