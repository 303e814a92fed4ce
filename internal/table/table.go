// Package table describes tables, their columns and their types, apart from any one database.
package table

import (
	"slices"
	"strings"
)

// Name names a table, or a file below a location. An empty Schema is the connection's default.
type Name struct {
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name"`
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// Column is one column of a table or of a flow of rows.
type Column struct {
	Name    string `json:"name"`
	Type    Type   `json:"type"`
	NotNull bool   `json:"not_null,omitempty"`
	// Collated marks text whose database may call different bytes equal.
	Collated bool `json:"collated,omitempty"`
	// Default marks a column that the database fills when an insert leaves it out.
	Default bool `json:"default,omitempty"`
	// Generated marks a column that the database computes, and that no insert may name.
	Generated bool `json:"generated,omitempty"`
	// Hidden marks a column that is read only when it is named, such as a file's _line.
	Hidden bool `json:"hidden,omitempty"`
}

// Table is what a connector knows about a table, a view or a file.
type Table struct {
	// Name is spelt as the database spells it, with its schema where the database has schemas.
	Name    Name
	Columns []Column
	// Key lists the columns of the primary key.
	Key  []string
	View bool
	// Shared marks a table whose rows can also be reached under another table's name, as a partition's can.
	Shared bool
	// Mergeable says that one MERGE can insert and update the table's rows, and that the database can tell how many it inserted.
	Mergeable bool
	// Inferred marks a file whose types were worked out from its text, which can be read as other types too.
	Inferred bool
	// Rows is an estimate, or -1.
	Rows int64
	// Notices tell the user of choices made in reading a file.
	Notices []string

	// ReferencedBy lists the foreign keys that point here, the table's own included.
	// Only a session's Describe fills it, and Truncatable.
	ReferencedBy []ForeignKey
	// Truncatable says that TRUNCATE followed by a bulk load is allowed, need not wait,
	// and shows no reader an empty table.
	Truncatable bool
}

// ForeignKey says that Columns of Table hold values of ParentColumns in Parent.
type ForeignKey struct {
	Table         Name
	Columns       []string
	Parent        Name
	ParentColumns []string
}

// Names lists the names of columns.
func Names(columns []Column) []string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = c.Name
	}
	return names
}

// Match finds name among names: spelt exactly or, if only one is like it, without regard to case.
// It gives -1 when there is none.
func Match(names []string, name string) int {
	if i := slices.Index(names, name); i >= 0 {
		return i
	}
	found := -1
	for i, n := range names {
		if strings.EqualFold(n, name) {
			if found >= 0 {
				return -1
			}
			found = i
		}
	}
	return found
}

// OwnPrefix begins the name of every table that Millrace keeps for itself.
const OwnPrefix = "millrace_"
