package mysql

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/table"
)

// limit is a rule of a column that its table.Type cannot state.
type limit struct {
	// allows tests a value as it is sent, but for escapes. It is nil where there is no rule.
	allows func(text []byte) bool
	reason string
}

// inCalendar reports whether a date or timestamp lies in the years 1 to 9999.
func inCalendar(text []byte) bool {
	return len(text) >= 10 && text[4] == '-' && text[len(text)-1] != 'C'
}

func between(low, high int64) func([]byte) bool {
	return func(text []byte) bool {
		x, err := strconv.ParseInt(string(text), 10, 64)
		return err == nil && low <= x && x <= high
	}
}

func (c *conn) limitOf(t table.Type) limit {
	base, size, scale := parts(t.Native)
	name := undecorated(t)
	outside, unsigned := "does not fit "+name, strings.Contains(name, " unsigned")
	switch {
	case base == "enum" || base == "set":
		return limit{labelled(name, base == "set"), "is not a value of " + name}
	case base == "json":
		return limit{keptByJSON, "has a repeated key or a long number, which MySQL's json would not keep"}
	case base == "binary":
		return limit{func(hex []byte) bool { return len(hex) == 2*size }, "would be padded by " + name}
	case base == "year":
		years := between(1901, 2155)
		return limit{func(text []byte) bool { return string(text) == "0" || years(text) }, outside}
	case base == "mediumint" && unsigned:
		return limit{between(0, 1<<24-1), outside}
	case base == "mediumint":
		return limit{between(-1<<23, 1<<23-1), outside}
	case base == "bit" && size < 64:
		return limit{between(0, 1<<size-1), outside}
	case base == "timestamp":
		last := "2038-01-19 03:14:08"
		if c.maria && c.version >= 110500 {
			last = "2106-02-07 06:28:16"
		}
		return limit{func(text []byte) bool {
			return inCalendar(text) && string(text) >= "1970-01-01 00:00:01" && string(text) < last
		}, "lies outside the years of MySQL's timestamp"}
	case t.Kind.IsMoment():
		return limit{inCalendar, "lies outside the years 1 to 9999, which MySQL keeps"}
	case t.Kind.IsFloat() && scale >= 0:
		return limit{func(text []byte) bool { return hasPlaces(text, t.Kind, scale) }, outside + " without rounding"}
	case t.Kind.IsFloat() || t.Kind == table.Numeric || unsigned && t.Kind == table.Decimal:
		return limit{func(text []byte) bool {
			// NaN and Infinity end in letters. The server drops the sign of a zero.
			return text[len(text)-1] <= '9' && string(text) != "-0" && (!unsigned || text[0] != '-')
		}, outside}
	}
	return limit{}
}

// undecorated gives a declaration without its character set.
func undecorated(t table.Type) string {
	if i := strings.LastIndex(t.Native, " character set "); i >= 0 {
		return t.Native[:i]
	}
	return t.Native
}

func hasPlaces(text []byte, k table.Kind, scale int) bool {
	x, _ := strconv.ParseFloat(string(text), 64)
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', scale, 64), 64)
	return text[len(text)-1] <= '9' && (rounded == x || k == table.Float32 && float32(rounded) == float32(x))
}

var label = regexp.MustCompile(`'((?:[^'\\]|''|\\.)*)'`)

// labelled allows the labels as they are declared, and for a SET in their order. The server takes other spellings for these.
func labelled(declaration string, set bool) func([]byte) bool {
	unescape := strings.NewReplacer("''", "'", `\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00")
	places := map[string]int{}
	for i, m := range label.FindAllStringSubmatch(declaration, -1) {
		places[unescape.Replace(m[1])] = i + 1
	}
	return func(text []byte) bool {
		if !set || len(text) == 0 {
			return set || places[string(text)] > 0
		}
		last := 0
		for member := range bytes.SplitSeq(text, []byte(",")) {
			place := places[string(member)]
			if place <= last {
				return false
			}
			last = place
		}
		return true
	}
}

// keptByJSON reports whether a document means the same once MySQL has parsed it into maps, integers and doubles.
func keptByJSON(text []byte) bool {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return keptValue(d)
}

func keptValue(d *json.Decoder) bool {
	token, err := d.Token()
	if n, ok := token.(json.Number); ok {
		return keptNumber(string(n))
	}
	if token != json.Delim('{') && token != json.Delim('[') {
		return err == nil
	}
	var keys []string
	for d.More() {
		if token == json.Delim('{') {
			key, _ := d.Token()
			keys = append(keys, fmt.Sprint(key))
		}
		if !keptValue(d) {
			return false
		}
	}
	_, err = d.Token()
	slices.Sort(keys)
	return err == nil && len(keys) == len(slices.Compact(keys))
}

func keptNumber(text string) bool {
	if whole, ok := new(big.Int).SetString(text, 10); ok && (whole.IsInt64() || whole.IsUint64()) {
		return true
	}
	x, err := strconv.ParseFloat(text, 64)
	if digits, _, _ := strings.Cut(strings.ToLower(text), "e"); err != nil || x == 0 {
		return strings.Trim(digits, "-0.") == ""
	}
	given, ok := new(big.Rat).SetString(text)
	kept, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'e', -1, 64))
	return ok && given.Cmp(kept) == 0
}
