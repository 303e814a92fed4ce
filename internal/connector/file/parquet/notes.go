package parquet

import (
	"encoding/json"
	"fmt"
	"slices"

	"millrace/internal/table"
)

const (
	notesKey     = "millrace"
	notesVersion = 1
)

// notes hold, in a file's key-value metadata, what Parquet's schema cannot say. They have
// no native types, since those are SQL, and a file may come from anyone.
type notes struct {
	Version int            `json:"version"`
	Key     []string       `json:"key,omitempty"`
	Columns []table.Column `json:"columns"`
}

func notesOf(t *table.Table) string {
	n := notes{Version: notesVersion, Key: t.Key}
	for _, c := range t.Columns {
		n.Columns = append(n.Columns, table.Column{Name: c.Name, Type: c.Type.Portable(), NotNull: c.NotNull})
	}
	text, _ := json.Marshal(n)
	return string(text)
}

// applyNotes refines columns as the schema gave them, and gives the key. Other programs copy metadata
// into files that they have changed, so a note counts only where it agrees with the schema.
func applyNotes(text string, columns []table.Column) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	var n notes
	if err := json.Unmarshal([]byte(text), &n); err != nil || n.Version != notesVersion {
		return nil, fmt.Errorf("its %q metadata is damaged, or from a newer version of Millrace", notesKey)
	}
	names := table.Names(columns)
	for _, note := range n.Columns {
		if i := slices.Index(names, note.Name); i >= 0 {
			columns[i].Type = refine(columns[i].Type, note.Type)
			// The engine makes a field required whenever it sees that no value is NULL.
			columns[i].NotNull = note.NotNull
		}
	}
	if slices.ContainsFunc(n.Key, func(name string) bool { return !slices.Contains(names, name) }) {
		return nil, nil
	}
	return n.Key, nil
}

func refine(stored, noted table.Type) table.Type {
	switch {
	case stored.Kind == table.Text && noted.Kind == table.Interval:
		return table.Of(table.Interval)
	case stored.Kind == table.Text && noted.Kind == table.Numeric && noted.Precision >= 0:
		return table.Type{Kind: table.Numeric, Precision: noted.Precision, Scale: noted.Scale}
	case stored.Kind != noted.Kind:
	case stored.Kind == table.Text && noted.Length > 0:
		stored.Length, stored.Padded = noted.Length, noted.Padded
	case stored.Kind == table.Bytes && noted.Length > 0:
		stored.Length = noted.Length
	case stored.Kind == table.Time || stored.Kind == table.Timestamp || stored.Kind == table.TimestampTZ:
		stored.Coarse = min(max(noted.Coarse, 0), 6)
	}
	return stored
}
