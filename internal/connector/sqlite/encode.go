package sqlite

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// The reasons for which SQLite cannot keep a value.
var (
	errNaN      = errors.New("cannot be stored: SQLite turns it into NULL")
	errZeroSign = errors.New("cannot be stored: SQLite drops the sign of zero, except in a column declared REAL_BLOB")
	errDigits   = errors.New("does not fit the 15 digits that SQLite keeps of a number; a column declared DECIMAL_BLOB keeps it")
	errAltered  = errors.New("would be turned into a number by the column's declared type; a column declared TEXT keeps it")
	errNullKey  = errors.New("is not allowed: SQLite would make up a value for the INTEGER PRIMARY KEY")
)

// encoder appends the cell for a row's value, which is not NULL. An error's text is a Misfit's Reason.
type encoder func(dst []byte, row int) ([]byte, error)

func newEncoder(values arrow.Array, t table.Type, into affinity) encoder {
	format := batch.Format(values, t)
	var text []byte
	spelt := func(dst []byte, row int) ([]byte, error) {
		text = format(text[:0], row)
		return appendSpelt(dst, text, t.Kind, into)
	}
	switch a := values.(type) {
	case *array.Int64:
		return func(dst []byte, row int) ([]byte, error) { return appendInteger(dst, a.Value(row)), nil }
	case *array.Float64:
		return func(dst []byte, row int) ([]byte, error) { return appendFloat(dst, a.Value(row), into) }
	case *array.Binary:
		return func(dst []byte, row int) ([]byte, error) { return appendBytes(dst, classBlob, a.Value(row)), nil }
	case *array.String:
		if into == affinityText && t.Kind != table.Numeric {
			return func(dst []byte, row int) ([]byte, error) { return appendBytes(dst, classText, a.Value(row)), nil }
		}
	case *array.Decimal128:
		if t.Scale > dialect.SQLiteDigits {
			break
		}
		unit := math.Pow10(t.Scale)
		return func(dst []byte, row int) ([]byte, error) {
			value := a.Value(row)
			unscaled := int64(value.LowBits())
			if value.HighBits() != unscaled>>63 || math.Abs(float64(unscaled)) >= exactBelow {
				return spelt(dst, row)
			}
			x := float64(unscaled) / unit
			if whole := int64(x); float64(whole) == x {
				return appendInteger(dst, whole), nil
			}
			return appendReal(dst, x), nil
		}
	}
	return spelt
}

// appendSpelt appends the cell for a value's canonical text.
func appendSpelt(dst, text []byte, k table.Kind, into affinity) ([]byte, error) {
	switch {
	case k == table.Date || k == table.Timestamp || k == table.TimestampNS:
	case k == table.TimestampTZ:
		// SQLite's date functions want the minutes of an offset.
		if i := bytes.LastIndex(text, []byte("+00")); i >= 0 && !bytes.HasPrefix(text[i+3:], []byte(":")) {
			text = slices.Insert(text, i+3, ':', '0', '0')
		}
	case k.IsExact():
		return appendExact(dst, text, into)
	case k.IsFloat():
		size := 64
		if k == table.Float32 {
			size = 32
		}
		x, err := strconv.ParseFloat(string(text), size)
		if err != nil {
			return dst, fmt.Errorf("is not a valid %s", k)
		}
		return appendFloat(dst, x, into)
	case k == table.Bool:
		if i := slices.Index([]string{"false", "true"}, string(text)); i >= 0 {
			return appendInteger(dst, int64(i)), nil
		}
		return dst, fmt.Errorf("is not a valid %s", k)
	case k == table.Bytes:
		data, err := hex.AppendDecode(nil, bytes.TrimPrefix(text, []byte(`\x`)))
		if err != nil {
			return dst, fmt.Errorf("is not a valid %s", k)
		}
		return appendBytes(dst, classBlob, data), nil
	case into >= affinityNumeric && altered(text, into):
		return dst, errAltered
	}
	return appendBytes(dst, classText, text), nil
}

func appendFloat(dst []byte, x float64, into affinity) ([]byte, error) {
	switch {
	case math.IsNaN(x):
		return dst, errNaN
	case x == 0 && math.Signbit(x) && into != affinityNone:
		return dst, errZeroSign
	}
	return appendReal(dst, x), nil
}

// appendExact stores plain digits as an INTEGER or a REAL if one holds them, or else as text if that stays text.
func appendExact(dst, text []byte, into affinity) ([]byte, error) {
	whole, fraction, _ := bytes.Cut(text, []byte("."))
	isWhole := len(bytes.TrimRight(fraction, "0")) == 0
	if isWhole {
		if x, err := strconv.ParseInt(string(whole), 10, 64); err == nil {
			return appendInteger(dst, x), nil
		}
	}
	significant := bytes.Trim(text, "-0.")
	if digits := len(significant) - bytes.Count(significant, []byte(".")); digits <= dialect.SQLiteDigits && (!isWhole || into != affinityNone) {
		// Near the ends of its range, a double has fewer digits.
		if x, err := strconv.ParseFloat(string(text), 64); err == nil && math.Abs(x) > 1e-300 && math.Abs(x) < 1e300 {
			return appendReal(dst, x), nil
		}
	}
	if into >= affinityNumeric {
		return dst, errDigits
	}
	return appendBytes(dst, classText, text), nil
}

// altered reports whether a numeric affinity would store text as a number that is spelt otherwise.
func altered(text []byte, into affinity) bool {
	text, _, cutShort := bytes.Cut(text, []byte{0})
	bare := bytes.Trim(text, " \t\n\v\f\r")
	if len(bare) == 0 || len(bytes.Trim(bare, "0123456789+-.eE")) > 0 {
		return false
	}
	if _, err := strconv.ParseFloat(string(bare), 64); errors.Is(err, strconv.ErrSyntax) {
		return false
	}
	x, err := strconv.ParseInt(string(text), 10, 64)
	return err != nil || cutShort || into == affinityReal || strconv.FormatInt(x, 10) != string(text)
}

// appendArgs appends a cell for each argument, stored as a load would store it in a column with no affinity.
func appendArgs(dst []byte, args []connector.Arg) (_ []byte, err error) {
	for i, arg := range args {
		if arg.Null {
			dst = append(dst, classNull)
		} else if dst, err = appendSpelt(dst, []byte(arg.Text), arg.Kind, affinityNone); err != nil {
			return dst, fmt.Errorf("parameter %d: %s %w", i+1, batch.Excerpt(arg.Text), err)
		}
	}
	return dst, nil
}
