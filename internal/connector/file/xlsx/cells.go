package xlsx

import (
	"math"
	"strconv"
	"unicode/utf16"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

const longestText = 32767

// cellWriter finishes a cell's element, whose tag is open. It gives false for text that is too long.
type cellWriter func(dst []byte, row int) ([]byte, bool)

func appendStyle(dst []byte, style int) []byte {
	return append(strconv.AppendInt(append(dst, ` s="`...), int64(style), 10), '"')
}

// appendString writes an inline string, which no program takes for a formula.
func appendString(dst, text []byte) ([]byte, bool) {
	if len(text) > longestText && len(utf16.Encode([]rune(string(text)))) > longestText {
		return dst, false
	}
	dst = append(dst, ` t="inlineStr"><is><t`...)
	for _, c := range text {
		if c <= ' ' {
			dst = append(dst, ` xml:space="preserve"`...)
			break
		}
	}
	return append(appendEscaped(append(dst, '>'), text), "</t></is></c>"...), true
}

// newCellWriter writes the values of a as typed cells where those hold them exactly, and else as text in the given style.
func newCellWriter(a arrow.Array, t table.Type, given cell.Style) cellWriter {
	format := batch.Format(a, t)
	spell, room := given.Format(format, t), []byte(nil)
	asText := func(dst []byte, row int) ([]byte, bool) {
		room = spell(room[:0], row)
		return appendString(dst, room)
	}
	switch k := t.Kind; {
	case k == table.Bool:
		return func(dst []byte, row int) ([]byte, bool) {
			if a.(*array.Boolean).Value(row) {
				return append(dst, ` t="b"><v>1</v></c>`...), true
			}
			return append(dst, ` t="b"><v>0</v></c>`...), true
		}
	case k.IsNumber():
		style := generalStyle
		if k.IsInteger() || k == table.Decimal && t.Scale <= shownDigits {
			style = placesStyle + t.Scale
		}
		return func(dst []byte, row int) ([]byte, bool) {
			if room = format(room[:0], row); !fitsNumber(room) {
				return asText(dst, row)
			}
			return append(append(append(appendStyle(dst, style), "><v>"...), room...), "</v></c>"...), true
		}
	case k == table.Time || k.IsMoment() && k != table.TimestampTZ:
		return func(dst []byte, row int) ([]byte, bool) {
			millis, style, ok := serialOf(a, k, row)
			if !ok {
				return asText(dst, row)
			}
			dst = append(appendStyle(dst, style), "><v>"...)
			return append(strconv.AppendFloat(dst, float64(millis)/millisInDay, 'f', -1, 64), "</v></c>"...), true
		}
	}
	return asText
}

// fitsNumber reports whether a spreadsheet keeps every digit of a number.
func fitsNumber(text []byte) bool {
	digits, plain := significant(text)
	if digits > shownDigits || string(text) == "-0" {
		return false
	}
	if plain && len(text) <= shownDigits+2 {
		return true
	}
	x, err := strconv.ParseFloat(string(text), 64)
	return err == nil && (plain && digits == 0 || math.Abs(x) > 1e-307 && math.Abs(x) < 1e308)
}

// serialOf gives a value's serial number in milliseconds, if it has one that all programs agree on.
func serialOf(a arrow.Array, k table.Kind, row int) (millis int64, style int, ok bool) {
	perMilli, x := int64(1000), int64(0)
	switch a := a.(type) {
	case *array.Date32:
		perMilli, x, style = 1, int64(a.Value(row))*millisInDay, dateStyle
	case *array.Time64:
		x, style = int64(a.Value(row)), timeStyle
	case *array.Timestamp:
		if x, style = int64(a.Value(row)), timestampStyle; k == table.TimestampNS {
			perMilli = 1_000_000
		}
	}
	if millis, ok = x/perMilli, x%perMilli == 0; millis%1000 != 0 {
		style++ // the fine one
	}
	if k == table.Time {
		return millis, style, ok && millis < millisInDay
	}
	millis += serial1970 * millisInDay
	return millis, style, ok && millis/millisInDay > falseLeapDay && millis/millisInDay <= lastSerial
}
