package parquet

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/duck"
	"millrace/internal/table"
)

// staysNested reports whether the engine writes a type as a Parquet group with every value intact.
// It would make doubles of 128-bit integers, for one, so a column with those is written as JSON.
func staysNested(t table.Type) bool {
	return t.Kind == table.Nested && t.Dialect == duck.Dialect &&
		!regexp.MustCompile(`HUGEINT|BIGNUM|INTERVAL|TIMETZ|BIT|UNION|TUPLE|GEOMETRY`).MatchString(duck.Bare(t.Native))
}

// writeNested has the engine write the loads one after another, and counts the rows of the last.
func (f format) writeNested(ctx context.Context, path string, t *table.Table, loads []connector.Load) (int64, error) {
	if !engineKeeps(table.Names(t.Columns)) {
		return 0, errors.New("a Parquet file with nested columns cannot have names that are empty or differ only in case; rename them")
	}
	conn, err := f.engine.Connect()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	last := loads[len(loads)-1]
	direct := len(loads) == 1 && last.Rows.EngineSQL != ""
	selects := make([]string, len(loads))
	var count int64
	for i, load := range loads {
		from := "(" + duck.Subquery(load.Rows.EngineSQL) + ")"
		if load.Rows.EngineSQL == "" || i == 1 {
			from = fmt.Sprintf("%sstage_%d", table.OwnPrefix, i)
			if count, err = stage(ctx, conn, from, load); err != nil {
				return 0, err
			}
		}
		list := make([]string, len(t.Columns))
		for j, c := range t.Columns {
			value := "cast(null as " + sqlOf.Type(c.Type) + ")"
			if at := slices.Index(table.Names(load.Columns), c.Name); at >= 0 {
				value = fmt.Sprintf("#%d", at+1)
			}
			list[j] = stored(value, c) + " as " + sqlOf.Quote(c.Name)
		}
		selects[i] = "select " + strings.Join(list, ", ") + " from " + from
	}
	sql := fmt.Sprintf("copy (%s) to %s (format parquet, use_tmp_file false, row_group_size 32768, kv_metadata {%s: %s})",
		strings.Join(selects, " union all "), sqlOf.Literal(path), notesKey, sqlOf.Literal(notesOf(t)))
	last.Sending(sql)
	written, err := conn.Exec(ctx, sql)
	if err != nil || !direct {
		return count, err
	}
	last.Sent(int(written))
	return written, nil
}

// stage puts a load's rows in a table that goes with the connection.
func stage(ctx context.Context, conn *duck.Conn, name string, load connector.Load) (int64, error) {
	definitions := make([]string, len(load.Columns))
	for i, c := range load.Columns {
		definitions[i] = sqlOf.Quote(c.Name) + " " + sqlOf.Type(c.Type)
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf("create temp table %s (%s)", name, strings.Join(definitions, ", "))); err != nil {
		return 0, err
	}
	return duckdb.Insert(ctx, conn, name, load)
}

// stored gives the SQL that stores a value as a flat file would, with the same refusals.
func stored(value string, c table.Column) string {
	refuse := func(condition, reason string) {
		value = fmt.Sprintf("case when %s %s then error(%s) else %[1]s end", value, condition, sqlOf.Literal(fmt.Sprintf("column %q: %s", c.Name, reason)))
	}
	if c.NotNull {
		refuse("is null", "NULL "+notNull)
	}
	switch kind := c.Type.Kind; {
	case staysNested(c.Type):
		return value
	case kind == table.Nested && c.Type.Dialect == duck.Dialect:
		return "to_json(" + value + ")"
	case kind == table.Interval:
		return "cast(" + value + " as varchar)"
	case kind == table.Time:
		refuse("= '24:00:00'", "24:00:00 "+outOfRange)
	case kind.IsMoment():
		refuse("in ('infinity', '-infinity')", "infinity "+outOfRange)
	}
	return "cast(" + value + " as " + sqlOf.Type(c.Type.Portable()) + ")"
}
