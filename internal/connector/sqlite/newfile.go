package sqlite

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

func (d *database) empty() bool {
	info, err := os.Stat(d.path)
	return err == nil && info.Size() == 0
}

// steady keeps a file with nothing committed from being removed between its opening and its locking.
// SQLite finds a journal by name, so a connection to a removed file would meddle with its successor's.
// Where the folder cannot be locked soon, callers rely on conn.moved alone.
func (d *database) steady() (release func()) {
	if !d.hasJournal() && !d.empty() && !d.missing() {
		return func() {}
	}
	folder, err := os.Open(filepath.Dir(d.path))
	if err != nil {
		return func() {}
	}
	for range 250 {
		if !errors.Is(syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return func() { _ = folder.Close() }
}

// removeIfEmpty holds the write lock, so that it never removes a file that another session is filling.
// It keeps no journal, since closing would remove one that by then may belong to a new file.
func (d *database) removeIfEmpty() error {
	defer d.steady()()
	if !d.empty() {
		return nil
	}
	c, err := d.connect("mode=rw")
	if err != nil {
		return d.cannotOpen(err)
	}
	defer c.close()
	locked := c.exec(context.Background(), "pragma journal_mode = memory", "begin exclusive") == nil
	if locked && d.empty() && !c.moved() {
		return os.Remove(d.path)
	}
	return nil
}
