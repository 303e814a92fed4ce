package main

import (
	"fmt"
	"strings"
)

// merging merges every tenth row of lineitem, in no order, into a copy of it. A share of those rows has changed.
func merging(name string, target float64, changedOneIn int) workload {
	changes := fmt.Sprintf("changes_%d", changedOneIn)
	const others = `l_partkey, l_suppkey, l_quantity, l_extendedprice, l_discount, l_tax, l_returnflag, l_linestatus,
		l_shipdate, l_commitdate, l_receiptdate, l_shipinstruct, l_shipmode, l_comment`
	return workload{
		name: name, target: target,
		setup: fmt.Sprintf(`sql "$SOURCE" <<'SQL'
drop table if exists %s;
create table %[1]s as select * from lineitem where abs(hashint8(l_orderkey * 8 + l_linenumber)) %% 10 = 0 order by hashint8(l_orderkey * 16 + l_linenumber);
update %[1]s set l_quantity = l_quantity + 100 where l_partkey %% %d = 0;
alter table %[1]s alter l_orderkey set not null, alter l_linenumber set not null;
vacuum full analyze %[1]s;
SQL
			sql "$TARGET" -c 'drop table if exists original'
			millrace copy "$SOURCE" "$TARGET" --table lineitem --to original`, changes, changedOneIn),
		reset: `sql "$TARGET" -c 'drop table if exists merged' -c 'create table merged (like original)' \
			-c 'insert into merged select * from original order by l_orderkey, l_linenumber' \
			-c 'alter table merged add primary key (l_orderkey, l_linenumber)' -c 'vacuum analyze merged'`,
		baseline: `sql "$SOURCE" -c 'copy ` + changes + ` to stdout (format binary)' | sql "$TARGET" --single-transaction \
			-c 'create temporary table staged (like merged)' -c 'copy staged from stdin (format binary)' \
			-c 'insert into merged select * from staged order by l_orderkey, l_linenumber on conflict (l_orderkey, l_linenumber)
				do update set (` + others + `) = (` + strings.ReplaceAll(others, "l_", "excluded.l_") + `)'`,
		millrace: `millrace copy "$SOURCE" "$TARGET" --table ` + changes + ` --to merged --mode merge --key l_orderkey,l_linenumber`,
		got:      digestIn("TARGET", "merged"),
		want: digestIn("SOURCE", "(table "+changes+" union all select * from lineitem l where not exists (select from "+changes+
			" c where (c.l_orderkey, c.l_linenumber) = (l.l_orderkey, l.l_linenumber)))"),
	}
}

func init() {
	workloads = append(workloads, merging("Merge a tenth of the rows", 1.0, 1), merging("The same merge, 90% unchanged", 2.0, 10))
}
