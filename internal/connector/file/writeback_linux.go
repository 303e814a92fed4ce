package file

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback asks for a span of a file to go to disk, and does not wait.
func startWriteback(f *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // the final sync reports failures
}
