package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

func TestReadingValues(t *testing.T) {
	for _, c := range []struct{ declared, values, kind, want, misfit string }{
		{"TINYINT", "(300)", "bigint", "300", ""},
		{"NVARCHAR(2)", "('longer')", "text", "longer", ""},
		{"DATETIME", "('2009-01-01T10:00:00.5'), ('2009-01-02')", "timestamp", "2009-01-01 10:00:00.5|2009-01-02 00:00:00", ""},
		{"NUMERIC(10,2)", "(0.99), (-3), (0.1 + 0.2)", "decimal(10,2)", "0.99|-3.00|0.30", ""},
		{"NUMERIC", "(0.1 + 0.2), (1e20)", "numeric", "0.30000000000000004|100000000000000000000", ""},
		{"DOUBLE PRECISION", "(1), (9e999)", "double", "1|Infinity", ""},
		{"", "(1), (9007199254740993)", "bigint", "1|9007199254740993", ""},
		{"", "(1), (1.5)", "double", "1|1.5", ""},
		{"", "(9007199254740993), (1.5)", "numeric", "9007199254740993|1.5", ""},
		{"", "(1), (0.1 + 0.2), ('007'), (x'ff')", "text", `1|0.30000000000000004|007|\xff`, ""},
		{"", "(x'ff')", "blob", `\xff`, ""},
		{"STRING", "('a')", "text", "a", ""},
		{"INTEGER", "(1), ('n/a')", "bigint", "", `column "v", rowid = 2: "n/a" is not a valid bigint`},
		{"INTEGER", "(1.5)", "bigint", "", "without rounding"},
		{"INTEGER", "('')", "bigint", "", "is not a valid bigint"},
		{"BOOLEAN", "(2)", "boolean", "", "is not a valid boolean"},
		{"DATE", "('2020-01-01 10:00:00')", "date", "", "without rounding"},
		{"DATE", "('0000-00-00')", "date", "", "is not a valid date"},
		{"DATETIME", "(1700000000)", "timestamp", "", "is not a valid timestamp"},
		{"DATETIME", "('2020-01-01 10:00:00+02:00')", "timestamp", "", "has a time zone"},
		{"NUMERIC(10,2)", "(1.239)", "decimal(10,2)", "", "without rounding"},
		{"NUMERIC(4,2)", "(100)", "decimal(4,2)", "", "does not fit"},
		{"NUMERIC(20,0)", "(1234567890123456.5)", "decimal(20,0)", "", "without rounding"},
		{"TEXT", "(x'61')", "text", "", "is stored as a blob"},
		{"TEXT", "(cast(x'ff' as text))", "text", "", "is not valid UTF-8"},
		{"BLOB", `('\x00')`, "blob", "", "is stored as text"},
	} {
		t.Run(c.declared+" "+c.values, func(t *testing.T) {
			f := newFile(t, "create table t (v "+c.declared+"); insert into t values "+c.values)
			if got := f.describe("t").Columns[0].Type.String(); got != c.kind {
				t.Errorf("got the type %s, want %s", got, c.kind)
			}
			if got, err := f.decoded("v"); c.misfit != "" {
				f.misfit(err, c.misfit)
			} else if err != nil || got != c.want {
				t.Errorf("got %s and %v, want %s", got, err, c.want)
			}
		})
	}
}

func TestAMisfitNamesItsKey(t *testing.T) {
	f := newFile(t, "create table t (a text, b int, v date, primary key (a, b)) without rowid; insert into t values ('x', 7, 'soon')")
	for _, rows := range []*connector.Rows{f.rows(), f.rows("v")} {
		f.misfit(rows.Each(t.Context(), func(batch.Batch) error { return nil }), `column "v", a = "x", b = 7: "soon"`)
	}
}

// oneColumn gives a flow of values, in which "NULL" is NULL.
func oneColumn(column table.Column, values ...string) *connector.Rows {
	columns := []table.Column{column}
	return &connector.Rows{Columns: columns, Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
		b, parse := batch.NewBuilder(columns, emit), batch.Parse(column.Type)
		for _, value := range values {
			if value == "NULL" {
				b.Vectors[0].Null()
			} else if err := parse(b.Vectors[0], []byte(value)); err != nil {
				return err
			}
			if err := b.EndRow(len(value)); err != nil {
				return err
			}
		}
		return b.Flush()
	}}}}
}

func TestWritingValues(t *testing.T) {
	for _, c := range []struct{ declared, value, want, misfit string }{
		{"DECIMAL(15,2)", "7.00", "integer|7", ""},
		{"DECIMAL(15,2)", "0.10", "real|0.1", ""},
		{"DECIMAL_BLOB(30,2)", "9007199254740993.00", "integer|9007199254740993", ""},
		{"DECIMAL_BLOB(30,2)", "12345678901234.56", "text|12345678901234.56", ""},
		{"DECIMAL_BLOB", "NaN", "text|NaN", ""},
		{"BOOLEAN", "true", "integer|1", ""},
		{"TIMESTAMPTZ", "2024-01-01 01:00:00+01", "text|2024-01-01 00:00:00+00:00", ""},
		{"JSON", "12", "integer|12", ""},
		{"STRING", "1-2", "text|1-2", ""},
		{"REAL_BLOB", "-0", "real|-0", ""},
		{"DECIMAL(30,2)", "12345678901234.56", "", "15 digits"},
		{"REAL", "NaN", "", "NULL"},
		{"REAL", "-0", "", "sign of zero"},
		{"JSON", "1.10", "", "turned into a number"},
		{"STRING", "007", "", "turned into a number"},
		{"STRING", " 1e3 ", "", "turned into a number"},
		{"INTEGER PRIMARY KEY", "NULL", "", "make up a value"},
	} {
		t.Run(c.declared+" "+c.value, func(t *testing.T) {
			f := newFile(t, "create table t (v "+c.declared+")")
			err := f.load(oneColumn(f.describe("t").Columns[0], c.value))
			if got := f.stored("select typeof(v), v from t"); got != c.want {
				t.Errorf("stored %s, want %s", got, c.want)
			}
			if c.misfit != "" {
				f.misfit(err, c.misfit)
			} else {
				f.must(err)
			}
		})
	}
}

func TestSQLiteReadsAStoredTimestampTZ(t *testing.T) {
	f := newFile(t, "create table t (v TIMESTAMPTZ)")
	f.must(f.load(oneColumn(f.describe("t").Columns[0], "1970-01-01 01:00:07.25+01")))
	if got := f.stored("select unixepoch(v, 'subsec') from t"); got != "7.25" {
		t.Errorf("got %s", got)
	}
}

func TestRandomDecimalsSurvive(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	digits := func(n int) (s string) {
		for range n {
			s += string("0012345678999"[random.IntN(13)])
		}
		return s
	}
	for _, size := range [][2]int{{15, 1}, {15, 2}, {15, 7}, {15, 15}, {18, 4}, {38, 10}, {38, 30}} {
		column := table.Column{Name: "v", Type: table.DecimalOf(size[0], size[1])}
		values := make([]string, 3000)
		for i := range values {
			whole, places := strings.TrimLeft(digits(random.IntN(size[0]-size[1]+1)), "0"), random.IntN(size[1])
			values[i] = fmt.Sprintf("%s%01s.%s1%s", []string{"", "-"}[i%2], whole, digits(places), strings.Repeat("0", size[1]-places-1))
		}
		f := newFile(t, "create table t (v "+dialect.SQLite.Type(column.Type)+")")
		f.must(f.load(oneColumn(column, values...)))
		got, err := f.decoded("v")
		f.must(err)
		for i, value := range strings.SplitN(got, "|", len(values)) {
			if value != values[i] {
				t.Fatalf("%s: wrote %s, read %s", column.Type, values[i], value)
			}
		}
	}
}

func TestACopyKeepsStorageClasses(t *testing.T) {
	source := newFile(t, `create table t (i integer, d date, n numeric(4,2), s varchar(1), mixed, numbers, whole, odd money, o "x'); --");
		insert into t values ('n/a', 17.5, 1.239, x'ff', '007', 1, 1, 5, 'a'), (1.5, 'soon', 'x', 'long', 7, 1.0, null, 'y', 'b'),
			(x'', null, 1e100, cast(x'ff00' as text), 0.1 + 0.2, -0.0, 3, 2.5, 'c')`)
	rows := source.rows()
	var declared, classes []string
	for _, c := range rows.Columns {
		declared = append(declared, c.Name+" "+dialect.SQLite.Type(c.Type))
		classes = append(classes, fmt.Sprintf("typeof(%[1]s), %[1]s", c.Name))
	}
	target := newFile(t, "create table t ("+strings.Join(declared, ", ")+")")
	for i, c := range target.describe("t").Columns {
		if c.Type != rows.Columns[i].Type {
			t.Errorf("%s was %#v, and became %#v", c.Name, rows.Columns[i].Type, c.Type)
		}
	}
	target.must(target.load(rows))
	sql := "select " + strings.Join(classes, ", ") + " from t"
	if got, want := target.stored(sql), source.stored(sql); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestACopyIsCheckedWhereTheTargetWouldAlterIt(t *testing.T) {
	for _, c := range [][4]string{{"text", "'007'", "string", "turned into a number"}, {"integer", "null", "integer primary key", "make up"}} {
		source := newFile(t, "create table t (v "+c[0]+"); insert into t values ("+c[1]+")")
		target := newFile(t, "create table t (v "+c[2]+")")
		target.misfit(target.load(source.rows()), c[3])
	}
}

// SQLite itself is the judge of which short texts a numeric affinity changes.
func TestAlteredAgreesWithSQLite(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < 4; i++ {
		for _, c := range "01.eE+- x\x00" {
			texts = append(texts, texts[i]+string(c))
		}
	}
	s := newFile(t, "create table t (n numeric, r real)").begin()
	for _, text := range append(texts, "9223372036854775808", "1e999", "inf", "1_0") {
		rows, err := s.conn.query(t.Context(), "insert into t values (?1, ?1) returning cast(n as text), typeof(r)", textCells(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := rows[0][0].String(); got != text && !altered([]byte(text), affinityNumeric) {
			t.Errorf("%q is let through, and becomes %q", text, got)
		}
		if rows[0][1].String() != "text" && !altered([]byte(text), affinityReal) {
			t.Errorf("%q is let through, and becomes a real", text)
		}
	}
}
