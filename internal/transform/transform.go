// Package transform runs users' code over rows, and works out what the optimizer may assume about that code.
package transform

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"millrace/internal/batch"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Code is a transform that is ready to run: a Starlark script, or Go that is linked in. It is safe for concurrent use.
type Code struct {
	Name    string
	Outputs []table.Column
	// Active code may give any number of rows for one.
	Active bool
	// Stateful code sees every row, one after another.
	Stateful bool

	pos      diag.Pos
	declared claims
	language language
}

// language is what differs between Starlark and Go.
type language interface {
	reads(offered []table.Column) ([]int, error)
	// infer gives what the code's own text proves.
	infer(inputs []table.Column) claims
	worker(ctx context.Context, inputs []table.Column) (worker, error)
}

// worker runs code for one goroutine. It gives a batch's results in one or more parts, each valid until give returns.
type worker func(in batch.Batch, give func(Result) error) error

// Result is what a transform makes of a batch.
type Result struct {
	// Columns has an array for each output.
	Columns []arrow.Array
	// Rows gives, for each place in Columns, the input row that it comes from. Only an active transform sets it.
	// When it is nil, Columns have a place for every input row.
	Rows []int
	// Rejects are the input rows that failed. What Columns hold for them is dropped.
	Rejects []Reject
}

// Reject is an input row that failed.
type Reject struct {
	Row    int
	Reason string
}

// Reads picks the columns that the code reads. Its inputs are those, in that order.
func (c *Code) Reads(offered []table.Column) ([]int, error) { return c.language.reads(offered) }

func findInput(offered []table.Column, name string, pos diag.Pos) (int, error) {
	names, alike := table.Names(offered), 0
	i := table.Match(names, name)
	for _, other := range names {
		if other == name || i < 0 && strings.EqualFold(other, name) {
			alike++
		}
	}
	if alike > 1 {
		return 0, diag.Usagef(pos, "the transform's input has several columns called %q", name).Hintf("rename one in a select step")
	}
	if i < 0 {
		return 0, diag.Usagef(pos, "the transform's input has no column %q", name).Suggest(name, names)
	}
	return i, nil
}

var typeSyntax = regexp.MustCompile(`^([a-z_]+)(?:\((\d{1,9})(?:, ?(\d{1,2}))?\))?$`)

const typeNames = "boolean tinyint smallint integer bigint utinyint usmallint uinteger ubigint float double " +
	"text blob date time timestamp timestamp_ns timestamptz interval uuid json"

func parseType(text string) (table.Type, error) {
	if m := typeSyntax.FindStringSubmatch(strings.ToLower(text)); m != nil {
		size, _ := strconv.Atoi(m[2])
		scale, _ := strconv.Atoi(m[3])
		switch name := m[1]; {
		case (name == "decimal" || name == "numeric") && size > 0 && size <= table.MaxPrecision && scale <= size:
			return table.DecimalOf(size, scale), nil
		case name == "varchar" && m[3] == "":
			return table.Type{Kind: table.Text, Length: size}, nil
		case m[2] != "":
		case name == "int":
			return table.Of(table.Int32), nil
		case name == "bool":
			return table.Of(table.Bool), nil
		case strings.Contains(" "+typeNames+" ", " "+name+" "):
			return table.Of(table.Kind(name)), nil
		}
	}
	return table.Type{}, fmt.Errorf("%q is not one of the types decimal(P,S), varchar(N), %s", text, strings.ReplaceAll(typeNames, " ", ", "))
}

// columnsOf reads the fields that code declares.
func columnsOf(fields []Field, pos diag.Pos) ([]table.Column, error) {
	var columns []table.Column
	for _, f := range fields {
		t, err := parseType(f.Type)
		if err != nil {
			return nil, diag.Usagef(pos, "column %q: %w", f.Name, err)
		}
		if f.Name == "" || table.Match(table.Names(columns), f.Name) >= 0 {
			return nil, diag.Usagef(pos, "each column needs a name of its own, and %q is not one", f.Name)
		}
		columns = append(columns, table.Column{Name: f.Name, Type: t})
	}
	return columns, nil
}
