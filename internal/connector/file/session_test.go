package file

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/connector/conformance"
	"millrace/internal/table"
)

func TestCSVConformance(t *testing.T) {
	for _, format := range []string{"csv", "tsv.gz", "csv.zst"} {
		t.Run(format, func(t *testing.T) {
			conformance.Run(t, conformance.Subject{
				New: func(t *testing.T) connector.Config {
					return connector.Config{URL: filepath.Join(t.TempDir(), "files"), Options: settings{"format": format}}
				},
				Open:     func(_ context.Context, cfg connector.Config) (connector.Connector, error) { return Open(cfg) },
				Unstable: true,
			})
		})
	}
}

// appended gives a session that has added the rows of some CSV text to a file.
func appended(t *testing.T, path, text string) connector.Session {
	source := opened(t, saved(t, text), nil)
	d, err := source.Describe(t.Context(), table.Name{})
	check(t, err)
	snapshot, _ := source.Snapshot(t.Context(), nil)
	rows, err := snapshot.Read(t.Context(), connector.Query{Table: d})
	check(t, err)
	s, err := opened(t, path, nil).Begin(t.Context())
	check(t, err)
	_, err = s.Load(t.Context(), connector.Load{Table: d, Columns: rows.Columns, Rows: rows, Sent: func(int) {}})
	check(t, err)
	return s
}

func TestAppendAfterAbandonedRun(t *testing.T) {
	const old = "\ufeffd;n;a\r\n25.03.2024;1,5;x"
	path := saved(t, old)
	// Closing the lock alone is what the death of a process does.
	check(t, appended(t, path, "a\nlost\n").(*session).destinations[0].claim.(*diskClaim).lock.Close())
	check(t, appended(t, path, "a,n,d\ny;z,2.25,2024-01-02\n").Commit(t.Context()))
	if got, _ := os.ReadFile(path); string(got) != old+"\r\n02.01.2024;2,25;\"y;z\"\r\n" {
		t.Errorf("got %q", got)
	}
	entries, _ := os.ReadDir(filepath.Dir(path))
	if info, _ := os.Stat(path); len(entries) != 1 || info.Mode().Perm() != 0o640 {
		t.Errorf("got %v with mode %v", entries, info.Mode())
	}
}

func TestFailedRunLeavesNoFolder(t *testing.T) {
	dir := t.TempDir()
	check(t, appended(t, dir+"/a/b/t.csv", "a\n1\n").Close())
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		t.Errorf("left %v", entries)
	}
}

func TestChangedFileFails(t *testing.T) {
	path := saved(t, "a\n1\n")
	f := opened(t, path, nil)
	d, err := f.Describe(t.Context(), table.Name{})
	check(t, err)
	check(t, os.WriteFile(path, []byte("a\n1\n2\n"), 0o600))
	s, _ := f.Snapshot(t.Context(), nil)
	if _, err := s.Read(t.Context(), connector.Query{Table: d}); err == nil || !strings.Contains(err.Error(), "changed") {
		t.Errorf("got %v", err)
	}
}
