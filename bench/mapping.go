package main

import "fmt"

const project = `mkdir -p mappings; rm -f mappings/*; echo "connections: {db: '$SOURCE'}" > millrace.yaml` + "\n"

// inside is a mapping within one database, beside the same SQL by hand. Both make a new table.
func inside(name, steps, query string) workload {
	return workload{
		name: name, target: 0.95,
		setup:    project + "cat > mappings/result.yaml <<'YAML'\nfrom: db:lineitem\nsteps:\n" + steps + "\nto: db:result\nmode: replace\nYAML",
		reset:    `sql "$SOURCE" -c 'drop table if exists result'`,
		baseline: `sql "$SOURCE" -c "create table result as ` + query + `"`,
		millrace: "millrace run result",
		got:      digestIn("SOURCE", "result"), want: digestIn("SOURCE", "("+query+")"),
	}
}

func init() {
	const mappings = 500
	workloads = append(workloads,
		inside("Inside one database, an aggregate", `
  - filter: l_shipdate <= date '1998-09-02'
  - aggregate:
      by: [l_returnflag, l_shipmode]
      columns:
        lines: count(*)
        quantity: sum(l_quantity)
        revenue: sum(l_extendedprice * (1 - l_discount))`,
			`select l_returnflag, l_shipmode, count(*) as lines, sum(l_quantity) as quantity, sum(l_extendedprice * (1 - l_discount)) as revenue
			from lineitem where l_shipdate <= date '1998-09-02' group by 1, 2`),
		inside("Inside one database, row by row", `
  - filter: l_shipmode <> 'MAIL'
  - select: [l_orderkey, l_partkey, l_shipdate, l_comment, net: "round(l_extendedprice * (1 - l_discount), 2)"]`,
			`select l_orderkey, l_partkey, l_shipdate, l_comment, round(l_extendedprice * (1 - l_discount), 2) as net
			from lineitem where l_shipmode <> 'MAIL'`),
		workload{
			name: fmt.Sprintf("check, %d mappings", mappings), limit: 2,
			setup: project + fmt.Sprintf(`for i in $(seq %d); do cat > mappings/m$i.yaml <<YAML
from: db:lineitem
steps:
  - filter: l_suppkey = $i and l_shipdate > date '1995-01-01'
  - derive:
      net: l_extendedprice * (1 - l_discount) + $i
  - aggregate:
      by: [l_shipmode]
      columns:
        total: sum(net)
to: db:m$i
mode: replace
YAML
done`, mappings),
			millrace: "millrace check --json > checked.json",
			got:      `grep -c '"m[0-9]' checked.json`, want: fmt.Sprint("echo ", mappings),
		})
}
