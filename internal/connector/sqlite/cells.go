package sqlite

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
)

// wire names the format in which rows pass between Go and C, and between two SQLite files.
// A row is one cell for each column. A cell is its storage class, and then eight bytes of a
// number, or four bytes of length and the text or blob, or nothing for NULL.
const wire = "sqlite-cells-1"

// The storage classes, numbered as SQLite numbers them.
const (
	classInteger = 1 + iota
	classReal
	classText
	classBlob
	classNull
)

// cell is one value in the wire format.
type cell []byte

// cut takes the first cell from data.
func cut(data []byte) (cell, []byte) {
	size := 9
	if data[0] == classNull {
		size = 1
	} else if data[0] >= classText {
		size = 5 + int(binary.NativeEndian.Uint32(data[1:]))
	}
	return data[:size], data[size:]
}

func (c cell) class() byte    { return c[0] }
func (c cell) integer() int64 { return int64(binary.NativeEndian.Uint64(c[1:])) }
func (c cell) real() float64  { return math.Float64frombits(binary.NativeEndian.Uint64(c[1:])) }
func (c cell) bytes() []byte  { return c[5:] }

// spell appends the value's shortest exact text.
func (c cell) spell(dst []byte) []byte {
	switch c.class() {
	case classInteger:
		return strconv.AppendInt(dst, c.integer(), 10)
	case classReal:
		if size := math.Abs(c.real()); size == 0 || size >= 1e-4 && size < 1e15 {
			return strconv.AppendFloat(dst, c.real(), 'f', -1, 64)
		}
		return strconv.AppendFloat(dst, c.real(), 'e', -1, 64)
	case classText:
		return append(dst, c.bytes()...)
	case classBlob:
		return hex.AppendEncode(append(dst, `\x`...), c.bytes())
	}
	return append(dst, "NULL"...)
}

func (c cell) String() string { return string(c.spell(nil)) }

func appendInteger(dst []byte, x int64) []byte {
	return binary.NativeEndian.AppendUint64(append(dst, classInteger), uint64(x))
}

func appendReal(dst []byte, x float64) []byte {
	return binary.NativeEndian.AppendUint64(append(dst, classReal), math.Float64bits(x))
}

func appendBytes[T string | []byte](dst []byte, class byte, data T) []byte {
	return append(binary.NativeEndian.AppendUint32(append(dst, class), uint32(len(data))), data...)
}

// textCells gives a text cell for each string.
func textCells(texts ...string) (cells []byte) {
	for _, text := range texts {
		cells = appendBytes(cells, classText, text)
	}
	return cells
}

func countCells(data []byte) (n int) {
	for ; len(data) > 0; n++ {
		_, data = cut(data)
	}
	return n
}
