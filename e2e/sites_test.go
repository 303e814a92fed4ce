package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

// These tests hold Millrace to one promise: wherever a mapping runs, it gives the rows that the embedded engine gives.

var (
	mappingCount = flag.Int("mappings", 120, "how many random mappings to try on each database")
	mappingSeed  = flag.Uint64("seed", 1, "the seed of the random mappings")
)

// site is a kind of database, with tables a and b of awkward values.
type site struct {
	location func(testing.TB) string
	// columns declares id, i, n, d, f, s, c (whose collation ignores case), p (padded), day, at and yes.
	before, columns string
	// extra holds rows that only this database can.
	extra string
	// statistics is the command that counts a table's rows, if one is needed.
	statistics string
}

var sites = map[string]site{
	"postgres": {
		location:   testserver.Postgres,
		statistics: "analyze",
		before:     `create collation folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false);`,
		columns: `id int primary key, i int, n bigint, d numeric(10,2), f float8, s text collate "en-x-icu", c text collate folded,
			p char(4), day date, at timestamp, yes boolean`,
		extra: `, (20, 5, 5, 5, 'NaN', 'ß İ', 'É', 'é', '0044-03-15 BC', 'infinity', true),
			(21, 6, 6, 6, '-Infinity', 'ǆ', 'é', 'a ', 'infinity', '0001-01-01 00:00:00.000001 BC', false)`,
	},
	"mysql": {
		location:   testserver.MySQL,
		statistics: "analyze table",
		columns: `id int primary key, i int, n bigint, d decimal(10,2), f double, s varchar(9) character set utf8mb4 collate utf8mb4_bin,
			c varchar(9) character set latin1, p char(4), day date, at datetime(6), yes boolean`,
	},
	"sqlite": {
		location: func(t testing.TB) string { return t.TempDir() + "/site.sqlite" },
		columns:  `id integer primary key, i int, n bigint, d decimal(10,2), f real, s text, c text collate nocase, p text collate rtrim, day date, at timestamp, yes boolean`,
	},
	"duckdb": {
		location: func(t testing.TB) string { return t.TempDir() + "/site.duckdb" },
		columns:  `id int primary key, i int, n bigint, d decimal(10,2), f double, s text, c text collate nocase, p text, day date, "at" timestamp, yes boolean`,
	},
}

const awkwardRows = `
	(1, 1, 10, 1.50, 0.5, 'a', 'a', 'a', '2024-01-31', '2024-01-31 10:00:00', true),
	(2, 2, -7, -2.25, 2.5, 'A', 'A', 'a  ', '2024-02-29', '2024-02-29 23:59:59', false),
	(3, 0, 0, 0.00, 0, '', '', '', '1999-12-31', '1999-12-31 00:00:00', null),
	(4, null, null, null, null, null, null, null, null, null, null),
	(5, -3, 3000000000, 1.01, -1.5, 'b ', 'B', 'B', '2024-12-01', '2024-12-01 12:30:45', true),
	(6, 2, 10, 99999999.99, 1.005, 'B', 'b', 'b', '2023-06-15', '2023-06-15 06:00:00', false),
	(7, 7, 9007199254740993, 0.10, 1e15, ' a%_', 'a ', 'ab', '2024-01-31', '2024-01-01 00:00:00', true),
	(8, 2147483647, -1, -0.05, 0.25, '12', '12', '12', '2000-02-28', '2000-02-28 01:02:03', true),
	(9, 1, 7, 1.50, 3.5, 'Zoë', 'zoë', 'Z', '2024-03-01', '2024-03-01 00:00:01', false)`

// trial is a project whose mappings each go from a site to a table of the same site and, in another environment, to files.
type trial struct {
	*workspace
	location string
	steps    []string
}

func newTrial(t *testing.T, s site) *trial {
	w := &trial{workspace: newWorkspace(t), location: s.location(t)}
	w.query(w.location, fmt.Sprintf("%s create table a (%s); insert into a values %s%s; create table b (%[2]s); insert into b select * from a where id %% 3 <> 0",
		s.before, s.columns, awkwardRows, s.extra))
	w.write("millrace.yaml", `connections: {db: %q, out: %[1]q}
environments:
  pushed: {connections: {db: inherit, out: pushed.duckdb}}
  plain: {connections: {db: inherit, out: plain.duckdb}}
vars: {number: 1.255, word: a, since: 2024-01-31, code: "012"}
`, w.location)
	for name, script := range randomTransforms {
		w.write("transforms/"+name+".star", "%s", script)
	}
	return w
}

// randomTransforms each give some of the columns i, d and s.
var randomTransforms = map[string]string{
	"plus":   "outputs = {'i': 'bigint'}\ndef transform(row):\n  return {'i': row.i + 5}",
	"total":  "outputs = {'i': 'bigint', 's': 'text'}\ndef transform(row):\n  return {'i': 1 if row.s == 'a' else 2, 's': row.s or 'a'}",
	"divide": "outputs = {'i': 'integer'}\ndef transform(row):\n  return {'i': -7 // (row.i - 2) % 5}",
	"double": "outputs = {'d': 'decimal(10,2)', 's': 'varchar(3)'}\ndef transform(row):\n  return {'d': row.d * 2 if row.d > 0 else None, 's': row.s + 'a'}",
	"upper":  "outputs = {'s': 'text', 'i': 'integer'}\ndef transform(row):\n  return {'s': row.s.upper(), 'i': row.i}",
	"drop":   "outputs = {'i': 'bigint'}\nactive = True\ndef transform(row):\n  return {'i': 2} if row.s and row.s < 'b' else None",
	"twice":  "outputs = {'s': 'text'}\nactive = True\ndef transform(row):\n  return [{'s': 'a'}, {'s': row.s}] if row.i > 1 else []",
	"loop":   "outputs = {'i': 'bigint'}\ndef transform(row):\n  return {'i': len([c for c in row.s.codepoints() if c != ' '])}",
}

// addOtherPlaces gives a trial small files, and a table large enough to be restricted by their keys, here and in a second database.
func (w *trial) addOtherPlaces(s site) {
	second, filler := s.location(w), ""
	for id := 100; id < 230; id++ {
		filler += fmt.Sprintf(", (%d, %[1]d, null, null, null, 'f%[1]d', 'F%[1]d', '%[1]d', null, null, null)", id)
	}
	many := fmt.Sprintf("create table many (%s); insert into many values %s%s%s", s.columns, awkwardRows, s.extra, filler)
	w.query(w.location, many+s.analyze("a")+s.analyze("many"))
	w.query(second, s.before+many+s.analyze("many"))
	w.write("files/few.csv", "id,i,d,s,c,p\n1,2,1.50,a,A,a\n2,2,,b ,b,\n3,,0.25,,zoë,a  \n4,2147483648,-3.00,Zoë,F101,Z\n5,101,7.00,f102,it's,103\n")
	w.run("copy", "files/few.csv", "files/few.parquet")
	project, err := os.ReadFile(w.path("millrace.yaml"))
	if err != nil {
		w.Fatal(err)
	}
	w.write("millrace.yaml", "%s", strings.NewReplacer("{db: inherit", "{second: inherit, files: inherit, db: inherit",
		`{db: "`, fmt.Sprintf(`{second: %q, files: files/, db: "`, second)).Replace(string(project)))
}

func (s site) analyze(table string) string {
	if s.statistics == "" {
		return ""
	}
	return "; " + s.statistics + " " + table
}

func (w *trial) add(steps ...string) { w.addFrom("db:a", steps...) }

func (w *trial) addFrom(from string, steps ...string) {
	name := fmt.Sprintf("m%d", len(w.steps))
	w.steps = append(w.steps, "from: "+from+"\nsteps:\n  - "+strings.Join(steps, "\n  - "))
	rejects := ""
	if strings.Contains(w.steps[len(w.steps)-1], "transform:") {
		rejects = "max_rejects: 100%\n"
	}
	w.write("mappings/"+name+".yaml", "%s\nto: out:%s\nmode: replace\n%s", w.steps[len(w.steps)-1], name, rejects)
}

type outcome struct {
	Name, Status, Message string
	Read                  int `json:"rows_read"`
	Written               int `json:"rows_written"`
	Rejected              int `json:"rows_rejected"`
}

func (w *trial) outcomes(args ...string) map[string]outcome {
	stdout, stderr, _ := w.try(append([]string{"run", "--json"}, args...)...)
	var result struct{ Steps []outcome }
	if err := json.Unmarshal([]byte(stdout), &result); err != nil || len(result.Steps) != len(w.steps) {
		w.Fatalf("run %v:\n%s", args, stderr)
	}
	all := map[string]outcome{}
	for _, s := range result.Steps {
		all[s.Name] = s
	}
	return all
}

// contents gives the rows of some tables of a DuckDB file, sorted.
func (w *trial) contents(file string, outcomes map[string]outcome) map[string][]string {
	all := map[string][]string{}
	var parts []string
	for name, o := range outcomes {
		if o.Status == "done" {
			parts = append(parts, fmt.Sprintf("select '%s', concat_ws('|', *columns(*)) from (select coalesce(cast(columns(*) as varchar), 'NULL') from %[1]s)", name))
		}
	}
	for chunk := range slices.Chunk(parts, 200) {
		for _, row := range w.query(file, strings.Join(chunk, " union all ")) {
			name, rest, _ := strings.Cut(row, "|")
			cells := strings.Split(rest, "|")
			for i, cell := range cells {
				if cell == "true" || cell == "false" { // which MySQL keeps as numbers
					cells[i] = map[string]string{"true": "1", "false": "0"}[cell]
				}
				// Floats may be summed in another order, and SQLite has only one zero.
				if x, err := strconv.ParseFloat(cell, 64); err == nil && strings.ContainsAny(cell, ".e") && len(cell) > 14 {
					cells[i] = strconv.FormatFloat(x, 'e', 13, 64)
				}
				if x, err := strconv.ParseFloat(cell, 64); err == nil && x == 0 && strings.Contains(cell, ".") {
					cells[i] = "0"
				}
			}
			all[name] = append(all[name], strings.Join(cells, "|"))
		}
	}
	for _, rows := range all {
		slices.Sort(rows)
	}
	return all
}

// compare runs every mapping in three ways, and gives how each went inside the database.
func (w *trial) compare() map[string]outcome {
	plain, pushed, inside := w.outcomes("--env", "plain", "--no-optimize"), w.outcomes("--env", "pushed"), w.outcomes()
	w.run("copy", w.location, "inside.duckdb", "--table", "m*")
	want, succeeded := w.contents("plain.duckdb", plain), 0
	for file, outcomes := range map[string]map[string]outcome{"pushed.duckdb": pushed, "inside.duckdb": inside} {
		got := w.contents(file, outcomes)
		for i, steps := range w.steps {
			switch name := fmt.Sprintf("m%d", i); {
			case plain[name].Status != "done": // a row that is dropped early may be spared its error
			case outcomes[name].Status != "done":
				if !strings.Contains(outcomes[name].Message, "SQLite cannot") {
					w.Errorf("%s fails only in %s: %s\n%s", name, file, outcomes[name].Message, steps)
				}
			case !slices.Equal(got[name], want[name]):
				w.Errorf("%s differs in %s:\n%s\ngot  %q\nwant %q", name, file, steps, got[name], want[name])
			case outcomes[name].Rejected != plain[name].Rejected:
				w.Errorf("%s rejects %d rows in %s, and %d without the optimizer:\n%s", name, outcomes[name].Rejected, file, plain[name].Rejected, steps)
			default:
				succeeded++
			}
		}
	}
	if succeeded < len(w.steps) {
		w.Errorf("only %d of %d comparisons could be made", succeeded, 2*len(w.steps))
	}
	for name, o := range plain {
		if o.Status != "done" {
			delete(inside, name)
		}
	}
	return inside
}

// expressions must each run inside PostgreSQL and DuckDB. Those before the line of dashes must run inside SQLite too.
var expressions = strings.Split(`i + n
n - 1
-d
d * 2 - 0.005
f * 2 + i
n / 3
d / 7
n // 2
n % 4
abs(d)
round(d)
round(d, 1)
round(f, 2)
d > :number
d in (1.5, 0.1, null)
f between 0 and 2.5
n = 9007199254740993
s = 'a'
s < 'a'
s > c
c = :word
c <> 'a'
c in ('a', 'b')
p = 'a'
s = :code
s is distinct from c
s like 'a%'
c like '_'
s not like '%\%'
s || i
concat(s, '-', n)
length(s)
trim(s)
ltrim(s, ' a')
replace(s, 'a', 'xx')
substring(s, 2, 2)
left(s, 2)
right(s, 2)
strpos(s, 'a')
contains(c, 'A')
starts_with(c, 'a')
coalesce(s, 'none')
coalesce(d, 0.125)
nullif(i, 2)
case when yes then d when i > 1 then n else 0 end
if(i = 2, s, c)
not yes or i is null
day >= :since
day < date '2024-03-01' - 1
"at" > '2024-01-31'
year(day) * 100 + month(day)
extract(hour from "at")
date_trunc('month', "at")
strftime(day, '%Y/%m')
cast("at" as date)
cast(n as varchar)
cast(d as double)
cast(i as decimal(14,3))
row_number() over (order by s, id)
rank() over (partition by c order by d desc)
lag(s) over (order by id)
sum(d) over (order by id rows between 1 preceding and current row)
count(*) filter (where yes) over ()
---
upper(s)
lower(c)
length(p)
md5(s)
ends_with(s, 'a')
split_part(s, ' ', 1)
concat_ws('-', s, i)
greatest(s, c)
least(i, d)
floor(d)
ceil(f)
round(f)
d % 2
day + 1
day + interval 1 month
"at" - interval 90 minute
isodow(day)
week(day)
date_trunc('quarter', day)
cast(d as integer)
cast(d as varchar)
cast(day as varchar)
cast(i > 1 as varchar)
avg(d) over ()`, "\n")

func TestExpressionsMeanTheSameEverywhere(t *testing.T) {
	for kind, s := range sites {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w := newTrial(t, s)
			var inside []bool
			everywhere := true
			for _, e := range expressions {
				if e == "---" {
					everywhere = false
					continue
				}
				w.add("select:\n      - id\n      - value: " + strconv.Quote(e))
				inside = append(inside, everywhere && kind == "sqlite" || kind == "postgres" || kind == "duckdb")
			}
			outcomes := w.compare()
			for i, must := range inside {
				o, ran := outcomes[fmt.Sprintf("m%d", i)]
				if !ran {
					t.Errorf("fails in the embedded engine:\n%s", w.steps[i])
				} else if must && o.Read > 0 && !strings.Contains(w.run("explain", o.Name), "applied full pushdown") {
					t.Errorf("does not run inside the database:\n%s", w.steps[i])
				}
			}
		})
	}
}

// author writes random mappings. Every flow keeps the columns i, d and s, whatever it does to them.
type author struct{ *rand.Rand }

func (a author) pick(choices ...string) string { return choices[a.IntN(len(choices))] }

func (a author) condition() string {
	one := func() string {
		return a.pick("i > 1", "i <> 0", "i is null", "d >= 1.5", "d < i", "s = 'a'", "s <> 'A'", "s < 'b'", "s like '%a%'", "10 / i > 2", "i + 1 > 2",
			"lower(s) = 'a'", "reverse(s) <> 'a'", "coalesce(d, 1) > 0", "i in (1, 2, null)", "not (s > 'B')", "s is not null",
			"i = 2", "i between 1 and 2", "i <= 1", "s in ('A', 'x')", a.pick("false", "null", ":word = 'b'", ":word = 'a'", "i = null"))
	}
	return a.pick(one(), one()+" and "+one(), one()+" or "+one(), "i <> 0 and 10 // i > 1")
}

func (a author) other() string {
	return fmt.Sprintf(`{from: %q, as: o, steps: [{filter: %q}, {select: [{oid: id}, {oi: i}, {od: %s}, {os: %s}]}]}`,
		a.pick("db:b", "db:b", "db:many", "second:many", "second:many", "files:few.csv", "files:few.parquet"),
		a.pick("true", a.condition()), a.pick("d", `"coalesce(d, 7)"`), a.pick("s", "c", "p", `"'k'"`))
}

func (a author) step() []string {
	on := a.pick("i = oi", "s = os", "i = oi and d > 0", "i = oi and od > 1", "d < od", "s = os and i <> oi",
		"d = od", "i = oi and s = os", "i = oi and i > 1", "os = s and os <> 'a'", "i = od")
	merge := a.pick(`select: [i, {d: od}, s]`, `select: [{i: oi}, d, {s: os}]`, `select: [{i: "coalesce(oi, i)"}, d, {s: "coalesce(os, s)"}]`)
	switch a.IntN(16) {
	case 13, 14, 15:
		return []string{"transform: " + a.pick(slices.Sorted(maps.Keys(randomTransforms))...), fmt.Sprintf("filter: %q", a.pick("true", a.condition(), a.condition()))}
	case 0, 1, 2:
		return []string{fmt.Sprintf("filter: %q", a.condition())}
	case 3:
		return []string{fmt.Sprintf("derive: {%s}", a.pick(`i: "i % 3"`, `d: "d + 1"`, `s: "upper(s)"`, `s: "'x'"`, `i: "1"`, `s: "reverse(s)"`, `i: "10 // i"`,
			`i: "count(*) over (partition by s)"`, `d: "max(d) over (partition by i)"`, `i: "rank() over (order by s desc)"`))}
	case 4, 5:
		return []string{fmt.Sprintf("join: {with: %s, on: %q, type: %s}", a.other(), on, a.pick("inner", "left", "right", "full")),
			fmt.Sprintf("filter: %q", a.pick("true", "oi > 1", "os is null", "i > 0 and od > 0", "i = 1 and od > 1 or i = 2 and os = 'A'", "oi is null or oi = 2 and s = 'A'")), merge, "select: [{i: i}, {d: d}, {s: s}]"}
	case 6:
		return []string{fmt.Sprintf("join: {with: %s, on: %q, type: %s}", a.other(), on, a.pick("semi", "anti"))}
	case 7:
		return []string{fmt.Sprintf("lookup: {with: %s, on: %q, multiple: %s, order_by: [od]}", a.other(), on, a.pick("first", "last")),
			merge, "select: [{i: i}, {d: d}, {s: s}]"}
	case 8:
		return []string{a.pick(`aggregate: {by: [s], columns: {i: "count(*)", d: "sum(d)"}}`, `aggregate: {by: [i], columns: {s: "max(s)", d: "min(d)"}}`,
			`aggregate: {columns: {i: "count(distinct s)", d: "max(d)", s: "min(s)"}}`, `aggregate: {by: [i, d, s]}`)}
	case 9:
		return []string{fmt.Sprintf(`union: [{from: "db:b", steps: [{filter: %q}, {select: [%s]}]}]`, a.pick("true", "true", "false", a.condition()),
			a.pick("s, d, i", "i, d", "{i: n}, d, {s: c}", `{i: "2"}, d, {s: "'x'"}`)), fmt.Sprintf("filter: %q", a.pick("true", a.condition()))}
	case 10:
		return []string{"distinct: true"}
	case 11:
		return []string{fmt.Sprintf("sort: [%s]", a.pick("i, d, s", "s desc, d nulls first, i")), fmt.Sprintf("limit: %d", a.IntN(7))}
	}
	return []string{"derive: {e: d - 1}", "drop: [s]", "unpivot: {columns: [d, e], name: s, value: d}"}
}

func TestRandomMappingsGiveTheSameRowsEverywhere(t *testing.T) {
	// A round has databases of its own, since DuckDB's catalog slows with its size. One can be run again by its name.
	const round = 250
	for kind, s := range sites {
		for first := 0; first < *mappingCount; first += round {
			t.Run(fmt.Sprint(kind, "/", first), func(t *testing.T) {
				t.Parallel()
				w, a := newTrial(t, s), author{rand.New(rand.NewPCG(*mappingSeed, uint64(first)))}
				w.addOtherPlaces(s)
				for range min(round, *mappingCount-first) {
					steps := []string{fmt.Sprintf("select: [i, d, {s: %s}]", a.pick("s", "s", "c", "p"))}
					for range 1 + a.IntN(4) {
						steps = append(steps, a.step()...)
					}
					w.addFrom(a.pick("db:a", "db:a", "db:a", "files:few.csv", "files:few.parquet"), steps...)
				}
				w.compare()
			})
		}
	}
}
