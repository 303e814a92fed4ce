package file

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// destination is a file that may be written.
type destination struct {
	name, path string
	// old is what the store has, or nil. A file of no bytes holds no table.
	old   *State
	claim Claim
	// staged is the path of the newest unfinished version, or "".
	staged string
}

func (l *location) Begin(context.Context) (connector.Session, error) {
	if !l.cfg.Write {
		return nil, diag.Usagef(diag.Pos{}, "%s is open for reading only", l.cfg.URL)
	}
	return &session{location: l}, nil
}

// resolve gives the file that a name is written to, which has a claim if the session has locked it.
func (s *session) resolve(ctx context.Context, name table.Name) (*destination, error) {
	l := s.location
	path, err := l.relative(name)
	if err != nil {
		return nil, err
	}
	state, err := l.stat(ctx, path)
	if state == nil && !l.Single() && filepath.Base(path) == path && l.byExtension(path) == nil && !isPlainText(path) {
		if name, err = l.FileName(name); err == nil {
			path = name.Name
			state, err = l.stat(ctx, path)
		}
	}
	if err != nil {
		return nil, err
	}
	d := &destination{name: path, path: l.root + path}
	if state != nil {
		// A link stays a link, and every route to a file meets at one lock.
		d.path = cmp.Or(state.Real, d.path)
	} else if strings.ContainsAny(path, "*?") {
		return nil, diag.Usagef(diag.Pos{}, "cannot write to the pattern %s", l.store.Where(d.path)).Hintf("name one file, or a directory")
	}
	if i := slices.IndexFunc(s.destinations, func(held *destination) bool { return held.name == d.name || held.path == d.path }); i >= 0 {
		d = s.destinations[i]
	}
	if d.old = nil; state != nil && state.Size > 0 {
		d.old = state
	}
	return d, nil
}

func (s *session) Lock(ctx context.Context, name table.Name) error {
	d, err := s.resolve(ctx, name)
	if err != nil || d.claim != nil {
		return err
	}
	if d.claim, err = s.location.store.Claim(ctx, d.path); err == nil {
		s.destinations = append(s.destinations, d)
	}
	return err
}

// current gives the version of a file that the session sees, or nil.
func (s *session) current(ctx context.Context, d *destination) (*File, error) {
	if d.staged != "" {
		if info, err := os.Stat(d.staged); err != nil || info.Size() == 0 {
			return nil, err
		}
		return &File{Name: d.name, Path: d.staged}, nil
	}
	if d.old == nil {
		return nil, nil
	}
	path, err := s.location.store.Fetch(ctx, *d.old)
	return &File{Name: d.name, Path: path}, err
}

func (s *session) describe(ctx context.Context, name table.Name, options Options) (*described, error) {
	d, err := s.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	now, err := s.current(ctx, d)
	if err != nil {
		return nil, err
	} else if now == nil {
		return nil, s.location.notFound(d.name)
	}
	return s.location.describe(ctx, d.name, []File{*now}, options)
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
	if err := s.Lock(ctx, load.Table.Name); err != nil {
		return 0, err
	}
	// The file may have changed while the lock was awaited.
	d, err := s.resolve(ctx, load.Table.Name)
	if err != nil {
		return 0, err
	} else if d.claim == nil {
		return 0, diag.Failf(diag.Pos{}, "%s appeared while %s was being locked", d.name, load.Table.Name).Hintf("run again")
	}
	format, err := s.location.formatOf(d.name)
	if err != nil {
		return 0, err
	}
	out := Output{File: File{Name: d.name}, Load: load, Options: s.location.options}
	out.Replaced = func() (*File, error) { return s.current(ctx, d) }
	if !load.Overwrite {
		if out.Old, err = out.Replaced(); err != nil {
			return 0, err
		}
	}
	if out.Path, out.stream, err = d.claim.Draft(); err != nil {
		return 0, err
	}
	rows, err := format.Write(ctx, out)
	if err == nil {
		d.staged = out.Path
	}
	return rows, err
}

func (s *session) Commit(ctx context.Context) error {
	ready := slices.DeleteFunc(slices.Clone(s.destinations), func(d *destination) bool { return d.staged == "" })
	for _, d := range ready {
		if err := d.claim.Prepare(ctx, d.staged); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, d := range ready {
		// An interruption now would leave it unknown whether the file changed.
		if err := d.claim.Publish(context.WithoutCancel(ctx), d.staged); err != nil {
			return err
		}
	}
	return s.Close()
}

func (s *session) Close() (err error) {
	for _, d := range s.destinations {
		err = errors.Join(err, d.claim.Release())
	}
	s.destinations = nil
	return err
}
