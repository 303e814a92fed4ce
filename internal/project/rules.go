package project

import (
	"strconv"
	"unicode"

	"millrace/internal/diag"
)

// This file holds the rules that tie one key to another.

// needs reports key when it is given without other.
func (d *decoder) needs(keys given, key, other string) {
	if keys.has(key) && !keys.has(other) {
		d.errorf(keys[key], "%q needs %q beside it", key, other)
	}
}

func (m *Mapping) check(d *decoder, keys given) {
	if keys.has("mode") || keys.has("module") {
		return
	}
	for _, t := range m.Targets() {
		if t.Mode.Pos.Line == 0 && t.Module.Pos.Line == 0 {
			d.errorf(t.Pos, `missing key "mode"`).Suggest("", Modes)
		}
	}
}

func (in *Input) check(d *decoder, keys given) {
	d.needs(keys, "sql", "connection")
	d.needs(keys, "steps", "from")
	if keys.has("connection") && !keys.has("sql") {
		d.errorf(keys["connection"], `"connection" needs "sql" beside it`).Hintf("a table is written CONNECTION:TABLE")
	}
	for _, option := range fileOptionNames {
		d.needs(keys, option, "table")
	}
}

func (s *Step) check(d *decoder, keys given) {
	if len(keys) != 1 {
		return
	}
	for key := range keys {
		s.Kind = key
	}
	if s.Kind == "distinct" && !s.Distinct && len(d.faults) == 0 {
		d.errorf(s.Pos, `"distinct" takes only true`).Hintf("to keep duplicates, remove the step")
	}
	if a := s.Aggregate; a != nil && len(a.By)+len(a.Columns) == 0 {
		d.errorf(s.Pos, `"aggregate" needs something in "by" or "columns"`)
	}
	for _, c := range s.Columns {
		switch named := c.Name.Value != ""; {
		case s.Kind == "derive" && !named && c.Value.Value != "":
			d.errorf(c.Value.Pos, "a derived column needs a name").Hintf("write NAME: EXPRESSION")
		case s.Kind == "drop" && named:
			d.errorf(c.Name.Pos, `"drop" takes a list of columns, without expressions`)
		}
	}
}

func (j *Join) check(d *decoder, _ given) { d.alias(&j.With, j.As) }

func (l *Lookup) check(d *decoder, keys given) {
	d.alias(&l.With, l.As)
	switch {
	case l.Multiple != "error" && !keys.has("order_by"):
		d.errorf(keys["multiple"], `"multiple: %s" needs "order_by" beside it`, l.Multiple).Hintf("without an order, the row would be picked by chance")
	case l.Multiple == "error" && keys.has("order_by"):
		d.errorf(keys["order_by"], `"order_by" needs "multiple: first" or "multiple: last" beside it`)
	}
}

func (d *decoder) alias(in *Input, as diag.Text) {
	switch {
	case as.Value == "":
	case in.As.Value != "":
		d.errorf(as.Pos, `"as" is given twice`).Hintf("it is already on line %d", in.As.Pos.Line)
	default:
		in.As = as
	}
}

func (t *Task) check(d *decoder, keys given) {
	d.needs(keys, "overwrite", "load")
	if !keys.has("script") {
		d.needs(keys, "source", "sql")
	}
	d.needs(keys, "template", "sql")
}

func (d *decoder) checkTaskNames(tasks []Task) {
	lines := map[string]int{}
	for _, t := range tasks {
		if line, taken := lines[t.Name]; taken && t.Name != "" {
			d.errorf(t.Pos, "another task is already named %q", t.Name).Hintf("it is on line %d", line)
			continue
		}
		lines[t.Name] = t.Pos.Line
	}
}

func (p *Procedure) check(d *decoder, keys given) {
	d.checkTaskNames(p.Tasks)
	for _, t := range p.Tasks {
		if t.Load != "" {
			d.errorf(t.Pos, `only a module's task can "load"`).Hintf("a procedure has no rows to load; write a mapping")
		}
		if t.SQL.Value != "" && t.Connection.Value == "" && !keys.has("connection") {
			d.errorf(t.Pos, "task %q has no connection", t.Name).Hintf(`add "connection" to the task or to the procedure`)
		}
	}
}

func (m *Module) check(d *decoder, _ given) { d.checkTaskNames(m.Tasks) }

func (o *ModuleOption) check(d *decoder, _ given) {
	if o.Default == nil {
		return
	}
	if value, fault := o.parse(*o.Default); fault != nil {
		d.add(fault)
	} else {
		o.Default.Value = value
	}
}

// Parse checks a value against the option's type. A boolean comes back as "true" or "false".
func (o ModuleOption) Parse(value diag.Text) (string, error) {
	text, fault := o.parse(value)
	if fault != nil {
		return "", fault
	}
	return text, nil
}

func (o ModuleOption) parse(value diag.Text) (string, *diag.Error) {
	switch o.Type {
	case "boolean":
		b, ok := parseBool(value.Value)
		if !ok {
			return "", diag.Usagef(value.Pos, "option %q must be true or false, not %q", o.Name.Value, value.Value)
		}
		return strconv.FormatBool(b), nil
	case "integer":
		if _, err := strconv.ParseInt(value.Value, 10, 64); err != nil {
			return "", diag.Usagef(value.Pos, "option %q must be a whole number, not %q", o.Name.Value, value.Value)
		}
	}
	return value.Value, nil
}

func (s *Set) check(d *decoder, keys given) {
	d.needs(keys, "sql", "connection")
	d.needs(keys, "connection", "sql")
	d.checkVarName(s.Name)
}

func (d *decoder) checkVarName(name diag.Text) {
	if name.Value != "" && !isIdentifier(name.Value) {
		d.add(badVarName(name))
	}
}

func badVarName(name diag.Text) *diag.Error {
	return diag.Usagef(name.Pos, "%q cannot name a variable", name.Value).Hintf("use letters, digits and _, and do not begin with a digit")
}

func isIdentifier(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}
