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
	if c.DB == nil {
		return nil
	}
	missing := false
	err := all.make(ctx, s, c, "create schema", "create schema if not exists "+c.DB.Dialect().Quote(name), func() (bool, error) {
		exists, err := c.HasSchema(ctx, name)
		missing = missing || !exists
		return exists, err
	})
	if all.mu.Lock(); err == nil && missing && s.dry == nil {
		all.unused[schema{c.About.Identity, name}] = c
	}
	all.mu.Unlock()
	return err
}

// make runs a statement that makes something for all steps, unless that exists.
func (all *schemas) make(ctx context.Context, s *step, c *connection.Connection, name, sql string, exists func() (bool, error)) error {
	all.mu.Lock()
	defer all.mu.Unlock()
	key := schema{c.About.Identity, sql}
	if all.known[key] {
		return nil
	}
	if all.known == nil {
		all.known, all.unused = map[schema]bool{}, map[schema]*connection.Connection{}
	}
	there, err := exists()
	if err == nil && !there {
		err = s.task(ctx, name, c.Name, func(ctx context.Context, t *task) error {
			if t.sending(sql); s.dry != nil {
				return nil
			}
			_, err := c.DB.(connector.Direct).ExecDirect(ctx, sql)
			if err != nil {
				if there, _ := exists(); there { // another process was making it too
					return nil
				}
			}
			return err
		})
	}
	all.known[key] = err == nil
	return err
}

// settle keeps the schemas of a step that ended well.
func (all *schemas) settle(c *connection.Connection, failure error, names ...string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, name := range names {
		if failure == nil {
			delete(all.unused, schema{c.About.Identity, name})
		}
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
