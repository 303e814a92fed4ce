package connector

import (
	"context"

	"millrace/internal/table"
)

// Structured is a database that can tell its tables' defaults, indexes, constraints and counters.
type Structured interface {
	// Structure reads them as they are now, for tables that are spelt as Tables spells them. It leaves out views, and what is missing.
	Structure(ctx context.Context, tables []table.Name) (*table.Catalog, error)
}

// Surveyor is a database that describes many tables faster than one at a time.
type Surveyor interface {
	// DescribeAll takes names as Tables spells them, and leaves out what is missing.
	DescribeAll(ctx context.Context, tables []table.Name) (map[table.Name]*table.Table, error)
}

// Extensible is a database in which users define types.
type Extensible interface {
	// Definitions lists them all. Every name in their SQL has its schema.
	Definitions(ctx context.Context) ([]table.Definition, error)
}
