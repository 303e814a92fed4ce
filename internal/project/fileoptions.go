package project

import (
	"reflect"
	"strconv"
	"strings"
)

// FileOption says how to read a file. It is a key of an input or a connection, and a flag of the commands that take files.
type FileOption struct {
	Name, Doc string
	// Switch marks one whose flag needs no value.
	Switch bool
}

// FileOptions lists every FileOption.
var FileOptions = []FileOption{
	{Name: "delimiter", Doc: "the `CHARACTER` between a CSV file's fields, or tab"},
	{Name: "header", Doc: "`BOOLEAN`: whether the first row names the columns"},
	{Name: "skip", Doc: "ignore `N` lines above the header"},
	{Name: "decimal", Doc: "the decimal `MARK` of numbers: . or ,"},
	{Name: "date_format", Doc: "the `LAYOUT` of dates, such as DD/MM/YYYY"},
	{Name: "null_text", Doc: "`TEXT` that stands for NULL, such as NA"},
	{Name: "empty_rows", Doc: "`skip` or keep the rows that hold nothing"},
	{Name: "encoding", Doc: "the `NAME` of a text file's encoding, such as windows-1252"},
	{Name: "sheet", Doc: "the `NAME` of a workbook's sheet"},
	{Name: "columns", Doc: "a `LIST` of columns and their types, as in \"id bigint, zip text\""},
	{Name: "invalid_dates", Doc: "`fail` on the zero dates of MySQL, or read them as null"},
	{Name: "allow_empty", Doc: "let a file with no rows empty the target", Switch: true},
}

var fileOptionNames = func() (names []string) {
	for _, option := range FileOptions {
		names = append(names, option.Name)
	}
	return names
}()

// fileOptionType is what an option's value must be. The file connector judges the text ones.
func fileOptionType(name string) reflect.Type {
	switch name {
	case "header", "allow_empty":
		return reflect.TypeFor[bool]()
	case "skip":
		return reflect.TypeFor[int]()
	}
	return reflect.TypeFor[string]()
}

func (d *decoder) decodeFileOption(name string, n *node, options *map[string]string) {
	if *options == nil {
		*options = map[string]string{}
	}
	if name == "columns" && !n.isScalar() {
		(*options)[name] = d.decodeColumns(n)
		return
	}
	value := reflect.New(fileOptionType(name)).Elem()
	d.decode(n, value, &field{flags: []string{"sql", "blank"}}, strconv.Quote(name))
	if value.Kind() == reflect.Bool {
		(*options)[name] = strconv.FormatBool(value.Bool())
	} else {
		(*options)[name] = n.text.Value
	}
}

// decodeColumns spells a map or list of columns as the command line does: "name type, name type".
func (d *decoder) decodeColumns(n *node) string {
	var columns []Named
	d.decode(n, reflect.ValueOf(&columns).Elem(), &field{flags: []string{"sql", "bare", "required"}}, `"columns"`)
	parts := make([]string, len(columns))
	for i, c := range columns {
		name := c.Name.Value
		if name != "" && !isIdentifier(name) {
			name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
		}
		parts[i] = strings.TrimSpace(name + " " + c.Value.Value)
	}
	return strings.Join(parts, ", ")
}
