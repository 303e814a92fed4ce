package cell

import (
	"bytes"

	"millrace/internal/batch"
)

// Place is where a value stands: the index of its file, and its line.
type Place struct{ File, Line int }

func (p Place) before(q Place) bool { return p.File < q.File || p.File == q.File && p.Line < q.Line }

// example counts some values and keeps the first.
type example struct {
	count int
	place Place
	value string
}

func (e *example) see(text []byte, p Place) {
	if e.count++; e.count == 1 {
		e.place, e.value = p, string(text[:min(len(text), 400)])
	}
}

func (e *example) merge(o example) {
	if o.count > 0 && (e.count == 0 || o.place.before(e.place)) {
		e.place, e.value = o.place, o.value
	}
	e.count += o.count
}

// facts is the set of things seen in a column. Sets and maxima do not depend on the order of rows.
type facts uint32

const (
	sawBool facts = 1 << iota
	sawNumber
	sawCode // digits whose spelling matters, such as 007
	sawHuge // an integer beyond bigint
	sawExponent
	sawInexact // a number that is no double
	sawGroups  // commas between thousands
	sawNaN
	sawInfinity
	sawTime
	sawDate
	sawTimestamp
	sawNanos
	sawZoned
	sawBeyondNanos // a day that timestamp_ns may not reach
	sawBeyondMicros
	sawEmpty
	sawUnquoted
	notPoint // a number that cannot be read with a decimal point
	notComma
	surePoint // a number that shows what the decimal mark is
	sureComma
	notDayFirst
	notMonthFirst

	sawMoment = sawDate | sawTimestamp | sawNanos | sawZoned
)

// extent is the most digits seen before and after the decimal mark.
type extent struct{ whole, places int }

func (e *extent) cover(whole, places int) {
	e.whole, e.places = max(e.whole, whole), max(e.places, places)
}

// Survey gathers what the values of one column have in common. It serves one goroutine.
type Survey struct {
	given Style
	facts facts
	count int
	// point and comma are the digits of numbers, as read with each decimal mark.
	point, comma extent
	// words have no type. marked and dated are numbers and dates that need a style.
	words, marked, dated example
	layout               Layout
	room                 []byte
	vectors              [probeCount]*batch.Vector
	parsers              *[probeCount]batch.Parser
}

// NewSurvey starts a survey, with as much of the style as the user has settled.
func NewSurvey(given Style) *Survey { return &Survey{given: given} }

// Empty notes an empty string, as opposed to NULL.
func (s *Survey) Empty() { s.facts |= sawEmpty }

// Wordy reports whether the column is so plainly text that more values need not be seen.
func (s *Survey) Wordy() bool { return s.words.count > 1000 && s.words.count > s.count/4*3 }

// See notes a value, in the order of the file. Where every value is quoted, so is NULL,
// and an empty string does not make the column text.
func (s *Survey) See(text []byte, quoted bool, p Place) {
	s.count++
	if !quoted {
		s.facts |= sawUnquoted
	}
	if s.Wordy() {
		s.words.count++
		return
	}
	if s.seePlain(text) {
		return
	}
	n := countDigits(text)
	if n > 0 && len(text) <= 15 && (text[0] != '0' || n == 1) && s.given.Date.order == 0 {
		if n == len(text) {
			s.facts |= sawNumber
			s.point.whole, s.comma.whole = max(s.point.whole, n), max(s.comma.whole, n)
			return
		}
		if places := len(text) - n - 1; text[n] == '.' && places > 0 && places != 3 && countDigits(text[n+1:]) == places && s.marked.count > 0 {
			s.facts |= sawNumber | surePoint | notComma
			s.point.cover(n, places)
			return
		}
	}
	if n == 4 && len(text) >= 10 && text[4] == '-' && s.moment(text) {
		return
	}
	if bare := trim(text); len(bare) == 0 || !s.value(bare, p) {
		s.words.see(text, p)
	}
}

// Typed reports whether text alone would give a column a type other than text.
func Typed(text []byte) bool {
	var s Survey
	text = trim(text)
	return len(text) > 0 && s.value(text, Place{}) && s.facts&(sawNaN|sawInfinity) == 0
}

func (s *Survey) value(text []byte, p Place) bool {
	switch string(text) {
	case "NaN", "nan":
		s.facts |= sawNaN
		return true
	case "Infinity", "-Infinity", "infinity", "-infinity", "inf", "-inf", "Inf", "-Inf":
		s.facts |= sawInfinity
		return true
	}
	if !isLetter(text[0]) {
		return s.given.Date.order != 0 && s.date(text, p) || s.number(text, p) || s.moment(text) || s.date(text, p) || s.clock(text)
	}
	if len(text) <= 5 && (bytes.EqualFold(text, []byte("true")) || bytes.EqualFold(text, []byte("false"))) {
		s.facts |= sawBool
		return true
	}
	return s.date(text, p)
}

func (s *Survey) number(text []byte, p Place) bool {
	point, asPoint := s.reading(text, '.', &s.point)
	comma, asComma := s.reading(text, ',', &s.comma)
	if !asPoint && !asComma {
		return false
	}
	s.facts |= sawNumber
	switch {
	case !asComma && (point.places > 0 || !point.grouped):
		s.facts |= notComma | surePoint
	case !asComma:
		s.facts |= notComma
	case !asPoint && (comma.places > 0 || !comma.grouped):
		s.facts |= notPoint | sureComma
	case !asPoint:
		s.facts |= notPoint
	}
	if point != comma || asPoint != asComma {
		s.marked.see(text, p)
	}
	if point.grouped && asPoint {
		s.facts |= sawGroups
	}
	if digits := bytes.TrimPrefix(text, []byte("-")); text[0] == '+' && point.places+comma.places == 0 || digits[0] == '0' && countDigits(digits) > 1 {
		s.facts |= sawCode
	}
	return true
}

// reading notes a number as it is read with one decimal mark.
func (s *Survey) reading(text []byte, mark byte, e *extent) (sh shape, ok bool) {
	if s.room, sh, ok = plainNumber(s.room[:0], text, mark); !ok {
		return shape{}, false
	}
	e.cover(sh.whole, sh.places)
	if sh.exponent {
		s.facts |= sawExponent
	}
	if (sh.exponent || sh.whole+sh.places > 15) && s.facts&sawInexact == 0 && !s.fits(asDouble, s.room) {
		s.facts |= sawInexact
	}
	if sh.whole > 18 && !s.fits(asBigint, s.room) {
		s.facts |= sawHuge
	}
	return sh, true
}

func (s *Survey) moment(iso []byte) bool {
	year := countDigits(iso)
	if len(iso) < year+6 {
		return false
	}
	clock := iso[year+6:]
	zoned := len(clock) > 6 && hasZone(clock[6:])
	switch {
	case len(clock) <= len(" BC") && s.fits(asDate, iso):
		s.facts |= sawDate
	case zoned && s.fits(asZoned, iso):
		s.facts |= sawZoned
	case !zoned && s.fits(asTimestamp, iso):
		s.facts |= sawTimestamp
	case !zoned && s.fits(asNanos, iso):
		s.facts |= sawNanos
		return true
	default:
		return false
	}
	if century := (iso[0]-'0')*10 + iso[1] - '0'; year > 4 || century < 17 || century > 21 || iso[len(iso)-1] == 'C' {
		s.facts |= sawBeyondNanos
	}
	if year > 5 {
		s.facts |= sawBeyondMicros
	}
	return true
}

// hasZone looks at what follows the minutes of a timestamp.
func hasZone(s []byte) bool {
	for _, c := range s {
		if c == '+' || c == '-' || c|0x20 == 'z' || c|0x20 == 't' {
			return true
		}
	}
	return false
}

func (s *Survey) date(text []byte, p Place) bool {
	d, ok := splitDate(text, s.given.Date)
	if !ok {
		return false
	}
	as := func(o order) (ok bool) {
		s.room, ok = d.iso(s.room[:0], o, s.given.Date.shortYear)
		return ok && s.moment(s.room)
	}
	o := d.settled()
	if o == 0 {
		o = s.given.Date.order
	}
	if o != 0 {
		if ok = as(o); ok && s.layout.order == 0 {
			s.layout = d.layout(o)
		}
		return ok
	}
	asDay, asMonth := as(dayFirst), as(monthFirst)
	if !asDay && !asMonth {
		// A year of two digits could be any of the three numbers.
		if s.room, ok = d.iso(s.room[:0], dayFirst, true); !ok {
			s.room, ok = d.iso(s.room[:0], monthFirst, true)
		}
		if !ok || d.separator == ' ' || !s.moment(s.room) {
			return false
		}
	}
	if !asDay {
		s.facts |= notDayFirst
	}
	if !asMonth {
		s.facts |= notMonthFirst
	}
	s.dated.see(text, p)
	s.layout = d.layout(dayFirst)
	return true
}

func (s *Survey) clock(text []byte) bool {
	// 1:23 may be a score or a ratio.
	if s.room = plainClock(s.room[:0], text); len(s.room) < 5 || countDigits(s.room) > 2 || !s.fits(asTime, s.room) {
		return false
	}
	s.facts |= sawTime
	return true
}

// Merge adds what another survey of the same column has seen.
func (s *Survey) Merge(o *Survey) {
	s.facts, s.count = s.facts|o.facts, s.count+o.count
	s.point.cover(o.point.whole, o.point.places)
	s.comma.cover(o.comma.whole, o.comma.places)
	s.words.merge(o.words)
	s.marked.merge(o.marked)
	s.dated.merge(o.dated)
	if s.layout.order == 0 {
		s.layout = o.layout
	}
}
