package duckdb

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/duck"
	"millrace/internal/table"
)

// relations lists a database's tables and views: schema, name, definition, and rows unless it is a view.
const relations = `select * from (
	select schema_name, table_name, sql, estimated_size::varchar from duckdb_tables() where database_name = '%[1]s'
	union all
	select schema_name, view_name, sql, null from duckdb_views() where database_name = '%[1]s' and not internal)`

func (d *database) Tables(ctx context.Context) ([]connector.Entry, error) {
	if d.cfg.Write && d.file.Missing() {
		return nil, nil
	}
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	rows, err := l.Strings(ctx, fmt.Sprintf(relations, d.file.Catalog)+" order by 1, 2")
	entries := make([]connector.Entry, len(rows))
	for i, row := range rows {
		entries[i] = connector.Entry{Name: table.Name{Schema: *row[0], Name: *row[1]}, View: row[3] == nil}
	}
	return entries, err
}

func (d *database) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	if d.cfg.Write && d.file.Missing() {
		return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	}
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	if _, err := l.Exec(ctx, "begin transaction read only"); err != nil {
		return nil, err
	}
	return d.describe(ctx, l, name, false)
}

func (d *database) describe(ctx context.Context, l *link, name table.Name, forWriter bool) (*table.Table, error) {
	schema := cmp.Or(name.Schema, d.schema())
	rows, err := l.Strings(ctx, fmt.Sprintf(relations, d.file.Catalog)+fmt.Sprintf(
		" where lower(schema_name) = lower(%s) and lower(table_name) = lower(%s)", sqlOf.Literal(schema), sqlOf.Literal(name.Name)))
	if err != nil {
		return nil, err
	}
	names := make([]string, len(rows))
	for i, row := range rows {
		names[i] = *row[0] + "." + *row[1]
	}
	found := table.Match(names, schema+"."+name.Name)
	if found < 0 {
		return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	}
	t, err := d.described(ctx, l, rows[found])
	if err != nil || !forWriter || t.View || !indexed(*rows[found][2]) {
		return t, err
	}
	return t, d.addReferences(ctx, l, t)
}

// described completes a row of relations.
func (d *database) described(ctx context.Context, l *link, row []*string) (t *table.Table, err error) {
	t = &table.Table{Name: table.Name{Schema: *row[0], Name: *row[1]}, View: row[3] == nil, Rows: -1}
	if t.Columns, err = l.DescribeStored(ctx, "select * from "+d.qualified(t.Name)); err != nil {
		return nil, err
	}
	if t.View {
		// DuckDB does not tell the collation of a view's columns.
		for i, c := range t.Columns {
			t.Columns[i].Collated = c.Type.Kind == table.Text
		}
		return t, nil
	}
	if t.Rows, err = strconv.ParseInt(*row[3], 10, 64); err != nil {
		return nil, err
	}
	markColumns(t.Columns, *row[2])
	markKey(t, *row[2])
	return t, nil
}

// indexed reports whether a table's definition has a key, without which nothing can refer to it.
func indexed(definition string) bool {
	bare := duck.Bare(definition)
	return strings.Contains(bare, "PRIMARY KEY") || strings.Contains(bare, "UNIQUE")
}

// markColumns reads the clauses of the CREATE TABLE that DuckDB writes, the only place that tells collations.
func markColumns(columns []table.Column, definition string) {
	var outer []byte
	depth := 0
	for _, c := range []byte(duck.Bare(definition)) {
		switch {
		case c == '(' || c == '[' || c == '{':
			depth++
		case c == ')' || c == ']' || c == '}':
			depth--
		case depth == 1:
			outer = append(outer, c)
		}
	}
	for i, clauses := range strings.Split(string(outer), ",")[:len(columns)] {
		c := &columns[i]
		// The column's name is blank if it was quoted, and otherwise comes before the first blank.
		_, clauses, _ = strings.Cut(strings.TrimPrefix(clauses, " "), " ")
		c.NotNull = strings.Contains(clauses, " NOT NULL") || strings.Contains(clauses, " PRIMARY KEY")
		c.Collated = strings.Contains(clauses, " COLLATE ")
		c.Generated = strings.Contains(clauses, " GENERATED ALWAYS")
		c.Default = strings.Contains(clauses, " DEFAULT")
	}
}

// markKey finds the primary key in a CREATE TABLE.
func markKey(t *table.Table, definition string) {
	items, _ := sqlOf.List(definition)
	for _, terms := range items {
		at := slices.IndexFunc(terms, func(term string) bool { return strings.EqualFold(term, "primary") })
		if at < 0 {
			continue
		}
		key := []string{dialect.Unquote(terms[0])}
		if at == 0 || strings.EqualFold(terms[0], "constraint") {
			key = names(terms[at+2])
		}
		for _, name := range key {
			if i := table.Match(table.Names(t.Columns), name); i >= 0 {
				t.Key, t.Columns[i].NotNull = append(t.Key, t.Columns[i].Name), true
			}
		}
	}
}

func (d *database) addReferences(ctx context.Context, l *link, t *table.Table) error {
	// A foreign key cannot leave its schema.
	rows, err := l.Strings(ctx, fmt.Sprintf(`select table_name, to_json(constraint_column_names), to_json(referenced_column_names)
		from duckdb_constraints() where database_name = '%s' and schema_name = %s
		and constraint_type = 'FOREIGN KEY' and lower(referenced_table) = lower(%s)
		order by table_name, constraint_index`, d.file.Catalog, sqlOf.Literal(t.Name.Schema), sqlOf.Literal(t.Name.Name)))
	for _, row := range rows {
		key := table.ForeignKey{Table: table.Name{Schema: t.Name.Schema, Name: *row[0]}, Parent: t.Name}
		if err := cmp.Or(json.Unmarshal([]byte(*row[1]), &key.Columns), json.Unmarshal([]byte(*row[2]), &key.ParentColumns)); err != nil {
			return err
		}
		t.ReferencedBy = append(t.ReferencedBy, key)
	}
	return err
}
