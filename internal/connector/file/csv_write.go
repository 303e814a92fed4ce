package file

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file/cell"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// csvWriter is the dialect and the columns of a file that is being written.
type csvWriter struct {
	out       Output
	delimiter byte
	separator string
	lineEnd   string
	encoding  encoding.Encoding
	names     []string
	styles    []cell.Style
	// sources gives, for each column of the file, its index in the batches, or -1.
	sources []int
	// specials lists the bytes that call for quotes, and special marks them.
	specials []byte
	special  [256]bool

	mu             sync.Mutex
	rows, nullRows int64
}

func (d delimited) Write(ctx context.Context, out Output) (int64, error) {
	w := &csvWriter{out: out, delimiter: cmp.Or(out.Options.Delimiter, d.delimiter), lineEnd: "\n", encoding: out.Options.Encoding}
	if out.Options.Delimiter == 0 && out.Options.Style.Mark == ',' && d.delimiter == ',' {
		w.delimiter = ';'
	}
	w.separator, w.names = string(w.delimiter), table.Names(Visible(out.Load.Table.Columns))
	w.styles = slices.Repeat([]cell.Style{out.Options.Style}, len(w.names))
	if out.Old != nil {
		if err := w.follow(ctx, d); err != nil {
			return 0, err
		}
	}
	if err := w.arrange(); err != nil {
		return 0, err
	}
	err := out.Fill(func(file io.Writer) error {
		if w.encoding == nil {
			return w.write(ctx, file)
		}
		return closing(transform.NewWriter(file, w.encoding.NewEncoder()), func(text io.Writer) error { return w.write(ctx, text) })
	})
	if err == nil && w.nullRows > 0 && len(w.names) > 1 && out.Options.NullText == "" && !out.Options.KeepEmpty {
		out.Options.Notify(fmt.Sprintf("%s has %s of NULLs only; to read such rows back, set the option empty_rows to keep", out.Name, count(int(w.nullRows), "row")))
	}
	return w.rows, err
}

// arrange finds the values of each column of the file.
func (w *csvWriter) arrange() error {
	w.sources = slices.Repeat([]int{-1}, len(w.names))
	for i, c := range w.out.Load.Columns {
		at := table.Match(w.names, c.Name)
		if at < 0 || w.sources[at] >= 0 {
			return diag.Failf(diag.Pos{File: w.out.Name}, "the file has no column %q", c.Name).Hintf("replace the file, or leave the column out")
		}
		w.sources[at] = i
	}
	w.specials = []byte{'"', '\r', '\n', w.delimiter}
	if len(w.names) == 1 {
		// No delimiter in the header tells a reader which one is meant.
		w.specials = append(w.specials, delimiters...)
	}
	for _, c := range w.specials {
		w.special[c] = true
	}
	if null := w.out.Options.NullText; strings.IndexByte(null, w.delimiter) >= 0 {
		return diag.Usagef(diag.Pos{}, "the option null_text, %q, holds the delimiter", null)
	}
	return nil
}

func (w *csvWriter) write(ctx context.Context, file io.Writer) error {
	if err := w.begin(file); err != nil {
		return err
	}
	return w.out.Load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
		var text []byte
		return part.Read(ctx, func(b batch.Batch) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			var nullRows int64
			text, nullRows = w.format(text[:0], b)
			w.mu.Lock()
			defer w.mu.Unlock()
			if _, err := file.Write(text); err != nil {
				return cmp.Or(w.unencodable(b), err)
			}
			w.rows, w.nullRows = w.rows+b.NumRows(), w.nullRows+nullRows
			w.out.Load.Sent(int(b.NumRows()))
			return nil
		})
	})
}

// begin writes what comes before the new rows.
func (w *csvWriter) begin(file io.Writer) error {
	if w.out.Old != nil {
		return w.copyOld(file)
	}
	if w.out.Options.NoHeader {
		return nil
	}
	var text []byte
	for i, name := range w.names {
		if i > 0 {
			text = append(text, w.delimiter)
		}
		start := len(text)
		text = append(text, name...)
		if w.hasOddEnds(text[start:]) || w.hasSpecial(text[start:]) || strings.ContainsAny(name, delimiters+"=\ufeff") || strings.TrimSpace(name) != name {
			text = quote(text, start)
		}
	}
	if _, err := file.Write(append(text, w.lineEnd...)); err != nil {
		return fmt.Errorf("cannot write the header of %s: %w", w.out.Name, err)
	}
	return nil
}

// csvOutput is one column of a batch, ready to be written.
type csvOutput struct {
	format batch.Formatter
	// nulls is nil if no value is NULL.
	nulls arrow.Array
	// plain marks values that never need quotes.
	plain bool
	// tame marks text in which no byte calls for quotes.
	tame bool
}

func (w *csvWriter) outputs(b batch.Batch) []csvOutput {
	outputs := make([]csvOutput, len(w.sources))
	for i, source := range w.sources {
		if source < 0 {
			continue
		}
		a, t, style := b.Column(source), w.out.Load.Columns[source].Type, w.styles[i]
		outputs[i].format = style.Format(batch.Format(a, t), t)
		outputs[i].plain = (t.Kind.IsNumber() || t.Kind.IsMoment() || t.Kind == table.Bool) &&
			style.Mark != ',' && w.out.Options.NullText == "" && strings.IndexByte(delimiters, w.delimiter) >= 0
		if text, ok := a.(*array.String); ok && text.Len() > 0 {
			outputs[i].tame = !slices.ContainsFunc(w.specials, func(c byte) bool { return bytes.IndexByte(text.ValueBytes(), c) >= 0 }) && style.Mark != ','
		}
		if a.NullN() > 0 {
			outputs[i].nulls = a
		}
	}
	return outputs
}

func (w *csvWriter) format(text []byte, b batch.Batch) (_ []byte, nullRows int64) {
	outputs, null, spaced := w.outputs(b), w.out.Options.NullText, len(w.separator) > 1
	for row := range int(b.NumRows()) {
		nulls := 0
		for i := range outputs {
			o, start := &outputs[i], len(text)
			if o.format == nil || o.nulls != nil && o.nulls.IsNull(row) {
				text, nulls = append(text, null...), nulls+1
			} else if text = o.format(text, row); !o.plain && (w.hasOddEnds(text[start:]) || !o.tame && w.hasSpecial(text[start:])) {
				text = quote(text, start)
			}
			if text = append(text, w.delimiter); spaced {
				text = append(text, ' ')
			}
		}
		if text = append(text[:len(text)-len(w.separator)], w.lineEnd...); nulls == len(outputs) {
			nullRows++
		}
	}
	return text, nullRows
}

// hasOddEnds marks values that need quotes for blanks at either end, which readers may drop,
// or because they spell NULL or PostgreSQL's end of data.
func (w *csvWriter) hasOddEnds(value []byte) bool {
	n := len(value)
	return n == 0 || value[0] <= ' ' || value[n-1] <= ' ' || string(value) == `\.` || string(value) == w.out.Options.NullText
}

func (w *csvWriter) hasSpecial(value []byte) bool {
	for _, c := range value {
		if w.special[c] {
			return true
		}
	}
	return false
}

// quote puts text[start:] in quotes, in place.
func quote(text []byte, start int) []byte {
	end := len(text)
	text = append(text, make([]byte, bytes.Count(text[start:], []byte{'"'})+2)...)
	to := len(text) - 1
	text[to] = '"'
	for from := end - 1; from >= start; from-- {
		to--
		if text[to] = text[from]; text[from] == '"' {
			to--
			text[to] = '"'
		}
	}
	text[start] = '"'
	return text
}

// unencodable finds a value that the file's encoding cannot spell, or gives nil.
func (w *csvWriter) unencodable(b batch.Batch) error {
	if w.encoding == nil {
		return nil
	}
	for i, c := range w.out.Load.Columns {
		format := batch.Format(b.Column(i), c.Type)
		for row := range int(b.NumRows()) {
			if b.Column(i).IsNull(row) {
				continue
			}
			value := format(nil, row)
			if _, err := w.encoding.NewEncoder().Bytes(value); err != nil {
				return &batch.Misfit{Column: c.Name, Value: string(value), Reason: "cannot be written in the encoding given", Row: row}
			}
		}
	}
	return nil
}
