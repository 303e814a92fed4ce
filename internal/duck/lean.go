package duck

import (
	"context"
	"strconv"
	"time"
)

const (
	// leanGrowth is how much the engine may take on top of what it could not give up last time.
	leanGrowth = 64 << 20
	leanTick   = 20 * time.Millisecond
)

// Lean readies the engine for plain copies, which need little memory however many rows they move.
// It sheds what the engine can do without, rather than lower the limit, which would fail a copy
// that has an index, hundreds of columns or very long values.
func (e *Engine) Lean() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lean = true; e.admin != nil {
		e.startShedding()
	}
}

// ExpectColumns readies new files for tables of so many columns. DuckDB holds a row group
// in memory while it writes it, so those of wide tables get fewer rows.
func (e *Engine) ExpectColumns(n int) {
	const wide, groupValues, step = 128, 3_300_000, 2048
	if n > wide {
		e.groupRows.Store(int64(max(groupValues/n/step, 1) * step))
	}
}

func (e *Engine) startShedding() {
	if e.stopShedding != nil {
		return
	}
	// From here on the admin connection is the goroutine's. A failure here costs only memory.
	// Several threads would write row groups that the commit holds and writes again, which is also slower.
	c, quit, done := e.admin, make(chan struct{}), make(chan struct{})
	_, _ = c.Exec(context.Background(), `set threads = 1; set write_buffer_row_group_count = 1;
		set allocator_flush_threshold = '16MB'; set allocator_bulk_deallocation_flush_threshold = '16MB'`)
	e.stopShedding = func() {
		close(quit)
		<-done
	}
	go func() {
		defer close(done)
		shed(c, quit)
	}()
}

func shed(c *Conn, quit <-chan struct{}) {
	ctx := context.Background()
	usage, err := c.Prepare(ctx, "select sum(memory_usage_bytes)::bigint from duckdb_memory()")
	if err != nil {
		return
	}
	defer usage.Close()
	used := func() (bytes int64) {
		if rows, err := usage.strings(ctx, nil); err == nil {
			bytes, _ = strconv.ParseInt(*rows[0][0], 10, 64)
		}
		return bytes
	}
	var floor int64
	for tick := time.Tick(leanTick); ; {
		select {
		case <-quit:
			return
		case <-tick:
		}
		now := used()
		if floor = min(floor, now); now > floor+leanGrowth {
			evict(ctx, c)
			floor = used()
		}
	}
}

// evict frees every block that is not in use. DuckDB has no call for that, but does it in trying to meet
// a new limit, and keeps the old limit when it cannot. An index stays in memory, so it never can.
func evict(ctx context.Context, c *Conn) {
	_, _ = c.Exec(ctx, `create temp table if not exists ballast (a integer primary key);
		insert or ignore into ballast values (1); set memory_limit = '1B'`)
}
