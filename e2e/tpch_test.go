package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

// tpchMappings are TPC-H queries by their numbers, with the parameters that DuckDB's own have.
var tpchMappings = map[int]string{
	1: `from: pg:lineitem
steps:
  - filter: l_shipdate <= date '1998-12-01' - interval 90 day
  - derive: {net: l_extendedprice * (1 - l_discount)}
  - aggregate:
      by: [l_returnflag, l_linestatus]
      columns:
        sum_qty: sum(l_quantity)
        sum_base_price: sum(l_extendedprice)
        sum_disc_price: sum(net)
        sum_charge: sum(net * (1 + l_tax))
        avg_qty: avg(l_quantity)
        avg_price: avg(l_extendedprice)
        avg_disc: avg(l_discount)
        count_order: count(*)
  - sort: [l_returnflag, l_linestatus]`,
	3: `from: lake:customer.parquet
steps:
  - join: {with: "lake:orders.parquet", on: c_custkey = o_custkey}
  - join: {with: "pg:lineitem", on: l_orderkey = o_orderkey}
  - filter: c_mktsegment = 'BUILDING' and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
  - aggregate:
      by: [l_orderkey, o_orderdate, o_shippriority]
      columns: {revenue: sum(l_extendedprice * (1 - l_discount))}
  - select: [l_orderkey, revenue, o_orderdate, o_shippriority]
  - sort: [revenue desc, o_orderdate]
  - limit: 10`,
	5: `from: lake:customer.parquet
steps:
  - join: {with: "lake:orders.parquet", on: c_custkey = o_custkey}
  - join: {with: "pg:lineitem", on: l_orderkey = o_orderkey}
  - join: {with: "lake:supplier.parquet", on: l_suppkey = s_suppkey and c_nationkey = s_nationkey}
  - join: {with: "pg:nation", on: s_nationkey = n_nationkey}
  - join: {with: "lake:region.parquet", on: n_regionkey = r_regionkey}
  - filter: r_name = 'ASIA' and o_orderdate >= date '1994-01-01' and o_orderdate < date '1994-01-01' + interval 1 year
  - aggregate:
      by: [n_name]
      columns: {revenue: sum(l_extendedprice * (1 - l_discount))}
  - sort: [revenue desc]`,
	6: `from: pg:lineitem
steps:
  - filter: year(l_shipdate) = 1994 and l_discount between 0.06 - 0.01 and 0.06 + 0.01 and l_quantity < 24
  - aggregate:
      columns: {revenue: sum(l_extendedprice * l_discount)}`,
	10: `from: lake:customer.parquet
steps:
  - join: {with: "lake:orders.parquet", on: c_custkey = o_custkey}
  - join: {with: "pg:lineitem", on: l_orderkey = o_orderkey}
  - lookup: {with: "pg:nation", on: c_nationkey = n_nationkey}
  - filter: o_orderdate >= date '1993-10-01' and o_orderdate < date '1994-01-01' and l_returnflag = 'R'
  - aggregate:
      by: [c_custkey, c_name, c_acctbal, c_phone, n_name, c_address, c_comment]
      columns: {revenue: sum(l_extendedprice * (1 - l_discount))}
  - select: [c_custkey, c_name, revenue, c_acctbal, n_name, c_address, c_phone, c_comment]
  - sort: [revenue desc]
  - limit: 20`,
}

func TestTPCHGivesDuckDBsAnswers(t *testing.T) {
	t.Parallel()
	w, pg := newWorkspace(t), testserver.Postgres(t)
	w.query("tpch.duckdb", "call dbgen(sf = 0.01)")
	w.run("copy", "tpch.duckdb", pg, "--table", "lineitem", "--table", "nation")
	w.query(pg, "analyze")
	for _, name := range []string{"customer", "orders", "supplier", "region"} {
		w.run("copy", "tpch.duckdb", "lake/"+name+".parquet", "--table", name)
	}
	w.write("millrace.yaml", "connections: {pg: %q, lake: lake/, out: out.duckdb}", pg)
	for number, mapping := range tpchMappings {
		w.write(fmt.Sprintf("mappings/q%d.yaml", number), "%s\nto: out:q%d\nmode: replace", mapping, number)
	}
	w.run("run")
	for number := range tpchMappings {
		want := w.query("tpch.duckdb", w.query("tpch.duckdb", fmt.Sprint("select query from tpch_queries() where query_nr = ", number))[0])
		got := w.query("out.duckdb", fmt.Sprint("from q", number))
		if number == 1 {
			got, want = roundAverages(got), roundAverages(want)
		}
		w.same(fmt.Sprint("query ", number), got, want)
	}
}

// roundAverages rounds the three doubles of query 1, whose last digits depend on where they are computed.
func roundAverages(rows []string) []string {
	for i, row := range rows {
		cells := strings.Split(row, "|")
		for c := 6; c < 9; c++ {
			if x, err := strconv.ParseFloat(cells[c], 64); err == nil {
				cells[c] = strconv.FormatFloat(x, 'e', 12, 64)
			}
		}
		rows[i] = strings.Join(cells, "|")
	}
	return rows
}
