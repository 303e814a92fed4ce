package hint

import (
	"context"
	"errors"
	"math/rand"
	"slices"
	"strings"
	"testing"

	"millrace/internal/dialect"
	"millrace/internal/template"
)

var (
	postgres = dialect.Postgres.Tuning("18")
	mysql    = dialect.MySQL.Tuning("9.6.0")
)

func setOf(t *testing.T, tuning *dialect.Tuning, texts ...string) *Set {
	t.Helper()
	var hints []Hint
	for _, text := range texts {
		h, err := Parse(text)
		if err = errors.Join(err, h.Fits(tuning)); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		hints = append(hints, h)
	}
	return NewSet(tuning, hints)
}

func TestRefusedEverywhere(t *testing.T) {
	for _, text := range []string{
		"", "SeqScan(a)", "/* SeqScan(a) */", "/*+ */", "/*+/", "/*+ a */ b /*+ c */", "/*+ a /* b */", "/*+ a /*/", "/*+ a; */", "/*+ a\x00 */",
		"/*+ a( */", "/*+ a) */", "/*+ a('b) */", `/*+ a('\') */`, "/*!50000 a */", "/*+ " + strings.Repeat("a ", mostBytes) + "*/",
		"/*+ Set(role a) */", "/*+ sEt\n( \"role\" a) */", "/*+ Set(work_mem 1MB)Set(timezone UTC) */", "/*+ Leading(') Set(role a) Leading(') */",
		"/*+ SET_VAR(`sql_mode` = '') */", "/*+ SET_VAR(foreign_key_checks=0) */", "/*+ SET_VAR(sql_select_limit=1) */", "/*+ max_execution_time(1) */",
		"set role = a", "set role a", "set global join_buffer_size = 1", "set join_buffer_size = 1, sql_mode = ''", "set work_mem = 1; select 1",
		"set work_mem = (select 1)", "set work_mem = 'a''b'", `set work_mem = 'a\'`, "set max_sort_length = 8", "set group_concat_max_len = 8",
		"set preserve_insertion_order = false", "set synchronous_commit = off", "set session_replication_role = replica", "set foreign_keys = off",
		"set millrace.parallel = 0", "set millrace.parallel = 65", "set millrace.speed = 1", "set millrace.early_selection = 2",
	} {
		if h, err := Parse(text); err == nil && h.FitsAny() == nil {
			t.Errorf("%.60q is taken", text)
		}
	}
}

func TestSent(t *testing.T) {
	for _, c := range []struct {
		tuning          *dialect.Tuning
		hint, sql, want string
	}{
		{postgres, "SET LOCAL Work_Mem TO '1 GB';", "select 1", "set local work_mem = '1 GB';\nselect 1"},
		{mysql, "set sort_buffer_size=16M", "select 1", "set session sort_buffer_size = 16777216;\nselect 1"},
		{mysql, "set optimizer_switch = 'mrr=off,semijoin=on'", "do 1", "set session optimizer_switch = 'mrr=off,semijoin=on';\ndo 1"},
		{postgres, "/*+Rows(a b *10)*/", "-- why\nselect 1", "/*+ Rows(a b *10) */ -- why\nselect 1"},
		{postgres, "/*+ h */", "COPY (select /*+ own */ 1) TO STDOUT", "/*+ h own */ COPY (select 1) TO STDOUT"},
		{postgres, "/*+ h */", "select '/*+ text */'", "/*+ h */ select '/*+ text */'"},
		{mysql, "/*+ h */", "# select\n-- select\n/* select */ UPDATE t set a = ';select'", "# select\n-- select\n/* select */ UPDATE /*+ h */ t set a = ';select'"},
		{mysql, "/*+ h */", "select /*+ own */ 1; delete from t", "select /*+ h own */ 1; delete /*+ h */ from t"},
		{mysql, "/*+ h */", "with `select` as (select 1) select 2", "with `select` as (select 1) select /*+ h */ 2"},
		{mysql, "/*+ h */", "(select 1) union (select 2)", "(select /*+ h */ 1) union (select 2)"},
		{mysql, "/*+ h */", "create table t as select 1", "create table t as select /*+ h */ 1"},
		{mysql, "/*+ h */", "alter table t add foreign key (a) references u (a) on delete cascade", ""},
		{mysql, "/*+ h */", "create view v as select 1", ""},
		{mysql, "/*+ h */", "create procedure p() begin select 1; select 2; end", ""},
	} {
		if c.want == "" {
			c.want = c.sql
		}
		s := setOf(t, c.tuning, c.hint)
		if got := s.Sent(c.sql); got != c.want || (len(s.Used()) == 1) != (got != c.sql) {
			t.Errorf("got %q using %v, want %q", got, s.Used(), c.want)
		}
	}
}

func TestNoCommentChangesTheCode(t *testing.T) {
	pieces := []string{"a", "a", "(", ")", " ", "\n", "*", "/", "'", `"`, "`", "--", "#", "$$", ";", `\`, "+", "*/", "/*"}
	random, taken := rand.New(rand.NewSource(1)), 0
	for range 20000 {
		text := "/*+"
		for range 1 + random.Intn(5) {
			text += pieces[random.Intn(len(pieces))]
		}
		h, err := Parse(text + "*/")
		if err != nil {
			continue
		}
		taken++
		for _, tuning := range []*dialect.Tuning{postgres, mysql} {
			sent := NewSet(tuning, []Hint{h}).Place("select x from t")
			if !slices.Equal(strings.Fields(template.Code(sent, tuning.Rules)), []string{"select", "x", "from", "t"}) {
				t.Fatalf("%q gives %q", h.Text, sent)
			}
		}
	}
	if taken < 1000 {
		t.Fatalf("only %d comments were taken", taken)
	}
}

func TestApplyUndoesInReverse(t *testing.T) {
	s, failure := setOf(t, postgres, "set jit = a", "set geqo = bad", "set work_mem = b"), errors.New("failed")
	var events []string
	err := s.Apply(context.Background(), func(h Hint) (func() error, error) {
		if h.Value == "bad" {
			return nil, errors.New("refused")
		}
		events = append(events, h.Value)
		return func() error { events = append(events, "undo "+h.Value); return nil }, nil
	}, func() error { events = append(events, "work"); return failure })
	if got := strings.Join(events, ", "); !errors.Is(err, failure) || got != "a, b, work, undo b, undo a" || len(s.Used()) != 2 {
		t.Fatalf("%s: %v, using %v", got, err, s.Used())
	}
}

func TestFillLeavesLiterals(t *testing.T) {
	sql := "select " + Mark("") + " '" + Mark("") + "'"
	if got, want := setOf(t, postgres, "/*+ h('x') */").Fill(sql, postgres.Rules), "select/*+ h('x') */ '"+Mark("")+"'"; got != want {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestPlannable(t *testing.T) {
	got := Plannable("analyze t; -- ;\n(select ';'); do $$ begin delete from t; end $$; delete from t;", dialect.Postgres)
	if want := []string{"-- ;\n(select ';')", "delete from t"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
