package jsonfile

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// jsonNull is how a JSON column's own null is written. The blank and the tab mean nothing
// to other readers, and tell it from NULL, which is what null means in everyone else's files.
const jsonNull = " \tnull"

// separator comes before each row in an array.
const separator = ",\n"

type writer struct {
	out file.Output
	// leads are the keys, each with what comes before it, and sources their indexes in the batches, or -1.
	leads   []string
	sources []int

	mu             sync.Mutex
	file           io.Writer
	array, started bool
	rows           int64
}

func (f format) Write(ctx context.Context, out file.Output) (int64, error) {
	if out.Options.Encoding != nil {
		return 0, diag.Usagef(diag.Pos{}, "%s is JSON, which is written in UTF-8 only", out.Name).Hintf("leave out the option encoding")
	}
	w := &writer{out: out, array: f.array}
	names := table.Names(file.Visible(out.Load.Table.Columns))
	w.sources = slices.Repeat([]int{-1}, len(names))
	for i, c := range out.Load.Columns {
		if at := table.Match(names, c.Name); at >= 0 && w.sources[at] < 0 {
			w.sources[at] = i
		} else {
			names, w.sources = append(names, c.Name), append(w.sources, i)
		}
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return 0, diag.Failf(diag.Pos{File: out.Name}, "two columns are called %q", name).Hintf("rename one of them")
		}
		w.leads = append(w.leads, ","[:min(i, 1)]+string(appendString(nil, []byte(name)))+":")
	}
	err := out.Fill(func(to io.Writer) error { return w.write(ctx, to) })
	return w.rows, err
}

func (w *writer) write(ctx context.Context, to io.Writer) error {
	if w.file = to; w.out.Old != nil {
		if err := w.copyOld(ctx); err != nil {
			return err
		}
	}
	err := w.out.Load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
		var text []byte
		return part.Read(ctx, func(b batch.Batch) error {
			text = w.format(text[:0], b)
			w.mu.Lock()
			defer w.mu.Unlock()
			w.rows += b.NumRows()
			w.out.Load.Sent(int(b.NumRows()))
			return cmp.Or(ctx.Err(), w.put(text))
		})
	})
	switch {
	case err != nil:
	case w.array && w.started:
		_, err = io.WriteString(to, "\n]\n")
	case w.array:
		_, err = io.WriteString(to, "[]\n")
	case !w.started:
		// A file of no bytes would count as no table.
		_, err = to.Write(newline)
	}
	return err
}

// put writes rows that are framed as frame says.
func (w *writer) put(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	if w.array && !w.started {
		text[0] = '['
	}
	w.started = true
	_, err := w.file.Write(text)
	return err
}

// frame gives what stands before and after each row.
func frame(array bool) (before, after string) {
	if array {
		return separator, ""
	}
	return "", "\n"
}

// copyOld writes the old rows as they were spelt, and takes on the old file's shape.
func (w *writer) copyOld(ctx context.Context) error {
	return eachChunk(ctx, *w.out.Old, w.out.Options, func() func(*chunk) error {
		s, text := newScanner(w.out.Name, w.out.Options), []byte(nil)
		return func(c *chunk) error {
			before, after := frame(c.array)
			for s.reset(c); s.row() && s.fault == nil; {
				text = append(append(append(text, before...), s.data[s.start:s.at]...), after...)
			}
			if err := cmp.Or(c.Turn(), s.fault, s.err); err != nil {
				return err
			}
			if len(text) > 0 || c.array {
				w.array = c.array
			}
			err := w.put(text)
			text = text[:0]
			return err
		}
	})
}

func (w *writer) format(text []byte, b batch.Batch) []byte {
	formats, nulls := make([]batch.Formatter, len(w.sources)), make([]arrow.Array, len(w.sources))
	for i, source := range w.sources {
		if source >= 0 {
			a := b.Column(source)
			if formats[i] = spelling(a, w.out.Load.Columns[source].Type); a.NullN() > 0 {
				nulls[i] = a
			}
		}
	}
	before, after := frame(w.array)
	for row := range int(b.NumRows()) {
		text = append(append(text, before...), '{')
		for i, format := range formats {
			if text = append(text, w.leads[i]...); format == nil || nulls[i] != nil && nulls[i].IsNull(row) {
				text = append(text, "null"...)
			} else {
				text = format(text, row)
			}
		}
		text = append(append(text, '}'), after...)
	}
	return text
}

// spelling gives the JSON of the values of a.
func spelling(a arrow.Array, t table.Type) batch.Formatter {
	format := batch.Format(a, t)
	var room []byte
	switch k := t.Kind; {
	case k == table.Bool || k.IsInteger() || k == table.Decimal:
		return format
	case k.IsNumber():
		return func(dst []byte, row int) []byte {
			if room = format(room[:0], row); room[len(room)-1] > '9' {
				return appendString(dst, room) // NaN or an infinity
			}
			return append(dst, room...)
		}
	case k == table.Date || k == table.Time:
		return func(dst []byte, row int) []byte { return append(format(append(dst, '"'), row), '"') }
	case k.IsMoment():
		return func(dst []byte, row int) []byte {
			start := len(dst)
			dst = format(append(dst, '"'), row)
			if i := bytes.IndexByte(dst[start:], ' '); i >= 0 {
				dst[start+i] = 'T'
			}
			if local, utc := bytes.CutSuffix(dst, []byte("+00")); utc {
				return append(local, 'Z', '"')
			}
			return append(dst, '"')
		}
	case k == table.JSON || k == table.Nested:
		return func(dst []byte, row int) []byte {
			room = format(room[:0], row)
			return appendOneLine(dst, bytes.TrimSpace(room))
		}
	}
	return func(dst []byte, row int) []byte {
		room = format(room[:0], row)
		return appendString(dst, room)
	}
}

// appendOneLine appends JSON with blanks for its line ends, which only white space can hold.
func appendOneLine(dst, value []byte) []byte {
	if string(value) == "null" {
		return append(dst, jsonNull...)
	}
	start := len(dst)
	dst = append(dst, value...)
	for i, c := range value {
		if c == '\n' || c == '\r' {
			dst[start+i] = ' '
		}
	}
	return dst
}
