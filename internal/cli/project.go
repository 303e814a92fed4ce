package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"millrace/internal/app"
)

// This file has the commands that make and look at a project.

func (c *cli) init() *cobra.Command {
	type made struct {
		Directory string `json:"directory"`
	}
	return command(c, "init [DIR]", "Make an empty project", cobra.MaximumNArgs(1),
		func(_ context.Context, args []string) (*made, error) {
			c.moveTo(append(args, ".")[0])
			if err := c.app.Init(); err != nil {
				return nil, err
			}
			return &made{c.app.Dir}, nil
		}, func(m *made) {
			c.say("Made a project in %s. Name its connections in millrace.yaml, then write a mapping in mappings/.", m.Directory)
		})
}

func (c *cli) check() *cobra.Command {
	cmd := command(c, "check [JOB...]", "Validate files and connections; changes nothing", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (*app.Checked, error) { return c.app.Check(ctx, args) },
		func(r *app.Checked) {
			c.say("ok: %s, %s", counted(len(r.Jobs), "job"), counted(len(r.Connections), "connection"))
		})
	cmd.ValidArgsFunction = c.completeJobs
	return cmd
}

func (c *cli) build() *cobra.Command {
	var file string
	cmd := command(c, "build JOB", "Write a job's scenario, to be run in any environment", cobra.ExactArgs(1),
		func(ctx context.Context, args []string) (*app.Built, error) { return c.app.Build(ctx, args[0], file) },
		func(r *app.Built) { c.say("wrote %s: %s", r.File, strings.Join(r.Jobs, ", ")) })
	cmd.Flags().StringVarP(&file, "output", "o", "", "write to `FILE.scenario` (default: JOB.scenario)")
	cmd.ValidArgsFunction = c.completeJobs
	return cmd
}

func (c *cli) module() *cobra.Command {
	return group("module", "List and print modules",
		command(c, "list", "List the built-in modules and the project's own", cobra.NoArgs,
			func(context.Context, []string) ([]app.Module, error) { return c.app.Modules() },
			func(modules []app.Module) {
				g := newGrid("name", "from", "description")
				for _, m := range modules {
					if m.Builtin {
						m.File = "built in"
					}
					g.add(m.Name, m.File, m.Description)
				}
				c.print(g)
			}),
		command(c, "show NAME", "Print a module, to read or to copy", cobra.ExactArgs(1),
			func(_ context.Context, args []string) (*app.Module, error) { return c.app.ShowModule(args[0]) },
			func(m *app.Module) { c.printf("%s", m.Text) }))
}

func (c *cli) conns() *cobra.Command {
	list := func(test bool) func(context.Context, []string) ([]app.Conn, error) {
		return func(ctx context.Context, args []string) ([]app.Conn, error) { return c.app.Conns(ctx, args, test) }
	}
	return group("conns", "List and try connections",
		command(c, "list", "List the environment's connections", cobra.NoArgs, list(false), func(conns []app.Conn) {
			g := newGrid("name", "kind", "location")
			for _, conn := range conns {
				problem, _, _ := strings.Cut(conn.Detail, "\n")
				g.add(conn.Name, conn.Kind, conn.Location+problem)
			}
			c.print(g)
		}),
		command(c, "test [NAME...]", "Try to reach connections", cobra.ArbitraryArgs, list(true), func(conns []app.Conn) {
			g := newGrid("name", "status", "found")
			for _, conn := range conns {
				g.add(conn.Name, conn.Status, conn.Detail)
			}
			c.print(g)
		}),
		command(c, "tables NAME", "List the tables of a connection or other location", cobra.ExactArgs(1),
			func(ctx context.Context, args []string) ([]app.Table, error) { return c.app.Tables(ctx, args[0]) },
			func(tables []app.Table) {
				g := newGrid("name", "kind")
				for _, t := range tables {
					g.add(strings.TrimPrefix(t.Schema+"."+t.Name, "."), t.Kind)
				}
				c.print(g)
			}))
}
