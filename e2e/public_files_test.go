package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

// TestPublicFiles loads files from other writers into PostgreSQL, and has its own driver read them back.
func TestPublicFiles(t *testing.T) {
	t.Parallel()
	w, pg := newWorkspace(t), testserver.Postgres(t)
	load := func(name string) {
		w.query(pg, "drop table if exists t")
		w.run("copy", testserver.Data(t, name), pg, "--to", "t")
	}
	const expected = "parquet/delta_encoding_optional_column_expect.csv"
	for name, text := range map[string]string{
		"parquet/delta_encoding_optional_column.parquet": expected, expected: expected,
		"jaffle_shop/raw_customers.csv": "jaffle_shop/raw_customers.csv", "jaffle_shop/raw_orders.csv": "jaffle_shop/raw_orders.csv",
		"jaffle_shop/raw_payments.csv": "jaffle_shop/raw_payments.csv",
	} {
		content, err := os.ReadFile(testserver.Data(t, text))
		if err != nil {
			t.Fatal(err)
		}
		records, err := csv.NewReader(strings.NewReader(string(content))).ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, record := range records[1:] {
			want = append(want, strings.Join(record, "|"))
		}
		load(name)
		w.same(name, w.query(pg, `select (select string_agg(coalesce(value, ''), '|') from json_each_text(to_json(t))) from t order by ctid`), want)
	}
	for _, c := range [][3]string{
		{"alltypes_plain", "count(*), sum(bigint_col), max(float_col)::text, min(timestamp_col)::text, max(encode(date_string_col, 'escape'))", "8|40|1.1|2009-01-01 00:00:00|04/01/09"},
		{"byte_array_decimal", "count(*), sum(value)", "24|300.00"},
		{"nested_lists.snappy", "count(*), min(a::text collate \"C\"), sum(b)", `3|[[["a","b"],["c","d"],["e"]],[null,["f"]]]|3`},
		{"nullable.impala", "count(*), count(int_array), max(int_map::text) filter (where id = 2)", `7|3|{"k1":2,"k2":null}`},
	} {
		load("parquet/" + c[0] + ".parquet")
		w.same(c[0], w.query(pg, fmt.Sprintf("select %s from t", c[1])), c[2:])
	}
}
