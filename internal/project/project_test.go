package project

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"millrace/internal/diag"
)

var update = flag.Bool("update", false, "rewrite the JSON Schema and the expected errors")

type files map[string]string

const (
	twoConnections = "connections:\n  shop: sqlite:shop.db\n  dw: duckdb:dw.duckdb\n"
	copyOrders     = "from: shop:orders\nto: dw:orders\nmode: replace\n"
)

func write(t testing.TB, all files) string {
	dir := t.TempDir()
	if _, ok := all[ConfigFile]; !ok {
		all[ConfigFile] = twoConnections
	}
	for name, text := range all {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(text), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !diag.IsUsage(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func golden(t *testing.T, path string, got []byte) {
	t.Helper()
	if *update {
		must(0, os.WriteFile(path, got, 0o666))
	}
	if !bytes.Equal(got, must(os.ReadFile(path))) {
		t.Errorf("%s differs; run this package's tests with -update, and read the change", path)
	}
}

func named(list []Named) (all []string) {
	for _, n := range list {
		all = append(all, n.Name.Value+"="+n.Value.Value)
	}
	return all
}

func TestMapping(t *testing.T) {
	p := must(Load("testdata/valid", Options{}))
	equal(t, p.JobNames(), []string{"audit", "nightly", "orders", "revenue"})
	m := p.Mappings["revenue"]
	var kinds []string
	for _, s := range m.Steps {
		kinds = append(kinds, s.Kind)
	}
	equal(t, kinds, strings.Fields("filter join lookup derive select drop aggregate union distinct sort limit unpivot"))
	equal(t, []string{m.Pos.File, m.From.As.Value, m.From.Table.Table.Value, m.To.Connection.Value, m.To.Table.Value, m.Module.Value, m.Key[0].Value, m.DependsOn[0].Value},
		[]string{"mappings/marts/revenue.yaml", "o", "public.orders", "dw", "revenue", "careful", "country", "audit"})
	equal(t, m.To.Table.Pos.Column, 8)
	join, lookup := m.Steps[1].Join, m.Steps[2].Lookup
	equal(t, []string{join.Type, join.With.As.Value, join.On.Value, lookup.Multiple, lookup.With.SQL.Value, lookup.OrderBy[0].Value},
		[]string{"inner", "c", "o.customer_id = c.id", "last", "select a, b from rates", "day"})
	equal(t, join.With.FileOptions, map[string]string{"delimiter": ";", "header": "false", "null_text": "", "skip": "2", "columns": `id bigint, "unit price" decimal(9,2)`})
	equal(t, named(m.Steps[3].Columns), []string{"code=007", "price=1.10", "nothing=null", "no=yes", "tabbed=a\tand b", "day=2024-01-01", "path=doc#>'{a}'"})
	equal(t, named(m.Steps[4].Columns), []string{"=a", "b=round(b, 2)", "=c"})
	equal(t, named(m.Steps[6].Aggregate.By), []string{"=c.country"})
	union := m.Steps[7].Union
	equal(t, []any{union[0].Mapping.Value, union[1].From.Table.Table.Value, union[1].Steps[0].Kind, m.Steps[10].Limit}, []any{"orders", "old", "limit", int64(10)})
	equal(t, named(m.Options), []string{"ANALYZE=false"})
}

func TestProcedureModuleAndPackage(t *testing.T) {
	p := must(Load("testdata/valid", Options{}))
	tasks := p.Procedures["audit"].Tasks
	equal(t, []any{tasks[0].Verbatim, tasks[0].IgnoreErrors, tasks[0].Transaction, tasks[1].Verbatim, tasks[1].Source.Connection.Value, tasks[2].Always},
		[]any{true, true, "own", false, "shop", true})
	module := p.Modules["careful"]
	equal(t, []any{module.Options[0].Default.Value, module.Options[1].Type, module.Options[1].Default == nil, module.Tasks[0].Load, module.Tasks[0].Overwrite},
		[]any{"true", "text", true, "target", true})
	_, err := module.Options[0].Parse(diag.Text{Value: "yes"})
	refused(t, err, `option "ANALYZE" must be true or false`)
	steps := p.Packages["nightly"].Steps
	equal(t, []any{steps[0].Retry, steps[0].OnFailure.Action, steps[1].Set.Name.Value, steps[2].Set.Value.Value, steps[3].OnFailure.Run.Value, steps[3].Parallel[1].When.Value},
		[]any{Retry{2, 30 * time.Second}, "continue", "late", "007", "audit", ":late > 0"})

	type stored struct {
		Tasks []Task
		Steps []PackageStep
	}
	var back stored
	must(0, json.Unmarshal(must(json.Marshal(stored{tasks, steps})), &back))
	equal(t, back, stored{tasks, steps})
}

func TestErrors(t *testing.T) {
	for _, dir := range []string{"testdata/broken", "testdata/syntax"} {
		_, err := Load(dir, Options{})
		for _, one := range diag.Split(err) {
			if e, ok := errors.AsType[*diag.Error](one); !ok || !e.Usage || e.Pos.File == "" {
				t.Errorf("not a positioned fault: %v", one)
			}
		}
		golden(t, dir+".txt", []byte(diag.Format(err, func(file string) []byte { return must(readFile(dir, file)) })+"\n"))
	}
}

func TestPositions(t *testing.T) {
	for _, form := range []string{
		"a + HERE   ", "é\t+ HERE # note", "'é + HERE'", `"a + HERE"`, "&n   a + HERE", "!!str a + HERE", "\n        a + HERE",
		"|\n      HERE", "|- # note\n\n\n       a\n\n         \té HERE\n", "|2\n         a\n      HERE", "&n |\n      a\n       HERE", ">\n      a HERE\n      b",
	} {
		source := "tasks:\n  - name: é\n    sql: " + form + "\n"
		want := diag.Text{Value: source, Pos: diag.Pos{File: "m.yaml", Line: 1, Column: 1}}.At(strings.Index(source, "HERE"))
		var first diag.Text
		for i, saved := range []string{
			source, "\uFEFF" + source, strings.ReplaceAll(source, "\n", "\r\n"), source + "---\n",
			must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(source)),
		} {
			text := must(ParseModule("m", "m.yaml", []byte(saved))).Tasks[0].SQL
			if i == 0 {
				first = text
			}
			if got := text.At(strings.Index(text.Value, "HERE")); got != want || text != first {
				t.Errorf("%q: got %q at %v, want %q at %v", saved, text.Value, got, first.Value, want)
			}
		}
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	m := must(ParseModule("m", "m.yaml", []byte("%YAML 1.2\n---\ntasks:\n  - &a {name: a, sql: one}\n  - &b {name: b, sql: two, always: true}\n  - {<<: [*a, *b], name: c}\n")))
	equal(t, []any{m.Tasks[2].Name, m.Tasks[2].SQL.Value, m.Tasks[2].Always}, []any{"c", "one", true})
}

func TestLimits(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 80; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for want, text := range map[string]string{
		"aliases written out":    bomb,
		"inside its own anchor":  "from: &a {from: *a}",
		"deeper than the limit":  strings.Repeat("[", 200) + strings.Repeat("]", 200),
		"limit of 100 levels":    strings.Repeat("[", 1<<20),
		"limit of 4 MiB":         strings.Repeat("#", maxFileBytes+1),
		"more faults than":       "steps: [" + strings.Repeat("a,", 1000) + "]",
		"1:8: this is not UTF-8": "from: a\xe9",
		"U+0000":                 "from: a\x00",
	} {
		_, err := Load(write(t, files{"mappings/m.yaml": text}), Options{})
		refused(t, err, want)
	}
}

func TestWhichFilesAreRead(t *testing.T) {
	dir := write(t, files{"mappings/a.yml": copyOrders, "mappings/.#a.yaml": "[", "mappings/a.yaml~": "[", "mappings/README.md": "[", "shared/b.yaml": copyOrders})
	must(0, os.Symlink("../shared", filepath.Join(dir, "mappings/linked")))
	must(0, os.Symlink("../mappings", filepath.Join(dir, "shared/loop")))
	equal(t, must(Load(dir, Options{})).JobNames(), []string{"a", "b"})
}

func TestSchemaIsCurrent(t *testing.T) {
	golden(t, "../../docs/millrace.schema.json", must(JSONSchema()))
}

func FuzzDecode(f *testing.F) {
	for _, path := range must(filepath.Glob("testdata/*/mappings/*.yaml")) {
		f.Add(must(os.ReadFile(path)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, target := range []any{&Mapping{}, &Package{}, &Module{}, &configFile{}} {
			d := &decoder{file: "f.yaml"}
			if !d.decodeFile(data, target) && !diag.IsUsage(d.err()) {
				t.Errorf("refused with %v", d.err())
			}
		}
	})
}

func BenchmarkLoad500Mappings(b *testing.B) {
	all := files{}
	for _, file := range []string{ConfigFile, "mappings/orders.yaml", "procedures/audit.yaml"} {
		all[file] = string(must(readFile("testdata/valid", file)))
	}
	for i := range 500 {
		all[fmt.Sprintf("mappings/m%d.yaml", i)] = string(must(readFile("testdata/valid", "mappings/marts/revenue.yaml")))
	}
	dir := write(b, all)
	for b.Loop() {
		must(Load(dir, Options{}))
	}
}
