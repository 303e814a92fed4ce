package transform

import (
	"slices"
	"strings"
)

// condition is a fact about a row. Its SQL may be NULL only where a script would not come to test it.
type condition struct {
	// An atom has a key, which its negation shares. Its sql is empty when SQL cannot say it.
	key           any
	negative      bool
	sql, opposite string
	// Anything else holds if all of its parts do or, with some, if any does.
	some  bool
	parts []*condition
	size  int
}

var (
	always = &condition{sql: "true"}
	never  = &condition{sql: "false", some: true}
)

const largestCondition = 8000 // bytes of SQL

// atom is a condition and its negation. Their order is no part of its key.
func atom(sql, opposite string) *condition {
	return &condition{key: min(sql, opposite), negative: sql > opposite, sql: sql, opposite: opposite, size: len(sql)}
}

// unsaid is a condition that SQL cannot say.
func unsaid() *condition { return &condition{key: new(int), size: 20} }

func certainly(holds bool) *condition {
	if holds {
		return always
	}
	return never
}

func and(parts ...*condition) *condition { return join(false, parts) }
func or(parts ...*condition) *condition  { return join(true, parts) }

func join(some bool, parts []*condition) *condition {
	c := &condition{some: some}
	for _, part := range parts {
		inner := []*condition{part}
		if part == certainly(some) {
			return part
		} else if part.key == nil && part.some == some {
			inner = part.parts
		}
		for _, p := range inner {
			if !slices.ContainsFunc(c.parts, p.same) {
				c.parts, c.size = append(c.parts, p), c.size+p.size
			}
		}
	}
	switch {
	case len(c.parts) == 0:
		return certainly(!some)
	case len(c.parts) == 1:
		return c.parts[0]
	case c.size > largestCondition:
		return unsaid()
	}
	return c
}

func (c *condition) same(d *condition) bool {
	return c.key == d.key && c.negative == d.negative && c.some == d.some && slices.EqualFunc(c.parts, d.parts, (*condition).same)
}

// remake gives c with its atoms changed and, if flip is set, AND and OR exchanged.
func (c *condition) remake(flip bool, change func(*condition) *condition) *condition {
	if c.key != nil {
		return change(c)
	}
	parts := make([]*condition, len(c.parts))
	for i, part := range c.parts {
		parts[i] = part.remake(flip, change)
	}
	return join(c.some != flip, parts)
}

func not(c *condition) *condition {
	return c.remake(true, func(a *condition) *condition {
		return &condition{key: a.key, negative: !a.negative, sql: a.opposite, opposite: a.sql, size: a.size}
	})
}

func choose(c, a, b *condition) *condition {
	switch {
	case a.same(b):
		return a
	case a == always:
		return or(c, b)
	case b == always:
		return or(not(c), a)
	}
	return or(and(c, a), and(not(c), b))
}

// widened gives a condition that SQL can say, and that holds wherever c does.
func (c *condition) widened() *condition {
	return c.remake(false, func(a *condition) *condition {
		if a.sql == "" {
			return always
		}
		return a
	})
}

// possible reports whether c may hold. When the fuel runs out, it may.
func (c *condition) possible(fuel *int) bool {
	if *fuel--; c == never || c == always || *fuel < 0 {
		return c != never
	}
	first := c
	for first.key == nil {
		first = first.parts[max(0, slices.IndexFunc(first.parts, func(p *condition) bool { return p.key != nil }))]
	}
	return slices.ContainsFunc([]bool{first.negative, !first.negative}, func(negative bool) bool {
		return c.remake(false, func(a *condition) *condition {
			if a.key != first.key {
				return a
			}
			return certainly(a.negative == negative)
		}).possible(fuel)
	})
}

// text is c in SQL, or "" if SQL cannot say it.
func (c *condition) text() string {
	if len(c.parts) == 0 {
		return c.sql
	}
	parts := make([]string, len(c.parts))
	for i, part := range c.parts {
		if parts[i] = part.text(); parts[i] == "" {
			return ""
		}
	}
	if c.some {
		return "(" + strings.Join(parts, " or ") + ")"
	}
	return "(" + strings.Join(parts, " and ") + ")"
}
