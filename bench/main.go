// Command bench times Millrace beside a baseline that does the same work, and checks both results.
// `make bench` builds Millrace, starts the servers and runs it.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// workload is one row of the report. Its commands are run by bash, with the variables that lab.shell sets.
type workload struct {
	name string
	// target is the least ratio of the baseline's time to Millrace's. With no baseline, limit is the most seconds.
	target, limit float64
	// setup runs once, and reset before each timed command.
	setup, reset string
	baseline     string
	millrace     string
	// After each timed command, got must print what want does.
	got, want string
	// baselineGot replaces got after the baseline, if that leaves its result in another form.
	baselineGot string
}

var workloads []workload

type lab struct {
	dir string
	env []string
}

func main() {
	rows := flag.Int("rows", 2_000_000, "rows in the table lineitem")
	times := flag.Int("times", 3, "how often to run each command; the median counts")
	only := flag.String("only", "", "run only the workloads that match this regular expression")
	binary := flag.String("millrace", "bin/millrace", "the binary to time")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := bench(ctx, *binary, *only, *rows, *times)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, binary, only string, rows, times int) error {
	chosen, err := regexp.Compile("(?i)" + only)
	if err != nil {
		return err
	}
	if os.Getenv("MILLRACE_TEST_PSQL") == "" {
		return errors.New("no servers: run make bench")
	}
	dir, err := os.MkdirTemp("", "millrace-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	database := func(variable string) string {
		url := os.Getenv(variable)
		return url[:strings.LastIndexByte(url, '/')+1] + fmt.Sprint("bench_", rows)
	}
	l := &lab{dir: dir, env: append(os.Environ(), "MILLRACE="+binary, fmt.Sprint("ROWS=", rows),
		"SOURCE="+database("MILLRACE_TEST_POSTGRES"), "TARGET="+database("MILLRACE_TEST_POSTGRES_2"), "MYSQL="+database("MILLRACE_TEST_MYSQL"))}
	if _, err := l.shell(ctx, generate); err != nil {
		return err
	}
	fmt.Printf("%-42s %10s %10s %7s %8s %8s\n", fmt.Sprintf("%d rows, median of %d", rows, times), "baseline s", "millrace s", "ratio", "target", "peak MB")
	for _, w := range workloads {
		if chosen.MatchString(w.name) {
			// Each has a folder of its own, so that none meets another's project.
			if l.dir, err = os.MkdirTemp(dir, ""); err != nil {
				return err
			}
			if err := l.report(ctx, w, times); err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
		}
	}
	return nil
}

// measure is what a command cost. The peak is that of its largest process.
type measure struct {
	output  string
	seconds float64
	peakMB  int64
}

const prelude = `set -euo pipefail
sql() { "$MILLRACE_TEST_PSQL" -XAtq -v ON_ERROR_STOP=1 "$@"; }
maria() { local port=${MYSQL##*:}; "$MILLRACE_TEST_MARIADB" --no-defaults -h 127.0.0.1 -P "${port%/*}" -u root -NB "$@"; }
millrace() { "$MILLRACE" --quiet "$@"; }
export PGOPTIONS='-c client_min_messages=warning' PGTZ=UTC
`

func (l *lab) shell(ctx context.Context, script string) (measure, error) {
	command := exec.CommandContext(ctx, "bash", "-c", prelude+script)
	command.Dir, command.Env, command.Stderr = l.dir, l.env, os.Stderr
	begin := time.Now()
	output, err := command.Output()
	if err != nil {
		return measure{}, fmt.Errorf("%w: %s", err, script)
	}
	peak := command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
	if runtime.GOOS == "darwin" { // which counts bytes
		peak >>= 10
	}
	return measure{string(output), time.Since(begin).Seconds(), peak}, nil
}

// once times a command from a quiet start, and checks its result.
func (l *lab) once(ctx context.Context, w workload, script, got, want string) (measure, error) {
	if _, err := l.shell(ctx, w.reset+"\n"+`sql "$SOURCE" -c checkpoint; sql "$TARGET" -c checkpoint; sync`); err != nil {
		return measure{}, err
	}
	m, err := l.shell(ctx, script)
	if err != nil {
		return m, err
	}
	result, err := l.shell(ctx, got)
	if err == nil && (result.output != want || want == "") {
		err = fmt.Errorf("wrong result after %s: got %q, want %q", script, result.output, want)
	}
	return m, err
}

func (l *lab) report(ctx context.Context, w workload, times int) error {
	if _, err := l.shell(ctx, w.setup); err != nil {
		return err
	}
	want, err := l.shell(ctx, w.want)
	if err != nil {
		return err
	}
	var theirs, ours []float64
	var peak int64
	for range times {
		if w.baseline != "" {
			m, err := l.once(ctx, w, w.baseline, cmp.Or(w.baselineGot, w.got), want.output)
			if theirs = append(theirs, m.seconds); err != nil {
				return err
			}
		}
		m, err := l.once(ctx, w, w.millrace, w.got, want.output)
		if ours, peak = append(ours, m.seconds), max(peak, m.peakMB); err != nil {
			return err
		}
	}
	median := func(all []float64) float64 { slices.Sort(all); return all[len(all)/2] }
	verdict := map[bool]string{false: "  missed"}
	if took := median(ours); w.baseline == "" {
		fmt.Printf("%-42s %10s %10.2f %7s %8s %8d%s\n", w.name, "", took, "", fmt.Sprintf("< %g s", w.limit), peak, verdict[took < w.limit])
	} else {
		ratio := median(theirs) / took
		fmt.Printf("%-42s %10.2f %10.2f %7.2f %8.2f %8d%s\n", w.name, median(theirs), took, ratio, w.target, peak, verdict[ratio >= w.target])
	}
	return nil
}
