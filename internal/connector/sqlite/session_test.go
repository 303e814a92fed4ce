package sqlite

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"millrace/internal/connector"
)

func TestAMissingFileComesWithACommit(t *testing.T) {
	folder := t.TempDir()
	path := filepath.Join(folder, "new.db")
	f := openFile(t, path, true)
	_, err := Open(t.Context(), connector.Config{URL: path})
	f.fails(err, "there is no SQLite file")
	_, err = f.db.Tables(t.Context())
	f.must(err)
	s := f.begin()
	f.exec(s, "create table t (v)")
	f.must(s.Close())
	if left, _ := os.ReadDir(folder); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
	s = f.begin()
	f.exec(s, "create table t (v)")
	f.must(s.Commit(t.Context()))
	f.must(s.Close())
	openFile(t, path, false).describe("t")
}

func TestAnotherKindOfFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "notes.db")
	if err := os.WriteFile(path, []byte("some notes, which are no database"), 0o600); err != nil {
		t.Fatal(err)
	}
	f := openFile(t, path, true)
	_, err := f.db.Tables(t.Context())
	f.fails(err, "notes.db: file is not a database")
	_, err = f.db.Begin(t.Context())
	f.fails(err, "notes.db: file is not a database")
}

func TestCommitUnderASnapshot(t *testing.T) {
	for mode, want := range map[string]string{"delete": "0", "wal": "1"} {
		f := newFile(t, "pragma journal_mode = "+mode+"; create table t (v int)")
		f.db.stall = 50 * time.Millisecond
		f.rows()
		s := f.begin()
		f.exec(s, "insert into t values (1)")
		if err := s.Commit(t.Context()); mode == "wal" {
			f.must(err)
		} else {
			f.fails(err, "both reading and writing")
		}
		if got := f.stored("select count(*), (select journal_mode from pragma_journal_mode) from t"); got != want+"|"+mode {
			t.Errorf("%s: got %s", mode, got)
		}
	}
}

func TestAStatementCannotEndTheSession(t *testing.T) {
	f := newFile(t, "create table t (v int unique)")
	for _, sql := range []string{"commit", "rollback", "insert or rollback into t values (1)"} {
		s := f.begin()
		f.exec(s, "insert into t values (1)")
		_, err := s.Exec(t.Context(), sql+"; insert into t values (2)")
		_, later := s.Exec(t.Context(), "insert into t values (3)")
		for _, err := range []error{err, later, s.Commit(t.Context())} {
			if !errors.Is(err, connector.ErrAborted) {
				t.Errorf("%s: got %v", sql, err)
			}
		}
		f.must(s.Close())
		if got := f.stored("select v from t"); got != "" {
			t.Errorf("%s left %s", sql, got)
		}
	}
}

func TestForeignKeys(t *testing.T) {
	const schema = `create table p (id integer primary key); create table t (p int references P on delete cascade);
		create table log (v); create trigger purge after insert on log begin delete from p; end;
		insert into p values (1); insert into t values (1);`
	for _, c := range []struct {
		before, sql string
		breaks      bool
	}{
		{"", "delete from p; insert into p values (1)", false},
		{"", "insert into t values (2); insert into p values (2)", false},
		{"insert into t values (8)", "insert into t values (9)", false},
		{"", "delete from p", true},
		{"", "update p set id = 2", true},
		{"", "insert into t values (2)", true},
		{"", "insert into log values (1)", true},
		{"", "drop table p", true},
	} {
		t.Run(c.sql, func(t *testing.T) {
			f := newFile(t, schema+c.before)
			s := f.begin()
			f.exec(s, c.sql)
			if err := s.Commit(t.Context()); c.breaks {
				f.fails(err, "1 of the rows in t would refer to no row of P")
			} else {
				f.must(err)
			}
			f.must(s.Close())
			if got := f.stored("select count(*) from t join p on p.id = t.p where id = 1"); got != "1" {
				t.Errorf("the first row is there %s times", got)
			}
		})
	}
	f := newFile(t, schema)
	f.fails(f.load(oneColumn(f.describe("t").Columns[0], "5")), "foreign key")
}

// TestAKilledWriter runs itself as the writer, which spills uncommitted pages into the file.
func TestAKilledWriter(t *testing.T) {
	const variable = "MILLRACE_TEST_SQLITE_WRITER"
	if path := os.Getenv(variable); path != "" {
		f := openFile(t, path, true)
		f.exec(f.begin(), "pragma cache_size = 10; delete from t; insert into t values (zeroblob(2000000))")
		fmt.Println("written")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	f := newFile(t, "create table t (v text); insert into t values ('old')")
	writer := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAKilledWriter$")
	writer.Env = append(os.Environ(), variable+"="+f.db.path)
	_, err := writer.StdinPipe()
	f.must(err)
	output, err := writer.StdoutPipe()
	f.must(err)
	f.must(writer.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "written\n" || !f.db.hasJournal() {
		t.Fatalf("the writer said %q, or has no journal", line)
	}
	reader, notice := openFile(t, f.db.path, false), make(chan string, 1)
	go func() {
		notice <- <-reader.notices
		_ = writer.Process.Kill()
	}()
	if got := reader.stored("select v from t"); got != "old" || f.db.hasJournal() {
		t.Errorf("got %.20q, or the journal is still there", got)
	}
	if got := <-notice; got != "waiting for another process to finish writing "+f.db.path {
		t.Errorf("got the notice %q", got)
	}
	_ = writer.Wait()
}

// Permissions do not bind root, for whom this only shows that reading leaves nothing behind.
func TestAReadOnlyFolder(t *testing.T) {
	for _, mode := range []string{"delete", "wal"} {
		f := newFile(t, "pragma journal_mode = "+mode+"; create table t (v text); insert into t values ('a')")
		folder := filepath.Dir(f.db.path)
		f.must(errors.Join(os.Chmod(f.db.path, 0o400), os.Chmod(folder, 0o500)))
		t.Cleanup(func() { _ = os.Chmod(folder, 0o700) })
		reader := openFile(t, f.db.path, false)
		got := reader.stored("select v from t")
		f.must(reader.db.Close())
		if left, _ := os.ReadDir(folder); got != "a" || len(left) != 1 {
			t.Errorf("%s: got %q and the files %v", mode, got, left)
		}
	}
}

func TestRacingToCreateAFileLosesNoCommit(t *testing.T) {
	for range 20 {
		f := openFile(t, filepath.Join(t.TempDir(), "new.db"), true)
		var group errgroup.Group
		for i := range 4 {
			group.Go(func() error {
				s, err := f.db.begin(t.Context())
				if err != nil {
					return err
				}
				if _, err = s.Exec(t.Context(), fmt.Sprintf("create table t%d (v)", i)); err == nil && i == 1 {
					err = s.Commit(t.Context())
				}
				return errors.Join(err, s.Close())
			})
		}
		f.must(group.Wait())
		if got := f.stored("select name from sqlite_schema"); got != "t1" {
			t.Fatalf("got the tables %q", got)
		}
	}
}
