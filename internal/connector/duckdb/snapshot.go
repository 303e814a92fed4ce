package duckdb

import (
	"context"
	"errors"
	"sync"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/duck"
	"millrace/internal/table"
)

// readers is how many queries a snapshot of a file runs at once; more wait their turn.
const readers = 4

// snapshot is several transactions that began with no commit between them, since a connection streams one query at a time.
type snapshot struct {
	links []*link
	free  chan *link
	once  sync.Once
}

func (d *database) Snapshot(ctx context.Context, _ []table.Name) (connector.Snapshot, error) {
	if d.scratch() {
		release, err := d.file.Hold(ctx, false, d.cfg.Notify)
		return &engineReader{d.engine, release}, err
	}
	s := &snapshot{free: make(chan *link, readers)}
	for range readers {
		l, err := d.connect(ctx, false)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.links = append(s.links, l)
		s.free <- l
	}
	d.file.Commits.Lock()
	defer d.file.Commits.Unlock()
	for _, l := range s.links {
		// A transaction reaches an attached database only when it first uses it.
		if _, err := l.Exec(ctx, "begin transaction read only; select txid_current()"); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

func (s *snapshot) with(ctx context.Context, work func(*duck.Conn) error) error {
	select {
	case l := <-s.free:
		defer func() { s.free <- l }()
		return work(l.Conn)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *snapshot) Read(ctx context.Context, q connector.Query) (*connector.Rows, error) {
	return read(ctx, q, s.with)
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
func read(ctx context.Context, q connector.Query, with func(context.Context, func(*duck.Conn) error) error) (*connector.Rows, error) {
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
