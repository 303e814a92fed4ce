// Package file is the connector for files, globs and directories. It finds, locks and replaces
// files, and leaves what is inside them to a Format. CSV and TSV are built in.
package file

import (
	"context"
	"io"
	"slices"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// Format reads and writes one kind of file. It is safe for concurrent use.
type Format interface {
	// Name is the value of the option format that picks it.
	Name() string
	// Extensions are in lower case, with their dot. New files get the first.
	Extensions() []string
	// Describe looks at one or more files that make one table, whose columns are matched by name.
	// The connector keeps the result for as long as the files do not change.
	Describe(ctx context.Context, files []File, options Options) (*Contents, error)
	// Write fills out.Path and counts the rows of out.Load. It calls the load's Sent as they go.
	Write(ctx context.Context, out Output) (int64, error)
}

// File is a file that can be read, as often as need be.
type File struct {
	// Path is absolute, and is never a pattern, whatever characters it holds.
	Path string
	// Name is the path below the location. It is the value of _file, and names the file in messages.
	Name string
	// stream, if set, takes what Create and Fill write.
	stream io.Writer
}

// Contents is what a format found in some files.
type Contents struct {
	// Table has Columns (see WithHidden), Rows, and perhaps Inferred and Notices. The connector names it.
	Table table.Table
	// Read gives columns of Table, spelt exactly and in any order, as the types that are asked for.
	// A value that does not fit is a *batch.Misfit. A file that lacks a column gives NULL.
	// If reject is not nil, a text format uses it as connector.Query says.
	Read func(ctx context.Context, columns []table.Column, reject func(connector.Rejected) error) (*connector.Rows, error)
	// Relation, if set, does the work of connector.Embedded.
	Relation func(ctx context.Context) (string, error)
}

// Output says what to write, and where.
type Output struct {
	// File has the destination's Name, and the Path of an empty temporary file, which may be written
	// or replaced. The connector syncs and renames it, or removes it with all whose path begins with Path.
	File
	// Old, if set, is a file whose rows come first, and whose columns and their order are kept.
	Old *File
	// Replaced fetches the file that has the name now, whether or not its rows are kept. It gives nil if there is none.
	Replaced func() (*File, error)
	// Load has the rows. The file gets the columns of Load.Table that are not hidden, and
	// NULL in those that Load.Columns leave out.
	Load    connector.Load
	Options Options
}

// The hidden columns, which say where a row came from.
const (
	// FileColumn is Text: the File's Name.
	FileColumn = "_file"
	// LineColumn is Int64: the line on which the row begins or, without lines, its number from 1.
	LineColumn = "_line"
)

// WithHidden adds the hidden columns, unless the files have columns of those names.
func WithHidden(columns []table.Column) []table.Column {
	for _, c := range []table.Column{
		{Name: FileColumn, Type: table.Of(table.Text), Hidden: true},
		{Name: LineColumn, Type: table.Of(table.Int64), Hidden: true},
	} {
		if table.Match(table.Names(columns), c.Name) < 0 {
			columns = append(slices.Clip(columns), c)
		}
	}
	return columns
}

// Visible gives the columns that are not hidden.
func Visible(columns []table.Column) []table.Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c table.Column) bool { return c.Hidden })
}
