package main

func init() {
	const source = "select l_orderkey, l_linenumber, l_extendedprice, l_shipmode from lineitem order by 1, 2 limit 100000"
	workloads = append(workloads, workload{
		name: "A task for each of 100k source rows", target: 10,
		setup: `mkdir -p procedures; echo "connections: {db: '$SOURCE', other: '$TARGET'}" > millrace.yaml
			cat > procedures/each.yaml <<'YAML'
connection: other
tasks:
  - name: Insert
    source: {connection: db, sql: "` + source + `"}
    sql: insert into each values (:l_orderkey, :l_linenumber, :l_extendedprice, :l_shipmode)
YAML`,
		reset: `sql "$TARGET" -c 'drop table if exists each; create table each (a bigint, b int, c numeric(15,2), d text)'`,
		// One statement for each round trip, in one transaction.
		baseline: `sql "$SOURCE" -c "select format('insert into each values (%s, %s, %s, %L);', l_orderkey, l_linenumber, l_extendedprice, l_shipmode) from (` + source + `) s" |
			sql "$TARGET" --single-transaction -f -`,
		millrace: "millrace run each",
		got:      digestIn("TARGET", "each"), want: digestIn("SOURCE", "("+source+")"),
	})
}
