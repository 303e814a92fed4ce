package expr

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/table"
)

// Typer parses and types expressions. It is safe for concurrent use, and asks the engine nothing twice.
type Typer struct {
	engine *duck.Engine
	vars   Values
	trees  sync.Map
	types  sync.Map
}

// NewTyper gives a typer that knows these variables.
func NewTyper(engine *duck.Engine, vars Values) *Typer { return &Typer{engine: engine, vars: vars} }

func remember[T any](memory *sync.Map, key string, find func() (T, error)) (T, error) {
	if known, ok := memory.Load(key); ok {
		return known.(T), nil
	}
	found, err := find()
	if err == nil {
		memory.Store(key, found)
	}
	return found, err
}

// Parse reads and types an expression.
func (t *Typer) Parse(ctx context.Context, text diag.Text, scope Scope) (*Expr, error) {
	key, directed, err := t.parse(ctx, text, scope)
	if err == nil && directed {
		err = diag.Usagef(text.Pos, "only a sort key has a direction")
	}
	return key.Expr, err
}

// ParseKey reads and types a sort key. NULL sorts last unless the key says otherwise.
func (t *Typer) ParseKey(ctx context.Context, text diag.Text, scope Scope) (Key, error) {
	key, _, err := t.parse(ctx, text, scope)
	return key, err
}

func (t *Typer) parse(ctx context.Context, text diag.Text, scope Scope) (key Key, directed bool, err error) {
	tree, err := t.syntax(ctx, text)
	if err != nil {
		return Key{}, false, err
	}
	r := reader{text: text, scope: scope}
	key = r.keys([]order{tree})[0]
	if err := r.err(); err != nil {
		return Key{}, false, err
	}
	if err := t.typeVariables(ctx, key.Expr, text); err != nil {
		return Key{}, false, err
	}
	for changed := true; changed; changed = spellOutCasts(key.Expr) {
		if err := t.assign(ctx, key.Expr); err != nil {
			return Key{}, false, t.blame(ctx, key.Expr, text, err)
		}
	}
	if key.Expr.Op == Null {
		key.Expr.Type = table.Of(table.Text)
	}
	return key, tree.Type != "ORDER_DEFAULT" || tree.Nulls != "ORDER_DEFAULT", nil
}

// Meet gives the type that holds the values of two columns, as a union needs.
func (t *Typer) Meet(ctx context.Context, a, b *Expr) (table.Type, error) {
	e := Apply("coalesce", table.Type{}, a, b)
	for changed := true; changed; changed = spellOutCasts(e) {
		if err := t.assign(ctx, e); err != nil {
			return table.Type{}, err
		}
	}
	return e.Type, nil
}

// standalone reports whether e means something outside the call that it stands in.
func standalone(e *Expr) bool {
	open := 0
	var free func(*Expr) bool
	free = func(part *Expr) bool {
		if part.Op == Syntax && strings.HasPrefix(part.Pieces[0], "lambda ") {
			open++
			defer func() { open-- }()
		}
		return part.Op == Syntax && part.Text == local && open == 0 ||
			slices.ContainsFunc(part.slots(), func(slot **Expr) bool { return free(*slot) })
	}
	return (e.Op != Syntax || e.Text != argument) && !free(e)
}

// assign gives a type to every part of e that the parser could not give one.
func (t *Typer) assign(ctx context.Context, e *Expr) error {
	var asked []*Expr
	for part := range e.All() {
		switch part.Op {
		case Number:
			part.Type = numberType(part.Text)
		case Operator, Call, Cast, Syntax:
			if part == e || part.Type.Kind != table.Bool && standalone(part) {
				asked = append(asked, part)
			}
		}
	}
	if len(asked) == 0 {
		return nil
	}
	types, err := t.describe(ctx, asked)
	for i := range types {
		asked[i].Type = types[i]
	}
	return err
}

// describe asks DuckDB for the types of expressions. Grouping by every column lets plain ones stand beside aggregates.
func (t *Typer) describe(ctx context.Context, exprs []*Expr) ([]table.Type, error) {
	var ids []ID
	var inputs, list []string
	column := func(c *Expr) string {
		if !slices.Contains(ids, c.ID) {
			ids = append(ids, c.ID)
			inputs = append(inputs, fmt.Sprintf("cast(null as %s) as column_%d", TypeName(c.Type), len(ids)))
		}
		return fmt.Sprintf("column_%d", slices.Index(ids, c.ID)+1)
	}
	grouped := false
	for _, e := range exprs {
		list = append(list, e.Replace(t.sample).SQL(column))
		grouped = grouped || e.Has((*Expr).IsAggregate)
	}
	from := ""
	if len(ids) > 0 {
		from = " from (select " + strings.Join(inputs, ", ") + ")"
	}
	for i := range ids {
		if grouped && i == 0 {
			from += " group by column_1"
		} else if grouped {
			from += fmt.Sprintf(", column_%d", i+1)
		}
	}
	sql := "select " + strings.Join(list, ", ") + from
	return remember(&t.types, sql, func() ([]table.Type, error) {
		columns, err := t.engine.Describe(ctx, sql)
		if err != nil {
			return nil, err
		}
		if len(columns) != len(exprs) {
			return nil, &duck.Error{Message: "an expression must give one column", Offset: -1}
		}
		types := make([]table.Type, len(columns))
		for i, c := range columns {
			types[i] = c.Type
			if c.Type.Portable() == Hugeint.Portable() {
				// DuckDB's widest integer is carried as a decimal, but divides as an integer.
				if half, err := t.engine.Describe(ctx, "select ("+list[i]+") // 2"+from); err == nil && half[0].Type.Kind == table.Decimal {
					types[i] = Hugeint
				}
			}
		}
		return types, nil
	})
}

// Hugeint is the type of a sum of integers.
var Hugeint = table.Type{Kind: table.Decimal, Precision: table.MaxPrecision, Native: "hugeint", Dialect: duck.Dialect}

func numberType(text string) table.Type {
	whole, fraction, pointed := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	n, err := strconv.ParseInt(text, 10, 64)
	switch digits := len(whole) + len(fraction); {
	case err == nil && n == int64(int32(n)):
		return table.Of(table.Int32)
	case err == nil:
		return table.Of(table.Int64)
	case strings.ContainsAny(text, "eE") || digits > table.MaxPrecision:
		return table.Of(table.Float64)
	case pointed:
		return table.DecimalOf(digits, len(fraction))
	}
	return Hugeint
}

// spellOutCasts writes down the conversions that DuckDB would make unasked and other databases would make
// differently, and replaces the one that would round. It reports whether types need working out again.
func spellOutCasts(e *Expr) (changed bool) {
	for part := range e.All() {
		peers := part.peers()
		var typed table.Type // of a peer that is no bare literal
		scale := 0
		for _, peer := range peers {
			p := *peer
			if p.Op != String && p.Op != Null && (typed.Kind == "" || p.Op != Number) {
				typed = p.Type
			}
			if p.Type.Kind == table.Decimal {
				scale = max(scale, p.Type.Scale)
			}
		}
		chosen := choices.has(part.key())
		if chosen {
			typed = part.Type
		}
		for _, peer := range peers {
			switch p := *peer; {
			case chosen && part.Text != "nullif" && typed.Kind == table.Decimal && typed.Scale < scale && p.Op != Null:
				// Between wide decimals DuckDB gives up places rather than range.
				*peer = As(p, table.DecimalOf(table.MaxPrecision, scale))
				changed = changed || *peer != p
			case p.Op == String && typed.Kind != table.Text && typed.Kind != table.JSON && typed.Kind != "",
				p.Op == Number && typed.Kind == table.Float32 && p.Type.Kind != table.Float64:
				*peer = As(p, typed)
			}
		}
	}
	return changed
}

// blame points at the smallest part of e that DuckDB refuses.
func (t *Typer) blame(ctx context.Context, e *Expr, text diag.Text, err error) error {
	offset := e.offset
	for part := range e.All() {
		if len(part.Args) == 0 && part.Op != Call || !standalone(part) {
			continue
		}
		if _, refused := t.describe(ctx, []*Expr{part}); refused != nil {
			offset, err = part.offset, refused
			break
		}
	}
	return t.explain(err, text, func(int) int { return offset })
}

// explain turns DuckDB's complaint about an expression into a fault at a place in it.
func (t *Typer) explain(err error, text diag.Text, place func(offset int) int) error {
	refusal, ok := errors.AsType[*duck.Error](err)
	if !ok {
		return err
	}
	message, rest, _ := strings.Cut(refusal.Message, "\n")
	message, advice, _ := strings.Cut(message, ". You might need")
	fault := diag.Usagef(text.At(place(refusal.Offset)), "%s", message)
	switch {
	case advice != "":
		fault.Hint = "convert a value with cast(x as TYPE)"
	case strings.HasPrefix(rest, "Did you mean"):
		fault.Hint, _, _ = strings.Cut("d"+rest[1:], "\n")
	case refusal.Kind == "Parser":
		fault.Hint = "expressions are DuckDB's SQL; a name that is a keyword needs double quotes"
	}
	return fault
}
