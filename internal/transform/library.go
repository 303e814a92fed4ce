package transform

import (
	"fmt"
	"maps"
	"time"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	startime "go.starlark.net/lib/time"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

type builtin = func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

// newLibrary gives the names that a script has beside Starlark's own, some of which it replaces to teach them decimals.
func newLibrary(now time.Time) starlark.StringDict {
	one, universe := decimal{small: 1}, starlark.Universe
	numbers, clock := maps.Clone(math.Module.Members), maps.Clone(startime.Module.Members)
	for name, f := range numbers {
		if f, ok := f.(*starlark.Builtin); ok {
			numbers[name] = onFloats(f)
		}
	}
	numbers["floor"] = onDecimal(numbers["floor"], func(d decimal) starlark.Value { return d.floorDivided(one).integer() })
	numbers["ceil"] = onDecimal(numbers["ceil"], func(d decimal) starlark.Value { return d.negated().floorDivided(one).negated().integer() })
	numbers["round"] = onDecimal(numbers["round"], func(d decimal) starlark.Value { return d.rounded(0) })
	// Every row sees one reading of the clock, and none sees the machine's time zone.
	clock["now"] = starlark.NewBuiltin("now", func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error) {
		return startime.Time(now.UTC().Truncate(time.Microsecond)), nil
	})
	clock["from_timestamp"] = checked(clock["from_timestamp"], func(v starlark.Value) (starlark.Value, error) {
		return startime.Time(time.Time(v.(startime.Time)).UTC()), nil
	})
	return starlark.StringDict{
		"math":    &starlarkstruct.Module{Name: "math", Members: numbers},
		"time":    &starlarkstruct.Module{Name: "time", Members: clock},
		"json":    json.Module,
		"re":      patternModule(),
		"decimal": starlark.NewBuiltin("decimal", makeDecimal),
		"round":   starlark.NewBuiltin("round", round),
		"min":     starlark.NewBuiltin("min", extreme(syntax.LT)),
		"max":     starlark.NewBuiltin("max", extreme(syntax.GT)),
		"int":     onDecimal(universe["int"], func(d decimal) starlark.Value { return d.integer() }),
		"float":   onDecimal(universe["float"], func(d decimal) starlark.Value { return d.float() }),
		"abs": onDecimal(universe["abs"], func(d decimal) starlark.Value {
			if d.compare(decimal{}) < 0 {
				return d.negated()
			}
			return d
		}),
		"range": checked(universe["range"], func(v starlark.Value) (starlark.Value, error) {
			if n := starlark.Len(v); n > mostSteps || n < 0 {
				return nil, fmt.Errorf("a range may have at most %d numbers", mostSteps)
			}
			return v, nil
		}),
	}
}

func wrap(v starlark.Value, around func(args starlark.Tuple, call func() (starlark.Value, error)) (starlark.Value, error)) starlark.Value {
	f := v.(*starlark.Builtin)
	return starlark.NewBuiltin(f.Name(), func(t *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		return around(args, func() (starlark.Value, error) { return f.CallInternal(t, args, named) })
	})
}

func onDecimal(f starlark.Value, own func(decimal) starlark.Value) starlark.Value {
	return wrap(f, func(args starlark.Tuple, call func() (starlark.Value, error)) (starlark.Value, error) {
		if len(args) == 1 {
			if d, ok := args[0].(decimal); ok {
				return own(d), nil
			}
		}
		return call()
	})
}

func onFloats(f starlark.Value) starlark.Value {
	return wrap(f, func(args starlark.Tuple, call func() (starlark.Value, error)) (starlark.Value, error) {
		for i, arg := range args {
			if d, ok := arg.(decimal); ok {
				args[i] = d.float()
			}
		}
		return call()
	})
}

func checked(f starlark.Value, check func(starlark.Value) (starlark.Value, error)) starlark.Value {
	return wrap(f, func(_ starlark.Tuple, call func() (starlark.Value, error)) (starlark.Value, error) {
		v, err := call()
		if err != nil {
			return nil, err
		}
		return check(v)
	})
}

func makeDecimal(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var x starlark.Value
	if err := starlark.UnpackPositionalArgs(b.Name(), args, named, 1, &x); err != nil {
		return nil, err
	}
	d, ok := toDecimal(x)
	if text, isText := x.(starlark.String); isText {
		d, ok = parseDecimal(string(text))
	}
	if !ok {
		return nil, fmt.Errorf("decimal: %s is not a number", x)
	}
	return d, nil
}

// round gives an int when it is given no places, and else a number of the kind that it was given.
func round(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var x starlark.Value
	var places int8
	if err := starlark.UnpackPositionalArgs(b.Name(), args, named, 1, &x, &places); err != nil {
		return nil, err
	}
	d, ok := toDecimal(x)
	if !ok {
		return nil, fmt.Errorf("round: %s is not a finite number", x)
	}
	d = d.rounded(int(places))
	if _, isInt := x.(starlark.Int); isInt || len(args) == 1 {
		return d.integer(), nil
	}
	if _, isFloat := x.(starlark.Float); isFloat {
		return d.float(), nil
	}
	return d, nil
}

func extreme(beats syntax.Token) builtin {
	return func(t *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		if len(args) < 2 || len(named) > 0 {
			return starlark.Universe[b.Name()].(*starlark.Builtin).CallInternal(t, args, named)
		}
		best := args[0]
		for _, arg := range args[1:] {
			if better, err := compare(beats, arg, best); err != nil {
				return nil, fmt.Errorf("%s: %w", b.Name(), err)
			} else if better {
				best = arg
			}
		}
		return best, nil
	}
}
