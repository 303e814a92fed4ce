package mysql

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// user makes an account with these rights on the fixture's database, and gives its URL.
func (f *fixture) user(password, rights string) string {
	u, err := url.Parse(f.url)
	f.must(err)
	name := u.Path[1:]
	for _, host := range []string{"@'%'", "@localhost"} {
		f.exec("create user "+name+host+" identified by "+sqlOf.Literal(password), "grant "+rights+" on "+name+".* to "+name+host)
		f.Cleanup(func() {
			_, _ = f.db.(connector.Direct).ExecDirect(context.Background(), "drop user "+name+host)
		})
	}
	u.User = url.UserPassword(name, password)
	return u.String()
}

func TestPasswordsConnectAndStayOutOfErrors(t *testing.T) {
	const password = "$k7@x/#%z"
	f := newFixture(t)
	good := f.user(password, "select")
	f.equal(open(t, connector.Config{URL: good}).query("select 1"), []string{"1"})
	for _, bad := range []string{good + "_absent", strings.Replace(good, "%25z", "%25y", 1), "mysql://u:" + password + "@127.0.0.1/db", good + "?ssl-mode=sure", good + "?charset=x"} {
		db, err := Open(f.ctx, connector.Config{Name: "test", URL: bad})
		if err == nil {
			_, err = db.About(f.ctx)
		} else {
			f.equal(diag.IsUsage(err), true)
		}
		if err == nil || strings.Contains(err.Error(), "k7") {
			t.Errorf("got %v, want an error without the password", err)
		}
	}
}

func TestTLSIsUsedWhereThereIsAnyAndNeverFakedWhereAskedFor(t *testing.T) {
	f := newFixture(t)
	cipher := func(mode string) (string, error) {
		d := open(t, connector.Config{URL: f.url + "?ssl-mode=" + mode}).db.(*database)
		rows, err := borrow(f.ctx, d, func(c *conn) ([][]string, error) { return c.query(f.ctx, "show status like 'Ssl_cipher'") })
		if err != nil {
			return "", err
		}
		return rows[0][1], nil
	}
	preferred, err := cipher("preferred")
	f.must(err)
	required, err := cipher("REQUIRED")
	f.equal([]bool{required != "", err == nil}, []bool{preferred != "", preferred != ""})
	disabled, err := cipher("disabled")
	f.must(err)
	f.equal(disabled, "")
	for _, mode := range []string{"verify_ca", "verify_identity"} {
		if _, err := cipher(mode); err == nil {
			t.Errorf("%s trusted a server that no authority vouches for", mode)
		}
	}
}

func TestNoFileIsEverSent(t *testing.T) {
	f := newFixture(t, "create table t (v text)")
	path := filepath.Join(t.TempDir(), "rows")
	f.must(os.WriteFile(path, []byte("a row\n"), 0o600))
	_, err := f.db.(connector.Direct).ExecDirect(f.ctx, "load data local infile "+sqlOf.Literal(path)+" into table t")
	f.equal(err != nil, true)
	f.equal(len(f.read("t")), 0)
}

func TestTablesWithoutTransactionsAreReadButNotWritten(t *testing.T) {
	f := newFixture(t, "create table t (id int) engine = MyISAM", "insert into t values (1)")
	_, err := f.begin().Describe(f.ctx, table.Name{Name: "t"})
	f.fails(err, "uses the MyISAM engine, which cannot undo a failed load")
	f.equal(f.read("t"), []string{"1"})
}

func TestWorkAfterDDLIsATransactionAndLocksOutlastIt(t *testing.T) {
	f := newFixture(t)
	s := f.begin()
	f.must(s.Lock(f.ctx, table.Name{Name: "t"}))
	_, err := s.Exec(f.ctx, "create table t (id int); insert into t values (1)")
	f.must(err)
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	other, told := f.begin(), ""
	f.db.(*database).cfg.Notify = func(message string) { told = message; cancel() }
	f.fails(other.Lock(ctx, table.Name{Name: "T"}), "canceled")
	f.equal(strings.Contains(told, "(server connection "), true)
	f.must(s.Close())
	f.equal(len(f.read("t")), 0)
}

func TestReferencesAreFoundWithoutSpecialRights(t *testing.T) {
	f := newFixture(t, "create table p (id int primary key)", "create table c (p int, foreign key (p) references p (id))")
	parent, err := open(t, connector.Config{URL: f.user("secret", "all")}).begin().Describe(f.ctx, table.Name{Name: "p"})
	f.must(err)
	f.equal(len(parent.ReferencedBy), 1)
}

func TestASchemaMayBeMadeLater(t *testing.T) {
	f := newFixture(t)
	schema := f.url[strings.LastIndex(f.url, "/")+1:] + "_2"
	later := open(t, connector.Config{URL: f.url, Schema: schema})
	later.exec("create schema "+schema, "create table t (id int)")
	f.equal(later.describe("t").Name, table.Name{Schema: schema, Name: "t"})
	f.exec("drop schema " + schema)
}

func TestCancellingEndsTheStatementOnTheServer(t *testing.T) {
	f := newFixture(t)
	ctx, cancel := context.WithTimeout(f.ctx, 100*time.Millisecond)
	defer cancel()
	_, err := f.db.(connector.Direct).ExecDirect(ctx, "do sleep(600)")
	f.fails(err, "deadline")
	f.equal(f.query("select count(*) from information_schema.processlist where db = database() and info like 'do sleep%'"), []string{"0"})
}

const accounts = 130_000

func (f *fixture) fillAccounts() {
	f.exec("create table t (id bigint primary key, amount bigint)")
	rows := make([]string, accounts)
	for i := range rows {
		rows[i] = fmt.Sprint(i-5, "|0")
	}
	_, err := f.load("t", given(f.describe("t").Columns, rows...))
	f.must(err)
	f.exec("analyze table t")
}

func TestRangesShareOneSnapshotUnderWrites(t *testing.T) {
	f := newFixture(t)
	f.fillAccounts()
	of := f.describe("t")
	var stop atomic.Bool
	done := make(chan error)
	go func() {
		var err error
		for err == nil && !stop.Load() {
			_, err = f.db.(connector.Direct).ExecDirect(f.ctx,
				"begin; update t set amount = amount + 1 where id = 0; update t set amount = amount + 1 where id = 129000; commit")
		}
		done <- err
	}()
	q := whole(of)
	q.Narrow = func(c string) string { return "select 0, amount from t where id in (0, 129000) and " + c }
	seen := map[string]bool{}
	for range 100 {
		s, err := f.db.Snapshot(f.ctx, []table.Name{of.Name})
		f.must(err)
		rows, err := s.Read(f.ctx, q)
		f.must(err)
		// Reading one part inside the other makes them use two connections.
		var inner []string
		last := &connector.Rows{Columns: rows.Columns, Parts: rows.Parts[1:]}
		first := &connector.Rows{Columns: rows.Columns, Parts: []connector.Part{{Read: func(ctx context.Context, emit batch.Emit) error {
			return rows.Parts[0].Read(ctx, func(b batch.Batch) (err error) {
				if inner, err = lines(ctx, last); err != nil {
					return err
				}
				return emit(b)
			})
		}}}}
		outer, err := lines(f.ctx, first)
		f.must(err)
		f.equal(inner, outer)
		seen[outer[0]] = true
		f.must(s.Close())
	}
	stop.Store(true)
	f.must(<-done)
	f.equal(len(seen) > 1, true)
	all, err := lines(f.ctx, f.scan("t"))
	f.must(err)
	f.equal([]int{len(all), len(f.notices)}, []int{accounts, 0})
}

func TestOneConnectionReadsWhereMoreCannotShare(t *testing.T) {
	f := newFixture(t)
	f.fillAccounts()
	check := func(reader *fixture, why string) {
		rows := reader.scan("t")
		all, err := lines(f.ctx, rows)
		f.must(err)
		f.equal([]int{len(rows.Parts), len(all)}, []int{1, accounts})
		f.equal(strings.Contains(fmt.Sprint(reader.notices), why), true)
	}
	check(open(t, connector.Config{URL: f.user("secret", "select")}), "denied")
	_, err := f.begin().Exec(f.ctx, "delete from t where id = 1")
	f.must(err)
	check(f, "timeout")
}
