package e2e

import (
	"os"
	"strings"
	"testing"

	"millrace/internal/connector/conformance"
	"millrace/internal/dialect"
	"millrace/internal/duck"
	"millrace/internal/table"
)

// TestTypeTable holds the table in docs/types.md to the dialects, and to what each format's file reads back as.
func TestTypeTable(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/types.md")
	if err != nil {
		t.Fatal(err)
	}
	engine := duck.New()
	defer engine.Close()
	samples := sampleTables(0)
	ordinary := map[string]contents{"ordinary": samples["ordinary"]}
	var files [][]table.Column
	for _, format := range []string{"parquet", "csv", "jsonl", "xlsx"} {
		files = append(files, newStore(t, format).fill(t, engine, ordinary)["ordinary"].columns[1:])
	}
	declared := func(of table.Type) (cells []string) {
		for _, d := range []*dialect.Dialect{dialect.Postgres, dialect.MySQL, dialect.SQLite, dialect.DuckDB} {
			name, _, _ := strings.Cut(d.Type(of), " character set ")
			cells = append(cells, name)
		}
		return cells
	}
	require := func(cells ...string) {
		if row := "| `" + strings.Join(cells, "` | `") + "` |"; !strings.Contains(string(page), "\n"+row) {
			t.Errorf("docs/types.md lacks the row\n%s", row)
		}
	}
	for i, sample := range conformance.Samples() {
		cells := append([]string{sample.Type.String()}, declared(sample.Type)...)
		cells = append(cells, files[0][i].Type.String())
		for _, inferred := range files[1:] {
			cells = append(cells, string(inferred[i].Type.Kind))
		}
		require(cells...)
	}
	for _, kind := range []table.Kind{table.Nested, table.Other} {
		require(append([]string{string(kind)}, declared(table.Of(kind))[:3]...)...)
	}
}
