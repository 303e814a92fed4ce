package transform

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"millrace/internal/batch"
)

// repeater gives a row as many times as it says, numbered through the run, and rejects 2.
type repeater struct{ count *int64 }

func (repeater) Inputs() []Field  { return []Field{{"a", "bigint"}} }
func (repeater) Outputs() []Field { return []Field{{"n", "bigint"}} }
func (repeater) Active() bool     { return true }
func (repeater) Start() Transform { return repeater{new(int64)} }

func (r repeater) Apply(_ context.Context, in arrow.RecordBatch) (result Result, err error) {
	out := array.NewInt64Builder(memory.DefaultAllocator)
	for row, times := range in.Column(0).(*array.Int64).Int64Values() {
		for range times {
			*r.count++
			out.Append(*r.count)
			result.Rows = append(result.Rows, row)
		}
		if times == 2 {
			result.Rejects = append(result.Rejects, Reject{row, "two"}, Reject{row, "again"})
		}
	}
	result.Columns = []arrow.Array{out.NewArray()}
	return result, nil
}

func TestGoTransform(t *testing.T) {
	c, err := link("t", repeater{})
	if err != nil {
		t.Fatal(err)
	}
	for range 2 {
		if passed, rejected := apply(t, c, "a smallint", "1", "0", "2", "3"); !slices.Equal(passed, []string{"1", "4", "5", "6"}) || !slices.Equal(rejected, []string{"two"}) {
			t.Errorf("passed %q, rejected %q", passed, rejected)
		}
	}
	if passed, _ := apply(t, c, "a smallint", "0"); passed != nil {
		t.Errorf("passed %q", passed)
	}
	if _, err := c.Reads(columnsFrom(t, "a text")); err == nil || !strings.Contains(err.Error(), `"a" must be bigint, but is text`) {
		t.Error(err)
	}
}

type faulty func(in arrow.RecordBatch) Result

func (faulty) Inputs() []Field  { return []Field{{"a", "text"}} }
func (faulty) Outputs() []Field { return []Field{{"n", "varchar(1)"}} }

func (f faulty) Apply(_ context.Context, in arrow.RecordBatch) (Result, error) { return f(in), nil }

func TestFaultyGoTransforms(t *testing.T) {
	columns := columnsFrom(t, "a text")
	for want, f := range map[string]faulty{
		"panic: lost":               func(arrow.RecordBatch) Result { panic("lost") },
		"0 columns for 1 outputs":   func(arrow.RecordBatch) Result { return Result{} },
		"not Active":                func(in arrow.RecordBatch) Result { return Result{Columns: in.Columns(), Rows: []int{0}} },
		"outside its batch":         func(in arrow.RecordBatch) Result { return Result{Columns: in.Columns(), Rejects: []Reject{{Row: -1}}} },
		"must be an array of 1000 ": func(in arrow.RecordBatch) Result { return Result{Columns: in.NewSlice(0, 1).Columns()} },
		"does not fit varchar(1)":   func(in arrow.RecordBatch) Result { return Result{Columns: in.Columns()} },
	} {
		c, err := link("t", f)
		if err == nil {
			s := Stream{Columns: columns, Inputs: []int{0}, Emit: func(batch.Batch) error { return nil }}
			err = c.Run(t.Context(), s, func(_ context.Context, emit batch.Emit) error { return emitAll(boundaries(columns, &Contract{}), emit) })
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %s", err, want)
		}
	}
}
