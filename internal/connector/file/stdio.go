package file

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"millrace/internal/connector"
	"millrace/internal/diag"
)

// OpenStreams gives the one table that in holds or, if cfg.Write is set, that out is to get. It is CSV by default.
func OpenStreams(cfg connector.Config, in io.Reader, out io.Writer, formats ...Format) (connector.Files, error) {
	options := map[string]string{}
	maps.Copy(options, cfg.Options)
	options["format"] = cmp.Or(options["format"], "csv")
	cfg.Options = options
	s, name := &streams{in: in}, "stdin"
	if cfg.Write {
		s, name = &streams{out: out}, "stdout"
	}
	l := newLocation(cfg, s, formats)
	l.single = name + compression(strings.ToLower(options["format"]))
	return l.With(nil)
}

// streams is the store of standard input, or of standard output.
type streams struct {
	in      io.Reader
	out     io.Writer
	scratch Scratch
	drafted atomic.Bool

	once  sync.Once
	spool *os.File
	state State
	err   error
}

func (*streams) Where(path string) string { return path }

func (*streams) List(context.Context, string, string) ([]State, error) { return nil, nil }

func (s *streams) Stat(ctx context.Context, path string) (State, error) {
	if s.in == nil {
		return State{}, fs.ErrNotExist
	}
	s.once.Do(func() {
		s.state = State{Path: path, Stamp: rand.Text()}
		if s.err = s.fill(ctx); s.err != nil {
			s.err = fmt.Errorf("cannot read standard input: %w", s.err)
		}
	})
	return s.state, s.err
}

// fill keeps the input, which is read more than once, in a file that has no name before it has a byte.
func (s *streams) fill(ctx context.Context) (err error) {
	if s.spool, err = s.scratch.Create(); err != nil {
		return err
	}
	if err := s.scratch.Close(); err != nil {
		return err
	}
	// A read from a terminal or a pipe cannot be interrupted.
	done := make(chan error, 1)
	go func() {
		_, err := io.Copy(s.spool, s.in)
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *streams) Fetch(context.Context, State) (string, error) {
	return fmt.Sprint("/dev/fd/", s.spool.Fd()), nil
}

func (s *streams) Claim(context.Context, string) (Claim, error) { return s, nil }

func (s *streams) Draft() (string, io.Writer, error) {
	if s.drafted.Swap(true) {
		return "", nil, diag.Failf(diag.Pos{}, "standard output takes one table, once")
	}
	path, err := s.scratch.Draft()
	return path, s.out, err
}

// Prepare sends the work of a format that could not stream.
func (s *streams) Prepare(_ context.Context, draft string) error {
	f, err := os.Open(draft)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = io.Copy(s.out, f)
	return err
}

func (*streams) Publish(context.Context, string) error { return nil }

func (s *streams) Release() error { return s.scratch.Close() }

func (s *streams) Close() error {
	if s.spool == nil {
		return nil
	}
	defer func() { s.spool = nil }()
	return s.spool.Close()
}
