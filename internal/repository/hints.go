package repository

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

const (
	hintTable = "millrace_hints"
	// hintPatience bounds a look-up, which may meet a locked table, and hintPause is the rest after one that failed.
	hintPatience, hintPause = 2 * time.Second, 10 * time.Second
)

// Hints is the table of hints, in the repository's database or another. It is safe for concurrent use.
type Hints struct {
	// Open reaches the database. For reading a file that is not there, it gives connector.ErrNotFound.
	Open func(ctx context.Context, write bool) (*connection.Connection, error)
	// Lag is how long a table that had no rows is taken to have none still. With 0, every task looks.
	Lag time.Duration

	mu    sync.Mutex
	write bool
	// last is what was last read for each job, and for all under "". Nothing more is read until after.
	last  map[string][]hint.Row
	after time.Time
}

func hintsIn(c *connection.Connection) table.Name { return c.Full(table.Name{Name: hintTable}) }

// ErrCannotCreate is wrapped by the error for a table of hints that is not there, and cannot be made.
var ErrCannotCreate = errors.New("cannot create " + hintTable)

var errNoAnswer = errors.New("no answer in time")

// Create makes the table unless it is there, so a user who may not make tables can use one that another made.
func (h *Hints) Create(ctx context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.write, h.after = true, time.Now().Add(hintPause)
	c, err := h.Open(ctx, true)
	if err != nil {
		return fmt.Errorf("cannot reach %s: %w", hintTable, err)
	}
	rows, err := readHints(ctx, c, "")
	if err != nil && !errors.Is(err, errNoAnswer) {
		var failure error
		if errors.Is(err, connector.ErrNotFound) {
			failure = createHints(ctx, c)
		}
		// Another process may have made it meanwhile.
		if rows, err = readHints(ctx, c, ""); err != nil && failure != nil {
			err = fmt.Errorf("%w in %s: %w", ErrCannotCreate, c.Name, failure)
		}
	}
	if err == nil {
		h.last, h.after = map[string][]hint.Row{"": rows}, time.Time{}
	}
	return err
}

func createHints(ctx context.Context, c *connection.Connection) error {
	d, name := c.DB.Dialect(), hintsIn(c)
	sql := fmt.Sprintf(`create table if not exists %[1]s (job %[2]s not null, task %[2]s not null, hint text not null, module %[2]s,
	task_order integer, slot %[2]s, hint_order integer, environment %[2]s, expires_at %[3]s%[4]s`,
		d.Table(name), d.HintTable().Name, d.HintTable().Time, d.HintTable().Tail)
	if found, err := c.HasSchema(ctx, name.Schema); err == nil && !found {
		sql = "create schema if not exists " + d.Quote(name.Schema) + ";\n" + sql
	}
	_, err := c.DB.(connector.Direct).ExecDirect(ctx, sql)
	return err
}

// readHints gives the rows by hint_order. Those with none come last, the general before the particular, and then as they were inserted.
func readHints(ctx context.Context, c *connection.Connection, job string) ([]hint.Row, error) {
	// The task's own label and hints are not for this query.
	ctx, cancel := context.WithTimeout(connector.WithLabel(hint.With(ctx, nil), "millrace hints"), hintPatience)
	defer cancel()
	d, where := c.DB.Dialect(), ""
	if job != "" {
		where = fmt.Sprintf(" where job in (%s, %s)", d.Literal(job), d.Literal(hint.Any))
	}
	found, err := c.DB.(connector.Asker).Ask(ctx, `select job, task, hint, module, task_order, slot, hint_order, environment, expires_at,
	case when expires_at is null or `+d.HintTable().Live+` then 1 else 0 end from `+d.Table(hintsIn(c))+" h"+where+d.HintTable().Order)
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("cannot read %s in %s: %w", hintTable, c.Name, errNoAnswer)
	case errors.Is(err, connector.ErrWriting):
		return nil, err
	case err != nil:
		if _, missing := c.Describe(ctx, hintsIn(c)); errors.Is(missing, connector.ErrNotFound) {
			err = missing
		}
		return nil, fmt.Errorf("cannot read %s in %s: %w", hintTable, c.Name, err)
	}
	rows := make([]hint.Row, len(found))
	for i, v := range found {
		rows[i] = hint.Row{Job: v[0], Task: v[1], Hint: v[2], Module: v[3], TaskOrder: v[4], Slot: v[5], Order: v[6],
			Environment: v[7], ExpiresAt: v[8], Expired: v[9] == "0"}
	}
	rank := func(r hint.Row) int {
		if n, err := strconv.Atoi(r.Order); err == nil {
			return n
		}
		rank := math.MaxInt
		if r.Job == hint.Any {
			rank -= 2
		}
		if r.Task == hint.Any {
			rank--
		}
		return rank
	}
	slices.SortStableFunc(rows, func(a, b hint.Row) int { return cmp.Compare(rank(a), rank(b)) })
	return rows, nil
}

// Current gives the committed rows, which the caller must not change: all, or at least those that may be for a job.
// If the table cannot be read, it gives the error beside what it last read, and for a while only the latter.
func (h *Hints) Current(ctx context.Context, job string) (rows []hint.Row, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last, known := h.last[job]
	if !known {
		last = h.last[""]
	}
	if time.Now().Before(h.after) {
		return last, nil
	}
	c, err := h.Open(ctx, h.write)
	if err == nil && h.Lag > 0 && len(h.last[""]) == 0 {
		if rows, err = readHints(ctx, c, ""); err == nil {
			if h.last = (map[string][]hint.Row{"": rows}); len(rows) == 0 {
				h.after = time.Now().Add(h.Lag)
			}
			return rows, nil
		}
	} else if err == nil {
		rows, err = readHints(ctx, c, job)
	}
	switch {
	case errors.Is(err, connector.ErrWriting) || ctx.Err() != nil:
		return last, nil
	case errors.Is(err, connector.ErrNotFound):
		h.last, h.after = nil, time.Now().Add(time.Second)
		return nil, nil
	case err != nil:
		h.after = time.Now().Add(hintPause)
		return last, err
	case h.last == nil:
		h.last = map[string][]hint.Row{}
	}
	h.last[job] = rows
	return rows, nil
}

// Change removes the hints of a job's task in an environment, unless keep, and then adds text, unless it is empty.
// The empty task is every task. It counts the rows that it removed.
func (h *Hints) Change(ctx context.Context, job, task, environment, text string, keep bool) (removed int64, err error) {
	c, err := h.Open(ctx, true)
	if err != nil {
		return 0, err
	}
	begun, err := c.DB.Begin(ctx)
	if err != nil {
		return 0, err
	}
	defer begun.Close()
	session, d := begun.(connector.SQLSession), c.DB.Dialect()
	if !keep {
		sql := fmt.Sprintf("delete from %s where job = %s and coalesce(environment, '') = %s", d.Table(hintsIn(c)), d.Literal(job), d.Literal(environment))
		if task != "" {
			sql += " and task = " + d.Literal(task)
		}
		removed, err = session.Exec(ctx, sql)
	}
	if err == nil && text != "" {
		_, err = session.Exec(ctx, fmt.Sprintf("insert into %s (job, task, hint, environment) values (%s, %s, %s, nullif(%s, ''))",
			d.Table(hintsIn(c)), d.Literal(job), d.Literal(task), d.Literal(text), d.Literal(environment)))
	}
	if err != nil {
		return 0, fmt.Errorf("cannot change %s in %s: %w", hintTable, c.Name, err)
	}
	return removed, session.Commit(ctx)
}
