package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"millrace/internal/app"
	"millrace/internal/diag"
	"millrace/internal/project"
	"millrace/internal/repository"
	"millrace/internal/run"
)

func (c *cli) runs() *cobra.Command {
	var filter repository.Filter
	list := command(c, "list", "List runs, newest first", cobra.NoArgs,
		func(ctx context.Context, _ []string) ([]repository.Run, error) { return c.app.Runs(ctx, filter) },
		func(runs []repository.Run) {
			g := newGrid("run", "status", "jobs", "started", "took", "rows written")
			g.right[4], g.right[5] = true, true
			for _, r := range runs {
				g.add(r.ID, string(r.Status), run.Name(r.Jobs), moment(r.Started), took(r.Started, r.Ended), grouped(r.Written))
			}
			c.print(g)
		})
	list.Flags().IntVar(&filter.Limit, "limit", 50, "list at most `N` runs; 0 is all")
	list.Flags().StringVar(&filter.Job, "job", "", "only the runs of `JOB`")
	list.Flags().StringVar((*string)(&filter.Status), "status", "", "only the runs with this `STATUS`")

	show := command(c, "show ID|last", "Show a run's steps and tasks, with the SQL that was sent", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) (*repository.Detail, error) {
			return c.app.ShowRun(ctx, args[0])
		}, c.printRun)

	var options app.RunOptions
	restart := command(c, "restart ID|last", "Run a failed run again, from the step that failed", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) (*run.Result, error) {
			return c.app.Restart(ctx, args[0], options)
		}, c.summary())
	runFlags(restart.Flags(), &options)
	return group("runs", "Read the run log, and restart runs", list, show, restart, c.prune())
}

func (c *cli) prune() *cobra.Command {
	type pruned struct {
		Removed int `json:"removed"`
	}
	var age string
	var keep repository.Retention
	var cmd *cobra.Command
	cmd = command(c, "prune", "Remove old runs from the log", cobra.NoArgs,
		func(ctx context.Context, _ []string) (_ *pruned, err error) {
			if cmd.Flags().Changed("keep") && !cmd.Flags().Changed("older-than") {
				age = "0s"
			}
			if keep.OlderThan, err = project.ParseDuration(age); err != nil || keep.Keep < 0 {
				return nil, diag.Usagef(diag.Pos{}, "--older-than takes an age such as 30d or 12h, and --keep a count")
			}
			if err := c.confirm(fmt.Sprintf("Remove the runs older than %s, but for the newest %d?", age, keep.Keep)); err != nil {
				return nil, err
			}
			removed, err := c.app.PruneRuns(ctx, keep)
			return &pruned{removed}, err
		}, func(p *pruned) { c.say("removed %s", counted(p.Removed, "run")) })
	cmd.Flags().StringVar(&age, "older-than", "30d", "remove the runs older than `AGE`")
	cmd.Flags().IntVar(&keep.Keep, "keep", 0, "keep the newest `N` runs whatever their age; by itself, only those")
	return cmd
}

func moment(t time.Time) string { return t.Local().Format(time.DateTime) }

func took(from, to time.Time) string {
	if to.IsZero() {
		return ""
	}
	return seconds(to.Sub(from).Seconds())
}

func (c *cli) printRun(r *repository.Detail) {
	line := func(indent string, parts ...string) {
		c.block(indent, strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", "))
	}
	when := func(applies bool, format string, args ...any) string {
		if !applies {
			return ""
		}
		return fmt.Sprintf(format, args...)
	}
	line("", "run "+r.ID+": "+string(r.Status), "started "+moment(r.Started), took(r.Started, r.Ended),
		when(r.Environment != "", "environment %s", r.Environment), when(r.Attempt > 1, "attempt %d", r.Attempt),
		grouped(r.Read)+" read", grouped(r.Written)+" written")
	for _, s := range r.Steps {
		c.printf("\n")
		line("", "step "+s.Name+": "+string(s.Status), took(s.Started, s.Ended), when(s.Attempt > 1, "try %d", s.Attempt),
			when(s.Inserted > 0, "%s inserted", grouped(s.Inserted)), when(s.Updated > 0, "%s updated", grouped(s.Updated)),
			when(s.Deleted > 0, "%s deleted", grouped(s.Deleted)))
		c.block("  ", s.Message)
		for _, t := range s.Tasks {
			line("  ", "task "+t.Name+on(t.Connection)+": "+string(t.Status), when(t.Ignored, "ignored"),
				when(t.Status != repository.Skipped, "%s, %s", seconds(t.Seconds), counted(t.Rows, "row")))
			for _, note := range t.Notes {
				c.block("    -- ", note)
			}
			c.printUsed("    ", t.Hints)
			c.block("    ", t.SQL)
			if t.Ignored {
				c.block("    -- ", t.Error)
			}
		}
	}
}
