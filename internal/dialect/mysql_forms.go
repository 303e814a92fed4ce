package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/table"
)

// The driver's sessions have a bytewise collation, which literals and CAST(… AS CHAR) take on.
// Where MySQL would answer a bad value with NULL or a clamped number, these forms test for it first.

// mysqlRaise gives up on a row. No function raises an error, but an overflow quotes its expression,
// and one that reads the row is not computed ahead of time.
func mysqlRaise(of string) string {
	return "~0 + length(concat('" + beyond + "', " + of + " <=> null))"
}

// mysqlOnly computes sql unless a test on an argument is false.
func mysqlOnly(test, sql string) func(Operation) string {
	return func(op Operation) string {
		i := slices.IndexFunc(op.Args, func(o Operand) bool { return !o.Literal && mysqlReadsRow(o.SQL) })
		if i < 0 {
			return ""
		}
		return "case when if(not (" + test + "), " + mysqlRaise("{"+strconv.Itoa(i)+"}") + ", true) then " + sql + " end"
	}
}

func mysqlReadsRow(sql string) bool {
	return strings.Contains(sql, "`") || strings.Contains(sql, "(*)")
}

// mysqlOnDate computes sql unless the first argument is a zero date, or one that no calendar has.
func mysqlOnDate(sql string) func(Operation) string {
	return mysqlOnly("{0} <=> null or coalesce(year({0}) * month({0}) * day({0}) > 0 and day({0}) <= day(last_day({0})), false)", sql)
}

var (
	mysqlUnbounded = regexp.MustCompile(`^\w*(text|blob|json)\b`)
	// These compute or compare as something other than the number that they hold.
	mysqlOddNumber = regexp.MustCompile(`^(bit|year|mediumint.* unsigned|decimal.* unsigned|double[( ])|zerofill`)
	mysqlPlain     = regexp.MustCompile(`^(var)?char\(`)
	mysqlMoment    = regexp.MustCompile(`^([1-9]\d{3}-\d\d-\d\d(?: \d\d:\d\d:\d\d(?:\.\d{1,6})?)?)(?:\+00)?$`)
	mysqlFramed    = regexp.MustCompile(`\b(rows|range|groups) `)
)

var mysqlBounds = map[table.Kind]string{
	table.Int8: "-128 and 127", table.Int16: "-32768 and 32767", table.Int32: "-2147483648 and 2147483647",
	table.Int64: "-9223372036854775808 and 9223372036854775807",
	table.Uint8: "0 and 255", table.Uint16: "0 and 65535", table.Uint32: "0 and 4294967295",
}

var mysqlForms = func() map[string][]Form {
	const ascii = "length({0}) = char_length({0})"
	forms := standard(map[string][]Form{
		"constant": {{Args: "any", Choose: mysqlConstant}},
		"stored": {
			{Args: "number", Choose: mysqlStoredNumber},
			{Args: "text", Choose: func(op Operation) string {
				if native := op.Result.Native; native == "" || strings.HasSuffix(native, MySQLBytewise) {
					return "{0}"
				}
				return "cast({0} as char)"
			}},
			{Args: "boolean", SQL: "{0}"},
			{Args: "moment", Choose: mysqlOnDate("{0}")},
		},
		"operand": {{Args: "text", Choose: func(op Operation) string {
			if sql := op.Args[0].SQL; strings.HasPrefix(sql, "cast(`") && strings.HasSuffix(sql, "` as char)") {
				return "{0}"
			}
			return "cast({0} as char)"
		}}},
		"key": {{Args: "any", Choose: func(op Operation) string {
			if t := op.Args[0].Type; t.Kind != table.Text || t.Length > 0 && t.Length <= MySQLSorted {
				return "{0}"
			}
			return mysqlOnly(fmt.Sprint("char_length({0}) <= ", MySQLSorted), "{0}")(op)
		}}},
		"indexed": {{Args: "moment moment...", SQL: "{0}"}, {Args: "text literal...", Choose: mysqlIndexed}},
		// The embedded engine words the failure.
		"fail": {{Args: "any...", Choose: mysqlOnly("false", "null")}},
		"cast": {{Args: "any", Choose: mysqlCast}},

		"is null":              {{Args: "moment", Choose: mysqlOnDate("{0} <=> null")}, {Args: "any", SQL: "{0} <=> null"}},
		"is not null":          {{Args: "moment", Choose: mysqlOnDate("{0} is not null")}, {Args: "any", SQL: "{0} is not null"}},
		"is distinct from":     {{Args: "any any", SQL: "not ({0} <=> {1})"}},
		"is not distinct from": {{Args: "any any", SQL: "{0} <=> {1}"}},

		"+":   {{Args: "number number", Choose: mysqlNumber("{0} + {1}")}},
		"-":   {{Args: "number", Choose: mysqlNumber("-{0}")}, {Args: "number number", Choose: mysqlNumber("{0} - {1}")}, {Args: "date date", SQL: "datediff({*})"}},
		"*":   {{Args: "number number", Choose: mysqlNumber("{0} * {1}")}},
		"/":   {{Args: "number number", Choose: mysqlDivide("cast({0} as double) / cast({1} as double)", "0")}},
		"//":  {{Args: mysqlSigned + " " + mysqlSigned, Choose: mysqlDivide("{0} div {1}", "0, -1")}},
		"%":   {{Args: mysqlSigned + " " + mysqlSigned, Choose: mysqlDivide("{0} % {1}", "0, -1")}},
		"abs": {{Args: "number", Choose: mysqlNumber("abs({0})")}},
		// MySQL's own functions on decimals may give integers, which overflow sooner.
		"floor": {{Args: "double", SQL: "floor({0})"}, {Args: "decimal", SQL: "cast(floor({0}) as decimal(65,0))"}},
		"ceil":  {{Args: "double", SQL: "ceil({0})"}, {Args: "decimal", SQL: "cast(ceil({0}) as decimal(65,0))"}},
		"round": {
			{Args: "int", SQL: "{0}"}, {Args: "int count", SQL: "{0}"},
			{Args: "decimal", SQL: "round({0})"}, {Args: "decimal count", SQL: "round({0}, {scale})"},
		},

		"||": {{Args: "text text|int", SQL: "concat({*})"}, {Args: "int text", SQL: "concat({*})"}},
		// CONCAT_WS passes over NULL, as DuckDB's concat does.
		"concat":      {{Args: "text|int...", SQL: "concat_ws('', {*})"}},
		"concat_ws":   {{Args: "literal text|int...", SQL: "concat_ws({*})"}},
		"like":        {{Args: "text text", SQL: "{0} like replace({1}, '!', '!!') escape '!'"}},
		"length":      {{Args: "text", SQL: "char_length({0})"}},
		"strpos":      {{Args: "text literal", SQL: "instr({*})"}},
		"contains":    {{Args: "text literal", SQL: "instr({*}) > 0"}},
		"starts_with": {{Args: "text text", SQL: "left({0}, char_length({1})) = {1}"}},
		"ends_with":   {{Args: "text text", SQL: "right({0}, char_length({1})) = {1}"}},
		"left":        {{Args: "text count", SQL: "left({*})"}},
		"right":       {{Args: "text count", SQL: "right({*})"}},
		"lower":       {{Args: "text", Choose: mysqlOnly(ascii, "lower({0})")}},
		"upper":       {{Args: "text", Choose: mysqlOnly(ascii, "upper({0})")}},
		// DuckDB also trims other spaces, which all lie outside ASCII.
		"trim":  {{Args: "text", Choose: mysqlOnly(ascii, "trim({0})")}},
		"ltrim": {{Args: "text", Choose: mysqlOnly(ascii, "ltrim({0})")}},
		"rtrim": {{Args: "text", Choose: mysqlOnly(ascii, "rtrim({0})")}},

		"date_diff": {{Args: "'day' date date", SQL: "datediff({2}, {1})"}},
		"strftime": {{Args: "moment literal", Choose: func(op Operation) string {
			if !plainFormat.MatchString(op.Args[1].Value) {
				return ""
			}
			return "date_format({0}, '" + strings.ReplaceAll(op.Args[1].Value, "%M", "%i") + "')"
		}}},

		"count": {{Args: "any", Choose: func(op Operation) string {
			switch {
			case op.Distinct && op.Tail != "":
				return ""
			case op.Args[0].Type.Kind.IsMoment() && !op.Distinct:
				return "count(" + mysqlOnDate("{0}")(op) + "){tail}"
			}
			return "count({distinct}{0}){tail}"
		}}},
		"min":        {{Args: "number|text|moment", SQL: "min({0}){tail}"}},
		"max":        {{Args: "number|text|moment", SQL: "max({0}){tail}"}},
		"sum":        {{Args: "exact", SQL: "sum({0}){tail}"}, {Args: "exact", SQL: "sum({distinct}{0})"}, {Args: "double", SQL: "sum({0})"}},
		"avg":        {{Args: "exact", SQL: "cast(sum({0}){tail} as double) / nullif(count({0}){tail}, 0)"}, {Args: "double", SQL: "avg({0})"}},
		"bool_and":   {{Args: "boolean", SQL: "min({0}){tail}"}},
		"bool_or":    {{Args: "boolean", SQL: "max({0}){tail}"}},
		"string_agg": nil, "percent_rank": nil, "cume_dist": nil, "first_value": nil, "last_value": nil,
	})
	for _, name := range []string{"row_number", "rank", "dense_rank"} {
		forms[name] = []Form{{Choose: mysqlOrdered("cast(" + name + "(){tail} as signed)")}}
	}
	for _, name := range []string{"lag", "lead"} {
		spell := mysqlOrdered(name + "({*}){tail}")
		forms[name] = []Form{{Args: "any", Choose: spell}, {Args: "any count", Choose: spell}}
	}
	for _, part := range []string{"year", "quarter", "month", "day", "hour", "minute"} {
		forms[part] = []Form{{Args: "moment", SQL: "cast(" + part + "({0}) as signed)"}}
		forms["date_part"] = append(forms["date_part"], Form{Args: "'" + part + "' moment", SQL: "cast(" + part + "({1}) as signed)"})
	}
	for part, format := range map[string]string{
		"year": "%Y-01-01", "month": "%Y-%m-01", "day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00:00", "minute": "%Y-%m-%d %H:%i:00", "second": "%Y-%m-%d %T",
	} {
		forms["date_trunc"] = append(forms["date_trunc"], Form{Args: "'" + part + "' moment", SQL: "cast(date_format({1}, '" + format + "') as datetime)"})
	}
	return forms
}()

const mysqlSigned = "tinyint|smallint|integer|bigint"

func mysqlConstant(op Operation) string {
	value := op.Args[0].Value
	moment := mysqlMoment.FindStringSubmatch(value)
	switch t := op.Result; {
	case t.Kind == table.Text:
		return "{0}"
	case t.Kind == table.Bool, t.Kind.IsInteger(), t.Kind == table.Decimal && t.Scale <= mysqlPlaces:
		return value
	case t.Kind == table.Float64 && !strings.ContainsAny(value, "nN"):
		if strings.ContainsAny(value, "eE") {
			return value
		}
		return value + "e0"
	case t.Kind == table.Date && moment != nil:
		return "date {0}"
	case (t.Kind == table.Timestamp || t.Kind == table.TimestampTZ) && moment != nil:
		return "cast('" + moment[1] + "' as datetime(6))"
	}
	return ""
}

func mysqlStoredNumber(op Operation) string {
	switch t := op.Result; {
	case t.Scale > mysqlPlaces:
		return ""
	case !mysqlOddNumber.MatchString(t.Native):
		return "{0}"
	case t.Kind == table.Uint64:
		return "cast({0} as unsigned)"
	case t.Kind.IsInteger():
		return "cast({0} as signed)"
	case t.Kind == table.Decimal:
		return "cast({0} as " + decimalName(t) + ")"
	}
	return ""
}

// mysqlIndexed allows text that the column's character set is sure to hold. An ENUM takes some text for a position.
func mysqlIndexed(op Operation) string {
	native := op.Args[0].Type.Native
	foreign := func(o Operand) bool { return strings.ContainsFunc(o.Value, func(r rune) bool { return r > 126 }) }
	if !mysqlPlain.MatchString(native) || !strings.Contains(native, "utf8mb4") && slices.ContainsFunc(op.Args[1:], foreign) {
		return ""
	}
	return "{0}"
}

// mysqlWithin computes sql where its value is one of the result's type. MySQL itself stops at 64 bits or 65 digits.
func mysqlWithin(op Operation, value, sql string) string {
	if t := op.Result; t.Kind == table.Decimal {
		return mysqlOnly("abs("+value+") < 1"+strings.Repeat("0", t.Precision-t.Scale), sql)(op)
	}
	if bounds, ok := mysqlBounds[op.Result.Kind]; ok {
		return mysqlOnly(value+" between "+bounds, sql)(op)
	}
	return ""
}

func mysqlNumber(sql string) func(Operation) string {
	return func(op Operation) string {
		sql, t, digits := sql, op.Result, 1
		for i, arg := range op.Args {
			field := "{" + strconv.Itoa(i) + "}"
			switch k := arg.Type.Kind; {
			case t.Kind == table.Float64 && k != table.Float64:
				sql = strings.Replace(sql, field, "cast("+field+" as double)", 1)
			case t.Kind == table.Decimal && k.IsInteger():
				sql, digits = strings.Replace(sql, field, "cast("+field+" as decimal(20,0))", 1), digits+20
			case k == table.Uint64:
				return ""
			case k == table.Uint8 || k == table.Uint16 || k == table.Uint32:
				sql = strings.Replace(sql, field, "cast("+field+" as signed)", 1)
			}
			digits += arg.Type.Precision
		}
		switch {
		case t.Kind == table.Float64, t.Kind == table.Int64 && len(op.Args) == 2:
			return sql
		case t.Scale > mysqlPlaces || digits > mysqlDigits && strings.Contains(sql, "*"):
			return ""
		case t.Kind == table.Decimal && digits <= t.Precision:
			return sql
		}
		return mysqlWithin(op, sql, sql)
	}
}

func mysqlDivide(sql, refused string) func(Operation) string {
	return func(op Operation) string {
		if smallInteger(op.Args[1]) > 0 {
			return sql
		}
		return mysqlOnly("{1} not in ("+refused+")", sql)(op)
	}
}

// mysqlOrdered is a window function that MariaDB takes only with an order and without a frame.
func mysqlOrdered(sql string) func(Operation) string {
	return func(op Operation) string {
		if !strings.Contains(op.Tail, "order by ") || mysqlFramed.MatchString(op.Tail) {
			return ""
		}
		return sql
	}
}

func mysqlCast(op Operation) string {
	from, to := op.Args[0].Type, op.Result
	exact := from.Kind.IsInteger() || from.Kind == table.Decimal
	switch {
	case to.Kind == table.Text && (from.Kind == table.Text || from.Kind.IsInteger() || from.Kind == table.Date):
		return "cast({0} as char)"
	case from.Kind == "":
		return "{0}"
	case from.Kind == table.Float64 && to.Kind == table.Float64, exact && to.Kind == table.Float64:
		return "cast({0} as double)"
	case from.Kind.IsMoment() && to.Kind == table.Date:
		return "cast({0} as date)"
	case from.Kind.IsMoment() && (to.Kind == table.Timestamp || to.Kind == table.TimestampTZ) && to.Coarse == 0:
		return "cast({0} as datetime(6))"
	case from.Kind == table.Bool && to.Kind.IsInteger():
		return "{0}"
	case !exact || to.Scale > mysqlPlaces || to.Kind != table.Decimal && mysqlBounds[to.Kind] == "":
		return ""
	}
	value, name := "{0}", "signed"
	if from.Scale > to.Scale {
		value = "round({0}, {scale})"
	}
	if to.Kind == table.Decimal {
		name = decimalName(to)
	}
	if to.Holds(from) {
		return "cast({0} as " + name + ")"
	}
	return mysqlWithin(op, value, "cast("+value+" as "+name+")")
}
