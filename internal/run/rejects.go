package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/module"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/table"
)

// This file gathers the rows that are rejected, and decides whether they are too many.

// rejects gathers a target's rejected rows as text, which holds whatever did not fit.
type rejects struct {
	m  *mapping
	mu sync.Mutex
	// closed says that the flow has been loaded once, and all its rejects are here.
	closed bool
	count  int64
	rules  map[string]int64
	first  string
	// reported are those that the run before has rejected already.
	reported fingerprints

	// known names the columns.
	known []string
	// shown gives, for each of the table's columns of values, the flow's column and the one that was set aside; or -1.
	shown      [][2]int
	rows, keys *textSpool
	// key are the flow's key columns. If one is NULL in a rejected row, which row that was is unknown.
	key     []int
	unknown bool
}

// textSpool is a spool that takes one row at a time.
type textSpool struct {
	*spoolFile
	builder *batch.Builder
}

func newTextSpool(names []string) (*textSpool, error) {
	columns := make([]table.Column, len(names))
	for i, name := range names {
		columns[i] = table.Column{Name: name, Type: table.Of(table.Text)}
	}
	file, err := newSpool(columns)
	if err != nil {
		return nil, err
	}
	return &textSpool{file, batch.NewBuilder(columns, file.add)}, nil
}

// storable spells what no database keeps in text.
var storable = strings.NewReplacer("\x00", `\u0000`)

func (s *textSpool) put(values []*string) error {
	size := 0
	for i, v := range values {
		if v == nil {
			s.builder.Vectors[i].Null()
			continue
		}
		s.builder.Vectors[i].PutString([]byte(strings.ToValidUTF8(storable.Replace(*v), "\ufffd")))
		size += len(*v)
	}
	return s.builder.EndRow(size)
}

func (s *textSpool) all() (*connector.Rows, error) {
	if err := s.builder.Flush(); err != nil {
		return nil, err
	}
	return s.rows()
}

var rejectFacts = []string{plan.RejectRun, plan.RejectJob, plan.RejectRule, plan.RejectMessage, plan.RejectFile, plan.RejectLine, plan.RejectRecycle}

// columns lists what is known of a rejected row: the plan's outputs, and then what only a transform's rejects have.
func (r *rejects) columns() []plan.Column {
	columns := slices.Clone(r.m.plan.Outputs)
	for _, name := range r.m.plan.Shown {
		if r.m.plan.Hidden(name) < 0 {
			columns = append(columns, plan.Column{Column: table.Column{Name: name, Hidden: true}})
		}
	}
	return columns
}

func (r *rejects) open() (err error) {
	var names []string
	r.known = table.Names(plan.Plain(r.columns()))
	for i, c := range r.columns() {
		name, aside := strings.CutPrefix(c.Name, plan.AsidePrefix)
		switch at := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) }); {
		case c.Hidden && !aside || slices.Contains(rejectFacts, name):
		case aside && at >= 0:
			r.shown[at][1] = i
		case aside:
			names, r.shown = append(names, name), append(r.shown, [2]int{-1, i})
		default:
			names, r.shown = append(names, name), append(r.shown, [2]int{i, -1})
		}
	}
	for _, name := range r.m.job.Key {
		r.key = append(r.key, slices.Index(table.Names(plan.Plain(r.m.plan.Outputs)), name))
	}
	if r.rules = map[string]int64{}; r.m.fresh != nil && !r.m.job.Recycle {
		r.reported = countPrints(r.m.fresh.old.Rejected)
	}
	if r.rows, err = newTextSpool(append(names, rejectFacts...)); err == nil && r.m.job.Deletes != "keep" {
		r.keys, err = newTextSpool(r.m.job.Key)
	}
	return err
}

// add takes a row's text, with one value for each of the plan's outputs, or of all the columns.
func (r *rejects) add(values []*string, fault plan.Fault) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.rows == nil {
		if err := r.open(); err != nil {
			return err
		}
	}
	values = append(values, make([]*string, len(r.known)-len(values))...)
	var row []*string
	for _, from := range r.shown {
		var value *string
		if from[0] >= 0 {
			value = values[from[0]]
		}
		// A row that failed a check has its outputs, from which it can be tried again; any other shows what it came with.
		if from[1] >= 0 && values[from[1]] != nil && (!fault.Check || from[0] < 0) {
			value = values[from[1]]
		}
		row = append(row, value)
	}
	if r.m.fresh != nil && !r.m.job.Incremental.Files && !r.m.job.Recycle {
		text, _ := json.Marshal(append(row, &fault.Rule))
		p := xxh3.Hash128(text).Bytes()
		if r.m.fresh.next.Rejected = append(r.m.fresh.next.Rejected, p[:]...); r.reported.take(p) {
			return nil
		}
	}
	origin := func(name string) *string {
		if i := slices.Index(r.known, name); i >= 0 {
			return values[i]
		}
		return nil
	}
	why, recycle := diag.Redact(fault.Message), "no"
	if r.m.job.Recycle && fault.Check {
		recycle = "yes"
	}
	if r.count, r.rules[fault.Rule] = r.count+1, r.rules[fault.Rule]+1; r.first == "" {
		r.first = why
		if file, line := origin(plan.FileColumn), origin(plan.LineColumn); file != nil && line != nil {
			r.first = fmt.Sprintf("line %s of %s: %s", *line, *file, why)
		}
	}
	if r.keys != nil && !r.unknown {
		var key []*string
		for _, i := range r.key {
			key, r.unknown = append(key, values[i]), r.unknown || values[i] == nil || fault.Rule == ragged
		}
		if err := r.keys.put(key); err != nil {
			return err
		}
	}
	return r.rows.put(append(row, &r.m.facts.Run, &r.m.job.Job, &fault.Rule, &why, origin(plan.FileColumn), origin(plan.LineColumn), &recycle))
}

// ragged is the rule for a line with too many or too few fields, whose values may be under the wrong names.
const ragged = "fields"

// rejectLines gives the function with which a file's reader rejects a line, or nil if it may not.
func (m *mapping) rejectLines(read *optimize.Read) func(connector.Rejected) error {
	if !m.tolerant() {
		return nil
	}
	return func(line connector.Rejected) error {
		if m.purpose != "" { // the load will meet it too
			return nil
		}
		m.read.Add(1)
		fault, number := plan.Fault{Rule: "cast", Message: line.Message}, strconv.FormatInt(line.Line, 10)
		if !strings.HasPrefix(line.Message, "column ") {
			fault.Rule = ragged
		}
		for _, target := range m.served() {
			values := make([]*string, len(target.plan.Outputs))
			for i, out := range target.plan.Outputs {
				name := strings.TrimPrefix(out.Name, plan.AsidePrefix)
				switch at := slices.IndexFunc(read.Columns, func(c plan.Column) bool { return c.ID == out.ID && target == m }); {
				case out.Name == plan.FileColumn:
					values[i] = &line.File
				case out.Name == plan.LineColumn:
					values[i] = &number
				case at >= 0:
					values[i] = line.Values[at]
				default:
					// The output may be computed from the column of its name, so the text is shown but is no key.
					if at = table.Match(table.Names(plan.Plain(read.Columns)), name); at >= 0 {
						values[i] = line.Values[at]
						target.rejects.doubt(slices.Contains(target.job.Key, name))
					}
				}
			}
			if !target.rejects.closed {
				if err := target.rejects.add(values, fault); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (r *rejects) doubt(aboutKey bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unknown = r.unknown || aboutKey
}

// errRejects marks the failure of a flow with too many rejects.
var errRejects = errors.New("rejected")

// judge ends the first load of a flow, of which so many rows passed.
func (m *mapping) judge(ctx context.Context, passed int64) error {
	r := &m.rejects
	if r.closed {
		return nil
	}
	r.closed, m.rejected = true, m.rejected+r.count
	for _, what := range slices.Sorted(maps.Keys(m.mended)) {
		m.Observer.Notify(fmt.Sprintf("%s: %d values of %s", m.name, m.mended[what], what))
	}
	if r.count == 0 {
		return nil
	}
	var rules []string
	for _, rule := range slices.Sorted(maps.Keys(r.rules)) {
		rules = append(rules, fmt.Sprintf("%s: %d", rule, r.rules[rule]))
	}
	place := m.to.Name + ":" + m.to.Short(m.rejectsTable()).String()
	if !m.job.MaxRejects.Allows(r.count, r.count+passed) {
		return diag.Failf(diag.Pos{}, "%d of %d rows were %w (%s), and max_rejects is %s; the first: %s", r.count, r.count+passed, errRejects,
			strings.Join(rules, ", "), m.job.MaxRejects, r.first).Hintf("%s is unchanged, and the rows are in %s", m.job.Target, place)
	}
	m.Observer.Notify(fmt.Sprintf("%s: %d of %d rows were rejected (%s), and are in %s", m.name, r.count, r.count+passed, strings.Join(rules, ", "), place))
	return m.keepKeys(ctx)
}

// keepKeys puts the keys of the rejected rows into a work table, so that the module does not take those rows as gone.
func (m *mapping) keepKeys(ctx context.Context) error {
	r := &m.rejects
	if r.keys == nil || m.existing == nil {
		return nil
	}
	rows, err := r.keys.all()
	if err != nil {
		return err
	}
	var columns []table.Column
	for _, name := range m.job.Key {
		columns = append(columns, m.existing.Columns[table.Match(table.Names(m.existing.Columns), name)])
	}
	// Bytes are spelt as hexadecimal digits, which would be taken for the bytes themselves.
	r.unknown = r.unknown || slices.ContainsFunc(columns, func(c table.Column) bool { return c.Type.Kind == table.Bytes }) ||
		converted(rows, columns, nil).Each(ctx, func(batch.Batch) error { return nil }) != nil
	if r.unknown {
		m.Observer.Notify(m.name + ": a rejected row's key cannot be read, so no row is taken as gone in this run")
		return nil
	}
	work, err := m.makeWork(ctx, m.workTable(module.Kept), columns)
	if err == nil {
		err = m.loadOwn(ctx, "keep rejected keys", m.session, work, rows)
	}
	if err != nil {
		return err
	}
	return m.prepareJoins(ctx, work)
}

// Rejected implements module.Load.
func (m *mapping) Rejected() string {
	switch r := &m.rejects; {
	case r.count == 0 || r.keys == nil:
		return "none"
	case r.unknown:
		return "unknown"
	}
	return "kept"
}
