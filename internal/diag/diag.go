// Package diag builds errors that say what is wrong, where, and what to do,
// and keeps secrets out of everything that is printed or stored.
package diag

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Pos is a place in a file. Line and Column count from 1; zero means unknown.
type Pos struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
}

func (p Pos) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.Column == 0:
		return fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column)
}

// Text is a piece of a user's file, with the place of its first character.
type Text struct {
	Value string `json:"value"`
	Pos   Pos    `json:"pos,omitzero"`
	// Indent is the number of columns that the file has before each later line of Value.
	Indent int `json:"indent,omitempty"`
}

// At gives the place of a byte offset into Value.
func (t Text) At(offset int) Pos {
	p := t.Pos
	if p.Line == 0 {
		return p
	}
	before := t.Value[:max(0, min(offset, len(t.Value)))]
	if i := strings.LastIndexByte(before, '\n'); i >= 0 {
		p.Line += strings.Count(before, "\n")
		p.Column, before = t.Indent+1, before[i+1:]
	}
	p.Column += utf8.RuneCountInString(before)
	return p
}

// Error is a fault that the user can mend. Several are reported together with errors.Join.
type Error struct {
	Pos Pos
	Err error
	// Hint says what to do.
	Hint string
	// Usage marks a fault in flags or project files, as opposed to data or a server.
	Usage bool
}

// Usagef reports a fault in flags or project files. The position may be zero.
func Usagef(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...), Usage: true}
}

// Failf reports work that failed because of data or a server. The position may be zero.
func Failf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Err: fmt.Errorf(format, args...)}
}

// Hintf sets the hint and returns e.
func (e *Error) Hintf(format string, args ...any) *Error {
	e.Hint = fmt.Sprintf(format, args...)
	return e
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.headline()
	}
	return e.headline() + "\n  " + e.Hint
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) headline() string {
	if e.Pos.File == "" {
		return e.Err.Error()
	}
	return e.Pos.String() + ": " + e.Err.Error()
}

// IsUsage reports whether err holds a fault in flags or project files.
func IsUsage(err error) bool {
	for _, one := range Split(err) {
		if e, ok := errors.AsType[*Error](one); ok && (e.Usage || IsUsage(e.Err)) {
			return true
		}
	}
	return false
}

// Split undoes errors.Join, at any depth.
func Split(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		if err == nil {
			return nil
		}
		return []error{err}
	}
	var all []error
	for _, one := range joined.Unwrap() {
		all = append(all, Split(one)...)
	}
	return all
}
