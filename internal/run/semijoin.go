package run

import (
	"context"
	"slices"

	"millrace/internal/optimize"
	"millrace/internal/plan"
)

// This file stages the reads that wait for the keys of a join's other side.

// estimate gives a source's rows, as its database or file reckons them.
func (m *mapping) estimate(logical *plan.Source) int64 {
	switch s := m.sources[logical]; {
	case s == nil || s.table == nil || s.table.View || s.assumed || s.table.Rows < 0 && s.from.DB == nil:
		return optimize.Unknown
	case s.table.Rows < 0:
		return optimize.Uncounted
	default:
		return s.table.Rows
	}
}

// stageRestricted follows the staging of all other reads.
func (m *mapping) stageRestricted(ctx context.Context, scans []*plan.Node) error {
	for _, read := range m.placement.Restricted {
		for _, r := range read.Restrictions {
			if err := m.restrict(ctx, read, r); err != nil {
				return err
			}
		}
		scan := scans[slices.IndexFunc(scans, func(scan *plan.Node) bool { return scan.Source == read.Staged })]
		if err := m.stageRead(ctx, read, scan); err != nil {
			return err
		}
	}
	return nil
}

func (m *mapping) restrict(ctx context.Context, read *optimize.Read, r *optimize.Restriction) error {
	sql, err := m.engineSQL(r.Keys)
	if err != nil {
		return err
	}
	return m.task(ctx, "compute keys", "", func(ctx context.Context, t *task) error {
		t.sending(sql)
		rows, err := m.Engine.Strings(ctx, sql)
		if err != nil {
			return err
		}
		keys := make([]string, len(rows))
		for i, row := range rows {
			keys[i] = *row[0]
		}
		t.rows = int64(len(keys))
		if why := read.Narrow(r, keys); why != nil {
			t.notef("%s is not restricted by them: %v", read.Sources[0], why)
		}
		return nil
	})
}
