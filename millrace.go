// Package millrace is the Go API of Millrace, a data-integration engine.
package millrace

import (
	"os"

	"millrace/internal/cli"
)

// Main runs the millrace command line with the process's arguments, and exits.
func Main() { os.Exit(cli.Main(os.Args[1:])) }
