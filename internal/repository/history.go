package repository

import (
	"context"
	"strings"
)

// This file says how far a run has come, over all its attempts, so that nothing that finished is done again.

// Earlier gives the last try at a step, without its tasks.
func (l *RunLog) Earlier(path string) (Step, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if step := l.history[digest(path)]; step != nil {
		return step.Step, true
	}
	return Step{}, false
}

// latest gives the last step at or below a path, or nil. The caller holds the lock.
func (l *RunLog) latest(path string) *storedStep {
	var last *storedStep
	prefix := clean(path) + "/"
	for _, step := range l.history {
		if strings.HasPrefix(step.Path+"/", prefix) && (last == nil || step.number > last.number) {
			last = step
		}
	}
	return last
}

// Began reports whether the run has tried any step at or below a path.
func (l *RunLog) Began(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest(path) != nil
}

// Pass records that a package dealt with a failure at or below a path, and went on.
func (l *RunLog) Pass(path string) error {
	return l.write(func(ctx context.Context, s session) error {
		last := l.latest(path)
		if last == nil {
			return nil
		}
		last.passed = digest(path)
		return s.exec(ctx, `update millrace_steps set passed_hash = $3 where run = $1 and step = $2`, l.ID, last.number, last.passed)
	})
}

// Passed gives the last step at or below a path that Pass was called for.
func (l *RunLog) Passed(path string) (Step, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := l.latest(path); last != nil && last.passed == digest(path) {
		return last.Step, true
	}
	return Step{}, false
}

// Committing records that the step is about to commit. If it is never heard of again, it is in doubt.
func (s *StepLog) Committing() error {
	return s.run.exec(`update millrace_steps set committing = true where run = $1 and step = $2`, s.run.ID, s.number)
}
