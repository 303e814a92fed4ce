package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

func (c *cli) query() *cobra.Command {
	type changed struct {
		Rows int64 `json:"rows_changed"`
	}
	var format, input string
	var options func() map[string]string
	cmd := command(c, "query LOCATION SQL", "Run SQL in a database, or DuckDB's SQL over files", cobra.ExactArgs(2),
		func(ctx context.Context, args []string) (*changed, error) {
			if c.json {
				format = "json"
			}
			writers := map[string]func(context.Context, io.Writer, *connector.Rows) error{"table": writeTable, "csv": writeCSV, "json": writeObjects}
			if writers[format] == nil {
				return nil, diag.Usagef(diag.Pos{}, "no format %q", format).Suggest(format, []string{"table", "csv", "json"})
			}
			given := options()
			if input != "" {
				given["format"] = input
			}
			n, err := c.app.Query(ctx, args[0], args[1], given, func(rows *connector.Rows) error {
				c.display.close()
				if !c.json {
					return writers[format](ctx, c.stdout, rows)
				}
				// A failure must still leave one whole document, so nothing is printed until all is read.
				var document bytes.Buffer
				err := writeObjects(ctx, &document, rows)
				if c.answered = err == nil; c.answered {
					_, err = document.WriteTo(c.stdout)
				}
				return err
			})
			if err != nil || n < 0 {
				return nil, err
			}
			return &changed{n}, nil
		}, func(r *changed) { c.say("%s changed", counted(r.Rows, "row")) })
	options = fileFlags(cmd.Flags())
	cmd.Flags().StringVar(&format, "format", "table", "print rows as table, csv or json")
	cmd.Flags().StringVar(&input, "input-format", "", "the `FORMAT` of standard input, or of files whose names do not tell")
	return cmd
}

// eachRow gives the text of each row's values; that of NULL is nil.
func eachRow(ctx context.Context, rows *connector.Rows, use func(values [][]byte) error) error {
	values, buffers := make([][]byte, len(rows.Columns)), make([][]byte, len(rows.Columns))
	formatters := make([]batch.Formatter, len(rows.Columns))
	return rows.Each(ctx, func(b batch.Batch) error {
		for i, c := range rows.Columns {
			formatters[i], buffers[i] = batch.Format(b.Column(i), c.Type), make([]byte, 0, 32)
		}
		for row := range int(b.NumRows()) {
			for i, format := range formatters {
				if values[i] = nil; !b.Column(i).IsNull(row) {
					buffers[i] = format(buffers[i][:0], row)
					values[i] = buffers[i]
				}
			}
			if err := use(values); err != nil {
				return err
			}
		}
		return nil
	})
}

func writeTable(ctx context.Context, out io.Writer, rows *connector.Rows) error {
	const measured = 1000 // rows, which decide the widths
	g := newGrid(table.Names(rows.Columns)...)
	for i, c := range rows.Columns {
		g.right[i] = c.Type.Kind.IsNumber()
	}
	cells := make([]string, len(rows.Columns))
	err := eachRow(ctx, rows, func(values [][]byte) error {
		for i, value := range values {
			if cells[i] = string(value); value == nil {
				cells[i] = "NULL"
			}
		}
		if g.add(cells...); len(g.rows) < measured {
			return nil
		}
		return g.write(out)
	})
	if err != nil {
		return err
	}
	return g.write(out)
}

func writeCSV(ctx context.Context, to io.Writer, rows *connector.Rows) error {
	out := bufio.NewWriterSize(to, 64<<10)
	line := func(values [][]byte) error {
		for i, value := range values {
			if i > 0 {
				_ = out.WriteByte(',') // a bufio.Writer keeps its first error
			}
			if value != nil && (len(value) == 0 || bytes.ContainsAny(value, ",\"\r\n")) {
				value = []byte(`"` + strings.ReplaceAll(string(value), `"`, `""`) + `"`)
			}
			_, _ = out.Write(value)
		}
		return out.WriteByte('\n')
	}
	var header [][]byte
	for _, c := range rows.Columns {
		header = append(header, []byte(c.Name))
	}
	if err := errors.Join(line(header), eachRow(ctx, rows, line)); err != nil {
		return err
	}
	return out.Flush()
}

// writeObjects prints a list of objects. Decimals are strings, and times ISO 8601.
func writeObjects(ctx context.Context, to io.Writer, rows *connector.Rows) error {
	out := bufio.NewWriterSize(to, 64<<10)
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	quote := func(text string) []byte {
		quoted.Reset()
		_ = encoder.Encode(text) // a string always encodes
		return bytes.TrimSpace(quoted.Bytes())
	}
	var keys []string
	taken := map[string]bool{}
	for _, c := range rows.Columns {
		name := c.Name
		for n := 2; taken[name]; n++ { // an object cannot have a key twice
			name = fmt.Sprintf("%s_%d", c.Name, n)
		}
		taken[name], keys = true, append(keys, string(quote(name))+": ")
	}
	opening := "[\n  {"
	err := eachRow(ctx, rows, func(values [][]byte) error {
		_, _ = out.WriteString(opening)
		opening = ",\n  {"
		for i, value := range values {
			if i > 0 {
				_, _ = out.WriteString(", ")
			}
			switch kind := rows.Columns[i].Type.Kind; {
			case value == nil:
				value = []byte("null")
			case kind == table.Bool || kind.IsInteger() || kind == table.JSON || kind == table.Nested || kind.IsFloat() && json.Valid(value):
			case kind.IsMoment() && kind != table.Date:
				value = quote(strings.Replace(strings.Replace(string(value), " ", "T", 1), "+00", "Z", 1))
			default:
				value = quote(string(value))
			}
			_, _ = out.WriteString(keys[i])
			_, _ = out.Write(value)
		}
		return out.WriteByte('}')
	})
	if err != nil {
		return err
	}
	_, _ = out.WriteString(map[bool]string{true: "[]\n", false: "\n]\n"}[opening[0] == '['])
	return out.Flush()
}
