package file

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"millrace/internal/connector"
	"millrace/internal/table"
)

func (l *location) List(ctx context.Context, name table.Name) ([]connector.FileState, error) {
	_, files, err := l.find(ctx, name)
	if errors.Is(err, connector.ErrNotFound) {
		return nil, nil
	}
	states := make([]connector.FileState, len(files))
	for i, f := range files {
		states[i] = connector.FileState{Name: l.nameOf(f), Stamp: f.Stamp}
	}
	return states, err
}

// listed gives a file that List named.
func (l *location) listed(ctx context.Context, name string) (State, error) {
	state, err := l.stat(ctx, name)
	if state == nil {
		return State{}, l.notFound(name)
	}
	return *state, err
}

func (l *location) Digest(ctx context.Context, _ table.Name, file string) (string, error) {
	state, err := l.listed(ctx, file)
	if err != nil {
		return "", err
	}
	path, err := l.store.Fetch(ctx, state)
	if err != nil {
		return "", err
	}
	raw, err := openRaw(path)
	if err != nil {
		return "", err
	}
	defer raw.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, raw)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (l *location) DescribeSome(ctx context.Context, name table.Name, names []string) (_ *table.Table, err error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: no file of %s was chosen", connector.ErrNotFound, name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	files := make([]State, len(names))
	for i, name := range names {
		if files[i], err = l.listed(ctx, name); err != nil {
			return nil, err
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	own := fmt.Sprintf("%s (selection %x)", names[0], sum[:8])
	l.cache.selections.Store(own, files)
	return l.Describe(ctx, table.Name{Name: own})
}
