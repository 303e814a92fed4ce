package transform

import (
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/table"
)

const boundaryRows = 1000

// Each type takes those of these texts that it can hold.
var (
	edgeNumbers = strings.Fields("0 1 -1 2 -2 3 -3 7 -7 10 100 -100 1000 0.5 -0.5 2.5 0.01 -0.01")
	edgeFloats  = strings.Fields("NaN Infinity -Infinity -0.0 1e300 -1e300 1e-300 9007199254740992")
	edgeTexts   = []string{"", " ", "a", "A", "a ", " a", "ab", "0", "12", "-1", "é", "ß", "%", "'", "\n"}
	edgeOthers  = []string{"true", "false", "1970-01-01", "2024-02-29", "1999-12-31 23:59:59", "0001-01-01", "9999-12-31", "infinity", "-infinity",
		"00:00:00", "23:59:59", "00000000-0000-0000-0000-000000000000", "null", "{}", "[]"}
)

// boundaries makes rows of the values where code and contracts tend to part: the ends of each type,
// NULL, and the contract's own constants with their neighbours.
func boundaries(columns []table.Column, contract *Contract) []batch.Batch {
	var constants []string
	for _, e := range append(slices.Clip(contract.Exprs), contract.Fails) {
		if e == nil {
			continue
		}
		for part := range e.All() {
			if d, ok := parseDecimal(part.Text); ok && part.IsLiteral() {
				step := decimal{small: 1, scale: d.scale}
				constants = append(constants, d.plus(step).String(), d.plus(step.negated()).String())
			}
			if part.IsLiteral() {
				constants = append(constants, part.Text)
			}
		}
	}
	random, arrays, count := rand.New(rand.NewPCG(1, 1)), []arrow.Array{}, 1
	for _, c := range columns {
		values := edges(c, constants)
		if values.Len() == 0 {
			return nil
		}
		rows := make([]int, boundaryRows)
		for i := range rows {
			if rows[i] = i; i >= values.Len() {
				rows[i] = random.IntN(values.Len())
			}
		}
		arrays, count = append(arrays, take(batch.NewVector(c.Type), values, rows)), boundaryRows
	}
	return []batch.Batch{array.NewRecordBatch(batch.Schema(columns), arrays, int64(count))}
}

func edges(c table.Column, constants []string) arrow.Array {
	texts := edgeOthers
	switch kind := c.Type.Kind; {
	case kind.IsInteger() || kind == table.Decimal:
		limits, step := rangeOf(c.Type), decimal{small: 1, scale: c.Type.Scale}
		texts = append(slices.Clip(edgeNumbers), limits.low.String(), limits.high.String(), limits.low.plus(step).String(), limits.high.plus(step.negated()).String())
	case kind.IsNumber():
		texts = slices.Concat(edgeNumbers, edgeFloats)
	case kind == table.Text || kind == table.Bytes:
		texts = edgeTexts
	case kind == table.Nested || kind == table.Other: // only its database knows which texts are values
		texts, constants = nil, nil
	}
	v, parse := batch.NewVector(c.Type), batch.Parse(c.Type)
	for _, text := range slices.Concat(texts, constants) {
		_ = parse(v, []byte(text)) // which appends nothing that the type does not hold
	}
	if !c.NotNull {
		v.Null()
	}
	return v.Array()
}
