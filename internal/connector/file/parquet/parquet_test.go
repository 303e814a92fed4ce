package parquet

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/connector/duckdb"
	"millrace/internal/connector/file"
	"millrace/internal/duck"
	"millrace/internal/table"
)

var engine = duck.New()

func TestMain(m *testing.M) {
	code := m.Run()
	engine.Close()
	os.Exit(code)
}

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		New: func(t *testing.T) connector.Config {
			return connector.Config{URL: t.TempDir(), Options: map[string]string{"format": "parquet"}}
		},
		Open: func(_ context.Context, cfg connector.Config) (connector.Connector, error) {
			return file.Open(cfg, New(engine))
		},
		Unstable: true,
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func query(t testing.TB, sql string) *connector.Rows {
	return must(duckdb.EngineRows(t.Context(), engine, sql, nil))
}

func write(t testing.TB, path string, rows *connector.Rows, old *file.File, key ...string) (int64, error) {
	return New(engine).Write(t.Context(), file.Output{File: file.File{Path: path, Name: filepath.Base(path)}, Old: old, Load: connector.Load{
		Table: &table.Table{Columns: rows.Columns, Key: key}, Columns: rows.Columns, Rows: rows, Sending: func(string) {}, Sent: func(int) {},
	}})
}

// written gives the path of a new file that holds a query's rows.
func written(t testing.TB, sql string) string {
	path := filepath.Join(t.TempDir(), "t.parquet")
	must(write(t, path, query(t, sql), nil))
	return path
}

func describe(t testing.TB, paths ...string) (*file.Contents, error) {
	var files []file.File
	for _, path := range paths {
		files = append(files, file.File{Path: path, Name: filepath.Base(path)})
	}
	return New(engine).Describe(t.Context(), files, file.Options{})
}

// lines reads columns, or all that are visible, with a | between values.
func lines(t testing.TB, c *file.Contents, columns ...table.Column) (all []string) {
	t.Helper()
	if columns == nil {
		columns = file.Visible(c.Table.Columns)
	}
	err := must(c.Read(t.Context(), columns, nil)).Each(t.Context(), func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			values := make([]string, len(columns))
			for i, a := range b.Columns() {
				if values[i] = "NULL"; a.IsValid(row) {
					values[i] = string(batch.Format(a, columns[i].Type)(nil, row))
				}
			}
			all = append(all, strings.Join(values, "|"))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func types(c *file.Contents) (all []string) {
	for _, column := range file.Visible(c.Table.Columns) {
		all = append(all, column.Name+" "+column.Type.String())
	}
	return all
}
