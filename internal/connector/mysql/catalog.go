package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Tables lists the connection's own database or, if it names none, all of them.
func (d *database) Tables(ctx context.Context) ([]connector.Entry, error) {
	return borrow(ctx, d, func(c *conn) ([]connector.Entry, error) { return c.tables(ctx, d.schema) })
}

func (c *conn) tables(ctx context.Context, schema string) ([]connector.Entry, error) {
	within := "= " + sqlOf.Literal(schema)
	if schema == "" {
		within = "NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')"
	}
	rows, err := c.query(ctx, `SELECT table_schema, table_name, table_type FROM information_schema.tables
WHERE table_type NOT IN ('SEQUENCE', 'TEMPORARY') AND table_schema `+within)
	slices.SortFunc(rows, slices.Compare)
	entries := make([]connector.Entry, len(rows))
	for i, row := range rows {
		entries[i] = connector.Entry{Name: table.Name{Schema: row[0], Name: row[1]}, View: strings.HasSuffix(row[2], "VIEW")}
	}
	return entries, err
}

func (d *database) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	t, err := borrow(ctx, d, func(c *conn) (*described, error) { return c.table(ctx, name) })
	if err != nil {
		return nil, err
	}
	for i, c := range t.Columns {
		t.Columns[i].NotNull = c.NotNull && (!d.nullDates || !c.Type.Kind.IsMoment())
	}
	return &t.Table, nil
}

// described is a table, with how it is stored.
type described struct {
	table.Table
	engine        string
	transactional bool
}

func (c *conn) table(ctx context.Context, name table.Name) (*described, error) {
	if name.Schema = cmp.Or(name.Schema, c.db.schema); name.Schema == "" {
		return nil, diag.Usagef(diag.Pos{}, "connection %q names no database for the table %s", c.db.cfg.Name, name).
			Hintf("end its URL with /database, set its schema, or write database.table")
	}
	t, err := c.exactly(ctx, name)
	if !errors.Is(err, connector.ErrNotFound) {
		return t, err
	}
	missing := err
	for _, step := range []struct {
		part *string
		sql  func() string
	}{
		{&name.Schema, func() string { return "SELECT schema_name FROM information_schema.schemata" }},
		{&name.Name, func() string {
			return "SELECT table_name FROM information_schema.tables WHERE table_schema = " + sqlOf.Literal(name.Schema)
		}},
	} {
		rows, err := c.query(ctx, step.sql())
		names := slices.Concat(rows...)
		i := table.Match(names, *step.part)
		if i < 0 {
			return nil, cmp.Or(err, missing)
		}
		*step.part = names[i]
	}
	return c.exactly(ctx, name)
}

// Each row begins with what it tells of. MariaDB's JSON is text with a check.
const describeSQL = `SELECT 'table', table_schema, table_name, table_type, coalesce(table_rows, -1), t.engine,
	(SELECT e.transactions FROM information_schema.engines e WHERE e.engine = t.engine)
FROM information_schema.tables t WHERE table_type <> 'TEMPORARY' AND table_schema = %[1]s AND table_name = %[2]s;
SELECT 'column', table_schema, table_name, column_name, column_type, character_set_name, collation_name, is_nullable,
	column_default IS NOT NULL /*M! AND column_default <> 'NULL'*/, extra
FROM information_schema.columns WHERE table_schema = %[1]s AND table_name = %[2]s ORDER BY ordinal_position;
SELECT 'key', table_schema, table_name, column_name FROM information_schema.statistics
WHERE table_schema = %[1]s AND table_name = %[2]s AND index_name = 'PRIMARY' ORDER BY seq_in_index`

const checksSQL = `;SELECT 'check', constraint_schema, table_name, check_clause FROM information_schema.check_constraints
WHERE constraint_schema = %[1]s AND table_name = %[2]s`

func (c *conn) exactly(ctx context.Context, name table.Name) (*described, error) {
	sql := describeSQL
	if c.maria {
		sql += checksSQL
	}
	rows, err := c.query(ctx, fmt.Sprintf(sql, sqlOf.Literal(name.Schema), sqlOf.Literal(name.Name)))
	if err != nil {
		return nil, err
	}
	t := &described{}
	for _, row := range rows {
		if row[1] != name.Schema || row[2] != name.Name {
			continue
		}
		switch about, row := row[0], row[3:]; about {
		case "table":
			t.Name, t.View, t.Rows, t.engine, t.transactional = name, strings.HasSuffix(row[0], "VIEW"), number(row[1]), row[2], row[3] == "YES"
		case "column":
			extra := row[6]
			column := table.Column{
				Name: row[0], NotNull: row[4] == "NO", Default: row[5] == "1" || strings.Contains(extra, "auto_increment"),
				Generated: strings.Contains(extra, "VIRTUAL GENERATED") || strings.Contains(extra, "STORED GENERATED"),
			}
			column.Type, column.Collated = declared(row[1], row[2], row[3])
			t.Columns = append(t.Columns, column)
		case "key":
			t.Key = append(t.Key, row[0])
		case "check":
			for i, column := range t.Columns {
				if row[0] == "json_valid("+sqlOf.Quote(column.Name)+")" && strings.HasPrefix(column.Type.Native, "longtext") {
					t.Columns[i].Type, t.Columns[i].Collated = mariaJSON, false
				}
			}
		}
	}
	switch {
	case t.Name.Name == "":
		return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	case len(t.Columns) == 0:
		return nil, fmt.Errorf("%s shows no columns: it is a broken view, or the user may not read it", name)
	}
	return t, nil
}

const referencesSQL = `SELECT referenced_table_schema, referenced_table_name, table_schema, table_name, constraint_name, column_name, referenced_column_name
FROM information_schema.key_column_usage WHERE referenced_table_schema = %s AND referenced_table_name = %s
ORDER BY table_schema, table_name, constraint_name, ordinal_position`

// plainName matches the names that InnoDB's own catalog does not encode.
var plainName = regexp.MustCompile(`^\w+/\w+$`)

func (c *conn) references(ctx context.Context, name table.Name) ([]table.ForeignKey, error) {
	// MariaDB opens every table on the server to answer. InnoDB, for users who may ask, can say sooner that there are none.
	if inner := name.Schema + "/" + name.Name; c.maria && plainName.MatchString(inner) {
		rows, err := c.query(ctx, "SELECT count(*), sum(ref_name = '"+inner+"') FROM information_schema.innodb_sys_foreign")
		if err == nil && c.warnings == 0 && number(rows[0][1]) == 0 {
			return nil, nil
		}
	}
	rows, err := c.query(ctx, fmt.Sprintf(referencesSQL, sqlOf.Literal(name.Schema), sqlOf.Literal(name.Name)))
	var keys []table.ForeignKey
	var last []string
	for _, row := range rows {
		if row[0] != name.Schema || row[1] != name.Name {
			continue
		}
		if !slices.Equal(row[2:5], last) {
			keys, last = append(keys, table.ForeignKey{Table: table.Name{Schema: row[2], Name: row[3]}, Parent: name}), row[2:5]
		}
		key := &keys[len(keys)-1]
		key.Columns, key.ParentColumns = append(key.Columns, row[5]), append(key.ParentColumns, row[6])
	}
	return keys, err
}

func (d *database) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	return borrow(ctx, d, func(c *conn) ([]table.Column, error) {
		r, err := c.prepareRead(ctx, connector.Query{SQL: sql})
		if err != nil {
			return nil, err
		}
		return r.columns, nil
	})
}
