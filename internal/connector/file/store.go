package file

import (
	"context"
	"io"
)

// Store is where files are kept: a disk, a bucket or the standard streams. Paths are parted by slashes,
// and that of a folder is empty or ends in one. It is safe for concurrent use.
type Store interface {
	// Where spells a path for a message.
	Where(path string) string
	// Stat wraps fs.ErrNotExist only if it is certain that nothing has the path.
	Stat(ctx context.Context, path string) (State, error)
	// List gives the files and folders in a folder whose names begin with prefix, in order of name.
	List(ctx context.Context, folder, prefix string) ([]State, error)
	// Fetch gives the path of a local file with the bytes that a file had in this state.
	Fetch(ctx context.Context, file State) (string, error)
	// Claim waits until no other run is writing a file, and removes what a killed run left of it.
	Claim(ctx context.Context, path string) (Claim, error)
	Close() error
}

// State is a file or folder at one moment.
type State struct {
	Path string
	// Real, if set, is where the links in Path lead.
	Real   string
	Folder bool
	Size   int64
	// Stamp changes whenever the file may have.
	Stamp string
}

// Claim is the sole right to write one file.
type Claim interface {
	// Draft makes an empty local file for a new version. If stream is not nil, bytes may go there instead.
	Draft() (path string, stream io.Writer, err error)
	// Prepare does the slow part of publishing a draft, which readers cannot see.
	Prepare(ctx context.Context, draft string) error
	// Publish replaces the file with the prepared draft, in one step.
	Publish(ctx context.Context, draft string) error
	// Release removes all that was not published.
	Release() error
}
