package file

import (
	"fmt"

	"millrace/internal/batch"
	"millrace/internal/diag"
)

// rowReader gives the records of chunks that are rows of the table. It serves one goroutine.
type rowReader struct {
	scanner
	file *csvFile
	// skipped counts the empty rows, and bare those of them that had delimiters.
	skipped, bare int
	// ragged says that the row has too many or too few fields.
	ragged bool
	err    error
}

func (f *csvFile) rowReader() *rowReader {
	return &rowReader{scanner: scanner{syntax: f.syntax}, file: f}
}

// row moves to the next row, which has a field for each column unless it is ragged. At the end, err tells of a fault.
func (r *rowReader) row() bool {
	width := len(r.file.names)
	for r.more() {
		if err := r.next(); err != nil {
			r.err = r.file.syntaxError(r.line, err)
			return false
		}
		// With one column, an empty line is the only way to write NULL.
		if width > 1 && r.blank(r.fields) && (!r.file.options.KeepEmpty || len(r.fields) < width) {
			if r.skipped++; len(r.fields) >= width {
				r.bare++
			}
			continue
		}
		r.ragged = len(r.fields) < width
		for _, f := range r.fields[min(width, len(r.fields)):] {
			r.ragged = r.ragged || !isBlank(r.text(f))
		}
		return true
	}
	return false
}

func (r *rowReader) raggedness() string {
	return fmt.Sprintf("has %s, but the table has %s", count(len(r.fields), "field"), count(len(r.file.names), "column"))
}

func (r *rowReader) raggedError() error {
	return diag.Failf(diag.Pos{File: r.file.Name, Line: r.line}, "the row that begins with %s %s", batch.Excerpt(string(r.text(r.fields[0]))), r.raggedness()).
		Hintf("quote values that hold %q; if the header or the delimiter was mistaken, set the option skip or delimiter", r.delimiter)
}

// spelt writes the row out again, since scanning undoes its quotes in place.
func (r *rowReader) spelt() []byte {
	var text []byte
	for i, f := range r.fields {
		if i > 0 {
			text = append(text, r.delimiter)
		}
		start := len(text)
		if text = append(text, r.text(f)...); f.quoted {
			text = quote(text, start)
		}
	}
	return text
}

func (r *rowReader) blank(fields []field) bool {
	for _, f := range fields {
		if f.quoted || !isBlank(r.text(f)) {
			return false
		}
	}
	return true
}

// absent reports whether a field holds no value. Quotes or blanks make it a value in a column of text only.
func (r *rowReader) absent(text []byte) bool {
	return len(text) == 0 || text[0] <= ' ' && isBlank(text) || r.isNullText(text)
}

func (r *rowReader) isNullText(text []byte) bool {
	return len(text) == len(r.file.options.NullText) && string(text) == r.file.options.NullText
}

// null reports whether a field is NULL in a column of any type.
func (r *rowReader) null(f field, text []byte) bool {
	return !f.quoted && (len(text) == 0 || r.isNullText(text))
}

func (f *csvFile) syntaxError(line int, err error) error {
	return diag.Failf(diag.Pos{File: f.Name, Line: line}, "%w", err).
		Hintf(`inside quotes, a quote is written twice (""); if the fields are not parted by %q, set the option delimiter`, f.delimiter)
}
