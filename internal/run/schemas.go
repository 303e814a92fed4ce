package run

import (
	"context"
	"sync"

	"millrace/internal/connection"
	"millrace/internal/connector"
)

// schemas makes the schemas that a run's targets need. Steps run side by side, so this cannot be part of their transactions.
type schemas struct {
	mu    sync.Mutex
	known map[schema]bool
	// unused holds those that this run made, and that no finished step has written to.
	unused map[schema]*connection.Connection
}

type schema struct{ database, name string }

func (all *schemas) ensure(ctx context.Context, s *step, c *connection.Connection, name string) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := schema{c.About.Identity, name}
	if all.known[key] {
		return nil
	}
	if all.known == nil {
		all.known, all.unused = map[schema]bool{}, map[schema]*connection.Connection{}
	}
	exists, err := c.HasSchema(ctx, name)
	if err == nil && !exists {
		err = s.task(ctx, "create schema", c.Name, func(ctx context.Context, t *task) error {
			if t.sending("create schema if not exists " + c.DB.Dialect().Quote(name)); s.dry != nil {
				return nil
			}
			_, err := c.DB.(connector.Direct).ExecDirect(ctx, t.sql)
			if err == nil {
				all.unused[key] = c
			} else if exists, _ := c.HasSchema(ctx, name); exists { // another process was making it too
				return nil
			}
			return err
		})
	}
	all.known[key] = err == nil
	return err
}

func (all *schemas) use(c *connection.Connection, names ...string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, name := range names {
		delete(all.unused, schema{c.About.Identity, name})
	}
}

// dropUnused takes back the schemas that were made for steps which failed.
func (all *schemas) dropUnused(ctx context.Context) {
	ctx = context.WithoutCancel(ctx)
	for key, c := range all.unused {
		entries, err := c.Tables(ctx)
		for _, e := range entries {
			if e.Name.Schema == key.name {
				err = errSkipped
			}
		}
		if err == nil {
			_, _ = c.DB.(connector.Direct).ExecDirect(ctx, "drop schema "+c.DB.Dialect().Quote(key.name)) // an empty schema does no harm
		}
	}
}
