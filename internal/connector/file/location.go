package file

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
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
	// root is the path of a folder in the store.
	root string
	// single is the name of the only table, or "" for a directory.
	single string
	// These are shared with the locations that With gives.
	store Store
	cache *cache
}

func newLocation(cfg connector.Config, store Store, formats []Format) *location {
	builtIn := []Format{delimited{"csv", ',', []string{".csv"}}, delimited{"tsv", '\t', []string{".tsv", ".tab"}}}
	return &location{cfg: cfg, store: store, cache: &cache{}, formats: append(builtIn, formats...)}
}

// Open gives the file, glob or directory at cfg.URL. It knows CSV, TSV and the formats given.
// The result is also a connector.Embedded and a connector.Lister.
func Open(cfg connector.Config, formats ...Format) (connector.Files, error) {
	path, err := filepath.Abs(cfg.URL)
	if err != nil {
		return nil, err
	}
	if state, err := stateOf(path); (err != nil || state.Folder) && strings.HasSuffix(cfg.URL, "/") && path != "/" {
		path += "/"
	}
	return OpenIn(context.Background(), cfg, &disk{notify: cfg.Notify}, path, formats...)
}

// OpenIn is Open for a path in any store. Closing the result closes the store.
func OpenIn(ctx context.Context, cfg connector.Config, store Store, path string, formats ...Format) (connector.Files, error) {
	l := newLocation(cfg, store, formats)
	if l.root = path; path == "" || strings.HasSuffix(path, "/") {
		return l.With(nil)
	}
	state, err := store.Stat(ctx, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if state.Folder || err != nil && l.byExtension(path) == nil && !isPlainText(path) && !strings.ContainsAny(filepath.Base(path), "*?") {
		l.root += "/"
		return l.With(nil)
	}
	// Wildcards in the names of folders that exist are just characters.
	for l.root, _ = filepath.Split(path); strings.ContainsAny(l.root, wildcards); l.root, _ = filepath.Split(l.root[:len(l.root)-1]) {
		if _, err := store.Stat(ctx, l.root); err == nil {
			break
		}
	}
	l.single = path[len(l.root):]
	return l.With(nil)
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

func (l *location) Close() error { return l.store.Close() }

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

func (l *location) Tables(ctx context.Context) ([]connector.Entry, error) {
	if l.Single() {
		return []connector.Entry{{Name: table.Name{Name: l.single}}}, nil
	}
	files, err := l.list(ctx)
	if missing := errors.Is(err, fs.ErrNotExist); missing && !l.cfg.Write {
		return nil, diag.Failf(diag.Pos{}, "there is no file or directory %s", l.store.Where(l.root))
	} else if err != nil && !missing {
		return nil, err
	}
	var entries []connector.Entry
	for _, file := range files {
		if chosen := l.chosen(); chosen == nil || chosen.Name() == l.byExtension(file.Path).Name() {
			entries = append(entries, connector.Entry{Name: table.Name{Name: l.nameOf(file)}})
		}
	}
	return entries, nil
}

// isFile tells a name that holds wildcards from a pattern. A store's failure shows when the file is read.
func (l *location) isFile(name string) bool {
	state, err := l.stat(context.Background(), name)
	return err == nil && state != nil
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
			return filepath.Base(l.store.Where(l.root))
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
		return table.Name{}, diag.Usagef(diag.Pos{}, "a file in %s needs a name", l.store.Where(l.root))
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
