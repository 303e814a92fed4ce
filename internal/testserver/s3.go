package testserver

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

const s3Variable = "MILLRACE_TEST_S3"

func s3Server(t testing.TB) *url.URL {
	t.Helper()
	if os.Getenv(s3Variable) == "" {
		t.Fatalf("%s is not set: run `make test`, which starts the servers", s3Variable)
	}
	server, err := url.Parse(os.Getenv(s3Variable))
	if err != nil || server.User == nil {
		t.Fatalf("%s is not a URL with a user and password", s3Variable)
	}
	return server
}

// S3Environment gives the AWS variables that lead to the test server, and to nothing of the developer's own.
func S3Environment(t testing.TB) map[string]string {
	t.Helper()
	server := s3Server(t)
	password, _ := server.User.Password()
	return map[string]string{
		"AWS_ENDPOINT_URL": server.Scheme + "://" + server.Host, "AWS_ENDPOINT_URL_S3": "", "AWS_REGION": "us-east-1",
		"AWS_ACCESS_KEY_ID": server.User.Username(), "AWS_SECRET_ACCESS_KEY": password, "AWS_SESSION_TOKEN": "",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_EC2_METADATA_DISABLED": "true", "AWS_WEB_IDENTITY_TOKEN_FILE": "",
		"AWS_CONTAINER_CREDENTIALS_RELATIVE_URI": "", "AWS_CONTAINER_CREDENTIALS_FULL_URI": "",
	}
}

// S3Client reaches the test server, but not through Millrace.
func S3Client(t testing.TB) minio.Core {
	t.Helper()
	server := s3Server(t)
	password, _ := server.User.Password()
	client, err := minio.NewCore(server.Host, &minio.Options{Creds: credentials.NewStaticV4(server.User.Username(), password, ""), Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	return *client
}

var pointAtS3 sync.Once

// S3 gives the URL of an empty bucket, which is removed when the test ends.
// From the first call on, this process and its children have S3Environment.
func S3(t testing.TB) string {
	t.Helper()
	client, environment, name := S3Client(t), S3Environment(t), "test-"+strings.ToLower(rand.Text()[:12])
	pointAtS3.Do(func() {
		for variable, value := range environment {
			if err := os.Setenv(variable, value); err != nil {
				t.Fatal(err)
			}
		}
	})
	if err := client.MakeBucket(t.Context(), name, minio.MakeBucketOptions{}); err != nil {
		t.Fatalf("making a bucket on %s: %v", s3Variable, err)
	}
	t.Cleanup(func() {
		if err := client.RemoveBucketWithOptions(context.Background(), name, minio.RemoveBucketOptions{ForceDelete: true}); err != nil {
			t.Errorf("removing bucket %s: %v", name, err)
		}
	})
	return "s3://" + name
}
