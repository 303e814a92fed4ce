package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"millrace/internal/table"
)

func (d *database) DescribeQuery(ctx context.Context, sql string) ([]table.Column, error) {
	return borrow(ctx, d, func(c *conn) ([]table.Column, error) {
		fields, err := c.describe(ctx, sql, nil)
		if err != nil {
			return nil, err
		}
		if len(fields) == 0 {
			return nil, errors.New("the statement gives no columns: write a SELECT")
		}
		return c.resultColumns(ctx, fields)
	})
}

const originsSQL = `SELECT n, a.atttypid, a.atttypmod, NOT l.collisdeterministic
FROM unnest($1::oid[], $2::int[]) WITH ORDINALITY u(rel, num, n)
JOIN pg_catalog.pg_attribute a ON a.attrelid = rel AND a.attnum = num
LEFT JOIN pg_catalog.pg_collation l ON l.oid = a.attcollation`

// resultColumns describes a statement's result. The protocol hides domains and collations,
// so those of a column that comes straight from a table are looked up.
func (c *conn) resultColumns(ctx context.Context, fields []pgconn.FieldDescription) ([]table.Column, error) {
	columns, refs := make([]table.Column, len(fields)), resultTypes(fields)
	tables, numbers := make([]uint32, len(fields)), make([]uint16, len(fields))
	for i, f := range fields {
		columns[i].Name, tables[i], numbers[i] = f.Name, f.TableOID, f.TableAttributeNumber
	}
	origins, err := c.query(ctx, originsSQL, arrayOf(tables), arrayOf(numbers))
	if err != nil {
		return nil, err
	}
	for _, row := range origins {
		i := number(row[0]) - 1
		refs[i], columns[i].Collated = typeRef{uint32(number(row[1])), int32(number(row[2]))}, row[3] == "t"
	}
	infos, err := c.types(ctx, refs)
	if err != nil {
		return nil, err
	}
	for i, info := range infos {
		columns[i].Type = info.Type
	}
	return columns, nil
}

func resultTypes(fields []pgconn.FieldDescription) []typeRef {
	refs := make([]typeRef, len(fields))
	for i, f := range fields {
		refs[i] = typeRef{f.DataTypeOID, f.TypeModifier}
	}
	return refs
}

// fitsWire reports whether a result's undecoded values are, on any server, values of these columns.
func (c *conn) fitsWire(ctx context.Context, fields []pgconn.FieldDescription, columns []table.Column) (bool, error) {
	for _, column := range columns {
		if column.Type.Dialect != sqlOf.Name {
			return false, nil
		}
	}
	infos, err := c.types(ctx, resultTypes(fields))
	if err != nil {
		return false, err
	}
	var declared []table.Column
	for i, info := range infos {
		if !info.portable {
			return false, nil
		}
		if info.Type == columns[i].Type {
			continue
		}
		if declared == nil {
			if declared, err = c.resultColumns(ctx, fields); err != nil {
				return false, err
			}
		}
		if declared[i].Type != columns[i].Type {
			return false, nil
		}
	}
	return true, nil
}
