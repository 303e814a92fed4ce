package duck

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// madeFromText reports whether values of t travel as text and are stored as something that DuckDB's casts may round.
func madeFromText(t table.Type) bool {
	return t.Dialect == Dialect && t.Native != "" && (t.Kind == table.Numeric || t.Kind == table.Nested || t.Kind == table.Other)
}

// fromText gives the SQL that makes a stored value of a travelling one, with cast or try_cast.
func fromText(value string, t table.Type, cast string) string {
	switch {
	case !madeFromText(t):
		return value
	case t.Kind == table.Nested:
		value = fmt.Sprintf("%s(%s as json)", cast, value)
		// JSON spells bytes with escapes, which only a cast from varchar undoes.
		if blobs := regexp.MustCompile(`\bBLOB\b`).FindAllStringIndex(Bare(t.Native), -1); blobs != nil {
			spelt := []byte(t.Native)
			for _, at := range blobs {
				copy(spelt[at[0]:], "TEXT")
			}
			value = fmt.Sprintf("%s(%s as %s)", cast, value, spelt)
		}
	}
	return fmt.Sprintf("%s(%s as %s)", cast, value, t.Native)
}

// checkCast tries a column's cast and reads the values back, since DuckDB makes 13 of '12.7' without a word.
func (e *Engine) checkCast(ctx context.Context, column table.Column, a arrow.Array) error {
	t := column.Type
	if !madeFromText(t) {
		return nil
	}
	texts := a.(*array.String)
	sent := make([]*string, texts.Len())
	for i := range sent {
		if texts.IsValid(i) {
			sent[i] = new(texts.Value(i))
		}
	}
	list, err := json.Marshal(sent)
	if err != nil {
		return err
	}
	back := "cast(%s as varchar)"
	if t.Kind == table.Nested {
		back = "to_json(%s)"
	}
	sql := "select " + fmt.Sprintf(back, fromText("x", t, "try_cast")) + ` from (select unnest(from_json($1::varchar, '["varchar"]')) as x)`
	kept, err := borrow(e, func(c *Conn) ([][]*string, error) {
		return c.Strings(ctx, sql, Arg{Kind: table.Text, Text: string(list)})
	})
	if err != nil {
		return err
	}
	for i, text := range sent {
		got := kept[i][0]
		if text == nil || got != nil && (*got == *text || t.Kind != table.Other && sameValue(decodeJSON(*text), decodeJSON(*got))) {
			continue
		}
		reason := "does not fit " + t.Native
		if got != nil {
			reason += ", which would make it " + batch.Excerpt(*got)
		}
		return &batch.Misfit{Column: column.Name, Value: *text, Reason: reason, Row: i}
	}
	return nil
}

// unreadable is text that is not JSON, and equals only itself.
type unreadable string

func decodeJSON(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		return unreadable(text)
	}
	return value
}

// sameValue compares JSON by meaning: numbers by value, and members in any order.
func sameValue(sent, kept any) bool {
	switch a := sent.(type) {
	case []any:
		b, ok := kept.([]any)
		return ok && slices.EqualFunc(a, b, sameValue)
	case map[string]any:
		b, ok := kept.(map[string]any)
		for name, member := range a {
			ok = ok && sameValue(member, b[name])
		}
		return ok
	case json.Number:
		b, _ := kept.(json.Number)
		x, xOK := new(big.Rat).SetString(string(a))
		y, yOK := new(big.Rat).SetString(string(b))
		return xOK && yOK && x.Cmp(y) == 0
	}
	return sent == kept
}
