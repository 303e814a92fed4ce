package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"millrace/internal/batch"
	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/expr"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file works out which rows are new.
//
// The watermark is the highest value that the source has before it is read. A row with a lower value may still be
// on its way, but only in a transaction that is open by then. So the watermark holds once those have ended, which
// needs no clock and no right to see when they began. Rows at or above it are read again by the next run.

// settling is how long a run waits for open transactions to end.
const settling = time.Second

// fresh is what is new to one target.
type fresh struct {
	old, next mark
	// files are the new files, for a mapping that follows files.
	files []string
}

// findNew reads each target's mark and decides the next. It reports whether there is anything to load.
func (s *step) findNew(ctx context.Context, whole *compile.Job, targets []*mapping) (bool, error) {
	inc := whole.Incremental
	if inc == nil {
		return true, nil
	}
	due := !inc.Files || s.dry != nil
	for _, m := range targets {
		old, err := m.loadMark(ctx)
		if err != nil {
			return false, err
		}
		first := whole.Plan.Root.Scans()[0]
		definition := fmt.Sprintf("%s of %s", inc.Column, first.Source)
		switch appends := m.plan.Hidden(plan.AgainColumn) >= 0; {
		case inc.Files:
			definition = "files of " + first.Source.Connection
		case appends && inc.Lookback.Value != "":
			definition += ", looking back " + inc.Lookback.Value
		}
		if old.Definition != "" && old.Definition != definition {
			if m.job.Mode != "merge" && m.job.Mode != "scd2" {
				return false, diag.Failf(diag.Pos{}, "%s was loaded by %s, and would now be by %s, which could add rows twice", m.job.Target, old.Definition, definition).
					Hintf("%s", m.startOver())
			}
			old = mark{}
		}
		m.fresh = &fresh{old: old, next: mark{Format: markFormat, Definition: definition, Watermark: old.Watermark, Pending: old.Pending}}
		if inc.Files {
			err = m.findFiles(ctx, first.Source)
		} else if s.dry == nil {
			err = m.raiseWatermark(ctx, whole)
		}
		if due = due || len(m.fresh.files) > 0; err != nil {
			return false, err
		}
	}
	if !due {
		s.Observer.Notify(s.name + ": there is no new file")
	}
	return due, nil
}

func (m *mapping) lister(ctx context.Context, source *plan.Source) (connector.Lister, error) {
	from, err := m.open(ctx, source.Connection, false)
	if err != nil {
		return nil, err
	}
	reader, err := from.With(source.Options)
	if err != nil {
		return nil, err
	}
	return reader.(connector.Lister), nil
}

func (m *mapping) findFiles(ctx context.Context, source *plan.Source) error {
	lister, err := m.lister(ctx, source)
	if err != nil {
		return err
	}
	files, err := lister.List(ctx, source.Name)
	m.fresh.next.Files = map[string]takenFile{}
	maps.Copy(m.fresh.next.Files, m.fresh.old.Files)
	for _, f := range files {
		taken, known := m.fresh.old.Files[f.Name]
		if known && taken.Stamp == f.Stamp {
			continue
		}
		digest, err := lister.Digest(ctx, source.Name, f.Name)
		if err != nil {
			return err
		}
		if m.fresh.next.Files[f.Name] = (takenFile{f.Stamp, digest}); known && taken.Digest == digest {
			continue
		}
		if known && m.job.Mode != "merge" && m.job.Mode != "scd2" {
			return diag.Failf(diag.Pos{}, "%s was appended to %s before, and now has other contents", f.Name, m.job.Target).
				Hintf("put the old file back or move this one away; to take corrections, use mode merge")
		}
		m.fresh.files = append(m.fresh.files, f.Name)
	}
	return err
}

// confirmFiles makes sure that the files which were read are the ones whose digests are about to be stored.
func (m *mapping) confirmFiles(ctx context.Context) error {
	source := cmp.Or(m.common, m).plan.Root.Scans()[0].Source
	lister, err := m.lister(ctx, source)
	if err != nil {
		return err
	}
	files, err := lister.List(ctx, source.Name)
	for _, f := range files {
		if _, isNew := slices.BinarySearch(m.fresh.files, f.Name); isNew && m.fresh.next.Files[f.Name].Stamp != f.Stamp {
			return diag.Failf(diag.Pos{}, "%s changed while it was read", f.Name).Hintf("run again once it is complete")
		}
	}
	return err
}

// newFiles lists the files that the flow reads: those that are new to any of its targets.
func (m *mapping) newFiles() (files []string) {
	for _, target := range m.served() {
		files = append(files, target.fresh.files...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// served lists the targets that a flow's rows are for.
func (m *mapping) served() []*mapping {
	if m.routes != nil {
		return m.routes
	}
	return []*mapping{m}
}

func (m *mapping) raiseWatermark(ctx context.Context, whole *compile.Job) (err error) {
	probe := m.newMapping(ctx, whole, whole.Plan.Probe)
	probe.routes, probe.purpose = []*mapping{m}, " for the watermark"
	read := m.read.Load()
	var highest *string
	err = probe.run(ctx, func(rows *connector.Rows) (int64, error) {
		return 1, rows.Each(ctx, func(b batch.Batch) error {
			if arg := newRow(b, rows.Columns).arg(0); !arg.Null {
				highest = &arg.Text
			}
			return nil
		})
	})
	m.read.Store(read)
	if err = errors.Join(err, probe.release(ctx, err)); err != nil {
		m.sources = probe.sources // whose databases say whether another way may do
		return err
	}
	if highest == nil || m.fresh.old.Watermark != nil && *highest == *m.fresh.old.Watermark {
		return nil
	}
	open, err := probe.outlasting(ctx)
	next := &m.fresh.next
	switch waiting := next.Pending; {
	case len(open) == 0:
		next.Watermark, next.Pending = highest, nil
		return err
	case waiting == nil:
	case slices.ContainsFunc(waiting.Open, func(id string) bool { return slices.Contains(open, id) }):
		highest, open = &waiting.Watermark, waiting.Open
	default:
		next.Watermark = &waiting.Watermark
	}
	next.Pending = &pending{*highest, open}
	m.Observer.Notify(fmt.Sprintf("%s: the watermark waits for open transactions in the source (%s), so the next run reads some rows again",
		m.name, strings.Join(open[:min(len(open), 3)], ", ")))
	return err
}

// outlasting lists the transactions that are open in the flow's sources now, and still are a little later.
func (m *mapping) outlasting(ctx context.Context) (all []string, err error) {
	asked := map[*connection.Connection]bool{}
	for _, s := range m.sources {
		if s.from.DB == nil || s.from.DB.Dialect().OpenTransactions == "" || asked[s.from] {
			continue
		}
		asked[s.from] = true
		d := s.from.DB.Dialect()
		sql := fmt.Sprintf(d.OpenTransactions, d.Literal("millrace "+m.facts.Run+" "))
		var open []string
		for wait, deadline := time.Duration(0), time.Now().Add(settling); wait == 0 || len(open) > 0 && time.Now().Before(deadline); wait += 10 * time.Millisecond {
			time.Sleep(d.Stale + wait)
			now, err := s.from.Strings(ctx, sql)
			if err != nil && ctx.Err() == nil {
				m.Observer.Notify(fmt.Sprintf("%s: cannot see the open transactions of %s, so only lookback covers late commits: %v", m.name, s.from.Name, err))
			}
			if wait > 0 {
				now = slices.DeleteFunc(now, func(id string) bool { return !slices.Contains(open, id) })
			}
			open = now
		}
		all = append(all, open...)
	}
	return all, ctx.Err()
}

// fillRoles gives the nodes of an incremental plan their conditions.
func (m *mapping) fillRoles(p *plan.Plan) error {
	for n := range p.Root.All() {
		if n.Role == "" {
			continue
		}
		var windows []*expr.Expr
		for _, target := range m.served() {
			window, err := target.window(n)
			if err != nil {
				return err
			}
			if !slices.ContainsFunc(windows, func(other *expr.Expr) bool { return expr.Same(other, window) }) {
				windows = append(windows, window)
			}
		}
		slot := n.Slots()[0]
		switch now := m.facts.Began.UTC(); {
		case n.Role == plan.Plausible && n.Cursor.Type.Kind.IsMoment():
			// One row dated far ahead must not carry the watermark past the rows to come. A time without a zone may be any zone's.
			if n.Cursor.Type.Kind != table.TimestampTZ {
				now = now.Add(14 * time.Hour)
			}
			*slot = expr.And(windows[0], expr.Test("<=", n.Cursor, expr.As(expr.Quoted(now.Add(time.Second).Format(time.DateTime)), n.Cursor.Type.Portable())))
		case n.Role == plan.Plausible || m.job.Incremental.Files:
			*slot = windows[0]
		case slices.ContainsFunc(windows, (*expr.Expr).IsLiteral):
			*slot = expr.And()
		case (*slot).IsLiteral():
			*slot = expr.Or(windows...)
		default:
			*slot = expr.Or(append(windows, *slot)...)
		}
	}
	return nil
}

// window gives the condition for the rows from a watermark on: this run's, or for Again the next run's.
func (m *mapping) window(n *plan.Node) (*expr.Expr, error) {
	inc := m.job.Incremental
	if inc.Files {
		names := []*expr.Expr{n.Cursor, expr.Quoted("")}
		for _, name := range m.fresh.files {
			names = append(names, expr.Quoted(name))
		}
		return expr.Test("in", names...), nil
	}
	t, watermark := n.Cursor.Type.Portable(), m.fresh.old.Watermark
	if n.Role == plan.Again {
		watermark = m.fresh.next.Watermark
	}
	back, err := lookback(inc.Lookback, t)
	if err != nil || watermark == nil {
		return expr.And(), err
	}
	low := expr.Quoted(*watermark)
	if t.Kind != table.Text {
		low = expr.As(low, t)
	}
	if back != nil && n.Role != plan.Plausible {
		low = expr.As(&expr.Expr{Op: expr.Operator, Text: "-", Args: []*expr.Expr{low, back}}, t)
	}
	return expr.Test(">=", n.Cursor, low), nil
}

// lookback gives what to take from a watermark of a type, or nil.
func lookback(text diag.Text, t table.Type) (*expr.Expr, error) {
	if text.Value == "" {
		return nil, nil
	}
	if n, err := strconv.ParseUint(text.Value, 10, 31); err == nil && t.Kind.IsExact() {
		return expr.Integer(int(n)), nil
	}
	if span, err := project.ParseDuration(text.Value); err == nil && t.Kind.IsMoment() {
		return expr.As(expr.Quoted(fmt.Sprint(span.Microseconds(), " microseconds")), table.Of(table.Interval)), nil
	}
	return nil, diag.Usagef(text.Pos, "cannot look back %s from a watermark of type %s", text.Value, t).
		Hintf("give a time such as 90m or 2d for a date or timestamp, and a whole number for a number")
}
