package duck

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"millrace/internal/diag"
	"millrace/internal/table"
)

func newEngine(t testing.TB) *Engine {
	e := New()
	t.Cleanup(func() { e.Close() })
	return e
}

func value(t testing.TB, e *Engine, sql string) string {
	t.Helper()
	rows, err := e.Strings(t.Context(), sql)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	if rows[0][0] == nil {
		return "NULL"
	}
	return *rows[0][0]
}

func TestSettingsIgnoreTheEnvironment(t *testing.T) {
	t.Setenv("TZ", "Asia/Tokyo")
	t.Setenv("LC_ALL", "th_TH.UTF-8")
	e := newEngine(t)
	for sql, want := range map[string]string{
		"select '2024-01-01 00:00:00+00'::timestamptz":            "2024-01-01 00:00:00+00",
		"select year('2024-01-01 00:00:00+00'::timestamptz)":      "2024",
		"select current_setting('autoload_known_extensions')":     "false",
		"select current_setting('autoinstall_known_extensions');": "false",
		"select null::date; -- ; it's over":                       "NULL",
		"select [';', $a$;$a$, e'\\';'] /* ; */;":                 `[;, ;, '\';']`,
	} {
		if got := value(t, e, sql); got != want {
			t.Errorf("%s gave %s, want %s", sql, got, want)
		}
	}
	if rows, err := e.Strings(t.Context(), "select 1/0"); err == nil {
		t.Errorf("1/0 gave %s", *rows[0][0])
	}
}

func TestErrorsHaveByteOffsets(t *testing.T) {
	e := newEngine(t)
	ctx := t.Context()
	describe := func(sql string) error { _, err := e.Describe(ctx, sql); return err }
	syntax := func(sql string) error { _, err := e.Syntax(ctx, sql); return err }
	run := func(sql string) error { _, err := e.Strings(ctx, sql); return err }
	for _, c := range []struct {
		call          func(string) error
		sql, kind, at string
	}{
		{describe, "select 'é', amuont from (select 1 amount)", "Binder", "amuont"},
		{describe, "select 'é',\n a b zz", "Parser", "zz"},
		{syntax, "select 'é', a b zz", "Parser", "zz"},
		{run, "select 'é', cast('a' as int)", "Conversion", "cast"},
		{describe, "select 1\x00, 2", "Parser", "\x00"},
	} {
		got, ok := errors.AsType[*Error](c.call(c.sql))
		if !ok || got.Kind != c.kind || got.Offset != strings.Index(c.sql, c.at) || strings.Contains(got.Message, "LINE") {
			t.Errorf("%q gave %#v", c.sql, got)
		}
	}
	if tree, err := e.Syntax(ctx, "select a + 1"); err != nil || !strings.Contains(string(tree), "COLUMN_REF") {
		t.Errorf("got %s, %v", tree, err)
	}
}

func TestTypes(t *testing.T) {
	e := newEngine(t)
	native := func(k table.Kind, name string) table.Type { return table.Type{Kind: k, Native: name, Dialect: Dialect} }
	for expression, want := range map[string]table.Type{
		"null":                     table.Of(table.Int32),
		"sum(1)":                   table.DecimalOf(38, 0),
		"1.50":                     table.DecimalOf(3, 2),
		"'{}'::json":               table.Of(table.JSON),
		"now()":                    table.Of(table.TimestampTZ),
		"null::timestamp_ms":       {Kind: table.Timestamp, Coarse: 3, Native: "TIMESTAMP_MS", Dialect: Dialect},
		"null::enum('a', 'it''s')": native(table.Other, "ENUM('a', 'it''s')"),
		"null::timetz":             native(table.Other, "TIMETZ"),
		"(1, 'a')":                 native(table.Nested, "TUPLE(INTEGER, VARCHAR)"),
		"{'a b': [1.5], 'j': map {1: '1'::json}}": native(table.Nested, `STRUCT("a b" DECIMAL(2,1)[], "j" MAP(INTEGER, JSON))`),
	} {
		columns, err := e.Describe(t.Context(), "select "+expression)
		if err != nil || columns[0].Type != want {
			t.Errorf("%s is %#v, %v", expression, columns, err)
		}
		if want.Native != "" {
			value(t, e, "select null::"+want.Native)
		}
	}
}

func TestCancellingInterrupts(t *testing.T) {
	e := newEngine(t)
	value(t, e, "select 1")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := e.Strings(ctx, "select sum(hash(range)) from range(1000000000000)"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	if got := value(t, e, "select 2"); got != "2" {
		t.Errorf("afterwards got %s", got)
	}
}

func TestSpillDirectoriesAreSweptUnlessInUse(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	if err := os.MkdirAll(filepath.Join(dir, spillPrefix+"dead", "block"), 0o700); err != nil {
		t.Fatal(err)
	}
	first, second := newEngine(t), newEngine(t)
	value(t, first, "select 1")
	value(t, second, "select 1")
	if left, _ := os.ReadDir(dir); len(left) != 2 || strings.HasSuffix(left[1].Name(), "dead") {
		t.Errorf("two engines have %v", left)
	}
	first.Close()
	second.Close()
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left %v", left)
	}
}

func TestMemoryLimit(t *testing.T) {
	const ask = "select current_setting('memory_limit')"
	t.Setenv(limitVariable, "1.5 GiB")
	e := newEngine(t)
	if got := value(t, e, ask); got != "1.5 GiB" {
		t.Errorf("the limit is %s", got)
	}
	t.Setenv(limitVariable, "lots")
	if _, err := newEngine(t).Strings(t.Context(), ask); !diag.IsUsage(err) {
		t.Errorf("got %v", err)
	}
}

func TestEvictingFreesMemoryAndKeepsTheLimit(t *testing.T) {
	t.Setenv(limitVariable, "1GiB")
	e := newEngine(t)
	value(t, e, "select 1")
	evict(t.Context(), e.admin)
	value(t, e, "create table t as from range(4000000)")
	evict(t.Context(), e.admin)
	if got := value(t, e, "select current_setting('memory_limit') || ' ' || (sum(memory_usage_bytes) < 4e6) from duckdb_memory()"); got != "1.0 GiB true" {
		t.Errorf("the limit, and whether memory was freed: %s", got)
	}
	if got := value(t, e, "select sum(range) from t"); got != "7999998000000" {
		t.Errorf("the sum is %s", got)
	}
}

func TestLeanNeverRunsOutBeforeTheLimit(t *testing.T) {
	t.Setenv(limitVariable, "2GiB")
	e := newEngine(t)
	e.Lean()
	value(t, e, "create table t as select repeat('x', 100000 + range) as v from range(1500)")
	if got := value(t, e, "select max(length(v)) from t"); got != "101499" {
		t.Errorf("the longest value has %s characters", got)
	}
}

func BenchmarkDescribe(b *testing.B) {
	e := newEngine(b)
	for b.Loop() {
		if _, err := e.Describe(b.Context(), "select a * 2 + length(b) from (select null::int a, null::text b)"); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSyntax(b *testing.B) {
	e := newEngine(b)
	for b.Loop() {
		if _, err := e.Syntax(b.Context(), "select a * 2 + length(b)"); err != nil {
			b.Fatal(err)
		}
	}
}
