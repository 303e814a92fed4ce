package project

import (
	"millrace/internal/diag"
)

// Modes lists the values of a mapping's mode. Each is a built-in module.
var Modes = []string{"create", "replace", "append", "merge", "scd2"}

// Mapping says which rows go into which table.
type Mapping struct {
	Name        string
	Pos         diag.Pos
	Description string    `yaml:"description" doc:"What the job is for."`
	From        Input     `yaml:"from,required" doc:"Where the rows come from."`
	Steps       []Step    `yaml:"steps" doc:"What is done to the rows, in order."`
	To          Ref       `yaml:"to,oneof" doc:"The target: CONNECTION:[SCHEMA.]TABLE or CONNECTION:FILE."`
	Mode        diag.Text `yaml:"mode" enum:"mode" doc:"How the rows get into the target. Required unless module is given."`
	// Module replaces the built-in module of Mode, and Options are its options.
	Module    diag.Text   `yaml:"module" doc:"The module that loads the target, in place of the mode's own."`
	Options   []Named     `yaml:"options,sql,blank" doc:"Values for the module's options."`
	Key       []diag.Text `yaml:"key" doc:"The columns that identify a row."`
	DependsOn []diag.Text `yaml:"depends_on" names:"job" doc:"Jobs that must finish first."`
	Loading
	Incremental *Incremental `yaml:"incremental" doc:"Reads only what is new: files, or {column, lookback}."`
	Routes      []Route      `yaml:"routes,oneof" doc:"Several targets, in place of to. A row takes every route that matches."`
	// When is set by Targets, for a route.
	When diag.Text
}

// Ref names a table or a file: CONNECTION:[SCHEMA.]TABLE or CONNECTION:FILE-OR-GLOB.
type Ref struct {
	Connection diag.Text
	// Table is all that follows the colon. Only the connection knows whether a dot ends a schema.
	Table diag.Text
}

// Named is one entry of a YAML map whose keys the user chooses. Entries keep their order.
type Named struct {
	Name  diag.Text `yaml:",key"`
	Value diag.Text `yaml:",short"`
}

// Input is a source of rows. Exactly one of Table, SQL, Mapping and From is set.
type Input struct {
	Pos   diag.Pos
	As    diag.Text `yaml:"as" doc:"The alias that expressions use for this input."`
	Table *Ref      `yaml:"table,short,oneof" doc:"CONNECTION:[SCHEMA.]TABLE or CONNECTION:FILE-OR-GLOB."`
	// FileOptions say how to read a file: delimiter, header and the like.
	FileOptions map[string]string `yaml:",fileoptions"`
	// SQL is a template of a query in Connection's own SQL.
	SQL        diag.Text `yaml:"sql,sql,oneof" doc:"A query in the connection's own SQL; a template."`
	Connection diag.Text `yaml:"connection" names:"connection" doc:"Where sql runs."`
	Mapping    diag.Text `yaml:"mapping,oneof" names:"mapping" doc:"Another mapping, whose rows are inlined."`
	From       *Input    `yaml:"from,oneof" doc:"An input that steps are applied to."`
	Steps      []Step    `yaml:"steps" doc:"What is done to the rows of from."`
}

// Step is one step of a mapping. Kind is its key, and says which other field is set.
type Step struct {
	Kind string
	Pos  diag.Pos

	Filter diag.Text `yaml:"filter,sql,oneof" doc:"Keeps the rows for which the expression is true."`
	// Columns are those of derive, select and drop. A bare column has a Value and no Name.
	Columns   []Named    `yaml:"derive|select|drop,sql,bare,oneof" doc:"derive adds or replaces columns, select keeps only those listed, drop removes them."`
	Join      *Join      `yaml:"join,oneof" doc:"Adds the columns of another input."`
	Lookup    *Lookup    `yaml:"lookup,oneof" doc:"A left join that never adds rows."`
	Aggregate *Aggregate `yaml:"aggregate,oneof" doc:"Groups rows."`
	Union     []Input    `yaml:"union,oneof" doc:"Adds the rows of other inputs, matched by column name."`
	Distinct  bool       `yaml:"distinct,oneof" doc:"Removes duplicate rows."`
	// Sort lists expressions, each of which may end in asc, desc, nulls first or nulls last.
	Sort    []diag.Text `yaml:"sort,sql,oneof" doc:"Orders rows: [a, b desc]."`
	Limit   int64       `yaml:"limit,oneof" doc:"Keeps at most this many rows."`
	Unpivot *Unpivot    `yaml:"unpivot,oneof" doc:"Turns columns into rows."`
	// Transform names a script in transforms/, or Go that is linked in.
	Transform diag.Text `yaml:"transform,oneof" doc:"Runs a transform: transforms/NAME.star, or one written in Go."`
}

// Join adds another input's columns. Its `as` is kept in With.
type Join struct {
	With Input     `yaml:"with,required" doc:"The other input."`
	As   diag.Text `yaml:"as" doc:"The alias of the other input."`
	On   diag.Text `yaml:"on,sql,required" doc:"The condition that pairs rows."`
	// Type is inner, left, right, full, semi or anti.
	Type string `yaml:"type" enum:"join type" default:"inner" doc:"Which rows are kept."`
}

// Lookup is a left join that never adds rows. Its `as` is kept in With.
type Lookup struct {
	With Input     `yaml:"with,required" doc:"The input to look in."`
	As   diag.Text `yaml:"as" doc:"The alias of that input."`
	On   diag.Text `yaml:"on,sql,required" doc:"The condition that finds a row."`
	// Columns are written like those of select; none means all.
	Columns []Named `yaml:"columns,sql,bare" doc:"The columns to take; all if left out."`
	// Multiple is error, first or last; the last two have an OrderBy.
	Multiple string      `yaml:"multiple" enum:"multiple" default:"error" doc:"What to do when several rows match."`
	OrderBy  []diag.Text `yaml:"order_by,sql" doc:"The order that decides which row is first or last."`
	AsOf     diag.Text   `yaml:"as_of,sql" doc:"A moment; only the scd2 version that was valid then is found."`
	Missing  string      `yaml:"missing" enum:"missing" default:"keep" doc:"What to do with a row that finds none."`
}

// Aggregate groups rows. By is written like select.
type Aggregate struct {
	By      []Named `yaml:"by,sql,bare" doc:"What to group by; one group if left out."`
	Columns []Named `yaml:"columns,sql" doc:"Aggregates, as name: expression."`
}

// Unpivot turns Columns into rows, with each column's name under Name and its value under Value.
type Unpivot struct {
	Columns []diag.Text `yaml:"columns,sql,required" doc:"The columns that become rows."`
	Name    diag.Text   `yaml:"name,required" doc:"The new column that holds their names."`
	Value   diag.Text   `yaml:"value,required" doc:"The new column that holds their values."`
}
