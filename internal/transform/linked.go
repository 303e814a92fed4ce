package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Field names a column and its SQL type, such as "bigint" or "decimal(12,2)".
type Field struct{ Name, Type string }

// Transform is a transform written in Go.
type Transform interface {
	// Inputs lists the columns that Apply reads. Each type must hold every value of the mapping's column.
	Inputs() []Field
	// Outputs lists the columns that Apply adds.
	Outputs() []Field
	// Apply is called from several goroutines at once. Its batch holds the Inputs, and is not kept once
	// the result has been read. An error stops the run; a bad row belongs in the result's Rejects.
	Apply(ctx context.Context, in arrow.RecordBatch) (Result, error)
}

// The optional methods of a Transform.
type (
	// Active is a transform that may give any number of rows for one.
	Active interface{ Active() bool }
	// Stateful is a transform that remembers rows. For each run, Start gives a fresh one, which gets every batch in turn.
	Stateful interface{ Start() Transform }
	// PushAllower says whether the transform is free of side effects, so that it need not see every row; and if not, why.
	PushAllower interface {
		AllowPredicatePush() (allowed bool, reason string)
	}
	// Fallible says whether the transform rejects any row that its inputs' types allow.
	Fallible interface{ CanFail() bool }
	// FailureDescriber gives a SQL condition over the inputs that every rejected row meets.
	FailureDescriber interface{ FailsWhen() string }
	// InputExpresser gives an output as a SQL expression over the inputs, or "" if there is none.
	InputExpresser interface{ InputExpr(field string) string }
	// InputGrouper says which inputs receive a filter that reads these fields. A transform's only input is 0.
	InputGrouper interface{ InputGroups(fields []string) []int }
)

type linked struct {
	code   *Code
	user   Transform
	inputs []table.Column
}

func link(name string, t Transform) (*Code, error) {
	c := &Code{Name: name, pos: diag.Pos{File: "transform " + name}}
	inputs, inputErr := columnsOf(t.Inputs(), c.pos)
	outputs, outputErr := columnsOf(t.Outputs(), c.pos)
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	c.Outputs, c.language = outputs, &linked{c, t, inputs}
	_, c.Stateful = t.(Stateful)
	if a, ok := t.(Active); ok {
		c.Active = a.Active()
	}
	c.declared = claims{refusal: "it does not say that it is free of side effects; give it AllowPredicatePush", exprs: map[string]string{}}
	if a, ok := t.(PushAllower); ok {
		allowed, reason := a.AllowPredicatePush()
		if c.declared.refusal = ""; !allowed {
			c.declared.refusal = "its AllowPredicatePush forbids that: " + reason
		}
	}
	if f, ok := t.(FailureDescriber); ok {
		c.declared.fails = f.FailsWhen()
	}
	if f, ok := t.(Fallible); ok && !f.CanFail() {
		c.declared.fails = never.sql
	}
	if e, ok := t.(InputExpresser); ok {
		for _, out := range outputs {
			c.declared.exprs[out.Name] = e.InputExpr(out.Name)
		}
	}
	return c, nil
}

// Receives reports whether the code lets its input receive a filter that reads these fields.
func (c *Code) Receives(fields []string) bool {
	if l, ok := c.language.(*linked); ok {
		if g, ok := l.user.(InputGrouper); ok {
			return slices.Contains(g.InputGroups(fields), 0)
		}
	}
	return true
}

func (l *linked) reads(offered []table.Column) ([]int, error) {
	var places []int
	for _, want := range l.inputs {
		i, err := findInput(offered, want.Name, l.code.pos)
		if err != nil {
			return nil, err
		}
		if have := offered[i].Type; !want.Type.Holds(have) && want.Type != have.Portable() {
			return nil, diag.Usagef(l.code.pos, "the input %q must be %s, but is %s", want.Name, want.Type, have).
				Hintf("cast it in a derive step")
		}
		places = append(places, i)
	}
	return places, nil
}

func (l *linked) infer([]table.Column) claims {
	return claims{fails: always.sql, doubt: "it does not say which rows it rejects; give it CanFail or FailsWhen"}
}

func (l *linked) worker(ctx context.Context, inputs []table.Column) (worker, error) {
	user, converter := l.user, batch.NewConverter(inputs, l.inputs)
	// An array's layout holds values that its type does not: longer text, or more digits.
	loose := slices.Clone(l.code.Outputs)
	for i, c := range loose {
		if c.Type.Kind == table.Decimal {
			loose[i].Type.Precision = table.MaxPrecision
		} else if layout := batch.ArrowType(c.Type); layout.ID() == arrow.STRING {
			loose[i].Type = table.Of(table.Text)
		}
	}
	checker := batch.NewConverter(loose, l.code.Outputs)
	if s, ok := user.(Stateful); ok {
		user = s.Start()
	}
	return func(in batch.Batch, give func(Result) error) error {
		in, err := converter.Convert(in)
		if err != nil {
			return err
		}
		result, err := applySafely(ctx, user, in)
		if err == nil {
			err = l.inspect(result, int(in.NumRows()))
		}
		if err == nil {
			result = withoutRejects(result, l.code.Outputs, int(in.NumRows()))
			err = l.confirm(result, checker)
		}
		if err != nil {
			return diag.Failf(l.code.pos, "%w", err)
		}
		return give(result)
	}, nil
}

func applySafely(ctx context.Context, t Transform, in batch.Batch) (result Result, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
	}()
	return t.Apply(ctx, in)
}

// inspect refuses a result that breaks the rules of Result.
func (l *linked) inspect(r Result, rows int) error {
	outside := func(row int) bool { return row < 0 || row >= rows }
	switch {
	case len(r.Columns) != len(l.code.Outputs):
		return fmt.Errorf("the result has %d columns for %d outputs", len(r.Columns), len(l.code.Outputs))
	case r.Rows != nil && !l.code.Active:
		return errors.New("the result sets Rows, but the transform is not Active")
	case slices.ContainsFunc(r.Rows, outside) || slices.ContainsFunc(r.Rejects, func(r Reject) bool { return outside(r.Row) }):
		return fmt.Errorf("the result names a row outside its batch of %d", rows)
	case r.Rows != nil:
		rows = len(r.Rows)
	}
	for i, out := range l.code.Outputs {
		a, layout := r.Columns[i], batch.ArrowType(out.Type)
		if a == nil || !arrow.TypeEqual(a.DataType(), layout) || a.Len() != rows && (a.Len() > 0 || r.Rows != nil || !l.code.Active) {
			return fmt.Errorf("the output %q must be an array of %d values of Arrow's type %s", out.Name, rows, layout)
		}
		if a.Len() != r.Columns[0].Len() {
			return errors.New("the result's columns differ in length")
		}
	}
	return nil
}

// confirm refuses a value that its output's type does not hold.
func (l *linked) confirm(r Result, checker *batch.Converter) error {
	if len(r.Columns) == 0 {
		return nil
	}
	_, err := checker.Convert(array.NewRecordBatch(batch.Schema(l.code.Outputs), r.Columns, int64(r.Columns[0].Len())))
	return err
}

// withoutRejects gives a result in which each rejected row is named once, and has no place.
func withoutRejects(r Result, outputs []table.Column, rows int) Result {
	if r.Rows == nil && len(r.Columns) > 0 && r.Columns[0].Len() == 0 {
		r.Rows = []int{} // an active transform that appended nothing
	}
	if len(r.Rejects) == 0 {
		return r
	}
	kept, rejected := Result{Rows: []int{}}, make([]bool, rows)
	for _, reject := range r.Rejects {
		if !rejected[reject.Row] {
			rejected[reject.Row], kept.Rejects = true, append(kept.Rejects, reject)
		}
	}
	var places []int
	for place, row := range r.sources(rows) {
		if !rejected[row] {
			places, kept.Rows = append(places, place), append(kept.Rows, row)
		}
	}
	for i, a := range r.Columns {
		kept.Columns = append(kept.Columns, take(batch.NewVector(outputs[i].Type), a, places))
	}
	return kept
}

// sources spells Rows out.
func (r Result) sources(rows int) []int {
	if r.Rows != nil {
		return r.Rows
	}
	all := make([]int, rows)
	for i := range all {
		all[i] = i
	}
	return all
}
