package project

import (
	"reflect"
	"strconv"
	"strings"
)

// FileOptionNames lists the options that say how to read a file.
var FileOptionNames = []string{"delimiter", "header", "skip", "decimal", "date_format", "null_text", "encoding", "sheet", "columns", "allow_empty"}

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
