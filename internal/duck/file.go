package duck

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"millrace/internal/table"
)

const (
	// linger keeps files attached across the short gaps between one piece of work and the next.
	linger = 250 * time.Millisecond
	retry  = 50 * time.Millisecond
)

// files is the engine's register of databases. One mutex guards it and every File in it.
type files struct {
	mu     sync.Mutex
	byPath map[string]*File
	holds  int
	timer  *time.Timer
}

// File is a database file, attached while it has work, or the engine's own scratch database.
// All who open one path share one File.
type File struct {
	// Path has no symbolic links. It is empty for the scratch database.
	Path string
	// Catalog names the database in SQL. It is nothing like the file's name, which a schema may share.
	Catalog string

	commits sync.Mutex
	state   int // counts commits, under commits

	engine *Engine
	// Those who have opened the file, those of them who may write, and its unreleased holds and pins.
	users, writers, holds, pins int
	attached, writable          bool
	// created marks a file that attaching brought into being, and to which nothing has been committed.
	created bool
	locks   map[string]*lock
}

// Open registers a user of the database at an absolute path, or of the scratch database if path is empty.
func (e *Engine) Open(path string, write bool) *File {
	catalog := "memory"
	if path != "" {
		path = realPath(path)
		catalog = fmt.Sprintf("%s%.6x", table.OwnPrefix, sha256.Sum256([]byte(path)))
	}
	e.files.mu.Lock()
	defer e.files.mu.Unlock()
	if e.files.byPath == nil {
		e.files.byPath = map[string]*File{}
	}
	f := e.files.byPath[path]
	if f == nil {
		f = &File{Path: path, Catalog: catalog, engine: e, locks: map[string]*lock{}}
		e.files.byPath[path] = f
	}
	if f.users++; write {
		f.writers++
	}
	return f
}

func realPath(path string) string {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if dir := filepath.Dir(path); dir != path {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return path
}

// Close undoes one Open.
func (f *File) Close(write bool) error {
	all := &f.engine.files
	all.mu.Lock()
	defer all.mu.Unlock()
	if f.users--; write {
		f.writers--
	}
	if f.users > 0 {
		return nil
	}
	if f.pins = 0; all.holds > 0 {
		return nil
	}
	return f.detach()
}

// Missing reports whether there is no such file.
func (f *File) Missing() bool {
	_, err := os.Stat(f.Path)
	return f.Path != "" && errors.Is(err, fs.ErrNotExist)
}

// Hold attaches the file until release is called. It waits for whoever keeps it from doing so, and says for whom.
func (f *File) Hold(ctx context.Context, write bool, notify func(string)) (release func(), err error) {
	for told := ""; ; {
		holder, err := f.tryHold(ctx, write)
		if err != nil {
			return nil, err
		} else if holder == "" {
			return sync.OnceFunc(f.release), nil
		} else if holder != told {
			told = holder
			notify(fmt.Sprintf("waiting for %s, which has %s open", holder, f.Path))
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(retry):
		}
	}
}

// Pin keeps a held file attached until its last user closes it, for SQL that names it from elsewhere.
func (f *File) Pin() {
	f.engine.files.mu.Lock()
	defer f.engine.files.mu.Unlock()
	f.pins++
}

// Commit runs what changes the database for all to see. If that succeeds the file stays, even if it is empty.
func (f *File) Commit(commit func() error) error {
	f.commits.Lock()
	defer f.commits.Unlock()
	f.state++
	if err := commit(); err != nil {
		return err
	}
	f.engine.files.mu.Lock()
	defer f.engine.files.mu.Unlock()
	f.created = false
	return nil
}

// Still runs work while nothing commits. The state is the same as on an earlier call if nothing has since.
func (f *File) Still(work func(state int) error) error {
	f.commits.Lock()
	defer f.commits.Unlock()
	return work(f.state)
}

const thisRun = "other work of this run"

func (f *File) tryHold(ctx context.Context, write bool) (holder string, err error) {
	all := &f.engine.files
	all.mu.Lock()
	defer all.mu.Unlock()
	// Any open transaction may have touched the file, and would keep it from being attached again.
	if f.attached && !f.writable && (write && f.holds == 0 || f.writers > 0 && all.holds == 0) {
		if err := f.detach(); err != nil {
			return "", err
		}
	}
	if f.attached && !f.writable && write {
		return thisRun, nil
	}
	if !f.attached && f.Path != "" {
		if holder, err = f.attach(ctx); holder != "" || err != nil {
			return holder, err
		}
	}
	f.holds++
	all.holds++
	return "", nil
}

func (f *File) attach(ctx context.Context) (holder string, err error) {
	mode, missing := "read_only", f.Missing()
	if f.writers > 0 {
		mode = "read_write"
	}
	if rows := f.engine.groupRows.Load(); missing && rows > 0 {
		mode += fmt.Sprint(", row_group_size ", rows)
	}
	// Were it interrupted, nobody would know whether the file is attached.
	_, err = f.engine.Exec(context.WithoutCancel(ctx), fmt.Sprintf("attach %s as %s (type duckdb, %s)", enclose(f.Path, "'"), f.Catalog, mode))
	e, reported := errors.AsType[*Error](err)
	switch {
	case err == nil:
		f.attached, f.writable, f.created = true, f.writers > 0, missing
		return "", nil
	case reported && e.Kind == "Resource In Use":
		return thisRun, nil
	case reported && strings.Contains(e.Message, "Could not set lock on file") && !strings.Contains(e.Message, "not supported"):
		if match := regexp.MustCompile(`held in (.*?\(PID \d+\))`).FindStringSubmatch(e.Message); match != nil {
			return match[1], nil
		}
		return "another process", nil
	}
	return "", fmt.Errorf("cannot open %s: %w", f.Path, err)
}

func (f *File) release() {
	all := &f.engine.files
	all.mu.Lock()
	defer all.mu.Unlock()
	f.holds--
	all.holds--
	// A file that fails to detach stays attached, and Close reports it.
	if f.created && f.holds == 0 && f.pins == 0 {
		_ = f.detach()
	}
	if all.timer != nil {
		all.timer.Stop()
	}
	all.timer = time.AfterFunc(linger, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		for _, f := range all.byPath {
			if all.holds == 0 && f.pins == 0 {
				_ = f.detach()
			}
		}
	})
}

func (f *File) detach() error {
	if !f.attached {
		return nil
	}
	ctx := context.Background()
	if f.created {
		// Another process may have made and filled the file just before it was attached here.
		rows, err := f.engine.Strings(ctx, fmt.Sprintf("select table_name from information_schema.tables where table_catalog = '%s' limit 1", f.Catalog))
		if err == nil && len(rows) == 0 {
			// It goes while it is still locked, so that it cannot be another's by now.
			if err := os.Remove(f.Path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	if _, err := f.engine.Exec(ctx, "detach database if exists "+f.Catalog); err != nil {
		return fmt.Errorf("cannot close %s: %w", f.Path, err)
	}
	f.attached, f.created = false, false
	return nil
}

func (e *Engine) detachAll() (err error) {
	e.files.mu.Lock()
	defer e.files.mu.Unlock()
	for _, f := range e.files.byPath {
		err = errors.Join(err, f.detach())
	}
	return err
}
