package file

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"millrace/internal/connector/file/cell"
	"millrace/internal/diag"
	"millrace/internal/table"
)

// Options are the settings of a location. The zero value is the default of each.
type Options struct {
	// Format is a format's name, perhaps followed by the extension of a compression.
	Format    string
	Delimiter byte
	NoHeader  bool
	// Skip counts the lines above the header, if SkipGiven.
	Skip      int
	SkipGiven bool
	Style     cell.Style
	NullText  string
	// Encoding is nil for UTF-8.
	Encoding encoding.Encoding
	// Columns have the zero Type where only a name was given.
	Columns []table.Column
	// NoInfer asks for the names of columns only, so that a file is not read twice.
	NoInfer   bool
	KeepEmpty bool
	// Sheet names a sheet of a workbook.
	Sheet string
	// Notify tells the user something in passing.
	Notify func(message string)
}

// OptionNames lists the options that a file location takes.
func OptionNames() []string {
	return []string{"columns", "date_format", "decimal", "delimiter", "empty_rows", "encoding", "format", "header", "infer", "null_text", "sheet", "skip"}
}

func parseOptions(given map[string]string) (Options, error) {
	var o Options
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(OptionNames(), name) {
			faults = append(faults, diag.Usagef(diag.Pos{}, "no file option %q", name).Suggest(name, OptionNames()))
		} else if want := o.set(name, given[name]); want != "" {
			faults = append(faults, diag.Usagef(diag.Pos{}, "the option %s cannot be %q", name, given[name]).Hintf("%s", want))
		}
	}
	return o, errors.Join(faults...)
}

// set takes one option, or says what it wants instead.
func (o *Options) set(name, value string) (want string) {
	var err error
	switch name {
	case "format":
		o.Format = strings.ToLower(value)
	case "sheet":
		o.Sheet = value
	case "delimiter":
		if value == "tab" || value == `\t` {
			value = "\t"
		}
		if len(value) != 1 || strings.ContainsAny(value, "\"\r\n") || value[0] == 0 || value[0] > 127 {
			return "give one ASCII character other than a quote, or tab"
		}
		o.Delimiter = value[0]
	case "header", "infer":
		on, err := strconv.ParseBool(value)
		if err != nil {
			return "give true or false"
		}
		if name == "header" {
			o.NoHeader = !on
		} else {
			o.NoInfer = !on
		}
	case "skip":
		if o.Skip, err = strconv.Atoi(value); err != nil || o.Skip < 0 {
			return "give the number of lines above the header"
		}
		o.SkipGiven = true
	case "decimal":
		if value != "." && value != "," {
			return `give "." or ","`
		}
		o.Style.Mark = value[0]
	case "date_format":
		if o.Style.Date, err = cell.ParseLayout(value); err != nil {
			return "give the order of day, month and year, such as DD/MM/YYYY, MM/DD/YY or YYYYMMDD"
		}
	case "null_text":
		if strings.ContainsAny(value, "\"\r\n") {
			return "give text without quotes or line ends, such as NA"
		}
		o.NullText = value
	case "empty_rows":
		if o.KeepEmpty = value == "keep"; !o.KeepEmpty && value != "skip" {
			return "give skip or keep"
		}
	case "encoding":
		if o.Encoding, err = htmlindex.Get(value); err != nil {
			return "give a name such as utf-8, windows-1252, iso-8859-2, utf-16le or shift_jis"
		}
		if o.Encoding == unicode.UTF8 {
			o.Encoding = nil
		}
	case "columns":
		if o.Columns, err = cell.ParseColumns(value); err != nil {
			return err.Error() + `; write the list as: id bigint, "unit price" decimal(9,2), day date, note text`
		}
	}
	return ""
}
