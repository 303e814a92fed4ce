// Package xlsx is the Excel format of the file connector: one sheet is a table. It reads the XML of the
// cells itself, because only a cell's type and number format together say what its stored value means.
package xlsx

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"millrace/internal/connector/file"
	"millrace/internal/connector/file/cell"
	"millrace/internal/diag"
	"millrace/internal/table"
)

type format struct{}

// New gives the format.
func New() file.Format { return format{} }

func (format) Name() string { return "xlsx" }

// Extensions has .xls so that such a file is told what to do.
func (format) Extensions() []string { return []string{".xlsx", ".xlsm", ".xls"} }

// source is some files read as one table.
type source struct {
	options file.Options
	heads   []*head
	// names, surveys and verdicts have an entry for each column.
	names    []string
	surveys  []*survey
	verdicts []cell.Verdict
	rows     int64
	notices  []string
}

func (s *source) noticef(f file.File, format string, args ...any) {
	s.notices = append(s.notices, f.Name+": "+fmt.Sprintf(format, args...))
}

func (format) Describe(ctx context.Context, files []file.File, options file.Options) (*file.Contents, error) {
	s := &source{options: options}
	for _, f := range files {
		if err := s.add(ctx, f); err != nil {
			return nil, err
		}
	}
	if len(s.names) == 0 {
		for _, c := range options.Columns {
			s.names, s.surveys = append(s.names, c.Name), append(s.surveys, newSurvey(options.Style))
		}
	}
	if len(s.names) == 0 {
		return nil, diag.Failf(diag.Pos{File: files[0].Name}, "the sheet %q is empty: it has not even a header", s.heads[0].sheet.name)
	}
	for _, h := range s.heads {
		if lacks := len(s.names) - len(h.fields); lacks > 0 && len(files) > 1 {
			s.noticef(h.File, "lacks %d of the other files' columns, and gives NULL there", lacks)
		}
	}
	columns := make([]table.Column, len(s.names))
	for _, given := range options.Columns {
		i := table.Match(s.names, given.Name)
		if i < 0 {
			return nil, diag.Usagef(diag.Pos{}, "the option columns names %q, which %s does not have", given.Name, files[0].Name).Suggest(given.Name, s.names)
		}
		columns[i].Type = given.Type
	}
	s.verdicts = judge(s.surveys)
	for i, v := range s.verdicts {
		c := &columns[i]
		switch c.Name = s.names[i]; {
		case c.Type.Kind != "":
		case options.NoInfer:
			c.Type = table.Of(table.Text)
		default:
			if c.Type = v.Type; v.Notice != "" {
				s.notices = append(s.notices, fmt.Sprintf("%s: column %q %s", diag.Pos{File: files[v.Place.File].Name, Line: v.Place.Line}, c.Name, v.Notice))
			}
		}
	}
	return &file.Contents{Table: table.Table{Columns: file.WithHidden(columns), Inferred: true, Rows: s.rows, Notices: s.notices}, Read: s.read}, nil
}

// isNull reports whether a cell holds the option null_text.
func (s *source) isNull(v value) bool {
	return len(v.text) > 0 && string(v.text) == s.options.NullText
}

// add surveys a file, and matches its columns with those of the files before it.
func (s *source) add(ctx context.Context, f file.File) error {
	w, err := open(f)
	if err != nil {
		return err
	}
	defer w.close()
	h, err := s.readHead(ctx, w, f)
	if err != nil {
		return err
	}
	surveys, err := s.survey(ctx, w, h)
	if err != nil {
		return err
	}
	used := slices.Collect(maps.Keys(h.names))
	for column, v := range surveys {
		if v != nil && (v.kinds != 0 || w.archive.Comment == signature) && h.names[column] == "" {
			used = append(used, column)
		}
	}
	slices.Sort(used)
	if s.options.NoHeader && len(used) > 0 {
		// Without names, a column is known by its place, so an empty one counts.
		first, last := used[0], used[len(used)-1]
		if given := len(s.options.Columns); last < given || w.archive.Comment == signature {
			first, last = 0, max(last, given-1)
		}
		for used = nil; first <= last; first++ {
			used = append(used, first)
		}
	}
	known, names := s.names, s.nameColumns(h, used)
	for i, name := range names {
		at := table.Match(known, name)
		if _, taken := h.fields[at]; at < 0 || taken || known[at] != name && slices.Contains(names, known[at]) {
			at, s.names, s.surveys = len(s.names), append(s.names, name), append(s.surveys, newSurvey(s.options.Style))
		}
		if h.fields[at] = used[i]; surveys[used[i]] != nil {
			s.surveys[at].merge(surveys[used[i]])
		}
	}
	s.heads = append(s.heads, h)
	return nil
}

// survey reads every row of a sheet, and gives a survey for each of its columns that has a cell.
func (s *source) survey(ctx context.Context, w *workbook, h *head) ([]*survey, error) {
	surveys := make([]*survey, mostColumns)
	last, gaps := h.line, 0
	var label []byte
	merged, err := w.eachRow(ctx, h.sheet, h.line, func(r *rows) (bool, error) {
		if r.line <= h.line || r.isEmpty() {
			return true, nil
		}
		gaps, last, s.rows = gaps+r.line-last-1, r.line, s.rows+1
		if label = label[:0]; len(r.values) > 0 {
			label = append(label, r.values[0].text...)
		}
		for _, v := range r.values {
			if surveys[v.column] == nil {
				surveys[v.column] = newSurvey(s.options.Style)
			}
			if !s.isNull(v) {
				surveys[v.column].see(v, cell.Place{File: len(s.heads), Line: r.line})
			}
		}
		return true, nil
	})
	// With one column, an empty row is how people write NULL.
	if h.keepGaps = s.options.KeepEmpty || len(h.names) == 1; h.keepGaps {
		s.rows += int64(gaps)
	} else if gaps > 0 {
		s.noticef(h.File, "skipped empty rows (%d); to read them as NULLs, set the option empty_rows to keep", gaps)
	}
	if slices.Contains([]string{"total", "totals", "grand total", "sum"}, strings.ToLower(strings.Trim(string(label), " :"))) {
		s.noticef(h.File, "row %d begins with %q and is read as data; if it is a row of totals, remove it or filter it out", last, label)
	}
	if merged != "" {
		s.noticef(h.File, "merged cells, such as %s, give their value once and are NULL elsewhere", merged)
	}
	return surveys, err
}

// isEmpty reports whether a row shows nothing. In a workbook that was written here, every row counts.
func (r *rows) isEmpty() bool {
	return !r.nullRow && r.book.archive.Comment != signature &&
		!slices.ContainsFunc(r.values, func(v value) bool { return v.kind == uncomputed || !isBlank(v.text) })
}
