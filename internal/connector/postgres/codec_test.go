package postgres

import (
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
)

const orderLines = `SELECT i::bigint / 4, i * 7919 % 200000, i * 31 % 10000, i % 4,
	(1 + random() * 50)::int::numeric(15,2), (random() * 104000)::numeric(15,2), (random() / 10)::numeric(15,2), (random() / 12)::numeric(15,2),
	'A'::char(1), 'O'::char(1), date '1992-01-02' + i % 2500, date '1992-01-31' + i % 2450, timestamp '1992-01-04' + i * interval '1 hour',
	left('DELIVER IN PERSON', 4 + (random() * 13)::int), left('REG AIR', 3 + (random() * 4)::int),
	CASE WHEN i % 50 > 0 THEN left(md5(i::text), 10 + (random() * 22)::int) END
FROM generate_series(1, 100000) i`

// BenchmarkCodec times 100,000 order lines from tuples to batches and back, with no server at work.
func BenchmarkCodec(b *testing.B) {
	c, err := fresh(b, "").acquire(b.Context())
	check(b, err)
	defer c.close()
	r, err := c.prepareRead(b.Context(), connector.Query{SQL: orderLines})
	check(b, err)
	var tuples []byte
	check(b, c.stream(b.Context(), nil, orderLines, parameters{}, func(data []byte, _ int) error {
		tuples = append(tuples, data...)
		return nil
	}))
	b.Run("decode", func(b *testing.B) {
		d := newDecoder(r, func(batch.Batch) error { return nil })
		for b.Loop() {
			check(b, d.decode(tuples, 0))
		}
	})
	b.Run("encode", func(b *testing.B) {
		var batches []batch.Batch
		d := newDecoder(r, func(one batch.Batch) error {
			batches = append(batches, batch.Keep(one))
			return nil
		})
		check(b, d.decode(tuples, 0))
		check(b, d.builder.Flush())
		e := &encoder{columns: r.columns}
		for _, oid := range r.sent {
			e.bases = append(e.bases, typeRef{oid, -1})
		}
		var data []byte
		for b.Loop() {
			for _, one := range batches {
				data, err = e.encode(data[:0], one)
				check(b, err)
			}
		}
	})
}
