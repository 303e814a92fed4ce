package transform

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.starlark.net/starlark"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// applier calls a script for each row of a batch, and stores what it returns.
type applier struct {
	*script
	*machine
	function starlark.Value
	inputs   []table.Column
	outputs  []output
	// order gives, for each return statement that spells out a dict of outputs, the place of each output in it or -1.
	order  [][]int
	values []starlark.Value // of one row of outputs
	result Result
	size   int // of result, in bytes
}

func (s *script) worker(ctx context.Context, inputs []table.Column) (worker, error) {
	m, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	a := &applier{script: s, machine: m, function: m.globals[entry], inputs: inputs, values: make([]starlark.Value, len(s.code.Outputs))}
	for _, c := range s.code.Outputs {
		a.outputs = append(a.outputs, newOutput(c))
	}
	a.order = make([][]int, len(s.returns))
	for i, site := range s.returns {
		for _, out := range a.outputs {
			a.order[i] = append(a.order[i], slices.Index(site.keys, out.Name))
		}
		if site.keys == nil || slices.ContainsFunc(site.keys, func(key string) bool { return a.place(key) < 0 }) {
			a.order[i] = nil
		}
	}
	a.result.Rows = []int{}
	return func(in batch.Batch, give func(Result) error) error {
		stop := context.AfterFunc(ctx, func() { m.thread.Cancel("the run was stopped") })
		defer stop()
		return a.apply(ctx, in, give)
	}, nil
}

func (a *applier) place(name string) int {
	return slices.IndexFunc(a.outputs, func(o output) bool { return o.Name == name })
}

func (a *applier) apply(ctx context.Context, in batch.Batch, give func(Result) error) error {
	r := &row{machine: a.machine, names: table.Names(a.inputs), places: map[string]int{}}
	for i, c := range a.inputs {
		r.fields = append(r.fields, newField(in.Column(i), c.Type, a.code.Stateful))
	}
	args, rows := starlark.Tuple{r}, int(in.NumRows())
	for i := range rows {
		if r.index = i; a.use.whole {
			own := *r // the script may keep it
			args[0] = &own
		}
		a.reset()
		before := len(a.result.Rows)
		returned, err := starlark.Call(&a.thread, a.function, args, nil)
		if err == nil {
			err = a.store(returned, i)
		}
		if err != nil {
			if a.thread.Uncancel(); ctx.Err() != nil {
				return ctx.Err()
			}
			a.reject(i, before, err)
		}
		if len(a.result.Rows) > batch.MaxRows || a.size > batch.MaxBytes {
			if err := a.flush(give, rows); err != nil {
				return err
			}
		}
	}
	return a.flush(give, rows)
}

func (a *applier) reject(row, before int, err error) {
	pos, message := a.blame(err)
	if _, raised := errors.AsType[*starlark.EvalError](err); !raised && a.site >= 0 {
		pos = a.returns[a.site].pos
	}
	a.result.Rows = a.result.Rows[:before]
	a.result.Rejects = append(a.result.Rejects, Reject{row, fmt.Sprintf("%s:%d: %s", pos.File, pos.Line, message)})
	for _, out := range a.outputs {
		out.vector.Truncate(before)
	}
}

func (a *applier) flush(give func(Result) error, rows int) error {
	r := a.result
	if !a.code.Active && len(r.Rows) == rows {
		r.Rows = nil
	}
	for _, out := range a.outputs {
		r.Columns = append(r.Columns, out.vector.Array())
	}
	err := give(r)
	a.result, a.size = Result{Rows: a.result.Rows[:0]}, 0
	for _, out := range a.outputs {
		out.vector.Reset()
	}
	return err
}

func (a *applier) store(returned starlark.Value, row int) error {
	if a.site >= 0 {
		if order := a.order[a.site]; order != nil {
			for i, place := range order {
				if a.values[i] = starlark.None; place >= 0 {
					a.values[i] = a.returned[place]
				}
			}
			return a.put(row)
		}
		for _, key := range a.returns[a.site].keys {
			if a.place(key) < 0 {
				return fmt.Errorf("%q is not one of the outputs", key)
			}
		}
		returned = a.returned[0]
	}
	switch returned := returned.(type) {
	case *starlark.Dict:
		return a.storeDict(returned, row)
	case starlark.NoneType:
		if a.code.Active {
			return nil
		}
	case *starlark.List:
		if a.code.Active {
			return a.storeList(returned, row)
		}
	default:
		return fmt.Errorf("transform must return a dict, not %s", returned.Type())
	}
	return fmt.Errorf("transform returned %s, which needs active = True", returned.Type())
}

func (a *applier) storeList(list *starlark.List, row int) error {
	before := a.size
	for item := range list.Elements() {
		dict, ok := item.(*starlark.Dict)
		if !ok {
			return fmt.Errorf("transform returned a list that holds %s, where a dict is needed", item.Type())
		}
		if err := a.storeDict(dict, row); err != nil {
			return err
		}
		if a.size-before > a.bytes { // one value may be in the list many times
			return errMemory
		}
	}
	return nil
}

func (a *applier) storeDict(dict *starlark.Dict, row int) error {
	for i := range a.values {
		a.values[i] = starlark.None
	}
	for key, value := range dict.Entries() {
		name, _ := key.(starlark.String)
		i := a.place(string(name))
		if i < 0 {
			return fmt.Errorf("%s is not one of the outputs", key)
		}
		a.values[i] = value
	}
	return a.put(row)
}

func (a *applier) put(row int) error {
	for i := range a.outputs {
		out := &a.outputs[i]
		before := len(out.vector.Data)
		if err := out.put(a.values[i]); err != nil {
			return err
		}
		a.size += len(out.vector.Data) - before
	}
	a.result.Rows = append(a.result.Rows, row)
	return nil
}
