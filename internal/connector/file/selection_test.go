package file

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

// lines reads a query, and gives its rows with | between the values.
func lines(t *testing.T, f connector.Files, q connector.Query) (all []string, err error) {
	s, _ := f.Snapshot(t.Context(), nil)
	rows, err := s.Read(t.Context(), q)
	check(t, err)
	err = rows.Each(t.Context(), func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			values := make([]string, b.NumCols())
			for i, a := range b.Columns() {
				values[i] = a.ValueStr(row)
			}
			all = append(all, strings.Join(values, "|"))
		}
		return nil
	})
	return all, err
}

func TestSomeFilesOfAGlob(t *testing.T) {
	dir := t.TempDir()
	f := opened(t, dir+"/day_*.csv", nil)
	lister, name := f.(connector.Lister), table.Name{}
	if none, err := lister.List(t.Context(), name); len(none) > 0 || err != nil {
		t.Fatalf("got %v, %v", none, err)
	}
	for i, text := range []string{"abc", "n\n2\n", "n\n3\n"} {
		check(t, os.WriteFile(fmt.Sprintf("%s/day_%d.csv", dir, i+1), []byte(text), 0o600))
	}
	before, err := lister.List(t.Context(), name)
	check(t, err)
	if sum, err := lister.Digest(t.Context(), name, before[0].Name); sum != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" {
		t.Errorf("got %s, %v", sum, err)
	}
	some, err := lister.DescribeSome(t.Context(), name, []string{"day_3.csv", "day_2.csv"})
	check(t, err)
	if got, err := lines(t, f, connector.Query{Table: some, Columns: some.Columns}); fmt.Sprint(got) != "[2|day_2.csv|2 3|day_3.csv|2]" {
		t.Errorf("got %v, %v", got, err)
	}
	check(t, os.WriteFile(dir+"/day_2.csv", []byte("n\n22\n"), 0o600))
	if after, err := lister.List(t.Context(), name); len(after) != 3 || after[0] != before[0] || after[1].Stamp == before[1].Stamp {
		t.Errorf("got %v after %v, %v", after, before, err)
	}
}
