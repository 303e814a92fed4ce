package xlsx

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
)

const (
	// shownDigits is how many digits of a double a spreadsheet shows and takes.
	shownDigits = 15
	millisInDay = 86_400_000
	// Serial numbers of days in the 1900 system, which counts a 29 February 1900.
	falseLeapDay, serial1904, serial1970, lastSerial = 60, 1462, 25569, 2958465
)

// nullRowFormat shows values as General does. On a blank cell it marks a row of NULLs, as opposed to an empty row.
const nullRowFormat = `General;\-General;General;@`

// display is what a cell's number format says about its number.
type display struct {
	day, clock, elapsed, nullRow bool
	// width is that of a code which is filled with leading zeros.
	width int
}

func builtinDisplay(id int) display {
	within := func(from, to int) bool { return id >= from && id <= to }
	return display{
		// From 27 to 36 and above 49 they are those of Asian locales.
		day:     within(14, 17) || id == 22 || within(27, 31) || within(34, 36) || within(50, 58) || within(71, 74) || id == 77 || id == 81,
		clock:   within(18, 22) || within(32, 33) || within(45, 47) || within(75, 80),
		elapsed: id == 46 || id == 79,
	}
}

func displayOf(code string) display {
	if len(code) > 1 && len(code) < 40 && strings.Trim(code, "0") == "" {
		return display{width: len(code)}
	}
	d, month := display{nullRow: code == nullRowFormat}, false
	code = strings.NewReplacer("general", "", "standard", "", "am/pm", "h", "a/p", "h").Replace(strings.ToLower(code))
	for i := 0; i < len(code); i++ {
		switch code[i] {
		case '\\', '_', '*':
			i++
		case '"':
			quoted, _, _ := strings.Cut(code[i+1:], `"`)
			i += len(quoted) + 1
		case '[':
			inside, _, _ := strings.Cut(code[i+1:], "]")
			d.elapsed = d.elapsed || inside != "" && strings.Trim(inside, "hms") == ""
			i += len(inside) + 1
		case '#', '?':
			return display{} // a number with a unit that lacks its quotes
		case 'y', 'd':
			d.day = true
		case 'h', 's':
			d.clock = true
		case 'm':
			month = true
		}
	}
	d.clock = d.clock || d.elapsed
	d.day = d.day || month && !d.clock
	return d
}

// significant counts the digits of a number without its leading and trailing zeros, and says whether it is plain.
func significant(text []byte) (digits int, plain bool) {
	zeros, points := 0, 0
	for _, c := range bytes.TrimPrefix(text, []byte("-")) {
		switch {
		case c == '0':
			zeros += min(digits, 1)
		case c-'1' < 9:
			digits, zeros = digits+zeros+1, 0
		case c == '.':
			points++
		default:
			return digits, false
		}
	}
	return digits, points < 2 && text[len(text)-1]-'0' <= 9
}

// appendNumber appends the stored text of a number as its display means it. Its kind is 0 if it is no number.
func (w *workbook) appendNumber(dst, stored []byte, d display) ([]byte, kind) {
	digits, plain := significant(stored)
	whole := plain && bytes.IndexByte(stored, '.') < 0
	if whole && stored[0] != '-' {
		for range d.width - len(stored) {
			dst = append(dst, '0')
		}
	}
	if !d.day && !d.clock && (whole || plain && digits <= shownDigits) {
		return append(dst, stored...), number
	}
	x, err := strconv.ParseFloat(string(stored), 64)
	switch {
	case err != nil:
		return dst, 0
	case d.elapsed && math.Abs(x) <= lastSerial:
		return appendSpan(dst, int64(math.Round(x*millisInDay))), span
	case (d.day || d.clock) && x >= 0 && x < lastSerial+1:
		return w.appendMoment(dst, x, d)
	}
	// The digits past those shown are the noise of binary fractions, as in 0.1+0.2.
	var room [32]byte
	if shown, err := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], x, 'e', shownDigits-1, 64)), 64); err == nil {
		x = shown
	}
	if size := math.Abs(x); size >= 1e21 || size < 1e-10 && x != 0 {
		return strconv.AppendFloat(dst, x, 'e', -1, 64), number
	}
	return strconv.AppendFloat(dst, x, 'f', -1, 64), number
}

func appendSpan(dst []byte, millis int64) []byte {
	if millis < 0 {
		dst, millis = append(dst, '-'), -millis
	}
	if millis < 10*3_600_000 {
		dst = append(dst, '0')
	}
	return time.UnixMilli(millis).UTC().AppendFormat(strconv.AppendInt(dst, millis/3_600_000, 10), ":04:05.999")
}

// appendMoment keeps a day or a time that the format hides. Like a spreadsheet, it counts in milliseconds.
func (w *workbook) appendMoment(dst []byte, serial float64, d display) ([]byte, kind) {
	millis := int64(math.Round(serial * millisInDay))
	days := millis / millisInDay
	switch {
	case days == 0 && (!d.day || !w.is1904):
		return appendSpan(dst, millis), clock
	case w.is1904:
		days += serial1904
	case days == falseLeapDay:
		dst = append(dst, "1900-02-29"...)
	case days < falseLeapDay:
		days++
	}
	if millis/millisInDay != falseLeapDay || w.is1904 {
		dst = time.Unix((days-serial1970)*86400, 0).UTC().AppendFormat(dst, time.DateOnly)
	}
	if millis %= millisInDay; millis != 0 || d.clock {
		dst = appendSpan(append(dst, ' '), millis)
	}
	return dst, moment
}
