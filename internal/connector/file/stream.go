package file

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// compression gives the extension of a name if it is that of gzip or zstd, in lower case.
func compression(name string) string {
	switch ext := strings.ToLower(filepath.Ext(name)); ext {
	case ".gz", ".zst", ".zstd":
		return ext
	}
	return ""
}

type readCloser struct {
	io.Reader
	close func() error
}

func (r readCloser) Close() error { return r.close() }

// openRaw reads by offset, since on some systems all who open a path in /dev/fd share one position.
func openRaw(path string) (io.ReadCloser, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return readCloser{io.NewSectionReader(f, 0, math.MaxInt64), f.Close}, nil
}

// Open gives the bytes of the file, decompressed as the extension of its Name says.
func (f File) Open() (io.ReadCloser, error) {
	raw, err := openRaw(f.Path)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewReaderSize(raw, 64<<10)
	switch compression(f.Name) {
	case "":
		return readCloser{buffered, raw.Close}, nil
	case ".gz":
		var r *gzip.Reader
		if r, err = gzip.NewReader(buffered); err == nil {
			return readCloser{r, raw.Close}, nil
		}
	default:
		var r *zstd.Decoder
		if r, err = zstd.NewReader(buffered); err == nil {
			return readCloser{r, func() error { r.Close(); return raw.Close() }}, nil
		}
	}
	raw.Close()
	return nil, fmt.Errorf("%s is not compressed as its extension says: %w", f.Name, err)
}

// OpenText is Open, decoded as a byte-order mark or else e says. UTF-8 is left for the caller to check.
func (f File) OpenText(e encoding.Encoding) (io.ReadCloser, error) {
	r, err := f.Open()
	if err != nil {
		return nil, err
	}
	if e == nil {
		e = encoding.Nop
	}
	return readCloser{transform.NewReader(r, unicode.BOMOverride(e.NewDecoder())), r.Close}, nil
}

// eagerFile sends its bytes to disk as they come, so that the final sync has little left to wait for.
type eagerFile struct {
	file     *os.File
	unsynced int
	// syncs keeps the first failure, which the system reports only once.
	syncs errgroup.Group
}

func (f *eagerFile) Write(data []byte) (int, error) {
	const step = 8 << 20
	n, err := f.file.Write(data)
	if f.unsynced += n; f.unsynced >= step && f.syncs.TryGo(f.file.Sync) {
		f.unsynced = 0
	}
	return n, err
}

func (f *eagerFile) Close() error { return errors.Join(f.syncs.Wait(), f.file.Close()) }

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

// Create gives a writer of the file's bytes, with no compression. Standard output gets them as they come.
func (f File) Create() (io.WriteCloser, error) {
	if f.stream != nil {
		return unclosed{f.stream}, nil
	}
	file, err := os.OpenFile(f.Path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return nil, err
	}
	eager := &eagerFile{file: file}
	eager.syncs.SetLimit(1)
	return eager, nil
}

// Fill lets write make the file's contents, which are compressed as the extension of its Name says.
func (f File) Fill(write func(io.Writer) error) error {
	raw, err := f.Create()
	if err != nil {
		return err
	}
	var packed io.WriteCloser
	switch compression(f.Name) {
	case "":
		return closing(raw, write)
	case ".gz":
		packed = gzip.NewWriter(raw)
	default:
		packed, err = zstd.NewWriter(raw)
	}
	return closing(raw, func(io.Writer) error {
		if err != nil {
			return err
		}
		return closing(packed, write)
	})
}

// closing writes to w and closes it, and gives the first error.
func closing(w io.WriteCloser, write func(io.Writer) error) error {
	err := write(w)
	if closed := w.Close(); err == nil {
		return closed
	}
	return err
}
