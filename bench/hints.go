package main

func init() {
	// The table holds hints, but for other jobs: each task looks, and finds none.
	for _, where := range []struct{ name, setting string }{{"the repository", ""}, {"PostgreSQL", "hints: other"}} {
		workloads = append(workloads, workload{
			name: "500 tasks, hints in " + where.name, limit: 1,
			setup: `rm -rf mappings procedures; mkdir procedures
				printf "connections: {other: '%s'}\n%s\n" "$TARGET" '` + where.setting + `' > millrace.yaml
				{ printf 'connection: other\ntasks:\n'; for i in $(seq 500); do echo "  - {name: t$i, sql: insert into steps values ($i)}"; done; } > procedures/many.yaml
				for i in $(seq 20); do millrace hint set "job$i" load 'set jit = off'; done`,
			reset:    `sql "$TARGET" -c 'drop table if exists steps; create table steps (n int)'`,
			millrace: "millrace run many",
			got:      `sql "$TARGET" -c 'select count(distinct n) from steps'`, want: "echo 500",
		})
	}
}
