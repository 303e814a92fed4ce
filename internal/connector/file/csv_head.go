package file

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/table"
)

const (
	sampleSize = 64 << 10
	sampleRows = 100
	// delimiters are in the order in which they win a tie: commas are the likeliest to be mere text.
	delimiters  = "\t;,|"
	mostColumns = 20000
)

// csvFile is what the first lines of a file tell. It has no names if the file is empty.
type csvFile struct {
	File
	syntax
	options Options
	names   []string
	// offset and line are where the rows begin, in the decoded text.
	offset int64
	line   int
	crlf   bool
	// small says that the sample was the whole file.
	small   bool
	notices []string
}

func (d delimited) readHead(file File, options Options) (*csvFile, error) {
	f := &csvFile{File: file, options: options, line: 1}
	text, err := file.OpenText(options.Encoding)
	if err != nil {
		return nil, err
	}
	defer text.Close()
	for data, size := []byte(nil), sampleSize/16; ; size = max(sampleSize, len(data)) {
		var ended bool
		if data, ended, err = readMore(text, data, size); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		if f.small = ended && len(data) < chunkSize; !ended && len(data) < sampleSize {
			continue
		}
		if bytes.Contains(data[:min(len(data), 4)], []byte{0}) && !options.NoHeader {
			return nil, diag.Failf(diag.Pos{File: f.Name, Line: 1}, "the file does not begin with text").
				Hintf("set the option format or, for UTF-16 without a byte-order mark, encoding")
		}
		body, line, given := f.preamble(data)
		r := d.guess(body, line, ended, given, f)
		if len(r.rows) < 2 && !ended && len(data) < longestRow && (r.err == nil || len(r.rows) == 0 && errors.Is(r.err, errOpenQuote)) {
			continue
		}
		return f, f.adopt(r, data, len(data)-len(body), ended)
	}
}

// preamble passes over the lines that the option skip names, and a line such as sep=;.
func (f *csvFile) preamble(data []byte) (body []byte, line int, delimiter byte) {
	for line = 1; len(data) > 0; line++ {
		end := bytes.IndexAny(data, "\r\n")
		if end < 0 {
			end = len(data)
		}
		if text := data[:end]; line == 1 && len(text) == 5 && bytes.EqualFold(text[:4], []byte("sep=")) && text[4] != '"' {
			delimiter = text[4]
		} else if line > f.options.Skip {
			break
		}
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			end++
		}
		data = data[min(end+1, len(data)):]
	}
	if f.options.Delimiter != 0 {
		delimiter = f.options.Delimiter
	}
	return data, line, delimiter
}

// adopt takes the names and the start of the rows from a reading of data[skipped:].
func (f *csvFile) adopt(r *reading, data []byte, skipped int, ended bool) error {
	f.syntax = r.syntax
	if r.header == len(r.rows) {
		if r.err != nil {
			return f.syntaxError(r.errLine, r.err)
		}
		if !ended || len(r.rows) == sampleRows {
			return diag.Failf(diag.Pos{File: f.Name}, "there is no header near the top of the file").Hintf("set the option skip")
		}
		return nil
	}
	header := r.rows[r.header]
	if err := f.checkText(data[:skipped+header.end], 1); err != nil {
		return err
	}
	if len(header.cells) > mostColumns {
		return diag.Failf(diag.Pos{File: f.Name, Line: header.line}, "the file has more than %d columns", mostColumns)
	}
	f.crlf = bytes.HasSuffix(data[:skipped+header.end], []byte("\r\n"))
	if f.options.NoHeader {
		f.offset, f.line = int64(skipped), header.line
		if f.names = table.Names(f.options.Columns); len(f.names) == 0 {
			f.name(make([]string, len(header.cells)))
		}
		return nil
	}
	f.offset, f.line = int64(skipped+header.end), header.nextLine
	if r.header > 0 {
		f.noticef("skipped %s above the header on line %d; if that is wrong, set the option skip", count(header.line-r.rows[0].line, "line"), header.line)
	}
	if header.typed()*2 >= header.filled {
		f.noticef("line %d, which begins with %s, was taken as the header; if it is data, set the option header to false", header.line, batch.Excerpt(header.cells[0]))
	}
	names := header.cells
	for i := range names {
		if !header.quoted[i] {
			names[i] = strings.TrimSpace(names[i])
		}
	}
	// A delimiter at the end of each line makes no column.
	used := func(row sampleRow) bool {
		return len(row.cells) >= len(names) && !isBlank([]byte(row.cells[len(names)-1]))
	}
	for len(names) > 1 && !slices.ContainsFunc(r.rows[r.header:], used) {
		names = names[:len(names)-1]
	}
	f.name(names)
	return nil
}

// name gives every column a name of its own.
func (f *csvFile) name(names []string) {
	written, taken := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		written[name] = true
	}
	for i, name := range names {
		if name == "" || taken[name] {
			stem := name
			if stem == "" {
				stem = "column"
			}
			for names[i] = fmt.Sprintf("%s_%d", stem, i+1); written[names[i]] || taken[names[i]]; {
				names[i] += "_"
			}
			if !f.options.NoHeader {
				f.noticef("column %d has no name of its own, and is called %q", i+1, names[i])
			}
		}
		taken[names[i]] = true
	}
	f.names = names
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func (f *csvFile) noticef(format string, args ...any) {
	f.notices = append(f.notices, f.Name+": "+fmt.Sprintf(format, args...))
}
