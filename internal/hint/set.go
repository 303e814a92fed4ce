package hint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"millrace/internal/dialect"
)

// Set is the hints that one task has for one database, and what became of them.
// It is safe for concurrent use, and a nil Set has no hints.
type Set struct {
	tuning *dialect.Tuning

	mu    sync.Mutex
	hints []Hint
	// placed holds the slots whose comments are in a statement; byHand says that the template placed those without one.
	placed   map[string]bool
	byHand   bool
	refusals map[Hint]error
	remarks  []string
	// respelt holds the statements that a driver sent in place of the usual ones.
	respelt map[Hint]string
}

// NewSet gives those of the hints that fit a database.
func NewSet(t *dialect.Tuning, hints []Hint) *Set {
	s := &Set{tuning: t, placed: map[string]bool{}, refusals: map[Hint]error{}, respelt: map[Hint]string{}}
	for _, h := range hints {
		if h.Fits(t) == nil && !slices.Contains(s.hints, h) {
			s.hints = append(s.hints, h)
		}
	}
	return s
}

type setKey struct{}

// With gives a context whose statements take these hints, in place of any that they would have.
func With(ctx context.Context, s *Set) context.Context { return context.WithValue(ctx, setKey{}, s) }

// From gives the hints of the task at hand.
func From(ctx context.Context) *Set {
	s, _ := ctx.Value(setKey{}).(*Set)
	return s
}

// For is From, unless the hints are for another kind of database. A query's hints are those of the context that
// readied it: its rows are fetched in the context of the task that takes them.
func For(ctx context.Context, d *dialect.Dialect) *Set {
	if s := From(ctx); s != nil && s.tuning != nil && s.tuning.Dialect == d {
		return s
	}
	return nil
}

func (s *Set) all(keep func(Hint) bool) []Hint {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.hints), func(h Hint) bool { return s.refusals[h] != nil || !keep(h) })
}

// Settings gives the settings that the database has not refused.
func (s *Set) Settings() []Hint { return s.all(func(h Hint) bool { return h.Kind == Setting }) }

// Number gives the value of a knob, or otherwise.
func (s *Set) Number(knob string, otherwise int) int {
	for _, h := range s.all(func(h Hint) bool { return h.Kind == Knob && h.Name == knob }) {
		otherwise, _ = strconv.Atoi(h.Value)
	}
	return otherwise
}

// Statement spells a setting as its database takes it.
func (s *Set) Statement(h Hint) string {
	return fmt.Sprintf(s.tuning.Set, h.Name, s.tuning.Value(h.Name, h.Value))
}

// Respell gives Statement with other words for the first, and has Sent show that.
func (s *Set) Respell(h Hint, usual, own string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.respelt[h] = strings.Replace(s.Statement(h), usual, own, 1)
	return s.respelt[h]
}

// Apply runs work under the settings. set makes one, or fails and changes nothing; work then goes on without it.
func (s *Set) Apply(ctx context.Context, set func(Hint) (undo func() error, err error), work func() error) (err error) {
	for _, h := range s.Settings() {
		undo, refusal := set(h)
		switch {
		case refusal == nil:
			defer func() {
				if failure := undo(); failure != nil && err == nil {
					err = fmt.Errorf("undoing the hint %q: %w", h.Text, failure)
				}
			}()
		case ctx.Err() != nil:
			return errors.Join(ctx.Err(), refusal)
		default:
			s.mu.Lock()
			s.refusals[h] = refusal
			s.mu.Unlock()
		}
	}
	return work()
}

func (s *Set) phrases(slot string) string {
	var all []string
	for _, h := range s.all(func(h Hint) bool { return h.Kind == Comment && h.Slot == slot }) {
		all = append(all, h.Value)
	}
	return strings.Join(all, " ")
}

// Slot gives the comment for a template to place, or "". The empty slot is that of the comments which name none.
func (s *Set) Slot(slot string) string {
	phrases := s.phrases(slot)
	if phrases == "" {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.placed[slot], s.byHand = true, s.byHand || slot == ""
	return comment(phrases)
}

// Place gives sql with the comments that no template places.
func (s *Set) Place(sql string) string {
	phrases := s.phrases("")
	if phrases == "" {
		return sql
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byHand {
		return sql
	}
	hinted := place(sql, phrases, s.tuning)
	s.placed[""] = s.placed[""] || hinted != sql
	return hinted
}

// Sent gives what a driver sends for sql: the settings, and then the statement with its comments.
func (s *Set) Sent(sql string) string {
	settings := ""
	for _, h := range s.Settings() {
		s.mu.Lock()
		settings += cmp.Or(s.respelt[h], s.Statement(h)) + ";\n"
		s.mu.Unlock()
	}
	return settings + s.Place(sql)
}

// Used gives the hints that have taken effect so far.
func (s *Set) Used() []Hint {
	return s.all(func(h Hint) bool { return h.Kind != Comment || s.placed[h.Slot] })
}

// Commented reports whether a comment has been placed.
func (s *Set) Commented() bool {
	return slices.ContainsFunc(s.Used(), func(h Hint) bool { return h.Kind == Comment })
}

// Refusal gives the database's answer to a setting that it did not take, or nil.
func (s *Set) Refusal(h Hint) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals[h]
}

// Remark records why the database disregards a comment, or part of one.
func (s *Set) Remark(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.remarks, text) {
		s.remarks = append(s.remarks, text)
	}
}

// Remarks gives what Remark recorded.
func (s *Set) Remarks() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.remarks)
}

// Refused gives the settings that the database did not take.
func (s *Set) Refused() []Hint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.hints), func(h Hint) bool { return s.refusals[h] == nil })
}
