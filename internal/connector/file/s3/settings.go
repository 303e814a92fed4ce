package s3

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"millrace/internal/diag"
)

// settings are what the AWS variables and the shared config file say.
type settings struct {
	endpoint *url.URL
	region   string
	// profile is the profile's section of the config file.
	profile *ini.Section
}

func awsFile(variable, name string) string {
	home, _ := os.UserHomeDir()
	return cmp.Or(os.Getenv(variable), filepath.Join(home, ".aws", name))
}

func readSettings() (settings, error) {
	path := awsFile("AWS_CONFIG_FILE", "config")
	config, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true}, path)
	if err != nil {
		// The parser's message quotes a line, which may hold a key.
		return settings{}, diag.Failf(diag.Pos{File: path}, "this AWS config file cannot be read")
	}
	name := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	s := settings{profile: config.Section("profile " + name)}
	if name == "default" && len(s.profile.Keys()) == 0 {
		s.profile = config.Section(name)
	}
	s.region = cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), s.profile.Key("region").String())
	var service string
	for _, line := range config.Section("services " + s.profile.Key("services").String()).Key("s3").NestedValues() {
		if key, value, _ := strings.Cut(line, "="); strings.TrimSpace(key) == "endpoint_url" {
			service = strings.TrimSpace(value)
		}
	}
	text := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), service, s.profile.Key("endpoint_url").String(), "https://s3.amazonaws.com")
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		return s, diag.Usagef(diag.Pos{}, "the S3 endpoint is not a URL of a host alone").Hintf("set AWS_ENDPOINT_URL to something like http://localhost:9000")
	}
	s.endpoint = u
	return s, nil
}

// secret keeps a provider's keys out of all output, also when they are renewed.
type secret struct{ credentials.Provider }

func (s secret) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	value, err := s.Provider.RetrieveWithCredContext(cc)
	diag.Secret(value.SecretAccessKey)
	diag.Secret(value.SessionToken)
	return value, err
}

// credentials takes the first source that is set up. One that fails is an error, as the next may be another identity.
func (s settings) credentials() (*credentials.Credentials, error) {
	const hint = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	var provider credentials.Provider
	shared, _ := ini.LooseLoad(awsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials"))
	profile := os.Getenv("AWS_PROFILE")
	has := func(keys ...string) (found bool) {
		for _, key := range keys {
			found = found || s.profile.HasKey(key) || shared != nil && shared.Section(cmp.Or(profile, "default")).HasKey(key)
		}
		return found
	}
	switch {
	case os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		provider = &credentials.EnvAWS{}
	case shared == nil:
		return nil, diag.Failf(diag.Pos{}, "the shared AWS credentials file cannot be read")
	case has("role_arn"):
		return nil, diag.Failf(diag.Pos{}, "the AWS profile assumes a role, which Millrace cannot do").Hintf("pass the role's keys in AWS variables, or use credential_process")
	case profile != "" || has("aws_access_key_id", "credential_process", "sso_role_name"):
		provider = &credentials.FileAWSCredentials{}
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE")+os.Getenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")+os.Getenv("AWS_CONTAINER_CREDENTIALS_FULL_URI") != "":
		provider = &credentials.IAM{Client: &http.Client{Timeout: 15 * time.Second}}
	case strings.EqualFold(os.Getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		return nil, diag.Failf(diag.Pos{}, "there are no credentials for S3").Hintf(hint)
	default:
		// The instance's role. Off EC2 nothing answers, so the wait is short, and no proxy may see the keys.
		provider = &credentials.IAM{Client: &http.Client{Timeout: time.Second, Transport: &http.Transport{}}}
	}
	found := credentials.New(secret{provider})
	value, err := found.GetWithContext(nil)
	if err != nil {
		return nil, diag.Failf(diag.Pos{}, "there are no credentials for S3: %w", err).Hintf(hint)
	}
	if value.AccessKeyID == "" || value.SecretAccessKey == "" {
		return nil, diag.Failf(diag.Pos{}, "the credentials for S3 are incomplete").Hintf(hint)
	}
	return found, nil
}
