package transform

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"millrace/internal/diag"
)

// The budgets of one row, and of a script's top level. A step is one turn of a loop, or one call.
const (
	mostSteps = 1_000_000
	stepCost  = 10 // as the interpreter counts
	mostBytes = 128 << 20
	// Reading text adds to the budget, so that a long value alone rejects no row.
	bytesPerByteRead = 16
	mostIntegerBits  = 1 << 16
)

var (
	errMemory  = fmt.Errorf("the script made more than %d MiB of values for one row", mostBytes>>20)
	errTooWide = fmt.Errorf("a number may have at most %d bits", mostIntegerBits)
)

// machine is one running copy of a script.
type machine struct {
	thread  starlark.Thread
	globals starlark.StringDict
	bytes   int              // left in the budget
	pending []starlark.Value // left operands that wait for their right ones
	// site is the return statement that was last reached, or -1, and returned holds its values.
	site     int
	returned []starlark.Value
}

// start runs the script's top level.
func (s *script) start(ctx context.Context) (*machine, error) {
	m := &machine{}
	m.thread.SetMaxExecutionSteps(mostSteps * stepCost)
	m.thread.OnMaxSteps = func(t *starlark.Thread) { t.Cancel(fmt.Sprintf("it took more than %d steps", mostSteps)) }
	m.thread.SetLocal(patternsKey, patterns{})
	names := m.operators()
	for name, value := range s.library {
		names[name] = value
	}
	m.reset()
	var err error
	if m.globals, err = s.program.Init(&m.thread, names); err != nil {
		pos, message := s.blame(err)
		return nil, errors.Join(diag.Usagef(pos, "%s", message), ctx.Err())
	}
	for name, value := range m.globals {
		if name != "state" {
			value.Freeze()
		}
	}
	return m, nil
}

func (m *machine) reset() {
	m.thread.Steps, m.bytes, m.site = 0, mostBytes, -1
	m.pending, m.returned = m.pending[:0], m.returned[:0]
}

// blame finds the script's innermost line in an error.
func (s *script) blame(err error) (diag.Pos, string) {
	if fault, ok := errors.AsType[*starlark.EvalError](err); ok {
		for i := range fault.CallStack {
			if pos := fault.CallStack.At(i).Pos; pos.Line > 0 {
				return position(pos), fault.Msg
			}
		}
	}
	return s.at(entry), err.Error()
}

// operator is a function of one value that is called by indexing.
type operator func(starlark.Value) (starlark.Value, error)

func (operator) String() string        { return "operator" }
func (operator) Type() string          { return "operator" }
func (operator) Freeze()               {}
func (operator) Truth() starlark.Bool  { return true }
func (operator) Hash() (uint32, error) { return 0, nil }

func (o operator) Get(x starlark.Value) (starlark.Value, bool, error) {
	v, err := o(x)
	return v, true, err
}

func (m *machine) operators() starlark.StringDict {
	var collect operator
	collect = func(x starlark.Value) (starlark.Value, error) {
		m.returned = append(m.returned, x)
		return collect, nil
	}
	names := starlark.StringDict{
		hidden + "made": operator(func(x starlark.Value) (starlark.Value, error) { return x, m.spend(sizeOf(x)) }),
		hidden + "grow": starlark.NewBuiltin("call", m.grow),
		hidden + "return": operator(func(site starlark.Value) (v starlark.Value, err error) {
			m.site, err = starlark.AsInt32(site)
			return collect, err
		}),
	}
	for _, op := range paired {
		right := operator(func(y starlark.Value) (starlark.Value, error) {
			x := m.pending[len(m.pending)-1]
			if m.pending = m.pending[:len(m.pending)-1]; op == syntax.STAR {
				if err := m.spend(productSize(x, y)); err != nil {
					return nil, err
				}
			}
			return binary(op, x, y)
		})
		names[hidden+op.String()] = operator(func(x starlark.Value) (starlark.Value, error) {
			m.pending = append(m.pending, x)
			return right, nil
		})
	}
	return names
}

func (m *machine) spend(bytes int) error {
	if m.bytes -= bytes; m.bytes < 0 {
		return errMemory
	}
	return nil
}

// sizeOf estimates the memory of a value, without that of the values in it.
func sizeOf(x starlark.Value) int {
	switch x := x.(type) {
	case starlark.String:
		return len(x)
	case starlark.Bytes:
		return len(x)
	case *starlark.List:
		return 16 * x.Len()
	case starlark.Tuple:
		return 16 * len(x)
	case *starlark.Dict:
		return 512 + 64*x.Len()
	case *starlark.Set:
		return 512 + 64*x.Len()
	}
	return 0
}

// productSize is the memory that repeating a string or a list will take.
func productSize(x, y starlark.Value) int {
	size := sizeOf(x)
	if size == 0 {
		if size, y = sizeOf(y), x; size == 0 {
			return 0
		}
	}
	times, _ := starlark.AsInt32(y) // the interpreter refuses any other count
	return int(min(float64(size)*float64(max(times, 0)), math.MaxInt32))
}

// grow calls a method whose result may be far larger than its arguments, if the budget allows.
func (m *machine) grow(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	if method, ok := args[0].(*starlark.Builtin); ok && len(args) > 1 {
		if err := m.spend(grownSize(method, args[1:])); err != nil {
			return nil, err
		}
	}
	return starlark.Call(thread, args[0], args[1:], named)
}

func grownSize(method *starlark.Builtin, args starlark.Tuple) int {
	text, isText := method.Receiver().(starlark.String)
	if !isText {
		return sizeOf(args[0])
	}
	if old, ok := args[0].(starlark.String); ok && len(args) > 1 {
		return len(text) + strings.Count(string(text), string(old))*sizeOf(args[1])
	}
	size := 0
	if parts, ok := args[0].(starlark.Iterable); ok {
		for part := range starlark.Elements(parts) {
			size += len(text) + sizeOf(part)
		}
	}
	return size
}
