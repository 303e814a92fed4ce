package sqlite

import (
	"context"
	"path/filepath"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		New: func(t *testing.T) connector.Config {
			return connector.Config{URL: filepath.Join(t.TempDir(), "a 100% odd?name#.db")}
		},
		Open: func(ctx context.Context, cfg connector.Config) (connector.Connector, error) { return Open(ctx, cfg) },
	})
}
