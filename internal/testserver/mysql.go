package testserver

import (
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
)

// MySQL gives the URL of an empty database on MariaDB or MySQL, which is dropped when the test ends.
func MySQL(t testing.TB) string {
	t.Helper()
	const variable = "MILLRACE_TEST_MYSQL"
	if os.Getenv(variable) == "" {
		t.Fatalf("%s is not set: run `make test`, which starts the servers", variable)
	}
	location, err := url.Parse(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	// The default is neither UTF-8 nor bytewise, so that tests notice code that leans on it.
	if err := execMySQL(location, "CREATE DATABASE "+name+" CHARACTER SET latin1"); err != nil {
		t.Fatalf("making a database on %s: %v", variable, err)
	}
	t.Cleanup(func() {
		if err := execMySQL(location, "SET lock_wait_timeout = 60, foreign_key_checks = 0", "DROP DATABASE IF EXISTS "+name); err != nil {
			t.Errorf("dropping database %s: %v", name, err)
		}
	})
	location.Path = "/" + name
	return location.String()
}

func execMySQL(server *url.URL, statements ...string) error {
	password, _ := server.User.Password()
	conn, err := client.Connect(server.Host, server.User.Username(), password, "")
	if err != nil {
		return err
	}
	defer conn.Quit() //nolint:errcheck // the work is done
	for _, sql := range statements {
		if _, err := conn.Execute(sql); err != nil {
			return err
		}
	}
	return nil
}
