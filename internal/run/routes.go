package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/compile"
	"millrace/internal/connection"
	"millrace/internal/connector"
	"millrace/internal/module"
	"millrace/internal/optimize"
	"millrace/internal/plan"
	"millrace/internal/repository"
	"millrace/internal/table"
)

// This file runs a mapping's step over its one target, or its routes.

// tryMapping runs a mapping, and starts again if it meets a value that another way of running it can take.
func (s *step) tryMapping(ctx context.Context) error {
	alone := len(s.sessions) == 0
	for {
		targets, err := s.runMapping(ctx)
		if err == nil || !alone || s.committed || ctx.Err() != nil {
			return err
		}
		switch {
		case slices.ContainsFunc(targets, func(m *mapping) bool { return m.widens(err) }):
		case s.reach == optimize.Everything && slices.ContainsFunc(targets, func(m *mapping) bool { return m.wentBeyond(err) }):
			s.Observer.Notify(s.name + ": a value is beyond what its database computes exactly, so the embedded engine takes over")
			s.reach = optimize.Certain
		default:
			return err
		}
		s.changes, s.rejected = repository.Changes{}, 0
		s.read.Store(0)
	}
}

func (s *step) newMapping(ctx context.Context, job *compile.Job, p *plan.Plan) *mapping {
	// A flow that has no target of its own is written as if to a place that runs no SQL.
	return &mapping{step: s, job: job, plan: p, ctx: ctx, to: &connection.Connection{},
		snapshots: map[string]connector.Snapshot{}, staged: map[*plan.Source]table.Name{}}
}

// runMapping locks every target, runs the module of each, and commits.
func (s *step) runMapping(ctx context.Context) (targets []*mapping, err error) {
	whole, jobs := s.job, s.job.Routes
	if jobs == nil {
		jobs = []*compile.Job{whole}
	}
	for _, job := range jobs {
		targets = append(targets, s.newMapping(ctx, job, job.Plan))
	}
	flows := slices.Clone(targets)
	defer func() {
		s.job = whole
		for _, m := range flows {
			m.closeSnapshots()
		}
		s.closeSessions()
		for _, m := range flows {
			err = errors.Join(err, m.release(ctx, err))
		}
	}()
	for _, m := range targets {
		if err := m.openTarget(ctx); err != nil {
			return targets, err
		}
		defer func() { s.schemas.settle(m.to, err, m.target.Schema, m.to.Scratch()) }()
	}
	// Every run takes its locks in one order.
	for _, m := range slices.SortedFunc(slices.Values(targets), func(a, b *mapping) int {
		return strings.Compare(a.to.About.Identity+strings.ToLower(a.target.String()), b.to.About.Identity+strings.ToLower(b.target.String()))
	}) {
		if err := m.lockTarget(ctx); err != nil {
			return targets, err
		}
	}
	if due, err := s.findNew(ctx, whole, targets); err != nil || !due {
		return targets, err
	}
	if whole.Routes != nil {
		shared := s.newMapping(ctx, whole, whole.Plan)
		flows, shared.routes = append(flows, shared), targets
		if err := shared.share(ctx); err != nil {
			return targets, err
		}
	}
	for _, m := range targets {
		s.job, s.mapping, s.render = m.job, m, module.NewRenderer(s.render.Vars)
		if err := m.prepare(ctx); err != nil {
			return targets, err
		}
		if err := m.blameType(ctx, s.runTasks(ctx)); err != nil {
			return targets, err
		}
	}
	return targets, s.commit(ctx)
}

func (m *mapping) prepare(ctx context.Context) error {
	if err := m.bindSources(ctx); err != nil {
		return err
	}
	return m.place(ctx)
}

// run runs a flow that has no target.
func (m *mapping) run(ctx context.Context, use func(*connector.Rows) (int64, error)) error {
	if err := m.prepare(ctx); err != nil {
		return err
	}
	if err := m.stageReads(ctx); err != nil || m.dry != nil {
		return err
	}
	defer m.closeSnapshots()
	return m.withFlow(ctx, use)
}

// share computes a mapping's rows once, into a table of the embedded engine that each route reads.
func (m *mapping) share(ctx context.Context) error {
	name, columns := m.stagingTable(), plan.Plain(m.plan.Outputs)
	for _, route := range m.routes {
		route.common = m
	}
	err := m.run(ctx, func(rows *connector.Rows) (int64, error) {
		progress := m.Observer.Rows(m.name, m.expected(m.placement.Direct))
		defer progress.End()
		rows.EngineSQL = ""
		return Stage(ctx, m.Scratch, name, positional(columns), rows, progress.Add)
	})
	m.staged[&plan.Source{}], m.sharedAs = name, name
	if m.dry != nil && err == nil && m.placement.Direct == nil && m.placement.Streamed() == nil {
		return m.explainCompute()
	}
	return err
}

// positional names columns by their places, for a work table that has to hold any names.
func positional(columns []table.Column) []table.Column {
	renamed := slices.Clone(columns)
	for i := range renamed {
		renamed[i].Name = fmt.Sprint("c", i+1)
	}
	return renamed
}
