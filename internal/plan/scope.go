package plan

import (
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/expr"
)

// entry is a column under the name by which a step can reach it.
type entry struct {
	alias string
	Column
	// late marks a column that yields to any other of its name, as an alias does in a SELECT.
	late bool
}

func (e entry) qualified() string {
	if e.alias == "" {
		return e.Name
	}
	return e.alias + "." + e.Name
}

// scope is the columns that a step can name. Hidden ones are left out of the result unless they are selected.
type scope struct {
	entries []entry
	// where says whose columns they are, for messages.
	where string
}

// Resolve implements expr.Scope.
func (s scope) Resolve(path []string, pos diag.Pos) (*expr.Expr, int, error) {
	i, parts, err := s.find(path, pos)
	if err != nil {
		return nil, 0, err
	}
	return s.entries[i].Use(), parts, nil
}

func (s scope) find(path []string, pos diag.Pos) (index, parts int, err error) {
	alias, name := "", path[0]
	if len(path) > 1 && s.hasAlias(path[0]) {
		alias, name = path[0], path[1]
		parts++
	}
	found := s.named(alias, name)
	if early := slices.DeleteFunc(slices.Clone(found), func(i int) bool { return s.entries[i].late || s.entries[i].Hidden }); len(early) > 0 {
		found = early
	}
	var names, aliases []string
	for i, e := range s.entries {
		switch {
		case len(found) > 1 && slices.Contains(found, i):
			names = append(names, e.qualified())
		case len(found) == 0 && !e.Hidden && (alias == "" || strings.EqualFold(e.alias, alias)):
			names = append(names, e.Name)
		}
		if e.alias != "" && !slices.Contains(aliases, e.alias) {
			aliases = append(aliases, e.alias)
		}
	}
	switch {
	case len(found) == 1:
		return found[0], parts + 1, nil
	case len(found) > 1:
		return 0, 0, diag.Usagef(pos, "column %q is ambiguous", name).Hintf("write %s", strings.Join(names, " or "))
	case alias == "" && len(path) > 1:
		return 0, 0, diag.Usagef(pos, "no input or column %q in %s", name, s.where).Suggest(name, aliases)
	case alias != "" && len(aliases) > 1:
		return 0, 0, diag.Usagef(pos, "no column %q in %s", name, alias).Suggest(name, names)
	}
	return 0, 0, diag.Usagef(pos, "no column %q in %s", name, s.where).Suggest(name, names)
}

func (s scope) hasAlias(alias string) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return strings.EqualFold(e.alias, alias) })
}

// named lists the columns that a name can mean. Case counts only between columns of one input.
func (s scope) named(alias, name string) []int {
	var alike []int
	for i, e := range s.entries {
		if strings.EqualFold(e.Name, name) && (alias == "" || strings.EqualFold(e.alias, alias)) {
			alike = append(alike, i)
		}
	}
	return slices.DeleteFunc(slices.Clone(alike), func(i int) bool {
		return s.entries[i].Name != name && slices.ContainsFunc(alike, func(j int) bool {
			return s.entries[j].Name == name && s.entries[j].alias == s.entries[i].alias
		})
	})
}

// plain finds the column that a step names in its bare text, which need not be SQL: `Order Date`, `o.from`.
func (s scope) plain(text string) (int, bool) {
	if i, _, err := s.find([]string{text}, diag.Pos{}); err == nil {
		return i, true
	}
	alias, name, dotted := strings.Cut(text, ".")
	if !dotted {
		return 0, false
	}
	i, parts, err := s.find([]string{alias, name}, diag.Pos{})
	return i, err == nil && parts == 2
}

// visible lists the columns of the result.
func (s scope) visible() []entry {
	return slices.DeleteFunc(slices.Clone(s.entries), func(e entry) bool { return e.Hidden })
}

// nullable gives the scope as the padded side of an outer join has it.
func (s scope) nullable() scope {
	s.entries = slices.Clone(s.entries)
	for i := range s.entries {
		s.entries[i].NotNull = false
	}
	return s
}

// recorder is a scope that notes which column an expression named last.
type recorder struct {
	scope
	last int
}

func (r *recorder) Resolve(path []string, pos diag.Pos) (*expr.Expr, int, error) {
	r.last, _, _ = r.find(path, pos)
	return r.scope.Resolve(path, pos)
}
