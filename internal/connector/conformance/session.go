package conformance

import (
	"context"
	"errors"
	"time"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

var errBroken = errors.New("the flow broke")

func checkAppend(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	s := f.begin()
	err := f.add(s, flow(pair(), numbered(3, 6)), false)
	if f.subject.NoAppend {
		f.equal("adding rows is refused", err != nil, true)
		f.must(s.Close())
		f.equal("rows", f.read("t", pair()), numbered(0, 3))
		return
	}
	f.must(err)
	f.commit(s)
	f.equal("rows", f.read("t", pair()), numbered(0, 6))
}

func checkOverwrite(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	f.must(f.write("t", flow(pair(), numbered(3, 5))))
	f.equal("rows", f.read("t", pair()), numbered(3, 5))
}

func checkRollback(f *fixture) {
	s := f.begin()
	t := f.prepare(s, "t", pair())
	_, err := load(f.ctx, s, t, t.Columns, flow(pair(), numbered(0, 3)), f.db == nil)
	f.must(err)
	f.must(s.Close())
	if f.undone("t", pair()) {
		f.equal("tables", f.listed(), []string{})
	}
}

// undone checks that a session which made and filled a table left nothing or, where DDL commits, no rows.
func (f *fixture) undone(name string, columns []table.Column) (gone bool) {
	f.Helper()
	if f.db != nil && f.db.Dialect().DDLCommits {
		f.equal("rows of "+name, len(f.read(name, columns)), 0)
		return false
	}
	f.missing(name)
	return true
}

// failedLoad checks that a flow which ends as end says gives want, and leaves the table as it was.
func (f *fixture) failedLoad(end func(ctx context.Context, cancel func()) error, want error) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	rows := flow(pair(), numbered(3, 100), numbered(100, 2*batch.MaxRows))
	read := rows.Parts[1].Read
	rows.Parts[1].Read = func(ctx context.Context, emit batch.Emit) error {
		if err := read(ctx, emit); err != nil {
			return err
		}
		return end(ctx, cancel)
	}
	s := f.begin()
	loader := *f
	loader.ctx = ctx
	if err := loader.add(s, rows, f.db == nil); !errors.Is(err, want) {
		f.Errorf("got %v, want %v", err, want)
	}
	f.must(s.Close())
	f.equal("rows", f.read("t", pair()), numbered(0, 3))
	f.equal("tables", f.listed(), []string{f.name("t").Name})
}

func checkFailingPart(f *fixture) {
	f.failedLoad(func(context.Context, func()) error { return errBroken }, errBroken)
}

func checkCancelLoad(f *fixture) {
	f.failedLoad(func(ctx context.Context, cancel func()) error {
		cancel()
		<-ctx.Done()
		return ctx.Err()
	}, context.Canceled)
}

func checkIsolation(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	other := f.reopen(true)
	s := f.begin()
	f.must(f.add(s, flow(pair(), numbered(3, 6)), f.db == nil))
	f.equal("rows before the commit", other.read("t", pair()), numbered(0, 3))
	f.commit(s)
	want := numbered(0, 6)
	if f.db == nil {
		want = want[3:]
	}
	f.equal("rows after the commit", other.read("t", pair()), want)
}

// checkLock lets the second session wait in Begin or in Lock, since some databases have one writer.
func checkLock(f *fixture) {
	name, other := f.name("absent"), f.reopen(true).conn.(connector.Target)
	first := f.begin()
	f.must(first.Lock(f.ctx, name))
	f.must(first.Lock(f.ctx, name))
	contend := func(ctx context.Context) <-chan error {
		select {
		case <-f.notices:
		default:
		}
		done := make(chan error, 1)
		go func() {
			s, err := other.Begin(ctx)
			if err == nil {
				err = errors.Join(s.Lock(ctx, name), s.Close())
			}
			done <- err
		}()
		select {
		case err := <-done:
			f.Fatalf("a second session did not wait for the lock: %v", err)
		case <-f.notices:
		}
		return done
	}
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	done := contend(ctx)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		f.Errorf("a cancelled wait gave %v", err)
	}
	done = contend(f.ctx)
	select {
	case err := <-done:
		f.Fatalf("a second session stopped waiting for the lock: %v", err)
	case <-time.After(50 * time.Millisecond):
	}
	f.must(first.Close())
	f.must(<-done)
}

func checkWithoutWrite(f *fixture) {
	f.must(f.write("t", flow(pair(), numbered(0, 3))))
	reader := f.reopen(false)
	f.equal("rows", reader.read("t", pair()), numbered(0, 3))
	if s, err := reader.conn.(connector.Target).Begin(f.ctx); err == nil {
		if reader.add(s, flow(pair(), numbered(3, 6)), f.db == nil) == nil && s.Commit(f.ctx) == nil {
			f.Error("a connector opened without Write wrote")
		}
		f.must(s.Close())
	}
	f.equal("rows", f.read("t", pair()), numbered(0, 3))
}
