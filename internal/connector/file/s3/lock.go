package s3

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"millrace/internal/connector"
	"millrace/internal/diag"
)

const (
	// lockHeading begins a lock object, whose next lines are a token and its holder's name.
	lockHeading = "millrace lock 1\n"
	// lease is how long a lock outlives its last renewal, by the server's clock.
	lease   = 10 * time.Second
	renewal = lease / 5
)

// lock is an object beside a destination that makes other runs wait. A run that stalls may lose it,
// so rows do not depend on it: they are published only over the version that the run saw.
type lock struct {
	store       *store
	key, holder string
	etag        string
	stop, done  chan struct{}
}

// condition lets a write through only over this ETag or, if that is empty, over no object.
func condition(etag string) (options minio.PutObjectOptions) {
	if etag == "" {
		options.SetMatchETagExcept("*")
	} else {
		options.SetMatchETag(etag)
	}
	return options
}

// write puts the lock over a version. Each has a new token, and so an ETag of its own.
func (l *lock) write(ctx context.Context, over string) error {
	text := lockHeading + rand.Text() + "\n" + l.holder
	info, err := l.store.client.PutObject(ctx, l.store.bucket, l.key, strings.NewReader(text), int64(len(text)), "", "", condition(over))
	if err == nil {
		l.etag = info.ETag
	}
	return err
}

// sighting is a lock object as it was read.
type sighting struct {
	holder, etag string
	age          time.Duration
}

func (l *lock) read(ctx context.Context) (sighting, error) {
	body, info, header, err := l.store.client.GetObject(ctx, l.store.bucket, l.key, minio.GetObjectOptions{})
	if err != nil {
		return sighting{}, err
	}
	defer body.Close()
	text, err := io.ReadAll(io.LimitReader(body, 4096))
	if err != nil {
		return sighting{}, err
	}
	rest, ok := strings.CutPrefix(string(text), lockHeading)
	if !ok {
		return sighting{}, diag.Failf(diag.Pos{}, "it is no lock of this version of Millrace").Hintf("remove it if no run is writing")
	}
	_, holder, _ := strings.Cut(rest, "\n")
	now, err := http.ParseTime(header.Get("Date"))
	return sighting{holder, info.ETag, now.Sub(info.LastModified)}, err
}

// acquire waits for the lock of a key. If its last holder died, so did that run's uploads.
func (s *store) acquire(ctx context.Context, key string) (*lock, error) {
	folder, name := path.Split(key)
	host, _ := os.Hostname()
	l := &lock{store: s, key: folder + "." + name + ".millrace-lock", stop: make(chan struct{}), done: make(chan struct{})}
	l.holder = fmt.Sprintf("%s (process %d on %s)", connector.Label(ctx), os.Getpid(), host)
	for told, pause := "", 25*time.Millisecond; ; pause = min(2*pause, time.Second) {
		seen, err := l.read(ctx)
		if isMissing(err) || err == nil && seen.age > lease {
			// An interruption here would leave a lock that nobody knows to be theirs.
			if err = l.write(context.WithoutCancel(ctx), seen.etag); err == nil {
				go l.renew()
				if seen.etag != "" {
					s.abortUploads(ctx, key)
				}
				return l, nil
			}
		} else if err == nil && seen.holder != told {
			told = seen.holder
			s.notify(fmt.Sprintf("waiting for %s, which is writing %s", told, s.Where(key)))
		}
		if err != nil && !isConflict(err) {
			return nil, s.explain(l.key, err)
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (s *store) abortUploads(ctx context.Context, key string) {
	if err := s.client.RemoveIncompleteUpload(ctx, s.bucket, key); err != nil {
		s.notify(fmt.Sprintf("cannot remove the upload that a killed run may have left: %v", s.explain(key, err)))
	}
}

func (l *lock) renew() {
	defer close(l.done)
	for {
		select {
		case <-l.stop:
			return
		case <-time.After(renewal):
		}
		ctx, cancel := context.WithTimeout(context.Background(), lease)
		err := l.write(ctx, l.etag)
		if cancel(); isConflict(err) {
			return
		}
	}
}

// release removes the lock, unless another run has taken it over.
func (l *lock) release(ctx context.Context) error {
	close(l.stop)
	<-l.done
	seen, err := l.read(ctx)
	if err == nil && seen.etag == l.etag {
		err = l.store.client.RemoveObject(ctx, l.store.bucket, l.key, minio.RemoveObjectOptions{})
	}
	if isMissing(err) {
		return nil
	}
	return l.store.explain(l.key, err)
}
