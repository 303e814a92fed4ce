package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

var ownTypes = []struct{ declared, portable, literal, text string }{
	{"decimal(30,12)", "decimal(30,12)", "0.123456789012", "0.123456789012"},
	{"decimal(65,30)", "numeric(65,30)", "1e-30", "0.000000000000000000000000000001"},
	{"decimal(6,2) zerofill", "decimal(6,2)", "1.5", "1.50"},
	{"bigint unsigned", "ubigint", "18000000000000000000", "18000000000000000000"},
	{"mediumint unsigned", "integer", "16000000", "16000000"},
	{"mediumint", "integer", "-8388608", "-8388608"},
	{"tinyint unsigned", "utinyint", "250", "250"},
	{"tinyint(1)", "tinyint", "7", "7"},
	{"bit(1)", "smallint", "1", "1"},
	{"bit(64)", "ubigint", "0x8000000000000001", "9223372036854775809"},
	{"year", "smallint", "0", "0"},
	{"year", "smallint", "2155", "2155"},
	{"float", "float", "16777215", "16777215"},
	{"float(7,3)", "float", "1.001", "1.001"},
	{"double", "double", "0.30000000000000004e0", "0.30000000000000004"},
	{"time(6)", "interval", "'-838:59:58.5'", "-838:59:58.5"},
	{"time", "interval(0)", "'100:00:01'", "100:00:01"},
	{"date", "date", "'0005-02-03'", "0005-02-03"},
	{"datetime(3)", "timestamp(3)", "'2024-05-01 09:00:00.125'", "2024-05-01 09:00:00.125"},
	{"timestamp null", "timestamptz(0)", "from_unixtime(1714521600)", "2024-05-01 00:00:00+00"},
	{"enum('low','high','1')", "text", "'1'", "1"},
	{`enum('süß','it''s','a\\b') charset latin1`, "text", `'a\\b'`, `a\b`},
	{"set('r','w','x')", "text", "'x,r'", "r,x"},
	{"varchar(9) charset latin1", "varchar(9)", "'€ñ'", "€ñ"},
	{"char(4) charset utf16", "char(4)", "'🦆\t'''", "🦆\t'"},
	{"text charset utf8mb4", "text", `'\\N\0'`, "\\N\x00"},
	{"binary(3)", "blob(3)", "0xf05c", `\xf05c00`},
	{"json", "json", `'{"a": [1, "é"]}'`, `{"a": [1, "é"]}`},
	{"point", "blob", "point(1, 2)", `\x000000000101000000000000000000f03f0000000000000040`},
}

func create(name string, columns []table.Column, key ...string) string {
	var list []string
	for _, c := range sqlOf.Layout(columns, key) {
		list = append(list, sqlOf.Quote(c.Name)+" "+sqlOf.Type(c.Type))
	}
	if len(key) > 0 {
		list = append(list, "primary key ("+sqlOf.QuoteAll(key)+")")
	}
	return "create table " + name + " (" + strings.Join(list, ", ") + ") charset ascii"
}

func TestOwnTypesSurviveByEveryRoute(t *testing.T) {
	eachPath(t, func(f *fixture) {
		var declared, literals, texts, nulls []string
		for i, own := range ownTypes {
			declared, literals = append(declared, fmt.Sprintf("c%d %s", i, own.declared)), append(literals, own.literal)
			texts, nulls = append(texts, own.text), append(nulls, "NULL")
		}
		f.exec("create table t ("+strings.Join(declared, ", ")+")", "insert into t values ("+strings.Join(literals, ", ")+")", "insert into t values ()")
		want, columns := []string{strings.Join(texts, "|"), strings.Join(nulls, "|")}, f.describe("t").Columns
		for i, c := range columns {
			f.equal(c.Type.String(), ownTypes[i].portable)
		}
		f.equal(f.read("t"), want)
		f.equal(f.query("select * from t"), want)
		for name, wire := range map[string]string{"by_wire": wireFormat, "by_batch": ""} {
			f.exec(create(name, columns))
			rows := f.scan("t")
			f.equal(rows.Wire, wireFormat)
			if rows.Wire = wire; wire != "" {
				rows.Parts[0].Read = nil
			}
			sql, err := f.load(name, rows)
			f.must(err)
			f.equal(f.read(name), want)
			for i, c := range f.describe(name).Columns {
				f.equal(c.Type.Native, columns[i].Type.Native)
			}
			if f.query("select @@local_infile")[0] == "1" {
				f.equal(strings.HasPrefix(sql, "INSERT"), strings.HasSuffix(f.url, "false"))
			}
		}
	})
}

func TestInvalidDates(t *testing.T) {
	f := newFixture(t, "create table t (d date not null, ts timestamp not null, id int primary key)", "create table u like t",
		"insert into t values ('0000-00-00', 0, 1), ('2019-06-00', '2001-01-01', 2), ('0005-02-03', '2001-01-01', 3)")
	_, err := lines(f.ctx, f.scan("t"))
	f.fails(err, `column "d", id = 1: "0000-00-00" is not a real date; to read such values as NULL, set invalid_dates: null`)

	_, err = f.load("u", f.scan("t"))
	f.must(err)
	f.equal(f.query("select concat(d, ' ', ts) from u"), []string{"0000-00-00 0000-00-00 00:00:00", "2019-06-00 2001-01-01 00:00:00", "0005-02-03 2001-01-01 00:00:00"})

	nulling := open(t, connector.Config{URL: f.url, Options: map[string]string{"invalid_dates": "null"}})
	f.equal(nulling.read("t"), []string{"NULL|NULL|1", "NULL|2001-01-01 00:00:00+00|2", "0005-02-03|2001-01-01 00:00:00+00|3"})
	of := nulling.describe("t")
	f.equal([]bool{of.Columns[0].NotNull, of.Columns[2].NotNull}, []bool{false, true})
	f.equal(nulling.notices, []string{
		`invalid dates read as NULL in column "d" of ` + of.Name.String() + ": 2", `invalid dates read as NULL in column "ts" of ` + of.Name.String() + ": 1",
	})
}

// MySQL has text for MariaDB's json, which must not keep invalid dates from passing.
func TestInvalidDatesPassBesideJSONKeptAsText(t *testing.T) {
	f := newFixture(t, "create table t (d date, j json)", "create table u (d date, j longtext character set utf8mb4)",
		`insert into t values ('2019-06-00', '["\\t"]')`)
	_, err := f.load("u", f.scan("t"))
	f.must(err)
	f.equal(f.query("select concat(d, j) from u"), []string{`2019-06-00["\t"]`})
}

func TestValuesThatTheServerWouldChangeAreMisfits(t *testing.T) {
	f := newFixture(t)
	for i, c := range [][2]string{
		{"double", "NaN"}, {"float", "-Infinity"}, {"double", "-0"}, {"double(5,2)", "1.005"}, {"decimal(50,2)", "NaN"}, {"decimal(5,2) unsigned", "-1"},
		{"date", "10000-01-01"}, {"datetime", "0001-01-01 00:00:00 BC"}, {"timestamp null", "1970-01-01 00:00:00+00"}, {"timestamp null", "2200-01-01 00:00:00+00"},
		{"time", "PT839H"}, {"time", "P1M"}, {"time(1)", "PT0.25S"}, {"year", "69"}, {"bit(3)", "8"}, {"bit(3)", "-1"}, {"mediumint", "8388608"},
		{"enum('low','high')", "HIGH"}, {"enum('low','high')", "1"}, {"enum('low')", ""}, {"set('r','w')", "w,r"}, {"set('r','w')", "3"}, {"binary(2)", `\x01`},
	} {
		name := fmt.Sprint("t", i)
		f.exec("create table " + name + " (v " + c[0] + ")")
		_, err := f.load(name, given(f.describe(name).Columns, "NULL", c[1]))
		if misfit, ok := errors.AsType[*batch.Misfit](err); !ok || misfit.Row != 1 || misfit.Column != "v" || misfit.Reason == "" {
			t.Errorf("%s into %s: got %v, want a misfit", c[1], c[0], err)
		}
	}
}

func TestJSONIsKeptOrRefused(t *testing.T) {
	for text, want := range map[string]bool{
		`{"a": {"a": 1.10}, "b": [18446744073709551615, 0e9, -1e300]}`: true,
		`[{"a": 1, "\u0061": 2}]`:                                      false, `18446744073709551617`: false, `0.12345678901234567890`: false, `1e-999`: false, `1e999`: false,
	} {
		if keptByJSON([]byte(text)) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

func TestRowsThatTheServerWouldSkipOrBendFailTheLoad(t *testing.T) {
	eachPath(t, func(f *fixture) {
		f.exec("create table p (id int primary key)", "insert into p values (1)",
			"create table t (id int auto_increment primary key, v tinytext charset latin1, p int, foreign key (p) references p (id))")
		columns := f.describe("t").Columns
		for bad, words := range map[string]string{
			"0|again|1": "Duplicate entry", "2|東京|1": "Incorrect string value", "2|x|9": "foreign key", "2|" + strings.Repeat("x", 256) + "|1": "column 'v'",
		} {
			_, err := f.load("t", given(columns, "0|zero|1", bad))
			f.fails(err, words)
		}
		f.exec("create table loose (id int, v tinytext, p int)", "insert into loose values (null, 'x', 1)")
		_, err := f.load("t", f.scan("loose"))
		f.fails(err, "NULL")
		_, err = f.load("t", given(columns, "0|zero|1"))
		f.must(err)
		f.equal(f.read("t"), []string{"0|zero|1"})
	})
}

func TestLargeLoadsTakeSeveralStatements(t *testing.T) {
	eachPath(t, func(f *fixture) {
		f.exec("create table t (id int primary key, v longtext)")
		var rows []string
		for i := range 12 {
			rows = append(rows, fmt.Sprint(i, "|", strings.Repeat("a'", 1<<20)))
		}
		_, err := f.load("t", given(f.describe("t").Columns, rows...))
		f.must(err)
		f.equal(slices.Equal(f.read("t"), rows), true)
	})
}

func TestARowLongerThanAPacket(t *testing.T) {
	f := newFixture(t)
	for _, size := range []int{1<<23 - 8, 1<<23 - 7, 1<<23 - 6, 1<<23 - 5, 9 << 20} {
		got := f.query(fmt.Sprintf("select repeat('a', %d), repeat('b', %d)", 1<<23-4, size))
		f.equal(got[0] == strings.Repeat("a", 1<<23-4)+"|"+strings.Repeat("b", size), true)
	}
	_, err := fetch(f.ctx, f.db, connector.Query{SQL: "select repeat('a', @@max_allowed_packet + 1)"})
	f.fails(err, "max_allowed_packet")
}

func TestCreatedTablesKeepValuesApartAndFitTheLimits(t *testing.T) {
	f := newFixture(t)
	columns := []table.Column{{Name: "k", Type: table.Of(table.Text)}, {Name: "b", Type: table.Of(table.Bytes)}, {Name: "n", Type: table.Of(table.Int64)}}
	f.exec(create("keyed", columns, "k", "b", "n"))
	rows := []string{`A|\x|1`, `a|\x|1`, `a|\x00|1`, `a |\x|1`, `á|\x|1`}
	_, err := f.load("keyed", given(f.describe("keyed").Columns, rows...))
	f.must(err)
	f.equal(f.read("keyed"), rows)
	f.equal(f.describe("keyed").Columns[0].Collated, false)

	for _, length := range []int{0, 8, 30, 255, 16000} {
		columns = nil
		for i := range 300 {
			columns = append(columns, table.Column{Name: fmt.Sprint("c", i), Type: table.Type{Kind: table.Text, Length: length}})
		}
		name, row := fmt.Sprint("wide", length), "1"+strings.Repeat("|value", 299)
		f.exec(create(name, columns, "c0"))
		_, err := f.load(name, given(f.describe(name).Columns, row))
		f.must(err)
		f.equal(f.read(name), []string{row})
	}
}

func TestTheDialectKnowsWhatItsTypesReadBackAs(t *testing.T) {
	f := newFixture(t)
	types := []table.Type{table.DecimalOf(9, 2), table.DecimalOf(38, 38), table.DecimalOf(65, 30), table.DecimalOf(70, 0),
		{Kind: table.Text, Length: 5, Padded: true}, {Kind: table.Text, Length: 1 << 20}, {Kind: table.Bytes, Length: 9}}
	for k := range dialect.MySQL.Types {
		if k != table.Decimal {
			types = append(types, table.Of(k))
		}
	}
	var columns []table.Column
	for i, t := range types {
		columns = append(columns, table.Column{Name: fmt.Sprint("c", i), Type: t})
	}
	f.exec(sqlOf.CreateTable(table.Name{Name: "t"}, columns, ""))
	for i, c := range f.describe("t").Columns {
		if want := sqlOf.Stored(types[i]); c.Type.Portable() != want && types[i].Kind != table.Nested {
			t.Errorf("%s reads back as %s, not %s", types[i], c.Type, want)
		}
	}
}

func TestCollationsOfEitherServerCanBeDeclared(t *testing.T) {
	f := newFixture(t)
	for i, collation := range []string{"utf8mb4_0900_ai_ci", "utf8mb4_uca1400_ai_ci", "latin1_nopad_bin", "utf8mb4_bin", "utf8mb3_general_ci"} {
		charset, _, _ := strings.Cut(collation, "_")
		declared, collated := declared("varchar(5)", charset, collation)
		f.equal(collated, true)
		f.exec(create(fmt.Sprint("t", i), []table.Column{{Name: "v", Type: declared}}))
	}
}
