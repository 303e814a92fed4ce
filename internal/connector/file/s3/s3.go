// Package s3 is the store of files in a bucket. Formats work on local copies, which it fetches and uploads.
package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"millrace/internal/connector"
	"millrace/internal/connector/file"
	"millrace/internal/diag"
)

type store struct {
	client    minio.Core
	transport *http.Transport
	bucket    string
	notify    func(string)
	scratch   file.Scratch
	// found says that the bucket is known to exist.
	found atomic.Bool

	mu     sync.Mutex
	copies map[file.State]string
}

// Open gives the key, glob or folder at cfg.URL, which is s3://BUCKET/PATH. The path is taken as it is written.
func Open(ctx context.Context, cfg connector.Config, formats ...file.Format) (connector.Files, error) {
	s, path, err := connect(cfg)
	if err != nil {
		return nil, err
	}
	files, err := file.OpenIn(ctx, cfg, s, path, formats...)
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return files, nil
}

func connect(cfg connector.Config) (_ *store, path string, _ error) {
	bucket, path, _ := strings.Cut(strings.TrimPrefix(cfg.URL, "s3://"), "/")
	if s3utils.CheckValidBucketName(bucket) != nil || strings.ContainsAny(bucket, ":@") {
		return nil, "", diag.Usagef(diag.Pos{}, "an S3 location begins with the name of a bucket").Hintf("write s3://BUCKET/PATH; keys and the endpoint go in AWS variables")
	}
	settings, err := readSettings()
	if err != nil {
		return nil, "", err
	}
	options := &minio.Options{Secure: settings.endpoint.Scheme == "https", Region: settings.region, MaxRetries: 3}
	if options.Creds, err = settings.credentials(); err != nil {
		return nil, "", err
	}
	s := &store{bucket: bucket, notify: cfg.Notify, copies: map[file.State]string{}}
	if s.transport, err = minio.DefaultTransport(options.Secure); err != nil {
		return nil, "", err
	}
	s.transport.DialContext = (&net.Dialer{Timeout: 4 * time.Second, KeepAlive: 15 * time.Second}).DialContext
	options.Transport = s.transport
	s.client.Client, err = minio.New(settings.endpoint.Host, options)
	return s, path, err
}

func (s *store) Where(path string) string { return "s3://" + s.bucket + "/" + path }

func (s *store) Close() error {
	s.transport.CloseIdleConnections()
	return s.scratch.Close()
}

func answer(err error) minio.ErrorResponse {
	response, _ := errors.AsType[minio.ErrorResponse](err)
	return response
}

func isMissing(err error) bool { return answer(err).Code == minio.NoSuchKey }

// isConflict marks a conditional request that met another version of the object, or none.
func isConflict(err error) bool {
	a := answer(err)
	return a.StatusCode == http.StatusPreconditionFailed || a.Code == minio.PreconditionFailed || a.Code == "ConditionalRequestConflict" || isMissing(err)
}

// explain says what a failed request about a path means.
func (s *store) explain(path string, err error) error {
	endpoint, at := s.client.EndpointURL(), diag.Pos{}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return diag.Failf(at, "cannot reach S3 at %s: %w", endpoint, failure.Err).Hintf("check the network, and AWS_ENDPOINT_URL if the server is not Amazon's")
	}
	switch a := answer(err); a.Code {
	case minio.NoSuchBucket:
		return diag.Failf(at, "there is no bucket %q at %s", s.bucket, endpoint).Hintf("check its name, or create it first")
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken", "InvalidTokenId":
		return diag.Failf(at, "S3 at %s refused the credentials (%s)", endpoint, a.Code).Hintf("check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, or the profile")
	case "AuthorizationHeaderMalformed", "PermanentRedirect", "InvalidRegion":
		return diag.Failf(at, "%s: %w", s.Where(path), err).Hintf("set AWS_REGION to the bucket's region")
	}
	return fmt.Errorf("%s: %w", s.Where(path), err)
}

func stateOf(info minio.ObjectInfo) file.State {
	return file.State{Path: info.Key, Size: info.Size, Stamp: strings.Trim(info.ETag, `"`)}
}

func (s *store) Stat(ctx context.Context, path string) (file.State, error) {
	info, err := s.client.StatObject(ctx, s.bucket, path, minio.StatObjectOptions{})
	// The answer to HEAD has no body, and so no reason. That to GET has.
	if answer(err).StatusCode != 0 && (!isMissing(err) || !s.found.Load()) {
		var body io.ReadCloser
		if body, info, _, err = s.client.GetObject(ctx, s.bucket, path, minio.GetObjectOptions{}); err == nil {
			body.Close()
		}
	}
	if err != nil && !isMissing(err) {
		return file.State{}, s.explain(path, err)
	}
	if s.found.Store(true); err != nil {
		return file.State{}, fs.ErrNotExist
	}
	return stateOf(info), nil
}

func (s *store) List(ctx context.Context, folder, prefix string) (states []file.State, _ error) {
	for info := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: folder + prefix}) {
		if info.Err != nil {
			return nil, s.explain(folder, info.Err)
		}
		// Consoles mark a folder with an empty object of its name.
		if state := stateOf(info); info.Key != folder {
			state.Path, state.Folder = strings.CutSuffix(state.Path, "/")
			states = append(states, state)
		}
	}
	slices.SortFunc(states, func(a, b file.State) int { return strings.Compare(a.Path, b.Path) })
	// A cancelled listing just ends.
	return states, ctx.Err()
}

func (s *store) Fetch(ctx context.Context, state file.State) (string, error) {
	s.mu.Lock()
	path, ok := s.copies[state]
	s.mu.Unlock()
	if ok {
		return path, nil
	}
	var options minio.GetObjectOptions
	if err := options.SetMatchETag(state.Stamp); err != nil {
		return "", s.explain(state.Path, err)
	}
	body, _, _, err := s.client.GetObject(ctx, s.bucket, state.Path, options)
	if isConflict(err) {
		return "", diag.Failf(diag.Pos{}, "%s changed while it was being read", s.Where(state.Path)).Hintf("run again")
	} else if err != nil {
		return "", s.explain(state.Path, err)
	}
	defer body.Close()
	local, err := s.scratch.Create()
	if err != nil {
		return "", err
	}
	size, err := io.Copy(local, body)
	if err = errors.Join(err, local.Close()); err == nil && size != state.Size {
		err = fmt.Errorf("%d of its %d bytes arrived", size, state.Size)
	}
	if err != nil {
		return "", s.explain(state.Path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.copies[state] = local.Name()
	return local.Name(), nil
}
