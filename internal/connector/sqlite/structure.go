package sqlite

import (
	"context"
	"math/big"
	"slices"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

func (d *database) Structure(ctx context.Context, tables []table.Name) (*table.Catalog, error) {
	return inspect(ctx, d, func(c *conn) (*table.Catalog, error) { return c.catalog(ctx, tables) })
}

func (c *conn) catalog(ctx context.Context, tables []table.Name) (*table.Catalog, error) {
	catalog := &table.Catalog{Tables: map[table.Name]*table.Structure{}, Names: map[table.Name]table.Name{}}
	rows, err := c.query(ctx, "select type, name, tbl_name, coalesce(sql, '') from sqlite_schema order by name", nil)
	if err != nil {
		return nil, err
	}
	// SQLite takes a name in any case, and its schema keeps them as they were written.
	spelt, written, triggers := map[string]string{}, map[string]string{}, map[string][]string{}
	for _, row := range rows {
		kind, name, owner := row[0].String(), row[1].String(), row[2].String()
		if kind == "trigger" {
			triggers[strings.ToLower(owner)] = append(triggers[strings.ToLower(owner)], "trigger "+name)
			continue
		}
		catalog.Names[table.Name{Name: name}], spelt[strings.ToLower(name)], written[name] = table.Name{Name: owner}, name, row[3].String()
	}
	for _, name := range tables {
		if !strings.HasPrefix(written[name.Name], "CREATE TABLE") {
			continue
		}
		s := &table.Structure{Others: triggers[strings.ToLower(name.Name)]}
		catalog.Tables[name] = s
		if err := c.rules(ctx, s, name.Name, written[name.Name]); err != nil {
			return nil, err
		}
		if s.Indexes, err = c.indexes(ctx, name.Name, written); err != nil {
			return nil, err
		}
		if s.ForeignKeys, err = c.references(ctx, name, written[name.Name], spelt); err != nil {
			return nil, err
		}
	}
	return catalog, nil
}

// word finds a keyword among terms.
func word(terms []string, keyword string) int {
	return slices.IndexFunc(terms, func(t string) bool { return strings.EqualFold(t, keyword) })
}

// rules reads the table's CREATE statement, the only place that has its checks, collations and generated columns.
func (c *conn) rules(ctx context.Context, s *table.Structure, name, sql string) error {
	columns, err := c.query(ctx, `select name, coalesce(dflt_value, ''), hidden,
		pk > 0 and not exists (select 1 from pragma_index_list(?1) where origin = 'pk') from pragma_table_xinfo(?1)`, textCells(name))
	if err != nil {
		return err
	}
	items, _ := dialect.SQLite.List(sql)
	declared := false
	for _, terms := range items {
		for i, t := range terms[:max(len(terms)-1, 0)] {
			if strings.EqualFold(t, "check") {
				check := table.Check{Definition: "CHECK " + terms[i+1]}
				if i > 1 && strings.EqualFold(terms[i-2], "constraint") {
					check.Name = dialect.Unquote(terms[i-1])
				}
				s.Checks = append(s.Checks, check)
			}
			declared = declared || strings.EqualFold(t, "key") && word(dialect.SQLite.Tokens(terms[i+1]), "autoincrement") >= 0
		}
		declared = declared || word(terms, "autoincrement") >= 0
	}
	for i, column := range columns {
		rule, terms := table.Rule{Column: column[0].String(), Default: column[1].String()}, items[i][1:]
		if strings.HasPrefix(rule.Default, `"`) { // which SQLite takes for a string here
			rule.Default = dialect.SQLite.Literal(dialect.Unquote(rule.Default))
		}
		if at := word(terms, "collate"); at >= 0 {
			rule.Collation = terms[at+1]
		}
		if at := word(terms, "as"); at >= 0 {
			rule.Generated = "GENERATED ALWAYS AS " + terms[at+1] + map[int64]string{3: " STORED"}[column[2].integer()]
		}
		if column[3].integer() != 0 {
			rule.Counter = &table.Sequence{Identity: "BY DEFAULT", Owned: true, Implicit: !declared, Increment: 1, Last: new(big.Int)}
		}
		if rule.Counter != nil && declared {
			rows, err := c.query(ctx, "select coalesce(max(seq), 0) from sqlite_sequence where name = ?1", textCells(name))
			if err != nil {
				return err
			}
			rule.Counter.Last.SetInt64(rows[0][0].integer())
		}
		if rule != (table.Rule{Column: rule.Column}) {
			s.Rules = append(s.Rules, rule)
		}
	}
	return nil
}

func (c *conn) indexes(ctx context.Context, name string, written map[string]string) (indexes []table.Index, err error) {
	rows, err := c.query(ctx, `select i.name, i."unique", i.origin = 'u', i.partial or exists (select 1 from pragma_index_xinfo(i.name) where cid = -2),
		k.seqno, coalesce(k.name, ''), k."desc", k.coll
		from pragma_index_list(?1) i, pragma_index_xinfo(i.name) k where i.origin <> 'pk' and k.key order by i.name, k.seqno`, textCells(name))
	var parts []string
	for _, row := range rows {
		if row[4].integer() == 0 {
			indexes, parts = append(indexes, table.Index{Name: row[0].String(), Unique: row[1].integer() != 0, Constraint: row[2].integer() != 0}), nil
		}
		index := &indexes[len(indexes)-1]
		if row[3].integer() == 0 {
			index.Columns, index.Descending = append(index.Columns, row[5].String()), append(index.Descending, row[6].integer() != 0)
		}
		parts = append(parts, quote(row[5].String())+" COLLATE "+quote(row[7].String()))
		if _, index.Definition = dialect.SQLite.List(written[index.Name]); index.Constraint {
			index.Name, index.Definition = "", "("+strings.Join(parts, ", ")+")"
		}
	}
	return indexes, err
}

func (c *conn) references(ctx context.Context, name table.Name, sql string, spelt map[string]string) (keys []table.Reference, err error) {
	rows, err := c.query(ctx, `select k.seq, k."table", k."from", k.on_delete, k.on_update, coalesce((select name from pragma_table_info(k."table") p
		where case when k."to" is null then p.pk = k.seq + 1 else p.name = k."to" collate nocase end), k."to", '')
		from pragma_foreign_key_list(?1) k order by k.id desc, k.seq`, textCells(name.Name))
	if len(rows) == 0 {
		return nil, err
	}
	// The keys come in the order in which they were written.
	var options []string
	items, _ := dialect.SQLite.List(sql)
	for _, term := range slices.Concat(items...) {
		if strings.EqualFold(term, "references") {
			options = append(options, "")
		} else if strings.EqualFold(term, "deferred") && len(options) > 0 {
			options[len(options)-1] = "DEFERRABLE INITIALLY DEFERRED"
		}
	}
	action := func(c cell) string { return strings.TrimPrefix(c.String(), "NO ACTION") }
	for _, row := range rows {
		if row[0].integer() == 0 {
			parent := table.Name{Name: row[1].String()}
			if own, ok := spelt[strings.ToLower(parent.Name)]; ok {
				parent.Name = own
			}
			keys = append(keys, table.Reference{ForeignKey: table.ForeignKey{Table: name, Parent: parent},
				OnDelete: action(row[3]), OnUpdate: action(row[4]), Options: options[len(keys)]})
		}
		key := &keys[len(keys)-1]
		key.Columns, key.ParentColumns = append(key.Columns, row[2].String()), append(key.ParentColumns, row[5].String())
	}
	return keys, err
}
