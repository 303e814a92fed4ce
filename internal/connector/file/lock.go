package file

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"millrace/internal/connector"
)

const lockName = "lock"

// workspace is a hidden folder beside a destination, with its lock and its unfinished versions.
// The lock is an flock, which the system releases when a run is killed.
type workspace struct {
	dir  string
	lock *os.File
}

func workspaceOf(path string) string {
	name := filepath.Base(path)
	if len(name) > 200 {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return filepath.Join(filepath.Dir(path), "."+name+".millrace")
}

// acquire waits for the lock of a destination, and removes what a killed run left there.
func (d *disk) acquire(ctx context.Context, path string) (*workspace, error) {
	w := &workspace{dir: workspaceOf(path)}
	lockPath := filepath.Join(w.dir, lockName)
	for told, missed := "", 0; ; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := d.made.make(filepath.Dir(path))
		if err == nil {
			if err = os.Mkdir(w.dir, 0o777); err == nil || errors.Is(err, fs.ErrExist) {
				w.lock, err = os.OpenFile(lockPath, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o666)
			}
		}
		// A run that is ending may remove a folder between any two of these calls.
		if missed++; errors.Is(err, fs.ErrNotExist) && missed < 100 {
			continue
		} else if err != nil {
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
		missed = 0
		if err = syscall.Flock(int(w.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil && w.current() {
			return w, w.claim(connector.Label(ctx))
		}
		w.lock.Close()
		if err != nil && !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, fmt.Errorf("cannot lock %s: %w", path, err)
		}
		if holder, _ := os.ReadFile(lockPath); err != nil && len(holder) > 0 && string(holder) != told {
			told = string(holder)
			d.notify(fmt.Sprintf("waiting for %s, which is writing %s", told, path))
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// current reports whether the locked file still has its name: its last holder removes it before letting go.
func (w *workspace) current() bool {
	held, err := w.lock.Stat()
	named, missing := os.Stat(w.lock.Name())
	return err == nil && missing == nil && os.SameFile(held, named)
}

func (w *workspace) claim(label string) error {
	err := w.sweep()
	if info, _ := w.lock.Stat(); err == nil && info != nil && info.Size() > 0 {
		err = w.lock.Truncate(0)
	}
	if err == nil {
		_, err = fmt.Fprintf(w.lock, "%s (process %d)", label, os.Getpid())
	}
	if err != nil {
		return errors.Join(err, w.release())
	}
	return nil
}

func (w *workspace) sweep() error {
	entries, err := os.ReadDir(w.dir)
	for _, e := range entries {
		if e.Name() != lockName {
			err = errors.Join(err, os.RemoveAll(filepath.Join(w.dir, e.Name())))
		}
	}
	return err
}

func (w *workspace) release() error {
	err := errors.Join(w.sweep(), os.Remove(w.lock.Name()))
	// This fails if the next run has moved in, and then that run removes it.
	_ = os.Remove(w.dir)
	return errors.Join(err, w.lock.Close())
}

// madeFolders remembers the folders that sessions made, so that failed work leaves none.
type madeFolders struct {
	sync.Mutex
	paths []string // parents first
}

func (m *madeFolders) make(dir string) error {
	m.Lock()
	defer m.Unlock()
	var missing []string
	for d := dir; !exists(d) && d != filepath.Dir(d); d = filepath.Dir(d) {
		missing = append(missing, d)
	}
	slices.Reverse(missing)
	m.paths = append(m.paths, missing...)
	return os.MkdirAll(dir, 0o777)
}

// prune removes those of the folders that are empty.
func (m *madeFolders) prune() {
	m.Lock()
	defer m.Unlock()
	for i, dir := range slices.Backward(m.paths) {
		if syscall.Rmdir(dir) == nil {
			m.paths = slices.Delete(m.paths, i, i+1)
		}
	}
}
