// Package dialect holds the differences between databases' SQL, as data where it can.
package dialect

import (
	"fmt"
	"hash/fnv"
	"strings"
	"unicode/utf8"

	"millrace/internal/table"
)

// Dialect is one database's SQL.
type Dialect struct {
	// Name is stored in scenarios and in table.Type.
	Name string
	// NameQuote encloses a name.
	NameQuote string
	// MaxName is the most bytes in a name; 0 is no limit.
	MaxName int
	// Parameter is the format of a numbered parameter.
	Parameter string
	// Types spells each kind, in its widest form. Sized may give a narrower spelling, or "".
	Types map[table.Kind]string
	Sized func(t table.Type) string
}

// Named gives the dialect with this name, or nil.
func Named(name string) *Dialect {
	for _, d := range []*Dialect{DuckDB, Postgres, SQLite} {
		if d.Name == name {
			return d
		}
	}
	return nil
}

// Quote makes any text one name.
func (d *Dialect) Quote(name string) string {
	return d.NameQuote + strings.ReplaceAll(name, d.NameQuote, d.NameQuote+d.NameQuote) + d.NameQuote
}

// QuoteAll gives a list of names, with commas between them.
func (d *Dialect) QuoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = d.Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// Table spells a table's name.
func (d *Dialect) Table(name table.Name) string {
	if name.Schema == "" {
		return d.Quote(name.Name)
	}
	return d.Quote(name.Schema) + "." + d.Quote(name.Name)
}

// Literal makes any text one string. Every driver sets its sessions so that a backslash is no escape.
func (d *Dialect) Literal(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

// Param spells the nth parameter, counting from 1.
func (d *Dialect) Param(n int) string { return fmt.Sprintf(d.Parameter, n) }

// Type spells the narrowest type that holds every value of t.
func (d *Dialect) Type(t table.Type) string {
	if t.Dialect == d.Name && t.Native != "" {
		return t.Native
	}
	if sized := d.Sized(t); sized != "" {
		return sized
	}
	return d.Types[t.Kind]
}

// Fit shortens a name of Millrace's own making to the limit. Different names stay different.
func (d *Dialect) Fit(name string) string {
	if d.MaxName == 0 || len(name) <= d.MaxName {
		return name
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name))
	tail := fmt.Sprintf("_%012x", hash.Sum64()>>16)
	end := d.MaxName - len(tail)
	for !utf8.RuneStart(name[end]) {
		end--
	}
	return name[:end] + tail
}
