package file

import (
	"bytes"
	"slices"
	"strings"

	"millrace/internal/connector/file/cell"
)

// sampleRow is a record near the top of a file.
type sampleRow struct {
	cells  []string
	quoted []bool
	// filled counts the cells that are not blank.
	filled           int
	line, start, end int
	nextLine         int
}

// reading is the top of a file under one guess at its delimiter.
type reading struct {
	syntax
	rows []sampleRow
	// err is what ended the rows early, on errLine.
	err     error
	errLine int
	// header indexes rows; agreeing counts the rows from there on that are as wide.
	header, agreeing int
}

// guess picks the delimiter under which the rows agree best with a header.
func (d delimited) guess(body []byte, line int, ended bool, given byte, f *csvFile) *reading {
	f.notices = nil
	if given != 0 {
		return sample(body, line, ended, given, f.options)
	}
	var best, rival *reading
	for _, c := range []byte(delimiters) {
		if bytes.IndexByte(body, c) < 0 {
			continue
		}
		r := sample(body, line, ended, c, f.options)
		switch {
		case r.header >= len(r.rows) || len(r.rows[r.header].cells) < 2:
		case f.options.NoHeader && c != d.delimiter && r.agreeing < min(len(r.rows), 2):
		case best == nil || r.agreeing > best.agreeing || r.agreeing == best.agreeing && r.strayQuotes() < best.strayQuotes():
			best, rival = r, nil
		case r.agreeing == best.agreeing && r.strayQuotes() == best.strayQuotes():
			rival = r
		}
	}
	if best == nil {
		return sample(body, line, ended, d.delimiter, f.options)
	}
	if rival != nil {
		f.noticef("both %q and %q could part the fields, and %[1]q was taken; if that is wrong, set the option delimiter", best.delimiter, rival.delimiter)
	}
	return best
}

// strayQuotes counts the quotes in unquoted fields. A wrong delimiter leaves them by cutting through quoted text.
func (r *reading) strayQuotes() (n int) {
	for _, row := range r.rows {
		for i, text := range row.cells {
			if !row.quoted[i] {
				n += strings.Count(text, `"`)
			}
		}
	}
	return n
}

func sample(body []byte, line int, ended bool, delimiter byte, options Options) *reading {
	r := &reading{syntax: syntax{delimiter: delimiter}}
	r.scan(body, line, ended, options)
	if r.header == len(r.rows) || delimiter == ' ' || delimiter == '\t' {
		return r
	}
	// "a, b, c" in the header shows that the blanks are not part of the values.
	header := r.rows[r.header]
	for i, text := range header.cells[1:] {
		if header.quoted[i+1] || !strings.HasPrefix(text, " ") {
			return r
		}
	}
	if r.spaced = len(header.cells) > 1; r.spaced {
		r.scan(body, line, ended, options)
	}
	return r
}

func (r *reading) scan(body []byte, line int, ended bool, options Options) {
	if !ended {
		body = body[:r.wholeRecords(body)]
	}
	s := scanner{syntax: r.syntax}
	s.reset(bytes.Clone(body), line)
	r.rows, r.err, r.agreeing = nil, nil, 0
	for s.more() && len(r.rows) < sampleRows {
		row := sampleRow{start: s.at}
		if r.err = s.next(); r.err != nil {
			r.errLine = s.line
			break
		}
		row.line, row.nextLine, row.end = s.line, s.nextLine, min(s.at, len(body))
		for _, f := range s.fields[:min(len(s.fields), mostColumns+1)] {
			row.cells, row.quoted = append(row.cells, string(s.text(f))), append(row.quoted, f.quoted)
			if !isBlank(s.text(f)) {
				row.filled++
			}
		}
		r.rows = append(r.rows, row)
	}
	if r.header = 0; !options.NoHeader {
		r.header = findHeader(r.rows, !options.SkipGiven)
	}
	for _, row := range r.rows[r.header:] {
		if len(row.cells) == len(r.rows[r.header].cells) {
			r.agreeing++
		}
	}
}

func isBlank(text []byte) bool {
	for _, c := range text {
		if c != ' ' && c != '\t' {
			return false
		}
	}
	return true
}

// typed counts the cells that read as numbers, dates and the like.
func (row sampleRow) typed() (n int) {
	for _, text := range row.cells {
		if cell.Typed([]byte(text)) {
			n++
		}
	}
	return n
}

// findHeader gives the first row that is not blank or, if those at the top are clearly titles, the row below them.
func findHeader(rows []sampleRow, titles bool) int {
	first := slices.IndexFunc(rows, func(row sampleRow) bool { return row.filled > 0 })
	if first < 0 {
		return len(rows)
	}
	widest := slices.MaxFunc(rows, func(a, b sampleRow) int { return a.filled - b.filled }).filled
	at := slices.IndexFunc(rows, func(row sampleRow) bool { return row.filled == widest })
	if !titles || at == first || at == len(rows)-1 || rows[at].typed() > 0 {
		return first
	}
	width := len(rows[at].cells)
	for _, row := range rows[at:] {
		if row.filled > 0 && len(row.cells) < widest {
			return first
		}
	}
	// Below the last blank row, only what is too sparse to be a header may be passed over.
	for i := at - 1; i >= first && rows[i].filled > 0; i-- {
		row := rows[i]
		sparse := len(row.cells) == width && row.filled*2 <= widest || row.filled == 1
		if !sparse || widest == 2 && (len(row.cells) == 1 || row.cells[0] == "") {
			return first
		}
	}
	// A row as wide as the table and nearly full is the header, whatever follows it.
	for _, row := range rows[first:at] {
		if len(row.cells) == width && row.filled*2 > widest && (row.filled > 2 || row.typed() == 0) {
			return first
		}
	}
	return at
}
