package cell

import (
	"fmt"
	"math/bits"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Verdict is what a column's values allow.
type Verdict struct {
	Type  table.Type
	Style Style
	// Notice, if set, says why the column is text. It is about the value at Place.
	Notice string
	Place  Place
}

// Judge gives each surveyed column of a table the narrowest type that holds all of its values.
// The delimiter of the file, if it has one, bears on what a comma in a number means.
func Judge(surveys []*Survey, delimiter byte) []Verdict {
	var all facts
	for _, s := range surveys {
		if s.words.count == 0 {
			all |= s.facts
		}
	}
	verdicts := make([]Verdict, len(surveys))
	for i, s := range surveys {
		verdicts[i] = s.judge(Style{Mark: s.mark(all, delimiter), Date: s.dateLayout()}, delimiter)
	}
	return verdicts
}

// mark settles the decimal mark, or gives 0.
func (s *Survey) mark(all facts, delimiter byte) byte {
	sure := s.facts & (surePoint | sureComma)
	switch {
	case s.given.Mark != 0:
		return s.given.Mark
	case sure == 0 && delimiter == ';':
		// Semicolons are usual where 1.234 is thousands, so only other columns can tell.
		sure = all & (surePoint | sureComma)
	case sure == 0 && s.facts&(sawGroups|notPoint) == 0 && (all&sureComma == 0 || delimiter == ','):
		return '.'
	}
	switch sure {
	case surePoint:
		return '.'
	case sureComma:
		return ','
	}
	return 0
}

func (s *Survey) dateLayout() Layout {
	l := s.layout
	switch ruledOut := s.facts & (notDayFirst | notMonthFirst); {
	case s.given.Date.order != 0:
		return s.given.Date
	case ruledOut == notDayFirst:
		l.order = monthFirst
	case ruledOut == notMonthFirst:
		l.order = dayFirst
	case s.dated.count > 0:
		return Layout{}
	}
	return l
}

func (s *Survey) judge(style Style, delimiter byte) Verdict {
	v := Verdict{Type: table.Of(table.Text), Style: style}
	because := func(e example, why string) Verdict {
		v.Notice, v.Place = fmt.Sprintf("is text, because %s %s", batch.Excerpt(e.value), why), e.place
		return v
	}
	has := func(f facts) bool { return s.facts&f != 0 }
	families := s.facts & (sawBool | sawNumber | sawTime)
	if has(sawMoment) {
		families |= sawDate
	}
	switch {
	case bits.OnesCount32(uint32(families)) != 1 || has(sawCode):
	case s.words.count > 0:
		if s.words.count <= s.count/2 {
			return because(s.words, "is unlike most of its values; if that means NULL, set the option null_text")
		}
	case has(sawEmpty) && has(sawUnquoted):
	case families == sawNumber:
		// Between commas, "1,2" is as likely a list as a number.
		listed := style.Mark == ',' && delimiter == ',' && s.given.Mark == 0
		if s.marked.count > 0 && (style.Mark == 0 || listed || style.Mark == '.' && has(notPoint) || style.Mark == ',' && has(notComma)) {
			return because(s.marked, "and the other values leave the decimal mark open; for numbers, set the option decimal to . or ,")
		}
		v.Type = s.numberType(style.Mark)
	case has(sawNaN):
	case families == sawDate && s.dated.count > 0 && style.Date.order == 0:
		return because(s.dated, "could be day-first or month-first; for dates, set the option date_format, such as DD/MM/YYYY")
	case families == sawDate:
		v.Type = table.Of(s.momentKind())
	case has(sawInfinity):
	case families == sawTime:
		v.Type = table.Of(table.Time)
	default:
		v.Type = table.Of(table.Bool)
	}
	return v
}

func (s *Survey) numberType(mark byte) table.Type {
	// Spare digits let tomorrow's larger values into a table that is made today.
	const spare, narrow = 2, 18
	e := s.point
	if mark == ',' {
		e = s.comma
	}
	floating := s.facts&(sawExponent|sawNaN|sawInfinity) != 0
	switch digits := e.whole + e.places; {
	case floating && s.facts&sawInexact == 0:
		return table.Of(table.Float64)
	case s.facts&sawExponent != 0 || digits > 1000:
		return table.Of(table.Text)
	case floating || digits > table.MaxPrecision:
		return table.Of(table.Numeric)
	case e.places == 0 && s.facts&sawHuge == 0:
		return table.Of(table.Int64)
	case digits+spare <= narrow:
		return table.DecimalOf(narrow, e.places)
	}
	return table.DecimalOf(table.MaxPrecision, e.places)
}

func (s *Survey) momentKind() table.Kind {
	switch seen := s.facts & sawMoment; {
	case seen == sawDate:
		return table.Date
	case seen == sawZoned:
		return table.TimestampTZ
	case seen&sawZoned != 0:
		return table.Text
	case seen&sawNanos == 0 && (seen&sawDate == 0 || s.facts&sawBeyondMicros == 0):
		return table.Timestamp
	case seen&sawNanos != 0 && s.facts&sawBeyondNanos == 0:
		return table.TimestampNS
	}
	return table.Text
}
