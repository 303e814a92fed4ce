package cell

import "bytes"

func isDigit(c byte) bool { return c-'0' <= 9 }

func countDigits(s []byte) int {
	n := 0
	for n < len(s) && isDigit(s[n]) {
		n++
	}
	return n
}

// shape describes a number as it is written.
type shape struct {
	whole, places int
	exponent      bool
	// grouped marks thousands that are set apart by the other decimal mark.
	grouped bool
}

// cutSeparator reads what may stand between thousands.
func cutSeparator(s []byte, other byte) []byte {
	if len(s) > 0 && (s[0] == other || s[0] == '\'') {
		return s[:1]
	}
	for _, separator := range [...]string{"\u00a0", "\u202f", "\u2009", "’"} {
		if bytes.HasPrefix(s, []byte(separator)) {
			return s[:len(separator)]
		}
	}
	return nil
}

// plainNumber appends a number with the given decimal mark in the spelling of package batch.
func plainNumber(dst, s []byte, mark byte) (_ []byte, sh shape, ok bool) {
	if rest, minus := bytes.CutPrefix(s, []byte("−")); minus {
		dst, s = append(dst, '-'), rest
	} else if len(s) > 0 && (s[0] == '-' || s[0] == '+') {
		dst, s = append(dst, s[0]), s[1:]
	}
	sh.whole = countDigits(s)
	groups := sh.whole >= 1 && sh.whole <= 3 && s[0] != '0'
	dst, s = append(dst, s[:sh.whole]...), s[sh.whole:]
	other := '.' + ',' - mark
	separator := cutSeparator(s, other)
	// Ordinary blanks also part telephone numbers and codes, which have no decimals.
	if separator == nil && len(s) > 0 && s[0] == ' ' && bytes.IndexByte(s, mark) > 0 {
		separator = s[:1]
	}
	for n := len(separator); groups && n > 0 && bytes.HasPrefix(s, separator) && countDigits(s[n:]) == 3; {
		dst, s = append(dst, s[n:n+3]...), s[n+3:]
		sh.whole, sh.grouped = sh.whole+3, separator[0] == other
	}
	if len(s) > 1 && s[0] == mark && isDigit(s[1]) {
		sh.places = countDigits(s[1:])
		dst, s = append(append(dst, '.'), s[1:1+sh.places]...), s[1+sh.places:]
	}
	if len(s) > 1 && s[0]|0x20 == 'e' {
		power := s[1:]
		signed := power[0] == '-' || power[0] == '+'
		if signed {
			power = power[1:]
		}
		// 12E3 is more often a code than a number.
		if sh.exponent = len(power) > 0 && countDigits(power) == len(power) && (signed || sh.whole == 1 || sh.places > 0); sh.exponent {
			dst, s = append(dst, s...), nil
		}
	}
	return dst, sh, len(s) == 0 && sh.whole+sh.places > 0
}

// twoWays reports whether a number such as 1.234 could also be thousands.
func twoWays(s []byte) bool {
	n := len(s)
	if n < 5 || s[n-4] != '.' {
		return false
	}
	if s[0] == '-' || s[0] == '+' {
		s = s[1:]
	}
	return len(s) <= 7 && s[0]-'1' < 9 && countDigits(s[len(s)-3:]) == 3
}
