package mysql

import (
	"encoding/hex"

	"millrace/internal/table"
)

// wireFormat is lines for LOAD DATA: tabs between values, \N for NULL, bytes in hex, and text escaped
// so that it can also stand between quotes. It carries zero dates, which batches cannot.
const wireFormat = "mysql-lines"

const (
	null      = `\N`
	wireChunk = 256 << 10
)

var escapes = [256]byte{0: '0', '\t': 't', '\n': 'n', '\r': 'r', '\\': '\\', '\'': '\''}

func appendEscaped[T string | []byte](dst []byte, text T) []byte {
	done := 0
	for i := range len(text) {
		if e := escapes[text[i]]; e != 0 {
			dst, done = append(append(dst, text[done:i]...), '\\', e), i+1
		}
	}
	return append(dst, text[done:]...)
}

// spellsAs reports whether a column of type want takes a value of a result as it is, or else warns.
func spellsAs(got, want table.Type) bool {
	switch k := want.Kind; {
	case got.Kind.IsExact():
		return k.IsExact()
	case got.Kind == table.Text:
		return k == table.Text || want.Dialect == sqlOf.Name && (k == table.JSON || k == table.UUID || k == table.Other)
	}
	return got.Kind == want.Kind && got.Coarse >= want.Coarse
}

// relay turns binary rows into the wire format.
type relay struct {
	*scan
	emit func(data []byte, rows int) error
	data []byte
	rows int
}

func (r *relay) row(int) error {
	data := r.data
	for i, value := range r.values {
		switch k := r.reading.columns[i].Type.Kind; {
		case value == nil || r.nulled(i):
			data = append(data, null...)
		case k == table.Bytes:
			data = hex.AppendEncode(data, value)
		case k == table.Text || k == table.JSON || k == table.Other:
			data = appendEscaped(data, value)
		default:
			data = appendText(data, &r.fields[i], value)
		}
		data = append(data, '\t')
	}
	data[len(data)-1] = '\n'
	if r.data, r.rows = data, r.rows+1; len(data) < wireChunk {
		return nil
	}
	return r.flush()
}

func (r *relay) flush() error {
	data, rows := r.data, r.rows
	if r.data, r.rows = data[:0], 0; rows == 0 {
		return nil
	}
	return r.emit(data, rows)
}
