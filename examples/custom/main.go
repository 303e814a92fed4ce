// Command custom is Millrace with one more transform, written in Go.
package main

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"millrace"
)

func main() { millrace.Main(millrace.WithTransform("boxes", boxes{})) }

// boxes works out how many boxes of twelve an order needs.
type boxes struct{}

func (boxes) Inputs() []millrace.Field  { return []millrace.Field{{Name: "quantity", Type: "bigint"}} }
func (boxes) Outputs() []millrace.Field { return []millrace.Field{{Name: "boxes", Type: "bigint"}} }

func (boxes) Apply(_ context.Context, in arrow.RecordBatch) (millrace.Result, error) {
	var result millrace.Result
	quantity, out := in.Column(0).(*array.Int64), array.NewInt64Builder(memory.DefaultAllocator)
	for row := range quantity.Len() {
		if quantity.IsNull(row) || quantity.Value(row) < 1 {
			result.Rejects = append(result.Rejects, millrace.Reject{Row: row, Reason: "the order has no quantity"})
			out.AppendNull()
			continue
		}
		out.Append((quantity.Value(row)-1)/12 + 1)
	}
	result.Columns = []arrow.Array{out.NewArray()}
	return result, nil
}

// The rest is its contract, which is optional. With it, a filter on boxes reaches the source.

func (boxes) AllowPredicatePush() (bool, string) { return true, "" }
func (boxes) FailsWhen() string                  { return "quantity is null or quantity < 1" }
func (boxes) InputExpr(string) string            { return "(quantity - 1) // 12 + 1" }
