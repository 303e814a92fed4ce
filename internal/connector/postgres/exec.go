package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// A kind that is not here is sent with no type, so that the server gives it the one its place calls for.
var paramTypes = map[table.Kind]uint32{
	table.Bool: pgtype.BoolOID, table.Int8: pgtype.Int2OID, table.Int16: pgtype.Int2OID, table.Int32: pgtype.Int4OID,
	table.Int64: pgtype.Int8OID, table.Uint8: pgtype.Int2OID, table.Uint16: pgtype.Int4OID, table.Uint32: pgtype.Int8OID,
	table.Uint64: pgtype.NumericOID, table.Float32: pgtype.Float4OID, table.Float64: pgtype.Float8OID,
	table.Decimal: pgtype.NumericOID, table.Numeric: pgtype.NumericOID, table.Bytes: pgtype.ByteaOID,
	table.Date: pgtype.DateOID, table.Time: pgtype.TimeOID, table.Timestamp: pgtype.TimestampOID,
	table.TimestampNS: pgtype.TimestampOID, table.TimestampTZ: pgtype.TimestamptzOID, table.Interval: pgtype.IntervalOID,
	table.UUID: pgtype.UUIDOID, table.JSON: pgtype.JSONOID, table.Nested: pgtype.JSONOID,
}

// parameters are args as the protocol carries them.
type parameters struct {
	types  []uint32
	values [][]byte
}

func bind(args []connector.Arg) (parameters, error) {
	p := parameters{types: make([]uint32, len(args)), values: make([][]byte, len(args))}
	for i, arg := range args {
		if p.types[i] = paramTypes[arg.Kind]; arg.Null {
			continue
		}
		if arg.Kind == table.TimestampNS || arg.Kind == table.Interval {
			if _, fraction, _ := strings.Cut(arg.Text, "."); len(strings.TrimRight(fraction, "0")) > 6 {
				return p, fmt.Errorf("parameter %d: %s is finer than PostgreSQL's microseconds", i+1, batch.Excerpt(arg.Text))
			}
		}
		p.values[i] = append([]byte{}, arg.Text...)
	}
	return p, nil
}

// run runs users' SQL under its hints, and gives the rows changed and the tag of each statement that finished.
func (c *conn) run(ctx context.Context, sql string, args []connector.Arg) (changed int64, tags []string, err error) {
	hints := hint.For(ctx, sqlOf)
	err = c.tuned(ctx, hints, func() error {
		changed, tags, err = c.runAsIs(ctx, hints.Place(sql), args)
		return err
	})
	return changed, tags, err
}

func (c *conn) runAsIs(ctx context.Context, sql string, args []connector.Arg) (changed int64, tags []string, err error) {
	params, err := bind(args)
	if err != nil {
		return 0, nil, err
	}
	err = c.do(ctx, func() (err error) {
		if len(args) == 0 {
			changed, tags, err = tally(c.pg.Exec(watched, sql))
			return err
		}
		var one pgconn.Batch
		one.ExecParams(sql, params.values, params.types, nil, nil)
		changed, tags, err = tally(c.pg.ExecBatch(watched, &one))
		return err
	})
	if slices.Contains(tags, "DISCARD ALL") || slices.Contains(tags, "DEALLOCATE ALL") {
		clear(c.prepared)
	}
	return changed, tags, err
}

func tally(results *pgconn.MultiResultReader) (changed int64, tags []string, err error) {
	for results.NextResult() {
		result := results.ResultReader()
		// CREATE TABLE AS is tagged as a SELECT, but gives no rows.
		gaveRows := result.NextRow()
		tag, err := result.Close()
		if err != nil {
			break
		}
		if !tag.Select() || !gaveRows {
			changed += tag.RowsAffected()
		}
		tags = append(tags, tag.String())
	}
	return changed, tags, results.Close()
}

// runEach sends the lists of args in groups, without waiting between the members of a group.
// It prepares the statement again only where the kinds of the args change.
func (c *conn) runEach(ctx context.Context, sql string, lists [][]connector.Arg) (changed int64, done int, err error) {
	const groupSize = 1000
	var types []uint32
	for done < len(lists) {
		first, err := bind(lists[done])
		if err == nil && (done == 0 || !slices.Equal(first.types, types)) {
			types = first.types
			_, err = c.describe(ctx, sql, types)
		}
		if err != nil {
			return changed, done, err
		}
		var group pgconn.Batch
		for _, args := range lists[done:min(done+groupSize, len(lists))] {
			params, err := bind(args)
			if err != nil || !slices.Equal(params.types, types) {
				break
			}
			group.ExecPrepared("", params.values, nil, nil)
		}
		err = c.do(ctx, func() error {
			rows, tags, err := tally(c.pg.ExecBatch(watched, &group))
			changed, done = changed+rows, done+len(tags)
			return err
		})
		if err != nil {
			return changed, done, err
		}
	}
	return changed, done, nil
}
