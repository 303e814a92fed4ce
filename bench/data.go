package main

// columns are those of TPC-H's lineitem, with one date made a timestamp.
const columns = `l_orderkey bigint not null, l_partkey int not null, l_suppkey int not null, l_linenumber int not null,
	l_quantity numeric(15,2), l_extendedprice numeric(15,2), l_discount numeric(15,2), l_tax numeric(15,2),
	l_returnflag char(1), l_linestatus char(1), l_shipdate date, l_commitdate date, l_receiptdate timestamp,
	l_shipinstruct varchar(25), l_shipmode varchar(10), l_comment varchar(44)`

// generate makes the databases and the table, unless the servers have them from an earlier run.
// Every value is a hash of its row's number, so the table is the same each time.
const generate = `
for server in "$MILLRACE_TEST_POSTGRES" "$MILLRACE_TEST_POSTGRES_2"; do
	echo "select 'create database bench_$ROWS' where not exists (select from pg_database where datname = 'bench_$ROWS') \gexec" | sql "$server"
done
[ -n "$(sql "$SOURCE" -c "select to_regclass('lineitem_pkey')")" ] || sql "$SOURCE" <<SQL
drop table if exists lineitem;
create table lineitem (` + columns + `);
create function pg_temp.pick(n bigint, salt int, choices int) returns int immutable language sql
	as 'select ((hashint8extended(n, salt) & 2147483647) % choices)::int';
create function pg_temp.word(n bigint, salt int) returns text immutable language sql as \$\$
	select ('{parcel,freight,"urgent,",sealed,pallet,customs,overnight,fragile,bulk,returned,invoice,dock,partial,insured,held,signed}'::text[])[1 + pg_temp.pick(n, salt, 16)] \$\$;
insert into lineitem
select 1 + n / 4, 1 + pg_temp.pick(n, 1, 200000), 1 + pg_temp.pick(n, 2, 10000), 1 + n % 4,
	1 + pg_temp.pick(n, 3, 50), (90000 + pg_temp.pick(n, 4, 10400000)) / 100.0, pg_temp.pick(n, 5, 11) / 100.0, pg_temp.pick(n, 6, 9) / 100.0,
	substr('ANR', 1 + pg_temp.pick(n, 7, 3), 1), substr('OF', 1 + pg_temp.pick(n, 8, 2), 1),
	date '1992-01-02' + pg_temp.pick(n, 9, 2500), date '1992-01-31' + pg_temp.pick(n, 10, 2450),
	timestamp '1992-01-04' + make_interval(secs => pg_temp.pick(n, 11, 220000000)),
	('{DELIVER IN PERSON,COLLECT COD,NONE,TAKE BACK RETURN}'::text[])[1 + pg_temp.pick(n, 12, 4)],
	('{REG AIR,AIR,RAIL,SHIP,TRUCK,MAIL,FOB}'::text[])[1 + pg_temp.pick(n, 13, 7)],
	case when n % 50 > 0 then rtrim(left(concat_ws(' ', pg_temp.word(n, 14), pg_temp.word(n, 15), pg_temp.word(n, 16),
		pg_temp.word(n, 17), pg_temp.word(n, 18), pg_temp.word(n, 19)), 10 + pg_temp.pick(n, 20, 34))) end
from generate_series(0, $ROWS - 1) n;
alter table lineitem add primary key (l_orderkey, l_linenumber);
vacuum (freeze, analyze) lineitem;
SQL
`

// digest is a query that sums up every value of a table, in any order of rows.
func digest(table string) string {
	return "select count(*), sum(hashtextextended(t::text, 0)::numeric) from " + table + " t"
}

// digestIn prints the digest of a table in one of the PostgreSQL databases.
func digestIn(database, table string) string {
	return `sql "$` + database + `" -c "` + digest(table) + `"`
}
