package e2e

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

// keyedPlaces makes an empty database of each kind that enforces, or declares, foreign keys.
var keyedPlaces = map[string]func(testing.TB) string{
	"postgres": testserver.OtherPostgres,
	"mysql":    testserver.MySQL,
	"sqlite":   func(t testing.TB) string { return t.TempDir() + "/db.sqlite" },
}

func (w *workspace) foreignKeys(kind, location string) string {
	return w.query(location, map[string]string{
		"postgres": "select count(*) from pg_constraint where contype = 'f' and convalidated",
		"mysql":    "select count(*) from information_schema.referential_constraints where constraint_schema = database()",
		"sqlite":   "select count(*) from sqlite_schema t, pragma_foreign_key_list(t.name) k where k.seq = 0",
	}[kind])[0]
}

func (w *workspace) chinook(kind string) string {
	if kind == "sqlite" {
		return testserver.Data(w.T, "chinook/Chinook_Sqlite.sqlite")
	}
	script, err := os.ReadFile(testserver.Data(w.T, map[string]string{"postgres": "chinook/Chinook_PostgreSql.sql", "mysql": "chinook/Chinook_MySql.sql"}[kind]))
	if err != nil {
		w.Fatal(err)
	}
	location := keyedPlaces[kind](w.T)
	w.query(location, regexp.MustCompile(`(?m)^(DROP DATABASE|CREATE DATABASE|USE |\\c).*$`).ReplaceAllString(strings.TrimPrefix(string(script), "\ufeff"), ""))
	return location
}

func TestChinookKeepsItsKeys(t *testing.T) {
	t.Parallel()
	for from := range keyedPlaces {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t)
			source := w.chinook(from)
			for to, place := range keyedPlaces {
				target := place(t)
				for _, mode := range []string{"create", "replace"} {
					result := w.run("copy", source, target, "--mode", mode, "--json")
					w.same(mode+" into "+to, []string{field(result, "rows_written"), field(result, "left_behind"), w.foreignKeys(to, target)}, []string{"15607", "[]", "11"})
				}
			}
			w.run("copy", source, "chinook.duckdb")
			if indexes := w.query("chinook.duckdb", "select count(*) >= 10 from duckdb_indexes()"); indexes[0] != "true" {
				t.Error("DuckDB lacks the indexes")
			}
		})
	}
}

// Children come first by name, a refers to itself, and b and c refer to each other.
const tied = `create table c (id int primary key, b int);
	create table b (id int primary key, c int, foreign key (c) references c (id) on delete cascade);
	create table a (id int primary key, b int, up int, foreign key (b) references b (id) on delete cascade, foreign key (up) references a (id))`

func TestReplaceTiedTables(t *testing.T) {
	t.Parallel()
	for kind, place := range keyedPlaces {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			w, target := newWorkspace(t), place(t)
			if kind == "sqlite" {
				w.query(target, strings.Replace(tied, "b int)", "b int references b (id))", 1))
			} else {
				w.query(target, tied+"; alter table c add foreign key (b) references b (id)")
			}
			const all = "select 'a', id from a union all select 'b', id from b union all select 'c', id from c order by 1, 2"
			w.query("s.sqlite", `create table a (id int, b int, up int); create table b (id int, c int); create table c (id int, b int);
				insert into a values (1, 1, 2), (2, 1, null), (3, 2, 1); insert into b values (1, 1), (2, 2); insert into c values (1, 1), (2, 1)`)
			w.run("copy", "s.sqlite", target)
			w.same("created", w.query(target, all), w.query("s.sqlite", all))

			w.query("s.sqlite", "delete from a where id = 3; delete from b where id = 2; delete from c where id = 2; insert into c values (5, 1)")
			w.run("copy", "s.sqlite", target, "--mode", "replace")
			old := w.query("s.sqlite", all)
			w.same("replaced", w.query(target, all), old)

			refused := func(why string) {
				t.Helper()
				if _, stderr, code := w.try("copy", "s.sqlite", target, "--mode", "replace"); code != 1 {
					t.Fatalf("%s: exit code %d\n%s", why, code, stderr)
				}
				w.same(why, w.query(target, all), old)
			}
			w.query("s.sqlite", "insert into c values (6, 1); insert into a values (4, 99, null)")
			refused("an orphan")

			w.query(target, "create table outsider (c int, foreign key (c) references c (id) on delete cascade); insert into outsider values (5)")
			w.query("s.sqlite", "delete from a where id = 4; delete from c where id = 5")
			refused("a row that an outsider refers to is gone")

			w.query("s.sqlite", "insert into c values (5, 1)")
			w.run("copy", "s.sqlite", target, "--mode", "replace")
			w.same("beside an outsider", w.query(target, all), w.query("s.sqlite", all))
			w.same("outsider", w.query(target, "select c from outsider"), []string{"5"})
			w.same("keys", []string{w.foreignKeys(kind, target)}, []string{"5"})
		})
	}
}

func TestReplaceTiedTablesOfAnotherOwner(t *testing.T) {
	t.Parallel()
	w, target := newWorkspace(t), testserver.Postgres(t)
	w.query(target, tied+"; grant select, insert, delete on a, b, c to pg_monitor; insert into c values (9, 9); insert into b values (9, 9)")
	w.query("s.sqlite", `create table a (id int, b int, up int); create table b (id int, c int); create table c (id int, b int);
		insert into a values (1, 1, 2), (2, 1, null); insert into b values (1, 1); insert into c values (1, 1)`)
	limited := target + "?options=-c%20role%3Dpg_monitor"
	w.run("copy", "s.sqlite", limited, "--mode", "replace")
	w.same("rows", w.query(target, "select (select count(*) from a), b.id, c.id from b, c"), []string{"2|1|1"})

	w.query(target, "alter table c add foreign key (b) references b (id)")
	if _, stderr, code := w.try("copy", "s.sqlite", limited, "--mode", "replace"); code != 2 || !strings.Contains(stderr, "form a cycle") {
		t.Fatalf("exit code %d\n%s", code, stderr)
	}
}

// The copy is killed while one table is committed, and the other waits at the gate.
func TestKilledCopyIsFinished(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"postgres", "mysql"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			g, target := newGate(t), keyedPlaces[kind](t)
			g.query(g.source, `create table parent (id serial primary key);
				insert into parent values (default), (default); select setval('parent_id_seq', 40);
				create table child (id int primary key, parent int references parent); create index on child (parent); insert into child values (1, 2)`)
			args := []string{"copy", g.source, target, "--table", "parent", "--table", "child", "--table", "gated", "--mode", "replace"}
			command := g.start(args...)
			g.until("the tables are there", func() bool {
				_, err := query(target, "select 1 from parent, child")
				return err == nil
			})
			_ = command.Process.Kill()
			_ = command.Wait()
			g.open()
			g.same("keys before", []string{g.foreignKeys(kind, target)}, []string{"0"})

			g.same("left behind", []string{field(g.run(append(args, "--json")...), "left_behind")}, []string{"[]"})
			g.query(target, "insert into parent values (default)")
			g.same("after", append(g.query(target, "select max(id) from parent"), g.foreignKeys(kind, target)), []string{"41", "1"})

			// A key that the user has dropped from a finished table stays away.
			g.query(target, "alter table child drop constraint child_parent_fkey")
			g.run("copy", g.source, target, "--table", "parent", "--table", "child", "--mode", "replace")
			g.same("keys", []string{g.foreignKeys(kind, target)}, []string{"0"})
		})
	}
}
