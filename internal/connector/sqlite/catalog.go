package sqlite

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

func quote(name string) string { return dialect.SQLite.Quote(name) }

// tables leaves out SQLite's own tables, and those in which a virtual table keeps its data.
func (c *conn) tables(ctx context.Context) ([]connector.Entry, error) {
	rows, err := c.query(ctx, `select name, type = 'view' from pragma_table_list
		where schema = 'main' and type <> 'shadow' and name not like 'sqlite\_%' escape '\' order by name`, nil)
	entries := make([]connector.Entry, len(rows))
	for i, row := range rows {
		entries[i] = connector.Entry{Name: table.Name{Name: row[0].String()}, View: row[1].integer() != 0}
	}
	return entries, err
}

// find gives a table's own spelling. A session's temporary tables come first, as they do in SQL.
func (c *conn) find(ctx context.Context, name table.Name) (*table.Table, error) {
	if name.Schema == "" || strings.EqualFold(name.Schema, mainSchema) {
		const all = `select name, type = 'view' from (select name, type from sqlite_temp_schema
			union all select name, type from sqlite_schema) where type in ('table', 'view')`
		rows, err := c.query(ctx, all+" and name = ?1", textCells(name.Name))
		if err == nil && len(rows) == 0 {
			rows, err = c.query(ctx, all, nil)
		}
		if err != nil {
			return nil, err
		}
		names := make([]string, len(rows))
		for i, row := range rows {
			names[i] = row[0].String()
		}
		if i := table.Match(names, name.Name); i >= 0 {
			return &table.Table{Name: table.Name{Name: names[i]}, View: rows[i][1].integer() != 0, Rows: -1}, nil
		}
	}
	return nil, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
}

// declaration is a column as its table declares it.
type declaration struct {
	table.Column
	affinity affinity
	// keyPlace counts from 1, and is 0 outside the primary key.
	keyPlace int
	// rowid marks an INTEGER PRIMARY KEY, in which SQLite replaces NULL by a new number.
	rowid bool
}

func (c *conn) declarations(ctx context.Context, name string) ([]declaration, error) {
	rows, err := c.query(ctx, `select name, type, "notnull", dflt_value is not null, hidden, pk,
		pk > 0 and not exists (select 1 from pragma_index_list(?1) where origin = 'pk'),
		case when type like 'any' then (select max("strict") from pragma_table_list(?1)) else 0 end
		from pragma_table_xinfo(?1) where hidden <> 1`, textCells(name))
	all := make([]declaration, len(rows))
	for i, row := range rows {
		declared, rowid := row[1].String(), row[6].integer() != 0
		if row[7].integer() != 0 {
			declared = "" // only in a STRICT table does ANY convert nothing
		}
		all[i] = declaration{affinity: affinityOf(declared), keyPlace: int(row[5].integer()), rowid: rowid, Column: table.Column{
			Name: row[0].String(), Type: declaredType(declared), NotNull: rowid || row[2].integer() != 0,
			Default: rowid || row[3].integer() != 0, Generated: row[4].integer() != 0,
		}}
	}
	return all, err
}

func (c *conn) describe(ctx context.Context, name table.Name) (*table.Table, error) {
	t, err := c.find(ctx, name)
	if err != nil {
		return nil, err
	}
	if t.View {
		t.Columns, err = c.describeQuery(ctx, "select * from "+quote(t.Name.Name), nil)
	} else {
		err = c.describeTable(ctx, t)
	}
	if err != nil {
		return nil, fmt.Errorf("describing %s: %w", t.Name, err)
	}
	return t, nil
}

func (c *conn) describeTable(ctx context.Context, t *table.Table) error {
	declared, err := c.declarations(ctx, t.Name.Name)
	if err != nil {
		return err
	}
	var untyped []string
	for _, d := range declared {
		d.Collated = !c.binary(t.Name.Name, d.Name)
		t.Columns = append(t.Columns, d.Column)
		if d.Type.Kind == "" {
			untyped = append(untyped, d.Name)
		}
	}
	t.Key = keyOf(declared)
	if t.Rows, err = c.estimate(ctx, t.Name.Name); err != nil || untyped == nil {
		return err
	}
	surveyed, err := c.describeQuery(ctx, "select "+dialect.SQLite.QuoteAll(untyped)+" from "+quote(t.Name.Name), nil)
	if err != nil {
		return err
	}
	for i := range t.Columns {
		if column := &t.Columns[i]; column.Type.Kind == "" {
			column.Type, surveyed = surveyed[0].Type, surveyed[1:]
			// Such a column compares numbers as numbers, which its text does not show.
			column.Collated = column.Collated || column.Type.Native == mixedType
		}
	}
	return nil
}

func keyOf(declared []declaration) (key []string) {
	for _, d := range slices.SortedFunc(slices.Values(declared), func(a, b declaration) int { return a.keyPlace - b.keyPlace }) {
		if d.keyPlace > 0 {
			key = append(key, d.Name)
		}
	}
	return key
}

// estimate takes the span of the rowids, unless the file is too small to hold so many rows.
func (c *conn) estimate(ctx context.Context, name string) (int64, error) {
	rows, err := c.query(ctx, fmt.Sprintf(`select coalesce((select max(_rowid_) from %[1]s) - (select min(_rowid_) from %[1]s) + 1, 0),
		page_count * page_size / 8 from pragma_page_count, pragma_page_size`, quote(name)), nil)
	if hasCode(err, codeError) { // WITHOUT ROWID
		return -1, nil
	}
	if err != nil || rows[0][0].class() != classInteger || rows[0][0].integer() > rows[0][1].integer() {
		return -1, err
	}
	return rows[0][0].integer(), nil
}

// prepareQuery readies one statement that gives rows and changes nothing.
func (c *conn) prepareQuery(ctx context.Context, sql string) (*statement, error) {
	s, err := c.prepare(ctx, sql)
	if err == nil && (!s.readOnly || len(s.names) == 0) {
		s.close()
		return nil, errors.New("only a query that changes nothing can be read")
	}
	return s, err
}

// describeQuery runs the query if a column has no declared kind.
func (c *conn) describeQuery(ctx context.Context, sql string, args []byte) ([]table.Column, error) {
	s, err := c.prepareQuery(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer s.close()
	columns := make([]table.Column, len(s.names))
	for i, name := range s.names {
		columns[i] = table.Column{Name: name, Type: declaredType(s.declared[i])}
	}
	seen := make([]survey, len(columns))
	if slices.ContainsFunc(columns, func(c table.Column) bool { return c.Type.Kind == "" }) {
		err = s.fetch(ctx, args, func(data []byte, _ int) error {
			for len(data) > 0 {
				for i := range seen {
					var value cell
					value, data = cut(data)
					seen[i].add(value)
				}
			}
			return nil
		})
	}
	for i := range columns {
		if columns[i].Type.Kind == "" {
			columns[i].Type = seen[i].narrowest()
		}
		columns[i].Collated = columns[i].Type.Kind == table.Text // SQLite does not tell a result's collation
	}
	return columns, err
}
