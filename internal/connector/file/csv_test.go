package file

import (
	"fmt"
	"math/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

type settings = map[string]string

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "t.csv")
	check(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func opened(t *testing.T, path string, options settings) connector.Files {
	f, err := Open(connector.Config{URL: path, Options: options, Write: true, Notify: func(string) {}})
	check(t, err)
	return f
}

// dump spells a table as its columns, its rows, and then its notices or the error.
func dump(t *testing.T, f connector.Files, columns ...table.Column) string {
	d, err := f.Describe(t.Context(), table.Name{})
	if err != nil {
		return err.Error()
	}
	s, _ := f.Snapshot(t.Context(), nil)
	rows, err := s.Read(t.Context(), connector.Query{Table: d, Columns: columns})
	check(t, err)
	var text []byte
	for _, c := range rows.Columns {
		text = fmt.Appendf(text, "%s:%s ", c.Name, c.Type)
	}
	err = rows.Each(t.Context(), func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			for i, c := range rows.Columns {
				if text = append(text, "/|"[min(i, 1)]); b.Column(i).IsNull(row) {
					text = append(text, "∅"...)
				} else {
					text = batch.Format(b.Column(i), c.Type)(text, row)
				}
			}
		}
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return string(text) + "." + strings.Join(d.Notices, " ")
}

func TestRead(t *testing.T) {
	const clean = "a:text n:decimal(18,1) d:date /é|1234.5|2024-03-25/y|2.0|2024-01-02."
	for _, c := range []struct {
		text, want string
		options    settings
	}{
		{"\ufeffa ,n,d\r\né,1234.5,2024-03-25\ry,2,2024-01-02", clean, nil},
		{"sep=;\na;n;d;\né;1.234,5;25.03.2024;\ny;2;02.01.2024;\n", clean, nil},
		{"a, n, d\n\"é\", \"1,234.5\", 3/25/2024\ny, 2, 1/2/2024\n", clean, nil},
		{"Sales\n\na\tn\td\né\t1234.5\t25 Mar 2024\n\ny\t2\tJan 2, 2024\n", clean + "t.csv: skipped 2 lines", nil},
		{"\xe9,1234.5,25/03/24\ny,2,02/01/24\n", clean, settings{"encoding": "latin1", "header": "false", "columns": "a, n decimal(18,1), d", "date_format": "DD/MM/YY"}},
		{"\xff\xfea\x00\n\x00\xe9\x00\n\x00", "a:text /é.", nil},
		{"a\nx\n\xe9\n", "t.csv:3: the text is not valid UTF-8", nil},
		{"zip,ref,lot,day\n00731,80000000000000000000017,12_3_4,03/04/2025\n", "zip:text ref:decimal(38,0) lot:text day:text /00731|80000000000000000000017|12_3_4|03/04/2025.t.csv:2: column \"day\" is text", nil},
		{"q\n" + strings.Repeat("4\n", 300000) + "4.75\n", "q:decimal(18,2) /4.00", nil},
		{"q\n" + strings.Repeat("4\n", 300000) + "4.75\n0042\n", "q:text /4/", nil},
		{"a,b\n1,\"1,234\"\n", "option decimal", nil},
		{"a;b\nx;1.234\n", "a:text b:bigint /x|1234.", settings{"decimal": ","}},
		{"a\n\n\"\"\nNULL\n\\N\n\n", `a:text /∅//NULL/\N/∅.`, nil},
		{"a,b\n1,NA\nNA,\"NA\"\n", "a:bigint b:text /1|∅/∅|NA.", settings{"null_text": "NA"}},
		{"a,b\n1,2\n,\n", "/1|2.t.csv: skipped 1 empty row", nil},
		{"a,b\n1,2\n,\n", "/1|2/∅|∅.", settings{"empty_rows": "keep"}},
		{"a,b\n1,2\n\nx,y,z\n", "t.csv:4: the row that begins with \"x\" has 3 fields", nil},
		{"a,b\n1,2\n3\n", "t.csv:3: the row that begins with \"3\" has 1 field", nil},
		{"a,b\n1,\"x\n2,y\n", "t.csv:2: a quoted field never ends", nil},
	} {
		if got := dump(t, opened(t, saved(t, c.text), c.options)); !strings.Contains(got, c.want) {
			t.Errorf("%.80q:\n got %.300s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestGivenTypesGovern(t *testing.T) {
	for _, c := range []struct {
		text string
		kind table.Kind
		want string
	}{
		{"a;b\n4;\"x\ny\"\n4.75;z\n", table.Int32, `line 4 of t.csv: "4.75" does not fit integer`},
		{"a;b\n1.234;x\n2,5;y\n", table.Float64, "/1234/2.5."},
		{"a\n03/04/2025\n25/04/2025\n", table.Date, "/2025-04-03/2025-04-25."},
		{"a\n03/04/2025\n", table.Date, "date_format"},
	} {
		got := dump(t, opened(t, saved(t, c.text), settings{"infer": "false"}), table.Column{Name: "a", Type: table.Of(c.kind)})
		if !strings.Contains(got, c.want) {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestQuotesAcrossChunks(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	pieces := []string{"x", `"`, ",", "\n", "\r\n", "é", " "}
	text, want := []byte("a,b\n"), []byte("b:text _line:bigint ")
	for line := 2; len(text) < 8*chunkSize; {
		var value string
		for range r.Intn(30) {
			value += pieces[r.Intn(len(pieces))]
		}
		text = fmt.Appendf(text, "5\" pipe,\"%s\"\r\n", strings.ReplaceAll(value, `"`, `""`))
		want = fmt.Appendf(want, "/%s|%d", value, line)
		line += 1 + strings.Count(value, "\n")
	}
	got := dump(t, opened(t, saved(t, string(text)), nil), table.Column{Name: "b", Type: table.Of(table.Text)}, table.Column{Name: LineColumn, Type: table.Of(table.Int64)})
	if got != string(want)+"." {
		t.Errorf("the rows differ: %.300q", got)
	}
}

func TestGlobMatchesColumnsByName(t *testing.T) {
	dir := filepath.Dir(saved(t, "a,b\n1,x\n"))
	check(t, os.WriteFile(filepath.Join(dir, "u.csv"), []byte("c;A\ntrue;2.5\n"), 0o600))
	if got := dump(t, opened(t, dir+"/*.csv", nil)); !strings.HasPrefix(got, "a:decimal(18,1) b:text c:boolean /1.0|x|∅/2.5|∅|true.") {
		t.Error(got)
	}
}
