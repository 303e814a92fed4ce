package project

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"millrace/internal/diag"
)

// Kind is a kind of location.
type Kind string

// The kinds of location.
const (
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
	SQLite   Kind = "sqlite"
	DuckDB   Kind = "duckdb"
	S3       Kind = "s3"
	Stdio    Kind = "stdio"
	File     Kind = "file"
)

// Location is where data lives.
type Location struct {
	Kind Kind
	// URL is set for Postgres, MySQL and S3. It may hold a password.
	URL string
	// Path is set for SQLite, DuckDB and File. It is absolute, and keeps a trailing separator.
	Path string
}

var schemes = []string{"postgres", "postgresql", "mysql", "sqlite", "duckdb", "s3"}

func schemeKind(scheme string) Kind {
	switch kind := Kind(strings.ToLower(scheme)); kind {
	case "postgresql":
		return Postgres
	case Postgres, MySQL, SQLite, DuckDB, S3:
		return kind
	}
	return ""
}

// ParseLocation reads a URL, a path relative to baseDir, or "-". It registers any password with diag.Secret.
func ParseLocation(text, baseDir string) (Location, error) {
	at, fault := parseLocation(diag.Text{Value: text}, baseDir)
	if fault != nil {
		return Location{}, fault
	}
	return at, nil
}

// parseLocation never repeats the text in a message: in a malformed one, the password cannot be told apart.
func parseLocation(text diag.Text, baseDir string) (Location, *diag.Error) {
	if text.Value == "-" {
		return Location{Kind: Stdio}, nil
	}
	scheme, rest, hasScheme := strings.Cut(text.Value, ":")
	hasScheme = hasScheme && !strings.ContainsAny(scheme, `/\`)
	rest, slashes := strings.CutPrefix(rest, "//")
	kind := schemeKind(scheme)
	switch {
	case !hasScheme:
	case kind == SQLite || kind == DuckDB:
		if rest == ":memory:" {
			return Location{}, diag.Usagef(text.Pos, "a database in memory would lose its rows").Hintf("name a file, as in %s:data.%[1]s", kind)
		}
		return pathLocation(kind, rest, baseDir, text.Pos)
	case kind != "" && !slashes:
		return Location{}, diag.Usagef(text.Pos, "a %s location begins with %s://", kind, scheme)
	case kind == S3:
		return Location{Kind: S3, URL: "s3://" + rest}, nil
	case kind != "":
		if !hidePasswords(rest) {
			return Location{}, diag.Usagef(text.Pos, "the user or password in this %s URL holds a character that must be percent-encoded", kind).
				Hintf("write %%2F for /, %%3F for ?, %%23 for # and %%25 for %%; in %s, ${NAME} does this for you", ConfigFile)
		}
		return Location{Kind: kind, URL: strings.ToLower(scheme) + "://" + rest}, nil
	case strings.Contains(text.Value, "://"):
		scheme, rest, _ = strings.Cut(text.Value, "://")
		hidePasswords(rest)
		fallthrough
	case len(scheme) > 3 && diag.Nearest(scheme, schemes) != "":
		return Location{}, diag.Usagef(text.Pos, "unknown kind of location %q", scheme).Suggest(scheme, schemes)
	}
	if words := " " + text.Value; strings.Contains(words, " password=") || strings.Contains(words, " dbname=") {
		return Location{}, diag.Usagef(text.Pos, "a database is named by a URL, not by keywords").Hintf("write postgres://USER:PASSWORD@HOST/DATABASE")
	}
	switch strings.ToLower(filepath.Ext(text.Value)) {
	case ".sqlite", ".sqlite3":
		kind = SQLite
	case ".duckdb":
		kind = DuckDB
	default:
		kind = File
	}
	return pathLocation(kind, text.Value, baseDir, text.Pos)
}

func pathLocation(kind Kind, path, baseDir string, at diag.Pos) (Location, *diag.Error) {
	if strings.TrimSpace(path) == "" {
		return Location{}, diag.Usagef(at, "the location has no path")
	}
	full := path
	var err error
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		full = rest
		baseDir, err = os.UserHomeDir()
	}
	if !filepath.IsAbs(full) {
		full = filepath.Join(baseDir, full)
	}
	if err == nil {
		full, err = filepath.Abs(full)
	}
	if err != nil {
		return Location{}, diag.Usagef(at, "cannot find the path %s: %w", path, err)
	}
	if kind == File && os.IsPathSeparator(path[len(path)-1]) && !os.IsPathSeparator(full[len(full)-1]) {
		full += string(filepath.Separator)
	}
	return Location{Kind: kind, Path: full}, nil
}

// authority is the user, password and hosts with which the rest of a URL begins.
func authority(rest string) string {
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		return rest[:i]
	}
	return rest
}

// hidePasswords registers the passwords in what follows a URL's "://". It reports false if a driver
// would take part of one for something else, and so might print it.
func hidePasswords(rest string) bool {
	hide := func(password string) bool {
		diag.Secret(password)
		plain, err := url.PathUnescape(password)
		diag.Secret(plain)
		return err == nil
	}
	ok := true
	address, query, _ := strings.Cut(rest, "?")
	for parameter := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(parameter, "="); strings.HasSuffix(strings.ToLower(name), "password") {
			ok = hide(value) && ok
		}
	}
	head := authority(rest)
	if _, err := url.Parse("//" + head); err != nil && !strings.Contains(head, "@") || strings.Contains(head, ":") && strings.Contains(address[len(head):], "@") {
		// The password runs past where the hosts seem to end.
		if last := strings.LastIndexByte(rest, '@'); last >= 0 {
			head, ok = rest[:last+1], false
		}
	}
	if last := strings.LastIndexByte(head, '@'); last >= 0 {
		_, password, _ := strings.Cut(head[:last], ":")
		ok = hide(password) && ok
	}
	return ok
}
