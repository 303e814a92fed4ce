package parquet

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	pages "github.com/apache/arrow-go/v18/parquet/file"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/table"
)

func open(t *testing.T, path string) *pages.Reader {
	r := must(pages.OpenParquetFile(path, false))
	t.Cleanup(func() { r.Close() })
	return r
}

// independently reads a column with a library that shares no decoder with the engine, and no encoder with the writer.
func independently(r *pages.Reader, column int) (all []string) {
	for g := range r.NumRowGroups() {
		switch c := must(r.RowGroup(g).Column(column)).(type) {
		case *pages.Int32ColumnChunkReader:
			all = drain(all, c, c.ReadBatchInPage)
		case *pages.Int64ColumnChunkReader:
			all = drain(all, c, c.ReadBatchInPage)
		case *pages.BooleanColumnChunkReader:
			all = drain(all, c, c.ReadBatchInPage)
		case *pages.ByteArrayColumnChunkReader:
			all = drain[parquet.ByteArray](all, c, c.ReadBatchInPage)
		}
	}
	return all
}

func drain[T any](all []string, c pages.ColumnChunkReader, read func(int64, []T, []int16, []int16) (int64, int, error)) []string {
	values, levels := make([]T, 1000), make([]int16, 1000)
	for c.HasNext() {
		rows, _, err := read(1000, values, levels, nil)
		rest := must(values, err)
		for _, level := range levels[:rows] {
			if level < c.Descriptor().MaxDefinitionLevel() {
				all = append(all, "NULL")
				continue
			}
			all, rest = append(all, fmt.Sprint(rest[0])), rest[1:]
		}
	}
	return all
}

func TestAnotherReaderSeesTheTypes(t *testing.T) {
	r := open(t, written(t, `select 731::decimal(5,0), null::timestamp, '2000-01-01 00:00:00.000001+00'::timestamptz,
		interval '-1 microsecond', '{}'::json, uuid(), 1::decimal(30,2)`))
	var logical, values []string
	for i := range r.MetaData().NumColumns() {
		logical, values = append(logical, r.MetaData().Schema.Column(i).LogicalType().String()), append(values, independently(r, i)...)
	}
	const stamp = "Timestamp(isAdjustedToUTC=%t, timeUnit=microseconds, is_from_converted_type=false, force_set_converted_type=false)"
	expect(t, logical, "Decimal(precision=5, scale=0)", fmt.Sprintf(stamp, false), fmt.Sprintf(stamp, true), "String", "JSON", "UUID", "Decimal(precision=30, scale=2)")
	expect(t, values, "731", "NULL", "946684800000001", "-00:00:00.000001", "{}")
}

// The columns cover every width of index, dictionaries that overflow or never pay, and pages of nothing but NULL.
func TestEveryEncodingReadsBack(t *testing.T) {
	list := "range, range % 3 = 0, case when range % 7 > 0 then range // 3 end, case when range > 20000 then 'v' || range // 5 end, nullif(repeat('x', range % 4), 'xx')"
	for width := range 15 {
		list += fmt.Sprintf(", (hash(range) %% %d)::int - 5", 1<<width)
	}
	sql := "select " + list + " from range(140003)"
	path := written(t, sql)
	r, want := open(t, path), must(engine.Strings(t.Context(), sql))
	if r.NumRowGroups() != 2 {
		t.Errorf("there are %d row groups", r.NumRowGroups())
	}
	for column := range want[0] {
		got := independently(r, column)
		for row, values := range want {
			if v := values[column]; v == nil && got[row] != "NULL" || v != nil && got[row] != *v {
				t.Fatalf("column %d, row %d is %s", column, row, got[row])
			}
		}
	}
	expect(t, []string{*must(engine.Strings(t.Context(), fmt.Sprintf("select count(*) from ((%s) except all from '%s')", sql, path)))[0][0]}, "0")
}

func TestBounds(t *testing.T) {
	for values, want := range map[string]string{
		"[3, null, -7]":                           "-7 3 1",
		"[1, 18446744073709551615]::ubigint[]":    "1 18446744073709551615 0",
		"[4294967295, 2]::uinteger[]":             "2 4294967295 0",
		"[-2.5, -1, 8]::float[]":                  "-2.5 8.0 0",
		"[-2.5, -1]::double[]":                    "-2.5 -1.0 0",
		"[0]::double[]":                           "-0.0 0.0 0",
		"[1, 'nan'::double]":                      "none none 0",
		"[1, -300, 2]::decimal(30,1)[]":           "-300.0 2.0 0",
		"['b', 'é', '', 'b', 'b', 'b', 'b', 'b']": " é 0",
		"['a', repeat('z', 300)]":                 "none none 0",
		"[true, false]":                           "false true 0",
		"[null]::text[]":                          "none none 1",
	} {
		path := written(t, "select unnest("+values+") as v")
		got := must(engine.Strings(t.Context(), fmt.Sprintf(
			"select concat_ws(' ', coalesce(stats_min_value, 'none'), coalesce(stats_max_value, 'none'), stats_null_count) from parquet_metadata('%s')", path)))
		if *got[0][0] != want {
			t.Errorf("%s has bounds and NULLs %q, want %q", values, *got[0][0], want)
		}
	}
}

func TestFiltersFindNaN(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	must(engine.Exec(t.Context(), fmt.Sprintf("copy (select unnest([1, 'nan'::double]) as v) to '%s'", path)))
	relation := must(must(describe(t, path)).Relation(t.Context()))
	expect(t, []string{*must(engine.Strings(t.Context(), "select count(*) from "+relation+" where v > 5"))[0][0]}, "1")
}

// Both writers keep the same facts and refuse the same values.
func TestFlatAndNestedAgree(t *testing.T) {
	for _, last := range []struct{ sql, kind, text string }{{"1", "integer", "1"}, {"[1]", "INTEGER[]", "[1]"}} {
		sql := "select 'ab' as code, '1.50' as n, interval '-1 month 2 days -1 microsecond' as i, 5::hugeint as h, [(2 ** 100)::hugeint + 1] as big, " + last.sql + " as z"
		columns := query(t, sql).Columns
		columns[0].Type.Length, columns[0].NotNull, columns[1].Type = 2, true, table.Of(table.Numeric)
		path, more := filepath.Join(t.TempDir(), "t.parquet"), filepath.Join(t.TempDir(), "more.parquet")
		must(write(t, path, must(duckdb.EngineRows(t.Context(), engine, sql, columns)), nil, "code"))
		c := must(describe(t, path))
		line := "ab|1.50|-1 months 2 days -00:00:00.000001|5|[1267650600228229401496703205377]|" + last.text
		expect(t, types(c), "code varchar(2)", "n numeric", "i interval", "h decimal(38,0)", "big json", "z "+last.kind)
		expect(t, lines(t, c), line)
		if !slices.Equal(c.Table.Key, []string{"code"}) || !c.Table.Columns[0].NotNull || c.Table.Columns[1].NotNull {
			t.Errorf("got %+v", c.Table)
		}
		if added := must(write(t, more, must(c.Read(t.Context(), file.Visible(c.Table.Columns), nil)), &file.File{Path: path})); added != 1 {
			t.Errorf("added %d rows", added)
		}
		expect(t, lines(t, must(describe(t, more))), line, line)
		for _, value := range []string{"'infinity'::date", "'-infinity'::timestamptz", "'24:00:00'::time"} {
			_, err := write(t, path, query(t, "select unnest([null, "+value+"]) as v, "+last.sql+" as z"), nil)
			expectError(t, err, outOfRange)
		}
	}
}

// BenchmarkWrite writes a million rows shaped like TPC-H's lineitem from one part.
func BenchmarkWrite(b *testing.B) {
	rows := query(b, `select range // 4 a, (hash(range) % 200000)::int b, (hash(range, 1) % 10000)::int c, (range % 4)::int d,
		(hash(range, 2) % 50)::decimal(15,2) e, (hash(range, 3) % 10000000 / 100)::decimal(15,2) f, (hash(range, 4) % 11 / 100)::decimal(15,2) g,
		(hash(range, 5) % 9 / 100)::decimal(15,2) h, chr(65 + (hash(range, 6) % 3)::int) i, chr(70 + (hash(range, 7) % 2)::int) j,
		date '1992-01-01' + (hash(range, 8) % 2500)::int k, date '1992-01-01' + (hash(range, 9) % 2500)::int l,
		make_timestamp((hash(range, 10) % 220000000)::bigint * 1000000) m, 'DELIVER IN ' || hash(range, 11) % 4 n, 'RAIL' || hash(range, 12) % 7 o,
		case when range % 50 > 0 then 'furiously ' || hash(range, 13) end p from range(1000000)`)
	var kept []batch.Batch
	must(0, rows.Each(b.Context(), func(one batch.Batch) error { kept = append(kept, batch.Keep(one)); return nil }))
	rows.Parts = []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		for _, one := range kept {
			must(0, emit(one))
		}
		return nil
	}}}
	path := filepath.Join(b.TempDir(), "t.parquet")
	for b.Loop() {
		must(write(b, path, rows, nil))
	}
}
