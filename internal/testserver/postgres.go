// Package testserver gives tests fresh databases on the servers that `make test` starts.
package testserver

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// Postgres gives the URL of an empty database, which is dropped when the test ends.
func Postgres(t testing.TB) string {
	t.Helper()
	return freshPostgres(t, "MILLRACE_TEST_POSTGRES")
}

// OtherPostgres is Postgres on a second server.
func OtherPostgres(t testing.TB) string {
	t.Helper()
	return freshPostgres(t, "MILLRACE_TEST_POSTGRES_2")
}

func freshPostgres(t testing.TB, variable string) string {
	t.Helper()
	server := os.Getenv(variable)
	if server == "" {
		t.Fatalf("%s is not set: run `make test`, which starts the servers", variable)
	}
	location, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s is not a URL", variable)
	}
	name := "test_" + strings.ToLower(rand.Text()[:12])
	if err := execPostgres(server, "CREATE DATABASE "+name); err != nil {
		t.Fatalf("making a database on %s: %v", variable, err)
	}
	t.Cleanup(func() {
		if err := execPostgres(server, "DROP DATABASE IF EXISTS "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("dropping database %s: %v", name, err)
		}
	})
	location.Path = "/" + name
	return location.String()
}

func execPostgres(server, sql string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgconn.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return conn.Exec(ctx, sql).Close()
}
