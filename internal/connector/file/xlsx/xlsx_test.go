package xlsx

import (
	"context"
	"strings"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/connector/file"
)

func TestConformance(t *testing.T) {
	conformance.Run(t, conformance.Subject{
		New: func(t *testing.T) connector.Config {
			if strings.HasSuffix(t.Name(), "/LargeValues") {
				t.Skip("a cell holds 32,767 characters; TestLimits checks that more are refused")
			}
			return connector.Config{URL: t.TempDir(), Options: map[string]string{"format": "xlsx"}}
		},
		Open: func(_ context.Context, cfg connector.Config) (connector.Connector, error) {
			return file.Open(cfg, New())
		},
		Unstable: true,
	})
}
