package duck

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const spillPrefix = "millrace-spill-"

// spillDir is a private directory that its process keeps locked, so that an unlocked one is a dead process's.
type spillDir struct {
	path string
	lock *os.File
}

func newSpillDir() (*spillDir, error) {
	sweep()
	for {
		path, err := os.MkdirTemp("", spillPrefix)
		if err != nil {
			return nil, fmt.Errorf("cannot make a directory to spill to (set TMPDIR to a writable one): %w", err)
		}
		dir, err := claim(path)
		// Another process may sweep the directory away before it is locked.
		if !errors.Is(err, os.ErrNotExist) && !errors.Is(err, syscall.EWOULDBLOCK) {
			return dir, err
		}
	}
}

func claim(path string) (*spillDir, error) {
	lock, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Lstat(path)
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("cannot lock %s: %w", path, err)
	}
	return &spillDir{path: path, lock: lock}, nil
}

// sweep removes what killed processes left. What it cannot remove is another user's.
func sweep() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), spillPrefix) {
			continue
		}
		if dir, err := claim(filepath.Join(os.TempDir(), entry.Name())); err == nil {
			_ = dir.remove()
		}
	}
}

func (d *spillDir) remove() error {
	return errors.Join(os.RemoveAll(d.path), d.lock.Close())
}
