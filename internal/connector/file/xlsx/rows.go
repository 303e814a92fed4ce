package xlsx

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

const (
	mostRows    = 1 << 20
	mostColumns = 1 << 14
	longestRow  = 256 << 20
)

// kind is the sort of a cell. Each is one bit, so that a column can gather those it has seen.
type kind uint8

const (
	text kind = 1 << iota
	// failed is an error such as #N/A, and uncomputed a formula that was saved without its value.
	failed
	uncomputed
	number
	boolean
	moment
	clock
	span

	// spelt cells hold text as people type it. The others are given as package batch spells values.
	spelt = text | failed
)

// value is a cell that is not blank.
type value struct {
	column int
	kind   kind
	text   []byte
}

// rows walks the rows of a sheet that hold something.
type rows struct {
	tags
	book *workbook
	// line and values are the row's number and its cells, from left to right.
	line   int
	values []value
	// nullRow marks a row that was written as one of NULLs.
	nullRow      bool
	room, stored []byte
}

// eachRow calls visit for the rows of a sheet until it gives false. It returns the first range of merged cells that reaches below a line.
func (w *workbook) eachRow(ctx context.Context, s sheet, below int, visit func(*rows) (bool, error)) (merged string, err error) {
	part, err := w.part(s.part, largestSheet)
	if err != nil {
		return "", err
	}
	defer part.Close()
	unpacked, stop := readAhead(part)
	defer stop()
	r, complete := &rows{tags: tags{from: unpacked}, book: w}, false
	for r.next(nil) {
		switch string(r.name) {
		case "row":
			if err := r.row(); err != nil {
				return "", w.damaged(fmt.Sprintf("row %d of the sheet %q", r.line, s.name), err)
			}
			if len(r.values) > 0 || r.nullRow {
				if more, err := visit(r); !more || err != nil {
					return "", err
				}
			}
			if err := ctx.Err(); err != nil {
				return "", err
			}
		case "mergeCell":
			_, area := r.attribute()
			if _, line := place(area[bytes.IndexByte(area, ':')+1:]); merged == "" && line > below {
				merged = string(area)
			}
		case "worksheet":
			complete = r.closes
		}
	}
	if !complete || !errors.Is(r.err, io.EOF) {
		return "", w.damaged(fmt.Sprintf("the sheet %q", s.name), r.failure())
	}
	return merged, nil
}

// index reads a small whole number, or gives -1.
func index(digits []byte) (n int) {
	for _, c := range digits {
		if c-'0' > 9 {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	if len(digits) == 0 || len(digits) > 9 {
		return -1
	}
	return n
}

// place reads a reference such as B7. Its column counts from 0.
func place(reference []byte) (column, line int) {
	i := 0
	for ; i < min(len(reference), 4) && reference[i]|0x20-'a' < 26; i++ {
		column = column*26 + int(reference[i]|0x20-'a') + 1
	}
	return column - 1, index(reference[i:])
}

var errOrder = errors.New("its cells are out of order, or beyond the edge of a sheet")

func (r *rows) row() error {
	previous := r.line
	r.line++
	for name, value := r.attribute(); name != nil; name, value = r.attribute() {
		if string(name) == "r" {
			r.line = index(value)
			break
		}
	}
	if r.line <= previous || r.line > mostRows {
		return errOrder
	}
	if r.values, r.room, r.nullRow = r.values[:0], r.room[:0], false; r.closes {
		return nil
	}
	for column := -1; r.next(nil); {
		switch string(r.name) {
		case "row":
			return nil
		case "c":
			var err error
			if column, err = r.cell(column); err != nil {
				return err
			}
			if len(r.room) > longestRow {
				return fmt.Errorf("it is longer than %d MB", longestRow>>20)
			}
		}
	}
	return r.failure()
}

// cell reads the cell whose tag was just met, and gives its column.
func (r *rows) cell(previous int) (column int, err error) {
	var d display
	var sort [2]byte
	column = previous + 1
	for name, value := r.attribute(); name != nil; name, value = r.attribute() {
		switch string(name) {
		case "r":
			column, _ = place(value)
		case "s":
			if i := index(value); i >= 0 && i < len(r.book.displays) {
				d = r.book.displays[i]
			}
		case "t":
			copy(sort[:], value)
		}
	}
	if column <= previous || column >= mostColumns {
		return 0, errOrder
	}
	start, formula, inline, hasValue := len(r.room), false, false, false
	r.stored = r.stored[:0]
	for open := !r.closes; open && r.next(nil); {
		switch string(r.name) {
		case "c":
			open = false
		case "f":
			formula = true
		case "v":
			if hasValue = true; !r.closes {
				r.next(&r.stored)
			}
		case "is":
			if inline = true; !r.closes {
				r.richText(&r.room)
			}
		}
	}
	v := value{column: column, kind: text}
	switch isString := sort == [2]byte{'s', 't'} || sort[0] == 'i'; {
	case r.err != nil:
		return 0, r.failure()
	case inline:
		v.text = r.room[start:]
	case len(r.stored) == 0 && formula && (!isString || !hasValue):
		v.kind = uncomputed
	case len(r.stored) == 0:
		// A formula's "" is its way to leave a cell blank.
		r.nullRow = r.nullRow || d.nullRow
		return column, nil
	case isString:
		r.room = append(r.room, unescape(r.stored)...)
		v.text = r.room[start:]
	default:
		v.text, v.kind = r.resolve(sort[0], d)
	}
	if v.kind == 0 || v.kind&spelt != 0 && !utf8.Valid(v.text) {
		return 0, fmt.Errorf("cell %s%d holds no valid value", columnName(column), r.line)
	}
	r.values = append(r.values, v)
	return column, nil
}

// resolve gives the meaning of a stored value, by the first letter of the cell's type. Its kind is 0 if it has none.
func (r *rows) resolve(sort byte, d display) (_ []byte, k kind) {
	start, stored, w := len(r.room), bytes.TrimSpace(r.stored), r.book
	switch {
	case len(stored) == 0:
	case sort == 's':
		if i := index(stored); i >= 0 && i+1 < len(w.bounds) {
			return w.strings[w.bounds[i]:w.bounds[i+1]], text
		}
	case sort == 'b' && (string(stored) == "0" || string(stored) == "false"):
		r.room, k = append(r.room, "false"...), boolean
	case sort == 'b':
		r.room, k = append(r.room, "true"...), boolean
	case sort == 'e':
		r.room, k = append(r.room, stored...), failed
	case sort == 'd':
		if stored = bytes.TrimSuffix(stored, []byte("Z")); d.day && !d.clock {
			stored = bytes.TrimSuffix(stored, []byte("T00:00:00"))
		}
		r.room, k = append(r.room, stored...), moment
	default:
		r.room, k = w.appendNumber(r.room, stored, d)
	}
	return r.room[start:], k
}
