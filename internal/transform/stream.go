package transform

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"golang.org/x/sync/errgroup"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Stream says how rows go through code.
type Stream struct {
	// Columns are those of the batches that come in. Inputs and Carried are places among them.
	Columns []table.Column
	Inputs  []int
	Carried []int
	// Names, if set, are what the code calls its Inputs.
	Names []string
	// Computed, if set, are the places of the outputs as SQL has them, and last of a column that is true
	// for a row where they may be wrong. The code sees only the batches that have such a row.
	Computed []int
	// Emit receives the Carried columns and then the outputs. Reject receives the Columns of the rows
	// that failed, and then the reason. Both get rows in the order they came in, from one goroutine at a time.
	Emit, Reject batch.Emit
}

// job is a batch that waits for a worker. Its results go out once the previous job's have.
type job struct {
	rows           batch.Batch
	previous, done chan struct{}
}

// Run sends the batches that read gives, from any number of goroutines, through the code.
func (c *Code) Run(ctx context.Context, s Stream, read func(context.Context, batch.Emit) error) error {
	// Scripts make much garbage and keep little, so the collector would never rest. Memory that is
	// held and never touched spaces its rounds out, without a setting that the whole process shares.
	defer runtime.KeepAlive(make([]byte, 16<<20))
	group, ctx := errgroup.WithContext(ctx)
	jobs, workers := make(chan job), runtime.GOMAXPROCS(0)+1 // one more, since one may be waiting its turn
	if c.Stateful {
		workers = 1
	}
	for range workers {
		group.Go(func() error { return c.work(ctx, s, jobs) })
	}
	group.Go(func() error {
		defer close(jobs)
		var mu sync.Mutex
		last := make(chan struct{})
		close(last)
		return read(ctx, func(b batch.Batch) error {
			j := job{rows: batch.Keep(b), done: make(chan struct{})}
			mu.Lock()
			defer mu.Unlock()
			j.previous, last = last, j.done
			select {
			case jobs <- j:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	return group.Wait()
}

func (c *Code) work(ctx context.Context, s Stream, jobs <-chan job) error {
	inputs := pick(s.Columns, s.Inputs)
	for i, name := range s.Names {
		inputs[i].Name = name
	}
	schema, out := batch.Schema(inputs), newOutlet(s, c.Outputs)
	apply, err := c.language.worker(ctx, inputs)
	if err != nil {
		return err
	}
	for j := range jobs {
		// A worker gives at least one result for a batch, so every job waits for its turn.
		give := func(r Result) error {
			select {
			case <-j.previous:
				return out.send(j.rows, r)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if computed := pick(j.rows.Columns(), s.Computed); len(computed) > 0 && noneTrue(computed[len(c.Outputs)].(*array.Boolean)) {
			err = give(Result{Columns: computed[:len(c.Outputs)]})
		} else {
			err = apply(array.NewRecordBatch(schema, pick(j.rows.Columns(), s.Inputs), j.rows.NumRows()), give)
		}
		if err != nil {
			return err
		}
		close(j.done)
	}
	return nil
}

func noneTrue(a *array.Boolean) bool {
	for row := range a.Len() {
		if a.Value(row) && a.IsValid(row) {
			return false
		}
	}
	return true
}

func pick[T any](all []T, places []int) []T {
	some := make([]T, len(places))
	for i, place := range places {
		some[i] = all[place]
	}
	return some
}

// outlet joins results to the rows that they came from.
type outlet struct {
	Stream
	passed, rejected *arrow.Schema
	vectors          []*batch.Vector
}

func newOutlet(s Stream, outputs []table.Column) *outlet {
	rejected := append(slices.Clip(s.Columns), table.Column{Name: "reason", Type: table.Of(table.Text)})
	o := &outlet{Stream: s, passed: batch.Schema(append(pick(s.Columns, s.Carried), outputs...)), rejected: batch.Schema(rejected)}
	for _, c := range rejected {
		o.vectors = append(o.vectors, batch.NewVector(c.Type))
	}
	return o
}

func (o *outlet) send(in batch.Batch, r Result) error {
	if err := o.reject(in, r.Rejects); err != nil {
		return err
	}
	if r.Rows == nil {
		return o.Emit(array.NewRecordBatch(o.passed, append(pick(in.Columns(), o.Carried), r.Columns...), in.NumRows()))
	}
	for from := 0; from < len(r.Rows); {
		to := from + o.fitting(in, r.Rows[from:])
		var arrays []arrow.Array
		for _, i := range o.Carried {
			arrays = append(arrays, take(o.vectors[i], in.Column(i), r.Rows[from:to]))
		}
		for _, a := range r.Columns {
			arrays = append(arrays, array.NewSlice(a, int64(from), int64(to)))
		}
		if err := o.Emit(array.NewRecordBatch(o.passed, arrays, int64(to-from))); err != nil {
			return err
		}
		from = to
	}
	return nil
}

// fitting counts the rows that make one batch. Active code may repeat a long value many times.
func (o *outlet) fitting(in batch.Batch, rows []int) int {
	rows = rows[:min(len(rows), batch.MaxRows)]
	for _, i := range o.Carried {
		if a, ok := in.Column(i).(array.BinaryLike); ok {
			size := 0
			for n, row := range rows {
				if size += a.ValueLen(row); size > batch.MaxBytes {
					rows = rows[:n+1]
					break
				}
			}
		}
	}
	return len(rows)
}

func (o *outlet) reject(in batch.Batch, rejects []Reject) error {
	if len(rejects) == 0 {
		return nil
	}
	rows, reasons := make([]int, len(rejects)), o.vectors[len(o.Columns)]
	reasons.Reset()
	for i, r := range rejects {
		rows[i] = r.Row
		reasons.PutString(printable(r.Reason))
	}
	var arrays []arrow.Array
	for i, a := range in.Columns() {
		arrays = append(arrays, take(o.vectors[i], a, rows))
	}
	return o.Reject(array.NewRecordBatch(o.rejected, append(arrays, reasons.Array()), int64(len(rows))))
}

// take fills v with some values of a.
func take(v *batch.Vector, a arrow.Array, rows []int) arrow.Array {
	v.Reset()
	for _, row := range rows {
		v.Put(a, row)
	}
	return v.Array()
}

func bit(b bool) uint8 {
	if b {
		return 1
	}
	return 0
}

// printable makes a reason, which may quote anything, fit for any table.
func printable(reason string) []byte {
	const longest = 1000
	if reason = diag.Redact(reason); len(reason) > longest {
		reason = reason[:longest] + "…"
	}
	return []byte(strings.ToValidUTF8(strings.ReplaceAll(reason, "\x00", `\0`), "\ufffd"))
}
