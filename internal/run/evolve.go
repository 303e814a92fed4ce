package run

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// This file fits an existing target to a flow that has more columns, or wider values.

// Evolve implements module.Load.
func (m *mapping) Evolve() ([]string, error) {
	if m.to.DB == nil || m.evolved {
		return m.evolution, nil
	}
	existing, err := m.Existing()
	if existing == nil {
		return nil, err
	}
	d, next := m.to.DB.Dialect(), *existing
	next.Columns, m.evolved = slices.Clone(existing.Columns), true
	names := table.Names(existing.Columns)
	// Rows that are there already become first versions, and are not deleted.
	fill := map[string]string{plan.Deleted: "false", plan.IsCurrent: "true", plan.ValidFrom: d.Literal(module.Beginning)}
	var errs []error
	if m.job.Mode == "scd2" && len(existing.Key) > 0 && !slices.ContainsFunc(existing.Key, func(c string) bool { return table.Match(m.job.Key, c) < 0 }) {
		errs = append(errs, diag.Usagef(m.job.Target.Pos, "the primary key of %s lets it hold only one version of each key", m.job.Target).
			Hintf("drop that primary key, or load another table"))
	}
	for i, c := range append(plan.Plain(m.plan.Visible()), m.plan.Added...) {
		at, own := table.Match(names, c.Name), i >= len(m.plan.Visible())
		switch {
		case at >= 0 && m.widened[m.job.Target.String()+"."+names[at]]:
			wide := m.widening(names[at])
			m.evolution = append(m.evolution, d.Widen(d, next.Name, next.Columns[at], *wide)...)
			m.evolving = append(m.evolving, fmt.Sprintf("column %q of %s is widened from %s to %s", c.Name, m.job.Target, next.Columns[at].Type, wide))
			next.Columns[at].Type = *wide
		case at >= 0:
		case c.Name == m.job.SurrogateKey:
			errs = append(errs, diag.Usagef(m.job.Target.Pos, "%s has no column %q for the surrogate key", m.job.Target, c.Name).
				Hintf("add it to the table, and number the rows that are there").Suggest(c.Name, nearby(c.Name, names)))
		case m.job.SchemaChange == "fail" || slices.Contains(m.job.Key, c.Name) || existing.View:
			errs = append(errs, diag.Usagef(m.job.Target.Pos, "%s has no column %q", m.job.Target, c.Name).
				Hintf("add it to the table or leave it out of the flow; on_schema_change: evolve adds any but a key").Suggest(c.Name, nearby(c.Name, names)))
		default:
			c.NotNull = false
			m.evolution = append(m.evolution, d.AddColumn(next.Name, c, map[bool]string{true: fill[c.Name]}[own]))
			m.evolving = append(m.evolving, fmt.Sprintf("column %q is added to %s", c.Name, m.job.Target))
			c.Type = d.Stored(c.Type)
			next.Columns = append(next.Columns, c)
		}
	}
	m.existing = &next
	return m.evolution, errors.Join(errs...)
}

func nearby(name string, known []string) []string {
	return slices.DeleteFunc([]string{diag.Nearest(name, known)}, func(near string) bool { return near == "" })
}

// widening gives the type that would let a column of the target hold the flow's values too, or nil if it is not to be widened.
func (m *mapping) widening(name string) *table.Type {
	if !m.evolved || m.job.SchemaChange != "evolve" {
		return nil
	}
	outputs := m.placement.Plan.Visible()
	at, from := table.Match(table.Names(m.existing.Columns), name), table.Match(table.Names(plan.Plain(outputs)), name)
	if at < 0 || from < 0 {
		return nil
	}
	d, c := m.to.DB.Dialect(), m.existing.Columns[at]
	wide, ok := c.Type.Widened(outputs[from].Type)
	if !ok || d.Bends(c.Type) || d.Stored(wide).Portable() == c.Type.Portable() || len(d.Widen(d, m.existing.Name, c, wide)) == 0 {
		return nil
	}
	return &wide
}

// unfitColumn finds the column in the error that SQL raises for a value that does not fit.
var unfitColumn = regexp.MustCompile(`(?s)column ("(?:[^"\\]|\\.)*").* does not fit `)

// widens reports whether an error is about a value that a wider column would hold, and has the next try widen it.
// A column is changed only for a value that needs it, since a type that is merely declared wider is common.
func (m *mapping) widens(err error) bool {
	name := ""
	if misfit, ok := errors.AsType[*batch.Misfit](err); ok {
		name = misfit.Column
	} else if match := unfitColumn.FindStringSubmatch(err.Error()); match != nil {
		name, _ = strconv.Unquote(match[1])
	}
	if m != m.mapping || m.widening(name) == nil {
		return false
	}
	names := table.Names(m.existing.Columns)
	key := m.job.Target.String() + "." + names[table.Match(names, name)]
	if m.widened[key] {
		return false
	}
	m.widened[key] = true
	return true
}
