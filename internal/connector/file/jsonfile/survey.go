package jsonfile

import (
	"bytes"

	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

// survey gathers what the values of one key have in common.
type survey struct {
	name string
	// first orders the columns: by the file, the chunk and the offset of the key's first value.
	first [3]int
	kinds kind
	// numbers sees numbers and the strings that stand for NaN and infinity, and dates the strings that may be dates.
	numbers, dates *cell.Survey
	// notNumber and notDate mark strings that they did not see, and vast an exponent that no exact type reaches.
	notNumber, notDate, vast bool
	// anyDate says that the user gave a format for dates.
	anyDate bool
	room    []byte
}

func newSurvey(name string, first [3]int, given cell.Style) *survey {
	return &survey{
		name: name, first: first, anyDate: given.Date != cell.Layout{},
		numbers: cell.NewSurvey(cell.Style{Mark: '.'}), dates: cell.NewSurvey(given),
	}
}

func (s *survey) see(k kind, text []byte) {
	switch s.kinds |= k; {
	case k == number:
		s.numbers.See(s.signed(text), false, cell.Place{})
	case k&anyString == 0 || s.notNumber && s.notDate:
	case string(text) == "NaN" || string(text) == "Infinity" || string(text) == "-Infinity":
		s.numbers.See(text, false, cell.Place{})
		s.notDate = true
	case s.anyDate && len(text) > 0 || mayBeISO(text):
		s.dates.See(text, false, cell.Place{})
		s.notNumber = true
	default:
		s.notNumber, s.notDate = true, true
	}
}

// signed gives an exponent its sign, without which package cell takes 12E3 for a code.
func (s *survey) signed(text []byte) []byte {
	for i, c := range text {
		if c|0x20 != 'e' {
			continue
		}
		if s.vast = s.vast || len(bytes.TrimLeft(text[i+1:], "+-0")) > 3; text[i+1]-'0' <= 9 {
			s.room = append(append(append(s.room[:0], text[:i]...), "e+"...), text[i+1:]...)
			return s.room
		}
	}
	return text
}

func mayBeISO(text []byte) bool {
	if n := len(text); n >= 10 {
		i, last := bytes.IndexByte(text[:8], '-'), text[n-1]
		return i >= 4 && i+6 <= n && text[0]-'0' <= 9 && text[i+1]-'0' <= 9 && text[i+3] == '-' && text[i+5]-'0' <= 9 &&
			(last-'0' <= 9 || last == 'Z' || last == 'C')
	}
	return string(text) == "infinity" || string(text) == "-infinity"
}

func (s *survey) merge(o *survey) {
	s.kinds |= o.kinds
	s.numbers.Merge(o.numbers)
	s.dates.Merge(o.dates)
	s.notNumber, s.notDate, s.vast = s.notNumber || o.notNumber, s.notDate || o.notDate, s.vast || o.vast
}

// judge gives the narrowest type that holds all values. Where they are of several kinds, only JSON tells 1 from "1".
func (s *survey) judge() (t table.Type, mixed bool) {
	judged := func(c *cell.Survey) table.Type { return cell.Judge([]*cell.Survey{c}, ',')[0].Type }
	switch {
	case s.kinds&^anyString == 0:
		if t = judged(s.dates); t.Kind.IsMoment() && !s.notDate {
			return t, false
		}
		return table.Of(table.Text), false
	case s.kinds == boolean:
		return table.Of(table.Bool), false
	case s.kinds&^anyString == number && !s.notNumber && !s.vast:
		if t = judged(s.numbers); t.Kind.IsNumber() {
			return t, false
		}
		return table.Of(table.Numeric), false
	}
	return table.Of(table.JSON), s.kinds != nested && s.kinds != number
}
