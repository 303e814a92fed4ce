package file

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"millrace/internal/connector"
	"millrace/internal/table"
)

func (l *location) List(_ context.Context, name table.Name) ([]connector.FileState, error) {
	_, files, err := l.find(name)
	if errors.Is(err, connector.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	states := make([]connector.FileState, len(files))
	for i, f := range files {
		info, err := os.Stat(f.Path)
		if err != nil {
			return nil, err
		}
		states[i] = connector.FileState{Name: f.Name, Stamp: fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())}
	}
	return states, nil
}

func (l *location) Digest(_ context.Context, _ table.Name, file string) (string, error) {
	f, err := os.Open(filepath.Join(l.root, file))
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (l *location) DescribeSome(ctx context.Context, name table.Name, names []string) (*table.Table, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: no file of %s was chosen", connector.ErrNotFound, name)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	files := make([]File, len(names))
	for i, name := range names {
		files[i] = File{Path: filepath.Join(l.root, name), Name: name}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	own := fmt.Sprintf("%s (selection %x)", names[0], sum[:8])
	l.cache.selections.Store(own, files)
	return l.Describe(ctx, table.Name{Name: own})
}
