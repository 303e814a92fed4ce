package compile

import "millrace/internal/table"

// NewTable stands in a Statement for the table that a mapping makes, whose name only its step knows. No SQL holds this byte.
const NewTable = "\x00"

// Statement is SQL that needs no template.
type Statement struct {
	SQL string `json:"sql,omitempty"`
	// Omission, if set, is reported when the database refuses the SQL, or when there is none; then Else runs, and the step goes on.
	Omission table.Omission `json:"omission,omitzero"`
	Else     string         `json:"else,omitempty"`
	// Fault marks a query, and is the error if it gives a row.
	Fault string `json:"fault,omitempty"`
}

// Together is jobs that run in order, in one transaction on a connection.
type Together struct {
	Connection string   `json:"connection"`
	Jobs       []string `json:"jobs"`
	// Unbound says that the jobs look after the foreign keys to their targets, so that modules need not.
	Unbound bool `json:"unbound,omitempty"`
	// Independent says that they share the transaction only for speed, so that one's failure undoes no other.
	Independent bool `json:"independent,omitempty"`
}
