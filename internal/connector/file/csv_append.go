package file

import (
	"context"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"millrace/internal/connector/file/cell"
)

// follow takes the columns and the dialect of the old file. Reading all of it also proves
// that it does not end inside quotes, where new rows would become part of a value.
func (w *csvWriter) follow(ctx context.Context, d delimited) error {
	old, err := d.open([]File{*w.out.Old}, w.out.Options)
	if err != nil {
		return err
	}
	if len(old.files) == 0 {
		w.out.Old = nil
		return nil
	}
	old.strict = true
	s, err := old.survey(ctx)
	if err != nil {
		return err
	}
	f := old.files[0]
	w.names, w.delimiter, w.separator = f.names, f.delimiter, string(f.delimiter)
	if f.spaced {
		w.separator += " "
	}
	if f.crlf {
		w.lineEnd = "\r\n"
	}
	w.styles = make([]cell.Style, len(f.names))
	for i, v := range s.verdicts {
		w.styles[i] = v.Style
	}
	marked, err := markedEncoding(*w.out.Old)
	if marked != nil {
		w.encoding = marked
	}
	return err
}

// markedEncoding gives the encoding that writes the byte-order mark that a file has, or nil.
func markedEncoding(f File) (encoding.Encoding, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	start, _, err := readMore(r, nil, 3)
	switch mark := string(start); {
	case mark == "\ufeff":
		return unicode.UTF8BOM, err
	case strings.HasPrefix(mark, "\xff\xfe"):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), err
	case strings.HasPrefix(mark, "\xfe\xff"):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM), err
	}
	return nil, err
}

// copyOld writes the text of the old file, and ends its last line.
func (w *csvWriter) copyOld(file io.Writer) error {
	old, err := w.out.Old.OpenText(w.out.Options.Encoding)
	if err != nil {
		return err
	}
	defer old.Close()
	var data []byte
	last := byte('\n')
	for ended := false; !ended; {
		if data, ended, err = readMore(old, data[:0], chunkSize); err == nil && len(data) > 0 {
			last = data[len(data)-1]
			_, err = file.Write(data)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", w.out.Name, err)
		}
	}
	if last != '\n' {
		// After a carriage return this completes the line end, which a new empty line would otherwise do.
		end := w.lineEnd
		if last == '\r' {
			end = "\n"
		}
		_, err = io.WriteString(file, end)
	}
	return err
}
