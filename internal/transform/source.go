package transform

import (
	"context"
	"maps"
	"slices"

	"millrace/internal/diag"
)

// Source is a transform as a scenario holds it. With no File, it names one that is linked in.
type Source struct {
	Name   string `json:"name"`
	File   string `json:"file,omitempty"`
	Script string `json:"script,omitempty"`
}

var registered = map[string]Transform{}

// Register links a Go transform in. It must be called before any command starts.
func Register(name string, t Transform) {
	if registered[name] != nil {
		panic("two transforms are called " + name)
	}
	registered[name] = t
}

// Registered lists the transforms that are linked in.
func Registered() []string { return slices.Sorted(maps.Keys(registered)) }

// Open readies the code.
func (s Source) Open(ctx context.Context) (*Code, error) {
	if s.File != "" {
		return load(ctx, s.Name, s.File, s.Script)
	}
	if t := registered[s.Name]; t != nil {
		return link(s.Name, t)
	}
	return nil, diag.Usagef(diag.Pos{}, "the Go transform %q is not linked into this binary", s.Name).Hintf("use the binary that built the scenario")
}
