// Package cell gives types to the text of cells, for files that declare none. A Survey sees every
// value of a column, Judge picks the type that holds them all, and a Parser reads them as any type.
package cell

import (
	"bytes"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Style is how a column spells numbers and dates. A zero field is not settled.
type Style struct {
	// Mark is the decimal mark: a point or a comma.
	Mark byte
	Date Layout
}

// trim drops the blanks around a value, which mean nothing unless it is text.
func trim(text []byte) []byte {
	if n := len(text); n == 0 || text[0] > ' ' && text[n-1] > ' ' {
		return text
	}
	return bytes.Trim(text, " \t")
}

// Format respells what format gives for a type in this style. It serves one goroutine.
func (s Style) Format(format batch.Formatter, t table.Type) batch.Formatter {
	var iso []byte
	switch {
	case t.Kind.IsNumber() && s.Mark == ',':
		return func(dst []byte, row int) []byte {
			start := len(dst)
			dst = format(dst, row)
			if i := bytes.IndexByte(dst[start:], '.'); i >= 0 {
				dst[start+i] = ','
			}
			return dst
		}
	case t.Kind.IsMoment() && s.Date.order != 0:
		return func(dst []byte, row int) []byte {
			iso = format(iso[:0], row)
			return s.Date.spell(dst, iso)
		}
	}
	return format
}
