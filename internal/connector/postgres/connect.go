package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"millrace/internal/connector"
	"millrace/internal/diag"
)

const (
	connectTimeout = 10 * time.Second
	oldestServer   = 13
)

// startup holds the settings that must be in force before any SQL is parsed.
var startup = map[string]string{"client_encoding": "UTF8", "standard_conforming_strings": "on"}

// pinned keeps the settings of the server, the role and the environment from changing a value.
// A transaction may sit idle for as long as the other end of a copy takes.
const pinned = `SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY'; SET IntervalStyle = postgres; SET extra_float_digits = 3;
SET bytea_output = hex; SET xmloption = content; SET array_nulls = on; SET transform_null_equals = off;
SET synchronize_seqscans = off; SET client_min_messages = notice; SET idle_in_transaction_session_timeout = 0;`

// watchClient makes the server end a statement whose client was killed.
const watchClient = `SET client_connection_check_interval = '500ms';`

// parseURL never quotes the URL: in a malformed one, any part may be a piece of the password.
func parseURL(cfg connector.Config) (*pgconn.Config, error) {
	malformed := diag.Usagef(diag.Pos{}, "connection %q: the URL is malformed", cfg.Name).
		Hintf("write postgres://user:password@host:port/database, and percent-encode any of @ / ? # %% in the password")
	scheme, rest, _ := strings.Cut(cfg.URL, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	authority, tail := rest[:end], rest[end:]
	if beforeValues, _, _ := strings.Cut(tail, "="); strings.Contains(beforeValues, "@") {
		return nil, malformed
	}
	authority = strings.Replace(authority, "@", "%40", max(strings.Count(authority, "@")-1, 0))
	text := scheme + "://" + authority + tail
	server, err := pgconn.ParseConfig(text)
	if err != nil {
		parse, ok := errors.AsType[*pgconn.ParseConfigError](err)
		if _, syntax := url.Parse(text); !ok || syntax != nil || strings.Contains(tail, "password") {
			return nil, malformed
		}
		parse.ConnString = ""
		return nil, diag.Usagef(diag.Pos{}, "connection %q: %s", cfg.Name, strings.TrimPrefix(parse.Error(), "cannot parse ``: "))
	}
	if server.ConnectTimeout == 0 {
		server.ConnectTimeout = connectTimeout
	}
	maps.DeleteFunc(server.RuntimeParams, func(name, _ string) bool { return startup[strings.ToLower(name)] != "" })
	maps.Copy(server.RuntimeParams, startup)
	return server, nil
}

// applicationName cuts the label as the server would, but without its warning about a long name.
func applicationName(ctx context.Context) string {
	label := connector.Label(ctx)
	return strings.ToValidUTF8(label[:min(len(label), sqlOf.MaxName)], "")
}

func (d *database) connect(ctx context.Context) (*conn, error) {
	c := &conn{db: d, prepared: map[string]string{}, label: applicationName(ctx)}
	config := d.server.Copy()
	config.RuntimeParams["application_name"] = c.label
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		raw, err := d.server.DialFunc(ctx, network, address)
		if err != nil || network != "tcp" {
			return raw, err
		}
		return &pacedConn{Conn: raw, streaming: &c.streaming}, nil
	}
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		c.in = newInbox(r)
		return pgproto3.NewFrontend(c.in, w)
	}
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if notice.Code == codeNameTooLong {
			c.cutName = notice.Message
		}
	}
	var err error
	if c.pg, err = pgconn.ConnectConfig(ctx, config); err != nil {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, d.connectError(err)
	}
	if err := c.setUp(ctx); err != nil {
		c.close()
		return nil, fmt.Errorf("connection %q: %w", d.cfg.Name, err)
	}
	return c, nil
}

func (c *conn) setUp(ctx context.Context) error {
	version := c.pg.ParameterStatus("server_version")
	c.major, _ = strconv.Atoi(version[:len(version)-len(strings.TrimLeft(version, "0123456789"))])
	if c.major < oldestServer {
		return fmt.Errorf("the server is PostgreSQL %s, and Millrace needs %d or later", version, oldestServer)
	}
	c.settings = pinned
	if !c.db.cfg.Write {
		c.settings += "SET default_transaction_read_only = on;"
	}
	if schema := c.db.cfg.Schema; schema != "" {
		c.settings += fmt.Sprintf(`SELECT set_config('search_path', concat_ws(', ', %s, nullif(current_setting('search_path'), '')), false);`,
			sqlOf.Literal(sqlOf.Quote(schema)))
	}
	// Older servers, and those on some systems, cannot watch their clients.
	if c.exec(ctx, c.settings+watchClient) == nil {
		c.settings += watchClient
		return nil
	}
	return c.exec(ctx, c.settings)
}

func (d *database) connectError(err error) error {
	where := fmt.Sprintf("connection %q", d.cfg.Name)
	_, address := pgconn.NetworkAddress(d.server.Host, d.server.Port)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		failure := diag.Failf(diag.Pos{}, "%s: PostgreSQL at %s refused: %s", where, address, refusal.Message)
		switch refusal.Code {
		case codeBadPassword:
			return failure.Hintf("check the user and the password")
		case codeNoDatabase:
			return failure.Hintf("check the name at the end of the URL, or create the database")
		}
		return failure
	}
	// With and without TLS are two attempts, and the last says the most.
	for {
		all := diag.Split(err)
		err = all[len(all)-1]
		inner := errors.Unwrap(err)
		if inner == nil {
			break
		}
		err = inner
	}
	reason := err.Error()
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		reason = fmt.Sprintf("no answer in %s", d.server.ConnectTimeout)
	}
	return diag.Failf(diag.Pos{}, "%s: cannot reach PostgreSQL at %s: %s", where, address, reason).
		Hintf("check the host and the port, and that the server is running")
}
