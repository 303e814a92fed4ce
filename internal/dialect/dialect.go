// Package dialect holds the differences between databases' SQL, as data where it can.
package dialect

import (
	"fmt"
	"hash/fnv"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"millrace/internal/table"
	"millrace/internal/template"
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
	// Kept gives the type that a column made for t reads back as.
	Kept func(t table.Type) table.Type
	// Bending matches the native types that may silently change a value which their table.Type holds.
	Bending *regexp.Regexp
	// Arrange changes the types of a new table's columns, where a key or a whole row has a limit. See Layout.
	Arrange func(columns []table.Column, key []string)

	// Product is the database's name for people, and Now its expression for the present time.
	Product, Now string
	Rules        template.Rules
	// KeyLater says that a primary key can be added after the rows, which is faster.
	KeyLater bool
	// Overriding follows an INSERT's columns, to let it fill identity columns.
	Overriding string
	// Untyped gives the kind under which a variable's text is bound, so that the database neither rounds it nor takes
	// a number for text. If it is nil, text always takes the type that its place calls for.
	Untyped func(text string) table.Kind
	// DDLCommits says that making or changing a table commits the open transaction.
	DDLCommits bool
	// Analyze gathers statistics on the table %s within a transaction, where plans depend on them.
	Analyze string
	// SchemaIsDatabase says that the other schemas of a connection belong to other applications.
	SchemaIsDatabase bool
	Changing
	// UpdateJoins says that UPDATE names its other tables before SET, and not in a FROM.
	UpdateJoins bool
	// IndexPart, if set, spells a column in an index that need not be unique.
	IndexPart func(quoted string, t table.Type) string
	// Parallel, if set, makes a temporary table of a query, for a database whose INSERT cannot compute in parallel.
	Parallel string
	// Unlogged stands before TABLE to make one that need not outlast a crash.
	Unlogged string
	// OneWriter says that a second writing transaction waits for the first, whatever tables they change.
	OneWriter bool
	// FindSchema is a query that gives a row if a schema exists, with %s for its name as a string. It is empty where there are no schemas.
	FindSchema string
	// Fence ends a subquery that no outer condition may be moved into.
	Fence string
	// NestedLoops says that a join is quick only on an equality of two plain columns.
	NestedLoops bool
	Lacks       Clauses

	// Forms spell DuckDB's operators and functions so that they mean the same here. What has no
	// form runs in the embedded engine. DuckDB itself has none, and needs none.
	Forms map[string][]Form
	// Compares lists the kinds whose values are equal and ordered here as they are in DuckDB.
	Compares []table.Kind
	// Bytewise is the collation that orders text by its bytes, if that is not the default.
	Bytewise string
	// Beyond lists errors which say that a form met a value that it cannot compute exactly.
	Beyond []string
}

// Clauses names parts of standard SQL.
type Clauses struct {
	// NullsOrder is NULLS FIRST and NULLS LAST. Without them NULL is the least value.
	NullsOrder bool
	// Filter is an aggregate's FILTER, and Values a list of rows in place of a SELECT.
	Filter, FullJoin, Values bool
	// Having is a HAVING that can repeat an expression of GROUP BY.
	Having bool
}

var fraction = regexp.MustCompile(`^-?(0|[1-9]\d*)\.\d+$`)

// Named gives the dialect with this name, or nil.
func Named(name string) *Dialect {
	for _, d := range []*Dialect{DuckDB, MySQL, Postgres, SQLite} {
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

// Literal makes any text one string. Every driver sets its sessions so that a backslash means what Rules say.
func (d *Dialect) Literal(text string) string {
	if d.Rules.Backslash {
		text = strings.ReplaceAll(text, `\`, `\\`)
	}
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

// Stored gives the type that a column made for t reads back as.
func (d *Dialect) Stored(t table.Type) table.Type {
	if t.Dialect == d.Name {
		return t
	}
	t.Padded, t.Coarse = false, 0
	switch t.Kind {
	case table.Other:
		return table.Of(table.Text)
	case table.Nested:
		return table.Of(table.JSON)
	}
	return d.Kept(t.Portable())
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

// Bends reports whether only a load, and no assignment in SQL, can put another type's values into t exactly.
func (d *Dialect) Bends(t table.Type) bool {
	return d.Bending != nil && d.Bending.MatchString(t.Native)
}

// Layout gives the columns with the types to declare when they make one table with this primary key.
func (d *Dialect) Layout(columns []table.Column, key []string) []table.Column {
	if d.Arrange != nil {
		columns = slices.Clone(columns)
		d.Arrange(columns, key)
	}
	return columns
}

// AddColumn spells a new column that allows NULL. Old rows get the value fill, if there is one.
func (d *Dialect) AddColumn(to table.Name, c table.Column, fill string) string {
	sql := "alter table " + d.Table(to) + " add column " + d.Quote(c.Name) + " " + d.Type(c.Type)
	if fill != "" {
		sql += " default " + fill
	}
	return sql
}

// CreateIndex spells an index to find rows by. It is named after its table.
func (d *Dialect) CreateIndex(on table.Name, columns []table.Column) string {
	parts := make([]string, len(columns))
	for i, c := range columns {
		if parts[i] = d.Quote(c.Name); d.IndexPart != nil {
			parts[i] = d.IndexPart(parts[i], c.Type)
		}
	}
	return "create index " + d.Quote(d.Fit(on.Name+"_key")) + " on " + d.Table(on) + " (" + strings.Join(parts, ", ") + ")"
}

// CreateTable spells a table with no constraints, as work tables are. Its kind is "" or Unlogged.
func (d *Dialect) CreateTable(name table.Name, columns []table.Column, kind string) string {
	list := make([]string, len(columns))
	for i, c := range d.Layout(columns, nil) {
		list[i] = d.Quote(c.Name) + " " + d.Type(c.Type)
	}
	return "create " + kind + "table " + d.Table(name) + " (" + strings.Join(list, ", ") + ")"
}
