package file

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/table"
)

func TestRejectsLeaveOtherRowsWhole(t *testing.T) {
	// Enough rows for several chunks.
	const repeats = 20000
	f := opened(t, saved(t, "id,note,n\n"+strings.Repeat("1,a,1\n2,,999\n3,\"b\"\"\",3,more\n4\n5,c,5\n6,d,x\n", repeats)), nil)
	d, err := f.Describe(t.Context(), table.Name{})
	check(t, err)
	if d.Columns[0].Type.Kind != table.Int64 {
		t.Errorf("id is %s", d.Columns[0].Type)
	}
	q := connector.Query{Table: d, Columns: d.Columns[:3]}
	if _, err := lines(t, f, q); err == nil || !strings.Contains(err.Error(), ":4: the row that begins with \"3\" has 4 fields") {
		t.Errorf("without Reject: got %v", err)
	}

	var rejected, want []string
	q.Columns[2].Type = table.Of(table.Int8)
	q.Reject = func(r connector.Rejected) error {
		text := fmt.Sprint(r.Line)
		for _, value := range r.Values {
			if value == nil {
				value = new("NULL")
			}
			text += " " + *value
		}
		rejected = append(rejected, text+": "+r.Message)
		return nil
	}
	got, err := lines(t, f, q)
	check(t, err)
	if !slices.Equal(got, slices.Repeat([]string{"1|a|1", "5|c|5"}, repeats)) {
		t.Errorf("got %d rows, which begin with %v", len(got), got[:4])
	}
	for line := 2; line < 6*repeats; line += 6 {
		want = append(want, fmt.Sprint(line+1, ` 2 NULL 999: column "n": "999" does not fit tinyint`),
			fmt.Sprint(line+2, ` 3 b" 3: the row has 4 fields, but the table has 3 columns: 3,"b""",3,more`),
			fmt.Sprint(line+3, ` 4 NULL NULL: the row has 1 field, but the table has 3 columns: 4`),
			fmt.Sprint(line+5, ` 6 d x: column "n": "x" is not a valid tinyint`))
	}
	if !slices.Equal(rejected, want) {
		t.Errorf("got %d rejects, which begin with %q", len(rejected), rejected[:4])
	}
}
