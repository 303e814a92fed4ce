package jsonfile

import (
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/table"
)

type settings = map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// dump spells a table as its columns, its rows, and then its notices or the error.
func dump(t *testing.T, path string, options settings, q connector.Query) string {
	f, err := file.Open(connector.Config{URL: path, Options: options, Notify: func(string) {}}, Lines(), Array())
	check(t, err)
	defer f.Close()
	if q.Table, err = f.Describe(t.Context(), table.Name{}); err != nil {
		return diag.Format(err, nil)
	}
	s, err := f.Snapshot(t.Context(), nil)
	check(t, err)
	rows, err := s.Read(t.Context(), q)
	check(t, err)
	var out []byte
	for _, c := range rows.Columns {
		out = fmt.Appendf(out, "%s:%s ", c.Name, c.Type)
	}
	if err = rows.Each(t.Context(), func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			for i, c := range rows.Columns {
				if out = append(out, "/|"[min(i, 1)]); b.Column(i).IsNull(row) {
					out = append(out, "∅"...)
				} else {
					out = batch.Format(b.Column(i), c.Type)(out, row)
				}
			}
		}
		return nil
	}); err != nil {
		return err.Error()
	}
	return string(out) + "." + strings.Join(q.Table.Notices, " ")
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "t.json")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestRead(t *testing.T) {
	const clean = "a:bigint b:text /1|é/2|∅."
	for _, c := range []struct {
		text, want string
		options    settings
	}{
		{"\ufeff{\"a\":1,\"b\":\"\\u00e9\"}\r\n\r\n{\"\\u0061\":2}", clean, nil},
		{`[{"a":1,"b":"é"},{"b":null,"a":2}]`, clean, nil},
		{"{\n \"a\" : 1,\n \"b\": \"é\"\n}{\n\"a\": 2\n}\n", clean, nil},
		{"{\"a\":1,\"b\":\"\xe9\"}\n{\"a\":2,\"b\":\"NA\"}", clean, settings{"encoding": "latin1", "null_text": "NA"}},
		{`{"a":9007199254740993,"b":0.1234567890123456789012}`, "a:bigint b:decimal(38,22) /9007199254740993|0.1234567890123456789012.", nil},
		{`{"a":12E3,"b":1e2,"c":1.234}{"a":"NaN","b":9007199254740993}{"a":-Infinity}`,
			"a:double b:numeric c:decimal(18,3) /12000|100|1.234/NaN|9007199254740993|∅/-Infinity|∅|∅.", nil},
		{`{"a":1e99999}`, "a:json /1e99999.", nil},
		{`{"a":"007","b":"12","c":"true","d":"25.03.2024","e":"NaN","f":"2024-13-45"}`, "a:text b:text c:text d:text e:text f:text ", nil},
		{`{"a":"2024-03-25","b":"2024-03-25T10:00:00+02:00","c":"2024-03-25"}{"c":""}`, "a:date b:timestamptz c:text /2024-03-25|2024-03-25 08:00:00+00|", nil},
		{`{"a":"03/04/2025"}`, "a:date /2025-04-03.", settings{"date_format": "DD/MM/YYYY"}},
		{`{"a":{"n": 9007199254740995, "m":[1.10]}}{"a":null}{"a": null}`, `a:json /{"n": 9007199254740995, "m":[1.10]}/∅/∅.`, nil},
		{`{"a":1}{"a":"1"}{"a":true}`, `a:json /1/"1"/true.t.json: column "a" is json`, nil},
		{`{"a":"\ud83e\udd86\n\/"}`, "/🦆\n/.", nil},
		{`{"":1}`, "column_1:bigint /1.", nil},
		{`{"amount":"1.234"}`, "amount:double /1.234.", settings{"columns": "amount double"}},
		{`{"amount":1}`, `did you mean "amount"`, settings{"columns": "amuont double"}},
		{"[]", "id:bigint .", settings{"columns": "id bigint"}},
		{"{\"a\":1}\n{\"a\":1,\"a\":2}", `t.json:2: the row has the key "a" twice`, nil},
		{"{\"a\":1}\n{\"a\":\"\xe9\"}", "t.json:2: the text is not valid", nil},
		{"{\"a\":1}\n{\"a\":\"\\ud83e\"}", "t.json:2: cannot read the JSON: a backslash", nil},
		{"{\"a\":1}\n{\"a\":\n{\"a\":3}\n", "t.json:2: cannot read the JSON: the row is cut short", nil},
		{"[{\"a\":1},\n{\"a\":2}", "t.json:2: cannot read the JSON: the text ends", nil},
		{"[{\"a\":1}]\n[{\"a\":2}]", "t.json:2: cannot read the JSON", nil},
		{"[1,2]", "where a row, which is an object", nil},
		{`{"a":` + strings.Repeat("[", 100000), "nested more than 500 deep", nil},
	} {
		if got := dump(t, saved(t, c.text), c.options, connector.Query{}); !strings.Contains(got, c.want) {
			t.Errorf("%.80q:\n got %.300s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestShapesAcrossChunks(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	pieces := []string{"x", `"`, `\`, "}\n{", "}", "{", "é", "],"}
	var lines, pretty []string
	want := "n:decimal(18,2) s:text o:json late:boolean "
	for i := range 30000 {
		var s string
		for range r.Intn(30) {
			s += pieces[r.Intn(len(pieces))]
		}
		quoted, _ := json.Marshal(s)
		lines = append(lines, fmt.Sprintf(`{"n":%d,"s":%s,"o":[{},{}]}`, i, quoted))
		pretty = append(pretty, fmt.Sprintf("{\n\"n\": %d,\n\"s\": %s,\n\"o\":\n[{},{}]\n}", i, quoted))
		want += fmt.Sprintf("/%d.00|%s|[{},{}]|∅", i, s)
	}
	const last = `{"late":true,"n":4.75}`
	lines, pretty, want = append(lines, last), append(pretty, last), want+"/4.75|∅|∅|true."
	for i, text := range []string{
		strings.Join(lines, "\n"), strings.Join(lines, ""), strings.Join(pretty, "\r\n"),
		"[" + strings.Join(lines, ",") + "]", "[\n" + strings.Join(pretty, ",\n") + "\n]\n",
	} {
		if got := dump(t, saved(t, text), nil, connector.Query{}); got != want {
			t.Errorf("shape %d: got %.200q", i, got)
		}
	}
}

func TestRejects(t *testing.T) {
	const good = 100000
	path := saved(t, strings.Repeat("{\"n\":4}\n", good)+"{\"n\":4.75}\n{\"n\":\n{\"n\":1,\"n\":2}\n{\"n\":5}\n")
	q := connector.Query{Columns: []table.Column{{Name: "n", Type: table.Of(table.Int32)}, {Name: file.LineColumn, Type: table.Of(table.Int64)}}}
	if got := dump(t, path, nil, q); !strings.Contains(got, `line 100001 of t.json: "4.75" does not fit integer`) {
		t.Errorf("got %.200s", got)
	}
	var lines []int64
	q.Reject = func(r connector.Rejected) error {
		lines = append(lines, r.Line-good)
		return nil
	}
	if got := dump(t, path, nil, q); !strings.HasSuffix(got, "/4|100000/5|100004.") || !slices.Equal(lines, []int64{1, 2, 3}) {
		t.Errorf("rejected %v, and read …%s", lines, got[max(len(got)-60, 0):])
	}
}

func TestSyntaxAgreesWithEncodingJSON(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	pieces := strings.Fields(`{ } [ ] , : " "a" "é\n" "k": \ \u00e9 0 1 - . e + true null`)
	for range 200000 {
		var text []byte
		for range 1 + r.Intn(7) {
			text = append(text, pieces[r.Intn(len(pieces))]...)
		}
		c := cursor{data: text}
		if got := c.value(0) != 0 && c.at == len(text); got != json.Valid(text) {
			t.Fatalf("%s: valid is %v", text, got)
		}
	}
}
