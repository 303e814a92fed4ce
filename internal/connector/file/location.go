package file

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"millrace/internal/connector"
	"millrace/internal/diag"
	"millrace/internal/table"
)

const wildcards = "*?["

// location is a directory, or one file or pattern below it.
type location struct {
	cfg     connector.Config
	options Options
	formats []Format
	root    string
	// single is the name of the only table, or "" for a directory.
	single string
	// These are shared with the locations that With gives.
	cache *cache
	made  *madeFolders
}

// Open gives the file, glob or directory at cfg.URL. It knows CSV, TSV and the formats given.
// The result is also a connector.Embedded.
func Open(cfg connector.Config, formats ...Format) (connector.Files, error) {
	l := &location{cfg: cfg, cache: &cache{}, made: &madeFolders{}}
	l.formats = append([]Format{delimited{"csv", ',', []string{".csv"}}, delimited{"tsv", '\t', []string{".tsv", ".tab"}}}, formats...)
	path, err := filepath.Abs(cfg.URL)
	if err != nil {
		return nil, err
	}
	l.root = path
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
	case err != nil && strings.HasSuffix(cfg.URL, "/"):
	case err == nil || l.byExtension(path) != nil || isPlainText(path) || strings.ContainsAny(filepath.Base(path), "*?"):
		// Wildcards in the names of folders that exist are just characters.
		for l.root = filepath.Dir(path); strings.ContainsAny(l.root, wildcards) && !exists(l.root); {
			l.root = filepath.Dir(l.root)
		}
		l.single = strings.TrimPrefix(path[len(l.root):], "/")
	}
	return l.With(nil)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (l *location) With(options map[string]string) (connector.Files, error) {
	with := *l
	with.cfg.Options = map[string]string{}
	maps.Copy(with.cfg.Options, l.cfg.Options)
	maps.Copy(with.cfg.Options, options)
	var err error
	if with.options, err = parseOptions(with.cfg.Options); err != nil {
		return nil, err
	}
	with.options.Notify = l.cfg.Notify
	if name := with.options.Format; name != "" && with.chosen() == nil {
		return nil, diag.Usagef(diag.Pos{}, "no file format %q", name).Suggest(name, l.formatNames())
	}
	return &with, nil
}

func (l *location) Single() bool { return l.single != "" }

func (l *location) Close() error { return nil }

func (l *location) formatNames() (names []string) {
	for _, f := range l.formats {
		names = append(names, f.Name())
	}
	return names
}

func uncompressed(name string) string { return name[:len(name)-len(compression(name))] }

// isPlainText marks a file that is CSV when it is named, but is no table in a listing.
func isPlainText(name string) bool {
	return strings.EqualFold(filepath.Ext(uncompressed(name)), ".txt")
}

// chosen gives the format that the option names, or nil.
func (l *location) chosen() Format {
	if i := slices.Index(l.formatNames(), uncompressed(l.options.Format)); i >= 0 {
		return l.formats[i]
	}
	return nil
}

func (l *location) byExtension(name string) Format {
	ext := strings.ToLower(filepath.Ext(uncompressed(name)))
	for _, f := range l.formats {
		if slices.Contains(f.Extensions(), ext) {
			return f
		}
	}
	return nil
}

// formatOf picks a file's format. In a directory the option is only a default, as files of several kinds may lie there.
func (l *location) formatOf(name string) (Format, error) {
	switch known, chosen := l.byExtension(name), l.chosen(); {
	case chosen != nil && (known == nil || l.Single()):
		return chosen, nil
	case known != nil:
		return known, nil
	case isPlainText(name):
		return l.formats[0], nil
	}
	return nil, diag.Usagef(diag.Pos{}, "the extension of %s does not tell its format", name).
		Hintf("set the option format to one of: %s", strings.Join(l.formatNames(), ", "))
}

func (l *location) Tables(context.Context) ([]connector.Entry, error) {
	if l.Single() {
		return []connector.Entry{{Name: table.Name{Name: l.single}}}, nil
	}
	names, err := l.list()
	if os.IsNotExist(err) && !l.cfg.Write {
		return nil, diag.Failf(diag.Pos{}, "there is no file or directory %s", l.root)
	} else if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	var entries []connector.Entry
	for _, name := range names {
		if chosen := l.chosen(); chosen == nil || chosen.Name() == l.byExtension(name).Name() {
			entries = append(entries, connector.Entry{Name: table.Name{Name: name}})
		}
	}
	return entries, nil
}

// list names the files of known formats in the directory itself.
func (l *location) list() (names []string, err error) {
	entries, err := os.ReadDir(l.root)
	for _, e := range entries {
		if name := e.Name(); !isHidden(name) && l.byExtension(name) != nil && (e.Type().IsRegular() || l.isFile(name)) {
			names = append(names, name)
		}
	}
	return names, err
}

// isHidden also covers the owner files that office programs leave beside open documents.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") }

func (l *location) isFile(name string) bool {
	info, err := os.Stat(filepath.Join(l.root, name))
	return err == nil && !info.IsDir()
}

// relative gives the path below the root that a name stands for.
func (l *location) relative(name table.Name) (string, error) {
	if l.Single() {
		return l.single, nil
	}
	path := name.String()
	if !filepath.IsLocal(path) || filepath.Clean(path) == "." {
		return "", diag.Usagef(diag.Pos{}, "%q is not a file inside %s", path, l.root)
	}
	return filepath.Clean(path), nil
}

// find gives a table's name as the directory spells it, and its files in order of name.
func (l *location) find(name table.Name) (string, []File, error) {
	if files, ok := l.cache.selections.Load(name.Name); ok {
		return name.Name, files.([]File), nil
	}
	path, err := l.relative(name)
	if err != nil {
		return "", nil, err
	}
	var names []string
	switch {
	case l.isFile(path):
		names = []string{path}
	case strings.ContainsAny(path, wildcards):
		if names, err = l.glob(path); err != nil {
			return "", nil, err
		}
	case !l.Single():
		listed, _ := l.list()
		var tables []string
		for _, file := range listed {
			tables = append(tables, l.TableName(table.Name{Name: file}))
		}
		i := table.Match(listed, path)
		if i < 0 {
			if i = table.Match(tables, path); i >= 0 && slices.Contains(tables[i+1:], tables[i]) {
				return "", nil, diag.Usagef(diag.Pos{}, "several files in %s are called %s", l.root, path).Hintf("add the extension, as in %s", listed[i])
			}
		}
		if i >= 0 {
			path, names = listed[i], listed[i:i+1]
		}
	}
	if len(names) == 0 {
		return "", nil, l.notFound(path)
	}
	files := make([]File, len(names))
	for i, name := range names {
		files[i] = File{Path: filepath.Join(l.root, name), Name: name}
	}
	return path, files, nil
}

func (l *location) notFound(path string) error {
	return fmt.Errorf("%w: there is no file %s", connector.ErrNotFound, filepath.Join(l.root, path))
}

func (l *location) glob(pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(l.root), pattern)
	if err != nil {
		return nil, diag.Usagef(diag.Pos{}, "%q is not a valid pattern", pattern).Hintf(`write a bracket that is part of a name as \[`)
	}
	wanted := strings.Split(pattern, "/")
	return slices.DeleteFunc(names, func(name string) bool {
		for i, part := range strings.Split(name, "/") {
			if isHidden(part) && !isHidden(wanted[i]) {
				return true
			}
		}
		return !l.isFile(name) || strings.HasSuffix(pattern, "*") && l.chosen() == nil && l.byExtension(name) == nil
	}), nil
}

func (l *location) TableName(file table.Name) string {
	path := file.String()
	if l.Single() && path == "" {
		path = l.single
	}
	name := uncompressed(filepath.Base(path))
	if l.byExtension(name) != nil || isPlainText(name) || l.Single() {
		name = strings.TrimSuffix(name, filepath.Ext(name))
	}
	if i := strings.IndexAny(name, wildcards); i >= 0 && !l.isFile(path) {
		if name = strings.TrimRight(name[:i], "-_. "); name == "" {
			return filepath.Base(l.root)
		}
	}
	if plain, err := url.PathUnescape(name); err == nil && escape(plain) == name {
		return plain
	}
	return name
}

func (l *location) FileName(name table.Name) (table.Name, error) {
	if l.Single() {
		return table.Name{Name: l.single}, nil
	}
	file := escape(name.String())
	if file == "" {
		return table.Name{}, diag.Usagef(diag.Pos{}, "a file in %s needs a name", l.root)
	}
	if l.byExtension(file) == nil {
		format := l.chosen()
		if format == nil {
			format = l.formats[0]
		}
		file += format.Extensions()[0] + compression(l.options.Format)
	}
	return table.Name{Name: file}, nil
}

// escape spells as %XX whatever would make a name a path, a pattern or a hidden file.
func escape(name string) string {
	var b strings.Builder
	for i, c := range []byte(name) {
		if c < ' ' || strings.IndexByte(`/\%`+wildcards, c) >= 0 || i == 0 && isHidden(name) {
			fmt.Fprintf(&b, "%%%02X", c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
