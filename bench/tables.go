package main

// manyTables makes a database of 1,000 tables of 100 rows. Each has a primary key and an index, and every tenth a foreign key.
const manyTables = `
echo "select 'create database bench_tables' where not exists (select from pg_database where datname = 'bench_tables') \gexec" | sql "$SOURCE"
[ -n "$(sql ` + manySource + ` -c "select to_regclass('t1000')")" ] || sql ` + manySource + ` <<'SQL'
select format($$drop table if exists t%1$s cascade;
	create table t%1$s (id int primary key, parent int %2$s, name varchar(40) not null, amount numeric(10,2) default 0, at timestamp);
	insert into t%1$s select n, 101 - n, md5((n * %1$s)::text), n * 1.25, timestamp '2024-01-01' + n * interval '1 hour' from generate_series(1, 100) n;
	create index on t%1$s (name)$$, i, case when i % 10 = 0 then 'references t' || i - 1 end)
from generate_series(1, 1000) i \gexec
analyze;
SQL
`

const (
	manySource = `"${SOURCE%/*}/bench_tables"`
	manyTarget = `"${TARGET%/*}/bench_tables"`
	manyReset  = `rm -rf many.* .millrace; sql "$TARGET" -c 'drop database if exists bench_tables' -c 'create database bench_tables'`
	manyDump   = `"$(dirname "$MILLRACE_TEST_PSQL")/pg_dump" ` + manySource + ` | sql ` + manyTarget
	manyKeys   = `select count(*) from pg_indexes where schemaname = 'public'; select count(*) from pg_constraint where contype = 'f'`
)

// digestOfMany prints the digest of each table, after the result of a query.
func digestOfMany(database, query string) string {
	return `echo "` + query + `; select format('` + digest("t%s") + `', i) from generate_series(1, 1000) i \gexec" | sql ` + database
}

func init() {
	workloads = append(workloads, workload{
		name: "1,000 tables to PostgreSQL", target: 1.0, setup: manyTables, reset: manyReset,
		baseline: manyDump, millrace: "millrace copy " + manySource + " " + manyTarget,
		got: digestOfMany(manyTarget, manyKeys), want: digestOfMany(manySource, manyKeys),
	})

}
