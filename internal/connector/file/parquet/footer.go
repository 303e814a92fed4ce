package parquet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"millrace/internal/connector/file"
	"millrace/internal/table"
)

// element is one node of a file's schema, which lists them depth first.
type element struct {
	Name       string
	Type       string
	Repetition string `json:"repetition_type"`
	Children   int    `json:"num_children"`
	Precision  int
	Scale      int
}

// layout is some files whose schemas and notes are the same, which the engine can read as one without casting.
type layout struct {
	files   []file.File
	paths   []string // as SQL
	columns []table.Column
	key     []string
	// wide marks the columns that hold a decimal which the engine would read as a double.
	wide  []bool
	nanos bool // INT96 timestamps need their nanoseconds
}

// pathLiteral spells a path for the engine, which takes every path for a pattern.
func pathLiteral(f file.File) (string, error) {
	if strings.Contains(f.Path, `\`) && strings.ContainsAny(f.Path, "*?[") {
		return "", fmt.Errorf(`%s: a Parquet file cannot be read while its path has both \ and one of * ? [; rename it`, f.Name)
	}
	return sqlOf.Literal(strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(f.Path)), nil
}

// layouts sorts files by layout, and counts their rows.
func (f format) layouts(ctx context.Context, files []file.File) (all []*layout, count int64, err error) {
	paths := make([]string, len(files))
	for i, one := range files {
		if paths[i], err = pathLiteral(one); err != nil {
			return nil, 0, err
		}
	}
	rows, err := f.engine.Strings(ctx, fmt.Sprintf(`select parquet_file_metadata[1].file_name, parquet_file_metadata[1].num_rows::varchar,
		to_json([struct_update(e, file_name := null) for e in parquet_schema]),
		coalesce([decode(kv.value) for kv in parquet_kv_metadata if kv.key = '%s'][1], '')
		from parquet_full_metadata([%s])`, notesKey, strings.Join(paths, ", ")))
	if err != nil {
		return nil, 0, fmt.Errorf("cannot read Parquet: %w", err)
	}
	footers := map[string][]*string{}
	for _, row := range rows {
		footers[*row[0]] = row
	}
	seen := map[[2]string]*layout{}
	for i, one := range files {
		footer := footers[one.Path]
		if footer == nil {
			return nil, 0, fmt.Errorf("%s: the embedded engine did not find it", one.Name)
		}
		var n int64
		if _, err := fmt.Sscan(*footer[1], &n); err != nil {
			return nil, 0, err
		}
		count += n
		key := [2]string{*footer[2], *footer[3]}
		if seen[key] == nil {
			seen[key] = &layout{}
			all = append(all, seen[key])
		}
		l := seen[key]
		l.files, l.paths = append(l.files, one), append(l.paths, paths[i])
	}
	for _, l := range all {
		footer := footers[l.files[0].Path]
		if err := f.describeLayout(ctx, l, *footer[2], *footer[3]); err != nil {
			return nil, 0, fmt.Errorf("%s: %w", l.files[0].Name, err)
		}
	}
	return all, count, nil
}

func (f format) describeLayout(ctx context.Context, l *layout, schema, notes string) (err error) {
	var elements []element
	if err := json.Unmarshal([]byte(schema), &elements); err != nil {
		return err
	}
	var fields [][]element
	for rest := elements[1:]; len(rest) > 0; {
		n := 0
		for open := 1; open > 0 && n < len(rest); n++ {
			open += rest[n].Children - 1
		}
		fields, rest = append(fields, rest[:n]), rest[n:]
	}
	l.columns = make([]table.Column, len(fields))
	if l.nanos, err = f.needsNanoseconds(ctx, l, fields); err != nil {
		return err
	}
	given, err := f.engine.Describe(ctx, "select * from "+l.scan(""))
	if err != nil {
		return err
	}
	if len(given) != len(fields) {
		return fmt.Errorf("its schema has %d columns, and the embedded engine sees %d", len(fields), len(given))
	}
	for i, field := range fields {
		top := field[0]
		// The engine renames columns that differ only in case, so names come from the schema.
		l.columns[i] = table.Column{Name: top.Name, Type: given[i].Type, NotNull: top.Repetition == "REQUIRED"}
		if slices.Contains(table.Names(l.columns[:i]), top.Name) {
			return fmt.Errorf("it has two columns named %q", top.Name)
		}
		l.wide = append(l.wide, slices.ContainsFunc(field, func(e element) bool { return e.Precision > table.MaxPrecision }))
		if top.Precision > table.MaxPrecision {
			l.columns[i].Type = table.DecimalOf(top.Precision, top.Scale)
		}
	}
	l.key, err = applyNotes(notes, l.columns)
	return err
}

// needsNanoseconds looks through the values of INT96 columns, whose nanoseconds the engine drops
// unless asked to keep them, and which may also hold years that a timestamp with nanoseconds cannot.
func (f format) needsNanoseconds(ctx context.Context, l *layout, fields [][]element) (bool, error) {
	var fine, far []string
	for i, field := range fields {
		if c := alias(i); field[0].Type == "INT96" && field[0].Repetition != "REPEATED" {
			fine = append(fine, fmt.Sprintf("epoch_ns(%s.time) %% 1000 <> 0", c))
			far = append(far, fmt.Sprintf("year(%s.date) not between 1678 and 2261", c))
		} else if slices.ContainsFunc(field, func(e element) bool { return e.Type == "INT96" }) {
			fine = append(fine, fmt.Sprintf(`regexp_matches(to_json(%s), '"time":"[\d:]+\.\d{7}')`, c))
			far = append(far, fmt.Sprintf(`len([y for y in regexp_extract_all(to_json(%s), '"date":"(\d+)-', 1) if y::int not between 1678 and 2261]) > 0`, c))
		}
	}
	if len(fine) == 0 {
		return false, nil
	}
	rows, err := f.engine.Strings(ctx, fmt.Sprintf("select count(*) filter (%s) > 0, count(*) filter (%s) > 0 from %s",
		strings.Join(fine, " or "), strings.Join(far, " or "), l.scan("struct")))
	if err != nil || *rows[0][0] == "false" {
		return false, err
	}
	if *rows[0][1] == "true" {
		return false, errors.New("its INT96 timestamps have both nanoseconds and years outside 1678 to 2261, which no type holds")
	}
	return true, nil
}

func alias(column int) string { return fmt.Sprintf("c%d", column+1) }

// scan gives the layout's files for a FROM clause. Its columns are renamed, so that none hides file_row_number.
func (l *layout) scan(int96 string) string {
	aliases := make([]string, len(l.columns))
	for i := range aliases {
		aliases[i] = alias(i)
	}
	if l.nanos {
		int96 = cmp.Or(int96, "timestamp_ns")
	}
	return fmt.Sprintf("read_parquet([%s], hive_partitioning = false, can_have_nan = true, int96_as = '%s') as f(%s)",
		strings.Join(l.paths, ", "), cmp.Or(int96, "timestamp"), strings.Join(aliases, ", "))
}
