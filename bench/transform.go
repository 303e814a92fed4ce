package main

// transformed is a mapping from one server to the other through a script.
func transformed(script, steps string) string {
	return `mkdir -p mappings transforms; rm -f mappings/*; echo "connections: {db: '$SOURCE', out: '$TARGET'}" > millrace.yaml` +
		"\ncat > transforms/score.star <<'STAR'" + script + "\nSTAR" +
		"\ncat > mappings/result.yaml <<'YAML'\nfrom: db:lineitem\nsteps:\n  - transform: score" + steps + "\nto: out:result\nmode: replace\nYAML"
}

func init() {
	const reset = `sql "$TARGET" -c 'drop table if exists result'`
	workloads = append(workloads,
		workload{
			name: "A filter keeping 1%, after a transform", target: 8,
			setup: transformed(`
outputs = {"out0": "bigint", "band": "text"}
def transform(row):
    return {"out0": row.l_suppkey + 5, "band": "high" if row.l_quantity > 25 else "low"}`, `
  - filter: out0 > 9905`),
			reset: reset, baseline: "millrace run result --no-optimize", millrace: "millrace run result",
			got: digestIn("TARGET", "result"),
			want: digestIn("SOURCE", `(select *, l_suppkey + 5 as out0, case when l_quantity > 25 then 'high' else 'low' end as band
				from lineitem where l_suppkey > 9900)`),
		},
		workload{
			name: "A script that cannot be inlined", limit: 2,
			setup: transformed(`
outputs = {"out0": "bigint", "mode": "text"}
def transform(row):
    return {"out0": row.l_suppkey ^ 5, "mode": row.l_shipmode.lower()}`, `
  - select: [l_orderkey, out0, mode]`),
			reset: reset, millrace: "millrace run result",
			got: digestIn("TARGET", "result"), want: digestIn("SOURCE", "(select l_orderkey, l_suppkey # 5 as out0, lower(l_shipmode) as mode from lineitem)"),
		})
}
