package repository

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

// postgres shows that an attempt is alive by an advisory lock on the connection that writes its log.
// If that connection breaks, the attempt can write no more, so it never mixes with a later one.
type postgres struct{}

var postgresWords = strings.NewReplacer("{id}", `text collate "C"`, "{time}", "timestamptz", "{bytes}", "bytea")

func openPostgres(url string) (*sql.DB, engine, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, nil, err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "millrace repository"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return stdlib.OpenDB(*config), postgres{}, nil
}

func (postgres) adapt(query string) string { return postgresWords.Replace(query) }

// hasVersionQuery reads the catalog itself: to_regclass may not see a table made since the transaction began.
func (postgres) hasVersionQuery() string {
	return `select count(*) > 0 from pg_catalog.pg_tables where tablename = 'millrace_version' and schemaname = any(current_schemas(false))`
}

func (postgres) prepare(context.Context) (func(), error) { return func() {}, nil }

func (postgres) begin(ctx context.Context, conn *sql.Conn) (*sql.Tx, error) {
	// Under a stricter level, statements would not see what was committed while the lock was awaited.
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `select pg_advisory_xact_lock($1)`, lockKey("repository")); err != nil {
		_ = tx.Rollback()
		return nil, err
	}
	return tx, nil
}

// hold's lock ends when its connection is closed. The settings keep that connection through a long
// task, and let the server notice within a minute that the machine behind it has gone.
func (postgres) hold(ctx context.Context, s session, a attempt) (func(), error) {
	return func() {}, s.exec(ctx, `select pg_advisory_lock($1),
		set_config('default_transaction_isolation', 'read committed', false),
		set_config('tcp_keepalives_idle', '30', false),
		set_config('tcp_keepalives_interval', '10', false),
		set_config('tcp_keepalives_count', '3', false),
		case when current_setting('idle_session_timeout', true) <> '0' then set_config('idle_session_timeout', '0', false) end`,
		lockKey(a.String()))
}

func (postgres) held(ctx context.Context, s session, a attempt) (held bool, err error) {
	err = s.row(ctx, `select not pg_try_advisory_xact_lock_shared($1)`, lockKey(a.String())).Scan(&held)
	return held, err
}

func (postgres) forget(attempt) {}

func lockKey(name string) int64 {
	sum := sha256.Sum256([]byte("millrace " + name))
	return int64(binary.BigEndian.Uint64(sum[:]))
}
