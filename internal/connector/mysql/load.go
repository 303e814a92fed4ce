package mysql

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
)

const (
	// A statement's warnings come at its end, so a long load is several, and a bad row is met early.
	loadBytes   = 32 << 20
	insertBytes = 1 << 20
	// These say that LOAD DATA LOCAL is switched off.
	codeLocalOffMySQL, codeLocalOffMariaDB = 3948, 4166
)

func (s *session) Load(ctx context.Context, load connector.Load) (count int64, err error) {
	if len(load.Columns) == 0 {
		return 0, fmt.Errorf("there is no column to load into %s", load.Table.Name)
	}
	err = s.change(func() error {
		return s.c.tuned(ctx, hint.For(ctx, sqlOf), func() error {
			count, err = s.c.load(ctx, load)
			return err
		})
	})
	return count, err
}

func (c *conn) load(ctx context.Context, load connector.Load) (int64, error) {
	wire := load.Rows.Wire == wireFormat && len(load.Rows.Columns) == len(load.Columns)
	limits := make([]limit, len(load.Columns))
	for i, column := range load.Columns {
		if limits[i] = c.limitOf(column.Type); wire {
			from := load.Rows.Columns[i].Type
			wire = (!sqlOf.Bends(column.Type) || undecorated(from) == undecorated(column.Type)) && takesWire(column.Type, from)
		}
	}
	l := &loader{c: c, Load: load, hints: hint.For(ctx, sqlOf)}
	l.mostRows = l.hints.Number(hint.BatchSize, math.MaxInt)
	for _, column := range load.Columns {
		l.casts = append(l.casts, castFor(column, wire))
	}
	err := c.do(ctx, func() error {
		if err := l.begin(); err != nil {
			return err
		}
		err := load.Rows.EachPart(ctx, func(ctx context.Context, part connector.Part) error {
			if wire {
				return part.ReadWire(ctx, l.send)
			}
			e := &encoder{columns: load.Columns, limits: limits}
			return part.Read(ctx, func(b batch.Batch) error {
				data, err := e.encode(b)
				if err != nil {
					return err
				}
				return l.send(data, int(b.NumRows()))
			})
		})
		return cmp.Or(err, l.end())
	})
	return l.count, err
}

// takesWire reports whether a column takes another's values undecoded. On MySQL, text stands for
// MariaDB's json, uuid and inet types; the server warns if one is too long.
func takesWire(to, from table.Type) bool {
	if to.Kind == table.Text && (from.Kind == table.JSON || from.Kind == table.UUID || from.Kind == table.Other) {
		return from.Dialect == sqlOf.Name
	}
	return to.Holds(from) && (from.Kind == to.Kind || from.Kind.IsExact() && to.Kind.IsExact())
}

// cast is the SQL before and after a value that its column would misread as text.
type cast struct{ before, after string }

func castFor(c table.Column, unchecked bool) cast {
	base, _, _ := parts(c.Type.Native)
	switch {
	case c.Type.Kind == table.Bytes:
		return cast{"unhex(", ")"}
	case base == "bit" || base == "year":
		return cast{"cast(", " as unsigned)"}
	case unchecked && c.NotNull && (base == "timestamp" || c.Default && c.Type.Kind.IsNumber()):
		// For NULL, these would silently take the time or the next number.
		return cast{"coalesce(", ", 'NULL')"}
	}
	return cast{}
}

// loader sends lines in the wire format by LOAD DATA or, where that is refused, by INSERT.
type loader struct {
	connector.Load
	c     *conn
	casts []cast
	hints *hint.Set
	// mostRows ends a statement, at the end of a batch for LOAD DATA.
	mostRows int

	mu sync.Mutex
	// insert is the present INSERT, of which head bytes come before the rows. It is nil for LOAD DATA.
	insert []byte
	head   int
	// open says that the server is waiting for lines.
	open bool
	// rows and bytes are those of the present statement.
	rows, bytes int
	count       int64
	failed      error
}

func (l *loader) statement() string {
	var names, sets []string
	for i, c := range l.Columns {
		name := sqlOf.Quote(c.Name)
		if l.casts[i] != (cast{}) {
			sets = append(sets, fmt.Sprintf("%s = %s@v%d%s", name, l.casts[i].before, i, l.casts[i].after))
			name = fmt.Sprint("@v", i)
		}
		names = append(names, name)
	}
	sql := "LOAD DATA LOCAL INFILE 'rows' INTO TABLE " + sqlOf.Table(l.Table.Name) + " CHARACTER SET utf8mb4 (" + strings.Join(names, ", ") + ")"
	if len(sets) > 0 {
		sql += " SET " + strings.Join(sets, ", ")
	}
	return sql
}

func (l *loader) begin() error {
	err := l.ask()
	if !hasCode(err, proto.ER_NOT_ALLOWED_COMMAND, codeLocalOffMySQL, codeLocalOffMariaDB) {
		l.Sending(l.statement())
		return err
	}
	l.insert = []byte("INSERT INTO " + sqlOf.Table(l.Table.Name) + " (" + sqlOf.QuoteAll(table.Names(l.Columns)) + ") VALUES ")
	l.Sending(string(l.insert) + "…")
	l.insert = []byte(l.hints.Place(string(l.insert)))
	l.head = len(l.insert)
	return nil
}

// ask starts LOAD DATA. Whatever file the server then names, it gets the rows.
func (l *loader) ask() error {
	if err := l.c.send(proto.COM_QUERY, l.statement()); err != nil {
		return err
	}
	packet, err := l.c.receive()
	if err == nil && packet[0] != proto.LocalInFile_HEADER {
		err = l.c.fail(errMalformed)
	}
	l.open = err == nil
	return err
}

func (l *loader) send(data []byte, rows int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == nil && l.insert != nil {
		l.failed = l.addRows(data)
	} else if l.failed == nil {
		l.failed = l.addLines(data, rows)
	}
	if l.failed == nil {
		l.Sent(rows)
	}
	return l.failed
}

func (l *loader) addLines(data []byte, rows int) error {
	if !l.open {
		if err := l.ask(); err != nil {
			return err
		}
	}
	l.rows, l.bytes = l.rows+rows, l.bytes+len(data)
	for chunk := range slices.Chunk(data, min(wireChunk, l.c.maxPacket/2)) {
		if err := l.c.write(chunk); err != nil {
			return err
		}
	}
	if l.bytes < loadBytes && l.rows < l.mostRows {
		return nil
	}
	return l.end()
}

func (l *loader) addRows(data []byte) error {
	var row []byte
	for line := range bytes.Lines(data) {
		row = append(row[:0], '(')
		for _, c := range l.casts {
			end := bytes.IndexAny(line, "\t\n")
			if row = append(row, c.before...); string(line[:end]) == null {
				row = append(row, "NULL"...)
			} else {
				row = append(append(append(row, '\''), line[:end]...), '\'')
			}
			row, line = append(append(row, c.after...), ','), line[end+1:]
		}
		row[len(row)-1] = ')'
		if len(l.insert)+len(row) > min(insertBytes, l.c.maxPacket-2) || l.rows == l.mostRows {
			if err := l.end(); err != nil {
				return err
			}
		}
		l.insert, l.rows = append(append(l.insert, row...), ','), l.rows+1
	}
	return nil
}

// end finishes the present statement. LOCAL makes the server skip or bend bad rows, and only warn.
func (l *loader) end() (err error) {
	rows := int64(l.rows)
	l.rows, l.bytes = 0, 0
	switch {
	case l.open:
		l.open, err = false, l.c.write(nil)
	case rows > 0 && l.insert != nil:
		err = l.c.send(proto.COM_QUERY, string(l.insert[:len(l.insert)-1]))
		l.insert = l.insert[:l.head]
	default:
		return nil
	}
	var taken int64
	if err == nil {
		taken, err = l.c.results(nil)
	}
	if err == nil {
		err = l.c.complaint(context.Background(), func(code uint16) bool { return code != proto.ER_BINLOG_UNSAFE_STATEMENT })
	}
	if err == nil && taken != rows {
		err = fmt.Errorf("the server took %d of %d rows", taken, rows)
	}
	switch {
	case err != nil && l.count > 0:
		return fmt.Errorf("loading %s, counting from row %d: %w", l.Table.Name, l.count+1, err)
	case err != nil:
		return fmt.Errorf("loading %s: %w", l.Table.Name, err)
	}
	l.count += taken
	return nil
}
