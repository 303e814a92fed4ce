package main

const (
	dropCopy   = `sql "$TARGET" -c 'drop table if exists lineitem'`
	createCopy = `sql "$TARGET" -c 'create table lineitem (` + columns + `)'`
	addKey     = `sql "$TARGET" -c 'alter table lineitem add primary key (l_orderkey, l_linenumber)'`
	writeCSV   = `sql "$SOURCE" -c 'copy lineitem to stdout (format csv, header)'`
)

// digestOfCSV has PostgreSQL read a CSV file, as a reader that Millrace has no part in.
func digestOfCSV(file string) string {
	return `sql "$TARGET" -c 'create temporary table back (` + columns + `)' -c 'copy back from stdin (format csv, header)' -c "` + digest("back") + `" < ` + file
}

func init() {
	original := digestIn("SOURCE", "lineitem")
	workloads = append(workloads, workload{
		name: "PostgreSQL to PostgreSQL, with the key", target: 1.0, reset: dropCopy,
		baseline: createCopy + `
			sql "$SOURCE" -c 'copy lineitem to stdout (format binary)' | sql "$TARGET" -c 'copy lineitem from stdin (format binary)'
			` + addKey,
		millrace: `millrace copy "$SOURCE" "$TARGET" --table lineitem`,
		got:      digestIn("TARGET", "lineitem") + ` -c "select to_regclass('lineitem_pkey')"`, want: original + "; echo lineitem_pkey",
	}, workload{
		name: "PostgreSQL to Parquet", target: 1.2, reset: "rm -f out.*",
		baseline: writeCSV + " > out.csv", baselineGot: digestOfCSV("out.csv"),
		millrace: `millrace copy "$SOURCE" out.parquet --table lineitem`,
		got:      "millrace copy out.parquet out.csv; " + digestOfCSV("out.csv"), want: original,
	}, workload{
		name: "PostgreSQL to CSV", target: 1.2, reset: "rm -f out.*",
		baseline: writeCSV + " > out.csv",
		millrace: `millrace copy "$SOURCE" out.csv --table lineitem`,
		got:      digestOfCSV("out.csv"), want: original,
	}, workload{
		name: "CSV to PostgreSQL, types inferred", target: 1.2, setup: writeCSV + " > lineitem.csv", reset: dropCopy,
		baseline: createCopy + `; sql "$TARGET" -c 'copy lineitem from stdin (format csv, header)' < lineitem.csv`,
		millrace: `millrace copy lineitem.csv "$TARGET"`,
		got:      digestIn("TARGET", "lineitem"), want: original,
	}, workload{
		name: "MariaDB to PostgreSQL, with the key", target: 1.4, reset: dropCopy,
		setup: `maria -e "drop database if exists bench_$ROWS; create database bench_$ROWS"; millrace copy "$SOURCE" "$MYSQL" --table lineitem`,
		baseline: createCopy + `
			maria --quick "bench_$ROWS" -e 'select * from lineitem' | sql "$TARGET" -c "copy lineitem from stdin (null 'NULL')"
			` + addKey,
		millrace: `millrace copy "$MYSQL" "$TARGET" --table lineitem`,
		got:      digestIn("TARGET", "lineitem") + ` -c "select to_regclass('lineitem_pkey')"`, want: original + "; echo lineitem_pkey",
	}, workload{
		name: "A small job", limit: 0.15, setup: `printf 'id,name\n1,one\n2,two\n' > small.csv`, reset: `sql "$TARGET" -c 'drop table if exists small'`,
		millrace: `millrace copy small.csv "$TARGET" --where 'id > 1'`,
		got:      `sql "$TARGET" -c 'table small'`, want: "echo '2|two'",
	})
}
