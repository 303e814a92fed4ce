package duck

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
)

// Error is a fault that DuckDB reports.
type Error struct {
	// Kind is DuckDB's name for the class of fault: Parser, Binder, Catalog, Conversion, Constraint, IO and so on.
	Kind    string
	Message string
	// Offset is the byte of the SQL that is at fault, or -1.
	Offset int
}

func (e *Error) Error() string { return e.Message }

// failure reads DuckDB's report, which connections ask to have in JSON. A cancelled context is the cause of any.
func failure(ctx context.Context, report string) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	var fields struct {
		Kind     string `json:"exception_type"`
		Message  string `json:"exception_message"`
		Position string `json:"position"`
	}
	// Preparing and appending put words before the JSON.
	if json.Unmarshal([]byte(report[max(strings.Index(report, `{"exception_type"`), 0):]), &fields) != nil {
		// Faults raised outside a statement come as plain text.
		var found bool
		if fields.Kind, fields.Message, found = strings.Cut(report, " Error: "); !found {
			fields.Kind, fields.Message = "", report
		}
		fields.Message, _, _ = strings.Cut(fields.Message, "\n\nLINE ")
	}
	if fields.Kind == "Out of Memory" {
		// DuckDB goes on to advise settings that users cannot reach.
		first, _, _ := strings.Cut(fields.Message, "\n")
		fields.Message = "the embedded engine ran out of room: " + first + "\n  " +
			limitVariable + " sets its memory, and TMPDIR where it spills"
	}
	return newError(fields.Kind, fields.Message, fields.Position)
}

func newError(kind, message, position string) *Error {
	offset, err := strconv.Atoi(position)
	if err != nil {
		offset = -1
	}
	return &Error{Kind: kind, Message: strings.TrimSpace(message), Offset: offset}
}

// checkText refuses SQL that the C interface would cut short.
func checkText(sql string) error {
	if i := strings.IndexByte(sql, 0); i >= 0 {
		return &Error{Kind: "Parser", Message: "SQL cannot hold a NUL character", Offset: i}
	}
	return nil
}
