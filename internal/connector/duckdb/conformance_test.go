package duckdb

import (
	"context"
	"path/filepath"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/duck"
)

func TestConformance(t *testing.T) {
	engine := duck.New()
	t.Cleanup(func() { engine.Close() })
	conformance.Run(t, conformance.Subject{
		New: func(t *testing.T) connector.Config {
			return connector.Config{URL: filepath.Join(t.TempDir(), "main.duckdb")}
		},
		Open: func(ctx context.Context, cfg connector.Config) (connector.Connector, error) {
			return Open(ctx, engine, cfg)
		},
		NoSavepoints: true,
	})
}
