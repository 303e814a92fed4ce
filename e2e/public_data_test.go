package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

func TestChinookRoundTrip(t *testing.T) {
	t.Parallel()
	chinook := testserver.Data(t, "chinook/Chinook_Sqlite.sqlite")
	w, first, last := newWorkspace(t), testserver.Postgres(t), testserver.OtherPostgres(t)
	w.run("copy", chinook, first)
	w.run("copy", first, "chinook.duckdb")
	w.run("copy", "chinook.duckdb", "lake", "--format", "parquet")
	w.run("copy", "lake", last)

	tables := w.query(chinook, "select name from sqlite_schema where type = 'table' order by name")
	w.same("tables", w.query(last, `select tablename from pg_tables where schemaname = 'public' order by tablename collate "C"`), tables)
	for _, name := range tables {
		columns := w.query(chinook, fmt.Sprintf("select name from pragma_table_info('%s')", name))
		rows := fmt.Sprintf(`select cast("%s" as text) from "%s" t order by t."%s", t."%s"`,
			strings.Join(columns, `" as text), cast("`), name, columns[0], columns[1])
		w.same(name, w.query(last, rows), w.query(chinook, rows))
	}
	const shape = `select table_name, column_name, is_nullable, numeric_precision, numeric_scale, data_type
		from information_schema.columns where table_schema = 'public' order by table_name collate "C", ordinal_position`
	w.same("columns", w.query(last, shape), w.query(first, shape))
	const keys = `select conrelid::regclass::text collate "C", pg_get_constraintdef(oid) from pg_constraint
		where contype = 'p' and connamespace = 'public'::regnamespace order by 1`
	w.same("keys", w.query(last, keys), w.query(first, keys))
}

func TestJoinAcrossThreeLocations(t *testing.T) {
	t.Parallel()
	chinook := testserver.Data(t, "chinook/Chinook_Sqlite.sqlite")
	w, pg := newWorkspace(t), testserver.Postgres(t)
	w.run("copy", chinook, pg, "--table", "Invoice", "--table", "Customer")
	w.write("regions.csv", "country,region\nUSA,Americas\nCanada,Americas\nBrazil,Americas\nGermany,Europe\nFrance,Europe\nCzech Republic,Europe\n")
	w.write("millrace.yaml", "connections:\n  billing: %s\n  crm: sqlite:%s\n  files: .\nvars:\n  least: 1.98\n", pg, chinook)
	w.write("mappings/revenue.yaml", `from: {table: "billing:invoice", as: i}
steps:
  - join: {with: "crm:customer", as: c, on: i.customerid = c.customerid}
  - join: {with: "files:regions.csv", as: r, on: c.country = r.country, type: left}
  - filter: i.total > :least and c.company is null
  - aggregate:
      by:
        - region: coalesce(r.region, 'Other')
        - year: year(i.invoicedate)
      columns:
        invoices: count(*)
        customers: count(distinct c.customerid)
        revenue: sum(i.total)
to: billing:revenue
mode: replace
`)
	result := w.run("run", "--json")
	w.same("revenue", w.query(pg, `select * from revenue order by region collate "C", year`), w.query(pg, `
		select coalesce(region, 'Other') collate "C", extract(year from "InvoiceDate"), count(*), count(distinct c."CustomerId"), sum("Total")
		from "Invoice" i join "Customer" c using ("CustomerId")
		left join (values ('USA', 'Americas'), ('Canada', 'Americas'), ('Brazil', 'Americas'), ('Germany', 'Europe'),
			('France', 'Europe'), ('Czech Republic', 'Europe')) r(country, region) on country = "Country"
		where "Total" > 1.98 and "Company" is null group by 1, 2 order by 1, 2`))
	w.same("rows read", []string{field(result, "rows_read")}, w.query(pg,
		`select (select count(*) from "Invoice" where "Total" > 1.98) + (select count(*) from "Customer" where "Company" is null) + 6`))
}

func TestCustomerValue(t *testing.T) {
	t.Parallel()
	shop := testserver.Data(t, "jaffle_shop")
	w, pg := newWorkspace(t), testserver.Postgres(t)
	w.write("millrace.yaml", "connections:\n  shop: %s\n  warehouse: %s\n", shop, pg)
	w.write("mappings/customer_value.yaml", `from: {table: "shop:raw_customers.csv", as: c}
steps:
  - join:
      type: left
      as: v
      on: c.id = v.user_id
      with:
        from: {table: "shop:raw_orders.csv", as: o}
        steps:
          - join: {with: "shop:raw_payments.csv", as: p, on: o.id = p.order_id, type: left}
          - aggregate:
              by: [o.user_id]
              columns:
                first_order: min(order_date)
                orders: count(distinct o.id)
                cents: sum(amount)
  - select:
      - c.id
      - name: first_name || ' ' || last_name
      - first_order
      - orders: coalesce(orders, 0)
      - cents
to: warehouse:customer_value
mode: replace
`)
	w.run("run")
	for name, columns := range map[string]string{
		"customers": "id int, first_name text, last_name text", "orders": "id int, user_id int, day date, status text",
		"payments": "id int, order_id int, method text, amount int",
	} {
		text, err := os.ReadFile(shop + "/raw_" + name + ".csv")
		if err != nil {
			t.Fatal(err)
		}
		lines := strings.Fields(string(text))[1:]
		w.query(pg, fmt.Sprintf("create table %s (%s); insert into %[1]s values ('%[3]s')", name, columns, strings.ReplaceAll(strings.ReplaceAll(strings.Join(lines, "\n"), ",", "','"), "\n", "'), ('")))
	}
	w.same("customer value", w.query(pg, "select * from customer_value order by id"), w.query(pg, `select c.id, first_name || ' ' || last_name,
		min(day), count(distinct o.id), sum(amount)
		from customers c left join orders o on o.user_id = c.id left join payments p on p.order_id = o.id group by 1, 2 order by 1`))
}
