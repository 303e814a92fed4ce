package template

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// This file has the methods of String and StringBuilder.

var stringMethods map[string]method

// this gives the text that a method is called on. A builder's is copied, since it may change later.
func (c invocation) this() str {
	if o, ok := c.self.(*object); ok {
		return c.join(c.n, o.text)
	}
	return c.self.(str)
}

// peek is this for a method that keeps no part of the text.
func (c invocation) peek() str {
	if o, ok := c.self.(*object); ok {
		return o.text
	}
	return c.self.(str)
}

// search finds t in s, from a place and in a direction.
func (c invocation) search(s, t str, from, direction int) int {
	for i := from; i >= 0 && i+len(t) <= len(s); i += direction {
		if c.spend(c.n, 1); len(t) > 0 && s[i].unit != t[0].unit {
			continue
		}
		if c.spend(c.n, len(t)); s.hasAt(t, i) {
			return i
		}
	}
	return -1
}

func (c invocation) indexOf(direction int) any {
	if code, ok := c.args[0].(int32); ok {
		c.args[0] = char{unit: uint16(code)}
	}
	s, t := c.peek(), c.str(0)
	from := map[int]int{1: 0, -1: len(s)}[direction]
	if len(c.args) > 1 {
		from = int(min(c.integer(c.n, c.args[1]), int64(len(s))))
	}
	if direction < 0 {
		return int32(c.search(s, t, min(from, len(s)-len(t)), -1))
	}
	return int32(c.search(s, t, max(from, 0), 1))
}

func trimmed(s str, blank func(rune) bool) str {
	for len(s) > 0 && blank(rune(s[0].unit)) {
		s = s[1:]
	}
	for len(s) > 0 && blank(rune(s[len(s)-1].unit)) {
		s = s[:len(s)-1]
	}
	return s
}

func ofStrings() map[string]method {
	recase := func(caser func(language.Tag, ...cases.Option) cases.Caser) method {
		return method{0, 0, func(c invocation) any { return c.join(c.n, c.peek().mapped(caser(language.Und).String)) }}
	}
	return map[string]method{
		"length":      {0, 0, func(c invocation) any { return int32(len(c.peek())) }},
		"isEmpty":     {0, 0, func(c invocation) any { return len(c.peek()) == 0 }},
		"isBlank":     {0, 0, func(c invocation) any { return len(trimmed(c.peek(), unicode.IsSpace)) == 0 }},
		"charAt":      {1, 1, func(c invocation) any { return c.peek()[c.at(0, len(c.peek())-1)] }},
		"indexOf":     {1, 2, func(c invocation) any { return c.indexOf(1) }},
		"lastIndexOf": {1, 2, func(c invocation) any { return c.indexOf(-1) }},
		"contains":    {1, 1, func(c invocation) any { return c.search(c.peek(), c.str(0), 0, 1) >= 0 }},
		"endsWith":    {1, 1, func(c invocation) any { return c.peek().hasAt(c.str(0), len(c.peek())-len(c.str(0))) }},
		"startsWith": {1, 2, func(c invocation) any {
			return c.peek().hasAt(c.str(0), int(c.integer(c.n, append(c.args, int32(0))[1])))
		}},
		"toUpperCase": recase(cases.Upper),
		"toLowerCase": recase(cases.Lower),
		"trim":        {0, 0, func(c invocation) any { return trimmed(c.this(), func(r rune) bool { return r <= ' ' }) }},
		"strip":       {0, 0, func(c invocation) any { return trimmed(c.this(), unicode.IsSpace) }},
		"concat":      {1, 1, func(c invocation) any { return c.join(c.n, c.peek(), c.str(0)) }},
		"equalsIgnoreCase": {1, 1, func(c invocation) any {
			c.spend(c.n, len(c.peek()))
			return c.args[0] != nil && strings.EqualFold(c.peek().String(), c.str(0).String())
		}},
		"compareTo": {1, 1, func(c invocation) any {
			s, t := c.peek(), c.str(0)
			c.spend(c.n, len(s))
			for i := range min(len(s), len(t)) {
				if s[i].unit != t[i].unit {
					return int32(s[i].unit) - int32(t[i].unit)
				}
			}
			return int32(len(s) - len(t))
		}},
		"substring": {1, 2, func(c invocation) any {
			s := c.this()
			if len(c.args) == 2 {
				s = s[:c.at(1, len(s))]
			}
			return s[c.at(0, len(s)):]
		}},
		"repeat": {1, 1, func(c invocation) any {
			times := c.at(0, 1<<31)
			c.spend(c.n, len(c.peek())*times)
			return slices.Repeat(c.peek(), times)
		}},
		"toCharArray": {0, 0, func(c invocation) any {
			c.spend(c.n, len(c.peek()))
			var items []any
			for _, unit := range c.peek() {
				items = append(items, unit)
			}
			return c.list(arrayKind, items)
		}},
		"replace":      {2, 2, replaceText},
		"replaceAll":   {2, 2, func(c invocation) any { return replaceMatches(c, -1) }},
		"replaceFirst": {2, 2, func(c invocation) any { return replaceMatches(c, 1) }},
		"matches":      {1, 1, func(c invocation) any { return len(c.matches(`^(?:`+c.str(0).String()+`)$`, 1)) > 0 }},
		"split":        {1, 2, split},
	}
}

func replaceText(c invocation) any {
	s, old := c.peek(), c.str(0)
	var parts []str
	done := 0
	for at := c.search(s, old, 0, 1); at >= 0; at = c.search(s, old, at+max(len(old), 1), 1) {
		parts, done = append(parts, s[done:at], inPlaceOf(c.str(1), s[at:at+len(old)])), at+len(old)
	}
	return c.join(c.n, append(parts, s[done:])...)
}

// inPlaceOf makes what replaces a part of some data a part of that data, so that the value is still checked and escaped whole.
func inPlaceOf(text, replaced str) str {
	if !replaced.holdsData() {
		return text
	}
	return marked(text.String(), data)
}

// matches finds a regular expression, and gives the indexes of each match and its groups.
func (c invocation) matches(pattern string, most int) [][]int {
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		c.fail("%w; look-around and back-references are not supported", err)
	}
	s := c.peek()
	c.spend(c.n, len(s))
	c.work += (len(s) + 100) * (len(pattern) + 8)
	c.spend(c.n, 0)
	found, indexes := compiled.FindAllStringSubmatchIndex(s.String(), most), s.indexes()
	for _, match := range found {
		for i, offset := range match {
			if offset >= 0 {
				match[i] = indexes[offset]
			}
		}
	}
	return found
}

func replaceMatches(c invocation, most int) any {
	s, with := c.peek(), c.str(1)
	var parts []str
	done := 0
	for _, match := range c.matches(c.str(0).String(), most) {
		parts, done = append(parts, s[done:match[0]]), match[1]
		for i := 0; i < len(with); i++ {
			c.step(c.n)
			if with[i].unit == '$' && i+1 < len(with) && with[i+1].unit < 128 && isDigit(byte(with[i+1].unit)) {
				i++
				if group := 2 * int(with[i].unit-'0'); group >= len(match) {
					c.fail("the pattern has no group %d", group/2)
				} else if match[group] >= 0 {
					parts = append(parts, s[match[group]:match[group+1]])
				}
				continue
			}
			if with[i].unit == '\\' && i+1 < len(with) {
				i++
			}
			parts = append(parts, inPlaceOf(with[i:i+1], s[match[0]:match[1]]))
		}
	}
	return c.join(c.n, append(parts, s[done:])...)
}

func split(c invocation) any {
	s, limit := c.this(), c.integer(c.n, append(c.args, int32(0))[1])
	var items []any
	done := 0
	for _, match := range c.matches(c.str(0).String(), -1) {
		if match[1] > 0 && (limit <= 0 || int64(len(items)) < limit-1) {
			items, done = append(items, s[done:match[0]]), match[1]
		}
	}
	items = append(items, s[done:])
	for limit == 0 && len(s) > 0 && len(items) > 0 && len(items[len(items)-1].(str)) == 0 {
		items = items[:len(items)-1]
	}
	return c.list(arrayKind, items)
}

func joinStrings(c invocation) any {
	var parts []str
	for i, item := range spread(c.args[1:]) {
		if i > 0 {
			parts = append(parts, c.str(0))
		}
		parts = append(parts, c.text(c.n, item))
	}
	return c.join(c.n, parts...)
}

func formatString(c invocation) any {
	c.self = c.str(0)
	s, args := c.peek(), c.args[1:]
	var parts []str
	done := 0
	for _, match := range c.matches(`%([-0]?)(\d{0,6})(.?)`, -1) {
		group := func(i int) string { return s[match[2*i]:match[2*i+1]].String() }
		var text str
		switch verb := group(3); {
		case verb == "%" || verb == "n":
			text = marked(strings.ReplaceAll(verb, "n", "\n"), literal)
		case verb == "" || !strings.Contains("sdbc", verb) || len(args) == 0:
			c.fail("format takes %%s, %%d, %%b and %%c, each with an argument")
		default:
			text, args = c.text(c.n, args[0]), args[1:]
		}
		width, _ := strconv.Atoi(group(2))
		c.spend(c.n, width)
		padding := marked(strings.Repeat(map[bool]string{true: "0", false: " "}[group(1) == "0"], max(0, width-len(text))), literal)
		split := 0
		if group(1) == "-" {
			split = len(text)
		} else if group(1) == "0" && text.hasAt(marked("-", literal), 0) {
			split = 1
		}
		parts, done = append(parts, s[done:match[0]], text[:split], padding, text[split:]), match[1]
	}
	return c.join(c.n, append(parts, s[done:])...)
}

func ofBuilders() map[string]method {
	splice := func(c invocation, from, to int, text str) any {
		o := c.object()
		if len(o.text)+len(text) > maxLength {
			c.spend(c.n, len(o.text)+len(text))
		}
		c.spend(c.n, len(text)+len(o.text)-to)
		o.text = slices.Replace(o.text, from, to, text...)
		return o
	}
	return map[string]method{
		"append": {1, 1, func(c invocation) any { return splice(c, len(c.peek()), len(c.peek()), c.text(c.n, c.args[0])) }},
		"insert": {2, 2, func(c invocation) any {
			return splice(c, c.at(0, len(c.peek())), c.at(0, len(c.peek())), c.text(c.n, c.args[1]))
		}},
		"delete": {2, 2, func(c invocation) any {
			end := min(c.at(1, 1<<31), len(c.peek()))
			return splice(c, c.at(0, end), end, nil)
		}},
		"deleteCharAt": {1, 1, func(c invocation) any { i := c.at(0, len(c.peek())-1); return splice(c, i, i+1, nil) }},
		"setLength":    {1, 1, func(c invocation) any { return splice(c, c.at(0, len(c.peek())), len(c.peek()), nil) }},
		"reverse": {0, 0, func(c invocation) any {
			c.spend(c.n, len(c.peek()))
			slices.Reverse(c.peek())
			return c.self
		}},
	}
}
