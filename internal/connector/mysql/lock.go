package mysql

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	"millrace/internal/table"
)

// Lock takes a named lock, which outlasts the commits of DDL and ends with the session.
func (s *session) Lock(ctx context.Context, name table.Name) error {
	if err := s.usable(); err != nil {
		return err
	}
	name.Schema = cmp.Or(name.Schema, s.db.schema)
	// Names that differ only in case share a lock, as either may come to mean the other's table.
	sum := sha256.Sum256([]byte(strings.ToLower(name.Schema + "\x00" + name.Name)))
	key := fmt.Sprintf("'millrace_%x'", sum[:16])
	for seconds, told := 0, false; ; seconds = 3600 {
		rows, err := s.c.query(ctx, fmt.Sprintf("SELECT get_lock(%s, %d), is_used_lock(%[1]s)", key, seconds))
		switch {
		case err != nil || rows[0][0] == "1":
			return err
		case rows[0][0] == "":
			return fmt.Errorf("the server ended the wait for %s", name)
		case !told && rows[0][1] != "":
			told = true
			s.db.cfg.Notify(fmt.Sprintf("waiting for %s, which is writing %s", s.c.holder(ctx, number(rows[0][1])), name))
		}
	}
}

// holder names a connection as well as the server's settings and the user's rights allow.
func (c *conn) holder(ctx context.Context, id int64) string {
	for _, sql := range []string{
		"SELECT attr_value FROM performance_schema.session_connect_attrs WHERE attr_name = 'program_name' AND processlist_id = ",
		"SELECT concat(user, '@', host) FROM information_schema.processlist WHERE id = ",
	} {
		if rows, _ := c.query(ctx, fmt.Sprint(sql, id)); len(rows) > 0 {
			return fmt.Sprintf("%q (server connection %d)", rows[0][0], id)
		}
	}
	return fmt.Sprint("server connection ", id)
}
