package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"millrace/internal/app"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/project"
	"millrace/internal/repository"
	"millrace/internal/run"
)

// This file has the commands that move data.

func runFlags(flags *pflag.FlagSet, options *app.RunOptions) {
	flags.IntVar(&options.Parallel, "parallel", 0, "run at most `N` steps at once (default: 4 to 8, by processors)")
	flags.BoolVar(&options.NoOptimize, "no-optimize", false, "read whole tables, and do all the work in the embedded engine")
}

// fileFlags adds a flag for each option of a file, and gives those that were set.
func fileFlags(flags *pflag.FlagSet) func() map[string]string {
	flagName := func(option string) string { return strings.ReplaceAll(option, "_", "-") }
	// The names in a project's files work as flags too.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName { return pflag.NormalizedName(flagName(name)) })
	for _, option := range project.FileOptions {
		flags.String(flagName(option.Name), "", option.Doc)
		if option.Switch {
			flags.Lookup(flagName(option.Name)).NoOptDefVal = "true"
		}
	}
	return func() map[string]string {
		options := map[string]string{}
		for _, option := range project.FileOptions {
			if f := flags.Lookup(flagName(option.Name)); f.Changed {
				options[option.Name] = f.Value.String()
			}
		}
		return options
	}
}

// loadingFlags adds the flags that are named after a mapping's keys, and gives their values.
func loadingFlags(flags *pflag.FlagSet) func() project.Loading {
	one := func(name, value, usage string) func() diag.Text {
		given := flags.String(name, value, usage)
		return func() diag.Text { return diag.Text{Value: *given, Pos: diag.Pos{File: "--" + name}} }
	}
	several := func(name, usage string) func() []diag.Text {
		given := flags.StringSlice(name, nil, usage)
		return func() (all []diag.Text) {
			for _, value := range *given {
				all = append(all, diag.Text{Value: strings.TrimSpace(value), Pos: diag.Pos{File: "--" + name}})
			}
			return all
		}
	}
	orderBy := several("order-by", "of rows with one key, take the last by these `COLUMNS`")
	deletes := one("deletes", "", "`WHAT` becomes of rows that the source lacks: keep, hard or soft for merge; keep or close for scd2")
	track := several("track", "for scd2, the `COLUMNS` whose change opens a version (default: all)")
	effective := one("effective", "", "for scd2, the `COLUMN` that dates a change")
	surrogate := one("surrogate-key", "", "for scd2, the `NAME` of a generated key")
	maxRejects := one("max-rejects", "", "let up to `N` rows, or N%, that do not fit go to TARGET_rejects")
	schemaChange := one("on-schema-change", "add", "`add` new columns to the target, evolve (also widen them) or fail")
	nul := one("nul", "keep", "`keep` NUL characters where the target can, or strip, replace or reject")
	outOfRange := one("out-of-range", "keep", "`keep` NaN, infinities and years past 9999 where the target can, or null or clamp")
	return func() project.Loading {
		return project.Loading{OrderBy: orderBy(), Deletes: deletes(), Track: track(), Effective: effective(), SurrogateKey: surrogate(),
			MaxRejects: maxRejects(), OnSchemaChange: schemaChange(), NUL: nul(), OutOfRange: outOfRange()}
	}
}

// summary gives the printer of a run's last line. The clock starts now.
func (c *cli) summary() func(*run.Result) {
	begin := time.Now()
	return func(r *run.Result) {
		took := time.Since(begin).Seconds()
		line := "run " + r.Run + " " + string(r.Status) + " in " + seconds(took) + ": " + counted(r.Written, "row") + " written"
		if r.Rejected > 0 {
			line += ", " + grouped(r.Rejected) + " rejected"
		}
		if r.Status == repository.Done && took >= 1 && r.Written > 0 {
			line += ", " + grouped(int64(float64(r.Written)/took)) + " rows/s"
		}
		c.say("%s", line)
	}
}

func (c *cli) copy() *cobra.Command {
	var request app.Copy
	var loading func() project.Loading
	var options func() map[string]string
	cmd := command(c, "copy SOURCE TARGET", "Copy tables or files; no project is needed", cobra.ExactArgs(2),
		func(ctx context.Context, args []string) (*run.Result, error) {
			request.Source, request.Target, request.FileOptions = args[0], args[1], options()
			if c.json && request.Target == "-" {
				return nil, diag.Usagef(diag.Pos{}, "--json and the rows cannot both go to standard output").Hintf("for rows as JSON, give --format json")
			}
			request.Loading = loading()
			return c.app.Copy(ctx, request)
		}, c.summary())
	cmd.Example = `  millrace copy shop.sqlite postgres://localhost/shop
  millrace copy postgres://localhost/shop orders.parquet --table orders --where "total > 100"
  millrace copy customers.csv duckdb:warehouse.duckdb --mode replace`
	flags := cmd.Flags()
	options, loading = fileFlags(flags), loadingFlags(flags)
	flags.StringArrayVar(&request.Tables, "table", nil, "copy the tables that match `PATTERN`; may be repeated (default: all)")
	flags.StringVar(&request.SQL, "sql", "", "copy the result of a `QUERY` in the source's own SQL")
	flags.StringVar(&request.To, "to", "", "call the one table `NAME` in the target")
	flags.StringVar(&request.Mode, "mode", "create", "how rows get in: "+strings.Join(project.Modes, ", "))
	flags.StringSliceVar(&request.Key, "key", nil, "the `COLUMNS` that identify a row")
	flags.StringSliceVar(&request.Select, "select", nil, "copy only these `COLUMNS`")
	flags.StringVar(&request.Where, "where", "", "copy only the rows that meet an `EXPRESSION` in DuckDB's SQL")
	flags.StringVar(&request.Format, "format", "", "the `FORMAT` of files whose names do not tell")
	runFlags(flags, &request.RunOptions)
	return cmd
}

func (c *cli) run() *cobra.Command {
	var options app.RunOptions
	cmd := command(c, "run [JOB...|FILE.scenario]", "Run jobs; with no name, every mapping; +JOB adds what a job needs", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (*run.Result, error) { return c.app.Run(ctx, args, options) }, c.summary())
	runFlags(cmd.Flags(), &options)
	cmd.Flags().StringVar(&options.Key, "run-key", "", "restart the run that has this `KEY`, if there is one")
	cmd.ValidArgsFunction = c.completeJobs
	return cmd
}

func (c *cli) demo() *cobra.Command {
	summary := c.summary()
	return command(c, "demo [DIR]", "Write a sample project, run it and show the results", cobra.MaximumNArgs(1),
		func(ctx context.Context, args []string) (*run.Result, error) {
			c.moveTo(append(args, "millrace-demo")[0])
			result, err := c.app.Demo(ctx)
			if err != nil || c.json {
				return result, err
			}
			c.display.close()
			summary(result)
			c.say("")
			_, err = c.app.Query(ctx, app.DemoConnection, app.DemoQuery, nil, func(rows *connector.Rows) error { return writeTable(ctx, c.stdout, rows) })
			c.say("\nThe project is in %[1]s. Read its mappings, then try:\n  millrace -C %[1]s explain sales\n"+
				"  millrace -C %[1]s run --var since=2024-10-01\n  millrace -C %[1]s runs show last", c.app.Dir)
			return result, err
		}, func(*run.Result) {})
}
