package app

import (
	"context"
	"path"
	"strings"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file works out which tables a copy takes, and what they are called in the target.

// pair is one table of a copy.
type pair struct {
	job      string
	from, to table.Name
	// exact says that another target differs from this one only in case.
	exact bool
}

func (c Copy) pairs(ctx context.Context, from, to *connection.Connection) ([]pair, error) {
	names := []table.Name{{Name: "query"}}
	single := to.Files != nil && to.Files.Single()
	if c.SQL == "" {
		var err error
		if names, err = chooseTables(ctx, from, c.Tables); err != nil {
			return nil, err
		}
	} else if c.To == "" && !single {
		return nil, diag.Usagef(diag.Pos{}, "a query has no name").Hintf("name its table with --to")
	}
	if len(names) > 1 && (c.To != "" || single) {
		return nil, diag.Usagef(diag.Pos{}, "%d tables would go into one", len(names)).
			Hintf("choose one with --table, or copy to a database or directory without --to")
	}
	var pairs []pair
	taken, alike, jobs := map[table.Name]table.Name{}, map[string][]int{}, map[string]bool{}
	for i, name := range names {
		p := pair{from: name, job: from.Short(name).String()}
		var err error
		if p.to, err = c.targetName(name, from, to); err != nil {
			return nil, err
		}
		if other, clash := taken[p.to]; clash {
			return nil, diag.Usagef(diag.Pos{}, "%s and %s would both be copied to %s", other, name, p.to).
				Hintf("copy them one at a time, with --table and --to")
		}
		if jobs[p.job] {
			p.job = reference(from, name).Table.Value
		}
		jobs[p.job] = true
		folded := strings.ToLower(p.to.String())
		taken[p.to], alike[folded], pairs = name, append(alike[folded], i), append(pairs, p)
		for _, j := range alike[folded] {
			pairs[j].exact = len(alike[folded]) > 1
		}
	}
	return pairs, nil
}

// targetName keeps a table's name, and its schema unless that is the source's default or the target's connection sets one.
func (c Copy) targetName(name table.Name, from, to *connection.Connection) (table.Name, error) {
	if name = from.Short(name); from.Files != nil {
		name = table.Name{Name: from.Files.TableName(name)}
	}
	switch {
	case c.To != "" && to.Files != nil:
		return to.Files.FileName(table.Name{Name: c.To})
	case c.To != "":
		return project.ParseTableName(c.To)
	case to.Files != nil:
		return to.Files.FileName(name)
	}
	return sameName(name, from, to), nil
}

// sameName gives the name in a target database of anything that keeps its own.
func sameName(name table.Name, from, to *connection.Connection) table.Name {
	if name = from.Short(name); to.Schema != "" || to.About.Schema == "" && !to.DB.Dialect().SchemaIsDatabase {
		name.Schema = ""
	}
	return to.Short(name)
}

// chooseTables gives the tables that patterns name. No pattern means all of the user's own.
func chooseTables(ctx context.Context, from *connection.Connection, patterns []string) ([]table.Name, error) {
	entries, err := from.Tables(ctx)
	if err != nil {
		return nil, err
	}
	if len(patterns) == 0 {
		patterns = []string{"*.*"}
		if from.DB == nil || from.Schema != "" || from.DB.Dialect().SchemaIsDatabase {
			patterns = []string{"*"}
		}
	}
	var chosen []table.Name
	seen := map[table.Name]bool{}
	for _, pattern := range patterns {
		found, err := matchTables(ctx, from, entries, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range found {
			if !seen[name] {
				chosen, seen[name] = append(chosen, name), true
			}
		}
	}
	return chosen, nil
}

func matchTables(ctx context.Context, from *connection.Connection, entries []connector.Entry, pattern string) ([]table.Name, error) {
	wanted := table.Name{Name: pattern}
	if from.DB != nil {
		var err error
		if wanted, err = project.ParseTableName(pattern); err != nil {
			return nil, err
		}
		wanted = from.Full(wanted)
	}
	glob := func(pattern, name string) bool {
		// A slash in a table's name is no separator.
		hide := strings.NewReplacer("/", "\x00")
		matched, _ := path.Match(hide.Replace(strings.ToLower(pattern)), hide.Replace(strings.ToLower(name)))
		return matched
	}
	wild := strings.ContainsAny(pattern, "*?[")
	var tables, others []table.Name
	for _, e := range entries {
		switch named := glob(wanted.Name, e.Name.Name) || from.Files != nil && glob(pattern, from.Files.TableName(e.Name)); {
		case e.Name == wanted || from.DB != nil && from.Short(e.Name) == table.Name{Name: pattern}:
			return []table.Name{e.Name}, nil
		case !named || e.Name.Schema != "" && !glob(wanted.Schema, e.Name.Schema) || !wild && from.DB != nil:
		case e.View || e.Partition || strings.HasPrefix(e.Name.Name, table.OwnPrefix):
			others = append(others, e.Name)
		default:
			tables = append(tables, e.Name)
		}
	}
	switch all := strings.Trim(pattern, "*.") == ""; {
	case len(tables) > 0:
		return tables, nil
	case all:
		return nil, diag.Failf(diag.Pos{}, "%s has no tables", from.Name).Hintf("a view is copied only when --table names it")
	case len(others) > 0:
		return others, nil
	case wild:
		return nil, diag.Usagef(diag.Pos{}, "no table in %s matches %q", from.Name, pattern).Hintf("millrace conns tables lists them")
	}
	if !strings.Contains(pattern, ".") {
		wanted = from.Short(wanted)
	}
	t, err := from.Find(ctx, wanted, nil, diag.Pos{})
	if err != nil {
		return nil, err
	}
	return []table.Name{t.Name}, nil
}
