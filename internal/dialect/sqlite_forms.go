package dialect

import (
	"fmt"
	"regexp"
	"strings"

	"millrace/internal/table"
)

// SQLite has 64-bit integers, doubles and text, and lets any column hold any of them. So these forms test what they
// compute with, and leave a value that is stored oddly, or that outgrows those types, to the embedded engine.

const sqliteBeyond = "millrace_error('" + beyond + "')"

func sqliteOnly(test, sql string) string {
	return "case when not (" + test + ") then " + sqliteBeyond + " else " + sql + " end"
}

// sqliteLimit bounds a decimal so that the double nearest to it survives one operation with a digit to spare.
func sqliteLimit(scale int) string { return fmt.Sprintf("1e%d", SQLiteDigits-1-scale) }

// sqliteNumber makes sql an exact value of the operation's type.
func sqliteNumber(sql string) func(Operation) string {
	return func(op Operation) string {
		switch t := op.Result; {
		case t.Kind == table.Float64:
			// SQLite has no NaN, and an integer among doubles would add as an integer.
			sql := strings.Replace(sql, "{0}", "cast({0} as real)", 1)
			return "coalesce(" + sql + ", case when " + each(op, 0, "{} is not null", " and ") + " then " + sqliteBeyond + " end)"
		case t.Kind == table.Int64 || t.Kind == table.Decimal && t.Scale == 0:
			return sqliteOnly("typeof("+sql+") <> 'real'", sql)
		case t.Kind == table.Decimal && t.Scale < SQLiteDigits:
			return sqliteOnly("abs("+sql+") < "+sqliteLimit(t.Scale), "round("+sql+", {scale})")
		}
		return ""
	}
}

// sqliteUnits sums decimals as integers of their last place.
func sqliteUnits(t table.Type) string {
	return fmt.Sprintf("sum({distinct}cast(round({0} * 1e%d) as integer)){tail}", t.Scale)
}

func sqliteDivide(sql string) string { return sqliteOnly("{1} <> 0", sql) }

var plainFormat = regexp.MustCompile(`^(%[YmdHMS]|[-/:. _])+$`)

var sqliteForms = func() map[string][]Form {
	const ascii = "length({0}) = length(cast({0} as blob))"
	forms := standard(map[string][]Form{
		"constant": {{Args: "any", Choose: sqliteConstant}},
		"stored": {
			{Args: "int|double|text", SQL: "{0}"},
			{Args: "boolean", SQL: sqliteOnly("{0} in (0, 1)", "{0}")},
			{Args: "whole", SQL: sqliteOnly("typeof({0}) in ('integer', 'null')", "{0}")},
			{Args: "decimal", Choose: func(op Operation) string {
				return sqliteOnly("{0} = round({0}, {scale}) and typeof({0}) <> 'text' and abs({0}) < "+sqliteLimit(op.Result.Scale), "{0}")
			}},
			{Args: "date", SQL: sqliteOnly("{0} is date({0}, '+0 days')", "{0}")},
			{Args: "timestamp", SQL: sqliteOnly("substr({0}, 1, 19) is datetime({0}, '+0 days') and (length({0}) = 19 or substr({0}, 20) glob '.*[1-9]')", "{0}")},
		},
		"operand": {{Args: "text", SQL: "cast({0} as text) collate binary"}},
		"fail":    {{Args: "any...", SQL: "millrace_error(concat({*}))"}},
		"cast":    {{Args: "any", Choose: sqliteCast}},

		"+":   {{Args: "number number", Choose: sqliteNumber("{0} + {1}")}},
		"-":   {{Args: "number", Choose: sqliteNumber("-{0}")}, {Args: "number number", Choose: sqliteNumber("{0} - {1}")}},
		"*":   {{Args: "number number", Choose: sqliteNumber("{0} * {1}")}},
		"/":   {{Args: "number number", SQL: sqliteDivide("cast({0} as real) / {1}")}},
		"//":  {{Args: "int int", SQL: sqliteOnly("{1} not in (0, -1)", "{0} / {1}")}},
		"%":   {{Args: "int int", SQL: sqliteDivide("{0} % {1}")}},
		"abs": {{Args: "number", SQL: "abs({0})"}},
		"round": {
			{Args: "whole", SQL: "{0}"},
			{Args: "whole count", SQL: "{0}"},
			{Args: "decimal", Choose: sqliteRound},
			{Args: "decimal count", Choose: sqliteRound},
			{Args: "double count", Choose: func(op Operation) string {
				if smallInteger(op.Args[1]) > 15 {
					return ""
				}
				scale := "1e" + op.Args[1].Value
				return sqliteOnly("abs({0} * "+scale+") < 1e15", "cast({0} * "+scale+" + sign({0}) * 0.49999999999999994 as integer) / "+scale)
			}},
		},

		"||":          {{Args: "text|int text|int", SQL: "{0} || {1}"}},
		"concat":      {{Args: "text|int...", SQL: "concat({*})"}},
		"like":        {{Args: "text literal", Choose: sqliteLike}},
		"length":      {{Args: "text", SQL: "length({0})"}},
		"strpos":      {{Args: "text text", SQL: "instr({*})"}},
		"contains":    {{Args: "text text", SQL: "instr({*}) > 0"}},
		"starts_with": {{Args: "text text", SQL: "instr({*}) = 1"}},
		"left":        {{Args: "text count", SQL: "substr({0}, 1, {1})"}},
		"right":       {{Args: "text place", SQL: "substr({0}, -{1})"}},
		"trim":        {{Args: "text", SQL: "trim({0}, " + blanks + ")"}, {Args: "text text", SQL: "trim({*})"}},
		"lower":       {{Args: "text", Choose: inUTF8(sqliteOnly(ascii, "lower({0})"))}},
		"upper":       {{Args: "text", Choose: inUTF8(sqliteOnly(ascii, "upper({0})"))}},

		"date_trunc": {{Args: "'year'|'month'|'day' date|timestamp", SQL: "datetime({1}, 'start of ' || {0})"}},
		"strftime": {{Args: "date|timestamp literal", Choose: func(op Operation) string {
			if !plainFormat.MatchString(op.Args[1].Value) {
				return ""
			}
			return "strftime({1}, {0})"
		}}},

		"sum": {
			{Args: "whole|double", SQL: "sum({distinct}{0}){tail}"},
			{Args: "decimal", Choose: func(op Operation) string {
				units := sqliteUnits(op.Result)
				return sqliteOnly("abs("+units+") < "+sqliteLimit(0), units+" / 1e{scale}")
			}},
		},
		"avg": {
			{Args: "double", SQL: "avg({distinct}{0}){tail}"},
			{Args: "exact", Choose: func(op Operation) string {
				units := sqliteUnits(op.Args[0].Type)
				return sqliteOnly("abs("+units+") < "+sqliteLimit(0), fmt.Sprintf("%s / (count({distinct}{0}){tail} * 1e%d)", units, op.Args[0].Type.Scale))
			}},
		},
		"bool_and": {{Args: "boolean", SQL: "min({0}){tail}"}},
		"bool_or":  {{Args: "boolean", SQL: "max({0}){tail}"}},
	})
	for part, format := range map[string]string{"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"} {
		forms[part] = []Form{{Args: "date|timestamp", SQL: "cast(strftime('" + format + "', {0}) as integer)"}}
		forms["date_part"] = append(forms["date_part"], Form{Args: "'" + part + "' date|timestamp", SQL: "cast(strftime('" + format + "', {1}) as integer)"})
	}
	return forms
}()

var plainMoment = regexp.MustCompile(`^\d{4}-\d\d-\d\d( [\d:.]+)?$`)

func sqliteConstant(op Operation) string {
	value := op.Args[0].Value
	switch kind := op.Result.Kind; {
	case kind == table.Text && !strings.ContainsRune(value, 0),
		(kind == table.Date || kind == table.Timestamp) && plainMoment.MatchString(value):
		return "{0}"
	case kind == table.Bool, kind.IsInteger() && kind != table.Uint64,
		kind == table.Decimal && len(strings.TrimLeft(strings.ReplaceAll(value, ".", ""), "-0")) < SQLiteDigits:
		return value
	case kind == table.Float64 && len(value) < SQLiteDigits && !strings.ContainsAny(value, "ne"):
		return "cast(" + value + " as real)"
	}
	return ""
}

func sqliteCast(op Operation) string {
	from, to := op.Args[0].Type, op.Result
	switch {
	case from.Kind == "", from.Kind == table.Text && to.Kind == table.Text:
		return "{0}"
	case from.Kind.IsExact() && to.Kind == table.Float64:
		return "cast({0} as real)"
	case from.Kind.IsInteger() && to.Kind == table.Text:
		return "cast({0} as text)"
	case from.Kind == table.Date && to.Kind == table.Timestamp:
		return "datetime({0})"
	case from.Kind == table.Timestamp && to.Kind == table.Date:
		return "date({0})"
	case from.Kind == table.Numeric || !from.Kind.IsExact():
		return ""
	case from.Scale == 0 && (to.Kind == table.Int64 || to.Kind == table.Decimal && to.Scale == 0 && to.Precision > 18):
		return "{0}"
	case to.Kind == table.Int32 && from.Scale == 0:
		return sqliteOnly("abs({0}) < 2147483647", "{0}")
	case to.Kind == table.Decimal && to.Scale >= from.Scale:
		return sqliteOnly(fmt.Sprintf("abs({0}) < 1e%d", min(to.Precision, SQLiteDigits-1)-to.Scale), "{0}")
	}
	return ""
}

// sqliteRound rounds in integers, since the double nearest to 1.005 lies below it.
func sqliteRound(op Operation) string {
	from, to := op.Args[0].Type.Scale, op.Result.Scale
	if to >= from {
		return "{0}"
	}
	step := "1" + strings.Repeat("0", from-to)
	sql := fmt.Sprintf("(cast(round({0} * 1e%d) as integer) + sign({0}) * %s / 2) / %s", from, step, step)
	if to == 0 {
		return sql
	}
	return sql + " / 1e{scale}"
}

// sqliteLike uses GLOB, since SQLite's LIKE ignores case.
func sqliteLike(op Operation) string {
	pattern := op.Args[1].Value
	if strings.ContainsAny(pattern, "{'") {
		return ""
	}
	return "{0} glob '" + strings.NewReplacer("%", "*", "_", "?", "*", "[*]", "?", "[?]", "[", "[[]").Replace(pattern) + "'"
}
