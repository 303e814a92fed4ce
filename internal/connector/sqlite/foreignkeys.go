package sqlite

import (
	"context"
	"maps"
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// foreignKeys lists the foreign keys of the tables whose SQL mentions a name. Parent is spelt as the child spells it,
// and ParentColumns is empty where the child names none.
func (c *conn) foreignKeys(ctx context.Context, name string) (keys []table.ForeignKey, err error) {
	if strings.ContainsAny(name, "'\"`") { // which the SQL may have doubled
		name = ""
	}
	rows, err := c.query(ctx, `select t.name, k."table", k.seq, k."from", k."to"
		from sqlite_schema t, pragma_foreign_key_list(t.name, 'main') k
		where t.type = 'table' and t.sql like ?1 and t.sql like '%references%' order by t.name, k.id, k.seq`, textCells("%"+name+"%"))
	for _, row := range rows {
		if row[2].integer() == 0 {
			keys = append(keys, table.ForeignKey{Table: table.Name{Name: row[0].String()}, Parent: table.Name{Name: row[1].String()}})
		}
		key := &keys[len(keys)-1]
		key.Columns = append(key.Columns, row[3].String())
		if row[4].class() != classNull {
			key.ParentColumns = append(key.ParentColumns, row[4].String())
		}
	}
	return keys, err
}

func (c *conn) referencesTo(ctx context.Context, t *table.Table) (references []table.ForeignKey, err error) {
	keys, err := c.foreignKeys(ctx, t.Name.Name)
	names := table.Names(t.Columns)
	for _, key := range keys {
		if !strings.EqualFold(key.Parent.Name, t.Name.Name) {
			continue
		}
		for i, name := range key.ParentColumns {
			if at := table.Match(names, name); at >= 0 {
				key.ParentColumns[i] = names[at]
			}
		}
		if key.Parent = t.Name; key.ParentColumns == nil {
			key.ParentColumns = t.Key
		}
		references = append(references, key)
	}
	return references, err
}

// integrity notices foreign keys that a session breaks. SQLite's own enforcement
// stays off, because with it a DELETE cascades and so changes other tables.
type integrity struct {
	conn *conn
	seen map[write]bool
	// before has the broken keys of each table at risk, from before the first write that put it at risk.
	before map[string][]brokenKey
}

type brokenKey struct {
	id, rows int64
	parent   string
}

// watch must be called between preparing a statement and running it.
func (g *integrity) watch(ctx context.Context) error {
	writes := slices.DeleteFunc(g.conn.writes(), func(w write) bool { return g.seen[w] })
	for _, w := range writes {
		keys, err := g.conn.foreignKeys(ctx, w.table)
		if err != nil {
			return err
		}
		for _, key := range keys {
			child := key.Table.Name
			if _, known := g.before[child]; known || child != w.table && (w.onlyAdds || !strings.EqualFold(key.Parent.Name, w.table)) {
				continue
			}
			broken, err := g.broken(ctx, child)
			if err != nil {
				return err
			}
			g.before[child] = broken
		}
		g.seen[w] = true
	}
	return nil
}

func (g *integrity) broken(ctx context.Context, child string) ([]brokenKey, error) {
	rows, err := g.conn.query(ctx, "select fkid, count(*), parent from pragma_foreign_key_check(?1, 'main') group by fkid", textCells(child))
	if hasCode(err, codeError) {
		return nil, nil // the table is gone, or its key points at columns that are not unique, which SQLite cannot check
	}
	keys := make([]brokenKey, len(rows))
	for i, row := range rows {
		keys[i] = brokenKey{row[0].integer(), row[1].integer(), row[2].String()}
	}
	return keys, err
}

// check fails if a foreign key is broken that was whole.
func (g *integrity) check(ctx context.Context) error {
	for _, child := range slices.Sorted(maps.Keys(g.before)) {
		now, err := g.broken(ctx, child)
		if err != nil {
			return err
		}
		for _, key := range now {
			if !slices.ContainsFunc(g.before[child], func(old brokenKey) bool { return old.id == key.id }) {
				return diag.Failf(diag.Pos{}, "a foreign key would break: %d of the rows in %s would refer to no row of %s", key.rows, child, key.parent).
					Hintf("load %s first, and keep its rows that are referred to", key.parent)
			}
		}
	}
	return nil
}
