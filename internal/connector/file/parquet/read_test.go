package parquet

import (
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/parquet"
	pages "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"millrace/internal/table"
	"millrace/internal/testserver"
)

func TestOtherWritersFiles(t *testing.T) {
	read := func(name string) []string { return lines(t, must(describe(t, testserver.Data(t, "parquet/"+name)))) }
	expect(t, read("alltypes_plain.parquet")[1:2], `5|false|1|1|1|10|1.1|10.1|\x30332f30312f3039|\x31|2009-03-01 00:01:00`)
	var decimals []string
	for i := range 24 {
		decimals = append(decimals, fmt.Sprintf("%d.00", i+1))
	}
	expect(t, read("byte_array_decimal.parquet"), decimals...)
	expect(t, read("nested_lists.snappy.parquet")[:1], `[[["a","b"],["c"]],[null,["d"]]]|1`)
	expect(t, read("nullable.impala.parquet")[5:6], "6|NULL|NULL|NULL|NULL|NULL")

	var want []string
	text := must(os.ReadFile(testserver.Data(t, "parquet/delta_encoding_optional_column_expect.csv")))
	for _, record := range must(csv.NewReader(strings.NewReader(string(text))).ReadAll())[1:] {
		for i, value := range record {
			if value == "" {
				record[i] = "NULL"
			}
		}
		want = append(want, strings.Join(record, "|"))
	}
	expect(t, read("delta_encoding_optional_column.parquet"), want...)
}

func TestNestedFilesAreRewrittenWhole(t *testing.T) {
	source := must(describe(t, testserver.Data(t, "parquet/nullable.impala.parquet")))
	for _, inEngine := range []bool{true, false} {
		rows, path := must(source.Read(t.Context(), source.Table.Columns[:6], nil)), filepath.Join(t.TempDir(), "copy.parquet")
		if !inEngine {
			rows.EngineSQL = ""
		}
		must(write(t, path, rows, nil))
		copied := must(describe(t, path))
		expect(t, types(copied), types(source)...)
		expect(t, lines(t, copied), lines(t, source)...)
	}
}

func TestPathsAreLiteral(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "n=7")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	names := []string{"a1.parquet", "a[1].parquet", "a?.parquet", "a*.parquet", `it's "{a}".parquet`, `a\1.parquet`}
	for i, name := range names {
		must(write(t, filepath.Join(dir, name), query(t, fmt.Sprintf("select %d as n, [1] as file_row_number", i)), nil))
	}
	for i, name := range names {
		c := must(describe(t, filepath.Join(dir, name)))
		expect(t, lines(t, c, c.Table.Columns...), fmt.Sprintf("%d|[1]|%s|1", i, name))
	}
}

func TestFilesAreMatchedByName(t *testing.T) {
	first := written(t, "select 1::int as id, 1.5 as n, 'x' as only_here")
	second := written(t, "select 10.25 as N, 9007199254740993 as id, true as later")
	c := must(describe(t, first, second))
	expect(t, types(c), "id bigint", "n decimal(4,2)", "only_here text", "later boolean")
	expect(t, lines(t, c), "1|1.50|x|NULL", "9007199254740993|10.25|NULL|true")
	relation := must(engine.Describe(t.Context(), "from "+must(c.Relation(t.Context()))))
	for i, column := range c.Table.Columns {
		if relation[i].Name != column.Name || relation[i].Type != column.Type {
			t.Errorf("the relation has %v for %v", relation[i], column)
		}
	}
	_, err := describe(t, second, written(t, "select 0.5::double as id"))
	expectError(t, err, `column "id" is bigint in t.parquet and double`)
}

// foreign writes one required column with another library.
func foreign(t *testing.T, logical schema.LogicalType, physical parquet.Type, fill func(pages.ColumnChunkWriter)) string {
	path := filepath.Join(t.TempDir(), "foreign.parquet")
	field := must(schema.NewPrimitiveNodeLogical("v", parquet.Repetitions.Required, logical, physical, -1, -1))
	w := pages.NewParquetWriter(must(os.Create(path)), must(schema.NewGroupNode("root", parquet.Repetitions.Required, schema.FieldList{field}, -1)))
	fill(must(must(w.AppendRowGroupChecked()).NextColumn()))
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWideDecimalsNeverBecomeDoubles(t *testing.T) {
	c := must(describe(t, foreign(t, schema.NewDecimalLogicalType(50, 2), parquet.Types.ByteArray, func(w pages.ColumnChunkWriter) {
		must(w.(*pages.ByteArrayColumnChunkWriter).WriteBatch([]parquet.ByteArray{{1, 2, 3, 4, 5, 6, 7, 8, 9}}, nil, nil))
	})))
	expect(t, types(c), "v numeric(50,2)")
	_, err := c.Read(t.Context(), c.Table.Columns, nil)
	expectError(t, err, "more than 38 digits")
	expect(t, []string{must(c.Relation(t.Context()))}, "")
}

func TestInt96KeepsNanosecondsOrFarYears(t *testing.T) {
	const epoch, lastDay = 2440588, 5373484
	path := func(day uint32, nanoseconds uint64) string {
		return foreign(t, schema.NoLogicalType{}, parquet.Types.Int96, func(w pages.ColumnChunkWriter) {
			value := parquet.Int96(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(nil, nanoseconds), day))
			must(w.(*pages.Int96ColumnChunkWriter).WriteBatch([]parquet.Int96{value}, nil, nil))
		})
	}
	expect(t, lines(t, must(describe(t, path(epoch, 1001)))), "1970-01-01 00:00:00.000001001")
	expect(t, lines(t, must(describe(t, path(lastDay, 1000)))), "9999-12-31 00:00:00.000001")
	_, err := describe(t, path(lastDay, 1001))
	expectError(t, err, "both nanoseconds and years")
}

func TestNamesThatDifferInCaseAreKept(t *testing.T) {
	rows, path := query(t, "select 1, 2"), filepath.Join(t.TempDir(), "t.parquet")
	rows.Columns = []table.Column{{Name: "a", Type: table.Of(table.Int32)}, {Name: "A", Type: table.Of(table.Int32)}}
	must(write(t, path, rows, nil))
	c := must(describe(t, path))
	expect(t, types(c), "a integer", "A integer")
	expect(t, lines(t, c), "1|2")
	rows = query(t, "select 1 as a, [2] as b")
	rows.Columns[1].Name = "A"
	_, err := write(t, path, rows, nil)
	expectError(t, err, "differ only in case")
}

func TestDamagedFilesAreNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "broken.parquet")
	if err := os.WriteFile(path, []byte("id,name\n1,not parquet at all\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := describe(t, path)
	expectError(t, err, "broken.parquet")
}

func TestNotesBringNoSQLAndHaveAVersion(t *testing.T) {
	columns := []table.Column{{Name: "a", Type: table.Of(table.Text)}, {Name: "b", Type: table.Of(table.Int32)}}
	key := must(applyNotes(`{"version":1,"key":["gone"],"columns":[
		{"name":"a","type":{"kind":"numeric","native":"anything","dialect":"postgres"}},{"name":"b","type":{"kind":"interval"}}]}`, columns))
	if key != nil || columns[0].Type != table.Of(table.Numeric) || columns[1].Type != table.Of(table.Int32) {
		t.Errorf("got %v with key %v", columns, key)
	}
	_, err := applyNotes(`{"version":2}`, columns)
	expectError(t, err, "newer version")
}
