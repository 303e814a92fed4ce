package structure

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"millrace/internal/compile"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// perTask is the most statements in one transaction, whose locks a server has to find room for.
const perTask = 200

func (c *Copy) needsFinish() bool {
	numbers := c.ddl.Counters == dialect.Identities || c.ddl.Counters == dialect.AutoIncrement
	counts := func(r table.Rule) bool { return r.Counter != nil && (!r.Counter.Implicit || numbers) }
	return len(c.objects.made) > 0 && len(c.source.Sequences) > 0 || slices.ContainsFunc(c.Tables, func(t *Table) bool {
		return t.unfinished || slices.ContainsFunc(cmp.Or(c.target.Tables[t.to], t.has).Rules, counts)
	})
}

// Finish builds the job that follows all rows. It starts from the target as it is by then, so it also ends what a killed copy began.
func (c *Copy) Finish(ctx context.Context, name string) (*compile.Job, error) {
	target, err := c.readTarget(ctx, func(*Table) bool { return true })
	if err != nil {
		return nil, err
	}
	var completions, keys, marks []compile.Statement
	source := c.source
	counted := len(target.Sequences) > 0
	for _, t := range c.Tables {
		existing := target.Tables[t.to]
		if existing == nil {
			continue
		}
		counted = counted || slices.ContainsFunc(existing.Rules, func(r table.Rule) bool { return r.Counter != nil })
		// A source that has no structure is not the one that the table came from.
		if existing.Comment != unfinishedMark || source.Tables[t.From] == nil {
			continue
		}
		if c.ddl.Apart {
			completions = append(completions, c.completion(t, existing)...)
		}
		statements, whole := c.laterKeys(t, target)
		if keys = append(keys, statements...); whole {
			marks = append(marks, compile.Statement{SQL: fmt.Sprintf(c.ddl.NoComment, c.d.Table(t.to))})
		}
	}
	if counted {
		if source, err = c.readSource(ctx); err != nil {
			return nil, err
		}
	}
	job := procedure(name)
	add := func(name string, statements []compile.Statement) {
		for some := range slices.Chunk(statements, perTask) {
			job.Tasks = append(job.Tasks, c.task(name, true, some))
		}
	}
	add("move", c.positions(source, target))
	add("add", completions)
	add("add", keys)
	add("mark as finished", marks)
	return job, nil
}
