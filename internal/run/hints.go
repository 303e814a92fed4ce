package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/diag"
	"millrace/internal/dialect"
	"millrace/internal/hint"
)

// This file finds a task's hints, and accounts for each: it is used, or the user is told why not.

// HintTable gives the committed hints, at least those for a job. Beside an error it gives those that it last could.
type HintTable interface {
	Current(ctx context.Context, job string) ([]hint.Row, error)
}

// engine stands for the embedded engine where a connection's name is expected.
const engine = ""

// taskHints is the rows that matched a task as it started.
type taskHints struct {
	rows []matched
	// sets has the hints for each place to which the task sends SQL.
	sets map[string]*hint.Set
	// warned holds what has been said about them.
	warned []string
}

type matched struct {
	hint.Hint
	// general says that the row is for any task, so that it need not suit each one.
	general bool
	refusal error
}

// jobHints gives the rows that are in force for the step's job now.
func (s *step) jobHints(ctx context.Context) []hint.Row {
	if s.Hints == nil {
		return nil
	}
	all, err := s.Hints.Current(ctx, s.job.Job)
	if err != nil {
		s.Observer.Notify(fmt.Sprintf("warning: going on with the hints that were last read: %v", err))
	}
	var rows []hint.Row
	for _, row := range all {
		if row.InJob(s.job.Job, s.job.Module, s.Environment) {
			rows = append(rows, row)
		}
	}
	return rows
}

// rulesOff gives the optimizer's rules that the job's hints switch off, whichever of its tasks they name.
func (s *step) rulesOff(ctx context.Context) []string {
	var off []string
	for _, row := range s.jobHints(ctx) {
		if h, err := row.Parse(); err == nil && h.Rule() != "" && HasTask(s.job, row) {
			if off = slices.DeleteFunc(off, func(rule string) bool { return rule == h.Rule() }); h.Value == "off" {
				off = append(off, h.Rule())
			}
		}
	}
	return off
}

// placesOf lists where a task sends SQL, its own statement's place first. def is nil for a task that no file lists.
func placesOf(name, on string, def *compile.Task) []string {
	var all []string
	if def == nil && (on != "" || strings.HasPrefix(name, "compute")) || def != nil && (def.SQL != nil || def.Load != "" || def.Statements != nil) {
		all = append(all, on)
	}
	if def != nil && def.Source != nil {
		all = append(all, def.SourceConnection)
	}
	return all
}

// tuning says which hints a place takes. It is nil for files, and for a connection whose failure the task will meet.
func (s *step) tuning(ctx context.Context, place string) *dialect.Tuning {
	if place == engine {
		return dialect.DuckDB.Tuning("")
	}
	if d, _ := s.Connections.Dialect(diag.Text{Value: place}); d == nil {
		return nil
	}
	c, err := s.open(ctx, place, s.writes(place))
	if err != nil {
		return nil
	}
	return c.DB.Dialect().Tuning(c.About.Version)
}

// findHints looks the task's hints up, and gives the context for its statements, which has no other task's.
func (t *task) findHints(ctx context.Context, def *compile.Task) context.Context {
	s, where := t.step, placesOf(t.name, t.on, def)
	if len(where) == 0 {
		return hint.With(ctx, nil)
	}
	var usable []hint.Hint
	for _, row := range s.jobHints(ctx) {
		if !row.OnTask(t.name, slices.Index(s.job.Tasks, def)+1) {
			continue
		}
		h, err := row.Parse()
		m := matched{Hint: h, general: row.Task == hint.Any, refusal: err}
		if err == nil {
			m.refusal = t.suits(ctx, h, def, where)
		}
		switch {
		case m.refusal == nil:
			usable = append(usable, h)
		case err == nil && m.general && (h.Kind == hint.Knob || s.fits(ctx, h, jobPlaces(s.job)) == nil):
			continue
		}
		t.hints.rows = append(t.hints.rows, m)
	}
	if len(usable) > 0 {
		t.hints.sets = map[string]*hint.Set{}
		for _, place := range where {
			t.hints.sets[place] = hint.NewSet(s.tuning(ctx, place), usable)
		}
	}
	t.at = where[0]
	return hint.With(ctx, t.hints.sets[t.at])
}

// fits gives the first place's reason if no place can take a hint.
func (s *step) fits(ctx context.Context, h hint.Hint, where []string) error {
	for _, place := range where[1:] {
		if h.Fits(s.tuning(ctx, place)) == nil {
			return nil
		}
	}
	return h.Fits(s.tuning(ctx, where[0]))
}

// suits says why a hint can do nothing for the task.
func (t *task) suits(ctx context.Context, h hint.Hint, def *compile.Task, where []string) error {
	switch {
	case h.Kind != hint.Knob:
		return t.step.fits(ctx, h, where)
	case h.Name == hint.Parallel && (def != nil || !strings.HasPrefix(t.name, "read ")):
		return fmt.Errorf("it is for the task %q", "read CONNECTION")
	case h.Name == hint.BatchSize:
		tuning := t.step.tuning(ctx, where[0])
		if def == nil || (def.SQL == nil || def.Source == nil) && (def.Load == "" || tuning == nil || !tuning.BatchedLoads) {
			return errors.New("the task sends no batches")
		}
	case h.Rule() != "" && t.step.job.Kind != compile.Mapping:
		return errors.New("only a mapping is optimized")
	}
	return nil
}

// jobPlaces lists where a job may send SQL.
func jobPlaces(job *compile.Job) []string {
	var all []string
	for _, def := range job.Tasks {
		all = append(all, placesOf(def.Name, def.Connection, def)...)
	}
	for _, source := range jobSources(job) {
		all = append(all, source, engine)
	}
	for steps := slices.Clone(job.Steps); len(steps) > 0; steps = append(steps[1:], steps[0].Parallel...) {
		if set := steps[0].Set; set != nil && set.Connection != "" {
			all = append(all, set.Connection)
		}
	}
	return all
}

func jobSources(job *compile.Job) []string {
	var all []string
	if job.Plan != nil {
		for _, scan := range job.Plan.Root.Scans() {
			all = append(all, scan.Source.Connection)
		}
	}
	return all
}

// ownTasks are those that a mapping may have beside its module's and its reads.
var ownTasks = []string{"compute", "compute keys", "collect", "create schema", "create work table", "prepare work table", "publish", "drop work tables", "drop leftovers",
	"check", "create rejects", "create watermarks", "recycle", "save rejects", "save watermark", "compute" + forWatermark}

const forWatermark = " for the watermark"

// TaskNames lists the tasks of a job that may send SQL.
func TaskNames(job *compile.Job) []string {
	var names []string
	for _, def := range job.Tasks {
		if len(placesOf(def.Name, def.Connection, def)) > 0 {
			names = append(names, def.Name)
		}
	}
	return append(names, unlistedTasks(job)...)
}

func unlistedTasks(job *compile.Job) []string {
	var names []string
	switch {
	case job.Kind == compile.Package && len(jobPlaces(job)) > 0:
		names = append(names, "set")
	case job.Kind == compile.Mapping:
		names = append(names, ownTasks...)
		for _, source := range jobSources(job) {
			names = append(names, "read "+source, "read "+source+forWatermark)
		}
	}
	return names
}

// HasTask reports whether a row is for any of a job's tasks that may send SQL. It may be, in a mapping that is not built yet.
func HasTask(job *compile.Job, row hint.Row) bool {
	for i, def := range job.Tasks {
		if row.OnTask(def.Name, i+1) && len(placesOf(def.Name, def.Connection, def)) > 0 {
			return true
		}
	}
	return job.Kind == compile.Mapping && job.Plan == nil ||
		slices.ContainsFunc(unlistedTasks(job), func(name string) bool { return row.OnTask(name, 0) })
}

// usedHints gives the hints that have taken effect, in order.
func (t *task) usedHints() []string {
	if t.sql == "" {
		return nil
	}
	var used []string
	for _, m := range t.hints.rows {
		if t.hints.used(m.Hint) && !slices.Contains(used, m.Text) {
			used = append(used, m.Text)
		}
	}
	return used
}

func (th *taskHints) used(h hint.Hint) bool {
	for _, set := range th.sets {
		if slices.Contains(set.Used(), h) {
			return true
		}
	}
	return false
}

// warnOfHints tells of the hints that are skipped. Once the task has ended, that includes comments which found no place.
func (t *task) warnOfHints(ended bool) {
	warn := func(general bool, format string, args ...any) {
		text := fmt.Sprintf(format, args...)
		if slices.Contains(t.hints.warned, text) {
			return
		}
		t.hints.warned = append(t.hints.warned, text)
		if t.notef("warning: %s", text); !general {
			text = fmt.Sprintf("task %q: %s", t.name, text)
		}
		t.step.Observer.Notify("warning: " + t.step.job.Job + ": " + text)
	}
	const skipped = "the hint %.200q is skipped: %v"
	for _, m := range t.hints.rows {
		refusal := m.refusal
		for _, set := range t.hints.sets {
			if refusal == nil {
				refusal = set.Refusal(m.Hint)
			}
		}
		switch {
		case refusal != nil:
			warn(m.general, skipped, m.Text, refusal)
		case !ended || m.general || t.hints.used(m.Hint):
		case m.Slot != "":
			warn(false, skipped, m.Text, fmt.Sprintf("the task does not call ref.hint(%q)", m.Slot))
		default:
			warn(false, skipped, m.Text, "the statement has no place for a comment")
		}
	}
	for _, set := range t.hints.sets {
		for _, remark := range set.Remarks() {
			warn(!slices.ContainsFunc(t.hints.rows, func(m matched) bool { return !m.general }), "a hint comment was sent, but had no effect: %s", remark)
		}
	}
}
