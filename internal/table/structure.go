package table

import "math/big"

// Catalog is what a database knows about some of its tables beyond their columns' types and their primary keys.
// The SQL in it is that database's own.
type Catalog struct {
	Tables map[Name]*Structure
	// Sequences lists those that belong to no one table.
	Sequences []*Sequence
	// Names gives each name that an index, sequence or foreign key can no longer have, with the table that it belongs to.
	Names map[Name]Name
}

// Structure is one table of a Catalog.
type Structure struct {
	// Rules lists the columns that have more than a type.
	Rules       []Rule
	Indexes     []Index
	Checks      []Check
	ForeignKeys []Reference
	// Others names what else the table has, such as its triggers.
	Others  []string
	Comment string
	// Inherited says that the table also gives the rows of others, which its keys do not cover.
	Inherited bool
}

// Rule says how a column gets and compares its values.
type Rule struct {
	Column    string
	Default   string
	Collation string
	// Generated is the whole clause that computes the column, and OnUpdate the one that refreshes it.
	Generated, OnUpdate string
	// Counter numbers the rows: it is an identity, or the sequence whose next value is the whole default.
	Counter *Sequence
}

// Sequence hands out numbers.
type Sequence struct {
	// Name is empty where a counter is no object of its own.
	Name Name
	// Identity is ALWAYS or BY DEFAULT for a counter that is part of its column.
	Identity string
	// Owned marks a sequence that serves one table, and is dropped with it.
	Owned bool
	// Implicit marks a counter that nobody declared, and that keeps no position.
	Implicit bool
	// Type and Options are its clauses in CREATE SEQUENCE.
	Type, Options string
	Increment     int64
	Cycles        bool
	// Last is one step before the next number, or nil if that may not be read.
	Last *big.Int
}

// Index is a secondary index, or a constraint that is kept by one.
type Index struct {
	Name   string
	Unique bool
	// Constraint marks one that is declared as a constraint.
	Constraint bool
	// Columns is empty unless the index means the same on any database.
	Columns    []string
	Descending []bool
	// Kind comes before the word INDEX. Definition follows the table's name, or the constraint's.
	Kind, Definition string
}

// Check is a check constraint. Its Definition begins with the word CHECK.
type Check struct{ Name, Definition string }

// Reference is a foreign key, with all that it declares.
type Reference struct {
	ForeignKey
	Name               string
	OnDelete, OnUpdate string
	// Options are further clauses, such as DEFERRABLE.
	Options string
	// Definition is the whole of it, where the database gives that.
	Definition, Comment string
	// Alterable says that the user can drop it and make it again within a transaction.
	Alterable bool
}

// Definition is a type, a collation or an extension that tables may need.
type Definition struct {
	Kind string
	Name Name
	// SQL makes it, in order. It is empty for what comes with the server, and for an extension.
	SQL []string
	// Members names what else it has put in its schema.
	Members []string
}

// Omission is something of a source that a copy did not bring.
type Omission struct {
	Table  string `json:"table,omitempty"`
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// Rule gives a column's rule, which may be the zero Rule.
func (s *Structure) Rule(column string) Rule {
	for _, r := range s.Rules {
		if r.Column == column {
			return r
		}
	}
	return Rule{}
}
