package module

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/diag"
	"millrace/internal/plan"
	"millrace/internal/table"
	"millrace/internal/template"
)

// This file has the methods that repeat a pattern for each column or table.

// listed is a column as a list sees it.
type listed struct {
	table.Column
	position int
	// output is its place in the flow, from 1, or 0 if the flow does not fill it.
	output       int
	key, primary bool
	// filledWithNull says that the flow may have NULL for it.
	filledWithNull bool
	// role is the selector of what the column is to a mode that keeps history, if anything.
	role string
}

type fields[T any] map[string]func(h *Host, item T) template.Value

func plain[T any](answer func(h *Host, item T) string) func(*Host, T) template.Value {
	return func(h *Host, item T) template.Value { return template.String(answer(h, item)) }
}

var columnFields = func() fields[listed] {
	name := plain(func(h *Host, c listed) string { return h.dialect().Quote(c.Name) })
	kind := plain(func(h *Host, c listed) string { return h.dialect().Type(c.Type) })
	return fields[listed]{
		"COL_NAME": name, "CX_COL_NAME": name,
		"DEST_CRE_DT": kind, "DEST_WRI_DT": kind, "DEST_DT": kind,
		"COL_HEADING":   plain(func(_ *Host, c listed) string { return c.Name }),
		"POS":           plain(func(_ *Host, c listed) string { return strconv.Itoa(c.position) }),
		"ALIAS_SEP":     plain(func(*Host, listed) string { return "as" }),
		"LONGC":         plain(func(_ *Host, c listed) string { return strconv.Itoa(c.Type.Length + c.Type.Precision) }),
		"SCALE":         plain(func(_ *Host, c listed) string { return strconv.Itoa(c.Type.Scale) }),
		"COL_MANDATORY": plain(func(_ *Host, c listed) string { return map[bool]string{false: "0", true: "1"}[c.NotNull] }),
		"NOT_NULL":      plain(func(_ *Host, c listed) string { return map[bool]string{true: " not null"}[c.NotNull || c.primary] }),
		"BYTEWISE": plain(func(h *Host, c listed) string {
			if c.Type.Kind != table.Text || h.dialect().Bytewise == "" {
				return ""
			}
			return " collate " + h.dialect().Bytewise
		}),
		"EXPRESSION": func(_ *Host, c listed) template.Value {
			if c.output == 0 {
				return template.String("null")
			}
			return template.Later("getExpression", template.Int(int64(c.output)))
		},
	}
}()

var tableFields = func() fields[*plan.Source] {
	name := plain(func(_ *Host, s *plan.Source) string { return s.Name.Name })
	return fields[*plan.Source]{
		"RES_NAME": name, "TABLE_NAME": name,
		"TABLE_ALIAS":   plain(func(_ *Host, s *plan.Source) string { return s.Alias }),
		"POP_TAB_ALIAS": plain(func(_ *Host, s *plan.Source) string { return s.Alias }),
		"LSCHEMA_NAME":  plain(func(_ *Host, s *plan.Source) string { return s.Connection }),
		"CATALOG":       func(_ *Host, s *plan.Source) template.Value { return later("getCatalogName", s.Connection, "D") },
		"WORK_SCHEMA":   func(_ *Host, s *plan.Source) template.Value { return later("getSchemaName", s.Connection, "W") },
		"SCHEMA": func(_ *Host, s *plan.Source) template.Value {
			if s.Name.Schema != "" {
				return template.String(s.Name.Schema)
			}
			return later("getSchemaName", s.Connection, "D")
		},
	}
}()

func later(method, connection, place string) template.Value {
	return template.Later(method, template.String(connection), template.String(place))
}

// list is the arguments ([start,] pattern, separator [, end] [, selector]).
type list struct{ start, pattern, separator, end, selector string }

// listArgs reads them as ODI does: three end in a selector, and four in an end. Where that cannot be meant, the pattern's place decides.
func listArgs(args []string) list {
	switch {
	case len(args) == 2:
		return list{pattern: args[0], separator: args[1]}
	case len(args) == 3 && !fieldPattern.MatchString(args[0]) && fieldPattern.MatchString(args[1]):
		return list{start: args[0], pattern: args[1], separator: args[2]}
	case len(args) == 3:
		return list{pattern: args[0], separator: args[1], selector: args[2]}
	}
	args = append(args, "")
	return list{args[0], args[1], args[2], args[3], args[4]}
}

var fieldPattern = regexp.MustCompile(`\[([A-Z][A-Z_]{2,})\]`)

func (f fields[T]) check(pattern string) error {
	for _, match := range fieldPattern.FindAllStringSubmatch(pattern, -1) {
		if f[match[1]] == nil {
			return diag.Usagef(diag.Pos{}, "a pattern has no field %s", match[0]).Suggest(match[1], slices.Sorted(maps.Keys(f)))
		}
	}
	return nil
}

// repeat fills the pattern for each item. An empty list gives nothing, not even its start and end.
func (f fields[T]) repeat(h *Host, l list, items []T) template.Value {
	if len(items) == 0 {
		return template.String("")
	}
	places := fieldPattern.FindAllStringSubmatchIndex(l.pattern, -1)
	var parts []template.Value
	var known strings.Builder
	known.WriteString(l.start)
	for i, item := range items {
		if i > 0 {
			known.WriteString(l.separator)
		}
		done := 0
		for _, at := range places {
			known.WriteString(l.pattern[done:at[0]])
			done = at[1]
			if value := f[l.pattern[at[2]:at[3]]](h, item); value.Kind == template.KindString {
				known.WriteString(value.Text)
			} else {
				parts = append(parts, template.String(known.String()), value)
				known.Reset()
			}
		}
		known.WriteString(l.pattern[done:])
	}
	known.WriteString(l.end)
	if parts == nil {
		return template.String(known.String())
	}
	return template.Concat(append(parts, template.String(known.String()))...)
}

func init() {
	ofColumns := func(stage template.Stage, always string, columns func(*Host) ([]listed, error)) method {
		return method{least: 2, most: 5, mapping: true, stage: stage, why: "it depends on the columns that the target has",
			check: func(_ *Host, args []string) error {
				l := listArgs(args)
				_, err := parseSelector(l.selector)
				return errors.Join(columnFields.check(l.pattern), err)
			},
			answer: func(h *Host, args []string) (template.Value, error) {
				l := listArgs(args)
				all, err := columns(h)
				if err != nil {
					return template.Value{}, err
				}
				selects, err := parseSelector(cmp.Or(always, l.selector))
				if err != nil {
					return template.Value{}, err
				}
				return columnFields.repeat(h, l, slices.DeleteFunc(all, func(c listed) bool { return !selects(c) })), nil
			}}
	}
	flow := func(h *Host) ([]listed, error) { return h.flowColumns(), nil }
	methods["getColList"] = ofColumns(template.Build, "", flow)
	methods["getTargetColList"] = ofColumns(template.Step, "", (*Host).targetColumns)
	methods["getPKColList"] = ofColumns(template.Build, "PK", func(h *Host) ([]listed, error) {
		columns := h.flowColumns()
		slices.SortStableFunc(columns, func(a, b listed) int { return slices.Index(h.Key, a.Name) - slices.Index(h.Key, b.Name) })
		return columns, nil
	})
	methods["getSrcTablesList"] = method{least: 2, most: 4, mapping: true,
		check: func(_ *Host, args []string) error { return tableFields.check(listArgs(args).pattern) },
		answer: func(h *Host, args []string) (template.Value, error) {
			var sources []*plan.Source
			for _, scan := range h.Plan.Root.Scans() {
				if scan.Source.Query == nil {
					sources = append(sources, scan.Source)
				}
			}
			return tableFields.repeat(h, listArgs(args), sources), nil
		}}
}

// Primary names the primary key of a table that is made. A mode that matches by key allows NULL in it, which no primary key does.
func (h *Subject) Primary() []string {
	nullable := func(c plan.Column) bool { return !c.NotNull && slices.Contains(h.Key, c.Name) }
	switch {
	case h.SurrogateKey != "":
		return []string{h.SurrogateKey}
	case h.Mode == "scd2" || h.Mode == "merge" && slices.ContainsFunc(h.Plan.Visible(), nullable):
		return nil
	}
	return h.Key
}

// flowColumns lists the columns of a table that is made: a surrogate key, the flow's, and those that the mode keeps.
func (h *Host) flowColumns() []listed {
	outputs := len(h.Plan.Visible())
	roles := map[string]string{plan.Deleted: "DELETED", plan.ValidFrom: "SCD_START", plan.ValidTo: "SCD_END", plan.IsCurrent: "SCD_FLAG"}
	var columns []listed
	for i, c := range h.dialect().Layout(append(plan.Plain(h.Plan.Visible()), h.Plan.Added...), h.Key) {
		l := listed{Column: c, key: slices.Contains(h.Key, c.Name), primary: slices.Contains(h.Primary(), c.Name), output: i + 1, filledWithNull: !c.NotNull}
		switch {
		case i >= outputs:
			l.output, l.role = 0, cmp.Or(roles[c.Name], "SCD_SK")
		case l.key:
			l.role = "SCD_NK"
		case slices.Contains(h.Track, c.Name) || len(h.Track) == 0 && c.Name != h.Effective:
			l.role = "SCD_INS"
		default:
			l.role = "SCD_UPD"
		}
		if columns = append(columns, l); l.role == "SCD_SK" {
			columns = slices.Insert(columns[:i], 0, l)
		}
	}
	for i := range columns {
		columns[i].position = i + 1
	}
	return columns
}

// targetColumns lists the target's own columns or, if it is still to be made, the flow's.
func (h *Host) targetColumns() ([]listed, error) {
	t, err := h.existingTable()
	if t == nil {
		return h.flowColumns(), err
	}
	names := table.Names(t.Columns)
	columns := make([]listed, len(t.Columns))
	key := t.Key
	if len(key) == 0 && len(t.ReferencedBy) > 0 {
		key = t.ReferencedBy[0].ParentColumns
	}
	for i, c := range t.Columns {
		columns[i] = listed{Column: c, position: i + 1, primary: slices.Contains(key, c.Name), key: len(h.Key) == 0 && slices.Contains(key, c.Name)}
	}
	for _, c := range h.flowColumns() {
		if i := table.Match(names, c.Name); i >= 0 {
			columns[i].output, columns[i].key, columns[i].role = c.output, columns[i].key || c.key, c.role
			columns[i].filledWithNull = !c.NotNull
		}
	}
	return columns, nil
}
