package project

import (
	"millrace/internal/diag"
)

// Mapping says which rows go into which table.
type Mapping struct {
	Name  string
	Pos   diag.Pos
	From  Input
	Steps []Step
	To    Ref
	Mode  diag.Text
	// Module replaces the built-in module of Mode, and Options are its options.
	Module    diag.Text
	Options   []Named
	Key       []diag.Text
	DependsOn []diag.Text
}

// Ref names a table or a file: CONNECTION:[SCHEMA.]TABLE or CONNECTION:FILE-OR-GLOB.
type Ref struct {
	Connection diag.Text
	// Table is all that follows the colon. Only the connection knows whether a dot ends a schema.
	Table diag.Text
}

// Named is one entry of a YAML map whose keys the user chooses. Entries keep their order.
type Named struct {
	Name  diag.Text
	Value diag.Text
}

// Input is a source of rows. Exactly one of Table, SQL, Mapping and From is set.
type Input struct {
	Pos   diag.Pos
	As    diag.Text
	Table *Ref
	// FileOptions say how to read a file: delimiter, header and the like.
	FileOptions map[string]string
	// SQL is a template of a query in Connection's own SQL.
	SQL        diag.Text
	Connection diag.Text
	Mapping    diag.Text
	From       *Input
	Steps      []Step
}

// Step is one step of a mapping. Kind is its key, and says which other field is set.
type Step struct {
	Kind string
	Pos  diag.Pos

	Filter diag.Text
	// Columns are those of derive, select and drop. A bare column has a Value and no Name.
	Columns   []Named
	Join      *Join
	Lookup    *Lookup
	Aggregate *Aggregate
	Union     []Input
	// Sort lists expressions, each of which may end in asc, desc, nulls first or nulls last.
	Sort    []diag.Text
	Limit   int64
	Unpivot *Unpivot
}

// Join adds another input's columns. Its `as` is kept in With.
type Join struct {
	With Input
	On   diag.Text
	// Type is inner, left, right, full, semi or anti.
	Type string
}

// Lookup is a left join that never adds rows. Its `as` is kept in With.
type Lookup struct {
	With Input
	On   diag.Text
	// Columns are written like those of select; none means all.
	Columns []Named
	// Multiple is error, first or last; the last two have an OrderBy.
	Multiple string
	OrderBy  []diag.Text
}

// Aggregate groups rows. By is written like select.
type Aggregate struct {
	By      []Named
	Columns []Named
}

// Unpivot turns Columns into rows, with each column's name under Name and its value under Value.
type Unpivot struct {
	Columns []diag.Text
	Name    diag.Text
	Value   diag.Text
}
