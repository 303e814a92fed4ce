package postgres

import (
	"context"
	"fmt"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// The row of a system column in pg_attribute is written when its table is made, and again only by a grant on it.
const targetSQL = `SELECT a.attname, a.atttypid, a.atttypmod, c.oid, row_security_active(c.oid), c.relfilenode,
	c.relkind = 'r' AND c.xmin::text = me.xid AND NOT EXISTS (SELECT FROM pg_catalog.pg_cursors WHERE name <> ''),
	a.attnum < 0 AND a.xmin::text = me.xid AND a.attacl IS NULL
FROM pg_catalog.pg_class c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND NOT a.attisdropped AND (a.attnum > 0 OR a.attname = 'tableoid'),
	(SELECT (txid_current_if_assigned() % 4294967296)::text) me(xid)
WHERE c.oid = to_regclass($1) ORDER BY a.attnum`

const filenodeSQL = `SELECT pg_relation_filenode($1::oid)`

// target is what COPY needs to know about the table that it fills.
type target struct {
	types  []typeInfo
	freeze bool
}

func (s *session) inspect(ctx context.Context, load connector.Load) (target, error) {
	name, columns := load.Table.Name, table.Names(load.Columns)
	if err := checkNames(append([]string{name.Schema, name.Name}, columns...)...); err != nil {
		return target{}, err
	}
	rows, err := s.c.query(ctx, targetSQL, sqlOf.Table(name))
	if err != nil {
		return target{}, err
	}
	if len(rows) == 0 {
		return target{}, fmt.Errorf("%w: %s", connector.ErrNotFound, name)
	}
	oid, secured, filenode, altered, created := rows[0][3], rows[0][4] == "t", rows[0][5], rows[0][6] == "t", rows[0][7] == "t"
	if secured {
		return target{}, diag.Failf(diag.Pos{}, "table %s has row-level security, under which PostgreSQL refuses COPY", name).
			Hintf("connect as a role with BYPASSRLS, or as the table's owner if the security is not forced")
	}
	declared := map[string]typeRef{}
	for _, row := range rows {
		declared[row[0]] = typeRef{uint32(number(row[1])), int32(number(row[2]))}
	}
	refs := make([]typeRef, len(columns))
	for i, column := range columns {
		if refs[i] = declared[column]; refs[i].oid == 0 {
			return target{}, fmt.Errorf("table %s has no column %q", name, column)
		}
	}
	types, err := s.c.types(ctx, refs)
	// FREEZE cannot be tried, because a savepoint rules it out.
	freeze := altered && s.depth == 0 && !s.unfreezable && (created || s.db.storedElsewhere(ctx, oid, filenode))
	return target{types, freeze}, err
}

// storedElsewhere reports whether other sessions see a table in another file, as they do until a TRUNCATE commits.
func (d *database) storedElsewhere(ctx context.Context, oid, filenode string) bool {
	rows, err := borrow(ctx, d, func(c *conn) ([][]string, error) { return c.query(ctx, filenodeSQL, oid) })
	return err == nil && rows[0][0] != "" && rows[0][0] != filenode
}

func (s *session) Load(ctx context.Context, load connector.Load) (int64, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	if len(load.Columns) == 0 {
		return 0, fmt.Errorf("there is no column to load into %s", load.Table.Name)
	}
	to, err := s.inspect(ctx, load)
	if err != nil {
		return 0, err
	}
	// Binary values of one type are taken for another's without complaint, so types must be identical.
	wire := load.Rows.Wire == wireFormat && len(load.Rows.Columns) == len(load.Columns)
	asText, bases := false, make([]typeRef, len(to.types))
	for i, info := range to.types {
		t := load.Columns[i].Type
		wire = wire && info.portable && t == info.Type && t == load.Rows.Columns[i].Type
		asText = asText || info.Kind == table.Other
		if bases[i] = info.base; t.Kind != info.Kind {
			return 0, fmt.Errorf("column %q of %s is %s, not %s: run again", load.Columns[i].Name, load.Table.Name, info.Type, t)
		}
	}
	asText = asText && !wire
	options, header, trailer := []string{"FORMAT binary"}, copyHeader, copyTrailer
	if asText {
		options, header, trailer = []string{"FORMAT text"}, "", ""
	}
	if to.freeze {
		options = append(options, "FREEZE")
	}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN (%s)",
		sqlOf.Table(load.Table.Name), sqlOf.QuoteAll(table.Names(load.Columns)), strings.Join(options, ", "))
	load.Sending(sql)
	fill := func(ctx context.Context, out *feed) error {
		out.sent = load.Sent
		if err := out.send([]byte(header), 0); err != nil {
			return err
		}
		err := load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
			if wire {
				return part.ReadWire(ctx, out.send)
			}
			e := &encoder{columns: load.Columns, bases: bases, asText: asText}
			var data []byte
			return part.Read(ctx, func(b batch.Batch) (err error) {
				if data, err = e.encode(data[:0], b); err != nil {
					return err
				}
				return out.send(data, int(b.NumRows()))
			})
		})
		if err != nil {
			return err
		}
		return out.send([]byte(trailer), 0)
	}
	var count int64
	hints := hint.For(ctx, sqlOf)
	err = s.c.tuned(ctx, hints, func() error {
		count, err = s.c.copyIn(ctx, hints.Place(sql), fill)
		return err
	})
	return count, err
}
