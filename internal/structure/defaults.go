package structure

import (
	"math/big"
	"regexp"
	"slices"
	"strings"

	"millrace/internal/dialect"
	"millrace/internal/table"
)

var (
	integer = regexp.MustCompile(`^-?\d+$`)
	number  = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	date    = regexp.MustCompile(`^[1-9]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])$`)
	clock   = regexp.MustCompile(`^([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?$`)
	bits    = regexp.MustCompile(`^[bB]'([01]{1,64})'$`)
	quoted  = regexp.MustCompile(`(?s)^'((?:[^']|'')*)'$`)
	// A cast with a length may change the value, so it is left alone.
	cast    = regexp.MustCompile(`(?is)^(?:(.*)::[\w ."[\]]+|cast\((.*) as [\w ]+\))$`)
	present = regexp.MustCompile(`(?i)^((now|current_timestamp|localtimestamp|transaction_timestamp|statement_timestamp|get_current_timestamp)(\(\d?\))?|datetime\('now'\))$`)
	today   = regexp.MustCompile(`(?i)^((current_date|curdate|today)(\(\))?|date\('now'\))$`)
	escapes = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\Z`, "\x1a", `\'`, `'`, `''`, `'`)
)

// defaultOf spells a default for the target, or gives the reason why it cannot. A default of NULL gives neither.
func (c *Copy) defaultOf(column table.Column, sql string) (value, reason string) {
	from := c.From.DB.Dialect()
	if c.like {
		// Where counters are part of their columns, a sequence would still be the source's own.
		if c.ddl.Counters == dialect.AutoIncrement && strings.HasPrefix(sql, "nextval(") {
			return "", "a copy does not bring " + sql
		}
		value, _ = c.objects.localize(sql)
	} else if sql = bare(from, sql); strings.EqualFold(sql, "null") {
		return "", ""
	} else if value = c.translate(column.Type.Kind, from, sql); value == "" {
		return "", sql + " has no translation to " + c.d.Product
	}
	simple := len(c.d.Terms(value)) == 1 || number.MatchString(value) || bits.MatchString(value) || present.MatchString(value) && c.d.DDLCommits
	if c.ddl.EnclosesDefaults && (!simple || c.ddl.Prefix != "" && (c.unbounded(column) && !strings.HasPrefix(column.Type.Native, "enum") || today.MatchString(value))) {
		value = "(" + value + ")"
	}
	return value, ""
}

// bare takes parentheses and casts off an expression.
func bare(d *dialect.Dialect, sql string) string {
	for {
		sql = strings.TrimSpace(sql)
		if m := cast.FindStringSubmatch(sql); m != nil {
			// Any other value may be changed by its cast.
			if inner := bare(d, m[1]+m[2]); quoted.MatchString(inner) || integer.MatchString(inner) || strings.EqualFold(inner, "null") {
				return inner
			}
			return sql
		} else if strings.HasPrefix(sql, "(") && len(d.Terms(sql)) == 1 {
			sql = sql[1 : len(sql)-1]
		} else {
			return sql
		}
	}
}

// translate spells a literal, or the present time, as a value of a kind. It gives "" for anything else.
func (c *Copy) translate(kind table.Kind, from *dialect.Dialect, sql string) string {
	switch now := present.MatchString(sql); {
	case kind == table.Date && (now || today.MatchString(sql)):
		return "current_date"
	case kind.IsMoment() && now:
		return c.d.Now
	}
	text, ok := literal(from, sql)
	day, time, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(text, "+00:00"), "+00"), " ")
	switch folded := strings.ToLower(text); {
	case !ok || strings.Contains(text, "\x00"):
	case kind == table.Bool && slices.Contains([]string{"1", "t", "true"}, folded):
		return "true"
	case kind == table.Bool && slices.Contains([]string{"0", "f", "false"}, folded):
		return "false"
	case kind.IsInteger() && (folded == "true" || folded == "false"):
		return map[string]string{"true": "1", "false": "0"}[folded]
	case kind.IsNumber() && (integer.MatchString(text) || !kind.IsInteger() && number.MatchString(text)):
		if kind.IsInteger() || kind.IsFloat() {
			return text
		}
		return c.d.Literal(text) // which no database reads as a float first
	case kind == table.Text || kind == table.UUID || kind == table.JSON || kind == table.Other && sql[0] == '\'',
		kind == table.Date && date.MatchString(text), kind == table.Time && clock.MatchString(text):
		return c.d.Literal(text)
	case kind == table.TimestampTZ && date.MatchString(day) && clock.MatchString(time):
		return c.d.Literal(day + " " + time + c.ddl.Zone)
	case kind.IsMoment() && kind != table.Date && date.MatchString(day) && clock.MatchString(time):
		return c.d.Literal(day + " " + time)
	}
	return ""
}

// literal gives the text of a string, a number or a truth value.
func literal(d *dialect.Dialect, sql string) (string, bool) {
	if m := bits.FindStringSubmatch(sql); m != nil {
		n, _ := new(big.Int).SetString(m[1], 2)
		return n.String(), true
	}
	if m := quoted.FindStringSubmatch(sql); m != nil && d.Rules.Backslash {
		return escapes.Replace(m[1]), true
	} else if m != nil {
		return dialect.Unquote(sql), true
	}
	return sql, number.MatchString(sql) || strings.EqualFold(sql, "true") || strings.EqualFold(sql, "false")
}
