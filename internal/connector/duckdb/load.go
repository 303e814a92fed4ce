package duckdb

import (
	"context"
	"fmt"
	"sync/atomic"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/duck"
	"millrace/internal/table"
)

func (s *session) Load(ctx context.Context, load connector.Load) (count int64, err error) {
	err = s.tuned(ctx, func(c *duck.Conn) error {
		count, err = Insert(ctx, c, s.db.qualified(load.Table.Name), load)
		// Some of the rows may be in, and nothing can take only those out.
		s.broken = err
		return err
	})
	return count, err
}

// Insert adds a load's rows to a table of the engine, which is spelt as SQL, and counts them.
func Insert(ctx context.Context, c *duck.Conn, into string, load connector.Load) (int64, error) {
	if load.Rows.EngineSQL != "" && sameStorage(load.Rows.Columns, load.Columns) {
		sql := fmt.Sprintf("insert into %s (%s) select * from (%s)", into, sqlOf.QuoteAll(table.Names(load.Columns)), duck.Subquery(load.Rows.EngineSQL))
		load.Sending(sql)
		count, err := c.Exec(ctx, sql)
		if err == nil {
			load.Sent(int(count))
		}
		return count, err
	}
	appender, err := c.Append(ctx, into, load.Columns)
	if err != nil {
		return 0, err
	}
	defer appender.Close()
	load.Sending(appender.SQL)
	var count atomic.Int64
	err = load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
		write, free := appender.Writer(ctx)
		defer free()
		return part.Read(ctx, func(b batch.Batch) error {
			if err := write(b); err != nil {
				return err
			}
			count.Add(b.NumRows())
			load.Sent(int(b.NumRows()))
			return nil
		})
	})
	if err != nil {
		return 0, err
	}
	return count.Load(), appender.Flush(ctx)
}

// sameStorage reports whether the engine may assign the flow's values unchecked. BIGNUM, for one, is
// an unbounded Numeric, but rounds a fraction.
func sameStorage(flow, columns []table.Column) bool {
	for i, c := range columns {
		if t := c.Type; t.Kind == table.Numeric && t.Dialect == duck.Dialect && flow[i].Type != t {
			return false
		}
	}
	return true
}
