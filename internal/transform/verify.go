package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/duck"
	"millrace/internal/expr"
	"millrace/internal/table"
)

// trial holds some rows in the engine, beside what the code made of them:
// in the tables given, passed and rejected, whose columns are c0, c1 and so on.
type trial struct {
	*Code
	conn   *duck.Conn
	inputs inputScope
}

// Verify tries a contract against the code, on boundary values and on samples of the inputs.
// It can show that a contract is false, but not that it is true.
func (c *Code) Verify(ctx context.Context, engine *duck.Engine, inputs []Input, contract *Contract, samples []batch.Batch) error {
	conn, err := engine.Connect()
	if err != nil {
		return err
	}
	defer conn.Close()
	t := &trial{c, conn, inputs}
	if err := t.load(ctx, append(slices.Clip(samples), boundaries(t.inputs.columns(), contract)...)); err != nil {
		return err
	}
	return t.judge(ctx, contract)
}

func (t *trial) load(ctx context.Context, given []batch.Batch) error {
	var passed, rejected []batch.Batch
	s := Stream{Columns: t.inputs.columns(), Inputs: Result{}.sources(len(t.inputs))}
	s.Carried = s.Inputs
	s.Emit = func(b batch.Batch) error { passed = append(passed, batch.Keep(b)); return nil }
	s.Reject = func(b batch.Batch) error { rejected = append(rejected, batch.Keep(b)); return nil }
	if err := t.Run(ctx, s, func(_ context.Context, emit batch.Emit) error { return emitAll(given, emit) }); err != nil {
		return err
	}
	if err := t.fill(ctx, "given", s.Columns, given); err != nil {
		return err
	}
	if err := t.fill(ctx, "passed", slices.Concat(s.Columns, t.Outputs), passed); err != nil {
		return err
	}
	return t.fill(ctx, "rejected", append(s.Columns, table.Column{Type: table.Of(table.Text)}), rejected)
}

func emitAll(batches []batch.Batch, emit batch.Emit) error {
	for _, b := range batches {
		if err := emit(b); err != nil {
			return err
		}
	}
	return nil
}

func (t *trial) fill(ctx context.Context, name string, columns []table.Column, batches []batch.Batch) error {
	columns, definitions := slices.Clone(columns), []string{}
	if len(columns) == 0 { // code that reads nothing is tried on one row
		_, err := t.conn.Exec(ctx, "create temp table "+name+" as select 1")
		return err
	}
	for i, c := range columns {
		columns[i] = table.Column{Name: fmt.Sprint("c", i), Type: c.Type}
		definitions = append(definitions, columns[i].Name+" "+expr.TypeName(c.Type))
	}
	if _, err := t.conn.Exec(ctx, "create temp table "+name+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return err
	}
	appender, err := t.conn.Append(ctx, name, columns)
	if err != nil {
		return err
	}
	defer appender.Close()
	emit, free := appender.Writer(ctx)
	defer free()
	if err := emitAll(batches, emit); err != nil {
		return err
	}
	return appender.Flush(ctx)
}

func (t *trial) sql(e *expr.Expr) string {
	if e == nil {
		return never.sql
	}
	return "(" + e.SQL(func(c *expr.Expr) string {
		return fmt.Sprint("c", slices.IndexFunc(t.inputs, func(input Input) bool { return input.ID == c.ID }))
	}) + ")"
}

func (t *trial) judge(ctx context.Context, contract *Contract) error {
	fails, claim := t.sql(contract.Fails), "says that no row fails"
	if contract.Fails != nil {
		claim = fmt.Sprintf("says that a row fails only when %s", contract.Fails)
	}
	shown := func(sql string) string {
		return fmt.Sprintf("case when try(%[1]s is null) is null then 'an error' else coalesce(cast(try(%[1]s) as varchar), 'NULL') end", sql)
	}
	if err := t.refute(ctx, "given", "try("+fails+" is null) is null", claim, "'that condition is an error'"); err != nil {
		return err
	}
	reason := fmt.Sprintf("'the code fails: ' || c%d", len(t.inputs))
	if err := t.refute(ctx, "rejected", fails+" is not true", claim, reason); err != nil {
		return err
	}
	for i, e := range contract.Exprs {
		if e == nil {
			continue
		}
		actual := fmt.Sprint("c", len(t.inputs)+i)
		differs := fmt.Sprintf("%s is not true and try(%s is not distinct from %s) is not true", fails, t.sql(e), actual)
		outcome := "'that is ' || " + shown(t.sql(e)) + " || ' and the code gives ' || " + shown(actual)
		if err := t.refute(ctx, "passed", differs, fmt.Sprintf("says that %s is %s", t.Outputs[i].Name, e), outcome); err != nil {
			return err
		}
	}
	return nil
}

// refute looks for a row that meets a condition, and shows the first.
func (t *trial) refute(ctx context.Context, from, condition, claim, outcome string) error {
	list := outcome
	for i := range t.inputs {
		list += fmt.Sprintf(", cast(c%d as varchar)", i)
	}
	rows, err := t.conn.Strings(ctx, fmt.Sprintf("select %s from %s where %s order by rowid limit 1", list, from, condition))
	if err != nil {
		return diag.Usagef(t.pos, "the contract of %s %s, which cannot be computed: %w", t.Name, claim, err)
	}
	if len(rows) == 0 {
		return nil
	}
	var fields []string
	for i, value := range rows[0][1:] {
		text := "NULL"
		if kind := t.inputs[i].Type.Kind; value != nil {
			if text = *value; !kind.IsNumber() && kind != table.Bool {
				text = batch.Excerpt(text)
			}
		}
		fields = append(fields, t.inputs[i].Name+" = "+text)
	}
	return diag.Usagef(t.pos, "the contract of %s is false: it %s, but for the row (%s) %s", t.Name, claim, strings.Join(fields, ", "), *rows[0][0]).
		Hintf("a contract must hold for every value that the inputs' types allow; correct it, or take it out")
}
