package structure

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

func (c *Copy) hasSequences() bool {
	return c.ddl.Counters == dialect.Identities || c.ddl.Counters == dialect.SequencesOnly
}

// freeSequences lists those that a copy of all tables brings, whether or not a table uses them.
func (c *Copy) freeSequences() []*table.Sequence {
	return slices.DeleteFunc(slices.Clone(c.source.Sequences), func(s *table.Sequence) bool {
		return !c.Whole || c.From.Schema != "" && s.Name.Schema != c.From.Schema
	})
}

// counter gives the clause that has a new table's column number its rows.
func (c *Copy) counter(t *Table, m *creation, column table.Column, s *table.Sequence) string {
	kind, name := c.d.Stored(column.Type).Kind, column.Name
	next := func(sequence table.Name) string { return " default nextval(" + c.d.Literal(c.d.Table(sequence)) + ")" }
	reason := c.d.Product + " numbers rows upwards only, in an integer column that is the primary key"
	switch way := c.ddl.Counters; {
	case c.hasSequences() && !s.Owned:
		return next(c.objects.sequence(s, c.Place(s.Name)))
	case way == dialect.SequencesOnly && !s.Implicit:
		return next(c.objects.sequence(s, table.Name{Schema: t.to.Schema, Name: made(t, []string{name}, "seq")}))
	case way == dialect.Identities && s.Identity != "" && kind.IsInteger():
		return fmt.Sprintf(" generated %s as identity (sequence name %s%s)", strings.ToLower(s.Identity), c.d.Table(c.names.sequence(t, name, s)), c.sequenceOptions(s, false))
	case way == dialect.Identities:
		sequence := c.names.sequence(t, name, s)
		m.before = append(m.before, "create sequence "+c.d.Table(sequence)+c.sequenceOptions(s, true))
		m.after = append(m.after, fmt.Sprintf("alter sequence %s owned by %s.%s", c.d.Table(sequence), compile.NewTable, c.d.Quote(name)))
		return next(sequence)
	case s.Implicit && way != dialect.AutoIncrement:
		return ""
	case s.Increment < 0 || len(t.Job.Key) == 0 || t.Job.Key[0] != name || !kind.IsInteger():
	case way == dialect.AutoIncrement:
		c.objects.first(s)
		return " auto_increment"
	case len(t.Job.Key) == 1:
		c.objects.first(s)
		m.keyed = true
		return " primary key autoincrement"
	}
	if !s.Implicit {
		t.leave("numbering of column "+name, reason)
	}
	return ""
}

var start = regexp.MustCompile(`START \S+( CACHE \d+)?`)

func (c *Copy) sequenceOptions(s *table.Sequence, typed bool) string {
	options := s.Options
	if c.ddl.Counters == dialect.SequencesOnly {
		// Such a sequence is slow to move, so it starts where the source's is.
		first := ""
		if s.Last != nil {
			first = "START " + new(big.Int).Add(s.Last, big.NewInt(s.Increment)).String()
		}
		if options = start.ReplaceAllString(options, first); s.Options == "" {
			options = first
		}
	} else if typed && s.Type != "" {
		options = "AS " + s.Type + " " + options
	}
	return strings.TrimRight(" "+options, " ")
}

// advance gives the statement that moves the target's counter past the source's, if any, and past the values in a column, if any.
func (c *Copy) advance(t *Table, what string, ours, theirs *table.Sequence, column string) (all []compile.Statement) {
	var passed []string
	next, step := new(big.Int), big.NewInt(ours.Increment)
	if theirs != nil && theirs.Last == nil {
		all = append(all, t.omission(what, "the user may not read sequence "+theirs.Name.String()))
	} else if theirs != nil && theirs.Increment < 0 == (ours.Increment < 0) {
		next.Add(theirs.Last, big.NewInt(theirs.Increment))
		if last := new(big.Int).Sub(next, step); ours.Last == nil || last.Cmp(ours.Last) == step.Sign() {
			passed = append(passed, last.String())
		}
	}
	furthest, extreme := "greatest", "max"
	if ours.Increment < 0 {
		furthest, extreme = "least", "min"
	}
	// Other counters follow the rows by themselves.
	if column != "" && c.hasSequences() && !ours.Cycles {
		passed = append(passed, fmt.Sprintf("(select %s(%s) from %s)", extreme, c.d.Quote(column), c.d.Table(t.to)))
	}
	if len(passed) == 0 || ours.Implicit {
		return all
	}
	if len(passed) > 1 {
		passed[0] = furthest + "(" + strings.Join(passed, ", ") + ")"
	}
	words := strings.NewReplacer("{sequence}", c.d.Table(ours.Name), "{sequence name}", c.d.Literal(c.d.Table(ours.Name)),
		"{table}", c.d.Table(t.to), "{table name}", c.d.Literal(t.to.Name), "{step}", "("+step.String()+")", "{now}", "("+ours.Last.String()+")",
		"{passed}", "("+passed[0]+")", "{next}", next.String())
	return append(all, t.optional(what, words.Replace(c.ddl.Advance)))
}

// positions moves the target's counters forward, to where the source's are now that the rows have been read.
func (c *Copy) positions(source, target *table.Catalog) (all []compile.Statement) {
	for _, t := range c.Tables {
		existing := target.Tables[t.to]
		if existing == nil {
			continue
		}
		names := table.Names(t.columns)
		for _, rule := range existing.Rules {
			i := table.Match(names, rule.Column)
			if rule.Counter == nil || i < 0 {
				continue
			}
			var theirs *table.Sequence
			if has := source.Tables[t.From]; has != nil {
				theirs = has.Rule(names[i]).Counter
			}
			column := ""
			if t.columns[i].Type.Kind.IsExact() {
				column = rule.Column
			}
			all = append(all, c.advance(t, "position of column "+rule.Column, rule.Counter, theirs, column)...)
		}
	}
	ours := map[table.Name]*table.Sequence{}
	for _, s := range target.Sequences {
		ours[s.Name] = s
	}
	// One that a column has just moved is left alone, since some databases move a sequence by a count of steps.
	for _, t := range target.Tables {
		for _, rule := range t.Rules {
			if rule.Counter != nil && c.ddl.Counters == dialect.SequencesOnly {
				delete(ours, rule.Counter.Name)
			}
		}
	}
	for _, s := range source.Sequences {
		if name := c.Place(s.Name); ours[name] != nil && (c.objects.made[name] || c.mentions(s)) {
			all = append(all, c.advance(&Table{Job: &compile.Job{}}, "position of sequence "+s.Name.String(), ours[name], s, "")...)
		}
	}
	return all
}

// mentions reports whether a default of a copied table may draw on a sequence.
func (c *Copy) mentions(s *table.Sequence) bool {
	return slices.ContainsFunc(c.Tables, func(t *Table) bool {
		return slices.ContainsFunc(t.has.Rules, func(r table.Rule) bool {
			return strings.Contains(r.Default, "nextval(") && strings.Contains(r.Default, s.Name.Name)
		})
	})
}
