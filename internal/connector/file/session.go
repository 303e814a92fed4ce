package file

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// session writes new versions of files, and gives them their names when it commits.
type session struct {
	location     *location
	destinations []*destination
}

// destination is a locked file.
type destination struct {
	File
	*workspace
	// staged is the path of the newest unfinished version, or "".
	staged   string
	versions int
}

func (l *location) Begin(context.Context) (connector.Session, error) {
	if !l.cfg.Write {
		return nil, diag.Usagef(diag.Pos{}, "%s is open for reading only", l.cfg.URL)
	}
	return &session{location: l}, nil
}

// resolve gives the file that a name is written to.
func (s *session) resolve(name table.Name) (File, error) {
	l := s.location
	path, err := l.relative(name)
	if err == nil && !l.Single() && filepath.Base(path) == path && l.byExtension(path) == nil && !isPlainText(path) && !l.isFile(path) {
		name, err = l.FileName(name)
		path = name.Name
	}
	if err != nil {
		return File{}, err
	}
	f := File{Name: path, Path: filepath.Join(l.root, path)}
	info, err := os.Stat(f.Path)
	switch {
	case err != nil && strings.ContainsAny(path, "*?"):
		return f, diag.Usagef(diag.Pos{}, "cannot write to the pattern %s", f.Path).Hintf("name one file, or a directory")
	case err == nil && !info.Mode().IsRegular():
		return f, diag.Failf(diag.Pos{}, "cannot write %s: it is not a regular file", f.Path)
	}
	// A link stays a link, and every route to a file meets at one lock.
	if real, err := filepath.EvalSymlinks(f.Path); err == nil {
		f.Path = real
	}
	return f, nil
}

func (s *session) held(f File) *destination {
	for _, d := range s.destinations {
		if d.Name == f.Name || d.Path == f.Path {
			return d
		}
	}
	return nil
}

func (s *session) Lock(ctx context.Context, name table.Name) error {
	_, err := s.lock(ctx, name)
	return err
}

func (s *session) lock(ctx context.Context, name table.Name) (*destination, error) {
	f, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	if d := s.held(f); d != nil {
		return d, nil
	}
	w, err := s.location.acquire(ctx, f.Path)
	if err != nil {
		return nil, err
	}
	d := &destination{File: f, workspace: w}
	s.destinations = append(s.destinations, d)
	return d, nil
}

// current gives the version of a file that the session sees, or nil. A file of no bytes holds no table.
func (s *session) current(f File) *File {
	if d := s.held(f); d != nil && d.staged != "" {
		f.Path = d.staged
	}
	if info, err := os.Stat(f.Path); os.IsNotExist(err) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.Size() == 0 {
		return nil
	}
	return &f
}

func (s *session) describe(ctx context.Context, name table.Name, options Options) (*described, error) {
	f, err := s.resolve(name)
	if err != nil {
		return nil, err
	}
	now := s.current(f)
	if now == nil {
		return nil, s.location.notFound(f.Name)
	}
	return s.location.describe(ctx, f.Name, []File{*now}, options)
}

func (s *session) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	d, err := s.describe(ctx, name, s.location.options)
	if err != nil {
		return nil, err
	}
	return d.table(), nil
}

func (s *session) HasRows(ctx context.Context, t *table.Table) (bool, error) {
	// A row of NULLs is a row that must not be written over.
	options := s.location.options
	options.NoInfer, options.KeepEmpty, options.Notify = true, true, func(string) {}
	d, err := s.describe(ctx, t.Name, options)
	if err != nil {
		return false, err
	}
	rows, err := d.Read(ctx, d.Table.Columns[:1], nil)
	if err != nil {
		return false, err
	}
	found := errors.New("found a row")
	err = rows.Each(ctx, func(b batch.Batch) error {
		if b.NumRows() > 0 {
			return found
		}
		return nil
	})
	if errors.Is(err, found) {
		return true, nil
	}
	return false, err
}

func (s *session) Load(ctx context.Context, load connector.Load) (int64, error) {
	d, err := s.lock(ctx, load.Table.Name)
	if err != nil {
		return 0, err
	}
	format, err := s.location.formatOf(d.Name)
	if err != nil {
		return 0, err
	}
	d.versions++
	out := Output{Load: load, Options: s.location.options}
	out.File = File{Name: d.Name, Path: filepath.Join(d.dir, strconv.Itoa(d.versions)+".part")}
	if !load.Overwrite {
		out.Old = s.current(d.File)
	}
	mode := os.FileMode(0o666)
	if old, err := os.Stat(d.Path); err == nil {
		// The new rows are never more widely readable than the old.
		mode = old.Mode().Perm() | 0o600
	}
	if err := os.WriteFile(out.Path, nil, mode); err != nil {
		return 0, err
	}
	rows, err := format.Write(ctx, out)
	if err == nil {
		d.staged = out.Path
	}
	return rows, err
}

func (s *session) Commit(ctx context.Context) error {
	var ready []*destination
	for _, d := range s.destinations {
		if d.staged != "" {
			if err := d.settle(); err != nil {
				return err
			}
			ready = append(ready, d)
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, d := range ready {
		if err := os.Rename(d.staged, d.Path); err != nil {
			return err
		}
		d.staged = ""
	}
	for _, d := range ready {
		// The files are in place by now, and not every file system can sync a folder.
		if dir, err := os.Open(filepath.Dir(d.Path)); err == nil {
			_ = dir.Sync()
			dir.Close()
		}
	}
	return s.Close()
}

// settle gives the staged file the mode of the one that it replaces, and brings it to disk.
func (d *destination) settle() error {
	f, err := os.Open(d.staged)
	if err != nil {
		return err
	}
	defer f.Close()
	if old, err := os.Stat(d.Path); err == nil {
		// Only root may give a file away, but a member may keep its group.
		if owner, ok := old.Sys().(*syscall.Stat_t); ok && f.Chown(int(owner.Uid), int(owner.Gid)) != nil {
			_ = f.Chown(-1, int(owner.Gid))
		}
		if err := f.Chmod(old.Mode().Perm()); err != nil {
			return err
		}
	}
	return f.Sync()
}

func (s *session) Close() (err error) {
	for _, d := range s.destinations {
		err = errors.Join(err, d.release())
	}
	s.destinations = nil
	s.location.made.prune()
	return err
}
