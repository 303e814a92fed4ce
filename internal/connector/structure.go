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

// Extensible is a database in which users define types.
type Extensible interface {
	// Definitions lists them all. Every name in their SQL has its schema.
	Definitions(ctx context.Context) ([]table.Definition, error)
}
