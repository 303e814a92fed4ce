package template

import (
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
	"strings"
)

// This file has the methods that take a regular expression.

// pattern is a regular expression in the three forms that searches need.
type pattern struct {
	first, whole expression
	// later begins one character early, so that ^ and \b see what stands before a search in mid-string.
	later expression
}

// expression has the whole match as its first group.
type expression struct {
	*regexp.Regexp
	// work is that of reading one character.
	work int
}

func (c invocation) pattern(text string) *pattern {
	if p := c.patterns[text]; p != nil {
		return p
	}
	const compileWork, kept = 512, 256
	c.spend(c.n, compileWork*(len(text)+8))
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil {
		c.fail("%w; look-around and back-references are not supported", err)
	}
	// A class such as \pL has hundreds of ranges.
	size := instructions(parsed)
	c.spend(c.n, compileWork*(size+64*strings.Count(strings.ToLower(text), `\p`)))
	within := func(before, after string) expression {
		compiled, err := regexp.Compile(before + "(" + text + ")" + after)
		if err != nil {
			c.fail("%w", err)
		}
		return expression{compiled, 8 + size*(2+parsed.MaxCap()/8)}
	}
	if len(c.patterns) == kept {
		clear(c.patterns)
	}
	c.patterns[text] = &pattern{first: within("", ""), whole: within(`\A`, `\z`), later: within(`(?s:.)`, "")}
	return c.patterns[text]
}

// instructions estimates the size of a compiled expression.
func instructions(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	return size * max(1, re.Min, re.Max)
}

// metered hands a string to an expression, and counts what is read: a search may read far past its match.
type metered struct {
	invocation
	rest str
	cost int
}

// ReadRune gives sizes in UTF-16 units, so matches are indexes into the string.
func (r *metered) ReadRune() (rune, int, error) {
	if len(r.rest) == 0 {
		return 0, 0, io.EOF
	}
	r.spend(r.n, r.cost)
	next, size := r.rest.runeAt(0)
	r.rest = r.rest[size:]
	return next, size, nil
}

// match gives the bounds of the first match in s[from:] and of its groups, or nil.
func (c invocation) match(e expression, s str, from int) []int {
	c.spend(c.n, 4*e.work)
	match := e.FindReaderSubmatchIndex(&metered{c, s[from:], e.work})
	if match == nil {
		return nil
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match[2:]
}

// matches yields each match as Java finds them: an empty one may follow another.
func (c invocation) matches(text string) iter.Seq[[]int] {
	p, s := c.pattern(text), c.peek()
	return func(yield func([]int) bool) {
		for match := c.match(p.first, s, 0); match != nil && yield(match); {
			from := match[1] - 1
			if match[0] == match[1] {
				from++
			}
			match = c.match(p.later, s, from)
		}
	}
}

func replaceMatches(c invocation, all bool) any {
	s, with := c.peek(), c.str(1)
	out, done := str{}, 0
	for match := range c.matches(c.str(0).String()) {
		out, done = c.grown(c.n, out, s[done:match[0]]), match[1]
		for i := 0; i < len(with); i++ {
			// In data, $ and \ are just characters.
			special := i+1 < len(with) && !with[i].from.isData()
			if special && with[i].unit == '$' && '0' <= with[i+1].unit && with[i+1].unit <= '9' {
				i++
				if group := 2 * int(with[i].unit-'0'); group >= len(match) {
					c.fail("the pattern has no group %d", group/2)
				} else {
					out = c.grown(c.n, out, s[max(match[group], 0):max(match[group+1], 0)])
				}
				continue
			}
			if special && with[i].unit == '\\' {
				i++
			}
			c.spend(c.n, match[1]-match[0])
			out = c.replacing(out, with[i:i+1], match[0], match[1])
		}
		if !all {
			break
		}
	}
	return c.grown(c.n, out, s[done:])
}

func split(c invocation) any {
	s, limit := c.keep(c.peek()), c.integer(c.n, append(c.args, int32(0))[1])
	var items []any
	done := 0
	for match := range c.matches(c.str(0).String()) {
		if limit > 0 && int64(len(items)) >= limit-1 {
			break
		} else if match[1] > 0 {
			items, done = append(items, s[done:match[0]]), match[1]
		}
	}
	items = append(items, s[done:])
	for limit == 0 && len(s) > 0 && len(items) > 0 && len(items[len(items)-1].(str)) == 0 {
		items = items[:len(items)-1]
	}
	return c.list(arrayKind, items)
}
