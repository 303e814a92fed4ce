package postgres

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"
)

// SQLSTATE codes.
const (
	codeBadText     = "22P02"
	codeBadPassword = "28P01"
	codeNoDatabase  = "3D000"
	codeNoSchema    = "3F000"
	codeNoPrivilege = "42501"
	codeNameTooLong = "42622"
	codeWrongObject = "42809"
	codeNoTable     = "42P01"
	codeLockTimeout = "55P03"
)

var copyColumn = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^COPY .*?, line \d+, column (.*?)(?:: .*)?$`)
})

// serverError words an error of the server's for users.
type serverError struct{ pg *pgconn.PgError }

func (e *serverError) Error() string {
	text := e.pg.Message
	// Plain SQL cannot raise an error, so generated SQL casts its message to an integer.
	if _, own, ok := strings.Cut(text, `integer: "millrace: `); ok && e.pg.Code == codeBadText {
		return strings.TrimSuffix(own, `"`)
	}
	// COPY's line is left out: parts interleave, so it says nothing about the source.
	if found := copyColumn().FindStringSubmatch(e.pg.Where); found != nil {
		text = fmt.Sprintf("column %q: %s", found[1], text)
	}
	for _, more := range []string{e.pg.Detail, e.pg.Hint} {
		if more != "" {
			text += "\n  " + more
		}
	}
	return text
}

func (e *serverError) Unwrap() error { return e.pg }

// longNameError says that a statement held a name that the server cut short.
type longNameError struct{ notice string }

func (e *longNameError) Error() string {
	return fmt.Sprintf("a name is longer than PostgreSQL's limit of %d bytes: choose a shorter one\n  %s", sqlOf.MaxName, e.notice)
}

// explain words the error of an exchange.
func (c *conn) explain(err error) error {
	if c.in.refusal != nil {
		return c.in.refusal
	}
	if pg, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = &serverError{pg}
	}
	if err != nil && c.pg.IsClosed() {
		return fmt.Errorf("connection %q was lost: %w", c.db.cfg.Name, err)
	}
	return err
}

func hasCode(err error, codes ...string) bool {
	pg, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains(codes, pg.Code)
}
