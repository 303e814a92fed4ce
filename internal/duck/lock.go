package duck

import "context"

type lock struct {
	holder string
	freed  chan struct{}
}

// Lock takes a named lock in this database. DuckDB's lock on the file keeps other processes out.
// Before each wait it tells waiting who the holder is.
func (f *File) Lock(ctx context.Context, name, holder string, waiting func(holder string)) (unlock func(), err error) {
	mu := &f.engine.files.mu
	for {
		mu.Lock()
		l, taken := f.locks[name]
		if !taken {
			l = &lock{holder: holder, freed: make(chan struct{})}
			f.locks[name] = l
		}
		mu.Unlock()
		if !taken {
			return func() {
				mu.Lock()
				defer mu.Unlock()
				delete(f.locks, name)
				close(l.freed)
			}, nil
		}
		waiting(l.holder)
		select {
		case <-l.freed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}
