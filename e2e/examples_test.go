package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var shellWords = regexp.MustCompile(`"[^"]*"|\S+`)

// example copies an example project, and runs the commands in its README.
func example(t *testing.T, name string) *workspace {
	w := newWorkspace(t)
	if err := os.CopyFS(w.dir, os.DirFS("../examples/"+name)); err != nil {
		t.Fatal(err)
	}
	readme, err := os.ReadFile(w.path("README.md"))
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(readme)) {
		if command, ok := strings.CutPrefix(line, "    millrace "); ok {
			words := shellWords.FindAllString(command, -1)
			for i, word := range words {
				words[i] = strings.Trim(word, `"`)
			}
			w.run(words...)
		}
	}
	return w
}

func TestWarehouseExample(t *testing.T) {
	t.Parallel()
	w := example(t, "warehouse")
	w.run("run", "nightly")
	w.same("revenue", w.query("warehouse.sqlite", "select * from revenue order by 1"), []string{"Alder Works|2|430.25", "Birch & Sons|1|35.5", "O'Cedar|1|99.99"})
	w.same("audit", w.query("warehouse.sqlite", "select step, status, inserted from audit"), []string{"orders|D|4", "orders|D|0"})
	w.same("reviews", w.query("warehouse.sqlite", "select * from reviews"), []string{"1|call Alder Works", "3|call Alder Works"})
	w.same("reviews in acceptance", w.query("acceptance.sqlite", "select order_id from reviews"), []string{"3"})
}

func TestStarExample(t *testing.T) {
	t.Parallel()
	w := example(t, "star")
	w.same("customers", w.query("dw.duckdb", "select customer_key, customer_id, city, phone, valid_from::date, valid_to::date, is_current from dim_customer order by 1"), []string{
		"1|1|Leeds|555-0101|1000-01-01|2025-03-02|false",
		"2|2|York|555-0199|1000-01-01|NULL|true",
		"3|1|Bristol|555-0101|2025-03-02|NULL|true",
		"4|3|Bath|555-0103|1000-01-01|NULL|true",
	})
	w.same("orders", w.query("dw.duckdb", "select order_id, customer_key, amount from fact_orders order by 1"),
		[]string{"101|1|120.00", "103|2|80.25", "104|1|15.00", "105|3|310.25", "107|4|99.99"})
	w.same("rejects", w.query("dw.duckdb", "select order_id, _rule, _line from fact_orders_rejects order by 1"), []string{"102|condition|3", "106|lookup|7"})
	w.same("watermark", w.query("dw.duckdb", "select job, watermark from millrace_watermarks"), []string{"fact_orders|2025-03-02 15:20:00"})
}
