package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// This file finds the files that a table's name stands for.

func (l *location) nameOf(file State) string { return file.Path[len(l.root):] }

// isHidden also covers the owner files that office programs leave beside open documents.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }

// stat gives the file of a name, or nil.
func (l *location) stat(ctx context.Context, name string) (*State, error) {
	state, err := l.store.Stat(ctx, l.root+name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && state.Folder {
		return nil, nil
	}
	return &state, err
}

// list gives the files of known formats in the directory itself.
func (l *location) list(ctx context.Context) ([]State, error) {
	states, err := l.store.List(ctx, l.root, "")
	return slices.DeleteFunc(states, func(s State) bool {
		return s.Folder || isHidden(l.nameOf(s)) || l.byExtension(s.Path) == nil
	}), err
}

// relative gives the path below the root that a name stands for.
func (l *location) relative(name table.Name) (string, error) {
	if l.Single() {
		return l.single, nil
	}
	path := name.String()
	if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
		return "", diag.Usagef(diag.Pos{}, "%q is not a file inside %s", path, l.store.Where(l.root))
	}
	return filepath.Clean(path), nil
}

// find gives a table's name as the directory spells it, and its files in order of name.
func (l *location) find(ctx context.Context, name table.Name) (string, []State, error) {
	if files, ok := l.cache.selections.Load(name.Name); ok {
		return name.Name, files.([]State), nil
	}
	path, err := l.relative(name)
	if err != nil {
		return "", nil, err
	}
	var files []State
	exact, err := l.stat(ctx, path)
	switch {
	case err != nil:
	case exact != nil:
		files = []State{*exact}
	case strings.ContainsAny(path, wildcards):
		files, err = l.glob(ctx, path)
	case !l.Single():
		if files, err = l.nearest(ctx, path); len(files) > 0 {
			path = l.nameOf(files[0])
		}
	}
	if err == nil && len(files) == 0 {
		err = l.notFound(path)
	}
	return path, files, err
}

// nearest gives the file whose name differs only in case or by its extensions, if there is one.
func (l *location) nearest(ctx context.Context, name string) ([]State, error) {
	listed, err := l.list(ctx)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names, tables []string
	for _, file := range listed {
		names, tables = append(names, l.nameOf(file)), append(tables, l.TableName(table.Name{Name: l.nameOf(file)}))
	}
	i := table.Match(names, name)
	if i < 0 {
		if i = table.Match(tables, name); i < 0 {
			return nil, nil
		} else if slices.Contains(tables[i+1:], tables[i]) {
			return nil, diag.Usagef(diag.Pos{}, "several files in %s are called %s", l.store.Where(l.root), name).Hintf("add the extension, as in %s", names[i])
		}
	}
	return listed[i : i+1], nil
}

func (l *location) notFound(path string) error {
	return fmt.Errorf("%w: there is no file %s", connector.ErrNotFound, l.store.Where(l.root+path))
}

// glob, unlike fs.Glob, fails on a folder that cannot be listed: its files would be missed in silence.
func (l *location) glob(ctx context.Context, pattern string) ([]State, error) {
	if _, err := filepath.Match(pattern, ""); err != nil {
		return nil, diag.Usagef(diag.Pos{}, "%q is not a valid pattern", pattern).Hintf(`write a bracket that is part of a name as \[`)
	}
	var files []State
	folders, parts := []string{l.root}, strings.Split(pattern, "/")
	for i, part := range parts {
		prefix, last := part[:strings.IndexAny(part+"*", wildcards+`\`)], i == len(parts)-1
		var below []string
		for _, folder := range folders {
			states, err := l.store.List(ctx, folder, prefix)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for _, s := range states {
				name := s.Path[len(folder):]
				switch matched, _ := filepath.Match(part, name); {
				case !matched || s.Folder == last || isHidden(name) && !isHidden(part):
				case !last:
					below = append(below, s.Path+"/")
				case !strings.HasSuffix(part, "*") || l.chosen() != nil || l.byExtension(name) != nil:
					files = append(files, s)
				}
			}
		}
		folders = below
	}
	return files, nil
}

// fetch makes files readable by a format.
func (l *location) fetch(ctx context.Context, states []State) ([]File, error) {
	const atOnce = 8
	files := make([]File, len(states))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for i, state := range states {
		files[i].Name = l.nameOf(state)
		group.Go(func() (err error) {
			files[i].Path, err = l.store.Fetch(ctx, state)
			return err
		})
	}
	return files, group.Wait()
}
