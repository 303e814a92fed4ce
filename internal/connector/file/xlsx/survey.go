package xlsx

import (
	"bytes"
	"cmp"
	"fmt"

	"millrace/internal/batch"
	"millrace/internal/connector/file/cell"
	"millrace/internal/table"
)

// survey gathers what the cells of a column have in common. Text is surveyed apart
// from typed cells, which say nothing about how the sheet's author spells numbers and dates.
type survey struct {
	kinds        kind
	texts, typed *cell.Survey
	empty        bool
	// failure is the first error cell, at failedAt.
	failure  string
	failedAt cell.Place
}

func newSurvey(given cell.Style) *survey {
	return &survey{texts: cell.NewSurvey(given), typed: cell.NewSurvey(cell.Style{Mark: '.'})}
}

func isBlank(text []byte) bool {
	return len(text) == 0 || text[0] <= ' ' && len(bytes.TrimLeft(text, " \t")) == 0
}

func (s *survey) see(v value, p cell.Place) {
	switch {
	case v.kind == uncomputed:
		return
	case isBlank(v.text):
		s.empty = true
		return
	case v.kind&spelt == 0:
		s.typed.See(v.text, false, p)
	default:
		if s.texts.See(v.text, false, p); v.kind == failed && s.failure == "" {
			s.failure, s.failedAt = string(v.text), p
		}
	}
	s.kinds |= v.kind
}

func (s *survey) merge(o *survey) {
	s.kinds, s.empty = s.kinds|o.kinds, s.empty || o.empty
	s.texts.Merge(o.texts)
	s.typed.Merge(o.typed)
	if s.failure == "" {
		s.failure, s.failedAt = o.failure, o.failedAt
	}
}

// judge gives each column the narrowest type that holds all of its cells, and the style of its text.
func judge(surveys []*survey) []cell.Verdict {
	texts := make([]*cell.Survey, len(surveys))
	for i, s := range surveys {
		if texts[i] = s.texts; s.empty && s.kinds&^spelt == 0 {
			s.texts.Empty()
		}
	}
	verdicts := cell.Judge(texts, 0)
	for i, s := range surveys {
		switch v := &verdicts[i]; {
		case s.failure != "":
			v.Place = s.failedAt
			v.Notice = fmt.Sprintf("is text, because it has the error %s; if that means NULL, set the option null_text", batch.Excerpt(s.failure))
		case s.kinds&^spelt == 0 || v.Notice != "":
		case s.kinds&^clock == span:
			v.Type = table.Of(table.Interval)
		case s.kinds == number|text && v.Type.Kind.IsNumber() && v.Style.Mark == ',':
			v.Type = table.Of(table.Numeric)
		default:
			s.typed.Merge(s.texts)
			all := cell.Judge([]*cell.Survey{s.typed}, 0)[0]
			v.Type, v.Notice, v.Place = all.Type, all.Notice, all.Place
			v.Style.Date = cmp.Or(v.Style.Date, all.Style.Date)
		}
	}
	return verdicts
}
