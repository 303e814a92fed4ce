package conformance

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"millrace/internal/batch"
	"millrace/internal/connector"
)

// checkStableSnapshot allows a snapshot to hold the writer back, as well as to hide its work.
func checkStableSnapshot(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	t, other := f.describe("t"), f.reopen(true)
	snapshot := f.snapshot(t.Name)
	s := other.begin()
	f.must(other.add(s, flow(pair(), numbered(3, 7)), f.db == nil))
	done := make(chan error, 1)
	go func() { done <- errors.Join(s.Commit(f.ctx), s.Close()) }()
	select {
	case err := <-done:
		done <- err
	case <-time.After(300 * time.Millisecond):
	}
	f.equal("rows of the snapshot", sorted(f.fetch(snapshot, f.query(t))), numbered(0, 3))
	f.must(snapshot.Close())
	f.must(<-done)
	f.equal("the later rows are there afterwards", len(f.read("t", pair())) > 3, true)
}

func checkStopReading(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 5*batch.MaxRows))))
	t := f.describe("t")
	stop := func(ctx context.Context, emit batch.Emit, want error) {
		s := f.snapshot(t.Name)
		rows, err := s.Read(f.ctx, f.query(t))
		f.must(err)
		if err := rows.Each(ctx, emit); !errors.Is(err, want) {
			f.Errorf("got %v, want %v", err, want)
		}
		f.must(s.Close())
	}
	stop(f.ctx, func(batch.Batch) error { return errBroken }, errBroken)
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	stop(ctx, func(batch.Batch) error { return nil }, context.Canceled)
	f.equal("rows afterwards", len(f.read("t", pair())), 5*batch.MaxRows)
}

func checkConcurrentReads(f *fixture) {
	want := numbered(0, 2*batch.MaxRows)
	f.must(f.write("t", flow(pair(), want)))
	t, s := f.describe("t"), f.snapshot()
	_, err := s.Read(f.ctx, f.query(t)) // rows that are never read need no closing
	f.must(err)
	var group errgroup.Group
	got := make([][][]string, 3)
	for i := range got {
		group.Go(func() (err error) {
			got[i], err = fetch(f.ctx, s, f.query(t))
			return err
		})
	}
	f.must(group.Wait())
	for _, rows := range got {
		f.equal("rows", sorted(rows), want)
	}
}

func checkReadOnlySnapshot(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	for _, sql := range []string{
		"delete from t", "delete from t returning id", "drop table t", "select id from t; delete from t",
		"commit; delete from t; select 1", "with gone as (delete from t returning id) select id from gone",
	} {
		for _, q := range []connector.Query{{SQL: sql}, {SQL: sql, Columns: pair()[:1]}} {
			s := f.snapshot()
			if _, err := fetch(f.ctx, s, q); err == nil {
				f.Errorf("a snapshot took %s", sql)
			}
			_ = s.Close()
		}
		_, _ = f.db.DescribeQuery(f.ctx, sql) // it may answer or refuse, but not run the statement
		f.equal("rows after "+sql, f.read("t", pair()), numbered(0, 3))
	}
}

func checkRanges(f *fixture) {
	const n = 150_000
	f.must(f.write("t", flow(pair(), numbered(0, n))))
	t := f.describe("t")
	q := f.query(t)
	q.SQL += " where (id < 10 or id >= 20)"
	q.Narrow = func(condition string) string { return q.SQL + " and (" + condition + ")" }
	q.Parallel = 3
	rows, err := f.snapshot(t.Name).Read(f.ctx, q)
	f.must(err)
	f.equal("no more parts than were allowed", len(rows.Parts) <= q.Parallel, true)
	got, err := collect(f.ctx, rows)
	f.must(err)
	f.equal("rows", sorted(got), append(numbered(0, 10), numbered(20, n)...))
}
