package dialect

import (
	"regexp"
	"strings"

	"millrace/internal/table"
)

// DDL says how a database declares what a table has beyond its columns. In the formats, names are already quoted.
type DDL struct {
	// Comment sets the comment of table %s to %s, and NoComment takes it away.
	Comment, NoComment string
	// CommentClause does the same as part of CREATE TABLE.
	CommentClause string
	// Apart says that a statement which may be refused cannot share a transaction with the rows.
	Apart bool
	// AltersDefaults and AltersChecks say that these can be given to a table that exists.
	AltersDefaults, AltersChecks bool
	// EnclosesDefaults says that a default must be in parentheses, unless it is a literal of a short type or the present time.
	EnclosesDefaults bool
	// AddsUnique says that a unique constraint can be added. Elsewhere a unique index stands for it.
	AddsUnique  bool
	ForeignKeys Timing
	// Defers says that a foreign key can be DEFERRABLE.
	Defers bool
	// LocalIndexNames and LocalKeyNames say that the names of indexes, and of foreign keys, need differ only within a table.
	LocalIndexNames, LocalKeyNames bool
	// NameCharacters says that MaxName counts characters.
	NameCharacters bool
	// Prefix follows a string with no bound in an index.
	Prefix string
	// Zone ends the literal of a moment in UTC.
	Zone string
	// Bytes makes the text %s compare by its bytes.
	Bytes string

	Counters Counters
	// Advance moves a counter forward. Its words in braces stand for the sequence, its name as a string, the table, its name as
	// a string, the counter's step, where it is now, the number that it must have passed, and the number after that.
	Advance string

	// Unchecked says that a session can change rows in any order, with no cascade, once it has run StopChecks.
	Unchecked  bool
	StopChecks string
	// ChecksAtCommit says that the driver then checks the foreign keys by itself.
	ChecksAtCommit bool
	// LateDeletes says that a deleted row still holds on to its parent until the transaction ends.
	LateDeletes bool
}

// Timing says when a foreign key can be declared.
type Timing int

// The timings.
const (
	Later Timing = iota
	AtCreation
	// Never is for keys that would have to be checked row by row during the load.
	Never
)

// Counters says how a database numbers rows.
type Counters int

// The ways to number rows.
const (
	// Identities are on any integer column, beside sequences.
	Identities Counters = iota
	// SequencesOnly are named in defaults.
	SequencesOnly
	// AutoIncrement is on the first column of a key.
	AutoIncrement
	// RowIDs are on a primary key of one integer column.
	RowIDs
)

var ddl = map[*Dialect]*DDL{
	Postgres: {
		Comment: "comment on table %s is %s", NoComment: "comment on table %s is null",
		AltersDefaults: true, AltersChecks: true, AddsUnique: true, Defers: true, LocalKeyNames: true,
		Zone: "+00", Bytes: `%s collate "C"`, Counters: Identities,
		Advance: "select setval({sequence name}, n::bigint) from (select {passed} as n) wanted, {sequence} s " +
			"where sign({step}) * (n::numeric - s.last_value) > case when s.is_called then 0 else -1 end",
	},
	MySQL: {
		CommentClause: " comment %s", NoComment: "alter table %s comment ''",
		Apart: true, AltersChecks: true, EnclosesDefaults: true, LocalIndexNames: true, NameCharacters: true,
		Prefix: "(191)", Bytes: "cast(%s as binary)", Counters: AutoIncrement,
		Advance:   "alter table {table} auto_increment = {next}",
		Unchecked: true, StopChecks: "set foreign_key_checks = 0",
	},
	SQLite: {
		EnclosesDefaults: true, ForeignKeys: AtCreation, Defers: true, LocalKeyNames: true,
		Zone: "+00:00", Bytes: "%s collate binary", Counters: RowIDs,
		Advance: "update sqlite_sequence set seq = max(seq, {passed}) where name = {table name};\n" +
			"insert into sqlite_sequence select {table name}, {passed} where not exists (select 1 from sqlite_sequence where name = {table name})",
		Unchecked: true, ChecksAtCommit: true,
	},
	DuckDB: {
		Comment: "comment on table %s is %s", NoComment: "comment on table %s is null",
		Apart: true, AltersDefaults: true, ForeignKeys: Never, LateDeletes: true,
		Zone: "+00", Bytes: "encode(%s)", Counters: SequencesOnly,
		// A sequence moves only by being used.
		Advance: "select max(nextval({sequence name})) from (select ceil(({passed}::hugeint - {now}) / {step})::bigint as steps), " +
			"range(case when steps > 1e9 then error('it is too far behind to be moved') else greatest(steps, 0) end)",
	},
}

// DDL gives the database's ways with defaults, indexes, constraints and counters.
func (d *Dialect) DDL() *DDL { return ddl[d] }

var token = regexp.MustCompile("(?s)'(?:[^']|'')*'|\"(?:[^\"]|\"\")*\"|`(?:[^`]|``)*`|--[^\n]*|/\\*.*?\\*/|[\\w$[:^ascii:]]+|\\s+|.")

// Tokens cuts SQL that a catalog gave into strings, names, words, blanks, comments and single marks. Together they are the SQL.
func (d *Dialect) Tokens(sql string) []string {
	var tokens []string
	for sql != "" {
		n := len(token.FindString(sql))
		if sql[0] == '[' && strings.Contains(d.Rules.NameQuotes, "[") {
			n = max(strings.IndexByte(sql, ']')+1, 1)
		}
		tokens, sql = append(tokens, sql[:n]), sql[n:]
	}
	return tokens
}

// Unquote gives the name or the text that a token stands for.
func Unquote(token string) string {
	if len(token) < 2 || !strings.Contains("'\"`[", token[:1]) {
		return token
	}
	if token[0] == '[' {
		return token[1 : len(token)-1]
	}
	return strings.ReplaceAll(token[1:len(token)-1], token[:1]+token[:1], token[:1])
}

// Terms cuts SQL into its tokens, less blanks and comments, with all that is between two parentheses or brackets as one.
func (d *Dialect) Terms(sql string) []string {
	var terms []string
	var group strings.Builder
	depth := 0
	for _, t := range d.Tokens(sql) {
		if strings.HasPrefix(t, "--") || strings.HasPrefix(t, "/*") {
			t = " "
		}
		switch t {
		case "(", "[", "{":
			depth++
		case ")", "]", "}":
			depth--
		}
		if depth > 0 || strings.TrimSpace(t) != "" {
			group.WriteString(t)
		}
		if depth <= 0 && group.Len() > 0 {
			terms = append(terms, group.String())
			group.Reset()
		}
	}
	return terms
}

// List gives the terms of each item of the first list in parentheses, and the SQL from that list on.
func (d *Dialect) List(sql string) (items [][]string, rest string) {
	at := 0
	for _, t := range d.Tokens(sql) {
		if t == "(" {
			break
		}
		at += len(t)
	}
	terms := d.Terms(sql[at:])
	if len(terms) == 0 {
		return nil, ""
	}
	items = [][]string{nil}
	for _, t := range d.Terms(terms[0][1 : len(terms[0])-1]) {
		if t == "," {
			items = append(items, nil)
		} else {
			items[len(items)-1] = append(items[len(items)-1], t)
		}
	}
	return items, strings.TrimRight(sql[at:], "; \n")
}

// Orphans is a query that gives a row if a foreign key is broken. Bytewise marks the columns that must be equal byte for byte.
func (d *Dialect) Orphans(key table.ForeignKey, bytewise func(column string) bool) string {
	var set, equal []string
	for i, column := range key.Columns {
		child, parent := "c."+d.Quote(column), "p."+d.Quote(key.ParentColumns[i])
		set, equal = append(set, child+" is not null"), append(equal, parent+" = "+child)
		if format := d.DDL().Bytes; bytewise != nil && bytewise(column) {
			equal = append(equal, strings.Replace(format, "%s", parent, 1)+" = "+strings.Replace(format, "%s", child, 1))
		}
	}
	return "select 1 as orphan from " + d.Table(key.Table) + " c where " + strings.Join(set, " and ") +
		" and not exists (select 1 from " + d.Table(key.Parent) + " p where " + strings.Join(equal, " and ") + ") limit 1"
}
