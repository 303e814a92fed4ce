package plan

import (
	"errors"
	"slices"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/project"
)

// This file has the steps that work on one input's rows and columns.

func (b *builder) filter(f *flow, text diag.Text) error {
	condition, err := b.condition(f.scope, text)
	if err == nil {
		f.node = f.node.Where(condition)
	}
	return err
}

// outputs computes a list of columns. Each may use those before it, where no input column has the same name.
func (b *builder) outputs(f *flow, s scope, items []project.Named, allow int) ([]entry, error) {
	var made []entry
	var errs []error
	inputs := s
	s.entries = slices.Clip(s.entries)
	for _, item := range items {
		if all, ok := starred(inputs, item); ok {
			made = append(made, all...)
			continue
		}
		e, i, err := b.value(s, item, allow)
		if err != nil {
			// A later item may name this one, and would only repeat its fault.
			if errs = append(errs, err); item.Name.Value != "" {
				break
			}
			continue
		}
		var out entry
		if i >= 0 {
			out = s.entries[i]
			out.Hidden, out.late = false, false
		} else {
			if e.Has((*expr.Expr).IsWindow) {
				b.setAside(f)
			}
			out.Column = b.compute(f, item.Name.Value, b.tolerant(f, bounded(e, e, item.Name.Value), item), false)
		}
		if item.Name.Value != "" {
			out.alias, out.Name = "", item.Name.Value
			s.entries = append(s.entries, entry{Column: out.Column, late: true})
		}
		made = append(made, out)
	}
	return made, errors.Join(errs...)
}

// starred gives the columns that `*` or `alias.*` stands for.
func starred(s scope, item project.Named) ([]entry, bool) {
	alias, ok := strings.CutSuffix(item.Value.Value, ".*")
	if item.Name.Value != "" || item.Value.Value != "*" && (!ok || !s.hasAlias(alias)) {
		return nil, false
	}
	return slices.DeleteFunc(s.visible(), func(e entry) bool { return ok && !strings.EqualFold(e.alias, alias) }), true
}

func (b *builder) derive(f *flow, items []project.Named) error {
	made, err := b.outputs(f, f.scope, items, allowWindows)
	for _, e := range made {
		f.put(e)
	}
	return err
}

// put adds a column, in the place of any that its name would mean.
func (f *flow) put(e entry) {
	old := f.named("", e.Name)
	if len(old) == 0 {
		f.entries = append(f.entries, e)
		return
	}
	if len(old) == 1 {
		e.alias = f.entries[old[0]].alias
	}
	f.entries[old[0]] = e
	for _, i := range slices.Backward(old[1:]) {
		f.entries = slices.Delete(f.entries, i, i+1)
	}
}

func (b *builder) selectColumns(f *flow, s *project.Step) (err error) {
	f.entries, err = b.outputs(f, f.scope, s.Columns, allowWindows)
	f.where = "the columns that were selected"
	return err
}

// column finds a column that a step names.
func (b *builder) column(s scope, text diag.Text) (int, error) {
	_, i, err := b.value(s, project.Named{Value: text}, 0)
	return i, err
}

// without gives the scope less the columns that are named, and those columns.
func (b *builder) without(s scope, names []diag.Text) (rest, named []entry, err error) {
	var gone []int
	for _, name := range names {
		i, fault := b.column(s, name)
		if err = errors.Join(err, fault); fault == nil {
			gone, named = append(gone, i), append(named, s.entries[i])
		}
	}
	for i, e := range s.entries {
		if !slices.Contains(gone, i) {
			rest = append(rest, e)
		}
	}
	return rest, named, err
}

func (b *builder) drop(f *flow, items []project.Named) (err error) {
	var names []diag.Text
	for _, item := range items {
		names = append(names, item.Value)
	}
	f.entries, _, err = b.without(f.scope, names)
	return err
}

// keys reads sort keys, and computes each as a column, so that the order outlasts later changes to the names.
func (b *builder) keys(f *flow, s scope, texts []diag.Text) ([]expr.Key, error) {
	var keys []expr.Key
	for _, text := range texts {
		key, err := b.typer.ParseKey(b.ctx, text, s)
		if i, ok := s.plain(text.Value); ok {
			key, err = expr.Key{Expr: s.entries[i].Use()}, nil
		}
		if err == nil {
			err = allowed(key.Expr, allowWindows, text)
		}
		if err != nil {
			return nil, err
		}
		if key.Expr.IsLiteral() {
			return nil, diag.Usagef(text.Pos, "a constant orders nothing").Hintf("name the column")
		}
		if key.Expr.Bare().Op != expr.Column {
			key.Expr = b.compute(f, "sort_key", key.Expr, false).Ref()
		}
		keys = append(keys, key)
	}
	return keys, nil
}

func (b *builder) sort(f *flow, texts []diag.Text) (err error) {
	f.order, err = b.keys(f, f.scope, texts)
	return err
}
