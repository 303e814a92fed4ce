package template

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Stage says when a tag runs, or when a value becomes known.
type Stage int

// The stages, in order.
const (
	Build   Stage = iota // <% %>
	Step                 // <? ?>
	Task                 // <$ $>
	Execute              // <@ @>
)

// tagSigns holds the character of each stage's tags.
const tagSigns = "%?$@"

var stageNames = []string{"build", "step", "task", "execute"}

func (s Stage) String() string { return stageNames[s] }

// MarshalText gives the stage's name.
func (s Stage) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a stage's name.
func (s *Stage) UnmarshalText(name []byte) error {
	i := slices.Index(stageNames, string(name))
	if i < 0 {
		return fmt.Errorf("unknown stage %q", name)
	}
	*s = Stage(i)
	return nil
}

func (s Stage) opener() string { return "<" + tagSigns[s:s+1] }
func (s Stage) closer() string { return tagSigns[s:s+1] + ">" }

// Host answers the methods of ref, except raw, getVar and getColumn. Its errors need no position:
// the caller adds one, and keeps the hint of a *diag.Error.
type Host interface {
	// Check refuses an unknown method, a wrong number of arguments or a bad argument.
	// Arguments that are not known yet have the kind Unknown. It precedes When and Answer.
	Check(call Call) error
	// When gives the first stage that can answer the call, and why no earlier one can.
	// Arguments may be Unknown here too.
	When(call Call) (stage Stage, why string)
	// Answer is called at that stage or any later one, with all arguments known. So a host
	// at run time must answer build-stage methods too: they may stand in a later tag or a deferred branch.
	Answer(call Call) (Value, error)
}

// OwnMethods lists the methods of ref that never reach the Host.
func OwnMethods() []string { return []string{"getColumn", "getVar", "raw"} }

// Call is a call of a method of ref.
type Call struct {
	Method string
	Args   []Value
}

// String spells the call as a template would.
func (c Call) String() string { return "ref." + c.Method + "(" + spell(c.Args) + ")" }

// Kind is the type of a Value.
type Kind string

// The kinds of Value.
const (
	Unknown    Kind = "unknown" // an argument that is not known yet
	KindNull   Kind = "null"
	KindString Kind = "string"
	KindInt    Kind = "int"
	KindBool   Kind = "boolean"
	KindList   Kind = "list"
	KindMap    Kind = "map"
	KindConcat Kind = "concat"
	KindCall   Kind = "call"
)

// Value is an argument or an answer of a Host. A char argument arrives as a string.
type Value struct {
	Kind Kind
	Text string
	Int  int64
	Bool bool
	// Data marks a string or null that is not trusted as SQL.
	Data bool
	// Items are the elements of a list, the parts of a concatenation, or a map's keys and values in turn.
	Items []Value
	Call  *Call
}

// String makes trusted SQL text.
func String(text string) Value { return Value{Kind: KindString, Text: text} }

// Data makes text that is escaped or checked wherever it is printed.
func Data(text string) Value { return Value{Kind: KindString, Text: text, Data: true} }

// Null makes a missing piece of data.
func Null() Value { return Value{Kind: KindNull, Data: true} }

// Int makes an int, or a long if n needs one.
func Int(n int64) Value { return Value{Kind: KindInt, Int: n} }

// Bool makes a boolean.
func Bool(b bool) Value { return Value{Kind: KindBool, Bool: b} }

// List makes a list.
func List(items ...Value) Value { return Value{Kind: KindList, Items: items} }

// Map makes a map, ordered by key.
func Map(entries map[string]Value) Value {
	keys := make([]string, 0, len(entries))
	for key := range entries {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	v := Value{Kind: KindMap}
	for _, key := range keys {
		v.Items = append(v.Items, String(key), entries[key])
	}
	return v
}

// Concat makes the string that joins its parts, of which some may be Later.
func Concat(parts ...Value) Value { return Value{Kind: KindConcat, Items: parts} }

// Later stands for the answer to another call, which is deferred until its own stage.
func Later(method string, args ...Value) Value {
	return Value{Kind: KindCall, Call: &Call{Method: method, Args: args}}
}

func spell(values []Value) string {
	words := make([]string, len(values))
	for i, v := range values {
		switch v.Kind {
		case KindString:
			words[i] = strconv.Quote(v.Text)
		case KindInt:
			words[i] = strconv.FormatInt(v.Int, 10)
		case KindBool:
			words[i] = strconv.FormatBool(v.Bool)
		case KindList, KindMap:
			words[i] = "{" + spell(v.Items) + "}"
		default:
			words[i] = string(v.Kind)
		}
	}
	return strings.Join(words, ", ")
}

// Datum is the value of a variable or a source column.
type Datum struct {
	Text   string
	Null   bool
	Number bool
}

// Env is what a stage knows.
type Env struct {
	Host Host
	// Variable gives a declared variable's present value.
	Variable func(name string) (value Datum, declared bool)
	// Columns names the source's columns, at the Execute stage.
	Columns []string
	// Column gives a value of the present row. It may be nil for a program that does not vary.
	Column func(index int) Datum
}

// Thrown is the cause of an error that a template raised with throw.
type Thrown struct{ Message string }

func (t *Thrown) Error() string { return t.Message }
