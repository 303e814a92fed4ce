package module

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/table"
	"millrace/internal/template"
)

// This file has the methods with which a module changes rows in place.

// Beginning is when a key's first version starts. Every database and driver holds it, in every time zone.
const Beginning = "1000-01-01 00:00:00"

func init() {
	// pairs spells the selected columns of the target on two tables.
	pairs := func(most int, spell func(h *Host, left, right []string, columns []listed, args []string) string) method {
		return method{least: 3, most: most, mapping: true, stage: template.Step, why: "it depends on the columns that the target has",
			check: func(_ *Host, args []string) error { _, err := parseSelector(args[2]); return err },
			answer: func(h *Host, args []string) (template.Value, error) {
				columns, err := h.selected(args[2])
				var left, right []string
				for _, c := range columns {
					left, right = append(left, args[0]+"."+h.dialect().Quote(c.Name)), append(right, args[1]+"."+h.dialect().Quote(c.Name))
				}
				if len(columns) == 0 {
					return template.String(""), err
				}
				return template.String(spell(h, left, right, columns, args)), nil
			}}
	}
	methods["getMatch"] = pairs(4, func(h *Host, left, right []string, columns []listed, args []string) string {
		tests := make([]string, len(columns))
		for i, c := range columns {
			if tests[i] = left[i] + " = " + right[i]; !c.NotNull && c.filledWithNull && (len(args) < 4 || args[3] != "NOT_NULL") {
				tests[i] = fmt.Sprintf(h.dialect().Same, left[i], right[i])
			}
		}
		return strings.Join(tests, " and ")
	})
	methods["getChanged"] = pairs(3, func(h *Host, left, right []string, columns []listed, _ []string) string {
		types := make([]table.Type, len(columns))
		for i, c := range columns {
			if types[i] = c.Type; c.Collated {
				types[i].Kind = table.Other // whose equality is not to be trusted
			}
		}
		return h.dialect().Differ(left, right, types)
	})
	methods["getEvolution"] = method{mapping: true, stage: template.Step, why: "it depends on the columns that the target has",
		answer: func(h *Host, _ []string) (template.Value, error) {
			statements, err := h.Step.Load.Evolve()
			return template.String(strings.Join(statements, ";\n")), err
		}}
	methods["setNbInsert"] = method{least: 1, most: 1, mapping: true, stage: template.Task, why: "the rows have to be written first",
		answer: func(h *Host, args []string) (template.Value, error) {
			inserted, err := strconv.ParseInt(args[0], 10, 64)
			if err != nil {
				return template.Value{}, fmt.Errorf("%q is not a number of rows", args[0])
			}
			return template.String(""), h.Step.Load.Merged(inserted)
		}}

	ofRun := func(answer func(h *Host) string) method {
		return method{stage: template.Step, why: "it belongs to a run", answer: text(answer)}
	}
	methods["getMode"] = method{least: 1, most: 1, mapping: true, keys: map[string]method{
		"NAME":      {answer: text(func(h *Host) string { return h.Mode })},
		"DELETES":   {answer: text(func(h *Host) string { return h.Deletes })},
		"BEGINNING": {answer: text(func(h *Host) string { return h.moment(Beginning) })},
		"NOW":       ofRun((*Host).now),
		"EFFECTIVE": ofRun((*Host).effective),
		"KEY_INDEX": ofRun((*Host).keyIndex),
		"REJECTED":  {stage: template.Task, why: "the flow has to be loaded first", answer: text(func(h *Host) string { return h.Step.Load.Rejected() })},
	}}
}

func (h *Host) selected(text string) ([]listed, error) {
	selects, err := parseSelector(text)
	if err != nil {
		return nil, err
	}
	columns, err := h.targetColumns()
	return slices.DeleteFunc(columns, func(c listed) bool { return !selects(c) }), err
}

func (h *Host) moment(text string) string {
	if d := h.dialect(); strings.HasPrefix(d.Moment, "cast(") {
		return fmt.Sprintf(d.Moment, d.Literal(text))
	}
	return h.dialect().Literal(text)
}

func (h *Host) now() string { return h.moment(h.Step.Began.UTC().Format("2006-01-02 15:04:05.999999")) }

// effective is when the change in a row of the work table w happened.
func (h *Host) effective() string {
	columns, _ := h.targetColumns() // whose error has come up before
	if i := slices.IndexFunc(columns, func(c listed) bool { return c.output > 0 && h.Plan.Outputs[c.output-1].Name == h.Effective }); i >= 0 {
		return "coalesce(" + fmt.Sprintf(h.dialect().Moment, "w."+h.dialect().Quote(columns[i].Name)) + ", " + h.now() + ")"
	}
	return h.now()
}

// keyIndex is the statement that indexes a new table by its key, where its primary key does not.
func (h *Host) keyIndex() string {
	c, err := h.Step.Open(h.Target.Connection)
	if err != nil || !h.dialect().KeyIndexes || slices.Equal(h.Primary(), h.Key) {
		return ""
	}
	d := h.dialect()
	name := d.Quote(d.Fit(h.WorkPrefix() + h.Step.Run + "_key"))
	return fmt.Sprintf("create %sindex %s on %s (%s)", map[bool]string{false: "unique "}[h.Mode == "scd2"], name, d.Table(h.NewTable(c)), d.QuoteAll(h.Key))
}
