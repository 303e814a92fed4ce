package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"millrace/internal/run"
)

func (c *cli) explain() *cobra.Command {
	var stages, noOptimize bool
	cmd := command(c, "explain JOB", "Show a job's plan, SQL and optimizer decisions; changes nothing", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) (*run.Explanation, error) {
			e, err := c.app.Explain(ctx, args[0], noOptimize)
			if e != nil && !stages {
				e.DropStages()
			}
			return e, err
		}, func(e *run.Explanation) { c.printExplanation(e, "") })
	cmd.Flags().BoolVar(&stages, "stages", false, "show each task's text after each stage, with what is still deferred")
	cmd.Flags().BoolVar(&noOptimize, "no-optimize", false, "explain a run with --no-optimize")
	cmd.ValidArgsFunction = c.completeJobs
	return cmd
}

// block prints lines under an indent.
func (c *cli) block(indent, text string) {
	for line := range strings.Lines(strings.TrimRight(text, "\n")) {
		c.printf("%s\n", strings.TrimRight(indent+printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")), " "))
	}
}

func on(connection string) string {
	if connection == "" {
		return ""
	}
	return " on " + connection
}

func (c *cli) printExplanation(e *run.Explanation, indent string) {
	title := e.Kind + " " + e.Job
	if e.Target != "" {
		title += ", to " + e.Target + " by module " + e.Module
	}
	c.block(indent, strings.TrimPrefix(title, "set "))
	for _, note := range e.Notes {
		c.block(indent+"  ", note)
	}
	if e.Steps != nil {
		for _, step := range e.Steps {
			c.printf("\n")
			c.printExplanation(step, indent+"  ")
		}
		return
	}
	heading := func(text string) { c.printf("\n%s%s\n", indent, text) }
	if e.Plan != "" {
		heading("Plan")
		c.block(indent+"  ", e.Plan)
		heading("Columns")
		for _, column := range e.Columns {
			c.block(indent+"  ", column.Name+" "+column.Type.String())
		}
	}
	for i, read := range e.Reads {
		if i == 0 {
			heading("Reads")
		}
		if read.As != "" {
			read.Connection += ", as " + read.As
		}
		c.block(indent+"  ", "from "+read.Connection)
		c.printUsed(indent+"    ", read.Hints)
		c.block(indent+"    ", read.SQL)
	}
	heading("Tasks")
	for _, task := range e.Tasks {
		c.printTask(task, indent+"  ")
	}
	for i, d := range e.Decisions {
		if i == 0 {
			heading("Decisions")
		}
		c.block(indent+"  ", map[bool]string{true: "applied ", false: "refused "}[d.Applied]+d.Rule+": "+d.Reason)
	}
}

func (c *cli) printTask(task run.ExplainedTask, indent string) {
	if task.Skipped {
		task.Notes = append(task.Notes, "skipped")
	}
	c.block(indent, task.Name+on(task.Connection))
	for _, note := range task.Notes {
		c.block(indent+"  -- ", note)
	}
	c.printUsed(indent+"  ", task.Hints)
	for _, stage := range task.Stages {
		c.block(indent+"  ", stage.Part+" after the "+stage.Stage.String()+" stage")
		c.block(indent+"    ", stage.Text)
		for _, d := range stage.Deferred {
			c.block(indent+"    -- ", "deferred until "+d.Until.String()+": "+d.Source+", because "+d.Why)
		}
	}
	if len(task.Stages) > 0 && task.SQL != "" {
		c.block(indent+"  ", "as sent")
		indent += "  "
	}
	c.block(indent+"  ", task.SQL)
}
