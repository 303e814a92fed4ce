package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgtype"

	"millrace/internal/table"
)

const (
	// firstUserOID bounds the OIDs that mean the same on every server.
	firstUserOID = 10000
	// typmodOffset is added to the length or digits in a typmod.
	typmodOffset = 4
)

// typeRef is a type as the catalog and the protocol name it.
type typeRef struct {
	oid    uint32
	typmod int32
}

// typeInfo is what the catalog says about a typeRef.
type typeInfo struct {
	table.Type
	// base is the type below all domains.
	base typeRef
	// portable says that the binary form means the same on another server.
	portable bool
}

var kinds = map[uint32]table.Kind{
	pgtype.BoolOID: table.Bool, pgtype.Int2OID: table.Int16, pgtype.Int4OID: table.Int32, pgtype.Int8OID: table.Int64,
	pgtype.Float4OID: table.Float32, pgtype.Float8OID: table.Float64, pgtype.NumericOID: table.Numeric,
	pgtype.TextOID: table.Text, pgtype.VarcharOID: table.Text, pgtype.BPCharOID: table.Text, pgtype.ByteaOID: table.Bytes,
	pgtype.DateOID: table.Date, pgtype.TimeOID: table.Time, pgtype.TimestampOID: table.Timestamp,
	pgtype.TimestamptzOID: table.TimestampTZ, pgtype.IntervalOID: table.Interval,
	pgtype.UUIDOID: table.UUID, pgtype.JSONOID: table.JSON, pgtype.JSONBOID: table.JSON,
}

// plainType says which values a type that is no domain holds.
func plainType(ref typeRef) table.Type {
	kind, known := kinds[ref.oid]
	if !known {
		return table.Of(table.Other)
	}
	t := table.Type{Kind: kind, Padded: ref.oid == pgtype.BPCharOID}
	if ref.typmod < 0 {
		return t
	}
	switch kind {
	case table.Numeric:
		precision, scale := numericDigits(ref.typmod)
		if scale < 0 {
			return table.DecimalOf(precision-scale, 0)
		}
		return table.DecimalOf(max(precision, scale), scale)
	case table.Text:
		t.Length = int(ref.typmod - typmodOffset)
	case table.Time, table.Timestamp, table.TimestampTZ:
		t.Coarse = 6 - int(ref.typmod)
	}
	return t
}

// numericDigits unpacks a typmod. The scale takes eleven bits, and has a sign.
func numericDigits(typmod int32) (precision, scale int) {
	packed := typmod - typmodOffset
	return int(packed >> 16), int(packed << 21 >> 21)
}

// The binary forms left out hold OIDs, depend on the locale, or cannot be read back.
const typesSQL = `WITH RECURSIVE chain(n, declared, declared_mod, base, base_mod) AS (
	SELECT n, o, m, o, m FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY u(o, m, n)
	UNION ALL
	SELECT n, declared, declared_mod, t.typbasetype, t.typtypmod
	FROM chain JOIN pg_catalog.pg_type t ON t.oid = base AND t.typtype = 'd')
SELECT n, base, base_mod,
	CASE WHEN d.typnamespace <> 'pg_catalog'::regnamespace AND pg_type_is_visible(d.oid)
		THEN d.typnamespace::regnamespace || '.' ELSE '' END || format_type(declared, declared_mod),
	b.typtype = 'e' OR base < 10000 AND b.typtype IN ('b', 'r', 'm') AND b.typreceive::oid <> 0
		AND b.typname !~ '^_?(reg|pg_(?!lsn)|aclitem|money|int2vector|oidvector|gtsvector|cstring)'
FROM chain JOIN pg_catalog.pg_type b ON b.oid = base AND b.typtype <> 'd' JOIN pg_catalog.pg_type d ON d.oid = declared`

// types looks types up, in one round trip or none.
func (c *conn) types(ctx context.Context, refs []typeRef) ([]typeInfo, error) {
	infos := make([]typeInfo, len(refs))
	var places []int
	var oids []uint32
	var typmods []int32
	for i, ref := range refs {
		if info, ok := c.db.builtins.Load(ref); ok {
			infos[i] = info.(typeInfo)
			continue
		}
		places, oids, typmods = append(places, i), append(oids, ref.oid), append(typmods, ref.typmod)
	}
	if len(places) == 0 {
		return infos, nil
	}
	rows, err := c.query(ctx, typesSQL, arrayOf(oids), arrayOf(typmods))
	if err != nil {
		return nil, err
	}
	if len(rows) != len(places) {
		return nil, fmt.Errorf("a type in %q was made or dropped during the run: run again", c.db.cfg.Name)
	}
	for _, row := range rows {
		i := places[number(row[0])-1]
		infos[i] = c.db.learn(refs[i], typeRef{uint32(number(row[1])), int32(number(row[2]))}, row[3], row[4] == "t")
	}
	return infos, nil
}

func (d *database) learn(declared, base typeRef, native string, portable bool) typeInfo {
	info := typeInfo{Type: plainType(base), base: base, portable: portable}
	info.Native, info.Dialect = native, sqlOf.Name
	if declared.oid < firstUserOID {
		d.builtins.Store(declared, info)
	}
	return info
}
