package duckdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"millrace/internal/duck"
	"millrace/internal/table"
)

// DuckDB's catalog functions write out every table before they filter. This file keeps a copy of many tables from calling them for each.

func (d *database) DescribeAll(ctx context.Context, tables []table.Name) (map[table.Name]*table.Table, error) {
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	if _, err := l.Exec(ctx, "begin transaction read only"); err != nil {
		return nil, err
	}
	rows, err := l.Strings(ctx, fmt.Sprintf(relations, d.file.Catalog))
	if err != nil {
		return nil, err
	}
	byName, found := map[table.Name][]*string{}, map[table.Name]*table.Table{}
	for _, row := range rows {
		byName[table.Name{Schema: *row[0], Name: *row[1]}] = row
	}
	for _, name := range tables {
		if row := byName[name]; row != nil {
			if found[name], err = d.described(ctx, l, row); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// intricate matches what only the catalog can tell of a new table, and statements that may have followed it.
var intricate = regexp.MustCompile(`(?i)\b(as|collate|references|alter|drop|insert|merge|copy)\b`)

// missing asks for a table before the transaction begins, which the error would end.
func (s *session) missing(ctx context.Context, name table.Name) bool {
	// Beyond ASCII, DuckDB tells apart names that Millrace takes for one.
	if s.begun || s.link == nil || utf8.RuneCountInString(name.String()) < len(name.String()) {
		return false
	}
	_, err := s.link.DescribeStored(ctx, "select * from pragma_table_info("+sqlOf.Literal(s.db.qualified(name))+")")
	e, ok := errors.AsType[*duck.Error](err)
	return ok && e.Kind == "Catalog" && strings.HasPrefix(e.Message, "Table with name "+name.Name+" does not exist")
}

// justMade describes a table that the last statement made. For any other it gives nil.
func (s *session) justMade(ctx context.Context, name table.Name) (*table.Table, error) {
	made := func() bool { return strings.HasPrefix(s.last, "create table "+sqlOf.Table(name)+" (") }
	asGiven := made()
	if name.Schema = cmp.Or(name.Schema, s.db.schema()); !asGiven && !made() || intricate.MatchString(duck.Bare(s.last)) {
		return nil, nil
	}
	columns, err := s.link.DescribeStored(ctx, "select * from "+s.db.qualified(name))
	if err != nil {
		return nil, err
	}
	rows, err := s.link.Strings(ctx, `select "notnull"::varchar, dflt_value from pragma_table_info(`+sqlOf.Literal(s.db.qualified(name))+")")
	if err != nil {
		return nil, err
	}
	for i, row := range rows {
		columns[i].NotNull, columns[i].Default = *row[0] == "true", row[1] != nil
	}
	t := &table.Table{Name: name, Columns: columns}
	markKey(t, s.last)
	return t, nil
}
