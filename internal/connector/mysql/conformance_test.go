package mysql

import (
	"context"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/testserver"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		New:         func(t *testing.T) connector.Config { return connector.Config{URL: testserver.MySQL(t)} },
		Open:        func(ctx context.Context, cfg connector.Config) (connector.Connector, error) { return Open(ctx, cfg) },
		Maintenance: "optimize table t",
	})
}
