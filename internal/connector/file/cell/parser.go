package cell

import (
	"errors"

	"millrace/internal/batch"
	"millrace/internal/table"
)

var (
	errMark  = errors.New("could have a decimal point or a decimal comma; set the option decimal")
	errOrder = errors.New("could be day-first or month-first; set the option date_format, such as DD/MM/YYYY")
)

// Parser gives a parser, for one goroutine, of cells as people spell them. It calls surveyed
// only for a value whose meaning the given style leaves open, so a clean file needs no survey.
func Parser(t table.Type, given Style, surveyed func() Style) batch.Parser {
	p := &parser{parse: batch.Parse(t), style: given, surveyed: surveyed}
	switch k := t.Kind; {
	case IsText(t):
		return p.parse
	case k.IsNumber():
		return p.quickNumber(t)
	case k.IsMoment():
		return p.quickMoment(t)
	case k == table.Time:
		return func(v *batch.Vector, text []byte) error {
			p.room = plainClock(p.room[:0], trim(text))
			return p.parse(v, p.room)
		}
	}
	return func(v *batch.Vector, text []byte) error { return p.parse(v, trim(text)) }
}

// IsText reports whether blanks and the empty string are values of a type. For others they are NULL.
func IsText(t table.Type) bool {
	return t.Kind == table.Text || t.Kind == table.Bytes || t.Kind == table.Other
}

type parser struct {
	parse    batch.Parser
	style    Style
	surveyed func() Style
	room     []byte
}

func (p *parser) number(v *batch.Vector, text []byte) error {
	text = trim(text)
	if p.style.Mark == '.' || p.style.Mark == 0 && !twoWays(text) {
		err := p.parse(v, text)
		if err == nil {
			return nil
		}
	}
	mark := p.style.Mark
	if mark == 0 {
		var point, comma shape
		var asPoint, asComma bool
		p.room, point, asPoint = plainNumber(p.room[:0], text, '.')
		p.room, comma, asComma = plainNumber(p.room[:0], text, ',')
		if mark = '.'; asPoint && point.grouped || asComma && (!asPoint || point != comma) {
			if p.style.Mark = p.surveyed().Mark; p.style.Mark == 0 {
				return errMark
			}
			mark = p.style.Mark
		}
	}
	var ok bool
	if p.room, _, ok = plainNumber(p.room[:0], text, mark); ok {
		return p.parse(v, p.room)
	}
	for _, c := range text {
		if c == '.' && mark == ',' {
			return errors.New("is not a number with a decimal comma")
		}
	}
	return p.parse(v, text)
}

func (p *parser) moment(v *batch.Vector, text []byte) error {
	text = trim(text)
	err := p.parse(v, text)
	if err == nil {
		return nil
	}
	d, ok := splitDate(text, p.style.Date)
	if !ok {
		return err
	}
	o := d.settled()
	if o == 0 {
		if p.style.Date.order == 0 {
			p.style.Date = p.surveyed().Date
		}
		if o = p.style.Date.order; o == 0 {
			return errOrder
		}
	}
	if p.room, ok = d.iso(p.room[:0], o, p.style.Date.shortYear); !ok {
		return err
	}
	return p.parse(v, p.room)
}
