package postgres

import (
	"context"
	"fmt"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// wireFormat is the tuples of binary COPY, without its header and trailer.
const wireFormat = "postgres-binary"

// reading is a query whose result types have been checked.
type reading struct {
	columns []table.Column
	key     []string
	sent    []uint32 // the type in which each column arrives; 0 for one that is cast to text
	wire    bool
	params  parameters
	hints   *hint.Set
}

// streamer runs a query on whichever connection is right for it.
type streamer func(ctx context.Context, query string, params parameters, emit emitTuples) error

func (c *conn) prepareRead(ctx context.Context, q connector.Query) (*reading, error) {
	params, err := bind(q.Args)
	if err != nil {
		return nil, err
	}
	fields, err := c.describe(ctx, q.SQL, params.types)
	if err != nil {
		return nil, err
	}
	r := &reading{columns: q.Columns, params: params, hints: hint.For(ctx, sqlOf)}
	if r.columns == nil {
		if r.columns, err = c.resultColumns(ctx, fields); err != nil {
			return nil, err
		}
	}
	if len(fields) != len(r.columns) {
		return nil, fmt.Errorf("the query gives %d columns, not the %d that are expected", len(fields), len(r.columns))
	}
	if q.Table != nil {
		r.key = q.Table.Key
	}
	r.sent = make([]uint32, len(fields))
	for i, f := range fields {
		if _, known := kinds[f.DataTypeOID]; known {
			r.sent[i] = f.DataTypeOID
		}
	}
	r.wire, err = c.fitsWire(ctx, fields, r.columns)
	return r, err
}

// decodable gives the query with a cast to text for each column of a type that Millrace does not know.
func (r *reading) decodable(query string) string {
	names, values, casts := make([]string, len(r.sent)), make([]string, len(r.sent)), false
	for i, oid := range r.sent {
		names[i] = fmt.Sprintf("c%d", i+1)
		if values[i] = names[i]; oid == 0 {
			values[i], casts = names[i]+"::text", true
		}
	}
	if !casts {
		return query
	}
	return fmt.Sprintf("SELECT %s FROM (%s\n) AS q (%s)", strings.Join(values, ", "), query, strings.Join(names, ", "))
}

// rows gives the flow of the query whole, as one part for each of shares.
func (r *reading) rows(whole string, shares []string, stream streamer) *connector.Rows {
	rows := &connector.Rows{Columns: r.columns, SQL: r.decodable(bare(whole))}
	if copies(whole, r.params) {
		rows.SQL = copyOut(rows.SQL)
	}
	if r.wire {
		rows.Wire = wireFormat
	}
	for _, share := range shares {
		query := bare(share)
		part := connector.Part{Read: func(ctx context.Context, emit batch.Emit) error {
			d := newDecoder(r, emit)
			if err := stream(ctx, r.decodable(query), r.params, d.decode); err != nil {
				return err
			}
			return d.builder.Flush()
		}}
		if r.wire {
			part.ReadWire = func(ctx context.Context, emit emitTuples) error { return stream(ctx, query, r.params, emit) }
		}
		rows.Parts = append(rows.Parts, part)
	}
	return rows
}
