package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"millrace"
)

// goTransforms are linked into the binary that the tests run.
var goTransforms = []millrace.Option{
	millrace.WithTransform("go_plus", vouched{expression: "in0 + 5"}),
	millrace.WithTransform("go_liar", vouched{expression: "in0 + 6"}),
	millrace.WithTransform("go_silent", plusFive{}),
	millrace.WithTransform("go_forbids", vouched{expression: "in0 + 5", refusal: "it calls a billing service"}),
}

type plusFive struct{}

func (plusFive) Inputs() []millrace.Field  { return []millrace.Field{{Name: "in0", Type: "bigint"}} }
func (plusFive) Outputs() []millrace.Field { return []millrace.Field{{Name: "out0", Type: "bigint"}} }

func (plusFive) Apply(_ context.Context, in arrow.RecordBatch) (millrace.Result, error) {
	out := array.NewInt64Builder(memory.DefaultAllocator)
	for _, n := range in.Column(0).(*array.Int64).Int64Values() {
		out.Append(n + 5)
	}
	return millrace.Result{Columns: []arrow.Array{out.NewArray()}}, nil
}

type vouched struct {
	plusFive
	expression, refusal string
}

func (v vouched) AllowPredicatePush() (bool, string) { return v.refusal == "", v.refusal }
func (vouched) CanFail() bool                        { return false }
func (v vouched) InputExpr(string) string            { return v.expression }

func TestCustomBinaryExample(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	root, err := filepath.Abs("..")
	if err == nil {
		err = os.CopyFS(w.dir, os.DirFS("../examples/custom"))
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		{"cp", filepath.Join(root, "go.sum"), "."}, // so that no checksum has to be fetched
		{"go", "mod", "edit", "-replace", "millrace=" + root},
		{"go", "build", "-mod=mod", "-o", "custom", "."},
		{"./custom", "run"},
	} {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir = w.dir
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
	w.same("large orders", w.query("out.sqlite", "select * from large_orders order by id"), []string{"3|13|2", "5|100|9"})
	w.same("rejects", w.query("out.sqlite", "select id, _rule, _message from large_orders_rejects"), []string{"4|transform boxes|the order has no quantity"})
}
