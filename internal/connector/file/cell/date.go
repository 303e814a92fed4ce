package cell

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"time"
)

type order uint8

const (
	yearFirst order = iota + 1
	dayFirst
	monthFirst
)

// Layout is a way to spell dates. The zero Layout takes those spellings that can mean only one day.
type Layout struct {
	order order
	// separator is 0 where the digits run together.
	separator        byte
	shortYear, named bool
}

// ParseLayout reads a layout such as DD/MM/YYYY or %d/%m/%Y. A time of day may follow the date.
func ParseLayout(text string) (Layout, error) {
	spelt := strings.ToUpper(strings.NewReplacer("%Y", "YYYY", "%y", "YY", "%m", "MM", "%d", "DD", "%b", "MON", "%B", "MON").Replace(text))
	const part = `(YYYY|YY|MONTH|MON|M{1,4}|DD?)`
	m := regexp.MustCompile(`^` + part + `([-/. ]?)` + part + `,?[-/. ]?` + part + `([ T]%?[HIT].*)?$`).FindStringSubmatch(spelt)
	if m != nil {
		l := Layout{shortYear: !strings.Contains(spelt, "YYYY")}
		l.order = map[string]order{"YMD": yearFirst, "DMY": dayFirst, "MDY": monthFirst}[m[1][:1]+m[3][:1]+m[4][:1]]
		if m[2] != "" {
			l.separator, l.named = m[2][0], strings.Contains(spelt, "MON") || strings.Contains(spelt, "MMM")
		}
		if l.order != 0 {
			return l, nil
		}
	}
	return Layout{}, fmt.Errorf("%q is not a date format", text)
}

// positions gives the places of the year, the month and the day.
func (o order) positions() (y, m, d int) {
	switch o {
	case dayFirst:
		return 2, 1, 0
	case monthFirst:
		return 2, 0, 1
	}
	return 0, 1, 2
}

// date is three numbers or names, and what follows them.
type date struct {
	parts     [3][]byte
	rest      []byte
	separator byte
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func splitDate(s []byte, l Layout) (d date, ok bool) {
	year, _, _ := l.order.positions()
	for i := range d.parts {
		n := countDigits(s)
		if l.order != 0 && l.separator == 0 {
			width := 2
			if i == year && !l.shortYear {
				width = 4
			}
			if n < width {
				return d, false
			}
			d.parts[i], s = s[:width], s[width:]
			continue
		}
		for (n == 0 || isLetter(s[0])) && n < min(len(s), 9) && isLetter(s[n]) {
			n++
		}
		if n == 0 || i < 2 && n+1 >= len(s) {
			return d, false
		}
		if d.parts[i], s = s[:n], s[n:]; i == 2 {
			break
		}
		if i == 0 {
			d.separator = s[0]
		} else if d.separator == ' ' && s[0] == ',' {
			s = s[1:]
		}
		if c := s[0]; c != d.separator || c != '-' && c != '/' && c != '.' && c != ' ' {
			return d, false
		}
		s = s[1:]
	}
	d.rest = s
	return d, true
}

// settled gives the order that the spelling alone decides, or 0.
func (d *date) settled() order {
	switch {
	case isLetter(d.parts[0][0]):
		return monthFirst
	case len(d.parts[0]) == 4:
		return yearFirst
	case isLetter(d.parts[1][0]):
		return dayFirst
	}
	return 0
}

func (d *date) layout(o order) Layout {
	_, m, _ := o.positions()
	return Layout{order: o, separator: d.separator, named: isLetter(d.parts[m][0])}
}

func appendTwo(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

// smallNumber reads one or two digits, or gives -1.
func smallNumber(s []byte) int {
	switch {
	case len(s) == 0 || len(s) > 2 || countDigits(s) != len(s):
		return -1
	case len(s) == 1:
		return int(s[0] - '0')
	}
	return int(s[0]-'0')*10 + int(s[1]-'0')
}

func monthOf(s []byte) int {
	if isDigit(s[0]) {
		return smallNumber(s)
	}
	for m := time.January; m <= time.December; m++ {
		name := m.String()
		if bytes.EqualFold(s, []byte(name)) || bytes.EqualFold(s, []byte(name[:3])) || m == time.September && bytes.EqualFold(s, []byte("sept")) {
			return int(m)
		}
	}
	return -1
}

// iso appends the date as YYYY-MM-DD, and its time. Package batch checks that there is such a day.
func (d *date) iso(dst []byte, o order, shortYear bool) ([]byte, bool) {
	y, m, n := o.positions()
	year, month, day := d.parts[y], monthOf(d.parts[m]), smallNumber(d.parts[n])
	switch short := shortYear && len(year) == 2; {
	case month < 1 || month > 12 || day < 1 || !short && len(year) != 4:
		return dst, false
	case short && smallNumber(year) < 69:
		dst = append(dst, "20"...)
	case short:
		dst = append(dst, "19"...)
	}
	dst = appendTwo(append(appendTwo(append(append(dst, year...), '-'), month), '-'), day)
	rest := bytes.TrimPrefix(d.rest, []byte(","))
	if len(rest) == 0 {
		return dst, len(d.rest) == 0
	}
	return plainClock(append(dst, rest[0]), rest[1:]), true
}

// plainClock appends a time of day, on the 24-hour clock if it ends in AM or PM.
func plainClock(dst, s []byte) []byte {
	n, digits := len(s), countDigits(s)
	hour := smallNumber(s[:digits])
	if hour < 1 || hour > 12 || n < 6 || s[n-1]|0x20 != 'm' || s[n-2]|0x20 != 'a' && s[n-2]|0x20 != 'p' {
		return append(dst, s...)
	}
	if hour %= 12; s[n-2]|0x20 == 'p' {
		hour += 12
	}
	return append(appendTwo(dst, hour), bytes.TrimRight(s[digits:n-2], " \u202f")...)
}

// spell appends canonical text in this layout. A date that the layout cannot hold stays as it is.
func (l Layout) spell(dst, iso []byte) []byte {
	if countDigits(iso) != 4 || iso[len(iso)-1] == 'C' || l.shortYear && (string(iso[:4]) < "1969" || string(iso[:4]) > "2068") {
		return append(dst, iso...)
	}
	var parts [3][]byte
	y, m, d := l.order.positions()
	parts[y], parts[m], parts[d] = iso[:4], iso[5:7], iso[8:10]
	if l.shortYear {
		parts[y] = iso[2:4]
	}
	for i, part := range parts {
		if i > 0 && l.separator != 0 {
			dst = append(dst, l.separator)
		}
		if i == m && l.named {
			dst = append(dst, time.Month(smallNumber(part)).String()[:3]...)
		} else {
			dst = append(dst, part...)
		}
	}
	return append(dst, iso[10:]...)
}
