package dialect

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"millrace/internal/table"
)

// beyond is the error that a form raises for a value that only the embedded engine computes exactly.
const beyond = "a value needs the embedded engine"

// GiveUp is the message with which SQL has its step start again with less done in the database.
const GiveUp = beyond

// MayGoBeyond reports whether sql holds a form that can give up on a value.
func MayGoBeyond(sql string) bool { return strings.Contains(sql, beyond) }

// WentBeyond reports whether an error says that a form gave up on a value.
func (d *Dialect) WentBeyond(err error) bool {
	return slices.ContainsFunc(d.Beyond, func(message string) bool { return strings.Contains(err.Error(), message) })
}

// Traits are the facts about one database that decide which forms are exact in it.
type Traits struct {
	// ByteOrder says that text is kept as UTF-8, so that the binary collation orders it as DuckDB does.
	ByteOrder bool
	// SimpleCase says that upper and lower map letters one to one, by Unicode's own table.
	SimpleCase bool
	// Temporary says that the user may make temporary tables.
	Temporary bool
}

// Operand is an argument that has been spelt already.
type Operand struct {
	SQL string
	// Type is zero for a bare NULL.
	Type table.Type
	// Literal says that Value is the operand's value.
	Literal bool
	Value   string
}

// Operation is an operator or function of DuckDB, applied. Beside DuckDB's own names, there are
// "constant", "cast", "operand" (see expr.Use), "stored" (a table's value that is computed with) and "fail".
// A dialect may also have "key" (a value that rows are sorted or grouped by) and "indexed" (a column, as an index can
// find it, where comparing that with the other arguments keeps every row that the exact comparison does).
type Operation struct {
	Name   string
	Args   []Operand
	Result table.Type
	Traits Traits
	// Distinct, Order and Tail are those clauses of an aggregate or window function; Tail follows its parentheses.
	Distinct    bool
	Order, Tail string
}

// Form is one exact spelling of an operation.
type Form struct {
	// Args has a word for each argument: classes or 'values', with | between them. A last word that ends in ... repeats.
	Args string
	// SQL has {N} for an argument, {*} for all, {type} and {scale} for the result's, and {distinct}, {order} and {tail}.
	SQL string
	// Choose, if set, gives SQL, or "" to refuse.
	Choose func(op Operation) string
}

var classes = map[string]func(o Operand) bool{
	"any": func(Operand) bool { return true },
	"int": func(o Operand) bool { return o.Type.Kind.IsInteger() },
	"whole": func(o Operand) bool {
		return o.Type.Kind.IsInteger() || o.Type.Kind == table.Decimal && o.Type.Scale == 0
	},
	"exact": func(o Operand) bool { return o.Type.Kind.IsInteger() || o.Type.Kind == table.Decimal },
	"number": func(o Operand) bool {
		return o.Type.Kind.IsInteger() || o.Type.Kind == table.Decimal || o.Type.Kind == table.Float64
	},
	"moment":  func(o Operand) bool { return o.Type.Kind.IsMoment() && o.Type.Kind != table.TimestampNS },
	"literal": func(o Operand) bool { return o.Literal && o.Type.Kind == table.Text && o.Value != "" },
	"count":   func(o Operand) bool { return smallInteger(o) >= 0 },
	"place":   func(o Operand) bool { return smallInteger(o) >= 1 },
}

func smallInteger(o Operand) int64 {
	n, err := strconv.ParseInt(o.Value, 10, 30)
	if !o.Literal || !o.Type.Kind.IsInteger() || err != nil {
		return -1
	}
	return n
}

func (f Form) takes(args []Operand) bool {
	words := strings.Fields(f.Args)
	repeats := strings.HasSuffix(f.Args, "...")
	if len(args) < len(words) || len(args) > len(words) && !repeats {
		return false
	}
	for i, arg := range args {
		word := strings.TrimSuffix(words[min(i, len(words)-1)], "...")
		if !slices.ContainsFunc(strings.Split(word, "|"), func(class string) bool {
			if test, ok := classes[class]; ok {
				return test(arg)
			}
			return class == string(arg.Type.Kind) || arg.Literal && class == "'"+strings.ToLower(arg.Value)+"'"
		}) {
			return false
		}
	}
	return true
}

// Spell gives an operation in this dialect, or "" if no spelling is known to mean the same.
func (d *Dialect) Spell(op Operation) string {
	for _, form := range d.Forms[op.Name] {
		if !form.takes(op.Args) {
			continue
		}
		sql := form.SQL
		if form.Choose != nil {
			sql = form.Choose(op)
		}
		lacks := func(used bool, field string) bool { return used && !strings.Contains(sql, field) }
		if sql != "" && !lacks(op.Distinct, "{distinct}") && !lacks(op.Order != "", "{order}") && !lacks(op.Tail != "", "{tail}") {
			return d.fill(sql, op)
		}
	}
	return ""
}

var field = regexp.MustCompile(`\{(\d+|\*|type|scale|distinct|order|tail)\}`)

func (d *Dialect) fill(form string, op Operation) string {
	var sql strings.Builder
	done := 0
	for _, at := range field.FindAllStringSubmatchIndex(form, -1) {
		before, after := form[:at[0]], form[at[1]:]
		sql.WriteString(before[done:])
		done = at[1]
		switch name := form[at[2]:at[3]]; name {
		case "*":
			for i, arg := range op.Args {
				if i > 0 {
					sql.WriteString(", ")
				}
				sql.WriteString(arg.SQL)
			}
		case "type":
			sql.WriteString(d.Type(op.Result))
		case "scale":
			sql.WriteString(strconv.Itoa(op.Result.Scale))
		case "distinct":
			if op.Distinct {
				sql.WriteString("distinct ")
			}
		case "order":
			sql.WriteString(op.Order)
		case "tail":
			sql.WriteString(op.Tail)
		default:
			i, _ := strconv.Atoi(name)
			if opens(before) && closes(after) {
				sql.WriteString(op.Args[i].SQL)
			} else {
				sql.WriteString(d.Enclose(op.Args[i].SQL))
			}
		}
	}
	return sql.String() + form[done:]
}

func opens(before string) bool {
	return slices.ContainsFunc([]string{"(", ", ", "{distinct}", "when ", "then ", "else "}, func(s string) bool { return strings.HasSuffix(before, s) })
}

func closes(after string) bool {
	return slices.ContainsFunc([]string{")", ",", " as ", " then ", " when ", " else ", " end"}, func(s string) bool { return strings.HasPrefix(after, s) })
}

// Enclose puts an expression in parentheses, unless it is one name, literal or call.
func (d *Dialect) Enclose(sql string) string {
	depth, quote := 0, rune(0)
	for _, r := range sql {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '\'' || string(r) == d.NameQuote:
			quote = r
		case r == '(':
			depth++
		case r == ')':
			depth--
		case depth == 0 && (r == ' ' || r == '-'):
			return "(" + sql + ")"
		}
	}
	return sql
}

// each spells every argument from the first given with a format, and joins them.
func each(op Operation, first int, format, separator string) string {
	var all []string
	for i := first; i < len(op.Args); i++ {
		all = append(all, strings.ReplaceAll(format, "{}", "{"+strconv.Itoa(i)+"}"))
	}
	return strings.Join(all, separator)
}

func between(word string) func(Operation) string {
	return func(op Operation) string { return each(op, 0, "{}", " "+word+" ") }
}

// inUTF8 is a form that only a database which keeps UTF-8 can take.
func inUTF8(sql string) func(Operation) string {
	return func(op Operation) string {
		if !op.Traits.ByteOrder {
			return ""
		}
		return sql
	}
}

// blanks are what DuckDB trims by default: Unicode's space separators.
const blanks = "' \u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000'"

// standard adds the forms that every database shares to a dialect's own. Whoever spells a comparison has made
// sure that its arguments are of kinds in Compares, and has put text that is ordered in the Bytewise collation.
func standard(own map[string][]Form) map[string][]Form {
	forms := map[string][]Form{
		"and":         {{Args: "boolean...", Choose: between("and")}},
		"or":          {{Args: "boolean...", Choose: between("or")}},
		"not":         {{Args: "boolean", SQL: "not {0}"}},
		"is null":     {{Args: "any", SQL: "{0} is null"}},
		"is not null": {{Args: "any", SQL: "{0} is not null"}},
		"between":     {{Args: "any any any", SQL: "{0} between {1} and {2}"}},
		"in":          {{Args: "any any...", Choose: func(op Operation) string { return "{0} in (" + each(op, 1, "{}", ", ") + ")" }}},
		"coalesce":    {{Args: "any", SQL: "{0}"}, {Args: "any...", SQL: "coalesce({*})"}},
		"nullif":      {{Args: "any any", SQL: "nullif({*})"}},
		"case": {{Args: "any...", Choose: func(op Operation) string {
			sql := "case"
			for i := 0; i+1 < len(op.Args); i += 2 {
				if op.Args[i].Type.Kind != table.Bool {
					return ""
				}
				sql += " when {" + strconv.Itoa(i) + "} then {" + strconv.Itoa(i+1) + "}"
			}
			return sql + " else {" + strconv.Itoa(len(op.Args)-1) + "} end"
		}}},
		"replace": {{Args: "text text text", SQL: "replace({*})"}},
		"ltrim":   {{Args: "text", Choose: inUTF8("ltrim({0}, " + blanks + ")")}, {Args: "text text", SQL: "ltrim({*})"}},
		"rtrim":   {{Args: "text", Choose: inUTF8("rtrim({0}, " + blanks + ")")}, {Args: "text text", SQL: "rtrim({*})"}},

		"substring": {{Args: "text place", SQL: "substr({*})"}, {Args: "text place count", SQL: "substr({*})"}},

		"count_star": {{SQL: "count(*){tail}"}},
		"count":      {{Args: "any", SQL: "count({distinct}{0}){tail}"}},
		"min":        {{Args: "number|float|text|moment|time|interval", SQL: "min({0}){tail}"}},
		"max":        {{Args: "number|float|text|moment|time|interval", SQL: "max({0}){tail}"}},
		"string_agg": {{Args: "text literal", SQL: "string_agg({0}, {1}{order}){tail}"}},
	}
	for _, name := range []string{"=", "<>", "<", "<=", ">", ">=", "is distinct from", "is not distinct from"} {
		forms[name] = []Form{{Args: "any any", SQL: "{0} " + name + " {1}"}}
	}
	for _, name := range []string{"row_number", "rank", "dense_rank", "percent_rank", "cume_dist"} {
		forms[name] = []Form{{SQL: name + "(){tail}"}}
	}
	for _, name := range []string{"lag", "lead", "first_value", "last_value"} {
		forms[name] = []Form{{Args: "any", SQL: name + "({0}){tail}"}}
	}
	for _, name := range []string{"lag", "lead"} {
		forms[name] = append(forms[name], Form{Args: "any count", SQL: name + "({*}){tail}"})
	}
	maps.Copy(forms, own)
	return forms
}
