package e2e

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"millrace/internal/testserver"
)

func TestSecretsStayOutOfEverything(t *testing.T) {
	t.Parallel()
	const password, salt = `$k7@x/#%z`, `s4l'ty-Value`
	for _, repository := range []string{"sqlite:log/repository.sqlite", testserver.OtherPostgres(t)} {
		w := newWorkspace(t)
		server, err := url.Parse(testserver.Postgres(t))
		if err != nil {
			t.Fatal(err)
		}
		w.query(server.String(), "create table t (id int, v text); insert into t values (1, 'a')")
		login := fmt.Sprintf("postgres://%s:${PW}@%s", server.User.Username(), server.Host)
		w.write("millrace.yaml", `connections: {db: "%s%s", wrong: "%[1]s/no_such_database"}
vars: {salt: {secret: "${SALT}"}}
repository: %[3]q
`, login, server.Path, repository)
		w.write("mappings/m.yaml", "from: db:t\nsteps:\n  - derive:\n      v: md5(v || upper(:salt))\n  - filter: v <> :salt\nto: db:masked\nmode: replace\n")
		w.write("procedures/p.yaml", `connection: db
tasks:
  - {name: Bound, sql: "select cast(:salt as text)"}
  - {name: Set, script: "String kept = \"#salt\";"}
  - {name: Pasted, sql: "select cast('#salt' as integer)"}
`)
		w.write("procedures/q.yaml", "connection: wrong\ntasks:\n  - {name: Try, sql: select 1}\n")

		var seen strings.Builder
		for line, code := range map[string]int{"run m": 0, "run p --json": 1, "run q": 1} {
			w.expect(&seen, code, line, "PW="+password, "SALT="+salt)
		}
		for line, code := range map[string]int{
			"build m -o log/m.scenario": 0, "build p -o log/p.scenario": 0, "explain m --stages": 0, "explain p --stages --json": 0,
			"conns list": 0, "conns test --json": 1, "runs list --json": 0, "runs show last": 0,
		} {
			w.expect(&seen, code, line, "PW="+password, "SALT="+salt)
		}
		w.expect(&seen, 1, "copy postgres://app:"+url.QueryEscape(password)+"@"+server.Host+"/no_such_database out.csv")
		w.expect(&seen, 2, "copy postgres://app:"+password+"@"+server.Host+"/db out.csv")

		_ = filepath.WalkDir(w.path("log"), func(path string, _ fs.DirEntry, _ error) error {
			data, _ := os.ReadFile(path)
			seen.Write(data)
			return nil
		})
		if strings.HasPrefix(repository, "postgres") {
			seen.WriteString(strings.Join(w.query(repository, `select t::text from millrace_tasks t union all select t::text from millrace_steps t
				union all select t::text from millrace_runs t union all select convert_from(content, 'UTF8') from millrace_scenarios`), "\n"))
		}
		all := strings.ToLower(seen.String())
		if !strings.Contains(all, "select cast('***' as integer)") {
			t.Error("the log lacks the statement that held the secret")
		}
		for _, part := range []string{"k7@x", "k7%40x", "ty-value"} {
			if i := strings.Index(all, part); i >= 0 {
				t.Errorf("a secret shows in %q", all[max(0, i-200):i+len(part)])
			}
		}
	}
}

func (w *workspace) expect(output *strings.Builder, code int, line string, env ...string) {
	w.Helper()
	command := w.command(strings.Fields(line)...)
	command.Env = append(os.Environ(), env...)
	text, err := command.CombinedOutput()
	if output.Write(text); exitCode(err) != code {
		w.Errorf("%s: exit code %d, want %d\n%s", line, exitCode(err), code, text)
	}
}
