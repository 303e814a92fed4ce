package file

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"millrace/internal/batch"
	"millrace/internal/connector/file/cell"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// delimited is the format of CSV and TSV files, which differ only in their usual delimiter.
type delimited struct {
	name       string
	delimiter  byte
	extensions []string
}

func (d delimited) Name() string { return d.name }

func (d delimited) Extensions() []string { return d.extensions }

// csvTable is some files read as one table.
type csvTable struct {
	files   []*csvFile
	options Options
	names   []string
	// fields gives, for each file and each of its fields, an index into names.
	fields  [][]int
	notices []string
	// strict makes a ragged row an error of the survey, which otherwise leaves it to reading.
	strict bool

	mu       sync.Mutex
	surveyed *csvSurvey
}

// csvSurvey is what a pass over all rows found.
type csvSurvey struct {
	verdicts []cell.Verdict
	rows     int64
	notices  []string
}

func (d delimited) open(files []File, options Options) (*csvTable, error) {
	t := &csvTable{options: options}
	for _, file := range files {
		f, err := d.readHead(file, options)
		if err != nil {
			return nil, err
		}
		if f.names == nil {
			t.notices = append(t.notices, f.Name+": the file is empty")
			continue
		}
		t.add(f)
	}
	if len(t.files) == 0 {
		if t.names = table.Names(options.Columns); len(t.names) == 0 {
			return nil, diag.Failf(diag.Pos{File: files[0].Name}, "the file is empty: it has not even a header")
		}
	}
	for _, f := range t.files {
		if lacks := len(t.names) - len(f.names); lacks > 0 {
			f.noticef("lacks %s of the other files, and gives NULL there", count(lacks, "column"))
		}
		t.notices = append(t.notices, f.notices...)
	}
	return t, nil
}

// add matches a file's columns with those of the files before it.
func (t *csvTable) add(f *csvFile) {
	known := t.names
	fields := make([]int, len(f.names))
	for i, name := range f.names {
		at := i
		if i >= len(known) || known[i] != name {
			at = table.Match(known, name)
		}
		if at < 0 || known[at] != name && (slices.Contains(f.names, known[at]) || slices.Contains(fields[:i], at)) {
			at, t.names = len(t.names), append(t.names, name)
		}
		fields[i] = at
	}
	t.files, t.fields = append(t.files, f), append(t.fields, fields)
}

func (d delimited) Describe(ctx context.Context, files []File, options Options) (*Contents, error) {
	t, err := d.open(files, options)
	if err != nil {
		return nil, err
	}
	columns := make([]table.Column, len(t.names))
	for i, name := range t.names {
		columns[i].Name = name
	}
	for _, given := range options.Columns {
		i := table.Match(t.names, given.Name)
		if i < 0 {
			return nil, diag.Usagef(diag.Pos{}, "the option columns names %q, which %s does not have", given.Name, files[0].Name).Suggest(given.Name, t.names)
		}
		columns[i].Type = given.Type
	}
	c := &Contents{Table: table.Table{Inferred: true, Rows: -1, Notices: t.notices}, Read: t.read}
	var s *csvSurvey
	if !options.NoInfer {
		if s, err = t.survey(ctx); err != nil {
			return nil, err
		}
		c.Table.Rows, c.Table.Notices = s.rows, append(c.Table.Notices, s.notices...)
	}
	for i, column := range columns {
		switch {
		case column.Type.Kind != "":
		case s == nil:
			columns[i].Type = table.Of(table.Text)
		default:
			v := s.verdicts[i]
			if columns[i].Type = v.Type; v.Notice != "" {
				at := diag.Pos{File: t.files[v.Place.File].Name, Line: v.Place.Line}
				c.Table.Notices = append(c.Table.Notices, fmt.Sprintf("%s: column %q %s", at, column.Name, v.Notice))
			}
		}
	}
	c.Table.Columns = WithHidden(columns)
	return c, nil
}

// survey reads every row, once.
func (t *csvTable) survey(ctx context.Context) (*csvSurvey, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.surveyed != nil {
		return t.surveyed, nil
	}
	s, all := &csvSurvey{}, t.newSurveys(len(t.names))
	var delimiter byte
	for i, f := range t.files {
		if err := t.surveyFile(ctx, i, all, s); err != nil {
			return nil, err
		}
		if delimiter != ';' {
			delimiter = f.delimiter
		}
	}
	s.verdicts, t.surveyed = cell.Judge(all, delimiter), s
	return s, nil
}

func (t *csvTable) newSurveys(n int) []*cell.Survey {
	surveys := make([]*cell.Survey, n)
	for i := range surveys {
		surveys[i] = cell.NewSurvey(t.options.Style)
	}
	return surveys
}

// surveyor is one goroutine's share of a survey.
type surveyor struct {
	*rowReader
	index   int
	strict  bool
	columns []*cell.Survey
	rows    int64
	// lastLine and lastLabel are the line and the first field of the last row.
	lastLine  int
	lastLabel []byte
}

func (w *surveyor) work(c *Chunk) error {
	var label []byte
	var open []int
	for i, column := range w.columns {
		if !column.Wordy() {
			open = append(open, i)
		}
	}
	for w.reset(c.Data, c.Line); w.row(); w.rows++ {
		if w.ragged {
			if w.strict {
				return w.raggedError()
			}
			continue
		}
		place := cell.Place{File: w.index, Line: w.line}
		for _, i := range open {
			f := w.fields[i]
			if text := w.text(f); !w.absent(text) {
				w.columns[i].See(text, f.quoted, place)
			} else if !w.null(f, text) && f.quoted {
				w.columns[i].Empty()
			}
		}
		w.lastLine, label = w.line, w.text(w.fields[0])
	}
	if label != nil {
		w.lastLabel = append(w.lastLabel[:0], label...)
	}
	return w.err
}

func (t *csvTable) surveyFile(ctx context.Context, index int, all []*cell.Survey, s *csvSurvey) error {
	f := t.files[index]
	var workers []*surveyor
	err := f.eachChunk(ctx, func() func(*Chunk) error {
		w := &surveyor{rowReader: f.rowReader(), index: index, strict: t.strict, columns: t.newSurveys(len(f.names))}
		workers = append(workers, w)
		return w.work
	})
	if err != nil {
		return err
	}
	skipped, bare, last := 0, 0, workers[0]
	for _, w := range workers {
		for i, column := range w.columns {
			all[t.fields[index][i]].Merge(column)
		}
		if s.rows, skipped, bare = s.rows+w.rows, skipped+w.skipped, bare+w.bare; w.lastLine > last.lastLine {
			last = w
		}
	}
	if skipped > 0 {
		s.notices = append(s.notices, f.skipNotice(skipped, bare))
	}
	label := strings.ToLower(strings.Trim(string(last.lastLabel), " :"))
	if slices.Contains([]string{"total", "totals", "grand total", "sum"}, label) {
		s.notices = append(s.notices, fmt.Sprintf("%s:%d: the last row begins with %s and is read as data; if it is a row of totals, remove it or filter it out",
			f.Name, last.lastLine, batch.Excerpt(string(last.lastLabel))))
	}
	return nil
}

func (f *csvFile) skipNotice(skipped, bare int) string {
	notice := fmt.Sprintf("%s: skipped %s", f.Name, count(skipped, "empty row"))
	if bare > 0 {
		notice += "; to read a row of bare delimiters as NULLs, set the option empty_rows to keep"
	}
	return notice
}
