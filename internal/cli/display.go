package cli

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"millrace/internal/repository"
	"millrace/internal/run"
)

// display shows how a run goes, on standard error. It implements run.Observer.
type display struct {
	mu  sync.Mutex
	out io.Writer
	// bars is nil unless the output is a terminal.
	bars *mpb.Progress
	// silent keeps messages back.
	silent bool
}

func newDisplay(out *os.File, quiet bool) *display {
	switch {
	case quiet:
		return &display{out: io.Discard}
	case !term.IsTerminal(int(out.Fd())):
		return &display{out: out}
	}
	return &display{out: out, bars: mpb.New(mpb.WithOutput(out), mpb.WithWidth(30), mpb.WithRefreshRate(100*time.Millisecond))}
}

func (d *display) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars != nil {
		d.bars.Wait()
		d.bars = nil
	}
}

func (d *display) Notify(message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	out := d.out
	if d.bars != nil {
		out = d.bars // which prints it above them
	}
	if !d.silent {
		fmt.Fprintln(out, message)
	}
}

func (d *display) StepEnded(s run.StepResult) {
	line := fmt.Sprintf("%-7s %s", s.Status, printable(s.Name))
	switch {
	case s.Status == repository.Skipped:
		line += ": " + s.Message
	case s.Status != repository.Done:
		line += fmt.Sprintf(" after %s", seconds(s.Seconds))
	case s.Target != "":
		line += fmt.Sprintf(": %s to %s in %s", counted(s.Written, "row"), printable(s.Target), seconds(s.Seconds))
		if s.Deleted > 0 {
			line += ", " + grouped(s.Deleted) + " deleted"
		}
	default:
		line += " in " + seconds(s.Seconds)
	}
	d.Notify(line)
}

func (d *display) Rows(name string, total int64) run.Progress {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bars == nil {
		return bar{}
	}
	begin := time.Now()
	var filler mpb.BarFillerBuilder = mpb.SpinnerStyle().PositionLeft()
	if total > 0 {
		filler = mpb.BarStyle().Lbound("").Filler("━").Tip("╸").Padding("─").Rbound("")
	}
	b := d.bars.New(0, filler,
		mpb.PrependDecorators(decor.Name(printable(name), decor.WCSyncSpaceR)),
		mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string {
			if s.Current == 0 {
				return seconds(time.Since(begin).Seconds())
			}
			return fmt.Sprintf("%s  %s rows/s", counted(s.Current, "row"), grouped(int64(float64(s.Current)/time.Since(begin).Seconds())))
		})))
	b.SetTotal(max(total, 0), false) // an estimate, so reaching it ends nothing
	return bar{b}
}

type bar struct{ *mpb.Bar }

func (b bar) Add(rows int) {
	if b.Bar != nil {
		b.IncrBy(rows)
	}
}

func (b bar) End() {
	if b.Bar != nil {
		b.Abort(true)
	}
}

func seconds(s float64) string {
	switch {
	case s < 1:
		return fmt.Sprintf("%.0f ms", s*1000)
	case s < 120:
		return fmt.Sprintf("%.1f s", s)
	}
	return (time.Duration(s) * time.Second).String()
}

func grouped(n int64) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func counted[N int | int64](n N, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return grouped(int64(n)) + " " + thing
}

// printable keeps users' text on one line, and from steering the terminal.
func printable(text string) string {
	if !strings.ContainsFunc(text, unicode.IsControl) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if quoted := strconv.QuoteRune(r); unicode.IsControl(r) {
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
