package postgres

import (
	"errors"
	"fmt"
	"testing"

	"millrace/internal/connector"
	"millrace/internal/table"
)

func TestDescribeTypes(t *testing.T) {
	f := fresh(t, `CREATE DOMAIN price AS numeric(9,2); CREATE DOMAIN fee AS price; CREATE TYPE "Mood" AS ENUM ('ok')`)
	types := map[string]table.Type{
		"numeric(38,4)":               table.DecimalOf(38, 4),
		"numeric(65,30)":              {Kind: table.Numeric, Precision: 65, Scale: 30},
		"numeric":                     {Kind: table.Numeric},
		"character(3)":                {Kind: table.Text, Length: 3, Padded: true},
		"character varying(7)":        {Kind: table.Text, Length: 7},
		"timestamp(2) with time zone": {Kind: table.TimestampTZ, Coarse: 4},
		"jsonb":                       {Kind: table.JSON},
		"public.fee":                  table.DecimalOf(9, 2),
		`public."Mood"[]`:             {Kind: table.Other},
		"money":                       {Kind: table.Other},
		"time with time zone":         {Kind: table.Other},
	}
	if f.ask("SELECT current_setting('server_version_num')::int >= 150000") == "t" {
		types["numeric(5,-2)"], types["numeric(2,5)"] = table.DecimalOf(7, 0), table.DecimalOf(5, 5)
	}
	for native, want := range types {
		f.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (c " + native + ")")
		want.Native, want.Dialect = native, "postgres"
		equal(t, f.describe("t").Columns[0].Type, want)
		columns, err := f.DescribeQuery(t.Context(), "SELECT c FROM t")
		check(t, err)
		equal(t, columns[0].Type, want)
	}
	columns, err := f.DescribeQuery(t.Context(), "SELECT 1.5::numeric(5,2) * 2")
	check(t, err)
	equal(t, columns[0].Type.Portable(), table.Of(table.Numeric))
}

func TestDescribeFacts(t *testing.T) {
	f := fresh(t, `CREATE TABLE t (a int GENERATED ALWAYS AS IDENTITY, gone int, b int DEFAULT 1,
		c int GENERATED ALWAYS AS (b * 2) STORED, d text, PRIMARY KEY (b, a) INCLUDE (d)); ALTER TABLE t DROP gone`)
	got := f.describe("T")
	facts := fmt.Sprint(got.Name, got.Key)
	for _, c := range got.Columns {
		facts += fmt.Sprintf(" %s:%t,%t,%t", c.Name, c.NotNull, c.Default, c.Generated)
	}
	equal(t, facts, "public.t [b a] a:true,true,false b:true,true,false c:false,false,true d:false,false,false")
	if f.ask("SELECT EXISTS (SELECT FROM pg_collation WHERE collprovider = 'i')") == "t" {
		f.exec(`CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
			CREATE TABLE names (a text COLLATE blind, b text)`)
		columns := f.describe("names").Columns
		equal(t, [2]bool{columns[0].Collated, columns[1].Collated}, [2]bool{true, false})
	}
}

func TestDescribeFollowsTheSearchPath(t *testing.T) {
	f := fresh(t, `CREATE SCHEMA "Mart"; CREATE TABLE "Mart".a (); CREATE TABLE a (); CREATE TABLE b ();
		CREATE TABLE "Été" (); CREATE TABLE "Xy" (); CREATE TABLE "xY" ()`)
	f = open(t, connector.Config{URL: f.cfg.URL, Schema: "Mart"})
	for name, want := range map[string]string{"a": "Mart.a", "A": "Mart.a", "b": "public.b", "éTÉ": "public.Été"} {
		equal(t, f.describe(name).Name.String(), want)
	}
	_, err := f.Describe(t.Context(), table.Name{Schema: "mart", Name: "A"})
	check(t, err)
	_, err = f.Describe(t.Context(), table.Name{Name: "xy"})
	equal(t, errors.Is(err, connector.ErrNotFound), true)
}

func TestTruncatable(t *testing.T) {
	f := fresh(t, `CREATE TABLE plain (); CREATE TABLE busy (); CREATE TABLE published (); CREATE TABLE watched ();
		CREATE TABLE parent (a int, b int, UNIQUE (a, b));
		CREATE TABLE child (x int, y int, FOREIGN KEY (y, x) REFERENCES parent (b, a)) PARTITION BY LIST (x);
		CREATE TABLE part PARTITION OF child DEFAULT;
		CREATE TABLE secured (); ALTER TABLE secured ENABLE ROW LEVEL SECURITY;
		CREATE PUBLICATION p FOR TABLE published WITH (publish = 'insert, delete');
		CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN OLD; END';
		CREATE TRIGGER g BEFORE DELETE ON watched FOR EACH ROW EXECUTE FUNCTION f()`)
	f.snapshot(table.Name{Name: "busy"})
	s := f.begin()
	for _, name := range []string{"plain", "busy", "published", "watched", "parent", "child", "part", "secured"} {
		got, err := s.Describe(t.Context(), table.Name{Name: name})
		check(t, err)
		if got.Truncatable != (name == "plain") || got.Shared != (name == "child" || name == "part") {
			t.Errorf("%s: truncatable %t, shared %t", name, got.Truncatable, got.Shared)
		}
		if name == "parent" {
			equal(t, fmt.Sprint(got.ReferencedBy), "[{public.child [y x] public.parent [b a]}]")
		}
	}
}
