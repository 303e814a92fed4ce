// Package optimize rewrites a plan to do less work, and decides where each part of it runs.
// No rule changes the rows that a mapping gives, or brings about an error.
package optimize

import (
	"fmt"
	"slices"

	"millrace/internal/plan"
)

// Decision is a rewrite that was made or refused.
type Decision struct {
	Rule    string `json:"rule"`
	Applied bool   `json:"applied"`
	Reason  string `json:"reason"`
}

// Decisions is the record of what the optimizer did.
type Decisions []Decision

// Note records a decision, once.
func (d *Decisions) Note(rule string, applied bool, format string, args ...any) {
	if decision := (Decision{rule, applied, fmt.Sprintf(format, args...)}); !slices.Contains(*d, decision) {
		*d = append(*d, decision)
	}
}

// Rewrite applies the rules that do not depend on where tables are, but for those that are off.
func Rewrite(p *plan.Plan, log *Decisions, off ...string) {
	inlines := len(p.Root.Calls()) > 0 && log.allows(inlining, off)
	if inlines {
		inline(p, log)
	}
	infers := log.allows(inference, off)
	if infers {
		p.Root = simplifyConditions(p.Root, log)
	}
	if log.allows(selection, off) {
		selectEarly(p, log)
	}
	if infers {
		p.Root = simplifyConditions(p.Root, log) // filters that have moved may have met constants
		infer(p.Root, log)
	}
	if log.allows(pruning, off) {
		pruneBranches(p, log)
	}
	if inlines {
		inlineFallible(p, log)
	}
	if log.allows(projection, off) {
		projectEarly(p, log)
	}
}

// allows reports whether a rule is on, and records it if not.
func (d *Decisions) allows(rule string, off []string) bool {
	if slices.Contains(off, rule) {
		d.Note(rule, false, "a hint switches it off")
		return false
	}
	return true
}
