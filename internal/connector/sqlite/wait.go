package sqlite

import (
	"context"
	"fmt"
	"sync"
	"time"

	"millrace/internal/diag"
)

// role is what a connection holds its file for.
type role string

const (
	reading role = "reading"
	writing role = "writing"
)

// holders gives the role of each *conn of this process that has a transaction open.
var holders sync.Map

const (
	// noticeAfter keeps quiet about the moments for which any commit locks a file.
	noticeAfter = 100 * time.Millisecond
	// defaultStall is how long this process's own holder may do nothing before it counts as waiting for the waiter.
	defaultStall = 15 * time.Second
)

// held reports whether this process holds the file in a role, and whether all such holders have stalled.
func (d *database) held(as role) (held, stalled bool) {
	stalled = true
	for key, r := range holders.Range {
		if c := key.(*conn); r == as && c.db.path == d.path {
			since := c.idleSince.Load()
			held, stalled = true, stalled && since != 0 && time.Since(time.Unix(0, since)) > d.stall
		}
	}
	return held, held && stalled
}

// await tries work until the file is no longer busy with someone in the role blocker.
// A writer waits its turn for ever. Other waits may be on the caller itself, so they end if the holder stalls.
func (d *database) await(ctx context.Context, waiter, blocker role, work func() error) error {
	start, told := time.Now(), false
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := work()
		if !hasCode(err, codeBusy) {
			return err
		}
		own, stalled := d.held(blocker)
		if stalled && waiter != blocker && time.Since(start) > d.stall {
			return diag.Failf(diag.Pos{}, "%s is locked: Millrace is both reading and writing it, and each waits for the other", d.path).
				Hintf("write to another file, or let the two overlap with: pragma journal_mode = wal")
		}
		if !told && time.Since(start) > noticeAfter {
			who := "another process"
			if own {
				who = "another step"
			}
			d.config.Notify(fmt.Sprintf("waiting for %s to finish %s %s", who, blocker, d.path))
			told = true
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}
