package transform

import (
	"context"
	"os"
	"strings"
	"testing"

	"millrace/internal/batch"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/table"
)

var engine = duck.New()

func TestMain(m *testing.M) {
	code := m.Run()
	engine.Close()
	os.Exit(code)
}

// columnsFrom reads "a integer; b text!", where ! is NOT NULL.
func columnsFrom(t testing.TB, list string) (columns []table.Column) {
	for item := range strings.SplitSeq(list, "; ") {
		name, spelt, _ := strings.Cut(item, " ")
		spelt, notNull := strings.CutSuffix(spelt, "!")
		typ, err := parseType(spelt)
		if err != nil {
			t.Fatal(err)
		}
		columns = append(columns, table.Column{Name: name, Type: typ, NotNull: notNull})
	}
	return columns
}

func loaded(t testing.TB, source string) *Code {
	t.Helper()
	c, err := load(t.Context(), "t", "t.star", source)
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return c
}

func inputsOf(t testing.TB, c *Code, columns []table.Column) (inputs []Input) {
	t.Helper()
	places, err := c.Reads(columns)
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range places {
		inputs = append(inputs, Input{expr.ID(i + 1), columns[i]})
	}
	return inputs
}

// apply gives the outputs for some rows, and the reasons of the rejects. Values are separated by |.
func apply(t testing.TB, c *Code, list string, rows ...string) (passed, rejected []string) {
	t.Helper()
	s := Stream{Columns: columnsFrom(t, list)}
	var err error
	if s.Inputs, err = c.Reads(s.Columns); err != nil {
		t.Fatal(err)
	}
	s.Emit = func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			var values []string
			for i, out := range c.Outputs {
				if values = append(values, "NULL"); b.Column(i).IsValid(row) {
					values[i] = string(batch.Format(b.Column(i), out.Type)(nil, row))
				}
			}
			passed = append(passed, strings.Join(values, "|"))
		}
		return nil
	}
	s.Reject = func(b batch.Batch) error {
		for row := range int(b.NumRows()) {
			rejected = append(rejected, strings.Clone(b.Column(len(s.Columns)).ValueStr(row)))
		}
		return nil
	}
	err = c.Run(t.Context(), s, func(_ context.Context, emit batch.Emit) error {
		b := batch.NewBuilder(s.Columns, emit)
		for _, row := range rows {
			for i, text := range strings.Split(row, "|") {
				if text == "NULL" {
					b.Vectors[i].Null()
				} else if err := batch.Parse(s.Columns[i].Type)(b.Vectors[i], []byte(text)); err != nil {
					return err
				}
			}
			if err := b.EndRow(len(row)); err != nil {
				return err
			}
		}
		return b.Flush()
	})
	if err != nil {
		t.Fatal(err)
	}
	return passed, rejected
}
