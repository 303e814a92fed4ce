package module

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/hint"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
	"millrace/internal/template"
)

// Subject is what the build stage knows about a job. It is stored in the scenario.
type Subject struct {
	Job string `json:"name"`
	// The rest is set for a mapping only.
	Module  string            `json:"module,omitempty"`
	Options map[string]string `json:"options,omitempty"`
	Target  *plan.Table       `json:"target,omitempty"`
	// Key is the mapping's own key, or else the primary key that its rows keep from their source.
	Key []string `json:"key,omitempty"`
	// These are the mapping's keys of the same names, with their defaults.
	Mode         string        `json:"mode,omitempty"`
	Deletes      string        `json:"deletes,omitempty"`
	Track        []string      `json:"track,omitempty"`
	Effective    string        `json:"effective,omitempty"`
	SurrogateKey string        `json:"surrogate_key,omitempty"`
	Incremental  *Incremental  `json:"incremental,omitempty"`
	MaxRejects   project.Limit `json:"max_rejects,omitzero"`
	Recycle      bool          `json:"recycle,omitempty"`
	SchemaChange string        `json:"on_schema_change,omitempty"`
	NUL          string        `json:"nul,omitempty"`
	OutOfRange   string        `json:"out_of_range,omitempty"`

	Plan *plan.Plan `json:"plan,omitempty"`
}

// Incremental says which rows are new.
type Incremental struct {
	Files    bool      `json:"files,omitempty"`
	Column   string    `json:"column,omitempty"`
	Lookback diag.Text `json:"lookback,omitzero"`
}

// Step is what a step knows once it has started.
type Step struct {
	Run, RunName, Environment string
	Number                    int
	// Began is the run's one reading of the clock.
	Began time.Time
	// Previous is nil for the first step.
	Previous *StepLog
	Open     func(name string) (*connection.Connection, error)
	// Load is nil for a procedure.
	Load Load
	// Hints are those of the task at hand. BeforeTasks says that none has started, so that its hints are still to be read.
	Hints       *hint.Set
	BeforeTasks bool
}

// StepLog is how a step ended.
type StepLog struct {
	Name, Message                        string
	Failed                               bool
	Begin, End                           time.Time
	Inserted, Updated, Deleted, Rejected int64
}

// Load is a mapping's step, as its module sees it.
type Load interface {
	// Target gives the target's full name, and Existing the table as the step found it, or nil.
	Target() table.Name
	Existing() (*table.Table, error)
	HasRows() (bool, error)
	// Flow gives the mapping's rows as a SELECT that the target can run.
	Flow() (*sqlgen.Select, error)
	// InTarget says that the flow runs in the target's database, and ReadsTarget that it may read the target there.
	InTarget() bool
	ReadsTarget() bool
	// EmptyFile names an input file that has no rows and is not allowed to, or is "".
	EmptyFile() string
	// Evolve gives the statements that fit the target to the flow. From then on, Existing is the table as they leave it.
	Evolve() ([]string, error)
	// Rejected says what is known so far of the keys of rejected rows: "none", "kept" in the work table Kept, or "unknown".
	Rejected() string
	// Merged says how many of the rows of the last MERGE were inserted. The rest were updated.
	Merged(inserted int64) error
}

// Host is the ref object of one task. It implements template.Host.
type Host struct {
	*Subject
	// Connection is where the task runs, and Source where its rows come from, if anywhere.
	Connection, Source string
	// Step is nil while a scenario is built.
	Step *Step
}

// method is one method of ref.
type method struct {
	least, most int
	stage       template.Stage
	// why says what an earlier stage lacks.
	why string
	// mapping marks a method that only a module can call.
	mapping bool
	// keys, if set, answer for each value of the first argument.
	keys map[string]method
	// check, if set, refuses arguments. It is given "" for one that is not known yet.
	check  func(h *Host, args []string) error
	answer func(h *Host, args []string) (template.Value, error)
}

var methods = map[string]method{}

func text(answer func(h *Host) string) func(*Host, []string) (template.Value, error) {
	return func(h *Host, _ []string) (template.Value, error) { return template.String(answer(h)), nil }
}

// find gives the method of a call, or the entry for its key once that is known.
func find(call template.Call) (m method, args []string, err error) {
	m, ok := methods[call.Method]
	if !ok {
		known := slices.AppendSeq(template.OwnMethods(), maps.Keys(methods))
		slices.Sort(known)
		return m, nil, diag.Usagef(diag.Pos{}, "ref has no method %s", call.Method).Suggest(call.Method, known)
	}
	if n := len(call.Args); n < m.least || n > m.most {
		fault := diag.Usagef(diag.Pos{}, "%s takes %d to %d arguments, not %d", call.Method, m.least, m.most, n)
		if m.least == m.most {
			fault = diag.Usagef(diag.Pos{}, "%s takes %d arguments, not %d", call.Method, m.least, n)
		}
		return m, nil, fault
	}
	for _, arg := range call.Args {
		switch arg.Kind {
		case template.KindInt:
			args = append(args, strconv.FormatInt(arg.Int, 10))
		case template.KindString, template.Unknown:
			args = append(args, arg.Text)
		default:
			return m, nil, diag.Usagef(diag.Pos{}, "%s takes strings, not a %s", call.Method, arg.Kind)
		}
	}
	if m.keys == nil || call.Args[0].Kind == template.Unknown {
		return m, args, nil
	}
	entry, ok := m.keys[strings.ToUpper(args[0])]
	if !ok {
		return m, nil, diag.Usagef(diag.Pos{}, "%s has no key %q", call.Method, args[0]).Suggest(args[0], slices.Sorted(maps.Keys(m.keys)))
	}
	entry.mapping = entry.mapping || m.mapping
	return entry, args, nil
}

// Check implements template.Host.
func (h *Host) Check(call template.Call) error {
	m, args, err := find(call)
	switch {
	case err != nil:
		return err
	case m.mapping && h.Plan == nil:
		return diag.Usagef(diag.Pos{}, "%s needs a mapping, so only a module's task can call it", call)
	case m.check != nil:
		return m.check(h, args)
	}
	return nil
}

// When implements template.Host.
func (h *Host) When(call template.Call) (template.Stage, string) {
	m, _, _ := find(call)
	return m.stage, m.why
}

// Answer implements template.Host.
func (h *Host) Answer(call template.Call) (template.Value, error) {
	m, args, err := find(call)
	if err != nil {
		return template.Value{}, err
	}
	return m.answer(h, args)
}

// dialect is that of the mapping's target. Files are quoted for as DuckDB would.
func (h *Host) dialect() *dialect.Dialect {
	if d := dialect.Named(h.Target.Dialect); d != nil {
		return d
	}
	return dialect.DuckDB
}

// oneOf refuses a known argument that is not among the choices.
func oneOf(what, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, strings.ToUpper(value)) {
		return nil
	}
	return diag.Usagef(diag.Pos{}, "%q is not %s", value, what).Suggest(value, choices)
}
