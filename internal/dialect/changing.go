package dialect

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"millrace/internal/table"
)

// Changing holds what it takes to change a table's rows and columns in place.
type Changing struct {
	// Same is the format of an equality under which NULL equals NULL, and which a join can hash or look up.
	Same string
	// Differ tests whether any of some pairs of values, each of one type, are not the very same.
	Differ func(left, right []string, types []table.Type) string
	// Moment is the format that makes a timestamp in UTC of a date, a timestamp or its text.
	Moment string
	// Widen gives the statements that give a column a wider type, or none if that would lose something.
	Widen func(d *Dialect, of table.Name, c table.Column, to table.Type) []string
	// KeyIndexes says that an index speeds up finding rows by key.
	KeyIndexes bool
	// OpenTransactions, if others can write at the same time, lists their transactions. Its %s is the label of one's own.
	// The list may be as old as Stale.
	OpenTransactions string
	Stale            time.Duration
}

// differEach tests pairs one by one, with a format for text and one for all else.
func differEach(text, other string) func(left, right []string, types []table.Type) string {
	return func(left, right []string, types []table.Type) string {
		tests := make([]string, len(left))
		for i, t := range types {
			format := other
			if t.Kind == table.Text || t.Kind == table.JSON || t.Kind == table.Other {
				format = text
			}
			tests[i] = fmt.Sprintf(format, left[i], right[i])
		}
		return "(" + anyOf(tests) + ")"
	}
}

// anyOf joins tests as a balanced tree, since databases bound the depth of an expression.
func anyOf(tests []string) string {
	const flat = 50
	if len(tests) <= flat {
		return strings.Join(tests, " or ")
	}
	return "(" + anyOf(tests[:len(tests)/2]) + ") or (" + anyOf(tests[len(tests)/2:]) + ")"
}

func alterType(d *Dialect, of table.Name, c table.Column, to table.Type) []string {
	return []string{fmt.Sprintf("alter table %s alter column %s type %s", d.Table(of), d.Quote(c.Name), d.Type(to))}
}

// postgresDiffer uses a type's equality where only the very same values are equal, as that is the faster test.
// Other values are compared as stored bytes, which also serves for types that have no equality.
func postgresDiffer(left, right []string, types []table.Type) string {
	var tests, before, after []string
	for i, t := range types {
		switch t.Kind {
		case table.Bool, table.Int16, table.Int32, table.Int64, table.Decimal, table.Text, table.Bytes,
			table.Date, table.Time, table.Timestamp, table.TimestampTZ, table.UUID:
			tests = append(tests, left[i]+" is distinct from "+right[i])
		default:
			before, after = append(before, left[i]), append(after, right[i])
		}
	}
	if before != nil {
		tests = append(tests, "record_image_ne(row("+strings.Join(before, ", ")+"), row("+strings.Join(after, ", ")+"))")
	}
	return "(" + anyOf(tests) + ")"
}

var postgresChanging = Changing{
	// IS NOT DISTINCT FROM would be a nested loop.
	Same:       "array[%s] = array[%s]",
	Differ:     postgresDiffer,
	Moment:     "cast(%s as timestamp)",
	Widen:      alterType,
	KeyIndexes: true,
	// Any role can see these columns, unlike when a transaction began.
	OpenTransactions: `select l.virtualxid || ' of process ' || l.pid from pg_catalog.pg_locks l join pg_catalog.pg_stat_activity a on a.pid = l.pid
where l.locktype = 'virtualxid' and l.granted and l.mode = 'ExclusiveLock'
  and a.datname = current_database() and a.usesysid is not null and not starts_with(a.application_name, %s)
union all select 'prepared as ' || gid from pg_catalog.pg_prepared_xacts where database = current_database()`,
}

var duckdbChanging = Changing{
	Same:   "%s is not distinct from %s",
	Differ: differEach(`encode(cast(%s as varchar)) is distinct from encode(cast(%s as varchar))`, "%s is distinct from %s"),
	Moment: "cast(%s as timestamp)",
	Widen:  alterType,
}

var sqliteChanging = Changing{
	Same:   "%s is %s",
	Differ: differEach("%s is not %s collate binary", "%s is not %s"),
	Moment: "iif(length(%[1]s) = 10, %[1]s || ' 00:00:00', replace(%[1]s, '+00:00', ''))",
	// SQLite cannot change a type, so the column is made again, as the table's last.
	Widen: func(d *Dialect, of table.Name, c table.Column, to table.Type) []string {
		if c.NotNull || c.Default {
			return nil
		}
		alter, old, wide := "alter table "+d.Table(of), d.Quote(c.Name), d.Quote(table.OwnPrefix+"wide")
		return []string{alter + " add column " + wide + " " + d.Type(to), "update " + d.Table(of) + " set " + wide + " = " + old,
			alter + " drop column " + old, alter + " rename column " + wide + " to " + old}
	},
	KeyIndexes: true,
}

var mysqlTextType = regexp.MustCompile(`^(var)?char\(\d+\)`)

var mysqlChanging = Changing{
	Same:   "%s <=> %s",
	Differ: differEach("not (cast(%s as binary) <=> cast(%s as binary))", "not (%s <=> %s)"),
	Moment: "cast(%s as datetime(6))",
	// MODIFY restates the whole column, so one with a default is left alone.
	Widen: func(d *Dialect, of table.Name, c table.Column, to table.Type) []string {
		declared := d.Type(to)
		if to.Kind == table.Text { // with its own character set and collation
			declared = mysqlTextType.ReplaceAllLiteralString(c.Type.Native, strings.TrimSuffix(declared, MySQLBytewise))
		}
		if c.Default || declared == c.Type.Native {
			return nil
		}
		if c.NotNull {
			declared += " not null"
		}
		return []string{fmt.Sprintf("alter table %s modify column %s %s", d.Table(of), d.Quote(c.Name), declared)}
	},
	KeyIndexes:       true,
	OpenTransactions: "select concat(trx_id, ' of connection ', trx_mysql_thread_id) from information_schema.innodb_trx where trx_rows_modified > 0 and %s is not null",
	Stale:            110 * time.Millisecond,
}
