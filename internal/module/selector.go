package module

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/table"
)

// selector says whether a list takes a column.
type selector func(c listed) bool

func never(listed) bool { return false }

func is(role string) selector { return func(c listed) bool { return c.role == role } }

var selectors = map[string]selector{
	"INS":  func(c listed) bool { return c.output > 0 && !c.Generated },
	"UPD":  func(c listed) bool { return c.output > 0 && !c.Generated && !c.key },
	"UK":   func(c listed) bool { return c.key },
	"PK":   func(c listed) bool { return c.primary },
	"MAP":  func(c listed) bool { return c.output > 0 },
	"REW":  func(c listed) bool { return !c.Generated },
	"NULL": func(c listed) bool { return !c.NotNull },
	"CHR":  func(c listed) bool { return c.Type.Kind == table.Text },
	"NUM":  func(c listed) bool { return c.Type.Kind.IsNumber() },
	"DAT":  func(c listed) bool { return c.Type.Kind.IsMoment() },
	// Every expression is computed in the flow, none on the target.
	"TRG": never,

	"SCD_NK": is("SCD_NK"), "SCD_INS": is("SCD_INS"), "SCD_UPD": is("SCD_UPD"), "SCD_SK": is("SCD_SK"),
	"SCD_START": is("SCD_START"), "SCD_END": is("SCD_END"), "SCD_FLAG": is("SCD_FLAG"), "DELETED": is("DELETED"),
}

var selectorWord = regexp.MustCompile(`\w+|\S`)

// selectorParser reads: or := and {OR and}; and := not {AND not}; not := (NOT | !) not | ( or ) | NAME.
type selectorParser struct {
	text  string
	words []string
	err   error
}

func parseSelector(text string) (selector, error) {
	const longest = 2000
	if len(text) > longest {
		return nil, diag.Usagef(diag.Pos{}, "a selector may have at most %d characters", longest)
	}
	p := &selectorParser{text: text, words: selectorWord.FindAllString(strings.ToUpper(text), -1)}
	if len(p.words) == 0 {
		return func(listed) bool { return true }, nil
	}
	s := p.or()
	if len(p.words) > 0 {
		p.fail()
	}
	return s, p.err
}

func (p *selectorParser) fail() selector {
	if p.err == nil {
		p.err = diag.Usagef(diag.Pos{}, "cannot read the selector %q", p.text).Hintf("join names such as UK with and, or, not and parentheses")
	}
	return never
}

func (p *selectorParser) take(word string) bool {
	if len(p.words) == 0 || p.words[0] != word {
		return false
	}
	p.words = p.words[1:]
	return true
}

func (p *selectorParser) or() selector {
	left := p.and()
	if !p.take("OR") {
		return left
	}
	right := p.or()
	return func(c listed) bool { return left(c) || right(c) }
}

func (p *selectorParser) and() selector {
	left := p.not()
	if !p.take("AND") {
		return left
	}
	right := p.and()
	return func(c listed) bool { return left(c) && right(c) }
}

func (p *selectorParser) not() selector {
	switch {
	case p.take("NOT") || p.take("!"):
		inner := p.not()
		return func(c listed) bool { return !inner(c) }
	case p.take("("):
		if inner := p.or(); p.take(")") {
			return inner
		}
		return p.fail()
	case len(p.words) == 0:
		return p.fail()
	}
	name := p.words[0]
	p.words = p.words[1:]
	if s := selectors[name]; s != nil {
		return s
	}
	if p.err == nil {
		p.err = diag.Usagef(diag.Pos{}, "no selector %q", name).Suggest(name, slices.Sorted(maps.Keys(selectors)))
	}
	return never
}
