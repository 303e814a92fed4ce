// Package parquet is the Parquet format of the file connector. The embedded engine reads the files.
// Flat ones are written here, a row group for each part of the flow at once, and nested ones by the engine.
package parquet

import (
	"context"
	"fmt"
	"slices"

	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/dialect"
	"millrace/internal/duck"
	"millrace/internal/table"
)

var sqlOf = dialect.DuckDB

type format struct{ engine *duck.Engine }

// New gives the format. Writing a new file without nested columns does not start the engine.
func New(engine *duck.Engine) file.Format { return format{engine} }

func (format) Name() string { return "parquet" }

func (format) Extensions() []string { return []string{".parquet"} }

func (f format) Write(ctx context.Context, out file.Output) (int64, error) {
	columns := file.Visible(out.Load.Table.Columns)
	if len(columns) == 0 {
		return 0, fmt.Errorf("%s would have no columns", out.Name)
	}
	loads := []connector.Load{out.Load}
	if out.Old != nil {
		old, err := f.Describe(ctx, []file.File{*out.Old}, out.Options)
		if err != nil {
			return 0, err
		}
		kept := file.Visible(old.Table.Columns)
		rows, err := old.Read(ctx, kept, nil)
		if err != nil {
			return 0, err
		}
		columns = append(slices.Clip(kept), slices.DeleteFunc(columns, func(c table.Column) bool {
			return slices.Contains(table.Names(kept), c.Name)
		})...)
		loads = []connector.Load{{Columns: kept, Rows: rows, Sending: func(string) {}, Sent: func(int) {}}, out.Load}
	}
	t := &table.Table{Columns: columns, Key: out.Load.Table.Key}
	if slices.ContainsFunc(columns, func(c table.Column) bool { return staysNested(c.Type) }) {
		return f.writeNested(ctx, out.Path, t, loads)
	}
	return writeFlat(ctx, out.File, t, loads)
}
