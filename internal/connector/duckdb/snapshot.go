package duckdb

import (
	"context"
	"errors"
	"sync"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/duck"
	"millrace/internal/hint"
	"millrace/internal/table"
)

// readers is how many queries a snapshot of a file runs at once; more wait their turn.
const readers = 4

// snapshot is several transactions that began with no commit between them, since a connection streams one query at a time.
type snapshot struct {
	engine *duck.Engine
	file   *duck.File
	state  int
	links  []*link
	free   chan *link
	once   sync.Once
}

func (d *database) Snapshot(ctx context.Context, _ []table.Name) (connector.Snapshot, error) {
	if d.scratch() {
		release, err := d.file.Hold(ctx, false, d.cfg.Notify)
		return &engineReader{d.engine, release}, err
	}
	s := &snapshot{engine: d.engine, file: d.file, free: make(chan *link, readers)}
	for range readers {
		l, err := d.connect(ctx, false)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.links = append(s.links, l)
		s.free <- l
	}
	err := d.file.Still(func(state int) (err error) {
		s.state = state
		for i := 0; i < readers && err == nil; i++ {
			_, err = s.links[i].Exec(ctx, beginReading)
		}
		return err
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// beginReading ends with a query, since a transaction reaches an attached database only when it first uses it.
const beginReading = `begin transaction read only;
	set current_transaction_invalidation_policy = 'SYNTACTIC_ERRORS_DO_NOT_INVALIDATE'; select txid_current()`

func (s *snapshot) with(ctx context.Context, work func(*duck.Conn) error) error {
	select {
	case l := <-s.free:
		defer func() { s.free <- l }()
		err := work(l.Conn)
		if err != nil && l.aborted(ctx) {
			return errors.Join(err, s.revive(context.WithoutCancel(ctx), l))
		}
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// revive starts an aborted transaction again if it would see the same state. If not, its later reads fail.
func (s *snapshot) revive(ctx context.Context, l *link) error {
	return s.file.Still(func(state int) (err error) {
		if state == s.state {
			_, err = l.Exec(ctx, "rollback; "+beginReading)
		}
		return err
	})
}

func (s *snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	return read(ctx, q, lender(s.with).tuned(ctx, s.engine))
}

func (s *snapshot) Close() error {
	s.once.Do(func() {
		for _, l := range s.links {
			l.close()
		}
	})
	return nil
}

// read readies a query, on connections that with lends.
func read(ctx context.Context, q connector.Query, with lender) (*connector.Rows, error) {
	var query *duck.Query
	err := with(ctx, func(c *duck.Conn) (err error) {
		query, err = c.Query(ctx, q.SQL, engineArgs(q.Args), q.Columns)
		return err
	})
	if err != nil {
		return nil, err
	}
	part := connector.Part{Read: func(ctx context.Context, emit batch.Emit) error {
		return with(ctx, func(c *duck.Conn) error { return query.Stream(ctx, c, emit) })
	}}
	return &connector.Rows{Columns: query.Columns, Parts: []connector.Part{part}, SQL: q.SQL}, nil
}

// engineReader reads the scratch database, and whatever else the engine can name. Each query sees the state as it starts.
type engineReader struct {
	engine  *duck.Engine
	release func()
}

func (r *engineReader) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	if len(hint.For(ctx, sqlOf).Settings()) > 0 { // with no EngineSQL, which a target would run without them
		return read(ctx, q, lender(r.lend).tuned(ctx, r.engine))
	}
	return EngineRows(ctx, r.engine, q.SQL, q.Columns)
}

func (r *engineReader) Close() error {
	r.release()
	return nil
}

// EngineRows readies a SELECT that any connection of the engine can run, to give these columns or its own.
func EngineRows(ctx context.Context, engine *duck.Engine, sql string, columns []table.Column) (*connector.Rows, error) {
	query, err := engine.Query(ctx, sql, columns)
	if err != nil {
		return nil, err
	}
	part := connector.Part{Read: func(ctx context.Context, emit batch.Emit) error { return engine.Stream(ctx, query, emit) }}
	rows := &connector.Rows{Columns: query.Columns, Parts: []connector.Part{part}, SQL: sql}
	if query.Unconverted() {
		rows.EngineSQL = duck.Subquery(sql)
	}
	return rows, nil
}
