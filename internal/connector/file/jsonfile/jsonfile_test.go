package jsonfile

import (
	"context"
	"strings"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/connector/file"
)

func TestConformance(t *testing.T) {
	for _, name := range []string{"jsonl", "json"} {
		t.Run(name, func(t *testing.T) {
			conformance.Run(t, conformance.Subject{
				New: func(t *testing.T) connector.Config {
					options := map[string]string{"format": name}
					if strings.HasSuffix(strings.ToLower(t.Name()), "/empty") {
						// JSON names its columns only in its rows.
						options["columns"] = "id, label"
					}
					return connector.Config{URL: t.TempDir(), Options: options}
				},
				Open: func(_ context.Context, cfg connector.Config) (connector.Connector, error) {
					return file.Open(cfg, Lines(), Array())
				},
				Unstable: true,
			})
		})
	}
}
