// Package module holds the built-in modules, and the ref object through which any template learns about its job.
package module

import (
	"embed"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"millrace/internal/diag"
	"millrace/internal/project"
)

//go:embed builtin/*.yaml
var builtin embed.FS

// filePrefix begins the file name in the positions of a built-in module.
const filePrefix = "built-in "

// Builtins lists the names of the built-in modules.
func Builtins() []string {
	entries, _ := builtin.ReadDir("builtin")
	var names []string
	for _, e := range entries {
		names = append(names, strings.TrimSuffix(e.Name(), ".yaml"))
	}
	return names
}

// Text gives the file of a built-in module, or nil.
func Text(name string) []byte {
	text, _ := builtin.ReadFile("builtin/" + name + ".yaml")
	return text
}

// IsBuiltin reports whether a position is in a built-in module.
func IsBuiltin(pos diag.Pos) bool { return strings.HasPrefix(pos.File, filePrefix) }

var parsed sync.Map

// Find gives the module with this name: the project's own if it has one, else a built-in one.
func Find(name diag.Text, own map[string]*project.Module) (*project.Module, error) {
	if m, ok := own[name.Value]; ok {
		return m, nil
	}
	if m, ok := parsed.Load(name.Value); ok {
		return m.(*project.Module), nil
	}
	if !slices.Contains(Builtins(), name.Value) {
		return nil, diag.Usagef(name.Pos, "no module %q", name.Value).Suggest(name.Value, slices.AppendSeq(Builtins(), maps.Keys(own)))
	}
	m, err := project.ParseModule(name.Value, filePrefix+name.Value, Text(name.Value))
	if err == nil {
		parsed.Store(name.Value, m)
	}
	return m, err
}

// Options gives the value of each of a module's options, as getOption answers it. The mapping is at pos.
func Options(m *project.Module, given []project.Named, pos diag.Pos) (map[string]string, error) {
	var errs []error
	var names []string
	for _, o := range m.Options {
		names = append(names, o.Name.Value)
	}
	texts := map[string]*diag.Text{}
	for _, g := range given {
		i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, g.Name.Value) })
		if i < 0 {
			errs = append(errs, diag.Usagef(g.Name.Pos, "module %s has no option %q", m.Name, g.Name.Value).Suggest(g.Name.Value, names))
			continue
		}
		texts[names[i]] = &g.Value
	}
	values := map[string]string{}
	for _, o := range m.Options {
		text := texts[o.Name.Value]
		if text == nil {
			text = o.Default
		}
		if text == nil {
			errs = append(errs, diag.Usagef(pos, "module %s needs the option %s", m.Name, o.Name.Value).Hintf("set it under options"))
			continue
		}
		value, err := o.Parse(*text)
		if errs = append(errs, err); o.Type == "boolean" {
			value = map[string]string{"true": "1", "false": "0"}[value]
		}
		values[o.Name.Value] = value
	}
	return values, errors.Join(errs...)
}
