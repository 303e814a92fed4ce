package project

import (
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"millrace/internal/diag"
	"millrace/internal/table"
)

func name(text string) diag.Text { return diag.Text{Value: text} }

func TestEntryPoints(t *testing.T) {
	empty := t.TempDir()
	_, err := Load(empty, Options{})
	equal(t, []bool{Exists(empty), errors.Is(err, ErrNoProject), diag.IsUsage(err)}, []bool{false, true, true})
	equal(t, must(must(LoadConfigOrEmpty(empty, Options{})).Repository()), Location{Kind: SQLite, Path: filepath.Join(empty, ".millrace/repository.sqlite")})
	for _, text := range []string{"", "# nothing\n", "---\n", "connections:\nvars:\nenvironments:\n  prod:\n"} {
		equal(t, len(must(Load(write(t, files{ConfigFile: text}), Options{})).ConnectionNames()), 0)
	}
	equal(t, must(LoadConfig(write(t, files{"mappings/m.yaml": "["}), Options{})).ConnectionNames(), []string{"dw", "shop"})
	must(LoadConfig(write(t, files{ConfigFile: "environments: {dev, prod}"}), Options{Env: "prod"}))
	_, err = Load(write(t, files{ConfigFile: "[", "mappings/m.yaml": copyOrders}), Options{})
	equal(t, len(diag.Split(err)), 1)
}

func TestEnvironments(t *testing.T) {
	const dir = "testdata/valid"
	root := must(filepath.Abs(dir))
	dev, prod := must(LoadConfig(dir, Options{})), must(Load(dir, Options{Env: "prod", Vars: map[string]string{"extra": "${X}"}}))
	equal(t, must(prod.Connection(name("shop"))).Location, Location{Kind: SQLite, Path: filepath.Join(root, "shop.db")})
	dw := must(prod.Connection(name("dw")))
	equal(t, []string{dw.URL, dw.Schema, dw.WorkSchema}, []string{"postgres://etl@localhost/dw", "core", "scratch"})
	equal(t, must(prod.Repository()), dw.Location)
	incoming := must(dev.Connection(name("incoming")))
	equal(t, []any{incoming.Format, incoming.FileOptions}, []any{"csv", map[string]string{"columns": "a, b text"}})
	_, err := prod.Connection(name("incoming"))
	refused(t, err, `environment "prod" does not list connection "incoming"`)
	_, err = dev.Connection(name("archive"))
	refused(t, err, "only inside an environment")
	_, err = prod.Connection(name("archive"))
	refused(t, err, "millrace.yaml:17:14: environment variable MILLRACE_TEST_UNSET is not set")
	_, err = LoadConfig(dir, Options{Env: "prd"})
	refused(t, err, `did you mean "prod"`)

	equal(t, prod.VarNames(), []string{"extra", "region", "zip"})
	equal(t, []string{must(dev.Var(name("region"))).Value, must(prod.Var(name("region"))).Value, must(prod.Var(name("zip"))).Value, must(prod.Var(name("extra"))).Value},
		[]string{"US", "NO", "007", "${X}"})
}

func TestSecretVariables(t *testing.T) {
	t.Setenv("SALT", "salt-from-env")
	dir := write(t, files{ConfigFile: `
vars:
  a: {secret: "${SALT}"}
  b: {secret: "${MILLRACE_TEST_UNSET}"}
  c: {secret: salt-literal}
  d: ${MILLRACE_TEST_UNSET}
environments: {prod: {vars: {c: salt-of-prod}}}
`})
	c := must(LoadConfig(dir, Options{Env: "prod", Vars: map[string]string{"b": "salt-from-flag"}}))
	equal(t, diag.Redact("salt-from-env salt-from-flag salt-literal salt-of-prod"), "*** *** *** ***")
	equal(t, []Var{must(c.Var(name("a"))), must(c.Var(name("b"))), must(c.Var(name("c")))},
		[]Var{{"a", "salt-from-env", true}, {"b", "salt-from-flag", true}, {"c", "salt-of-prod", true}})
	_, err := c.Var(name("d"))
	refused(t, err, "MILLRACE_TEST_UNSET is not set")
}

func TestExpansionInURLs(t *testing.T) {
	const password = "$k7@x/#%z ?&=+:é${HOST}"
	for variable, value := range map[string]string{
		"PW": password, "ODD": "a b/c@d?", "HOST": "localhost:5433", "V6": "[::1]", "EMPTY": "", "BOTH": "me:pass@word1",
		"WHOLE": "postgres://u:enc%40oded@localhost/d", "REST": "u:rest%40pw@localhost/d", "OPTS": "sslmode=disable&application_name=x",
	} {
		t.Setenv(variable, value)
	}
	for written, want := range map[string][]any{
		"postgres://${ODD}:${PW}@${HOST}/${ODD}":         {"a b/c@d?", password, "localhost", uint16(5433), "a b/c@d?"},
		"postgres://u@${V6}:1/d?password=${PW}":          {"u", password, "::1", uint16(1), "d"},
		"postgres://${BOTH}@localhost:${EMPTY:-7}/d":     {"me", "pass@word1", "localhost", uint16(7), "d"},
		"postgres://u:$${no}$pe@localhost:1/d?${OPTS}":   {"u", "${no}$pe", "localhost", uint16(1), "d"},
		"${WHOLE}?port=2":                                {"u", "enc@oded", "localhost", uint16(2), "d"},
		"postgresql://u:${NONE:-de/fault}@localhost:3/d": {"u", "de/fault", "localhost", uint16(3), "d"},
	} {
		c := must(LoadConfig(write(t, files{ConfigFile: "connections:\n  db: " + written}), Options{}))
		if secret := want[1].(string); diag.Redact(secret+" "+url.QueryEscape(secret)) != "*** ***" {
			t.Errorf("%s: the password is not hidden", written)
		}
		got, err := pgconn.ParseConfig(must(c.Connection(name("db"))).URL)
		if err != nil {
			t.Errorf("%s: %v", written, err)
			continue
		}
		equal(t, []any{got.User, got.Password, got.Host, got.Port, got.Database}, want)
	}
	dir := write(t, files{ConfigFile: "connections:\n  rest: postgres://${REST}?a=b\n  path: ./${ODD}.csv"})
	c := must(LoadConfig(dir, Options{}))
	equal(t, []string{must(c.Connection(name("rest"))).URL, must(c.Connection(name("path"))).Path}, []string{"postgres://u:rest%40pw@localhost/d?a=b", dir + "/a b/c@d?.csv"})
}

func TestDotenv(t *testing.T) {
	t.Setenv("WINS", "environment")
	c := must(LoadConfig(write(t, files{
		ConfigFile: "vars:\n  v: ${WINS}",
		".env":     "\uFEFF# a=b\r\nWINS=file\r\nexport A = $k7@x/#%z # note\n\nB='a\\n # \"b\"'\nC=\"one\\\"\ntwo\\n\\d\" # note\nD=\nE=a=${A}",
	}), Options{}))
	equal(t, c.dotenv, map[string]string{"WINS": "file", "A": "$k7@x/#%z", "B": `a\n # "b"`, "C": "one\"\ntwo\n\\d", "D": "", "E": "a=${A}"})
	equal(t, must(c.Var(name("v"))).Value, "environment")
	_, err := LoadConfig(write(t, files{".env": "A='x\ny'\nhunter2\nB=\"hunter2"}), Options{})
	equal(t, diag.Format(err, nil), ".env: line 3 is not NAME=VALUE\n.env: line 4: the quotes do not enclose the whole value")
}

func TestParseLocation(t *testing.T) {
	for text, want := range map[string]Location{
		"-":                              {Kind: Stdio},
		"POSTGRESQL://h:1,g:2/d":         {Kind: Postgres, URL: "postgresql://h:1,g:2/d"},
		"postgres://h:5432/d?user=a@b.c": {Kind: Postgres, URL: "postgres://h:5432/d?user=a@b.c"},
		"mysql://h/d":                    {Kind: MySQL, URL: "mysql://h/d"},
		"s3://bucket/a b":                {Kind: S3, URL: "s3://bucket/a b"},
		"sqlite:a?b.db":                  {Kind: SQLite, Path: "/base/a?b.db"},
		"sqlite:///x/a.db":               {Kind: SQLite, Path: "/x/a.db"},
		"../a.SQLITE":                    {Kind: SQLite, Path: "/a.SQLITE"},
		"a.duckdb":                       {Kind: DuckDB, Path: "/base/a.duckdb"},
		"out/":                           {Kind: File, Path: "/base/out/"},
		"host=a/*.csv":                   {Kind: File, Path: "/base/host=a/*.csv"},
		"at 12:30.csv":                   {Kind: File, Path: "/base/at 12:30.csv"},
	} {
		equal(t, must(ParseLocation(text, "/base")), want)
	}
	for text, want := range map[string]string{
		"":                               "no path",
		"sqlite:":                        "no path",
		"duckdb::memory:":                "in memory",
		"sqlit:a.db":                     `did you mean "sqlite"`,
		"postgre://u:hunter2@h/d":        `did you mean "postgres"`,
		"jdbc:oracle://h":                "choose from: postgres",
		"postgres:/u:hunter2@h/d":        "begins with postgres://",
		"postgres://u:hunter2/a@h/d":     "percent-encoded",
		"postgres://u:hunter2?a@h/d":     "percent-encoded",
		"postgres://u:$k7@hunter2/#@h":   "percent-encoded",
		"postgres://u:$k7@hunter2#a@h":   "percent-encoded",
		"postgres://u:hunter2%z@h/d":     "percent-encoded",
		"host=h user=u password=hunter2": "not by keywords",
	} {
		_, err := ParseLocation(text, "/base")
		if refused(t, err, want); strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("the password shows in %v", err)
		}
	}
}

func TestParseTableName(t *testing.T) {
	for text, want := range map[string]table.Name{
		"Order Lines": {Name: "Order Lines"}, "s.t": {Schema: "s", Name: "t"}, `"a.b"`: {Name: "a.b"}, `"s""1"."""t"`: {Schema: `s"1`, Name: `"t`},
	} {
		equal(t, must(ParseTableName(text)), want)
	}
	for _, text := range []string{"", "a.", ".a", "a.b.c", `"a`, `"a"b`, `a"b`, `""`} {
		_, err := ParseTableName(text)
		refused(t, err, "is not a table name")
	}
}
