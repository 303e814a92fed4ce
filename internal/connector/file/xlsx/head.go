package xlsx

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/connector/file"
	"millrace/internal/connector/file/cell"
	"millrace/internal/diag"
	"millrace/internal/table"
)

const sampleRows = 100

// topRow is a row near the top of a sheet.
type topRow struct {
	line int
	// names has the cells that are not blank by their columns, and typed counts those that look like data.
	names map[int]string
	typed int
}

// top gives the first rows of a sheet that are not blank, from below a line.
func (w *workbook) top(ctx context.Context, s sheet, below, most int) (top []topRow, err error) {
	_, err = w.eachRow(ctx, s, 0, func(r *rows) (bool, error) {
		if r.line <= below {
			return true, nil
		}
		row := topRow{line: r.line, names: map[int]string{}}
		for _, v := range r.values {
			if len(bytes.TrimSpace(v.text)) > 0 {
				if row.names[v.column] = string(v.text); v.kind != text || cell.Typed(v.text) {
					row.typed++
				}
			}
		}
		if len(row.names) > 0 {
			top = append(top, row)
		}
		return len(top) < most, nil
	})
	return top, err
}

// choose gives the sheet that the option names or else the only one with data, where hidden sheets come last.
func (w *workbook) choose(ctx context.Context, name string) (sheet, error) {
	var names []string
	for _, s := range w.sheets {
		names = append(names, s.name)
	}
	if name != "" {
		i := table.Match(names, name)
		if n, err := strconv.Atoi(name); i < 0 && err == nil && n <= len(names) {
			i = n - 1
		}
		if i < 0 {
			return sheet{}, diag.Usagef(diag.Pos{}, "%s has no sheet %q", w.name, name).Suggest(name, names)
		}
		return w.sheets[i], nil
	}
	for _, hidden := range []bool{false, true} {
		var chosen sheet
		var filled []string
		for _, s := range w.sheets {
			if s.hidden != hidden {
				continue
			}
			top, err := w.top(ctx, s, 0, 1)
			if err != nil {
				return sheet{}, err
			}
			if len(top) > 0 {
				chosen, filled = s, append(filled, strconv.Quote(s.name))
			}
		}
		if len(filled) > 1 {
			return sheet{}, diag.Usagef(diag.Pos{}, "%s has data on several sheets: %s", w.name, strings.Join(filled, ", ")).Hintf("set the option sheet to one of them")
		} else if len(filled) == 1 {
			return chosen, nil
		}
	}
	return w.sheets[0], nil
}

// findHeader gives the first row that is about as full as the table, if all above it are clearly titles.
func findHeader(top []topRow) int {
	counts, usual := map[int]int{}, 0
	for _, row := range top {
		n := len(row.names)
		if counts[n]++; n > 1 && (counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual) {
			usual = n
		}
	}
	at := slices.IndexFunc(top, func(row topRow) bool { return len(row.names) >= usual })
	if at == len(top)-1 || counts[usual] == 1 && top[at].typed > 0 {
		return 0
	}
	for i, row := range top[:at] {
		sparse := len(row.names)*2 <= len(top[at].names)
		apart := top[at].line-row.line > at-i
		// Above what looks like data, a line of names is the header, however few they are.
		named := top[at].typed > 0 && row.typed == 0 && (len(row.names) > 1 && (i == at-1 || !sparse) || usual == 2 && !apart && i == at-1)
		if named || !sparse && !apart {
			return i
		}
	}
	return at
}

// head is where the table lies in a file.
type head struct {
	file.File
	sheet sheet
	// line is the header's or, if there is none, the last that is skipped.
	line  int
	names map[int]string
	// fields gives, for each of the table's columns that the file has, its column in the sheet.
	fields map[int]int
	// keepGaps says that an empty row between others is a row of NULLs.
	keepGaps bool
}

func (s *source) readHead(ctx context.Context, w *workbook, f file.File) (h *head, err error) {
	h = &head{File: f, line: s.options.Skip, fields: map[int]int{}}
	if h.sheet, err = w.choose(ctx, s.options.Sheet); err != nil {
		return nil, err
	}
	top, err := w.top(ctx, h.sheet, h.line, sampleRows)
	if err != nil || len(top) == 0 || s.options.NoHeader {
		return h, err
	}
	header := top[0]
	if !s.options.SkipGiven {
		header = top[findHeader(top)]
	}
	if h.line, h.names = header.line, header.names; h.line > top[0].line {
		s.noticef(f, "skipped what stands above the header in row %d; if that is wrong, set the option skip", h.line)
	}
	if header.typed*2 >= len(h.names) {
		s.noticef(f, "row %d was taken as the header; if it is data, set the option header to false", h.line)
	}
	for column, name := range h.names {
		if w.archive.Comment != signature {
			h.names[column] = strings.TrimSpace(name)
		}
	}
	return h, nil
}

// nameColumns gives a name of its own to each of the sheet's columns that are in use.
func (s *source) nameColumns(h *head, used []int) (names []string) {
	written, taken := map[string]bool{}, map[string]bool{}
	for _, name := range h.names {
		written[name] = true
	}
	for i, column := range used {
		name := h.names[column]
		if s.options.NoHeader && i < len(s.options.Columns) {
			name = s.options.Columns[i].Name
		}
		if name == "" || taken[name] {
			if name == "" {
				name = "column"
			}
			for name = fmt.Sprintf("%s_%d", name, i+1); written[name] || taken[name]; {
				name += "_"
			}
			if !s.options.NoHeader {
				s.noticef(h.File, "column %s has no name of its own, and is called %q", columnName(column), name)
			}
		}
		names, taken[name] = append(names, name), true
	}
	return names
}
