package conformance

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/table"
)

func checkValues(f *fixture) {
	for i, sample := range Samples() {
		f.Run(sample.Type.String(), func(t *testing.T) {
			f := *f
			f.T = t
			lacked := slices.Contains(f.subject.Lacks, sample.Type.Kind)
			f.roundTrip(fmt.Sprintf("t%d", i), sample.Type, append([]string{null}, sample.Ordinary...), lacked)
			for j, value := range sample.Extreme {
				f.roundTrip(fmt.Sprintf("t%d_%d", i, j), sample.Type, []string{value, null}, true)
			}
		})
	}
}

// roundTrip writes values and reads them back. Only the writing may refuse one: what was taken must be readable.
func (f *fixture) roundTrip(name string, t table.Type, values []string, mayRefuse bool) {
	columns := []table.Column{column("id", table.Int64), {Name: "the_value", Type: t}}
	var rows [][]string
	for i, value := range values {
		rows = append(rows, []string{strconv.Itoa(i), value})
	}
	want, err := collect(f.ctx, flow(columns, rows))
	f.must(err)
	if err := f.write(name, flow(columns, rows)); err != nil {
		if misfit, ok := errors.AsType[*batch.Misfit](err); !mayRefuse {
			f.Errorf("writing %q: %v", values, err)
		} else if !ok || misfit.Column != "the_value" || misfit.Reason == "" {
			f.Errorf("%q was refused, but not as a misfit of its column: %v", values, err)
		}
		f.undone(name, columns)
		return
	}
	got := f.read(name, columns)
	if len(got) != len(want) {
		f.Fatalf("wrote %q, read %q", want, got)
	}
	for i := range want {
		if !Same(t, got[i][1], want[i][1]) {
			f.Errorf("wrote %q, read %q", want[i][1], got[i][1])
		}
	}
}

func checkNullAndEmpty(f *fixture) {
	values := []string{null, "", "NULL", `\N`, `""`}
	var wide, narrow [][]string
	for i := range batch.MaxRows + len(values) {
		wide = append(wide, []string{strconv.Itoa(i), values[i%len(values)]})
	}
	f.must(f.write("wide", flow(pair(), wide)))
	f.equal("rows", f.read("wide", pair()), wide)
	for _, value := range values {
		narrow = append(narrow, []string{value})
	}
	f.must(f.write("narrow", flow(pair()[1:], narrow)))
	f.equal("rows of one column", f.read("narrow", pair()[1:]), sorted(narrow))
}

func checkManyBatches(f *fixture) {
	const n = 4*batch.MaxRows + 17
	s := f.begin()
	t := f.prepare(s, "t", pair())
	rows := flow(pair(), numbered(0, 1), nil, numbered(1, 3*batch.MaxRows), numbered(3*batch.MaxRows, n))
	count, err := load(f.ctx, s, t, t.Columns, rows, f.db == nil)
	f.must(err)
	f.commit(s)
	f.equal("count", count, int64(n))
	f.equal("rows", f.read("t", pair()), numbered(0, n))
}

func checkLargeValues(f *fixture) {
	rows := numbered(0, 4)
	rows[1][1], rows[2][1] = strings.Repeat("é", batch.MaxBytes/2+1), strings.Repeat("x\n", 1<<19)
	f.must(f.write("t", flow(pair(), rows)))
	f.equal("rows", f.read("t", pair()), rows)
}

func checkColumnSubset(f *fixture) {
	f.must(f.write("t", flow(append(pair(), column("day", table.Date)), [][]string{{"1", "one", "2024-02-29"}})))
	t := f.describe("t")
	f.equal("rows", f.fetch(f.snapshot(t.Name), f.query(t, t.Columns[2], t.Columns[0])), [][]string{{"2024-02-29", "1"}})
}

func checkEmpty(f *fixture) {
	f.must(f.write("vacant", flow(pair(), nil)))
	f.must(f.write("filled", flow(pair(), [][]string{{null, null}, {"1", "one"}})))
	f.equal("columns", table.Names(visible(f.describe("vacant").Columns)), []string{"id", "label"})
	f.equal("rows", len(f.read("vacant", pair())), 0)
	s := f.begin()
	for name, want := range map[string]bool{"vacant": false, "filled": true} {
		t, err := s.Describe(f.ctx, f.name(name))
		f.must(err)
		has, err := s.HasRows(f.ctx, t)
		f.must(err)
		f.equal(name+" has rows", has, want)
	}
}

func checkReadMisfit(f *fixture) {
	f.must(f.write("t", flow(pair(), [][]string{{"1", "fits"}, {"70000", "does not"}})))
	t := f.describe("t")
	got, err := fetch(f.ctx, f.snapshot(t.Name), f.query(t, column("id", table.Int16)))
	if misfit, ok := errors.AsType[*batch.Misfit](err); !ok || misfit.Column != "id" || misfit.Value != "70000" {
		f.Errorf("reading 70000 as a smallint: got %q and %v, want a misfit", got, err)
	}
}

// checkCopy hands the connector its own rows, with whatever short cuts they offer.
func checkCopy(f *fixture) {
	want := numbered(0, batch.MaxRows+3)
	want[1][1], want[2][1] = null, ""
	f.must(f.write("origin", flow(pair(), want)))
	target := newFixture(f.T, f.subject)
	t := f.describe("origin")
	snapshot := f.snapshot(t.Name)
	rows, err := snapshot.Read(f.ctx, f.query(t))
	f.must(err)
	s := target.begin()
	into := target.prepare(s, "copied", rows.Columns)
	count, err := counted(f.ctx, s, connector.Load{Table: into, Columns: into.Columns, Rows: rows, Overwrite: f.db == nil})
	f.must(err)
	target.commit(s)
	f.must(snapshot.Close())
	f.equal("count", count, int64(len(want)))
	f.equal("rows", target.read("copied", pair()), want)
}
