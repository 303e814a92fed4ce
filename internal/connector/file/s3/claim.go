package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"millrace/internal/connector/file"
	"millrace/internal/diag"
)

const (
	partSize  = 16 << 20
	mostParts = 10000
	// writeKey names the metadata by which a run knows an object for its own.
	writeKey = "Millrace-Write"
)

// claim writes one object.
type claim struct {
	store *store
	lock  *lock
	key   string
	// over is the ETag that the object had when it was locked, or "".
	over   string
	token  string
	drafts []string
	// upload is the ID of a multipart upload that is not complete, or "".
	upload string
	parts  []minio.CompletePart
}

func (s *store) Claim(ctx context.Context, key string) (file.Claim, error) {
	l, err := s.acquire(ctx, key)
	if err != nil {
		return nil, err
	}
	c := &claim{store: s, lock: l, key: key, token: rand.Text()}
	old, err := s.Stat(ctx, key)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.Join(err, c.Release())
	}
	c.over = old.Stamp
	return c, nil
}

func (c *claim) Draft() (string, io.Writer, error) {
	path, err := c.store.scratch.Draft()
	c.drafts = append(c.drafts, path)
	return path, nil, err
}

func openDraft(path string) (*os.File, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	f, err := os.Open(path)
	return f, info.Size(), err
}

// Prepare uploads the parts of a large draft, straight from its file. A small one is left for Publish.
func (c *claim) Prepare(ctx context.Context, draft string) error {
	f, size, err := openDraft(draft)
	if err != nil {
		return err
	}
	defer f.Close()
	if size <= partSize {
		return nil
	}
	s, options := c.store, minio.PutObjectOptions{UserMetadata: map[string]string{writeKey: c.token}}
	if c.upload, err = s.client.NewMultipartUpload(context.WithoutCancel(ctx), s.bucket, c.key, options); err != nil {
		return s.explain(c.key, err)
	}
	step := max(partSize, size/mostParts+1)
	c.parts = make([]minio.CompletePart, (size+step-1)/step)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := range c.parts {
		group.Go(func() error {
			data := io.NewSectionReader(f, int64(i)*step, min(step, size-int64(i)*step))
			part, err := s.client.PutObjectPart(ctx, s.bucket, c.key, c.upload, i+1, data, data.Size(), minio.PutObjectPartOptions{})
			c.parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: part.ETag}
			return err
		})
	}
	return s.explain(c.key, group.Wait())
}

func (c *claim) Publish(ctx context.Context, draft string) error {
	s, err := c.store, c.put(ctx, draft)
	if err != nil {
		// The write may have succeeded, and only its answer have been lost.
		now, unknown := s.client.StatObject(ctx, s.bucket, c.key, minio.StatObjectOptions{})
		if unknown != nil && !isMissing(unknown) {
			return fmt.Errorf("it is not known whether %s was written: %w", s.Where(c.key), s.explain(c.key, err))
		} else if now.UserMetadata[writeKey] == c.token {
			err = nil
		}
	}
	if isConflict(err) {
		return diag.Failf(diag.Pos{}, "something else changed %s during this run, so it was not written", s.Where(c.key)).Hintf("run again")
	} else if err == nil {
		c.upload = ""
	}
	return s.explain(c.key, err)
}

func (c *claim) put(ctx context.Context, draft string) error {
	s, options := c.store, condition(c.over)
	if c.upload != "" {
		_, err := s.client.CompleteMultipartUpload(ctx, s.bucket, c.key, c.upload, c.parts, options)
		return err
	}
	f, size, err := openDraft(draft)
	if err != nil {
		return err
	}
	defer f.Close()
	options.UserMetadata = map[string]string{writeKey: c.token}
	_, err = s.client.PutObject(ctx, s.bucket, c.key, io.NewSectionReader(f, 0, size), size, "", "", options)
	return err
}

// Release never fails: the object may be published, and a lock that stays runs out by itself.
func (c *claim) Release() error {
	ctx, cancel := context.WithTimeout(context.Background(), lease)
	defer cancel()
	for _, draft := range c.drafts {
		_ = os.Remove(draft) // the store removes the whole folder later
	}
	s := c.store
	var err error
	if c.upload != "" {
		err = s.explain(c.key, s.client.AbortMultipartUpload(ctx, s.bucket, c.key, c.upload))
	}
	if err = errors.Join(err, c.lock.release(ctx)); err != nil {
		s.notify(fmt.Sprintf("cannot clean up after writing: %v", err))
	}
	return nil
}
