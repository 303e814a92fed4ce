package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"millrace/internal/app"
	"millrace/internal/repository"
	"millrace/internal/run"
)

func (c *cli) hint() *cobra.Command {
	var add bool
	set := command(c, "set JOB TASK HINT", "Give a task a hint, in place of those that it has", cobra.ExactArgs(3),
		func(ctx context.Context, args []string) (*app.HintChange, error) {
			return c.app.SetHint(ctx, args[0], args[1], args[2], add)
		}, func(change *app.HintChange) { c.say("added 1 hint, removed %d", change.Removed) })
	set.Flags().BoolVar(&add, "add", false, "keep the task's other hints")

	unset := command(c, "unset JOB [TASK]", "Remove the hints of a task, or of a whole job", cobra.RangeArgs(1, 2),
		func(ctx context.Context, args []string) (*app.HintChange, error) {
			return c.app.UnsetHints(ctx, args[0], append(args, "")[1])
		}, func(change *app.HintChange) { c.say("removed %s", counted(change.Removed, "hint")) })

	list := command(c, "list", "List the hints, and say which would not be used", cobra.NoArgs,
		func(ctx context.Context, _ []string) ([]app.Hint, error) { return c.app.Hints(ctx) }, c.printHints)

	var limit int
	history := command(c, "history [JOB [TASK]]", "Show how the times of tasks changed with their hints", cobra.MaximumNArgs(2),
		func(ctx context.Context, args []string) ([]repository.Timing, error) {
			args = append(args, "", "")
			return c.app.HintHistory(ctx, args[0], args[1], limit)
		}, func(timings []repository.Timing) {
			g := newGrid("run", "started", "job", "task", "status", "took", "rows", "hints")
			g.right[5], g.right[6] = true, true
			for _, t := range timings {
				g.add(t.Run, moment(t.Started), t.Job, t.Task, string(t.Status), seconds(t.Seconds), grouped(t.Rows), strings.Join(t.Hints, "; "))
			}
			c.print(g)
		})
	history.Flags().IntVar(&limit, "limit", 50, "show at most `N` lines; 0 is all")

	try := command(c, "try JOB TASK HINT", "Show the database's plan without a hint and with it; runs nothing", cobra.ExactArgs(3),
		func(ctx context.Context, args []string) (*run.Trial, error) {
			return c.app.TryHint(ctx, args[0], args[1], args[2])
		}, c.printTrial)
	return group("hint", "Tune statements through the hints table", set, list, unset, history, try)
}

func (c *cli) printHints(hints []app.Hint) {
	g := newGrid("job", "task", "hint", "with", "problem")
	for _, h := range hints {
		var with []string
		for _, column := range [][2]string{{"module", h.Module}, {"task_order", h.TaskOrder}, {"slot", h.Slot},
			{"hint_order", h.Order}, {"environment", h.Environment}, {"expires_at", h.ExpiresAt}} {
			if column[1] != "" {
				with = append(with, column[0]+" "+column[1])
			}
		}
		g.add(h.Job, h.Task, h.Hint, strings.Join(with, ", "), h.Problem)
	}
	c.print(g)
}

func (c *cli) printTrial(trial *run.Trial) {
	show := func(heading string, planned run.Planned) {
		c.block("", heading)
		c.block("  ", planned.SQL)
		c.printf("\n")
		c.block("    ", planned.Plan)
		c.printf("\n")
	}
	show("Without the hint", trial.Without)
	show("With the hint", trial.With)
	c.block("", map[bool]string{true: "The plan changes.", false: "The plan stays the same."}[trial.Changed])
}

func (c *cli) printUsed(indent string, hints []string) {
	for _, h := range hints {
		c.block(indent+"-- ", "hint: "+h)
	}
}
