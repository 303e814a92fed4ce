package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/connector"
	"millrace/internal/diag"
)

// address is what a URL says.
type address struct {
	network, host            string
	user, password, database string
	timeout                  time.Duration
	invalidDates             string
	localInfile              bool
	// tls is nil for plain connections. If it is optional, a server without TLS will do.
	tls      *tls.Config
	optional bool
}

var parameters = []string{"ssl-mode", "ssl-ca", "ssl-cert", "ssl-key", "socket", "connect-timeout", "invalid-dates", "local-infile"}

// parseURL never quotes the URL: in a malformed one, any part may be a piece of the password.
func parseURL(cfg connector.Config) (*address, error) {
	_, rest, _ := strings.Cut(cfg.URL, "://")
	u, err := url.Parse(cfg.URL)
	var query url.Values
	if err == nil {
		query, err = url.ParseQuery(u.RawQuery)
	}
	if err != nil || u.Opaque != "" || u.Fragment != "" || strings.Contains(rest[strings.IndexAny(rest+"/", "/?#"):], "@") {
		return nil, diag.Usagef(diag.Pos{}, "connection %q: the URL is malformed", cfg.Name).
			Hintf("write mysql://user:password@host:port/database, and percent-encode any of @ / ? # %% in the password")
	}
	given := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		known := strings.ReplaceAll(strings.ToLower(name), "_", "-")
		if !slices.Contains(parameters, known) {
			return nil, diag.Usagef(diag.Pos{}, "connection %q: the URL has the unknown parameter %q", cfg.Name, name).
				Hintf("the parameters are %s", strings.Join(parameters, ", "))
		}
		given[known] = query.Get(name)
	}
	host := cmp.Or(u.Hostname(), "localhost")
	a := &address{
		network: "tcp", host: net.JoinHostPort(host, cmp.Or(u.Port(), "3306")),
		user: u.User.Username(), database: strings.TrimPrefix(u.Path, "/"), invalidDates: given["invalid-dates"],
	}
	a.password, _ = u.User.Password()
	if given["socket"] != "" {
		a.network, a.host = "unix", given["socket"]
	}
	seconds, err := strconv.ParseUint(cmp.Or(given["connect-timeout"], "10"), 10, 16)
	if a.timeout = time.Duration(seconds) * time.Second; err != nil || seconds == 0 {
		return nil, diag.Usagef(diag.Pos{}, "connection %q: connect-timeout is not a number of seconds", cfg.Name)
	}
	if a.localInfile, err = strconv.ParseBool(cmp.Or(given["local-infile"], "true")); err != nil {
		return nil, diag.Usagef(diag.Pos{}, "connection %q: local-infile is not true or false", cfg.Name)
	}
	if err := a.secure(host, given); err != nil {
		return nil, diag.Usagef(diag.Pos{}, "connection %q: %w", cfg.Name, err)
	}
	return a, nil
}

// secure reads the TLS parameters, which mean what they do to MySQL's own client.
func (a *address) secure(host string, given map[string]string) error {
	mode := strings.ReplaceAll(strings.ToLower(given["ssl-mode"]), "-", "_")
	switch {
	case mode == "" && given["ssl-ca"] != "":
		mode = "verify_ca"
	case mode == "disabled", mode == "" && a.network == "unix":
		return nil
	}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: mode != "verify_identity"}
	if path := given["ssl-ca"]; path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("ssl-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("ssl-ca: %s holds no certificate", path)
		}
	}
	if given["ssl-cert"] != "" || given["ssl-key"] != "" {
		pair, err := tls.LoadX509KeyPair(given["ssl-cert"], given["ssl-key"])
		if err != nil {
			return fmt.Errorf("ssl-cert and ssl-key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	switch mode {
	case "", "preferred":
		a.optional = true
	case "verify_ca":
		config.VerifyConnection = func(state tls.ConnectionState) error {
			between := x509.NewCertPool()
			for _, certificate := range state.PeerCertificates[1:] {
				between.AddCert(certificate)
			}
			_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: config.RootCAs, Intermediates: between})
			return err
		}
	case "required", "verify_identity":
	default:
		return errors.New("ssl-mode is not one of disabled, preferred, required, verify_ca and verify_identity")
	}
	a.tls = config
	return nil
}
