package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/plan"
	"millrace/internal/project"
	"millrace/internal/table"
)

// This file takes out of a flow the rows that must not reach the target: those it has already, and the rejected.

// fingerprint stands for a row's values.
type fingerprint [16]byte

// fingerprints counts rows, since a table may hold one twice.
type fingerprints map[fingerprint]int

func countPrints(stored []byte) fingerprints {
	all := fingerprints{}
	for one := range slices.Chunk(stored, len(fingerprint{})) {
		all[fingerprint(one)]++
	}
	return all
}

// take reports whether a row is among them, and uses it up.
func (f fingerprints) take(p fingerprint) bool {
	if f[p] == 0 {
		return false
	}
	f[p]--
	return true
}

// print gives the fingerprint of some of a row's columns. NULL adds nothing, so a new column leaves old rows as they were.
func (r *row) print(columns []int) fingerprint {
	r.buffer = r.buffer[:0]
	for _, i := range columns {
		if !r.batch.Column(i).IsNull(r.index) {
			start := len(r.buffer)
			r.buffer = r.formatters[i](r.buffer, r.index)
			r.buffer = append(strconv.AppendInt(append(r.buffer, 0), int64(len(r.buffer)-start), 10), r.columns[i].Name...)
		}
	}
	return xxh3.Hash128(r.buffer).Bytes()
}

// sieve is one pass over a flow.
type sieve struct {
	*mapping
	columns, into []table.Column
	key           []string
	// fault and again are the places of those hidden outputs, or -1.
	fault, again int
	identity     []int
	// repeat marks a second load of the same flow, whose rows are accounted for.
	repeat bool
	// lined says that the source names a row that does not fit.
	lined bool

	mu     sync.Mutex
	loaded fingerprints
}

// tolerant reports whether a value that does not fit rejects its row, and not the run.
func (m *mapping) tolerant() bool {
	return slices.ContainsFunc(m.served(), func(target *mapping) bool { return target.job.MaxRejects != (project.Limit{}) })
}

func (m *mapping) mends() bool { return m.job.NUL != "keep" || m.job.OutOfRange != "keep" }

// sifted gives a flow's visible columns as a table's, without the rows that must not reach it.
func (m *mapping) sifted(rows *connector.Rows, into []table.Column, key []string) *connector.Rows {
	if len(rows.Columns) == len(into) && !m.tolerant() && !m.mends() {
		return converted(rows, into, key)
	}
	p := m.placement.Plan
	s := &sieve{mapping: m, columns: rows.Columns, into: into, key: key, fault: p.Hidden(plan.FaultColumn), again: p.Hidden(plan.AgainColumn), repeat: m.rejects.closed, lined: rows.Lined}
	for i, c := range p.Outputs {
		if c.Hidden && strings.HasPrefix(c.Name, plan.IdentityPrefix) {
			s.identity = append(s.identity, i)
		}
	}
	if s.again >= 0 {
		s.loaded = countPrints(m.fresh.old.Loaded)
	}
	out := &connector.Rows{Columns: rows.Columns[:len(into)], SQL: rows.SQL}
	for _, part := range rows.Parts {
		out.Parts = append(out.Parts, connector.Part{Read: func(ctx context.Context, emit batch.Emit) error {
			pass := &pass{sieve: s, taker: batch.NewTaker(out.Columns), converter: batch.NewConverter(out.Columns, into), emit: emit}
			return part.Read(ctx, pass.sift)
		}})
	}
	return out
}

// pass is a sieve's work on one part.
type pass struct {
	*sieve
	taker     *batch.Taker
	converter *batch.Converter
	emit      batch.Emit
	kept      []int
}

func (p *pass) sift(b batch.Batch) error {
	b = p.mend(b)
	r := newRow(b, p.columns)
	var faults *array.Int32
	if p.fault >= 0 {
		faults = b.Column(p.fault).(*array.Int32)
	}
	p.kept = p.kept[:0]
	for ; r.index < int(b.NumRows()); r.index++ {
		var fault plan.Fault
		switch {
		case p.again >= 0 && p.seenBefore(r):
			continue
		case faults != nil && !faults.IsNull(r.index):
			fault = p.placement.Plan.Faults[faults.Value(r.index)-1]
		case p.job.NUL == "reject":
			fault = p.withNUL(r)
		}
		if fault.Rule == "" {
			p.kept = append(p.kept, r.index)
		} else if err := p.reject(r, fault); err != nil {
			return err
		}
	}
	return p.convert(r, p.kept)
}

// seenBefore reports whether an earlier run appended a row, and notes it for the next if that will read it too.
func (s *sieve) seenBefore(r *row) bool {
	again := r.batch.Column(s.again).(*array.Boolean)
	if again.IsNull(r.index) || !again.Value(r.index) && len(s.fresh.old.Loaded) == 0 {
		return false
	}
	p := r.print(s.identity)
	s.mu.Lock()
	defer s.mu.Unlock()
	if again.Value(r.index) && !s.repeat {
		s.fresh.next.Loaded = append(s.fresh.next.Loaded, p[:]...)
	}
	return s.loaded.take(p)
}

func (s *sieve) withNUL(r *row) plan.Fault {
	for i, c := range s.columns[:len(s.into)] {
		if kind := c.Type.Kind; (kind == table.Text || kind == table.JSON) && !r.batch.Column(i).IsNull(r.index) {
			if _, has := batch.WithoutNUL(batch.Bytes(r.batch.Column(i), r.index), kind, ""); has {
				return plan.Fault{Rule: "nul", Message: fmt.Sprintf("column %q holds a NUL character", c.Name)}
			}
		}
	}
	return plan.Fault{}
}

// mend changes the values that the user asked to have changed, and counts them.
func (s *sieve) mend(b batch.Batch) batch.Batch {
	if !s.mends() {
		return b
	}
	arrays := slices.Clone(b.Columns())
	for i, c := range s.columns[:len(s.into)] {
		count := func(what string, a arrow.Array, changed int) {
			if arrays[i] = a; changed > 0 && !s.repeat {
				s.mu.Lock()
				defer s.mu.Unlock()
				s.mended[fmt.Sprintf("column %q %s", c.Name, what)] += changed
			}
		}
		if with, ok := map[string]string{"strip": "", "replace": "\ufffd"}[s.job.NUL]; ok {
			a, changed := batch.ReplaceNUL(arrays[i], c.Type, with)
			count("held NUL characters (nul: "+s.job.NUL+")", a, changed)
		}
		if s.job.OutOfRange != "keep" {
			a, changed := batch.Confine(arrays[i], c.Type, s.job.OutOfRange == "clamp")
			count("were out of range (out_of_range: "+s.job.OutOfRange+")", a, changed)
		}
	}
	return array.NewRecordBatch(b.Schema(), arrays, b.NumRows())
}

// convert emits rows as the target's types. Where some do not fit and may be rejected, it halves them until it has those.
func (p *pass) convert(r *row, rows []int) error {
	if len(rows) == 0 {
		return nil
	}
	exact, err := p.converter.Convert(p.taker.Take(r.batch, rows))
	misfit, unfit := errors.AsType[*batch.Misfit](err)
	switch {
	case err == nil:
		err = p.emit(exact)
	case !unfit || !p.tolerant() || p.widening(misfit.Column) != nil:
	case len(rows) > 1:
		if err := p.convert(r, rows[:len(rows)/2]); err != nil {
			return err
		}
		return p.convert(r, rows[len(rows)/2:])
	default:
		r.index = rows[0]
		return p.reject(r, plan.Fault{Rule: "cast", Message: misfit.Error()})
	}
	if misfit, ok := errors.AsType[*batch.Misfit](err); ok && misfit.Where == "" && misfit.Row < len(rows) {
		if misfit.Row = rows[misfit.Row]; !p.lined {
			misfit.Where = batch.Locate(r.batch, p.columns, naming(p.columns[:len(p.into)], p.key), misfit.Row)
		}
	}
	return err
}

func (s *sieve) reject(r *row, fault plan.Fault) error {
	if s.repeat {
		return nil
	}
	values := make([]*string, len(s.columns))
	for i := range values {
		if arg := r.arg(i); !arg.Null {
			values[i] = &arg.Text
		}
	}
	return s.rejects.add(values, fault)
}
