package e2e

import (
	"fmt"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

// ruleCase is a mapping, what explain must say of it, and how many rows it must read and give.
type ruleCase struct {
	mapping, decision string
	read, rows        int
}

func joinTo(from, kind, with, on string) string {
	return fmt.Sprintf("from: {table: %q, as: a}\nsteps:\n  - join: {with: %q, as: b, type: %s, on: %q}\n", from, with, kind, on)
}

const (
	bigRows = 50_000
	// leapDay keeps the one row of other:odd that has an ordinary date.
	leapDay = "  - filter: a.n = -1.429\n"
)

// keys.csv has 1,000 keys of big, a NULL and a repeat. twin has the first 200 rows of big, in another database.
var ruleCases = map[string]ruleCase{
	"keys":       {joinTo("files:keys.csv", "inner", "db:big", "k = id"), "applied semi-join", 1002 + 1000, 1001},
	"engine":     {joinTo("db:big", "semi", "files:keys.parquet", "k = id"), "applied semi-join", 1000, 1000},
	"anti":       {joinTo("files:keys.csv", "anti", "db:big", "k = id"), "applied semi-join", 1002 + 1000, 1},
	"lookup":     {"from: files:keys.csv\nsteps:\n  - lookup: {with: 'db:big', on: k = id}\n", "applied semi-join", 1002 + 1000, 1002},
	"references": {"from: files:keys.csv\nchecks:\n  - references: {columns: [k], table: 'db:big'}\n", "applied semi-join", 1002 + 1000, 1002},
	"text":       {joinTo("files:words.csv", "inner", "db:big", "word = name"), "applied semi-join", 4 + 1, 1},
	"padded":     {joinTo("files:words.csv", "inner", "db:big", "word = code"), "applied semi-join", 4 + 1, 1},
	"days":       {joinTo("other:odd", "semi", "db:odd", "a.day = b.day") + leapDay, "applied semi-join", 1 + 1, 1},
	"endless":    {joinTo("other:odd", "semi", "db:odd", "a.day = b.day"), "applied semi-join", 3 + 203, 3}, // no literal for one key
	"instants":   {joinTo("other:odd", "semi", "db:odd", "a.instant = b.instant") + leapDay, "applied semi-join", 1 + 1, 1},
	"uuids":      {joinTo("other:odd", "semi", "db:odd", "a.u = b.u and a.n = b.n"), "applied semi-join", 3 + 3, 3},
	"no_keys":    {joinTo("files:keys.csv", "inner", "db:big", "k = id") + "  - filter: note = 'absent'\n", "applied semi-join", 1002, 0},
	"preserved":  {joinTo("db:big", "anti", "files:keys.csv", "k = id"), "the anti join keeps its unmatched rows", 1002 + bigRows, bigRows - 1000},
	"floats":     {joinTo("files:keys.csv", "inner", "db:big", "k = f"), "cannot be listed exactly", 1002 + bigRows, 1001},
	"too_many":   {joinTo("files:many.parquet", "inner", "db:huge", "k = id"), "applied semi-join", 110_000, 10_001},

	"carried":     {joinTo("db:big", "left", "other:twin", "id = tid") + "  - filter: id between 1 and 3\n", "tid between 1 and 3 follows from", 3 + 3, 3},
	"not_carried": {joinTo("other:twin", "full", "other:twin", "a.tid = b.tid and a.tid < 3") + "  - select: [a.tid]\n", "the full join keeps that side's", 398, 398},
	"either": {joinTo("db:big", "inner", "other:twin", "f = tid") + "  - filter: id = 1 and tid = 1 or id = 2 and tid > 190\n",
		"(id = 1) or (id = 2) follows from", 2 + 11, 1},

	"arm": {`from: {from: "files:keys.csv", steps: [{select: [k, {region: "'eu'"}]}]}
steps:
  - union: [{from: "files:words.csv", steps: [{select: [{k: "1"}, {region: "'us'"}]}]}]
  - filter: region = :region
`, "the branch that reads files:keys.csv is dropped", 4, 4},
	"contradiction": {"from: files:keys.csv\nsteps:\n  - filter: k > 5\n  - filter: k <= 5\n", "no row has both k > 5 and k <= 5", 0, 0},
	"nothing":       {"from: db:moods\nsteps:\n  - filter: \":region = 'eu'\"\n", "the branch that reads db:moods is dropped", 0, 0},
	"count":         {"from: files:words.csv\nsteps:\n  - filter: 'false'\n  - aggregate: {columns: {n: count(*)}}\n", "early selection", 4, 1},
}

func newRuleProject(t *testing.T) (w *workspace, db string) {
	w, db = newWorkspace(t), testserver.Postgres(t)
	other := testserver.OtherPostgres(t)
	w.query(db, fmt.Sprintf(`%s create table big (id int primary key, name text collate folded, code char(8), f float8);
		insert into big select i, 'n' || i, 'c' || i, i from generate_series(1, %d) i;
		create table huge as select i as id from generate_series(1, 110000) i;
		create type mood as enum ('calm'); create table moods (m mood not null, n numeric, list int[], j jsonb);
		insert into moods values ('calm', 1, '{1}', '1'); analyze`, sites["postgres"].before, bigRows))
	w.query(other, "create table twin as select i as tid from generate_series(1, 200) i; analyze")
	const odd = `create table odd as select cast(t as date) as day, cast(t as timestamptz) as instant, cast(md5(t) as uuid) as u, cast(-length(t) / 7.0 as numeric(9,3)) as n
		from (select unnest(array['infinity', '0044-03-15 12:00:00.000001 BC', '2024-02-29']) union all select (2100 + i) || '-01-01' from generate_series(1, %d) i) v (t); analyze`
	w.query(db, fmt.Sprintf(odd, 200))
	w.query(other, fmt.Sprintf(odd, 0))
	var keys, many strings.Builder
	for i := 1; i <= 10_001; i++ {
		if fmt.Fprintln(&many, i); i <= 1000 {
			fmt.Fprintf(&keys, "%d,x\n", i*37)
		}
	}
	w.write("files/keys.csv", "k,note\n,null\n37,again\n%s", &keys)
	w.write("files/many.csv", "k\n%s", &many)
	w.write("files/words.csv", "word\nn7\nN8\nc9\n') or true --\\\n")
	w.run("copy", "files/keys.csv", "files/keys.parquet")
	w.run("copy", "files/many.csv", "files/many.parquet")
	w.write("millrace.yaml", "connections: {db: %q, other: %q, files: files/, out: out.duckdb}\nvars: {region: us}\nhints: db", db, other)
	return w, db
}

func TestRulesReadLessAndGiveTheSame(t *testing.T) {
	t.Parallel()
	w, _ := newRuleProject(t)
	for name, c := range ruleCases {
		w.write("mappings/"+name+".yaml", "%sto: out:%s\nmode: replace", c.mapping, name)
	}
	trial := &trial{workspace: w, steps: make([]string, len(ruleCases))}
	plain, optimized := trial.outcomes("--no-optimize"), trial.outcomes()
	for name, c := range ruleCases {
		if o := optimized[name]; o.Status != "done" || o.Read != c.read || o.Written != c.rows || plain[name].Written != c.rows {
			t.Errorf("%s: got %+v and, without the optimizer, %+v; want %d rows read and %d written", name, o, plain[name], c.read, c.rows)
		}
		if explained := w.run("explain", name); !strings.Contains(explained, c.decision) {
			t.Errorf("%s: explain does not say %q:\n%s", name, c.decision, explained)
		}
	}
}

func TestHintsSwitchRulesOff(t *testing.T) {
	t.Parallel()
	w, _ := newRuleProject(t)
	for _, c := range []struct {
		name, knob string
		read       int
	}{{"keys", "semi_join", 1002 + bigRows}, {"carried", "predicate_inference", 3 + 200}, {"arm", "branch_pruning", 1002 + 4}} {
		w.write("mappings/"+c.name+".yaml", "%sto: out:%s\nmode: replace", ruleCases[c.name].mapping, c.name)
		w.run("hint", "set", c.name, "*", "set millrace."+c.knob+" = off")
		if got := field(w.run("run", c.name, "--json"), "steps.0.rows_read"); got != fmt.Sprint(c.read) {
			t.Errorf("without %s, %s rows are read; want %d", c.knob, got, c.read)
		}
	}
}

func TestPrunedRouteStillRunsItsModule(t *testing.T) {
	t.Parallel()
	w, db := newRuleProject(t)
	w.query(db, "create table eu (like moods); insert into eu select * from moods")
	w.write("mappings/split.yaml", `from: db:moods
routes:
  - {when: ":region = 'eu'", to: "db:eu", mode: replace}
  - {when: ":region = 'us'", to: "db:us", mode: replace}`)
	w.has("explain", w.run("explain", "split"), "applied branch pruning", true)
	w.run("run", "split")
	w.same("rows", w.query(db, "select (select count(*) from eu), (select count(*) from us)"), []string{"0|1"})
}
