package module

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/connection"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/template"
)

// This file has the methods that describe connections, options and the run.

func init() {
	info := map[string]method{
		"TARG_NAME": {mapping: true, answer: text(func(h *Host) string { return h.Target.Name.Name })},
		"POP_NAME":  {answer: text(func(h *Host) string { return h.Job })},
		"KM_NAME":   {answer: text(func(h *Host) string { return h.Module })},
		"INT_NAME":  workName(Integration),
		"COLL_NAME": workName(Collection),
	}
	for prefix, side := range map[string]func(*Host) string{"DEST_": targetOf, "SRC_": sourceOf} {
		sql := func(c *connection.Connection) *dialect.Dialect {
			return cmp.Or(connection.DialectOf(c.Kind), &dialect.Dialect{Product: "File", Now: dialect.DuckDB.Now})
		}
		catalog := func(c *connection.Connection) string { return c.About.Catalog }
		for key, answer := range map[string]func(*connection.Connection) string{
			"USER_NAME":    func(c *connection.Connection) string { return c.About.User },
			"SCHEMA":       func(c *connection.Connection) string { return c.About.Schema },
			"WORK_SCHEMA":  (*connection.Connection).Scratch,
			"CATALOG":      catalog,
			"WORK_CATALOG": catalog,
			"CON_NAME":     func(c *connection.Connection) string { return c.Name },
			"LSCHEMA_NAME": func(c *connection.Connection) string { return c.Name },
			"TECHNO_NAME":  func(c *connection.Connection) string { return sql(c).Product },
			"DATE_FCT":     func(c *connection.Connection) string { return sql(c).Now },
			"DDL_NULL":     func(*connection.Connection) string { return "null" },
		} {
			info[prefix+key] = about(side, answer)
		}
	}
	methods["getInfo"] = method{least: 1, most: 1, keys: info}

	option := method{least: 1, most: 1, check: func(h *Host, args []string) error {
		if _, ok := h.option(args[0]); ok || args[0] == "" {
			return nil
		}
		return diag.Usagef(diag.Pos{}, "no option %q is declared", args[0]).
			Hintf("declare it under options in the module").Suggest(args[0], slices.Sorted(maps.Keys(h.Options)))
	}, answer: func(h *Host, args []string) (template.Value, error) {
		value, _ := h.option(args[0])
		return template.String(value), nil
	}}
	methods["getOption"], methods["getUserExit"] = option, option

	ofRun := func(answer func(s *Step) string) method {
		return method{stage: template.Step, why: "it belongs to a run", answer: func(h *Host, _ []string) (template.Value, error) {
			return template.Data(answer(h.Step)), nil
		}}
	}
	environment := ofRun(func(s *Step) string { return s.Environment })
	methods["getSession"] = method{least: 1, most: 1, keys: map[string]method{
		"SESS_NO":      ofRun(func(s *Step) string { return s.Run }),
		"SESS_NAME":    ofRun(func(s *Step) string { return s.RunName }),
		"CONTEXT_CODE": environment,
		"CONTEXT_NAME": environment,
	}}
	methods["getStep"] = method{least: 1, most: 1, keys: map[string]method{
		"STEP_NAME": {answer: text(func(h *Host) string { return h.Job })},
		"SESS_NO":   ofRun(func(s *Step) string { return s.Run }),
		"NNO":       ofRun(func(s *Step) string { return strconv.Itoa(s.Number) }),
	}}

	previous := map[string]method{}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	for key, answer := range map[string]func(*StepLog) string{
		"MESSAGE":      func(l *StepLog) string { return l.Message },
		"STEP_NAME":    func(l *StepLog) string { return l.Name },
		"STATUS":       func(l *StepLog) string { return map[bool]string{false: "D", true: "E"}[l.Failed] },
		"RC":           func(l *StepLog) string { return map[bool]string{false: "0", true: "1"}[l.Failed] },
		"BEGIN":        func(l *StepLog) string { return l.Begin.UTC().Format(time.DateTime) },
		"END":          func(l *StepLog) string { return l.End.UTC().Format(time.DateTime) },
		"DURATION":     func(l *StepLog) string { return count(int64(l.End.Sub(l.Begin).Round(time.Second).Seconds())) },
		"INSERT_COUNT": func(l *StepLog) string { return count(l.Inserted) },
		"UPDATE_COUNT": func(l *StepLog) string { return count(l.Updated) },
		"DELETE_COUNT": func(l *StepLog) string { return count(l.Deleted) },
		"ERROR_COUNT":  func(l *StepLog) string { return count(l.Rejected) },
	} {
		previous[key] = method{stage: template.Step, why: "the previous step has to end first", answer: func(h *Host, _ []string) (template.Value, error) {
			switch {
			case h.Step.Previous != nil:
				return template.Data(answer(h.Step.Previous)), nil
			case strings.HasSuffix(key, "_COUNT") || key == "DURATION" || key == "RC":
				return template.Data("0"), nil
			}
			return template.Data(""), nil
		}}
	}
	methods["getPrevStepLog"] = method{least: 1, most: 1, keys: previous}
}

func (h *Host) option(name string) (string, bool) {
	for declared, value := range h.Options {
		if strings.EqualFold(declared, name) {
			return value, true
		}
	}
	return "", false
}

func targetOf(h *Host) string { return h.Connection }

// sourceOf is the connection of the task's source, or else of the mapping's first input.
func sourceOf(h *Host) string {
	if h.Source == "" && h.Plan != nil {
		return h.Plan.Root.Scans()[0].Source.Connection
	}
	return cmp.Or(h.Source, h.Connection)
}

// about answers with a fact about one side's connection.
func about(side func(*Host) string, answer func(*connection.Connection) string) method {
	return method{stage: template.Step, why: byEnvironment, answer: func(h *Host, _ []string) (template.Value, error) {
		if side(h) == "" {
			return template.Value{}, errors.New("this task has no connection")
		}
		c, err := h.Step.Open(side(h))
		if err != nil {
			return template.Value{}, err
		}
		return template.String(answer(c)), nil
	}}
}

func workName(kind string) method {
	return method{mapping: true, stage: template.Step, why: "each run has work tables of its own", answer: func(h *Host, _ []string) (template.Value, error) {
		c, err := h.Step.Open(h.Target.Connection)
		if err != nil {
			return template.Value{}, err
		}
		return template.String(h.WorkTable(c, kind).Name), nil
	}}
}
