package postgres

import (
	"context"
	"fmt"
	"strings"

	"millrace/internal/connector"
)

const (
	// leastPages is the smallest range that is worth a connection.
	leastPages = 512
	// firstRangeScans is the first version that reads a range of pages without scanning them all.
	firstRangeScans = 14
)

// One range of pages is read from every partition, so the largest sets the bounds.
// Only plain heaps have such ranges, and a grant of single columns does not cover ctid.
const pagesSQL = `WITH RECURSIVE tree(oid) AS (
	SELECT to_regclass($1)::oid UNION SELECT inhrelid FROM pg_catalog.pg_inherits JOIN tree ON inhparent = tree.oid)
SELECT max(pg_relation_size(c.oid)) / current_setting('block_size')::int
FROM tree JOIN pg_catalog.pg_class c USING (oid)
HAVING bool_and(c.relkind = 'p' OR c.relkind IN ('r', 'm') AND c.relam = 2) AND has_table_privilege(to_regclass($1), 'SELECT')`

// split gives queries that together read each of q's rows once.
func (c *conn) split(ctx context.Context, q connector.Query) ([]string, error) {
	whole := []string{q.SQL}
	if q.Narrow == nil || q.Table == nil || q.Parallel < 2 || c.major < firstRangeScans {
		return whole, nil
	}
	rows, err := c.query(ctx, pagesSQL, sqlOf.Table(q.Table.Name))
	if err != nil || len(rows) == 0 {
		return whole, err
	}
	pages := number(rows[0][0])
	parts := min(int64(q.Parallel), pages/leastPages)
	if parts < 2 {
		return whole, nil
	}
	var queries []string
	for i := range parts {
		var bounds []string
		if i > 0 {
			bounds = append(bounds, fmt.Sprintf("ctid >= '(%d,0)'::tid", pages*i/parts))
		}
		if i < parts-1 {
			bounds = append(bounds, fmt.Sprintf("ctid < '(%d,0)'::tid", pages*(i+1)/parts))
		}
		queries = append(queries, q.Narrow(strings.Join(bounds, " AND ")))
	}
	return queries, nil
}
