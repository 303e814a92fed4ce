package e2e

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

func (w *workspace) has(what, text, part string, want bool) {
	w.Helper()
	if strings.Contains(text, part) != want {
		w.Fatalf("%s has %q: %t, want %t\n%s", what, part, !want, want, text)
	}
}

// warnings runs Millrace, which must succeed, and gives its messages.
func (w *workspace) warnings(args ...string) string {
	w.Helper()
	_, stderr, code := w.try(args...)
	if code != 0 {
		w.Fatalf("exit code %d\n%s", code, stderr)
	}
	return stderr
}

func TestHintsOnMySQL(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.MySQL(t)
	version := w.query(db, "select version()")[0]
	comments := !strings.Contains(version, "MariaDB") || version >= "12"
	w.query(db, `create table items (id int primary key, kind int, key by_kind (kind));
		insert into items with recursive n (i) as (select 1 union all select i + 1 from n where i < 900) select i, 1000 - i from n;
		analyze table items; create table seen (task text, id int, buffer bigint); create table copied (id int, kind int)`)
	w.write("millrace.yaml", "connections: {db: '%s', lite: 'sqlite:lite.sqlite'}\nhints: db", db)
	// Which row comes first shows whether the server used the index.
	w.write("procedures/probe.yaml", `connection: db
tasks:
  - {name: Clear, sql: delete from seen}
  - {name: First, sql: "insert into seen select 'first', id, @@join_buffer_size from items where kind between 101 and 103 limit 1"}
  - {name: Second, sql: "insert into seen select 'second', id, @@join_buffer_size from items where kind between 101 and 103 limit 1"}`)
	w.write("mappings/out.yaml", "from: db:items\nto: lite:items\nmode: replace")
	w.write("mappings/back.yaml", "from: lite:items\nto: db:copied\nmode: replace")
	const seen = "select id, buffer from seen order by task"
	w.run("run", "probe")
	own := w.query(db, "select max(buffer) from seen")[0]

	w.run("hint", "set", "probe", "First", "/*+ NO_INDEX(items by_kind) */")
	w.query(db, "insert into millrace_hints (job, task, hint) values ('probe', 'First', 'set join_buffer_size = 1M')")
	w.has("the output", w.warnings("run", "probe"), "ignores hint comments", !comments)
	w.same("seen", w.query(db, seen), []string{map[bool]string{true: "897", false: "899"}[comments] + "|1048576", "899|" + own})
	w.has("the log", w.run("runs", "show", "last"), "insert /*+ NO_INDEX(items by_kind) */ into seen", comments)
	w.has("the trial", w.run("hint", "try", "probe", "First", "/*+ NO_INDEX(items by_kind) */"), "The plan changes", comments)

	w.query(db, `delete from millrace_hints; insert into millrace_hints (job, task, hint) values
		('probe', 'First', 'set join_buffer_size = 1'), ('probe', 'First', 'set optimizer_switch = ''nothing=off'''),
		('probe', 'First', 'set max_sort_length = 8'), ('probe', 'First', '/*+ SET_VAR(group_concat_max_len = 4) */'),
		('probe', 'Second', '/*+ NO_INDEX(missing) SET_VAR(sort_buffer_size = 1) SET_VAR(optimizer_switch = ''nothing=off'') */')`)
	output := w.warnings("run", "probe")
	if n := strings.Count(output, `task "First": the hint`); n != 4 {
		t.Fatalf("%d warnings, want 4\n%s", n, output)
	}
	w.has("the output", output, "had no effect: Unresolved name", comments)
	w.same("seen", w.query(db, seen), []string{"899|" + own, "899|" + own})

	w.run("hint", "set", "out", "read db", "/*+ NO_INDEX(missing) */")
	w.run("hint", "set", "out", "read db", "set read_buffer_size = 1M", "--add")
	w.run("hint", "set", "back", "load", "set bulk_insert_buffer_size = 1M")
	w.run("hint", "set", "back", "load", "set millrace.batch_size = 100", "--add")
	w.has("the output", w.warnings("run", "out"), "Unresolved name", comments)
	w.has("the output", w.warnings("run", "back"), "warning", false)
	w.has("the log", w.run("runs", "show", "last"), "set session bulk_insert_buffer_size = 1048576;", true)
	w.same("rows", w.query(db, "select * from copied order by id"), w.query(db, "select * from items order by id"))
}

func TestHintsReachEveryRange(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	// The policy hides every row from a query that lacks the setting.
	w.query(db, `create table wide (id int, filler text) with (fillfactor = 10); insert into wide select i, repeat('x', 500) from generate_series(1, 2000) i;
		alter table wide enable row level security; create policy tuned on wide using (current_setting('work_mem') = '13MB'); grant select on wide to public`)
	w.write("millrace.yaml", "connections: {db: '%s', lite: 'sqlite:lite.sqlite'}", asPlainUser(w, db))
	w.write("mappings/out.yaml", "from: db:wide\nto: lite:wide\nmode: replace")
	w.run("hint", "set", "out", "*", "set work_mem = 13MB")
	w.run("hint", "set", "out", "read db", "set millrace.parallel = 3")
	w.run("run", "out")
	w.has("the log", w.run("runs", "show", "last"), "read in 3 parts", true)
	w.same("rows", w.query("lite.sqlite", "select count(distinct id) from wide"), []string{"2000"})
}

// asPlainUser gives the URL of a database for a new user, who may not make tables.
func asPlainUser(w *workspace, db string) string {
	u, err := url.Parse(db)
	if err != nil {
		w.Fatal(err)
	}
	name := u.Path[1:] + "_user"
	w.query(db, fmt.Sprintf("create role %s login password 'plain-word'", name))
	w.Cleanup(func() { w.query(db, "drop role "+name) })
	u.User = url.UserPassword(name, "plain-word")
	return u.String()
}

func TestHintsAreNoReasonToFail(t *testing.T) {
	t.Parallel()
	w, db := newWorkspace(t), testserver.Postgres(t)
	w.query(db, "create table seen (work_mem text); grant all on seen to public")
	w.write("millrace.yaml", "connections: {db: '%s'}\nhints: db", asPlainUser(w, db))
	w.write("procedures/probe.yaml", "connection: db\ntasks: [{name: Look, sql: \"insert into seen values (current_setting('work_mem'))\"}]")
	w.has("the output", w.warnings("run", "probe"), "cannot create millrace_hints", true)
	w.has("the output", w.warnings("hint", "list"), "cannot create millrace_hints", true)

	// A table that another user made is enough.
	w.query(db, `create table millrace_hints (job text, task text, hint text, module text, task_order int, slot text, hint_order int,
		environment text, expires_at timestamptz); insert into millrace_hints values ('*', '*', 'set work_mem = 13MB')`)
	w.has("the output", w.warnings("run", "probe"), "permission denied", true)
	w.query(db, "grant select on millrace_hints to public")
	w.has("the output", w.warnings("run", "probe"), "warning", false)
	w.same("runs", w.query(db, "select count(*), count(*) filter (where work_mem = '13MB') from seen"), []string{"3|1"})
}
