package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// described is what some files held, and the state that they were in.
type described struct {
	*Contents
	files  []File
	states []os.FileInfo
}

// cache keeps the last description of each table, under each set of options.
type cache struct {
	entries sync.Map
	// selections has the files of each table that DescribeSome named.
	selections sync.Map
}

type cacheEntry struct {
	sync.Mutex
	last *described
}

func (l *location) entry(name string) *cacheEntry {
	e, _ := l.cache.entries.LoadOrStore(fmt.Sprintf("%q %q", name, l.cfg.Options), &cacheEntry{})
	return e.(*cacheEntry)
}

// unchanged fails if a file is not as it was described.
func (d *described) unchanged() error {
	for i, f := range d.files {
		now, err := os.Stat(f.Path)
		if then := d.states[i]; err != nil || !os.SameFile(now, then) || now.Size() != then.Size() || !now.ModTime().Equal(then.ModTime()) {
			return diag.Failf(diag.Pos{}, "%s changed while it was being read", f.Name).Hintf("run again when the file is complete")
		}
	}
	return nil
}

func (d *described) table() *table.Table {
	t := d.Table
	t.Columns, t.Notices = slices.Clone(t.Columns), slices.Clone(t.Notices)
	return &t
}

func (l *location) Describe(ctx context.Context, name table.Name) (*table.Table, error) {
	d, err := l.lookUp(ctx, name, true)
	if err != nil {
		return nil, err
	}
	return d.table(), nil
}

// lookUp describes a table. Unless refresh is set, files that changed since the last time are an error.
func (l *location) lookUp(ctx context.Context, name table.Name, refresh bool) (*described, error) {
	path, states, err := l.find(ctx, name)
	if err != nil {
		return nil, err
	}
	e := l.entry(path)
	e.Lock()
	defer e.Unlock()
	if e.last != nil && !refresh {
		return e.last, e.last.unchanged()
	}
	files, err := l.fetch(ctx, states)
	if err != nil {
		return nil, err
	}
	if e.last != nil && slices.Equal(files, e.last.files) && e.last.unchanged() == nil {
		return e.last, nil
	}
	e.last, err = l.describe(ctx, path, files, l.options)
	return e.last, err
}

func (l *location) describe(ctx context.Context, name string, files []File, options Options) (*described, error) {
	d := &described{files: files}
	var format Format
	for _, f := range files {
		state, err := os.Stat(f.Path)
		if err != nil {
			return nil, err
		}
		its, err := l.formatOf(f.Name)
		if err != nil {
			return nil, err
		}
		if format != nil && its.Name() != format.Name() {
			return nil, diag.Usagef(diag.Pos{}, "%s matches files of two formats: %s and %s", name, files[0].Name, f.Name).Hintf("end the pattern with one extension")
		}
		format, d.states = its, append(d.states, state)
	}
	var err error
	if d.Contents, err = format.Describe(ctx, files, options); err != nil {
		return nil, err
	}
	d.Table.Name = table.Name{Name: name}
	return d, nil
}

func (l *location) Relation(ctx context.Context, t *table.Table) (string, error) {
	d, err := l.lookUp(ctx, t.Name, false)
	if err != nil || d.Relation == nil {
		return "", err
	}
	return d.Relation(ctx)
}

// snapshot cannot hold files still, so it fails when one changes.
type snapshot struct{ *location }

func (l *location) Snapshot(context.Context, []table.Name) (connector.Snapshot, error) {
	return snapshot{l}, nil
}

func (snapshot) Close() error { return nil }

func (s snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if q.Table == nil || q.SQL != "" {
		return nil, errors.New("files are read by name, and cannot run SQL")
	}
	d, err := s.lookUp(ctx, q.Table.Name, false)
	if err != nil {
		return nil, err
	}
	columns, names := slices.Clone(q.Columns), table.Names(d.Table.Columns)
	if columns == nil {
		columns = Visible(d.Table.Columns)
	}
	for i, c := range columns {
		at := table.Match(names, c.Name)
		if at < 0 {
			return nil, diag.Failf(diag.Pos{}, "no column %q in %s", c.Name, d.Table.Name).Suggest(c.Name, names)
		}
		columns[i].Name = names[at]
	}
	rows, err := d.Read(ctx, columns, q.Reject)
	if err != nil {
		return nil, err
	}
	if q.Columns != nil {
		rows.Columns = q.Columns
	}
	for i, part := range rows.Parts {
		rows.Parts[i].Read = func(ctx context.Context, emit batch.Emit) error {
			err := part.Read(ctx, emit)
			// A change explains whatever else went wrong.
			if changed := d.unchanged(); changed != nil {
				return changed
			}
			return err
		}
	}
	return rows, nil
}
