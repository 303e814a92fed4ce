package mysql

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
)

// pinned keeps the server's own settings from changing a value, or the meaning of the dialect's SQL.
// A connection may sit idle for as long as the other end of a copy takes.
var pinned = `SET NAMES utf8mb4 COLLATE /*M! utf8mb4_nopad_bin*/ /*!80017 utf8mb4_0900_bin*/;
SET time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION',
	autocommit = 1, completion_type = 0, sql_notes = 1, sql_safe_updates = 0, sql_auto_is_null = 0, sql_big_selects = 1,
	sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, default_storage_engine = InnoDB,
	lc_messages = 'en_US', lc_time_names = 'en_US', net_read_timeout = 604800, net_write_timeout = 604800, wait_timeout = 604800,
	max_sort_length = ` + strconv.Itoa(4*dialect.MySQLSorted+96) + `, sort_buffer_size = cast(greatest(@@sort_buffer_size, 2097152) AS UNSIGNED)
	/*M! , join_cache_level = greatest(@@join_cache_level, 4), join_buffer_size = greatest(@@join_buffer_size, 2097152)*/
	/*M!101000 , explicit_defaults_for_timestamp = 1*/ /*!80003 , information_schema_stats_expiry = 0*/;`

// greeted is a connection whose greeting has been read ahead.
type greeted struct {
	net.Conn
	greeting *bytes.Reader
}

func (g *greeted) Read(p []byte) (int, error) {
	if g.greeting.Len() > 0 {
		return g.greeting.Read(p)
	}
	return g.Conn.Read(p)
}

// greet reads the server's greeting, to learn whether it has TLS before the library must be told to use it.
func greet(raw net.Conn) (_ net.Conn, hasTLS bool, err error) {
	greeting := make([]byte, 4)
	if _, err := io.ReadFull(raw, greeting); err != nil {
		return nil, false, fmt.Errorf("there was no greeting from a MySQL server: %w", err)
	}
	size := binary.LittleEndian.Uint32(greeting)
	if size < 3 || size > 1024 {
		return nil, false, errors.New("what answers there is not a MySQL server")
	}
	greeting = append(greeting, make([]byte, size)...)
	if _, err := io.ReadFull(raw, greeting[4:]); err != nil {
		return nil, false, err
	}
	const flagsAt = 13 // after the version
	if _, rest, _ := bytes.Cut(greeting[5:], []byte{0}); len(rest) >= flagsAt+2 {
		hasTLS = uint32(binary.LittleEndian.Uint16(rest[flagsAt:]))&proto.CLIENT_SSL != 0
	}
	return &greeted{raw, bytes.NewReader(greeting)}, hasTLS, nil
}

// logIn leaves TLS and authentication to the library. Its rows cost allocations, so commands do not go through it.
func (d *database) logIn(ctx context.Context) (*conn, error) {
	a := d.server
	ctx, cancel := context.WithTimeout(ctx, a.timeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, a.network, a.host)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	var session *client.Conn
	ready, hasTLS, err := greet(raw)
	if err == nil {
		dial := func(context.Context, string, string) (net.Conn, error) { return ready, nil }
		session, err = client.ConnectWithDialer(ctx, a.network, a.host, a.user, a.password, "", dial, func(c *client.Conn) error {
			if a.tls != nil && (hasTLS || !a.optional) {
				c.SetTLSConfig(a.tls)
			}
			c.SetAttributes(map[string]string{"program_name": connector.Label(ctx)})
			c.UnsetCapability(proto.CLIENT_QUERY_ATTRIBUTES)
			c.UnsetCapability(proto.CLIENT_DEPRECATE_EOF)
			if a.localInfile {
				_ = c.SetCapability(proto.CLIENT_LOCAL_FILES) // one of those that the library lists as optional
			}
			return errors.Join(c.SetCollation("utf8mb4_bin"), c.SetCapability(proto.CLIENT_FOUND_ROWS),
				c.SetCapability(proto.CLIENT_MULTI_STATEMENTS), c.SetCapability(proto.CLIENT_MULTI_RESULTS), c.SetCapability(proto.CLIENT_PS_MULTI_RESULTS))
		})
	}
	if !stop() {
		err = fmt.Errorf("there was no answer within %s", a.timeout)
	}
	if err != nil {
		_ = raw.Close()
		if refusal, ok := errors.AsType[*proto.MyError](err); ok {
			err = &serverError{refusal.Code, refusal.Message}
		}
		return nil, err
	}
	socket := session.Conn.Conn
	return &conn{db: d, id: session.GetConnectionID(), label: connector.Label(ctx), socket: socket, in: bufio.NewReaderSize(socket, readBuffer)}, nil
}

func (d *database) connect(ctx context.Context) (*conn, error) {
	c, err := d.logIn(ctx)
	if err == nil {
		if err = c.setUp(ctx); err == nil {
			return c, nil
		}
		c.close()
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, diag.Failf(diag.Pos{}, "connection %q: cannot connect to %s: %w", d.cfg.Name, d.server.host, err)
}

func (c *conn) setUp(ctx context.Context) error {
	sql := "SELECT version(), @@max_allowed_packet;" + pinned
	if !c.db.cfg.Write {
		sql += "SET SESSION TRANSACTION READ ONLY;"
	}
	rows, err := c.query(ctx, sql)
	if len(rows) > 0 {
		c.maria, c.maxPacket = strings.Contains(rows[0][0], "MariaDB"), int(number(rows[0][1]))
		var major, minor, patch int
		_, _ = fmt.Sscanf(rows[0][0], "%d.%d.%d", &major, &minor, &patch)
		if c.version = major*10000 + minor*100 + patch; c.version < oldestMySQL || c.maria && c.version < oldestMariaDB {
			return fmt.Errorf("the server is version %s, and Millrace needs MySQL 8.0.17 or MariaDB 10.5", rows[0][0])
		}
	}
	if err != nil {
		return err
	}
	c.dirty, c.homeless = false, c.db.schema != ""
	return c.goHome(ctx)
}

const oldestMySQL, oldestMariaDB = 80017, 100500

// goHome makes the connection's schema the default. One that is named apart from the URL may be made later.
func (c *conn) goHome(ctx context.Context) error {
	if !c.homeless {
		return nil
	}
	err := c.exec(ctx, "USE "+sqlOf.Quote(c.db.schema))
	if c.homeless = err != nil; hasCode(err, proto.ER_BAD_DB_ERROR) && c.db.cfg.Schema != "" && c.db.cfg.Write {
		return nil
	}
	return err
}
