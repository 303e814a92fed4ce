package xlsx

import (
	"archive/zip"
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/klauspost/compress/flate"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/table"
)

type writer struct {
	out     file.Output
	old     *workbook
	columns []table.Column
	// letters name the sheet's columns, and sources gives their indexes in the batches, or -1.
	letters []string
	sources []int

	// numbering guards line, the last that was handed out, and turn, which closes when that line is written.
	numbering sync.Mutex
	line      int
	turn      chan struct{}

	sheet      io.Writer
	rows, size int64
}

func (format) Write(ctx context.Context, out file.Output) (int64, error) {
	w := &writer{out: out, columns: file.Visible(out.Load.Table.Columns), turn: make(chan struct{})}
	close(w.turn)
	name := cmp.Or(out.Options.Sheet, "Sheet1")
	if err := w.arrange(name); err != nil {
		return 0, err
	}
	if err := keepSheets(out); err != nil {
		return 0, err
	}
	if out.Old != nil {
		var err error
		if w.old, err = open(*out.Old); err != nil {
			return 0, err
		}
		defer w.old.close()
		if name = w.old.sheets[0].name; w.old.archive.Comment != signature {
			return 0, w.old.failf("another program saved this workbook, and adding rows would lose its formats and formulas").Hintf("write to a new file")
		}
	}
	err := out.Fill(func(to io.Writer) error {
		archive := zip.NewWriter(to)
		archive.RegisterCompressor(zip.Deflate, func(to io.Writer) (io.WriteCloser, error) { return flate.NewWriter(to, 2) })
		var err error
		for _, part := range append(fixedParts(name), [2]string{sheetPart, ""}) {
			// A fixed date makes equal rows give equal files.
			header := &zip.FileHeader{Name: part[0], Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
			if w.sheet, err = archive.CreateHeader(header); err != nil {
				return err
			}
			if part[1] != "" {
				if _, err := io.WriteString(w.sheet, declaration+part[1]); err != nil {
					return err
				}
			}
		}
		if err := w.write(ctx); err != nil {
			return err
		}
		return cmp.Or(archive.SetComment(signature), archive.Close())
	})
	return w.rows, err
}

// keepSheets refuses to replace a workbook of several sheets, since a table is only one of them.
func keepSheets(out file.Output) error {
	replaced, err := out.Replaced()
	if replaced == nil || err != nil {
		return err
	}
	if old, err := open(*replaced); err == nil {
		defer old.close()
		if len(old.sheets) > 1 {
			return old.failf("the workbook has %d sheets, and writing it would leave only one", len(old.sheets)).Hintf("write to a new file, or remove this one first")
		}
	}
	return nil
}

// arrange checks the names, and finds the values of each column of the sheet.
func (w *writer) arrange(sheet string) error {
	at := diag.Pos{File: w.out.Name}
	switch extension := strings.ToLower(filepath.Ext(w.out.Name)); {
	case slices.Contains([]string{".xls", ".xlsm", ".gz", ".zst", ".zstd"}, extension):
		return diag.Usagef(diag.Pos{}, "a workbook cannot be written as %s", extension).Hintf("end the name in .xlsx")
	case len(utf16.Encode([]rune(sheet))) > 31 || strings.ContainsAny(sheet, `[]:*?/\`) || strings.Trim(sheet, "'") != sheet || strings.ContainsFunc(sheet, unicode.IsControl):
		return diag.Usagef(diag.Pos{}, "a sheet cannot be called %q", sheet).Hintf(`use at most 31 characters, and none of [ ] : * ? / \`)
	case len(w.columns) == 0 || len(w.columns) > mostColumns:
		return diag.Failf(at, "a sheet has from 1 to %d columns, not %d", mostColumns, len(w.columns))
	}
	names := table.Names(w.columns)
	for i := range names {
		w.letters, w.sources = append(w.letters, columnName(i)), append(w.sources, -1)
	}
	for i, c := range w.out.Load.Columns {
		column := table.Match(names, c.Name)
		if column < 0 || w.sources[column] >= 0 {
			return diag.Failf(at, "the sheet has no column %q", c.Name).Hintf("replace the file, or leave the column out")
		}
		w.sources[column] = i
	}
	return nil
}

func (w *writer) write(ctx context.Context) error {
	begin := w.begin
	if w.old != nil {
		begin = func() error { return w.copyOld(ctx) }
	}
	if err := begin(); err != nil {
		return err
	}
	if err := w.out.Load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
		var text []byte
		return part.Read(ctx, func(b batch.Batch) (err error) {
			w.numbering.Lock()
			first, before, done := w.line+1, w.turn, make(chan struct{})
			w.line, w.turn = w.line+int(b.NumRows()), done
			w.numbering.Unlock()
			defer close(done)
			text, err = w.format(text[:0], b, first)
			if <-before; cmp.Or(err, ctx.Err()) != nil {
				return cmp.Or(err, ctx.Err())
			}
			w.rows += b.NumRows()
			w.out.Load.Sent(int(b.NumRows()))
			return w.put(text)
		})
	}); err != nil {
		return err
	}
	return w.put([]byte(sheetEnd))
}

func (w *writer) put(text []byte) error {
	if w.size += int64(len(text)); w.size > largestSheet {
		return diag.Failf(diag.Pos{File: w.out.Name}, "the sheet would unpack to more than %d MB", largestSheet>>20).Hintf("write CSV or Parquet")
	}
	_, err := w.sheet.Write(text)
	return err
}

// begin writes the widths of the columns, without which a date shows as ####, and the header.
func (w *writer) begin() error {
	text := []byte(declaration + "<worksheet" + mainSpace + "><cols>")
	for i, c := range w.columns {
		width := 18
		if c.Type.Kind.IsMoment() && c.Type.Kind != table.Date {
			width = 24
		}
		text = fmt.Appendf(text, `<col min="%d" max="%[1]d" width="%d" customWidth="1"/>`, i+1, min(max(width, len(c.Name)+2), 60))
	}
	if text = append(text, "</cols><sheetData>"...); w.out.Options.NoHeader {
		return w.put(text)
	}
	text, w.line = append(text, `<row r="1">`...), 1
	for i, c := range w.columns {
		var ok bool
		if text, ok = appendString(appendStyle(fmt.Appendf(text, `<c r="%s1"`, w.letters[i]), headerStyle), []byte(c.Name)); !ok {
			return &batch.Misfit{Column: c.Name, Value: c.Name, Reason: tooLong}
		}
	}
	return w.put(append(text, "</row>"...))
}

// copyOld writes the old sheet up to the end of its rows.
func (w *writer) copyOld(ctx context.Context) error {
	if _, err := w.old.eachRow(ctx, w.old.sheets[0], 0, func(r *rows) (bool, error) {
		w.line = r.line
		return true, nil
	}); err != nil {
		return err
	}
	part, err := w.old.archive.Open(sheetPart)
	if err != nil {
		return err
	}
	defer part.Close()
	info, err := part.Stat()
	if err == nil {
		w.size, err = io.CopyN(w.sheet, part, info.Size()-int64(len(sheetEnd)))
	}
	return err
}

const tooLong = "is longer than the 32,767 characters that a cell holds"

// format spells a batch whose first row goes on a line.
func (w *writer) format(text []byte, b batch.Batch, first int) ([]byte, error) {
	if first+int(b.NumRows())-1 > mostRows {
		return nil, diag.Failf(diag.Pos{File: w.out.Name}, "there are more than the 1,048,576 rows that a sheet holds").Hintf("write fewer rows, or write CSV or Parquet")
	}
	cells := make([]cellWriter, b.NumCols())
	for i, c := range w.out.Load.Columns {
		cells[i] = newCellWriter(b.Column(i), c.Type, w.out.Options.Style)
	}
	var line []byte
	arrays := b.Columns()
	for row := range int(b.NumRows()) {
		line = append(strconv.AppendInt(line[:0], int64(first+row), 10), '"')
		text = append(append(append(text, `<row r="`...), line...), '>')
		start := len(text)
		for i, source := range w.sources {
			if source < 0 || arrays[source].IsNull(row) {
				continue
			}
			var ok bool
			if text, ok = cells[source](append(append(append(text, `<c r="`...), w.letters[i]...), line...), row); !ok {
				c := w.out.Load.Columns[source]
				return nil, &batch.Misfit{Column: c.Name, Value: string(batch.Format(arrays[source], c.Type)(nil, row)), Reason: tooLong, Row: row}
			}
		}
		if len(text) == start {
			text = append(appendStyle(append(append(text, `<c r="A`...), line...), nullRowStyle), "/>"...)
		}
		text = append(text, "</row>"...)
	}
	return text, nil
}
