package structure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connector"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

func keyName(key table.Reference) string {
	if key.Name != "" {
		return "foreign key " + key.Name
	}
	return "foreign key (" + strings.Join(key.Columns, ", ") + ")"
}

// localKey gives a source's foreign key in the target's names, or the reason why it no longer applies.
func (c *Copy) localKey(t *Table, key table.Reference) (table.Reference, string) {
	parent := c.bySource[key.Parent]
	switch {
	case parent == nil:
		return key, c.From.Short(key.Parent).String() + " is not copied"
	case !t.takes(key.Columns) || !parent.takes(key.ParentColumns):
		return key, notCopied
	case c.Filtered:
		return key, "--where may leave out rows that are referred to"
	case c.ddl.ForeignKeys == dialect.Never:
		return key, c.d.Product + " cannot add a foreign key after the rows"
	}
	key.Name, key.Table, key.Parent = c.names.key(t, key), t.to, parent.to
	return key, ""
}

// boundKeys gives a foreign key's strings the bound that their parent's key was given, where a key must have one.
func (c *Copy) boundKeys(t *Table) {
	if c.d.Arrange == nil || c.like {
		return
	}
	for _, key := range t.has.ForeignKeys {
		if _, reason := c.localKey(t, key); reason != "" {
			continue
		}
		for i, name := range key.Columns {
			own := &t.columns[slices.Index(table.Names(t.columns), name)]
			if parent, _ := c.bySource[key.Parent].column(key.ParentColumns[i]); c.unbounded(*own) && !c.unbounded(parent) && parent.Type.Length > 0 {
				own.Type = table.Type{Kind: parent.Type.Kind, Length: parent.Type.Length}
			}
		}
	}
	t.columns = c.d.Layout(t.columns, t.Job.Key)
}

func (c *Copy) keyClause(key table.Reference) string {
	sql := fmt.Sprintf("constraint %s foreign key (%s) references %s (%s)",
		c.d.Quote(key.Name), c.d.QuoteAll(key.Columns), c.d.Table(key.Parent), c.d.QuoteAll(key.ParentColumns))
	if c.like && key.Definition != "" {
		// What follows the parent's columns needs no change of names.
		terms := c.d.Terms(key.Definition)
		parent := slices.Index(terms, "REFERENCES")
		columns := parent + slices.IndexFunc(terms[parent:], func(term string) bool { return term[0] == '(' })
		return strings.Join(append([]string{sql}, terms[columns+1:]...), " ")
	}
	if key.OnDelete != "" {
		sql += " on delete " + strings.ToLower(key.OnDelete)
	}
	if key.OnUpdate != "" {
		sql += " on update " + strings.ToLower(key.OnUpdate)
	}
	if key.Options != "" && c.ddl.Defers {
		sql += " " + strings.ToLower(key.Options)
	}
	return sql
}

// keysAtCreation declares the foreign keys that cannot be added later. A broken one would cost the rows, so each is tried first.
func (c *Copy) keysAtCreation(ctx context.Context, t *Table, m *creation) (declared []table.Reference, err error) {
	if c.ddl.ForeignKeys == dialect.Later {
		return nil, nil
	}
	for _, key := range t.has.ForeignKeys {
		local, reason := c.localKey(t, key)
		if reason == "" {
			if reason, err = c.doubt(ctx, t, key); err != nil {
				return nil, err
			}
		}
		if reason != "" {
			t.leave(keyName(key), reason)
			continue
		}
		m.items, declared = append(m.items, c.keyClause(local)), append(declared, local)
		m.extra("foreign keys")
	}
	return declared, nil
}

// doubt gives the reason why the rows would break a source's foreign key in the target, or "".
func (c *Copy) doubt(ctx context.Context, t *Table, key table.Reference) (reason string, err error) {
	parent := c.bySource[key.Parent]
	same := func(columns []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(columns)), slices.Sorted(slices.Values(key.ParentColumns)))
	}
	if !same(parent.Job.Key) && !slices.ContainsFunc(parent.has.Indexes, func(i table.Index) bool { return i.Unique && same(i.Columns) }) {
		return "the columns that it refers to are not unique", nil
	}
	snapshot := c.Snapshot
	if snapshot == nil {
		if snapshot, err = c.From.DB.Snapshot(ctx, nil); err != nil {
			return "", err
		}
		defer snapshot.Close()
	}
	rows, err := snapshot.Read(ctx, connector.Query{SQL: c.From.DB.Dialect().Orphans(key.ForeignKey, func(name string) bool {
		column, _ := t.column(name)
		return column.Collated && !c.like
	})})
	if err != nil {
		return "", err
	}
	err = rows.Each(ctx, func(batch.Batch) error {
		reason = "some rows refer to no row of " + parent.Job.Job
		return nil
	})
	return reason, err
}

// laterKeys gives the statements that add a table's missing foreign keys, and says whether all of their parents are there.
func (c *Copy) laterKeys(t *Table, target *table.Catalog) (all []compile.Statement, whole bool) {
	if whole = true; c.ddl.ForeignKeys != dialect.Later {
		return nil, true
	}
	for _, key := range t.has.ForeignKeys {
		switch local, reason := c.localKey(t, key); {
		case reason != "":
			all = append(all, t.omission(keyName(key), reason))
		case target.Tables[local.Parent] == nil:
			all, whole = append(all, t.omission(keyName(key), "the copy of "+c.bySource[key.Parent].Job.Job+" did not finish")), false
		case !slices.ContainsFunc(target.Tables[t.to].ForeignKeys, func(other table.Reference) bool { return other.Name == local.Name }):
			all = append(all, t.optional(keyName(key), "alter table "+c.d.Table(t.to)+" add "+c.keyClause(local)))
		}
	}
	return all, whole
}
