// Package cli is the command line: flags in, text or JSON out. Package app does the work.
package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"millrace/internal/app"
	"millrace/internal/diag"
)

// The exit codes.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// cli is one invocation.
type cli struct {
	dir, env         string
	vars             []string
	json, quiet, yes bool
	stdout, stderr   io.Writer
	app              *app.App
	display          *display
	// started says that the flags were in order, and answered that standard output has its JSON document.
	started, answered bool
}

// Main runs a command line, and gives its exit code.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once

	c := &cli{stderr: os.Stderr}
	out := newPipe(c.silence)
	c.stdout = out
	root := c.root()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if out.closed.Load() {
		return exitFailed
	}
	if err == nil {
		return exitDone
	}
	read := func(string) []byte { return nil }
	if c.started {
		read = c.app.ReadFile
	} else {
		c.json = c.json || slices.Contains(args, "--json")
	}
	if c.json && !c.answered {
		_ = c.writeJSON(nil, err)
	}
	fmt.Fprintln(c.stderr, diag.Format(err, read))
	if !c.started || diag.IsUsage(err) {
		return exitUsage
	}
	return exitFailed
}

func (c *cli) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "millrace",
		Short:         "Copy and transform data between databases and files",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&c.dir, "directory", "C", ".", "work as if started in `DIR`")
	flags.StringVar(&c.env, "env", os.Getenv("MILLRACE_ENV"), "use the environment `NAME` (or set MILLRACE_ENV)")
	flags.StringArrayVar(&c.vars, "var", nil, "set a variable, as `NAME=VALUE`")
	flags.BoolVar(&c.json, "json", false, "print one JSON document")
	flags.BoolVarP(&c.quiet, "quiet", "q", false, "print no progress, notices or summary")
	flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask before dropping something")
	root.SetFlagErrorFunc(usageFault)
	root.AddCommand(c.demo(), c.init(), c.copy(), c.run(), c.check(), c.explain(), c.build(), c.runs(), c.module(), c.hint(), c.conns(), c.query())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "development"
}

func usageFault(command *cobra.Command, err error) error {
	fault := diag.Usagef(diag.Pos{}, "%w", err).Hintf("usage: %s", command.UseLine())
	if name, ok := strings.CutPrefix(err.Error(), "unknown flag: "); ok {
		var known []string
		command.Flags().VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
		if diag.Nearest(name, known) != "" {
			return fault.Suggest(name, known)
		}
	}
	return fault
}

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short, RunE: func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return command.Help()
		}
		var known []string
		for _, sub := range commands {
			known = append(known, sub.Name())
		}
		return diag.Usagef(diag.Pos{}, "%s has no command %q", use, args[0]).Suggest(args[0], known)
	}}
	command.AddCommand(commands...)
	return command
}

// command makes a command that gives a result. Without --json, text prints it; it is not called for a nil result.
func command[T any](c *cli, use, short string, count cobra.PositionalArgs, work func(context.Context, []string) (T, error), text func(T)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(command *cobra.Command, args []string) error {
			if err := count(command, args); err != nil {
				return usageFault(command, err)
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if err := c.start(); err != nil {
				return err
			}
			result, err := work(command.Context(), args)
			if err != nil && command.Context().Err() != nil {
				err = errors.New("interrupted")
			}
			err = errors.Join(err, c.app.Close())
			c.display.close()
			switch {
			case reflect.ValueOf(result).IsZero() || c.answered:
				return err
			case c.json:
				return errors.Join(err, c.writeJSON(result, err))
			}
			text(result)
			return err
		},
	}
}

func (c *cli) options() (app.Options, error) {
	options := app.Options{Dir: c.dir, Env: c.env, Vars: map[string]string{}}
	for _, pair := range c.vars {
		name, value, ok := strings.Cut(pair, "=")
		if !ok {
			return options, diag.Usagef(diag.Pos{}, "--var takes NAME=VALUE")
		}
		options.Vars[name] = value
	}
	return options, nil
}

func (c *cli) start() error {
	options, err := c.options()
	if err != nil {
		return err
	}
	c.display = newDisplay(os.Stderr, c.quiet)
	options.Observer, options.Stdout = c.display, c.stdout
	c.app, c.started = app.New(options), true
	return nil
}

// moveTo makes a directory that the user named the one to work in.
func (c *cli) moveTo(dir string) {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(c.dir, dir)
	}
	c.app.Dir = dir
}

// writeJSON prints a result, with the failure that came with it.
func (c *cli) writeJSON(result any, failure error) error {
	c.answered = true
	encode := func(value any) []byte {
		var out bytes.Buffer
		encoder := json.NewEncoder(&out)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(value); err != nil {
			failure = errors.Join(failure, err)
		}
		return bytes.TrimSpace(out.Bytes())
	}
	document := encode(result)
	if failure != nil {
		if bytes.HasPrefix(document, []byte("[")) {
			document = encode(map[string]any{"results": result})
		} else if result == nil {
			document = encode(map[string]string{"status": "failed"})
		}
		message := encode(map[string]string{"message": diag.Format(failure, func(string) []byte { return nil })})
		document = fmt.Appendf(bytes.TrimSuffix(document, []byte("}")), `,"error":%s}`, message)
	}
	var out bytes.Buffer
	if err := json.Indent(&out, document, "", "  "); err != nil {
		return err
	}
	_, err := fmt.Fprintln(c.stdout, out.String())
	return err
}

func (c *cli) printf(format string, args ...any) { fmt.Fprintf(c.stdout, format, args...) }

// say prints a message, unless the user asked for quiet.
func (c *cli) say(format string, args ...any) {
	if !c.quiet {
		fmt.Fprintf(c.stderr, format+"\n", args...)
	}
}

// confirm asks before something is dropped. Where nobody can answer, --yes has to.
func (c *cli) confirm(question string) error {
	if c.yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return diag.Usagef(diag.Pos{}, "%s", question).Hintf("pass --yes to go ahead")
	}
	fmt.Fprintf(c.stderr, "%s [y/N] ", question)
	var answer string
	if _, _ = fmt.Fscanln(os.Stdin, &answer); !strings.HasPrefix(strings.ToLower(answer), "y") {
		return errors.New("nothing was changed")
	}
	return nil
}

// completeJobs offers the project's jobs to a shell.
func (c *cli) completeJobs(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	options, _ := c.options()
	return app.New(options).JobNames(), cobra.ShellCompDirectiveNoFileComp
}
