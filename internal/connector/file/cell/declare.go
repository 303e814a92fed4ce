package cell

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/table"
)

var aliases = map[string]table.Kind{
	"bool": table.Bool, "int": table.Int32, "real": table.Float32, "double precision": table.Float64,
	"varchar": table.Text, "string": table.Text, "bytea": table.Bytes, "datetime": table.Timestamp,
}

var kinds = []table.Kind{
	table.Bool, table.Int8, table.Int16, table.Int32, table.Int64, table.Uint8, table.Uint16, table.Uint32, table.Uint64,
	table.Float32, table.Float64, table.Decimal, table.Numeric, table.Text, table.Bytes, table.Date, table.Time,
	table.Timestamp, table.TimestampNS, table.TimestampTZ, table.Interval, table.UUID, table.JSON,
}

// ParseColumns reads a list such as `id bigint, "unit price" decimal(9,2), note`.
// A column without a type has the zero Type.
func ParseColumns(list string) ([]table.Column, error) {
	entry := regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([^\s,"]+))\s*([\w ]*?)\s*(?:\(\s*(\d{1,8})\s*(?:,\s*(\d{1,8})\s*)?\))?\s*(?:,|$)`)
	var columns []table.Column
	for strings.TrimSpace(list) != "" {
		m := entry.FindStringSubmatch(list)
		if m == nil {
			return nil, fmt.Errorf("%q is not a name and a type", strings.TrimSpace(list))
		}
		c := table.Column{Name: strings.ReplaceAll(m[1], `""`, `"`) + m[2]}
		if slices.Contains(table.Names(columns), c.Name) {
			return nil, fmt.Errorf("%q is named twice", c.Name)
		}
		if m[3]+m[4] != "" {
			var ok bool
			if c.Type, ok = declared(strings.ToLower(m[3]), m[4], m[5]); !ok {
				return nil, fmt.Errorf("%q has no valid type", strings.Trim(m[0], " ,"))
			}
		}
		columns, list = append(columns, c), list[len(m[0]):]
	}
	return columns, nil
}

func declared(name, first, second string) (table.Type, bool) {
	k, ok := aliases[name]
	if !ok {
		k = table.Kind(name)
	}
	size, _ := strconv.Atoi(first)
	scale, _ := strconv.Atoi(second)
	switch exact := k == table.Decimal || k == table.Numeric; {
	case exact && first == "":
		return table.Of(table.Numeric), true
	case exact:
		return table.DecimalOf(size, scale), size > 0 && size <= 1000 && scale <= size
	case k == table.Text:
		return table.Type{Kind: k, Length: size}, second == ""
	}
	return table.Of(k), first == "" && slices.Contains(kinds, k)
}
