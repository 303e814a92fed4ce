package duckdb

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

// objects lists what a database holds, with the SQL that DuckDB writes for each, sequences and tables first.
const objects = `select * from (
	select '1', schema_name, sequence_name, sequence_name, sql, '' from duckdb_sequences() where database_name = '%[1]s'
	union all select '2', schema_name, table_name, table_name, sql, coalesce(comment, '') from duckdb_tables() where database_name = '%[1]s'
	union all select '3', schema_name, index_name, table_name, sql, '' from duckdb_indexes() where database_name = '%[1]s'
	) order by 1, 2, 3`

// In the SQL of a sequence, START is its next number.
var (
	sequenceOptions = regexp.MustCompile(`INCREMENT BY (-?\d+) MINVALUE -?\d+ MAXVALUE -?\d+ START (-?\d+) (NO )?CYCLE`)
	nextValue       = regexp.MustCompile(`^nextval\(('(?:[^']|'')*')\)$`)
)

func (d *database) Structure(ctx context.Context, tables []table.Name) (*table.Catalog, error) {
	catalog := &table.Catalog{Tables: map[table.Name]*table.Structure{}, Names: map[table.Name]table.Name{}}
	if d.cfg.Write && d.file.Missing() {
		return catalog, nil
	}
	l, err := d.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	defer l.close()
	rows, err := l.Strings(ctx, fmt.Sprintf(objects, d.file.Catalog))
	wanted, sequences := map[table.Name]bool{}, map[string]*table.Sequence{}
	for _, name := range tables {
		wanted[name] = true
	}
	for _, row := range rows {
		name, owner, sql := table.Name{Schema: *row[1], Name: *row[2]}, table.Name{Schema: *row[1], Name: *row[3]}, *row[4]
		switch catalog.Names[name] = owner; {
		case *row[0] == "1":
			s := sequence(name, sql)
			catalog.Sequences, sequences[strings.ToLower(name.String())] = append(catalog.Sequences, s), s
		case !wanted[owner]:
		case *row[0] == "2":
			catalog.Tables[name] = structure(name, sql, sequences)
			catalog.Tables[name].Comment = *row[5]
		default:
			catalog.Tables[owner].Indexes = append(catalog.Tables[owner].Indexes, index(name.Name, sql))
		}
	}
	return catalog, err
}

func sequence(name table.Name, sql string) *table.Sequence {
	s := &table.Sequence{Name: name, Increment: 1}
	if m := sequenceOptions.FindStringSubmatch(sql); m != nil {
		s.Increment, _ = strconv.ParseInt(m[1], 10, 64)
		next, _ := new(big.Int).SetString(m[2], 10)
		s.Options, s.Cycles, s.Last = m[0], m[3] == "", next.Sub(next, big.NewInt(s.Increment))
	}
	return s
}

// names gives a list of plain columns, or nil if it holds anything else.
func names(list string) (columns []string) {
	items, _ := sqlOf.List(list)
	for _, terms := range items {
		if len(terms) != 1 || terms[0][0] == '(' {
			return nil
		}
		columns = append(columns, dialect.Unquote(terms[0]))
	}
	return columns
}

func index(name, sql string) table.Index {
	_, definition := sqlOf.List(sql)
	return table.Index{Name: name, Unique: strings.HasPrefix(sql, "CREATE UNIQUE"), Columns: names(definition), Definition: definition}
}

func structure(name table.Name, sql string, sequences map[string]*table.Sequence) *table.Structure {
	s := &table.Structure{}
	unique := func(list string) {
		s.Indexes = append(s.Indexes, table.Index{Unique: true, Constraint: true, Columns: names(list), Definition: list})
	}
	items, _ := sqlOf.List(sql)
	for _, terms := range items {
		if terms[0] == "CONSTRAINT" {
			terms = terms[2:]
		}
		switch last := terms[len(terms)-1]; terms[0] {
		case "PRIMARY":
		case "UNIQUE":
			unique(last)
		case "CHECK":
			s.Checks = append(s.Checks, table.Check{Definition: "CHECK " + last})
		case "FOREIGN":
			parent := table.Name{Schema: name.Schema, Name: dialect.Unquote(terms[len(terms)-2])}
			s.ForeignKeys = append(s.ForeignKeys, table.Reference{
				ForeignKey: table.ForeignKey{Table: name, Columns: names(terms[2]), Parent: parent, ParentColumns: names(last)}})
		default:
			if slices.Contains(terms[1:], "UNIQUE") {
				unique("(" + terms[0] + ")")
			}
			if r := rule(name.Schema, terms, sequences); r != (table.Rule{Column: r.Column}) {
				s.Rules = append(s.Rules, r)
			}
		}
	}
	return s
}

func rule(schema string, terms []string, sequences map[string]*table.Sequence) table.Rule {
	r := table.Rule{Column: dialect.Unquote(terms[0])}
	for i := 1; i < len(terms)-1; i++ {
		switch next := terms[i+1]; terms[i] {
		case "DEFAULT":
			r.Default = next[1 : len(next)-1]
		case "AS":
			r.Generated = "GENERATED ALWAYS AS " + next
		case "COLLATE":
			for r.Collation = next; i+3 < len(terms) && terms[i+2] == "."; i += 2 {
				r.Collation += "." + terms[i+3]
			}
		}
	}
	if m := nextValue.FindStringSubmatch(r.Default); m != nil {
		var name strings.Builder
		for _, t := range sqlOf.Tokens(dialect.Unquote(m[1])) {
			name.WriteString(strings.ToLower(dialect.Unquote(t)))
		}
		for _, prefix := range []string{"main.", strings.ToLower(schema) + ".", ""} {
			if s := sequences[prefix+name.String()]; s != nil {
				r.Counter = s
			}
		}
	}
	return r
}
