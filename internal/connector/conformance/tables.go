package conformance

import (
	"testing"

	"millrace/internal/connector"
	"millrace/internal/table"
)

// Null stands for NULL among the texts of a row.
const Null = null

// Tables writes and reads the tables of an open connector as texts, for tests of what lies above connectors.
type Tables struct{ f *fixture }

// TablesOf gives the tables of a connector, which the caller closes.
func TablesOf(t *testing.T, conn connector.Connector) Tables {
	db, _ := conn.(connector.Database)
	return Tables{&fixture{T: t, ctx: t.Context(), conn: conn, db: db}}
}

// Write makes and fills a table. It gives the error of the load or the commit.
func (s Tables) Write(name string, columns []table.Column, rows [][]string) error {
	return s.f.write(name, flow(columns, rows))
}

// Columns gives a table's columns as they are described.
func (s Tables) Columns(name string) []table.Column { return visible(s.f.describe(name).Columns) }

// Read gives a table's rows in the types of columns, sorted by the first.
func (s Tables) Read(name string, columns []table.Column) [][]string { return s.f.read(name, columns) }

// Respell gives rows of the types from as those of to, exactly or not at all.
func Respell(t *testing.T, rows [][]string, from, to []table.Column) ([][]string, error) {
	converted, err := convert(flow(from, rows), to)
	if err != nil {
		return nil, err
	}
	return collect(t.Context(), converted)
}
