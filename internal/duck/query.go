package duck

import (
	"context"
	"fmt"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Describe gives the columns of a query without running it.
func (c *Conn) Describe(ctx context.Context, sql string, args ...Arg) ([]table.Column, error) {
	found, err := c.shape(ctx, sql, args)
	return found.columns, err
}

// DescribeStored is Describe for a table's own columns, whose 128-bit integers may have 39 digits.
func (c *Conn) DescribeStored(ctx context.Context, sql string) ([]table.Column, error) {
	found, err := c.shape(ctx, sql, nil)
	for i, id := range found.ids {
		if isHuge(id) {
			found.columns[i].Type = hugeType(id)
		}
	}
	return found.columns, err
}

// shape is what a statement gives.
type shape struct {
	columns []table.Column
	ids     []api.Type
	query   bool
}

func (s *shape) add(name string, logical api.LogicalType) {
	s.columns = append(s.columns, table.Column{Name: name, Type: typeOf(logical)})
	s.ids = append(s.ids, api.GetTypeId(logical))
	api.DestroyLogicalType(&logical)
}

func (s *Statement) shape() shape {
	found := shape{query: s.IsQuery()}
	for i := range api.PreparedStatementColumnCount(s.raw) {
		found.add(api.PreparedStatementColumnName(s.raw, i), api.PreparedStatementColumnLogicalType(s.raw, i))
	}
	return found
}

func (c *Conn) shape(ctx context.Context, sql string, args []Arg) (shape, error) {
	s, err := c.Prepare(ctx, sql)
	if err != nil {
		return shape{}, err
	}
	defer s.Close()
	if len(args) == 0 || !s.IsQuery() {
		return s.shape(), nil
	}
	// The types depend on the values, so the query is started, for no rows.
	const before = "select * from ("
	probe, err := c.prepare(ctx, before+Subquery(sql)+") limit 0", len(before))
	if err != nil {
		return shape{}, err
	}
	defer probe.Close()
	found := shape{query: true}
	err = probe.execute(ctx, args, func(result *api.Result) {
		for i := range api.ColumnCount(result) {
			found.add(api.ColumnName(result, i), api.ColumnLogicalType(result, i))
		}
	})
	return found, err
}

// Query is a SELECT whose columns are known. It belongs to no connection.
type Query struct {
	// Columns are those of its batches.
	Columns []table.Column

	sql   string
	args  []Arg
	given shape
}

// Query readies a SELECT to give these columns, by position, or its own if there are none.
func (c *Conn) Query(ctx context.Context, sql string, args []Arg, columns []table.Column) (*Query, error) {
	given, err := c.shape(ctx, sql, args)
	switch {
	case err != nil:
		return nil, err
	case !given.query:
		return nil, &Error{Kind: "Parser", Message: "only a SELECT can be read", Offset: 0}
	case columns == nil:
		columns = given.columns
	case len(columns) != len(given.columns):
		return nil, fmt.Errorf("the query gives %d columns, where %d were expected", len(given.columns), len(columns))
	}
	return &Query{Columns: columns, sql: sql, args: args, given: given}, nil
}

// Unconverted reports whether the SQL gives values of the types of Columns as it stands.
func (q *Query) Unconverted() bool {
	for i, column := range q.Columns {
		want, given := column.Type, q.given.columns[i].Type
		if id := q.given.ids[i]; isHuge(id) && want.Kind == table.Numeric {
			given = hugeType(id)
		}
		if want.Kind != given.Kind || want.Scale != given.Scale || want.Precision != given.Precision ||
			want.Coarse > given.Coarse || (want.Kind == table.Nested || want.Kind == table.Other) && want != given {
			return false
		}
	}
	return true
}

// Stream runs the query on c. A value that its column cannot hold exactly is a *batch.Misfit.
func (q *Query) Stream(ctx context.Context, c *Conn, emit batch.Emit) error {
	list, travelling := make([]string, len(q.Columns)), make([]table.Column, len(q.Columns))
	for i, column := range q.Columns {
		format, t := carrier(q.given.ids[i], q.given.columns[i].Type, column.Type)
		list[i], travelling[i] = fmt.Sprintf(format, i+1), table.Column{Name: column.Name, Type: t}
	}
	s, err := c.prepareOver(ctx, strings.Join(list, ", "), q.sql)
	if err != nil {
		return err
	}
	defer s.Close()
	converter := batch.NewConverter(travelling, q.Columns)
	d := newDecoder(travelling, func(b batch.Batch) error {
		converted, err := converter.Convert(b)
		if err != nil {
			return err
		}
		return emit(converted)
	})
	if err := s.fetch(ctx, q.args, d.add); err != nil {
		return err
	}
	return d.flush()
}

// carrier gives the SQL that turns a numbered column into something that the decoder reads, and its type.
func carrier(id api.Type, given, want table.Type) (string, table.Type) {
	const asText = "cast(#%d as varchar)"
	switch {
	case isHuge(id) && want.Kind != table.Decimal:
		return asText, hugeType(id)
	case id == api.TypeUHugeInt:
		return "cast(#%d as hugeint)", given
	case id == api.TypeSQLNull:
		return "cast(#%d as integer)", given
	case given.Kind == table.Timestamp:
		return "cast(#%d as timestamp)", given
	case id == api.TypeVariant:
		return "case when #%[1]d is not null then to_json(#%[1]d) end", given
	case given.Kind == table.Nested:
		return "to_json(#%d)", given
	case given.Kind == table.Other, given.Kind == table.Numeric, given.Kind == table.UUID:
		return asText, given
	}
	return "#%d", given
}
