package batch

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"unicode/utf8"

	"millrace/internal/table"
)

// Parser appends the value that text spells. If the type cannot hold that value exactly,
// it appends nothing, and the error's text is a Misfit's Reason. It is safe for concurrent use.
type Parser func(v *Vector, text []byte) error

// reasons are made once for a parser, so that refusing a value is as cheap as taking one.
type reasons struct{ invalid, outside, rounded, zoned error }

var errEncoding = errors.New("is not valid UTF-8")

func reasonsFor(t table.Type) *reasons {
	name := t.String()
	return &reasons{
		invalid: errors.New("is not a valid " + name),
		outside: errors.New("does not fit " + name),
		rounded: errors.New("does not fit " + name + " without rounding"),
		zoned:   errors.New("has a time zone, which " + name + " does not keep"),
	}
}

// Parse gives the inverse of Format. It also takes the other usual spellings of the same values.
func Parse(t table.Type) Parser {
	why := reasonsFor(t)
	switch k := t.Kind; {
	case k == table.Bool:
		return parseBool(why)
	case k.IsInteger():
		return parseInteger(t, why)
	case k.IsFloat():
		return parseFloat(t, why)
	case k == table.Decimal:
		return parseDecimal(t, why)
	case k == table.Numeric:
		return parseNumeric(t, why)
	case k.IsMoment():
		return parseMoment(t, why)
	case k == table.Time:
		return parseTime(t, why)
	case k == table.Interval:
		return parseInterval(why)
	case k == table.UUID:
		return parseUUID(why)
	case k == table.Bytes:
		return parseBytes(t, why)
	case k == table.JSON || k == table.Nested:
		return parseJSON
	}
	return parseText(t, why)
}

// is compares text with a word of lower-case letters, without regard to case.
func is(text []byte, word string) bool {
	if len(text) != len(word) {
		return false
	}
	for i, c := range text {
		if c|0x20 != word[i] {
			return false
		}
	}
	return true
}

func parseBool(why *reasons) Parser {
	return func(v *Vector, s []byte) error {
		switch {
		case is(s, "true") || is(s, "t") || string(s) == "1" || is(s, "yes") || is(s, "y"):
			v.Put8(1)
		case is(s, "false") || is(s, "f") || string(s) == "0" || is(s, "no") || is(s, "n"):
			v.Put8(0)
		default:
			return why.invalid
		}
		return nil
	}
}

func parseText(t table.Type, why *reasons) Parser {
	length, padded := t.Length, t.Padded
	return func(v *Vector, text []byte) error {
		if !utf8.Valid(text) {
			return errEncoding
		}
		if length > 0 && len(text) > length {
			if over := utf8.RuneCount(text) - length; over > 0 {
				if !padded || len(text)-len(bytes.TrimRight(text, " ")) < over {
					return why.outside
				}
				text = text[:len(text)-over]
			}
		}
		v.PutString(text)
		return nil
	}
}

var errJSON = errors.New("is not valid JSON")

func parseJSON(v *Vector, text []byte) error {
	if !utf8.Valid(text) {
		return errEncoding
	}
	if !json.Valid(text) {
		return errJSON
	}
	v.PutString(text)
	return nil
}

// parseBytes reads \x and hex digits. Any other text stands for its own bytes.
func parseBytes(t table.Type, why *reasons) Parser {
	raw := parseRaw(t, why)
	return func(v *Vector, text []byte) error {
		digits, ok := bytes.CutPrefix(text, []byte(`\x`))
		if !ok {
			return raw(v, text)
		}
		data, err := hex.AppendDecode(v.Data, digits)
		if err != nil {
			return why.invalid
		}
		if t.Length > 0 && len(digits)/2 > t.Length {
			return why.outside
		}
		v.Data = data
		v.EndString()
		return nil
	}
}

func parseRaw(t table.Type, why *reasons) Parser {
	return func(v *Vector, text []byte) error {
		if t.Length > 0 && len(text) > t.Length {
			return why.outside
		}
		v.PutString(text)
		return nil
	}
}

func parseUUID(why *reasons) Parser {
	return func(v *Vector, text []byte) error {
		if len(text) == 38 && text[0] == '{' && text[37] == '}' {
			text = text[1:37]
		}
		dashed := len(text) == 36
		if !dashed && len(text) != 32 {
			return why.invalid
		}
		var id [36]byte
		for i := range id {
			c := text[0]
			switch {
			case i == 8 || i == 13 || i == 18 || i == 23:
				if id[i] = '-'; !dashed {
					continue
				} else if c != '-' {
					return why.invalid
				}
			case c-'0' <= 9 || (c|0x20)-'a' < 6:
				id[i] = c | 0x20
			default:
				return why.invalid
			}
			text = text[1:]
		}
		v.PutString(id[:])
		return nil
	}
}
