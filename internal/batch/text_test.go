package batch

import (
	"errors"
	"math"
	"math/rand"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/table"
)

var of = table.Of

func TestParse(t *testing.T) {
	nines := strings.Repeat("9", 38)
	for typ, cases := range map[table.Type]map[string]string{
		of(table.Bool):          {"T": "true", "0": "false", "2": "!valid"},
		of(table.Int8):          {"-128": "-128", "128": "!fit", "4.0": "4", "4.75": "!rounding", "1.2e1": "12", "": "!valid", "-": "!valid"},
		of(table.Int64):         {"-9223372036854775808": "-9223372036854775808", "9223372036854775808": "!fit"},
		of(table.Uint64):        {"18446744073709551615": "18446744073709551615", "18446744073709551616": "!fit", "-1": "!fit"},
		of(table.Float32):       {"0.1": "0.1", "16777217": "!rounding", "1e39": "!fit"},
		of(table.Float64):       {"0.10000000000000001": "0.1", "9007199254740993": "!rounding", "1e-400": "!rounding", "-inf": "-Infinity", "5e-324": "5e-324"},
		table.DecimalOf(5, 2):   {"-.5": "-0.50", "999.990": "999.99", "1000": "!fit", "1.239": "!rounding", "NaN": "!valid"},
		table.DecimalOf(38, 0):  {"-" + nines: "-" + nines, "1e38": "!fit"},
		table.DecimalOf(38, 38): {"1e-38": "0." + strings.Repeat("0", 37) + "1", "1": "!fit"},
		of(table.Numeric):       {"1.50": "1.50", "-1e-3": "-0.001", "12e2": "1200", "-0.0": "0.0", "nan": "NaN", "1e999999": "!fit"},
		of(table.Date): {"0200-03-01 BC": "0200-03-01 BC", "12000-01-01": "12000-01-01", "2023-02-29": "!valid",
			"2024-02-29T00:00:00": "2024-02-29", "2024-02-29 00:00:01": "!rounding", "-infinity": "-infinity"},
		of(table.Time):                     {"24:00:00": "24:00:00", "9:05": "09:05:00", "09:00:00.0000001": "!rounding"},
		of(table.Timestamp):                {"2024-05-01": "2024-05-01 00:00:00", "2024-05-01 09:00:00+02": "!zone", "300000-01-01": "!fit"},
		{Kind: table.Timestamp, Coarse: 6}: {"1960-05-01 09:00:00.5": "!rounding"},
		of(table.TimestampNS):              {"1677-09-21 00:12:44": "1677-09-21 00:12:44", "2263-01-01": "!fit"},
		of(table.TimestampTZ):              {"2024-05-01T00:00:00.50+0530": "2024-04-30 18:30:00.5+00", "0044-03-15 09:00:00+00 BC": "0044-03-15 09:00:00+00 BC"},
		of(table.Interval): {"-14 mons 3 days -04:05:06.5": "-1 years -2 months 3 days -04:05:06.5", "P1Y2M3DT4M": "1 year 2 months 3 days 00:04:00",
			"0 days": "00:00:00", "1.5 days": "!rounding", "3000000000 days": "!fit", "soon": "!valid"},
		of(table.UUID):                {"A0EEBC999C0B4EF8BB6D6BB9BD380A11": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "a0": "!valid"},
		of(table.JSON):                {`{"n": 9007199254740995}`: `{"n": 9007199254740995}`, "{": "!JSON"},
		of(table.Bytes):               {`\x00FF`: `\x00ff`, `\x0`: "!valid"},
		{Kind: table.Text, Length: 2}: {"éé": "éé", "ab ": "!fit", "\xff": "!UTF-8"},
	} {
		for text, want := range cases {
			v := NewVector(typ)
			err := Parse(typ)(v, []byte(text))
			if reason, refused := strings.CutPrefix(want, "!"); refused {
				if err == nil || !strings.Contains(err.Error(), reason) || len(v.Data) > 0 {
					t.Errorf("%s %q: got %v, want a refusal with %q", typ, text, err, reason)
				}
			} else if err != nil {
				t.Errorf("%s %q: %v", typ, text, err)
			} else if got := string(Format(v.Array(), typ)(nil, 0)); got != want {
				t.Errorf("%s %q: got %q, want %q", typ, text, got, want)
			}
		}
	}
}

func TestRandomValuesSurviveText(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for _, k := range []table.Kind{table.Int16, table.Int64, table.Uint64, table.Float32, table.Float64, table.Date, table.TimestampTZ, table.TimestampNS} {
		v, back, parse := NewVector(of(k)), NewVector(of(k)), Parse(of(k))
		for range 5000 {
			v.put(uint64(int64(r.Uint64()) >> r.Intn(64)))
		}
		a := v.Array()
		format := Format(a, of(k))
		for row := range a.Len() {
			text := format(nil, row)
			if err := parse(back, text); err != nil {
				t.Fatalf("%s %s: %v", k, text, err)
			}
			odd := string(text) == "NaN" || string(text) == "-infinity"
			if at := row * v.width; !odd && string(back.Data[at:]) != string(v.Data[at:at+v.width]) {
				t.Fatalf("%s %s came back changed", k, text)
			}
		}
	}
}

func TestCalendar(t *testing.T) {
	for days := int64(-719162); days < 2932896; days += 13 {
		if got, want := string(appendDate(nil, days)), time.Unix(days*86400, 0).UTC().Format(time.DateOnly); got != want {
			t.Fatalf("day %d: got %s, want %s", days, got, want)
		}
	}
}

func TestConvert(t *testing.T) {
	for _, c := range []struct {
		from, to   table.Type
		text, want string // want is empty for a misfit
	}{
		{of(table.Int64), of(table.Int16), "-32768", "-32768"},
		{of(table.Int64), of(table.Int16), "32768", ""},
		{of(table.Int64), of(table.Float64), "9007199254740993", ""},
		{of(table.Int64), table.DecimalOf(38, 10), "-9223372036854775808", "-9223372036854775808.0000000000"},
		{table.DecimalOf(9, 3), table.DecimalOf(5, 2), "-1.230", "-1.23"},
		{table.DecimalOf(9, 3), table.DecimalOf(5, 2), "1.239", ""},
		{of(table.Float32), of(table.Float64), "0.1", "0.10000000149011612"},
		{of(table.Float64), of(table.Int64), "1152921504606846976", "1152921504606846976"},
		{of(table.Date), of(table.Timestamp), "infinity", "infinity"},
		{of(table.Date), of(table.TimestampNS), "3000-01-01", ""},
		{of(table.Timestamp), of(table.Date), "1960-01-01 00:00:01", ""},
		{of(table.Bytes), of(table.Text), `\x6869`, "hi"},
		{of(table.Bytes), of(table.Text), `\xff`, ""},
		{of(table.Text), of(table.Bytes), `\x`, `\x5c78`},
		{table.Type{Kind: table.Text, Length: 5, Padded: true}, table.Type{Kind: table.Text, Length: 2}, "ab   ", "ab"},
	} {
		from, to := []table.Column{{Name: "a", Type: c.from}}, []table.Column{{Name: "a", Type: c.to}}
		v := NewVector(c.from)
		v.Null()
		if err := Parse(c.from)(v, []byte(c.text)); err != nil {
			t.Fatal(err)
		}
		b, err := NewConverter(from, to).Convert(array.NewRecordBatch(Schema(from), []arrow.Array{v.Array()}, 2))
		if m, ok := errors.AsType[*Misfit](err); ok && c.want == "" && m.Row == 1 && m.Column == "a" {
			continue
		}
		if err != nil || !b.Column(0).IsNull(0) || string(Format(b.Column(0), c.to)(nil, 1)) != c.want {
			t.Errorf("%s %s into %s: got %v and %v, want %q", c.from, c.text, c.to, b, err, c.want)
		}
	}
}

func TestKeepLocateAndNotNull(t *testing.T) {
	columns := []table.Column{{Name: "id", Type: of(table.Int64), NotNull: true}}
	v := NewVector(columns[0].Type)
	v.Put64(7)
	v.Null()
	kept := Keep(array.NewRecordBatch(Schema(columns), []arrow.Array{v.Array()}, 2))
	v.Reset()
	v.Put64(math.MaxInt64)
	if got := Locate(kept, columns, []string{"id"}, 0); got != "id = 7" {
		t.Errorf("got %q", got)
	}
	_, err := NewConverter(columns, columns).Convert(kept)
	if m, ok := errors.AsType[*Misfit](err); !ok || m.Row != 1 {
		t.Errorf("NULL into NOT NULL: got %v", err)
	}
}
