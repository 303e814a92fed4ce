// Package project reads a project's files strictly, and reports all their faults together.
package project

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"millrace/internal/diag"
)

// Project is a configuration with its jobs and modules, by name.
type Project struct {
	*Config
	Mappings   map[string]*Mapping
	Procedures map[string]*Procedure
	Packages   map[string]*Package
	Modules    map[string]*Module
	// Transforms holds the text of each script, with its file.
	Transforms map[string]diag.Text
}

// JobNames lists the mappings, procedures and packages, sorted.
func (p *Project) JobNames() []string {
	names := slices.Collect(maps.Keys(p.Mappings))
	names = slices.AppendSeq(names, maps.Keys(p.Procedures))
	names = slices.AppendSeq(names, maps.Keys(p.Packages))
	slices.Sort(names)
	return names
}

// loader gathers the files of a project.
type loader struct {
	dir    string
	faults []error
	files  []*decoder
	jobs   map[string]*decoder
}

// Load reads the whole project in dir, and checks all that can be checked without a database.
func Load(dir string, options Options) (*Project, error) {
	config, err := loadConfig(dir, options)
	if config == nil {
		return nil, err
	}
	l := &loader{dir: config.Dir, faults: []error{err}, jobs: map[string]*decoder{}}
	p := &Project{
		Config:     config,
		Mappings:   loadFolder(l, "mappings", l.jobs, func(name string) *Mapping { return &Mapping{Name: name} }),
		Procedures: loadFolder(l, "procedures", l.jobs, func(name string) *Procedure { return &Procedure{Name: name} }),
		Packages:   loadFolder(l, "packages", l.jobs, func(name string) *Package { return &Package{Name: name} }),
		Modules:    loadFolder(l, "modules", map[string]*decoder{}, func(name string) *Module { return &Module{Name: name} }),
	}
	p.Transforms = l.scripts()
	l.checkUses(p)
	l.checkCycles(p)
	for _, d := range l.files {
		l.faults = append(l.faults, d.err())
	}
	if err := errors.Join(l.faults...); err != nil {
		return nil, err
	}
	return p, nil
}

// ParseModule reads a module that stands outside any project. Positions name file.
func ParseModule(name, file string, data []byte) (*Module, error) {
	d, m := &decoder{file: file}, &Module{Name: name}
	d.decodeFile(data, m)
	if err := d.err(); err != nil {
		return nil, err
	}
	return m, nil
}

// loadFolder keeps a broken file under its name too, so that files which name it get no error of their own.
func loadFolder[T any](l *loader, folder string, taken map[string]*decoder, blank func(name string) *T) map[string]*T {
	all := map[string]*T{}
	for _, file := range l.list(folder, []string{".yaml", ".yml"}, nil) {
		name := strings.TrimSuffix(path.Base(file), path.Ext(file))
		d, value := &decoder{file: file}, blank(name)
		l.files = append(l.files, d)
		if first := taken[name]; first != nil {
			d.errorf(diag.Pos{File: file}, "the name %q is already taken by %s", name, first.file).Hintf("rename one of the two files")
		} else {
			taken[name], all[name] = d, value
		}
		if data, err := readFile(l.dir, file); err != nil {
			l.faults = append(l.faults, err)
		} else {
			d.decodeFile(data, value)
		}
	}
	return all
}

func (l *loader) scripts() map[string]diag.Text {
	all := map[string]diag.Text{}
	for _, file := range l.list("transforms", []string{".star"}, nil) {
		name, pos := strings.TrimSuffix(path.Base(file), path.Ext(file)), diag.Pos{File: file}
		data, err := readFile(l.dir, file)
		if first, taken := all[name]; taken {
			err = diag.Usagef(pos, "the name %q is already taken by %s", name, first.Pos.File).Hintf("rename one of the two files")
		}
		all[name], l.faults = diag.Text{Value: string(data), Pos: pos}, append(l.faults, err)
	}
	return all
}

// list finds the files with some extensions in and below a folder. It follows links, but not back to a folder above.
func (l *loader) list(folder string, extensions []string, above []fs.FileInfo) []string {
	full := filepath.Join(l.dir, filepath.FromSlash(folder))
	info, err := os.Stat(full)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (!info.IsDir() || slices.ContainsFunc(above, func(a fs.FileInfo) bool { return os.SameFile(a, info) })) {
		return nil
	}
	entries, err := os.ReadDir(full)
	if err != nil {
		l.faults = append(l.faults, unreadable(folder, err))
	}
	var files []string
	for _, e := range entries {
		name := folder + "/" + e.Name()
		switch extension := strings.ToLower(path.Ext(name)); {
		case strings.HasPrefix(e.Name(), "."):
		case !e.IsDir() && slices.Contains(extensions, extension):
			files = append(files, name)
		case !e.Type().IsRegular():
			files = append(files, l.list(name, extensions, append(above, info))...)
		}
	}
	return files
}
