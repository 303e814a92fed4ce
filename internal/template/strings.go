package template

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// This file has the methods of String and StringBuilder.

var stringMethods map[string]method

// keep gives a part of the text that a method is called on. A builder's is copied, since it may change later.
func (c invocation) keep(part str) str {
	if _, ok := c.self.(*object); ok {
		return c.join(c.n, part)
	}
	return part
}

// peek gives the text that a method is called on.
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

func (c invocation) trimmed(blank func(rune) bool) str {
	s := c.peek()
	for len(s) > 0 && blank(rune(s[0].unit)) {
		s = s[1:]
	}
	for len(s) > 0 && blank(rune(s[len(s)-1].unit)) {
		s = s[:len(s)-1]
	}
	c.spend(c.n, len(c.peek())-len(s))
	return c.keep(s)
}

func ofStrings() map[string]method {
	recase := func(caser func(language.Tag, ...cases.Option) cases.Caser) method {
		return method{0, 0, func(c invocation) any {
			c.spend(c.n, 32+4*len(c.peek()))
			text := c.peek().mapped(caser(language.Und).String)
			c.checkLength(c.n, len(text))
			return text
		}}
	}
	return map[string]method{
		"length":      {0, 0, func(c invocation) any { return int32(len(c.peek())) }},
		"isEmpty":     {0, 0, func(c invocation) any { return len(c.peek()) == 0 }},
		"isBlank":     {0, 0, func(c invocation) any { return len(c.trimmed(unicode.IsSpace)) == 0 }},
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
		"trim":        {0, 0, func(c invocation) any { return c.trimmed(func(r rune) bool { return r <= ' ' }) }},
		"strip":       {0, 0, func(c invocation) any { return c.trimmed(unicode.IsSpace) }},
		"concat":      {1, 1, func(c invocation) any { return c.concat(c.n, c.keep(c.peek()), c.str(0)) }},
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
			s := c.peek()
			if len(c.args) == 2 {
				s = s[:c.at(1, len(s))]
			}
			return c.keep(s[c.at(0, len(s)):])
		}},
		"repeat": {1, 1, func(c invocation) any {
			times := c.at(0, 1<<31)
			c.checkLength(c.n, len(c.peek())*times)
			c.spend(c.n, len(c.peek())*times)
			return slices.Repeat(c.peek(), times)
		}},
		"toCharArray": {0, 0, func(c invocation) any {
			c.checkItems(c.n, len(c.peek()))
			var items []any
			for _, unit := range c.peek() {
				items = append(items, unit)
			}
			return c.newObject(c.n, &object{kind: arrayKind, element: "char", items: items})
		}},
		"replace":      {2, 2, replaceText},
		"replaceAll":   {2, 2, func(c invocation) any { return replaceMatches(c, true) }},
		"replaceFirst": {2, 2, func(c invocation) any { return replaceMatches(c, false) }},
		"matches":      {1, 1, func(c invocation) any { return c.match(c.pattern(c.str(0).String()).whole, c.peek(), 0) != nil }},
		"split":        {1, 2, split},
	}
}

func replaceText(c invocation) any {
	s, old, with := c.peek(), c.str(0), c.str(1)
	out, done := str{}, 0
	for at := c.search(s, old, 0, 1); at >= 0; at = c.search(s, old, at+max(len(old), 1), 1) {
		out, done = c.replacing(c.grown(c.n, out, s[done:at]), with, at, at+len(old)), at+len(old)
	}
	return c.grown(c.n, out, s[done:])
}

// replacing adds text that stands for a part of the string. What replaces data, or comes between two of its
// characters, becomes a part of that data, so that the value is still checked and escaped whole.
func (c invocation) replacing(out, text str, from, to int) str {
	s := c.peek()
	out = c.grown(c.n, out, text)
	if s[from:to].holdsData() || from > 0 && to < len(s) && s[from-1].from.isData() && s[to].from.isData() {
		for i := len(out) - len(text); i < len(out); i++ {
			out[i].from = data
		}
	}
	return out
}

// tokens gives the stretches of s that hold no delimiter.
func (c invocation) tokens(s, delimiters str) (items []any) {
	c.spend(c.n, len(s)*(1+len(delimiters)))
	for start, i := 0, 0; i <= len(s); i++ {
		if i < len(s) && !slices.ContainsFunc(delimiters, func(d char) bool { return d.unit == s[i].unit }) {
			continue
		}
		if c.checkItems(c.n, len(items)); i > start {
			items = append(items, s[start:i])
		}
		start = i + 1
	}
	return items
}

func joinStrings(c invocation) any {
	out := str{}
	for i, item := range spread(c.args[1:]) {
		if i > 0 {
			out = c.grown(c.n, out, c.str(0))
		}
		out = c.grown(c.n, out, c.text(c.n, item))
	}
	return out
}

func formatString(c invocation) any {
	c.self = c.str(0)
	s, args := c.peek(), c.args[1:]
	var parts []str
	done := 0
	for match := range c.matches(`%([-0]?)(\d{0,6})(.?)`) {
		group := func(i int) string { return s[match[2*i]:match[2*i+1]].String() }
		var text str
		switch verb := group(3); {
		case verb == "%" || verb == "n":
			text = marked(strings.ReplaceAll(verb, "n", "\n"), literal)
		case verb == "" || !strings.Contains("sdbc", verb) || len(args) == 0:
			c.fail("format takes %%s, %%d, %%b and %%c, each with an argument")
		case verb == "b":
			text, args = simpleText(args[0] != nil && args[0] != false), args[1:]
		case verb == "c":
			text, args = simpleText(c.cast(c.n, "char", args[0])), args[1:]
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
		c.checkLength(c.n, len(o.text)+len(text))
		c.spend(c.n, len(text)+len(o.text)-to)
		o.text = slices.Replace(o.text, from, to, text...)
		return o
	}
	return map[string]method{
		"append": {1, 1, func(c invocation) any { return splice(c, len(c.peek()), len(c.peek()), c.spelt(c.n, c.args[0])) }},
		"insert": {2, 2, func(c invocation) any {
			return splice(c, c.at(0, len(c.peek())), c.at(0, len(c.peek())), c.text(c.n, c.args[1]))
		}},
		"delete": {2, 2, func(c invocation) any {
			end := min(c.at(1, 1<<31), len(c.peek()))
			return splice(c, c.at(0, end), end, nil)
		}},
		"replace": {3, 3, func(c invocation) any {
			end := min(c.at(1, 1<<31), len(c.peek()))
			return splice(c, c.at(0, end), end, c.text(c.n, c.args[2]))
		}},
		"setCharAt": {2, 2, func(c invocation) any {
			i := c.at(0, len(c.peek())-1)
			return splice(c, i, i+1, c.text(c.n, c.args[1]))
		}},
		"deleteCharAt": {1, 1, func(c invocation) any { i := c.at(0, len(c.peek())-1); return splice(c, i, i+1, nil) }},
		"setLength":    {1, 1, func(c invocation) any { return splice(c, c.at(0, len(c.peek())), len(c.peek()), nil) }},
		"reverse": {0, 0, func(c invocation) any {
			c.spend(c.n, len(c.peek()))
			s := c.peek()
			for i := 0; i < len(s); i++ {
				if _, size := s.runeAt(i); size == 2 { // the halves of a character keep their order
					s[i], s[i+1], i = s[i+1], s[i], i+1
				}
			}
			slices.Reverse(s)
			return c.self
		}},
	}
}
