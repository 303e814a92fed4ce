package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/connector/file"
	"millrace/internal/connector/file/parquet"
	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/table"
	"millrace/internal/testserver"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	engine := duck.New()
	defer engine.Close()
	for _, format := range []string{"csv", "parquet"} {
		t.Run(format, func(t *testing.T) {
			conformance.Run(t, conformance.Subject{
				New: func(t *testing.T) connector.Config {
					return connector.Config{URL: testserver.S3(t) + "/some files", Options: map[string]string{"format": format}}
				},
				Open: func(ctx context.Context, cfg connector.Config) (connector.Connector, error) {
					return Open(ctx, cfg, parquet.New(engine))
				},
				Unstable: true,
			})
		})
	}
}

func storeAt(t *testing.T, url string) *store {
	s, _, err := connect(connector.Config{URL: url, Notify: func(message string) { t.Log(message) }})
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	return s
}

func put(t *testing.T, s *store, key, text string) {
	_, err := testserver.S3Client(t).PutObject(t.Context(), s.bucket, key, strings.NewReader(text), int64(len(text)), "", "", minio.PutObjectOptions{})
	check(t, err)
}

func contents(t *testing.T, s *store, key string) []byte {
	body, _, _, err := testserver.S3Client(t).GetObject(t.Context(), s.bucket, key, minio.GetObjectOptions{})
	check(t, err)
	defer body.Close()
	data, err := io.ReadAll(body)
	check(t, err)
	return data
}

func keys(t *testing.T, s *store) string {
	var all []string
	for info := range testserver.S3Client(t).ListObjectsIter(t.Context(), s.bucket, minio.ListObjectsOptions{Recursive: true}) {
		check(t, info.Err)
		all = append(all, info.Key)
	}
	return strings.Join(all, " ")
}

func uploads(t *testing.T, s *store) int {
	found, err := testserver.S3Client(t).ListMultipartUploads(t.Context(), s.bucket, "t.csv", "", "", "", 100)
	check(t, err)
	return len(found.Uploads)
}

// prepared gives a claim on t.csv that has only to publish its draft.
func prepared(t *testing.T, s *store, data []byte) (c file.Claim, draft string) {
	c, err := s.Claim(t.Context(), "t.csv")
	check(t, err)
	draft, _, err = c.Draft()
	check(t, errors.Join(err, os.WriteFile(draft, data, 0o600), c.Prepare(t.Context(), draft)))
	return c, draft
}

func large() []byte { return bytes.Repeat([]byte("1234567890\n"), partSize/10) }

func TestAnotherWriteIsNeverLost(t *testing.T) {
	for _, data := range [][]byte{[]byte("mine"), large()} {
		s := storeAt(t, testserver.S3(t))
		// First there is no object when the lock is taken, and then there is one.
		for _, theirs := range []string{"first", "second"} {
			c, draft := prepared(t, s, data)
			put(t, s, "t.csv", theirs)
			if err := c.Publish(t.Context(), draft); err == nil || !strings.Contains(err.Error(), "something else changed") {
				t.Errorf("%d bytes over %s: got %v", len(data), theirs, err)
			}
			check(t, c.Release())
			if string(contents(t, s, "t.csv")) != theirs || keys(t, s) != "t.csv" || uploads(t, s) > 0 {
				t.Errorf("%d bytes over %s: left %s and %d uploads", len(data), theirs, keys(t, s), uploads(t, s))
			}
		}
	}
}

func TestLostAnswerIsNoFailure(t *testing.T) {
	for _, data := range [][]byte{[]byte("mine"), large()} {
		c, draft := prepared(t, storeAt(t, testserver.S3(t)), data)
		check(t, c.(*claim).put(t.Context(), draft))
		check(t, errors.Join(c.Publish(t.Context(), draft), c.Release()))
	}
}

func TestNextRunCleansUpAfterDeadOne(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	url := testserver.S3(t)
	s := storeAt(t, url)
	dead, _ := prepared(t, s, large())
	close(dead.(*claim).lock.stop)
	if keys(t, s) != ".t.csv.millrace-lock" || uploads(t, s) != 1 {
		t.Fatalf("before publishing: %s and %d uploads", keys(t, s), uploads(t, s))
	}
	left := filepath.Join(os.TempDir(), "millrace-files-1")
	check(t, errors.Join(os.Mkdir(left, 0o700), os.WriteFile(left+"/1.part", nil, 0o600)))

	next, draft := prepared(t, storeAt(t, url), large()[1:])
	check(t, errors.Join(next.Publish(t.Context(), draft), next.Release()))
	if !bytes.Equal(contents(t, s, "t.csv"), large()[1:]) || keys(t, s) != "t.csv" || uploads(t, s) > 0 {
		t.Errorf("left %s and %d uploads", keys(t, s), uploads(t, s))
	}
	if folders, _ := filepath.Glob(os.TempDir() + "/*"); len(folders) != 2 || folders[0] == left {
		t.Errorf("want the folders of the two open stores, got %v", folders)
	}
}

func TestGlob(t *testing.T) {
	url := testserver.S3(t)
	for _, key := range []string{"in/1/a+b.csv", "in/2/ä b%20.csv", "in/2/.c.csv", "in/2/d.txt", "in/2/e/f.csv", "in/3/"} {
		put(t, storeAt(t, url), key, map[bool]string{true: "n\n1\n"}[key != "in/3/"])
	}
	files, err := Open(t.Context(), connector.Config{URL: url + "/in/*/*.csv"})
	check(t, err)
	defer files.Close()
	listed, err := files.(connector.Lister).List(t.Context(), table.Name{})
	if err != nil || len(listed) != 2 || listed[0].Name != "1/a+b.csv" || listed[1].Name != "2/ä b%20.csv" {
		t.Fatalf("got %v, %v", listed, err)
	}
	if d, err := files.Describe(t.Context(), table.Name{}); err != nil || d.Rows != 2 {
		t.Errorf("got %v, %v", d, err)
	}
}

func TestSettings(t *testing.T) {
	bucket, server, dir := testserver.S3(t), testserver.S3Environment(t), t.TempDir()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, errors.Join(err, listener.Close()))
	closed := "http://" + listener.Addr().String()
	check(t, os.WriteFile(dir+"/config", []byte("[profile lake]\nregion = us-east-1\nendpoint_url = "+closed+
		"\nservices = own\n[services own]\ns3 =\n  endpoint_url = "+server["AWS_ENDPOINT_URL"]+"\n"), 0o600))
	check(t, os.WriteFile(dir+"/credentials", []byte("[lake]\naws_access_key_id = "+server["AWS_ACCESS_KEY_ID"]+
		"\naws_secret_access_key = "+server["AWS_SECRET_ACCESS_KEY"]+"\n"), 0o600))
	const noKeys, shared = "AWS_ACCESS_KEY_ID= AWS_SECRET_ACCESS_KEY= ", "AWS_CONFIG_FILE=config AWS_SHARED_CREDENTIALS_FILE=credentials "
	t.Chdir(dir)
	for _, c := range []struct{ url, variables, want string }{
		{bucket, "AWS_REGION=", ""},
		{bucket, noKeys + shared + "AWS_PROFILE=lake AWS_ENDPOINT_URL= AWS_REGION=", ""},
		{bucket, noKeys + shared + "AWS_PROFILE=pond", "no credentials"},
		{bucket, noKeys, "no credentials"},
		{bucket + "-not", "", "there is no bucket"},
		{bucket + "-not", "AWS_REGION=", "there is no bucket"},
		{bucket, "AWS_SECRET_ACCESS_KEY=not-the-secret", "refused the credentials"},
		{bucket, "AWS_ACCESS_KEY_ID=nobody", "refused the credentials"},
		{bucket, "AWS_ENDPOINT_URL_S3=" + closed, "cannot reach S3 at " + closed},
		{bucket, "AWS_ENDPOINT_URL=127.0.0.1:1", "not a URL"},
		{"s3://", "", "name of a bucket"},
	} {
		for _, path := range []string{"/t.csv", "/folder/"} {
			t.Run(c.want, func(t *testing.T) {
				for _, pair := range strings.Fields(c.variables) {
					name, value, _ := strings.Cut(pair, "=")
					t.Setenv(name, value)
				}
				files, err := Open(t.Context(), connector.Config{URL: c.url + path})
				if err == nil {
					_, err = files.Tables(t.Context())
				}
				if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s with %s: got %v", path, c.variables, err)
				}
			})
		}
	}
	if text := diag.Redact("key not-the-secret"); strings.Contains(text, "not-the-secret") {
		t.Errorf("the secret shows: %s", text)
	}
}
