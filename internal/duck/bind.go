package duck

import (
	"context"
	"fmt"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/table"
)

// Arg is the value of a parameter, spelt as package batch spells values.
type Arg struct {
	Kind table.Kind
	Text string
	Null bool
}

func (s *Statement) bind(ctx context.Context, args []Arg) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if want := int(api.NParams(s.raw)); want != len(args) {
		return fmt.Errorf("the statement has %d parameters, and %d values were given", want, len(args))
	}
	for i, arg := range args {
		api.BindVarchar(s.raw, api.IdxT(i+1), arg.Text)
	}
	return nil
}
