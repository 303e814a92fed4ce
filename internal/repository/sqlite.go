package repository

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "github.com/mattn/go-sqlite3" // the driver
)

// sqlite keeps its lock files in a folder beside the database.
type sqlite struct {
	db    *sql.DB
	locks string
}

var sqliteWords = strings.NewReplacer("$", "?", "{id}", "text", "{time}", "timestamp", "{bytes}", "blob")

func openSQLite(path string, create bool) (*sql.DB, engine, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if !create {
			return nil, nil, ErrAbsent
		}
		if err := makeFolder(filepath.Dir(path)); err != nil {
			return nil, nil, err
		}
	}
	// With a write-ahead log, NORMAL syncs only at a checkpoint, and a killed process still loses nothing.
	address := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: fmt.Sprintf(
		"_busy_timeout=%d&_synchronous=NORMAL&_txlock=immediate&_foreign_keys=1&_stmt_cache_size=16", writeTimeout.Milliseconds())}
	db, err := sql.Open("sqlite3", address.String())
	if err == nil {
		err = db.Ping()
	}
	if err == nil {
		// Every process must find the same locks, whatever link it came by.
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		if db != nil {
			db.Close()
		}
		return nil, nil, err
	}
	return db, &sqlite{db: db, locks: path + "-locks"}, nil
}

// makeFolder keeps Millrace's own folder out of git, but never one that the user made.
func makeFolder(dir string) error {
	if _, err := os.Stat(dir); err == nil && filepath.Base(dir) != ".millrace" {
		return nil
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	ignore := filepath.Join(dir, ".gitignore")
	if _, err := os.Stat(ignore); err == nil {
		return nil
	}
	return os.WriteFile(ignore, []byte("*\n"), 0o666)
}

func (e *sqlite) adapt(query string) string { return sqliteWords.Replace(query) }

func (e *sqlite) hasVersionQuery() string {
	return `select count(*) > 0 from sqlite_master where name = 'millrace_version'`
}

// prepare needs a lock of its own, because two processes that switch to WAL at once fail without waiting.
func (e *sqlite) prepare(ctx context.Context) (func(), error) {
	release, err := e.lock(ctx, filepath.Join(e.locks, "setup"))
	if err != nil {
		return nil, err
	}
	if _, err := e.db.ExecContext(ctx, `pragma journal_mode = wal`); err != nil {
		release()
		return nil, err
	}
	return release, nil
}

func (e *sqlite) begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	return conn.BeginTx(ctx, nil)
}

func (e *sqlite) lock(ctx context.Context, path string) (func(), error) {
	if err := os.MkdirAll(e.locks, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(path, flock.SetPermissions(0o666))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, err
	}
	return func() { _ = lock.Unlock() }, nil
}

func (e *sqlite) hold(ctx context.Context, _ session, a attempt) (func(), error) {
	release, err := e.lock(ctx, e.lockFile(a))
	if err != nil {
		return nil, err
	}
	return func() { release(); e.forget(a) }, nil
}

// held tries a shared lock, so that those who look never take each other for the owner.
func (e *sqlite) held(_ context.Context, _ session, a attempt) (bool, error) {
	lock := flock.New(e.lockFile(a), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return !free, err
}

func (e *sqlite) forget(a attempt) { _ = os.Remove(e.lockFile(a)) }

func (e *sqlite) lockFile(a attempt) string {
	return filepath.Join(e.locks, url.PathEscape(a.String()))
}
