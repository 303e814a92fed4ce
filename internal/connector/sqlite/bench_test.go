package sqlite

import (
	"context"
	"fmt"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
)

const lineitem = `create table t (l_orderkey INTEGER not null, l_partkey INTEGER, l_suppkey INTEGER, l_linenumber INTEGER not null,
	l_quantity DECIMAL(15,2), l_extendedprice DECIMAL(15,2), l_discount DECIMAL(15,2), l_tax DECIMAL(15,2),
	l_returnflag TEXT, l_linestatus TEXT, l_shipdate DATE, l_commitdate DATE, l_receiptdate TIMESTAMP,
	l_shipinstruct TEXT, l_shipmode TEXT, l_comment TEXT, primary key (l_orderkey, l_linenumber));`

func BenchmarkLineitem(b *testing.B) {
	const n = 300_000
	source := newFile(b, lineitem+fmt.Sprintf(`with recursive s(i) as (select 0 union all select i + 1 from s limit %d)
		insert into t select i / 4, i * 7919 %% 200000, i %% 10000, i %% 4, i %% 50, (90000 + i * 31) / 100.0, i %% 11 / 100.0, i %% 9 / 100.0,
		'A', 'O', date(2448623 + i %% 2500), date(2448653 + i %% 2450), datetime(694224000 + i * 701, 'unixepoch'),
		'DELIVER IN PERSON', 'TRUCK', nullif(substr('furiously carefully final deposits sleep haggle', 1, i %% 50), '') from s`, n))
	var kept []batch.Batch
	source.must(source.rows().Each(b.Context(), func(rows batch.Batch) error {
		kept = append(kept, batch.Keep(rows))
		return nil
	}))
	inMemory := &connector.Rows{Parts: []connector.Part{{Read: func(_ context.Context, emit batch.Emit) (err error) {
		for i := 0; i < len(kept) && err == nil; i++ {
			err = emit(kept[i])
		}
		return err
	}}}}
	measure := func(name string, work func(b *testing.B) error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := work(b); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(n*float64(b.N)/b.Elapsed().Seconds(), "rows/s")
		})
	}
	measure("read", func(b *testing.B) error {
		return source.rows().Each(b.Context(), func(batch.Batch) error { return nil })
	})
	measure("write", func(b *testing.B) error { return newFile(b, lineitem).load(inMemory) })
	measure("copy", func(b *testing.B) error { return newFile(b, lineitem).load(source.rows()) })
}
