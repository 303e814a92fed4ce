package mysql

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// ranges gives at most this many queries, which together read each of q's rows once.
// They divide the span of the key's first column, if that is an integer.
func (c *conn) ranges(ctx context.Context, q connector.Query, most int) ([]string, error) {
	whole, t := []string{q.SQL}, q.Table
	i := slices.IndexFunc(t.Columns, func(c table.Column) bool { return len(t.Key) > 0 && c.Name == t.Key[0] })
	if i < 0 {
		return whole, nil
	}
	if base, _, _ := parts(t.Columns[i].Type.Native); !strings.HasSuffix(base, "int") || !t.Columns[i].Type.Kind.IsInteger() {
		return whole, nil
	}
	key := sqlOf.Quote(t.Key[0])
	rows, err := c.query(ctx, fmt.Sprintf("SELECT min(%s), max(%[1]s) FROM %s;", key, sqlOf.Table(t.Name))+sizeSQL(t.Name))
	if err != nil {
		return nil, err
	}
	n := int64(min(most, worth(rows[1:])))
	low, found := new(big.Int).SetString(rows[0][0], 10)
	span, _ := new(big.Int).SetString(rows[0][1], 10)
	if n < 2 || !found || span.Sub(span, low).Cmp(big.NewInt(n)) < 0 {
		return whole, nil
	}
	bound := func(i int64) string {
		x := new(big.Int).Mul(span, big.NewInt(i))
		return x.Add(low, x.Div(x, big.NewInt(n))).String()
	}
	var queries []string
	for i := range n {
		var bounds []string
		if i > 0 {
			bounds = append(bounds, key+" >= "+bound(i))
		}
		if i < n-1 {
			bounds = append(bounds, key+" < "+bound(i+1))
		}
		queries = append(queries, q.Narrow(strings.Join(bounds, " AND ")))
	}
	return queries, nil
}
