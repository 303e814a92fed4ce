package file

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const scratchPrefix = "millrace-files-"

// Scratch is a private temporary folder, made when it is first needed. Its process holds an flock
// on it, so the next to make one can tell the folders of killed runs, and removes them.
type Scratch struct {
	mu  sync.Mutex
	dir *os.File
}

// Create makes an empty file in the folder.
func (s *Scratch) Create() (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == nil {
		sweepScratch()
	}
	for s.dir == nil {
		path, err := os.MkdirTemp("", scratchPrefix)
		if err == nil {
			s.dir, err = lockFolder(path)
			// Another run may sweep the folder before it is locked.
			if errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.EWOULDBLOCK) {
				continue
			}
		}
		if err != nil {
			return nil, fmt.Errorf("cannot make a temporary folder (TMPDIR says where): %w", err)
		}
	}
	return os.CreateTemp(s.dir.Name(), "*.part")
}

// Draft is Create for a file that is opened by its path.
func (s *Scratch) Draft() (string, error) {
	f, err := s.Create()
	if err != nil {
		return "", err
	}
	return f.Name(), f.Close()
}

// Close removes the folder.
func (s *Scratch) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == nil {
		return nil
	}
	defer func() { s.dir = nil }()
	return errors.Join(os.RemoveAll(s.dir.Name()), s.dir.Close())
}

func lockFolder(path string) (*os.File, error) {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		dir.Close()
		return nil, err
	}
	return dir, nil
}

func sweepScratch() {
	entries, _ := os.ReadDir(os.TempDir())
	for _, e := range entries {
		if number, ok := strings.CutPrefix(e.Name(), scratchPrefix); !ok || strings.Trim(number, "0123456789") != "" {
			continue
		}
		if dir, err := lockFolder(filepath.Join(os.TempDir(), e.Name())); err == nil {
			_ = os.RemoveAll(dir.Name()) // what stays is tried again by the next run
			dir.Close()
		}
	}
}
