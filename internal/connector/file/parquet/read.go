package parquet

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// source is files that make one table.
type source struct {
	format
	layouts []*layout
	columns []table.Column
	// places[l][c] is where layout l has column c, or -1.
	places [][]int
}

func (f format) Describe(ctx context.Context, files []file.File, _ file.Options) (*file.Contents, error) {
	layouts, count, err := f.layouts(ctx, files)
	if err != nil {
		return nil, err
	}
	s := &source{format: f, layouts: layouts}
	if err := s.matchColumns(); err != nil {
		return nil, err
	}
	s.columns = file.WithHidden(s.columns)
	contents := &file.Contents{Table: table.Table{Columns: slices.Clone(s.columns), Rows: count}, Read: s.read, Relation: s.relation}
	// A key says nothing about rows in different files.
	if len(files) == 1 {
		contents.Table.Key = layouts[0].key
	}
	return contents, nil
}

// matchColumns unites the layouts by name. The engine's own way would turn bigint and double into double.
func (s *source) matchColumns() error {
	var origins []string
	for _, l := range s.layouts {
		names, own := table.Names(s.columns), table.Names(l.columns)
		places := slices.Repeat([]int{-1}, len(names))
		for i, c := range l.columns {
			at := table.Match(names, c.Name)
			if at < 0 || table.Match(own, names[at]) != i {
				c.NotNull = c.NotNull && l == s.layouts[0]
				s.columns, places, origins = append(s.columns, c), append(places, i), append(origins, l.files[0].Name)
				continue
			}
			t, ok := commonType(s.columns[at].Type, c.Type)
			if !ok {
				return diag.Failf(diag.Pos{}, "column %q is %s in %s and %s in %s, and no type holds both exactly",
					c.Name, s.columns[at].Type, origins[at], c.Type, l.files[0].Name).Hintf("read the files separately, and cast the column")
			}
			places[at], s.columns[at].Type = i, t
		}
		for c, at := range places {
			s.columns[c].NotNull = s.columns[c].NotNull && at >= 0 && l.columns[at].NotNull
		}
		s.places = append(s.places, places)
	}
	return nil
}

func commonType(a, b table.Type) (table.Type, bool) {
	scale := max(a.Scale, b.Scale)
	for _, t := range []table.Type{
		a, b, table.Of(a.Kind), table.Of(table.Int64),
		table.DecimalOf(max(a.Precision-a.Scale, b.Precision-b.Scale)+scale, scale),
		table.DecimalOf(table.MaxPrecision, scale), table.Of(table.Numeric),
	} {
		if (t.Kind != table.Decimal || t.Precision > 0) && t.Holds(a) && t.Holds(b) && (t.Padded == a.Padded || t.Padded == b.Padded) {
			t.Padded = a.Padded && a == b
			return t, true
		}
	}
	return a, false
}

func (s *source) read(ctx context.Context, columns []table.Column, _ func(connector.Rejected) error) (*connector.Rows, error) {
	sql, err := s.query(table.Names(columns))
	if err != nil {
		return nil, err
	}
	rows, err := duckdb.EngineRows(ctx, s.engine, sql, columns)
	if err != nil {
		return nil, err
	}
	// The engine checks no lengths.
	for _, c := range columns {
		if own := s.columns[slices.Index(table.Names(s.columns), c.Name)].Type; own != c.Type && !c.Type.Holds(own) {
			rows.EngineSQL = ""
		}
	}
	return rows, nil
}

func (s *source) relation(context.Context) (string, error) {
	names := table.Names(s.columns)
	wide := slices.ContainsFunc(s.layouts, func(l *layout) bool { return slices.Contains(l.wide, true) })
	// A wide decimal is an error only if it is read.
	if !engineKeeps(names) || wide {
		return "", nil
	}
	sql, err := s.query(names)
	return "(" + sql + ")", err
}

// engineKeeps reports whether the engine takes these names as they are: none is empty, and none differs from another only in case.
func engineKeeps(names []string) bool {
	folded := map[string]bool{"": true}
	for _, name := range names {
		folded[strings.ToLower(name)] = true
	}
	return len(folded) > len(names)
}

func (s *source) query(names []string) (string, error) {
	all := table.Names(s.columns)
	selects := make([]string, len(s.layouts))
	for i, l := range s.layouts {
		list := make([]string, len(names))
		for j, name := range names {
			c := slices.Index(all, name)
			if c < 0 {
				return "", fmt.Errorf("%s has no column %q", l.files[0].Name, name)
			}
			value, err := s.value(i, c)
			if err != nil {
				return "", err
			}
			if list[j] = value; name != "" {
				list[j] += " as " + sqlOf.Quote(name)
			}
		}
		selects[i] = "select " + strings.Join(list, ", ") + " from " + l.scan("")
	}
	return strings.Join(selects, " union all "), nil
}

// value gives the SQL for a column in a layout.
func (s *source) value(layout, c int) (string, error) {
	l, places, column := s.layouts[layout], s.places[layout], s.columns[c]
	switch {
	case column.Hidden && column.Name == file.LineColumn:
		return "file_row_number + 1", nil
	case column.Hidden:
		names := make([]string, len(l.files))
		for i, f := range l.files {
			names[i] = sqlOf.Literal(f.Name)
		}
		return "[" + strings.Join(names, ", ") + "][file_index::bigint + 1]", nil
	case c >= len(places) || places[c] < 0:
		return "cast(null as " + sqlOf.Type(column.Type) + ")", nil
	case l.wide[places[c]]:
		return "", diag.Failf(diag.Pos{File: l.files[0].Name}, "column %q has decimals of more than %d digits, which cannot be read exactly", column.Name, table.MaxPrecision).
			Hintf("leave the column out, or have the file written with it as text")
	case l.columns[places[c]].Type == column.Type && column.Type.Kind != table.Interval:
		return alias(places[c]), nil
	}
	return "cast(" + alias(places[c]) + " as " + sqlOf.Type(column.Type) + ")", nil
}
