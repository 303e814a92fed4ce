package structure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/dialect"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// creation is a CREATE TABLE while it is written.
type creation struct {
	before, after []string
	// bare is what the rows need. items has all that can be declared at once, and extras names the difference.
	bare, items, extras []string
	keyed               bool
}

func (m *creation) extra(what string) {
	if !slices.Contains(m.extras, what) {
		m.extras = append(m.extras, what)
	}
}

// create replaces the module's CREATE TABLE with a fuller one, and adds the tasks that complete the table.
// It gives the foreign keys that the table is made with.
func (c *Copy) create(ctx context.Context, t *Table) ([]table.Reference, error) {
	at := slices.IndexFunc(t.Job.Tasks, func(task *compile.Task) bool { return task.Name == "create table" })
	if at < 0 || len(t.Job.Plan.Added) > 0 || !slices.Equal(t.Job.Primary(), t.Job.Key) || c.From.DB == nil {
		return nil, nil
	}
	m := &creation{}
	for _, column := range t.columns {
		c.declare(t, m, column)
	}
	if key := t.Job.Key; len(key) > 0 && !c.d.KeyLater && !m.keyed {
		m.bare = append(m.bare, "primary key ("+c.d.QuoteAll(key)+")")
		m.items = append(m.items, m.bare[len(m.bare)-1])
	}
	for _, check := range t.has.Checks {
		if c.ddl.AltersChecks {
			break
		} else if clause, reason := c.check(t, check); reason != "" {
			t.leave(checkName(check), reason)
		} else {
			m.items = append(m.items, clause)
			m.extra("checks")
		}
	}
	declared, err := c.keysAtCreation(ctx, t, m)
	if err != nil {
		return nil, err
	}
	for _, other := range t.has.Others {
		t.leave(other, "a copy does not bring this")
	}
	completion := c.completion(t, &table.Structure{})
	pending := slices.ContainsFunc(completion, func(s compile.Statement) bool { return s.SQL != "" })
	t.unfinished = c.ddl.Apart && pending || c.ddl.ForeignKeys == dialect.Later && len(t.has.ForeignKeys) > 0
	if c.ddl.Apart && t.unfinished {
		completion = nil
	}
	create, complete := c.task("create table", c.d.DDLCommits, []compile.Statement{c.spell(t, m)}), c.task("complete table", false, append(t.left, completion...))
	create.When, complete.When = t.Job.Tasks[at].When, t.Job.Tasks[at].When
	create.Pos, complete.Pos = t.Job.Tasks[at].Pos, t.Job.Tasks[at].Pos
	if t.Job.Tasks[at] = create; len(complete.Statements) > 0 {
		t.Job.Tasks = append(t.Job.Tasks, complete)
	}
	return declared, nil
}

func (c *Copy) spell(t *Table, m *creation) compile.Statement {
	mark, clause := c.d.Literal(unfinishedMark), ""
	if t.unfinished && c.ddl.CommentClause != "" {
		clause = fmt.Sprintf(c.ddl.CommentClause, mark)
	} else if t.unfinished {
		m.after = append(m.after, fmt.Sprintf(c.ddl.Comment, compile.NewTable, mark))
	}
	script := func(items []string) string {
		create := "create table " + compile.NewTable + " (\n  " + strings.Join(items, ",\n  ") + "\n)" + clause
		return strings.Join(slices.Concat(m.before, []string{create}, m.after), ";\n")
	}
	// A database that keeps refusable statements apart, yet makes tables in a transaction, has no second try.
	if len(m.extras) == 0 || c.ddl.Apart && !c.d.DDLCommits {
		return compile.Statement{SQL: script(m.items)}
	}
	s := t.optional(strings.Join(m.extras, ", "), script(m.items))
	s.Else = script(m.bare)
	return s
}

func (c *Copy) declare(t *Table, m *creation, column table.Column) {
	rule, name := t.has.Rule(column.Name), column.Name
	kind := c.d.Type(column.Type)
	if c.like {
		kind, _ = c.objects.localize(kind)
	}
	sql, extra := c.d.Quote(name)+" "+kind, ""
	if rule.Collation != "" {
		if collation, reason := c.verbatim(t, rule.Collation, true); reason != "" {
			t.leave("collation of column "+name, reason)
		} else if c.ddl.AltersDefaults {
			sql += " collate " + collation
		} else {
			extra += " collate " + collation
			m.extra("collations")
		}
	}
	computed := false
	if rule.Generated != "" {
		clause, reason := c.verbatim(t, rule.Generated, true)
		if reason == "" && (c.Selected || slices.Contains(t.Job.Key, name)) {
			reason = "the column is selected, or part of the key"
		}
		if computed = reason == ""; computed {
			sql += " " + clause
			t.drop(name)
		} else {
			t.leave("expression of column "+name, reason+"; its values are copied")
		}
	}
	if (column.NotNull || slices.Contains(t.Job.Key, name)) && (!computed || !c.ddl.Apart) {
		sql += " not null"
	}
	if rule.Counter != nil {
		sql += c.counter(t, m, column, rule.Counter)
	} else if rule.Default != "" && !c.ddl.AltersDefaults {
		if value, reason := c.defaultOf(column, rule.Default); reason != "" {
			t.leave("default of column "+name, reason)
		} else if value != "" {
			extra += " default " + value
			m.extra("defaults")
		}
	}
	if rule.OnUpdate != "" && c.like {
		extra += " " + rule.OnUpdate
		m.extra("defaults")
	} else if rule.OnUpdate != "" {
		t.leave("ON UPDATE of column "+name, c.unlike())
	}
	m.bare, m.items = append(m.bare, sql), append(m.items, sql+extra)
}

// completion gives the statements that follow a table's rows, less what it already has.
func (c *Copy) completion(t *Table, existing *table.Structure) (all []compile.Statement) {
	target := c.d.Table(t.to)
	for _, rule := range t.has.Rules {
		column, taken := t.column(rule.Column)
		if !taken || !c.ddl.AltersDefaults || rule.Default == "" || rule.Counter != nil || existing.Rule(rule.Column).Default != "" {
			continue
		}
		what := "default of column " + rule.Column
		if value, reason := c.defaultOf(column, rule.Default); reason != "" {
			all = append(all, t.omission(what, reason))
		} else if value != "" {
			all = append(all, t.optional(what, fmt.Sprintf("alter table %s alter column %s set default %s", target, c.d.Quote(rule.Column), value)))
		}
	}
	for _, check := range t.has.Checks {
		if !c.ddl.AltersChecks || slices.ContainsFunc(existing.Checks, func(other table.Check) bool { return other.Name == check.Name }) {
			continue
		}
		if clause, reason := c.check(t, check); reason != "" {
			all = append(all, t.omission(checkName(check), reason))
		} else {
			all = append(all, t.optional(checkName(check), "alter table "+target+" add "+clause))
		}
	}
	for _, index := range t.has.Indexes {
		name := c.names.index(t, index)
		if !slices.ContainsFunc(existing.Indexes, func(other table.Index) bool { return other.Name == name }) {
			all = append(all, c.index(t, index, name))
		}
	}
	return all
}

func checkName(check table.Check) string {
	if check.Name == "" {
		return "check" + strings.TrimPrefix(check.Definition, "CHECK")
	}
	return "check " + check.Name
}

func (c *Copy) check(t *Table, check table.Check) (clause, reason string) {
	if clause, reason = c.verbatim(t, check.Definition, false); check.Name != "" {
		clause = "constraint " + c.d.Quote(check.Name) + " " + clause
	}
	return clause, reason
}

func (c *Copy) index(t *Table, index table.Index, name string) compile.Statement {
	what, kind := "index ", strings.ToLower(index.Kind)
	if index.Unique {
		what, kind = "unique index ", "unique"
	}
	if what += index.Name; index.Name == "" {
		what += "(" + strings.Join(index.Columns, ", ") + ")"
	}
	definition, reason := c.verbatim(t, index.Definition, false)
	declared := c.like && index.Definition != ""
	if !declared && index.Columns != nil {
		definition, reason = c.plainIndex(t, index), ""
	}
	if !t.takes(index.Columns) {
		reason = notCopied
	}
	switch target := c.d.Table(t.to); {
	case reason != "":
		return t.omission(what, reason)
	case index.Constraint && c.ddl.AddsUnique && declared:
		return t.optional(what, fmt.Sprintf("alter table %s add constraint %s %s", target, c.d.Quote(name), definition))
	case index.Constraint && c.ddl.AddsUnique:
		return t.optional(what, fmt.Sprintf("alter table %s add constraint %s unique (%s)", target, c.d.Quote(name), c.d.QuoteAll(index.Columns)))
	default:
		return t.optional(what, fmt.Sprintf("%s index %s on %s %s", strings.TrimSpace("create "+kind), c.d.Quote(name), target, definition))
	}
}

func (c *Copy) plainIndex(t *Table, index table.Index) string {
	parts := make([]string, len(index.Columns))
	for i, name := range index.Columns {
		column, _ := t.column(name)
		if parts[i] = c.d.Quote(name); !index.Unique && c.unbounded(column) {
			parts[i] += c.ddl.Prefix
		}
		if i < len(index.Descending) && index.Descending[i] {
			parts[i] += " desc"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// unbounded reports whether the target keeps a column as a string of any length.
func (c *Copy) unbounded(column table.Column) bool {
	t := c.d.Stored(column.Type)
	return (t.Kind == table.Text || t.Kind == table.Bytes || t.Kind == table.JSON) && t.Length == 0
}

const notCopied = "a column that it needs is not copied"

func (c *Copy) unlike() string {
	return fmt.Sprintf("it is written in %s's SQL", c.From.DB.Dialect().Product)
}

// verbatim gives the source's own SQL as a like target needs it, or the reason why it cannot be used.
// If strict, all that it names must be sure to exist.
func (c *Copy) verbatim(t *Table, sql string, strict bool) (local, reason string) {
	if !c.like {
		return "", c.unlike()
	}
	if c.Selected {
		source := table.Names(plan.Plain(t.Job.Plan.Root.Scans()[0].Columns))
		for _, token := range c.d.Tokens(sql) {
			if i := table.Match(source, dialect.Unquote(token)); token[0] != '\'' && i >= 0 && !t.takes(source[i:i+1]) {
				return "", notCopied
			}
		}
	}
	local, unknown := c.objects.localize(sql)
	if strict && unknown != "" {
		return "", "it needs " + unknown + ", which a copy does not bring"
	}
	return local, ""
}
