package dialect

import (
	"strings"

	"millrace/internal/table"
)

// postgresFail raises a message as an error. SQL has no function for that, but a cast that fails quotes its input.
func postgresFail(parts string) string {
	return "cast(cast(cast(concat('millrace: ', " + parts + ") as integer) as text) as {type})"
}

// postgresOnly computes sql where the first argument passes a test, and leaves other values to the embedded engine.
func postgresOnly(test, sql string) string {
	return "case when not (" + test + ") then " + postgresFail("'"+beyond+"', left(cast({0} as text), 0)") + " else " + sql + " end"
}

// Two explicit collations in one expression are an error, so text that gets one is handed on in the default.
const defaultCollation = ` collate "default"`

var postgresForms = func() map[string][]Form {
	const asDoubles = "cast({0} as float8) / cast({1} as float8)"
	forms := standard(map[string][]Form{
		"constant": {{Args: "any", Choose: postgresConstant}},
		"stored":   {{Args: "any", SQL: "{0}"}},
		"operand": {
			{Args: "numeric", SQL: "{0}"},
			{Args: "text|other", SQL: "cast({0} as text)" + defaultCollation},
		},
		"fail": {{Args: "any...", SQL: postgresFail("{*}")}},
		"cast": {{Args: "any", Choose: postgresCast}},
		// A row whose fields are all NULL would count as NULL.
		"is null":     {{Args: "other", SQL: "cast({0} as text) is null"}, {Args: "any", SQL: "{0} is null"}},
		"is not null": {{Args: "other", SQL: "cast({0} as text) is not null"}, {Args: "any", SQL: "{0} is not null"}},

		"+": {
			{Args: "number number", SQL: "{0} + {1}"},
			{Args: "date smallint|integer", SQL: "{0} + {1}"},
			{Args: "moment|interval interval", SQL: "{0} + {1}"},
		},
		"-": {
			{Args: "number", SQL: "-{0}"},
			{Args: "number number", SQL: "{0} - {1}"},
			{Args: "date smallint|integer", SQL: "{0} - {1}"},
			{Args: "date date", SQL: "cast({0} - {1} as bigint)"},
			{Args: "moment|interval interval", SQL: "{0} - {1}"},
			{Args: "timestamp timestamp", SQL: "{0} - {1}"},
		},
		"*":     {{Args: "number number", SQL: "{0} * {1}"}},
		"/":     {{Args: "number number", SQL: asDoubles}},
		"//":    {{Args: "int int", SQL: "{0} / {1}"}},
		"%":     {{Args: "exact exact", SQL: "{0} % {1}"}},
		"abs":   {{Args: "number", SQL: "abs({0})"}},
		"sqrt":  {{Args: "number", SQL: "sqrt(cast({0} as float8))"}},
		"floor": {{Args: "decimal|double", SQL: "floor({0})"}},
		"ceil":  {{Args: "decimal|double", SQL: "ceil({0})"}},
		"trunc": {{Args: "decimal|double", SQL: "trunc({0})"}},
		"round": {
			{Args: "int", SQL: "{0}"},
			{Args: "int count", SQL: "{0}"},
			{Args: "decimal", SQL: "round({0})"},
			{Args: "decimal count", SQL: "round({0}, cast({1} as integer))"},
			{Args: "double", Choose: postgresRound},
			{Args: "double count", Choose: postgresRound},
		},
		"greatest": {{Args: "text...", SQL: "greatest({*})" + defaultCollation}, {Args: "any...", SQL: "greatest({*})"}},
		"least":    {{Args: "text...", SQL: "least({*})" + defaultCollation}, {Args: "any...", SQL: "least({*})"}},

		"||":          {{Args: "text text|int", SQL: "{0} || {1}"}, {Args: "int text", SQL: "{0} || {1}"}},
		"concat":      {{Args: "text|int...", SQL: "concat({*})"}},
		"concat_ws":   {{Args: "literal text|int...", SQL: "concat_ws({*})"}},
		"like":        {{Args: "text text", SQL: "{0} like {1} escape ''"}},
		"length":      {{Args: "text", SQL: "cast(length({0}) as bigint)"}},
		"strpos":      {{Args: "text text", SQL: "cast(strpos({*}) as bigint)"}},
		"contains":    {{Args: "text text", SQL: "strpos({*}) > 0"}},
		"starts_with": {{Args: "text text", SQL: "starts_with({*})"}},
		"ends_with":   {{Args: "text text", SQL: "right({0}, length({1})) = {1}"}},
		"left":        {{Args: "text count", SQL: "left({0}, cast({1} as integer))"}},
		"right":       {{Args: "text count", SQL: "right({0}, cast({1} as integer))"}},
		"split_part":  {{Args: "text literal place", SQL: "split_part({0}, {1}, cast({2} as integer))"}},
		"trim":        {{Args: "text", Choose: inUTF8("btrim({0}, " + blanks + ")")}, {Args: "text text", SQL: "btrim({*})"}},
		"md5":         {{Args: "text", Choose: inUTF8("md5({0})")}},
		"lower":       {{Args: "text", Choose: postgresCase("lower({0}" + defaultCollation + ")")}},
		"upper":       {{Args: "text", Choose: postgresCase("replace(upper({0}" + defaultCollation + "), 'ß', 'ẞ')")}},

		"date_trunc": {
			{Args: truncations + " date", SQL: "date_trunc({0}, cast({1} as timestamp))"},
			{Args: truncations + " moment", SQL: "date_trunc({*})"},
		},
		"date_diff": {{Args: "'day' date date", SQL: "cast({2} - {1} as bigint)"}},
		"strftime":  {{Args: "moment literal", Choose: postgresStrftime}},

		"sum": {{Args: "int", SQL: "cast(sum({distinct}{0}){tail} as numeric)"}, {Args: "number", SQL: "sum({distinct}{0}){tail}"}},
		"avg": {
			// PostgreSQL's own average keeps too few digits to give the nearest double.
			{Args: "exact", SQL: "cast(sum({distinct}{0}){tail} * 1.000000000000000000000000000000 / count({distinct}{0}){tail} as float8)"},
			{Args: "double", SQL: "avg({distinct}{0}){tail}"},
		},
		"bool_and": {{Args: "boolean", SQL: "bool_and({0}){tail}"}},
		"bool_or":  {{Args: "boolean", SQL: "bool_or({0}){tail}"}},
	})
	for _, name := range []string{"min", "max"} {
		forms[name] = append([]Form{{Args: "text", SQL: "(" + name + "({0}){tail})" + defaultCollation}}, forms[name]...)
	}
	for _, part := range []string{"year", "quarter", "month", "week", "day", "hour", "minute", "isodow"} {
		spell := func(moment string) string {
			sql := "cast(date_part('" + part + "', " + moment + ") as bigint)"
			if part == "year" { // DuckDB has a year 0, and no year for infinity
				return "case when isfinite(" + moment + ") then " + sql + " + cast(" + moment + " < date '0001-01-01' as integer) end"
			}
			return sql
		}
		forms[part] = []Form{{Args: "moment", SQL: spell("{0}")}}
		forms["date_part"] = append(forms["date_part"], Form{Args: "'" + part + "' moment", SQL: spell("{1}")})
	}
	return forms
}()

const truncations = "'year'|'quarter'|'month'|'week'|'day'|'hour'|'minute'|'second'"

func postgresConstant(op Operation) string {
	value := op.Args[0].Value
	switch kind := op.Result.Kind; {
	case strings.ContainsRune(value, 0) || kind != table.Text && (strings.Contains(value, "(BC)") || value == "-nan"):
		return ""
	case kind == table.Text:
		if !op.Traits.ByteOrder && strings.ContainsFunc(value, func(r rune) bool { return r > 127 }) {
			return ""
		}
		return "{0}"
	case kind == table.Bool || kind == table.Int32 || kind == table.Decimal && strings.Contains(value, "."):
		return value
	case kind == table.Bytes || kind == table.TimestampNS:
		return ""
	}
	return "cast({0} as {type})"
}

func postgresCast(op Operation) string {
	const plain = "cast({0} as {type})"
	from, to := op.Args[0].Type, op.Result
	number := to.Kind == table.Int16 || to.Kind == table.Int32 || to.Kind == table.Int64 || to.Kind == table.Decimal
	dated := func(t table.Type) bool { return t.Kind.IsMoment() && t.Kind != table.TimestampNS && t.Coarse == 0 }
	switch {
	case from.Kind == "",
		from.Kind.IsExact() && (number || to.Kind == table.Float64 || to.Kind == table.Numeric),
		from.Kind.IsFloat() && (to.Kind == table.Float64 || number && to.Kind != table.Decimal),
		from.Kind == table.Bool && to.Kind == table.Int32,
		from.Kind.IsMoment() && dated(to),
		to.Kind == table.Text && (from.Kind == table.Text || from.Kind == table.Bool || from.Kind == table.UUID || from.Kind.IsInteger()):
		return plain
	case to.Kind == table.Text && from.Kind == table.Decimal && from.Precision > from.Scale:
		return "cast(cast({0} as " + decimalName(from) + ") as text)"
	case to.Kind == table.Text && from.Kind == table.Date:
		return "replace(cast({0} as text), ' BC', ' (BC)')"
	case from.Kind == table.Text && number:
		return postgresOnly(`{0} ~ '^-?[0-9]+(\.[0-9]+)?$'`, "cast(cast({0} as numeric) as {type})")
	case from.Kind == table.Text && to.Kind == table.Date:
		return postgresOnly(`{0} ~ '^[1-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]$'`, plain)
	}
	return ""
}

func decimalName(t table.Type) string { return t.Portable().String() }

// postgresRound rounds halves away from zero, where PostgreSQL's own function rounds them to even.
func postgresRound(op Operation) string {
	places := int64(0)
	if len(op.Args) > 1 {
		places = smallInteger(op.Args[1])
	}
	if places > 15 {
		return ""
	}
	scale := "1" + strings.Repeat("0", int(places))
	return postgresOnly("abs({0}) < 1e290", "trunc({0} * "+scale+" + sign({0}) * cast(0.49999999999999994 as float8)) / "+scale)
}

func postgresCase(sql string) func(Operation) string {
	return func(op Operation) string {
		if op.Traits.SimpleCase {
			return sql
		}
		if !op.Traits.ByteOrder {
			return ""
		}
		return postgresOnly("octet_length({0}) = length({0})", op.Name+`({0} collate "C")`+defaultCollation)
	}
}

func postgresStrftime(op Operation) string {
	format := op.Args[1].Value
	if !plainFormat.MatchString(format) {
		return ""
	}
	format = strings.NewReplacer("%Y", `YYYY""`, "%m", `MM""`, "%d", `DD""`, "%H", `HH24""`, "%M", `MI""`, "%S", `SS""`).Replace(format)
	return postgresOnly("{0} >= date '1000-01-01' and {0} < date '9999-12-31'", "to_char(cast({0} as timestamp), '"+format+"')")
}
