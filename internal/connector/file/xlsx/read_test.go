package xlsx

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/s3"
	"millrace/internal/diag"
	"millrace/internal/table"
	"millrace/internal/testserver"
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
	f, err := file.Open(connector.Config{URL: path, Options: options, Notify: func(string) {}}, New())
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

// sheetOf spells rows that are parted by ; and cells by |. A cell is text, or =NUMBER, or STYLE=NUMBER, or its own XML.
func sheetOf(rows string) string {
	xml := "<worksheet><sheetData>"
	for row := range strings.SplitSeq(rows, ";") {
		xml += "<row>"
		for c := range strings.SplitSeq(row, "|") {
			switch style, stored, isNumber := strings.Cut(c, "="); {
			case c == "":
				xml += "<c/>"
			case c[0] == '<':
				xml += c
			case isNumber:
				xml += `<c s="0` + style + `"><v>` + stored + `</v></c>`
			default:
				xml += `<c t="inlineStr"><is><t>` + c + `</t></is></c>`
			}
		}
		xml += "</row>"
	}
	return xml + "</sheetData></worksheet>"
}

// saved makes a workbook whose styles are: 1 a date, 2 a date and time, 3 a time, 4 a duration, 5 a code, 6 a quantity.
func saved(t *testing.T, properties string, sheets ...string) string {
	const relation = `<Relationship Id="%s" Type="x/%s" Target="%[1]s.xml"/>`
	parts := map[string]string{
		"_rels/.rels": "<R>" + fmt.Sprintf(relation, "/xl/book", "officeDocument") + "</R>",
		"xl/styles.xml": `<s><numFmts><numFmt numFmtId="164" formatCode="[$-407]d\. mmmm yy h:mm"/><numFmt numFmtId="165" formatCode="00000"/>` +
			`<numFmt numFmtId="166" formatCode="[Red]0.0 &quot;days&quot;"/></numFmts><cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/>` +
			`<xf numFmtId="20"/><xf numFmtId="46"/><xf numFmtId="165"/><xf numFmtId="166"/></cellXfs></s>`,
		"xl/strings.xml": `<x:sst><x:si/><!-- <si> --><x:si><x:r><x:rPr><x:b/></x:rPr><x:t>a &amp; </x:t></x:r><x:r><x:t><![CDATA[<b>]]>_x000D_&#233;</x:t></x:r>` +
			`<x:rPh><x:t>reading</x:t></x:rPh></x:si></x:sst>`,
	}
	list, related := "", fmt.Sprintf(relation, "styles", "styles")+fmt.Sprintf(relation, "strings", "sharedStrings")
	for i, xml := range sheets {
		name := fmt.Sprint("s", i+1)
		list, related = list+fmt.Sprintf(`<sheet name="%s" id="%[1]s"/>`, name), related+fmt.Sprintf(relation, name, "worksheet")
		parts["xl/"+name+".xml"] = xml
	}
	parts["xl/book.xml"], parts["xl/_rels/book.xml.rels"] = "<w><workbookPr "+properties+"/><sheets>"+list+"</sheets></w>", "<R>"+related+"</R>"
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, xml := range parts {
		if xml == "huge" {
			_, err := archive.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: largestSheet + 1})
			check(t, err)
			continue
		}
		part, err := archive.Create(name)
		check(t, err)
		fmt.Fprint(part, xml)
	}
	check(t, archive.Close())
	path := filepath.Join(t.TempDir(), "t.xlsx")
	check(t, os.WriteFile(path, packed.Bytes(), 0o600))
	return path
}

func TestRead(t *testing.T) {
	const failure = `<c t="e"><f>1/0</f><v>#N/A</v></c>`
	for _, c := range []struct {
		rows, want string
		options    settings
	}{
		{"a|b|c|d;2=45658.5|007|1=45658.5|1=45658", "a:timestamp b:text c:timestamp d:date /2025-01-01 12:00:00|007|2025-01-01 12:00:00|2025-01-01.", nil},
		{"a|b|c|d;3=0.3958333333333333|4=1.5|5=731|6=2.5", "a:time b:interval c:text d:decimal(18,1) /09:30:00|36:00:00|00731|2.5.", nil},
		{"a;1=1;1=59;1=61", "/1900-01-01/1900-02-28/1900-03-01.", nil},
		{"a|b|c;=0.30000000000000004|=7.0000000000000007E-2|=1.5E-30", "a:decimal(18,1) b:decimal(18,2) c:double /0.3|0.07|1.5e-30.", nil},
		{`a|b|c;<c t="b"><v>1</v></c>|<c t="s"><v>1</v></c>|<c><f>1+1</f><v>2</v></c>;<c t="b"><v>0</v></c>|<c t="s"><v>0</v></c>|<c t="str"><f>""</f><v></v></c>`,
			"a:boolean b:text c:bigint /true|a & <b>\ré|2/false||∅.", nil},
		{"a|b;=1.5|1=45658; 12 |25.03.2024", "a:decimal(18,1) b:date /1.5|2025-01-01/12.0|2024-03-25.", nil},
		{"a;=1.234;2,5", "a:numeric /1.234/2.5.", nil},
		{"a;=2.5;1,234", "option decimal", nil},
		{"a;1=45658;03/04/2025", "option date_format", nil},
		{"a;=1;" + failure, `a:text /1/#N/A.t.xlsx:3: column "a" is text, because it has the error "#N/A"`, nil},
		{"a;=1;" + failure, "a:bigint /1/∅.", settings{"null_text": "#N/A"}},
		{"a;<c><f>1+1</f><v/></c>", `cell A2 of t.xlsx: "=…" is a formula that was saved without its value`, nil},
		{"Sales;As of|1=45658;;| a ||b|c;|=1||x|y;;|=2||z;;", "a:bigint b:text c:text /1|x|y/2|z|∅.t.xlsx: skipped what stands above the header in row 4", nil},
		{"Sales;a|=2023|=2024;x|=1|=2;y|=3|=4", "a:text 2023:bigint 2024:bigint /x|1|2", nil},
		{"a|b;=1|=2|x|y;=3|=4|x|y", "a:bigint b:bigint column_3:text column_4:text /1|2", nil},
		{"a|b;=1|=2;;=3|=4", "/1|2/∅|∅/3|4.", settings{"empty_rows": "keep"}},
		{"a|b;x|=2;Total:|=2", `row 3 begins with "Total:"`, nil},
		{"x|y;a|b;=1|=2", "a:bigint b:bigint /1|2.", settings{"skip": "1"}},
		{"=1||x", "n:text column_2:text column_3:text /1|∅|x.", settings{"header": "false", "columns": "n text"}},
		{"a;=1;=4.75", `cell A3 of t.xlsx: "4.75" does not fit integer`, settings{"columns": "a int"}},
		{`a;<c t="s"><v>9</v></c>`, "cell A2 holds no valid value", nil},
	} {
		if got := dump(t, saved(t, "", sheetOf(c.rows)), c.options, connector.Query{}); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %.300s\nwant %s", c.rows, got, c.want)
		}
	}
}

func TestWorkbooks(t *testing.T) {
	one := sheetOf("a;2=45658.5")
	old := filepath.Join(t.TempDir(), "t.xls")
	check(t, os.WriteFile(old, []byte("\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"), 0o600))
	for _, c := range []struct{ path, sheet, want string }{
		{saved(t, `date1904="1"`, one), "", "/2029-01-02 12:00:00."},
		{saved(t, "", sheetOf(""), one), "", "/2025-01-01 12:00:00."},
		{saved(t, "", one, one), "", `several sheets: "s1", "s2"`},
		{saved(t, "", one, sheetOf("b;x")), "S2", "b:text /x."},
		{saved(t, "", one), "other", `no sheet "other"`},
		{saved(t, "", strings.TrimSuffix(one, "</sheetData></worksheet>")), "", "not well formed"},
		{saved(t, "", strings.Replace(sheetOf("a|b;x|=1;|=2"), "</sheetData>", `</sheetData><mergeCells><mergeCell ref="A2:A3"/></mergeCells>`, 1)),
			"", "/x|1/∅|2.t.xlsx: merged cells, such as A2:A3"},
		{saved(t, "", "huge"), "", "unpacks to more than 8192 MB"},
		{old, "", "save it as .xlsx without a password"},
	} {
		if got := dump(t, c.path, settings{"sheet": c.sheet}, connector.Query{}); !strings.Contains(got, c.want) {
			t.Errorf("got %.300s\nwant %s", got, c.want)
		}
	}
}

func TestOtherSheetsAreNeverLost(t *testing.T) {
	path := saved(t, "", sheetOf("a;x"), sheetOf("b;y"))
	bucket := testserver.S3(t)
	_, err := testserver.S3Client(t).FPutObject(t.Context(), strings.TrimPrefix(bucket, "s3://"), "t.xlsx", path, minio.PutObjectOptions{})
	check(t, err)
	cfg := connector.Config{URL: path, Options: settings{"sheet": "s1"}, Write: true, Notify: func(string) {}}
	local, err := file.Open(cfg, New())
	check(t, err)
	cfg.URL = bucket + "/t.xlsx"
	remote, err := s3.Open(t.Context(), cfg, New())
	check(t, err)
	defer remote.Close()
	columns := []table.Column{{Name: "a", Type: table.Of(table.Text)}}
	for _, f := range []connector.Target{local, remote} {
		s, err := f.Begin(t.Context())
		check(t, err)
		for _, overwrite := range []bool{true, false} {
			_, err = s.Load(t.Context(), connector.Load{Table: &table.Table{Columns: columns}, Columns: columns, Rows: &connector.Rows{}, Overwrite: overwrite})
			if err == nil || !strings.Contains(err.Error(), "has 2 sheets") {
				t.Errorf("got %v", err)
			}
		}
		check(t, s.Close())
	}
}

func TestRejects(t *testing.T) {
	var rejected []string
	got := dump(t, saved(t, "", sheetOf("n;=5;five;=6")), nil, connector.Query{
		Columns: []table.Column{{Name: "n", Type: table.Of(table.Int32)}},
		Reject: func(r connector.Rejected) error {
			rejected = append(rejected, fmt.Sprintf("%d %s", r.Line, *r.Values[0]))
			return nil
		},
	})
	if !strings.Contains(got, "/5/6.") || fmt.Sprint(rejected) != "[3 five]" {
		t.Errorf("read %s and rejected %q", got, rejected)
	}
}

func TestLimits(t *testing.T) {
	columns := []table.Column{{Name: "a", Type: table.Of(table.Text)}}
	for _, c := range []struct {
		value string
		rows  int
		want  string
	}{
		{strings.Repeat("é", longestText), 1, ""},
		{"=1+1 _x0041_ _x0041\x01\uffff\r\n", 1, ""},
		{strings.Repeat("🦆", longestText/2+1), 1, "32,767 characters"},
		{"x", mostRows, "1,048,576 rows"},
	} {
		rows := &connector.Rows{Columns: columns, Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) error {
			b := batch.NewBuilder(columns, emit)
			for range c.rows {
				b.Vectors[0].PutString([]byte(c.value))
				if err := b.EndRow(1); err != nil {
					return err
				}
			}
			return b.Flush()
		}}}}
		f := file.File{Path: filepath.Join(t.TempDir(), "t.xlsx"), Name: "t.xlsx"}
		_, err := New().Write(t.Context(), file.Output{File: f, Replaced: func() (*file.File, error) { return nil, nil }, Load: connector.Load{Table: &table.Table{Columns: columns}, Columns: columns, Rows: rows, Sent: func(int) {}}})
		if c.want != "" {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %s", err, c.want)
			}
		} else if got := dump(t, f.Path, nil, connector.Query{}); err != nil || got != "a:text /"+c.value+"." {
			t.Errorf("wrote %.40q (%v), read %.60q", c.value, err, got)
		}
	}
}
