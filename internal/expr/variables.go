package expr

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Values holds variables by name.
type Values map[string]Value

// Value is a variable's value.
type Value struct {
	// Text is nil for NULL, and for a value that only the run will give.
	Text *string
	// Kind is empty for text that a person typed, and may stand for anything.
	Kind table.Kind
	// Err says why there is no value. It counts only if the variable is used.
	Err error
}

// Find gives the spelling under which a variable is declared.
func (v Values) Find(name string) (string, bool) {
	if _, ok := v[name]; ok {
		return name, true
	}
	names := slices.Sorted(maps.Keys(v))
	if i := table.Match(names, name); i >= 0 {
		return names[i], true
	}
	return "", false
}

var (
	// anyNumber is the type of a variable that is only compared with numbers, so that its digits change no other type.
	anyNumber = table.Of(table.Numeric)

	number          = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	canonicalNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?$`)
)

// typeVariables gives each variable the type that its place calls for: that of what it is compared with, or else the
// first that both its value and the operation allow. So `007` stays text beside text, and 12.7 is never rounded.
func (t *Typer) typeVariables(ctx context.Context, e *Expr, text diag.Text) error {
	for part := range e.All() {
		if part.Op != Variable {
			continue
		}
		name, ok := t.vars.Find(part.Text)
		if !ok {
			return diag.Usagef(text.At(part.offset), "no variable %q", part.Text).
				Hintf("declare it under vars in millrace.yaml, or pass --var %s=VALUE", part.Text).
				Suggest(part.Text, slices.Sorted(maps.Keys(t.vars)))
		}
		part.Text = name
	}
	for part := range e.All() {
		for _, slot := range part.slots() {
			if v := *slot; v.Op == Variable {
				t.typeVariable(ctx, v, part)
			}
		}
	}
	if e.Op == Variable {
		e.Type = candidates(t.vars[e.Text].Text)[0]
	}
	return nil
}

func (t *Typer) typeVariable(ctx context.Context, v, parent *Expr) {
	if parent.Op == Cast {
		v.Type = table.Of(table.Text)
		return
	}
	if peers := parent.peers(); slices.ContainsFunc(peers, func(peer **Expr) bool { return *peer == v }) {
		for _, peer := range peers {
			p := *peer
			if p.Op == Variable || p.Op == Null || !standalone(p) || t.assign(ctx, p) != nil {
				continue
			}
			if !p.Type.Kind.IsNumber() {
				v.Type = table.Of(p.Type.Kind)
				return
			}
			if comparisons.has(parent.key()) && p.Type.Kind != table.Float32 {
				v.Type = anyNumber
				return
			}
		}
	}
	options := candidates(t.vars[v.Text].Text)
	for _, v.Type = range options {
		if _, err := t.describe(ctx, []*Expr{parent}); err == nil {
			return
		}
	}
	v.Type = options[0]
}

// candidates lists the types that a value can have, the likeliest first.
func candidates(value *string) []table.Type {
	const spareScale = 4 // so that a scenario takes a finer value than it was built with
	text, integers := table.Of(table.Text), []table.Type{table.Of(table.Int64), table.Of(table.Int32)}
	others := []table.Type{table.Of(table.Date), table.Of(table.Timestamp), table.Of(table.TimestampTZ), table.Of(table.Interval), table.Of(table.Bool)}
	if value == nil {
		return slices.Concat([]table.Type{text, table.DecimalOf(24, 6)}, integers, others)
	}
	_, fraction, _ := strings.Cut(*value, ".")
	scale := min(max(len(fraction), spareScale), 20)
	numbers := append(integers, table.DecimalOf(18+scale, scale), table.Of(table.Float64))
	if strings.Contains(*value, ".") {
		numbers = numbers[len(integers):]
	}
	options := slices.Concat([]table.Type{text}, numbers, others)
	if canonicalNumber.MatchString(*value) {
		options = append(numbers, text)
	}
	return slices.DeleteFunc(options, func(t table.Type) bool {
		_, err := literalOf(*value, t)
		return err != nil
	})
}

// literalOf makes a value of a type from a variable's text, exactly.
func literalOf(text string, t table.Type) (*Expr, error) {
	switch {
	case t == anyNumber && number.MatchString(text):
		return &Expr{Op: Number, Text: text, Type: numberType(text)}, nil
	case t.Kind == table.Text:
		return &Expr{Op: Constant, Text: text, Type: t}, nil
	case t == anyNumber:
		t = table.Of(table.Float64) // NaN and infinity
	}
	vector := batch.NewVector(t)
	if err := batch.Parse(t)(vector, []byte(text)); err != nil {
		return nil, err
	}
	return As(Quoted(string(batch.Format(vector.Array(), t)(nil, 0))), t), nil
}

// sample stands in for a variable while an expression is typed. Some functions look at a constant's value.
func (t *Typer) sample(e *Expr) *Expr {
	if e.Op != Variable {
		return nil
	}
	if e.Type.Kind == "" {
		return &Expr{Op: Null}
	}
	if value := t.vars[e.Text].Text; value != nil {
		if literal, err := literalOf(*value, e.Type); err == nil && e.Type.Kind == table.Text {
			return &Expr{Op: Cast, Text: "varchar", Args: []*Expr{literal}}
		} else if err == nil {
			return literal
		}
	}
	if e.Type == anyNumber {
		return Integer(1)
	}
	return NullOf(e.Type)
}

// Bind gives e with its variables' values in their places.
func (t *Typer) Bind(ctx context.Context, e *Expr) (*Expr, error) {
	if !e.Has(func(part *Expr) bool { return part.Op == Variable }) {
		return e, nil
	}
	var failure error
	bound := e.Replace(func(v *Expr) *Expr {
		if v.Op != Variable {
			return nil
		}
		variable, declared := t.vars[v.Text]
		value := variable.Text
		if variable.Err != nil {
			failure = variable.Err
		} else if !declared {
			failure = diag.Usagef(diag.Pos{}, "variable %q has no value", v.Text).Hintf("pass --var %s=VALUE", v.Text)
		}
		if value == nil && v.Type == anyNumber {
			return &Expr{Op: Null}
		} else if value == nil {
			return NullOf(v.Type)
		}
		literal, err := literalOf(*value, v.Type)
		if err != nil {
			failure = diag.Usagef(diag.Pos{}, "variable %q in %s: %s %w", v.Text, e, batch.Excerpt(*value), err).
				Hintf("give it another value, or say which type it has with cast(:%s as TYPE)", v.Text)
			return v
		}
		return literal
	})
	if failure != nil {
		return nil, failure
	}
	// The places that round(x, :n) keeps, for one, depend on the value.
	types, err := t.describe(ctx, []*Expr{bound})
	if err == nil && types[0].Kind == table.Decimal && types[0].Scale > e.Type.Scale {
		return nil, diag.Usagef(diag.Pos{}, "with these variables %s is %s, but it was built as %s", e, types[0], e.Type).
			Hintf("cast it to the type that it should always have")
	}
	return bound, err
}
