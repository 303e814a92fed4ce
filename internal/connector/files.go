package connector

import (
	"context"

	"millrace/internal/table"
)

// Lister is a Files whose tables can be read a few files at a time, as a load of new files needs.
type Lister interface {
	// List gives the files of a table in order of name. No match is an empty list.
	List(ctx context.Context, name table.Name) ([]FileState, error)
	// Digest gives the SHA-256 of a listed file's bytes, in hexadecimal.
	Digest(ctx context.Context, name table.Name, file string) (string, error)
	// DescribeSome is Describe for some of the listed files. The table has a name of its
	// own, under which this connector reads, and gives a Relation for, just those files.
	DescribeSome(ctx context.Context, name table.Name, files []string) (*table.Table, error)
}

// FileState is one file of a table.
type FileState struct {
	// Name is what the column _file gives.
	Name string
	// Stamp changes whenever the file may have.
	Stamp string
}
