package run

import (
	"context"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/table"
)

// blameType says which column needs a user's type that the target lacks, if that is why a table could not be made.
func (m *mapping) blameType(ctx context.Context, err error) error {
	to, ok := m.to.Connector.(connector.Extensible)
	if err == nil || !ok || m.existing != nil || !strings.Contains(err.Error(), "does not exist") {
		return err
	}
	defined, failed := to.Definitions(ctx)
	d := m.to.DB.Dialect()
	for _, out := range m.placement.Plan.Outputs {
		parts := d.Tokens(d.Type(out.Type))
		if failed != nil || len(parts) < 3 || parts[1] != "." {
			continue
		}
		name := table.Name{Schema: dialect.Unquote(parts[0]), Name: dialect.Unquote(parts[2])}
		if !slices.ContainsFunc(defined, func(one table.Definition) bool {
			return one.Name == name || one.Name.Schema == name.Schema && slices.Contains(one.Members, name.Name)
		}) {
			return diag.Failf(diag.Pos{}, "column %q has the type %s, which %s lacks: %w", out.Name, name, m.to.Name, err).
				Hintf("create the type there (millrace copy brings it with a table that uses it), or cast the column to varchar")
		}
	}
	return err
}
