package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"millrace/internal/diag"
)

// disk is the store of local files. Its paths are absolute.
type disk struct {
	notify func(string)
	made   madeFolders
}

func (*disk) Where(path string) string { return filepath.Clean(path) }

func (*disk) Close() error { return nil }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func stateOf(path string) (State, error) {
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return State{}, fs.ErrNotExist
	} else if err != nil {
		return State{}, err
	}
	stamp := fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano(), " ", info.Sys().(*syscall.Stat_t).Ino)
	return State{Path: path, Folder: info.IsDir(), Size: info.Size(), Stamp: stamp}, nil
}

func (*disk) Stat(_ context.Context, path string) (State, error) {
	state, err := stateOf(path)
	if err == nil {
		state.Real, _ = filepath.EvalSymlinks(path) // a link such as /dev/stdin may lead to no path
	}
	return state, err
}

func (*disk) List(_ context.Context, folder, prefix string) (states []State, err error) {
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), prefix) {
			continue
		}
		// A broken link, or a file that has just gone, is no file.
		if state, err := stateOf(folder + e.Name()); err == nil {
			states = append(states, state)
		} else if errors.Is(err, fs.ErrPermission) {
			states = append(states, State{Path: folder + e.Name()})
		}
	}
	return states, err
}

func (*disk) Fetch(_ context.Context, file State) (string, error) {
	info, err := os.Stat(file.Path)
	if err == nil && !info.Mode().IsRegular() {
		err = diag.Failf(diag.Pos{}, "%s is not a regular file", file.Path).Hintf("to read a pipe, send it to standard input and name the location -")
	}
	return file.Path, err
}

func (d *disk) Claim(ctx context.Context, path string) (Claim, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, diag.Failf(diag.Pos{}, "cannot write %s: it is not a regular file", path)
	}
	w, err := d.acquire(ctx, path)
	if err != nil {
		d.made.prune()
		return nil, err
	}
	return &diskClaim{workspace: w, disk: d, path: path}, nil
}

// diskClaim writes a file beside its destination, and renames it.
type diskClaim struct {
	*workspace
	disk   *disk
	path   string
	drafts int
}

func (c *diskClaim) Draft() (string, io.Writer, error) {
	c.drafts++
	path, mode := filepath.Join(c.dir, strconv.Itoa(c.drafts)+".part"), os.FileMode(0o666)
	if old, err := os.Stat(c.path); err == nil {
		// The new rows are never more widely readable than the old.
		mode = old.Mode().Perm() | 0o600
	}
	return path, nil, os.WriteFile(path, nil, mode)
}

// Prepare gives the draft the mode of the file that it replaces, and brings it to disk.
func (c *diskClaim) Prepare(_ context.Context, draft string) error {
	f, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer f.Close()
	if old, err := os.Stat(c.path); err == nil {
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

func (c *diskClaim) Publish(_ context.Context, draft string) error {
	if err := os.Rename(draft, c.path); err != nil {
		return err
	}
	// The file is in place by now, and not every file system can sync a folder.
	if dir, err := os.Open(filepath.Dir(c.path)); err == nil {
		_ = dir.Sync()
		dir.Close()
	}
	return nil
}

func (c *diskClaim) Release() error {
	defer c.disk.made.prune()
	return c.release()
}
