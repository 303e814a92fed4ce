package plan

import (
	"fmt"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file turns a mapping's checks into the marks of rejected rows.

func listed(columns []Column) string { return strings.Join(table.Names(Plain(columns)), ", ") }

func tests(operator string, columns []Column) []*expr.Expr {
	var all []*expr.Expr
	for _, c := range columns {
		all = append(all, expr.Test(operator, c.Ref()))
	}
	return all
}

func (b *builder) check(f *flow, c *project.Check, m *project.Mapping) error {
	switch {
	case c.References != nil:
		return b.checkReferences(f, c.References)
	case len(c.Unique) > 0:
		return b.checkUnique(f, c.Unique, m)
	case c.Condition.Value != "":
		condition, err := b.condition(scope{entries: f.visible(), where: "the mapping's outputs"}, c.Condition)
		if err == nil {
			b.reject(f, expr.Test("not", condition), Fault{"condition", c.Condition.Value + " is false", true})
		}
		return err
	}
	columns, err := f.outputsNamed(c.NotNull)
	for _, column := range columns {
		b.reject(f, expr.Test("is null", column.Ref()), Fault{"not_null", column.Name + " is NULL", true})
	}
	return err
}

// checkUnique rejects every row of the flow that shares its values with another, or with a row that stays in the target.
func (b *builder) checkUnique(f *flow, names []diag.Text, m *project.Mapping) error {
	columns, err := f.outputsNamed(names)
	if err != nil {
		return err
	}
	mode, key := m.Mode.Value, m.Key
	if mode == "append" {
		key = nil
	}
	var old *Column
	if mode == "append" || (mode == "merge" || mode == "scd2") && !m.Removes() {
		keyed, _ := f.outputsNamed(key)
		expected := Plain(columns)
		for _, k := range keyed {
			if !IDs(columns)[k.ID] {
				expected = append(expected, k.Column)
			}
		}
		if mode == "scd2" {
			expected = append(expected, table.Column{Name: ValidTo, Type: table.Of(table.Timestamp)})
		}
		target, err := b.beside(m, false, expected)
		if err != nil {
			return err
		}
		if mode == "scd2" {
			target.node = target.node.Where(expr.Test("is null", target.column(ValidTo).Ref()))
		}
		tag := b.under(f, target, key, func(c Column) *expr.Expr {
			if stored := target.column(c.Name); stored != nil && !c.Hidden && (f.fault == nil || c.ID != f.fault.ID) {
				return converted(stored, c.Type)
			}
			return nil
		})
		old = &tag
		columns, _ = f.outputsNamed(names)
	}
	sharing := b.window(f, "count_star", uses(columns), nil)
	repeated := expr.And(append(tests("is not null", columns), expr.Test(">", sharing.Ref(), expr.Integer(1)))...)
	b.reject(f, repeated, Fault{"unique", "another row has the same " + listed(columns), true})
	if old != nil {
		f.node = f.node.Where(expr.Test("=", old.Ref(), expr.Integer(0)))
	}
	return nil
}

// checkReferences rejects the rows whose values the other table lacks. As with a foreign key, one with a NULL there passes.
func (b *builder) checkReferences(f *flow, r *project.Reference) error {
	columns, err := f.outputsNamed(r.Columns)
	if err != nil {
		return err
	}
	other, err := b.input(&r.Table)
	if err != nil {
		return err
	}
	key := other.key
	if len(r.Key) > 0 {
		key = nil
	}
	for _, name := range r.Key {
		i, err := b.column(other.scope, name)
		if err != nil {
			return err
		}
		key = append(key, other.entries[i].Column)
	}
	if len(key) != len(columns) {
		return diag.Usagef(r.Table.Pos, "this check has %d columns, and the key of %s has %d", len(columns), other.where, len(key)).Hintf("name as many under key")
	}
	var on []*expr.Expr
	distinct := &Node{Kind: Aggregate}
	for i, k := range key {
		common, err := b.common(columns[i].Name, []*Column{{k.ID, table.Column{Type: k.Use().Type}}, {k.ID, table.Column{Type: columns[i].Use().Type}}}, r.Columns[i].Pos)
		if err != nil {
			return err
		}
		by := k
		if e := expr.As(k.Use(), common.Type); e.Op != expr.Column && (!k.Type.Kind.IsInteger() || !common.Type.Kind.IsExact()) {
			by = b.compute(other, k.Name, e, false)
		}
		distinct.By, on = append(distinct.By, by), append(on, expr.Test("=", columns[i].Use(), by.Ref()))
	}
	distinct.Inputs = []*Node{other.node}
	f.node = joined(Left, f.node, distinct, expr.And(on...))
	missing := expr.And(append(tests("is not null", columns), expr.Test("is null", distinct.By[0].Ref()))...)
	b.reject(f, missing, Fault{"references", fmt.Sprintf("%s has no row with this %s", other.where, listed(columns)), true})
	return nil
}
