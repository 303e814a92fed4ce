package module

import (
	"slices"
	"strconv"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/sqlgen"
	"millrace/internal/table"
	"millrace/internal/template"
)

// This file has the methods that describe a mapping's flow and the state of its target.

// flowMethods give parts of the flow's SELECT.
var flowMethods = map[string]func(s *sqlgen.Select) string{
	"getSelect": (*sqlgen.Select).String,
	"getFrom":   func(s *sqlgen.Select) string { return s.From },
	// Joins are written in FROM, and DISTINCT as GROUP BY.
	"getJoin":   func(*sqlgen.Select) string { return "" },
	"getFilter": func(s *sqlgen.Select) string { return clause("and ", s.Where, " and ") },
	"getGrpBy":  func(s *sqlgen.Select) string { return clause("group by ", s.GroupBy, ", ") },
	"getHaving": func(s *sqlgen.Select) string { return clause("having ", s.Having, " and ") },
}

// NeedsFlow reports whether a template may ask for the flow's SELECT, which then has to run in the target.
func NeedsFlow(p *template.Program) bool {
	return strings.Contains(p.Source.Value, "[EXPRESSION]") ||
		p.Mentions(func(name string) bool { return flowMethods[name] != nil || name == "getExpression" || name == "getPop" })
}

func clause(word string, parts []string, separator string) string {
	if len(parts) == 0 {
		return ""
	}
	return word + strings.Join(parts, separator)
}

func init() {
	ofFlow := func(arguments int, answer func(s *sqlgen.Select, args []string) (string, error)) method {
		return method{least: arguments, most: arguments, mapping: true, stage: template.Step,
			why: "the flow's SQL holds physical names, and depends on where it runs",
			answer: func(h *Host, args []string) (template.Value, error) {
				s, err := h.Step.Load.Flow()
				if err != nil {
					return template.Value{}, err
				}
				sql, err := answer(s, args)
				return template.String(sql), err
			}}
	}
	for name, part := range flowMethods {
		methods[name] = ofFlow(0, func(s *sqlgen.Select, _ []string) (string, error) { return part(s), nil })
	}
	methods["getExpression"] = ofFlow(1, func(s *sqlgen.Select, args []string) (string, error) {
		n, _ := strconv.Atoi(args[0])
		if n < 1 || n > len(s.Columns) {
			return "", diag.Usagef(diag.Pos{}, "the flow has columns 1 to %d, not %s", len(s.Columns), args[0])
		}
		return s.Columns[n-1], nil
	})
	has := func(name string) method {
		return ofFlow(1, func(s *sqlgen.Select, _ []string) (string, error) {
			return map[bool]string{false: "0", true: "1"}[flowMethods[name](s) != ""], nil
		})
	}
	methods["getPop"] = method{least: 1, most: 1, mapping: true, keys: map[string]method{
		"POP_NAME":      {answer: text(func(h *Host) string { return h.Job })},
		"TABLE_NAME":    {answer: text(func(h *Host) string { return h.Target.Name.Name })},
		"LSCHEMA_NAME":  {answer: text(func(h *Host) string { return h.Target.Connection })},
		"DISTINCT_ROWS": {answer: text(func(*Host) string { return "" })},
		"HAS_JOIN":      has("getJoin"),
		"HAS_FILTER":    has("getFilter"),
	}}

	ofTarget := func(answer func(h *Host, existing *table.Table) (template.Value, error)) method {
		return method{stage: template.Step, why: "it depends on the state of the target", answer: func(h *Host, _ []string) (template.Value, error) {
			existing, err := h.existingTable()
			if err != nil {
				return template.Value{}, err
			}
			return answer(h, existing)
		}}
	}
	test := func(holds func(h *Host, existing *table.Table) bool) method {
		return ofTarget(func(h *Host, existing *table.Table) (template.Value, error) {
			return template.Bool(existing != nil && holds(h, existing)), nil
		})
	}
	ofLoad := func(answer func(Load) (template.Value, error)) method {
		return method{stage: template.Step, why: "it depends on the state of the target and the sources",
			answer: func(h *Host, _ []string) (template.Value, error) { return answer(h.Step.Load) }}
	}
	fixed := func(holds func(h *Host) bool) method {
		return method{answer: func(h *Host, _ []string) (template.Value, error) { return template.Bool(holds(h)), nil }}
	}
	methods["getTarget"] = method{least: 1, most: 1, mapping: true, keys: map[string]method{
		"NAME":         {answer: text(func(h *Host) string { return h.Target.String() })},
		"OVERRIDING":   {answer: text(func(h *Host) string { return h.dialect().Overriding })},
		"IS_FILE":      fixed(func(h *Host) bool { return h.Target.Dialect == "" }),
		"UPDATE_JOINS": fixed(func(h *Host) bool { return h.dialect().UpdateJoins }),
		"KEY_LATER":    fixed(func(h *Host) bool { return h.dialect().KeyLater }),
		"EXISTS": ofLoad(func(l Load) (template.Value, error) {
			existing, err := l.Existing()
			return template.Bool(existing != nil), err
		}),
		// Rows that INSERT puts into a truncated table are hidden from older snapshots, which would see it empty.
		"TRUNCATABLE": test(func(h *Host, t *table.Table) bool { return t.Truncatable && !h.Step.Load.InTarget() }),
		"MERGES":      test(func(_ *Host, t *table.Table) bool { return t.Mergeable }),
		"SELF_REFERENCED": test(func(_ *Host, t *table.Table) bool {
			return slices.ContainsFunc(t.ReferencedBy, func(k table.ForeignKey) bool { return k.Table == t.Name })
		}),
		"REFERENCES": ofTarget(references),
		"HAS_ROWS": ofLoad(func(l Load) (template.Value, error) {
			has, err := l.HasRows()
			return template.Bool(has), err
		}),
		"READ_BY_FLOW": ofLoad(func(l Load) (template.Value, error) { return template.Bool(l.ReadsTarget()), nil }),
		"EMPTY_FILE":   ofLoad(func(l Load) (template.Value, error) { return template.Data(l.EmptyFile()), nil }),
	}}
}

// existingTable gives the target if it is a table that exists. A file is not read just to be replaced.
func (h *Host) existingTable() (*table.Table, error) {
	if h.Target.Dialect == "" {
		return nil, nil
	}
	return h.Step.Load.Existing()
}

// references lists the other tables' foreign keys to the target.
func references(h *Host, t *table.Table) (template.Value, error) {
	var all []template.Value
	if t == nil {
		return template.List(), nil
	}
	quoted := func(names []string) template.Value {
		var list []template.Value
		for _, name := range names {
			list = append(list, template.String(h.dialect().Quote(name)))
		}
		return template.List(list...)
	}
	for _, k := range t.ReferencedBy {
		if k.Table != t.Name {
			all = append(all, template.Map(map[string]template.Value{
				"TABLE": template.String(h.dialect().Table(k.Table)), "COLUMNS": quoted(k.Columns), "TARGET_COLUMNS": quoted(k.ParentColumns),
			}))
		}
	}
	return template.List(all...), nil
}
