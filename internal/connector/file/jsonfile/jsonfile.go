// Package jsonfile holds the JSON formats of the file connector. A row is an object; rows follow
// one another, or are the elements of one array. Both formats read either shape.
package jsonfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// format has array set if it writes a new file as an array.
type format struct {
	name       string
	extensions []string
	array      bool
}

// Lines gives the format that writes one object on each line.
func Lines() file.Format { return format{name: "jsonl", extensions: []string{".jsonl", ".ndjson"}} }

// Array gives the format that writes an array of objects.
func Array() file.Format { return format{name: "json", extensions: []string{".json"}, array: true} }

func (f format) Name() string { return f.name }

func (f format) Extensions() []string { return f.extensions }

// source is some files read as one table.
type source struct {
	files   []file.File
	options file.Options
	// keys gives the key of each column that is not hidden.
	keys map[string]string
}

// emptyError counts as no table, so that any rows can be added to the file.
type emptyError struct{}

func (emptyError) Error() string { return "the file has no rows, and so no columns" }

func (emptyError) Unwrap() error { return connector.ErrNotFound }

func (format) Describe(ctx context.Context, files []file.File, options file.Options) (*file.Contents, error) {
	s := &source{files: files, options: options, keys: map[string]string{}}
	surveys, rows, err := s.survey(ctx)
	if err != nil {
		return nil, err
	}
	if len(surveys)+len(options.Columns) == 0 {
		var why error = emptyError{}
		if rows > 0 {
			why = errors.New("no row has a key")
		}
		return nil, diag.Failf(diag.Pos{File: files[0].Name}, "%w", why).Hintf("to read it all the same, name its columns in the option columns")
	}
	t := table.Table{Inferred: true, Rows: rows}
	for _, v := range surveys {
		t.Columns = append(t.Columns, table.Column{Name: v.name})
	}
	names := table.Names(t.Columns)
	for _, given := range options.Columns {
		// A key that no row has today is still a column, unless it looks like a slip.
		if i := table.Match(names, given.Name); i >= 0 {
			t.Columns[i].Type = given.Type
			continue
		}
		if near := diag.Nearest(given.Name, names); near != "" && !slices.Contains(table.Names(options.Columns), near) {
			return nil, diag.Usagef(diag.Pos{}, "the option columns names %q, which %s does not have", given.Name, files[0].Name).Suggest(given.Name, names)
		}
		t.Columns = append(t.Columns, table.Column{Name: given.Name, Type: cmp.Or(given.Type, table.Of(table.Text))})
		if rows > 0 {
			t.Notices = append(t.Notices, fmt.Sprintf("%s: no row has the key %q, so that column is NULL", files[0].Name, given.Name))
		}
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		key := c.Name
		if key == "" {
			for c.Name = fmt.Sprint("column_", i+1); slices.Contains(names, c.Name); {
				c.Name += "_"
			}
			t.Notices = append(t.Notices, fmt.Sprintf("%s: the column of the empty key is called %q", files[0].Name, c.Name))
		}
		if s.keys[c.Name] = key; c.Type.Kind != "" {
			continue
		}
		var mixed bool
		if c.Type, mixed = surveys[i].judge(); mixed {
			t.Notices = append(t.Notices, fmt.Sprintf("%s: column %q is json, because its values are of several kinds; for another type, set the option columns",
				files[surveys[i].first[0]].Name, c.Name))
		}
	}
	t.Columns = file.WithHidden(t.Columns)
	return &file.Contents{Table: t, Read: s.read}, nil
}

// surveyor is one goroutine's share of the survey of a file. It leaves faulty rows to reading, which may reject them.
type surveyor struct {
	*scanner
	index int
	rows  int64
	// firstFault is that of the file's first row.
	firstFault error
}

func (w *surveyor) work(c *chunk) error {
	for w.reset(c); w.row(); {
		if w.fault != nil {
			if c.Index == 0 && w.serial == 1 {
				w.firstFault = w.fault
			}
			continue
		}
		w.rows++
		for _, m := range w.present {
			if m.survey == nil {
				m.survey = newSurvey(m.name, [3]int{w.index, c.Index, m.start}, w.options.Style)
			}
			if text := w.text(m); !w.options.NoInfer && !w.isNull(m, text) {
				m.survey.see(m.kind, text)
			}
		}
	}
	return w.err
}

// survey reads every row, since the last may be the first with some key.
func (s *source) survey(ctx context.Context) (surveys []*survey, rows int64, err error) {
	byName := map[string]*survey{}
	var fault error
	for i, f := range s.files {
		var workers []*surveyor
		if err := eachChunk(ctx, f, s.options, func() func(*chunk) error {
			w := &surveyor{scanner: newScanner(f.Name, s.options), index: i}
			workers = append(workers, w)
			return w.work
		}); err != nil {
			return nil, 0, err
		}
		for _, w := range workers {
			rows, fault = rows+w.rows, cmp.Or(fault, w.firstFault)
			for name, m := range w.members {
				switch known := byName[name]; {
				case m.survey == nil:
				case known == nil:
					byName[name], surveys = m.survey, append(surveys, m.survey)
				default:
					if known.merge(m.survey); slices.Compare(m.survey.first[:], known.first[:]) < 0 {
						known.first = m.survey.first
					}
				}
			}
		}
		if len(surveys) > mostColumns {
			return nil, 0, fmt.Errorf("%s: %w", f.Name, errWide)
		}
	}
	if len(surveys) == 0 {
		return nil, rows, fault
	}
	slices.SortFunc(surveys, func(a, b *survey) int { return slices.Compare(a.first[:], b.first[:]) })
	return surveys, rows, nil
}
