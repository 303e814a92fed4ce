package mysql

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/batch"
	"millrace/internal/connector"
	"millrace/internal/hint"
	"millrace/internal/table"
	"millrace/internal/template"
)

// statement is a prepared statement.
type statement struct {
	c      *conn
	id     []byte
	fields []field
	// order gives the argument for each of the server's marks.
	order []int
}

// prepared runs work on a statement, within do.
func (c *conn) prepared(ctx context.Context, sql string, work func(*statement) error) error {
	s := &statement{c: c}
	sql = template.ReplaceBinds(sql, sqlOf.Rules, func(name string, _ int) (string, bool) {
		n, err := strconv.Atoi(strings.TrimPrefix(name, "p"))
		if err != nil || n < 1 {
			return "", false
		}
		s.order = append(s.order, n-1)
		return "?", true
	})
	return c.do(ctx, func() error {
		if err := c.send(proto.COM_STMT_PREPARE, sql); err != nil {
			return err
		}
		packet, err := c.receive()
		if err != nil {
			return err
		}
		r := cursor{rest: packet[1:]}
		s.id = append(s.id, r.take(4)...)
		columns, marks := int(r.uint16()), int(r.uint16())
		if _, err = c.fields(marks); err == nil {
			s.fields, err = c.fields(columns)
		}
		if err == nil && marks != len(s.order) {
			err = errors.New("the statement has a ? that nothing gives a value to")
		}
		if err == nil {
			err = work(s)
		}
		if c.broken == nil {
			_ = c.send(proto.COM_STMT_CLOSE, string(s.id))
		}
		return err
	})
}

// bind gives the command that runs the statement.
func (s *statement) bind(args []connector.Arg) (string, error) {
	body := append(s.id[:4:4], 0, 1, 0, 0, 0) // no cursor, one run
	if len(s.order) == 0 {
		return string(body), nil
	}
	nulls := make([]byte, (len(s.order)+7)/8)
	var types, values []byte
	for i, n := range s.order {
		if n >= len(args) {
			return "", fmt.Errorf("the statement has no value for %s", sqlOf.Param(n+1))
		}
		kind := uint16(proto.MYSQL_TYPE_NULL)
		var err error
		if args[n].Null {
			nulls[i/8] |= 1 << (i % 8)
		} else if kind, values, err = appendArg(values, args[n]); err != nil {
			return "", fmt.Errorf("the value %s is not a %s that MySQL can hold", batch.Excerpt(args[n].Text), args[n].Kind)
		}
		types = binary.LittleEndian.AppendUint16(types, kind)
	}
	return string(body) + string(nulls) + "\x01" + string(types) + string(values), nil
}

func appendArg(dst []byte, arg connector.Arg) (kind uint16, _ []byte, err error) {
	const unsigned = 0x8000
	text, word := arg.Text, binary.LittleEndian.AppendUint64
	kind = uint16(proto.MYSQL_TYPE_VAR_STRING)
	switch k := arg.Kind; {
	case k == table.Bool:
		var x uint64
		yes, err := strconv.ParseBool(text)
		if yes {
			x = 1
		}
		return uint16(proto.MYSQL_TYPE_LONGLONG), word(dst, x), err
	case k == table.Uint64:
		x, err := strconv.ParseUint(text, 10, 64)
		return uint16(proto.MYSQL_TYPE_LONGLONG) | unsigned, word(dst, x), err
	case k.IsInteger():
		x, err := strconv.ParseInt(text, 10, 64)
		return uint16(proto.MYSQL_TYPE_LONGLONG), word(dst, uint64(x)), err
	case k.IsFloat():
		x, err := strconv.ParseFloat(text, map[table.Kind]int{table.Float32: 32, table.Float64: 64}[k])
		if math.IsNaN(x) || math.IsInf(x, 0) {
			err = strconv.ErrRange
		}
		return uint16(proto.MYSQL_TYPE_DOUBLE), word(dst, math.Float64bits(x)), err
	case k == table.Decimal:
		if _, places, _ := strings.Cut(text, "."); len(places) <= mostPlaces {
			kind = uint16(proto.MYSQL_TYPE_NEWDECIMAL)
		}
	case k == table.Bytes:
		var data []byte
		data, err = hex.DecodeString(strings.TrimPrefix(text, `\x`))
		kind, text = uint16(proto.MYSQL_TYPE_LONG_BLOB), string(data)
	case k.IsMoment():
		if text = strings.TrimSuffix(text, "+00"); !inCalendar([]byte(text)) {
			err = strconv.ErrRange
		}
	}
	return kind, append(proto.AppendLengthEncodedInteger(dst, uint64(len(text))), text...), err
}

func (s *statement) run(args []connector.Arg, open func([]field) func(row []byte)) (int64, error) {
	body, err := s.bind(args)
	if err == nil {
		err = s.c.send(proto.COM_STMT_EXECUTE, body)
	}
	if err != nil {
		return 0, err
	}
	return s.c.results(open)
}

// runEach waits for each answer, since the server would go on to the next list after a failure.
func (c *conn) runEach(ctx context.Context, sql string, lists [][]connector.Arg) (changed int64, done int, err error) {
	err = c.prepared(ctx, sql, func(s *statement) error {
		if err := c.heed(ctx, hint.For(ctx, sqlOf)); err != nil {
			return err
		}
		for ; done < len(lists) && ctx.Err() == nil; done++ {
			n, err := s.run(lists[done], nil)
			if err != nil {
				return err
			}
			changed += n
		}
		return nil
	})
	return changed, done, err
}

// run runs SQL that users or modules wrote, under its hints.
func (c *conn) run(ctx context.Context, sql string, args []connector.Arg) (changed int64, err error) {
	hints := hint.For(ctx, sqlOf)
	err = c.tuned(ctx, hints, func() error {
		changed, err = c.runAsIs(ctx, hints.Place(sql), args)
		return err
	})
	return changed, err
}

func (c *conn) runAsIs(ctx context.Context, sql string, args []connector.Arg) (changed int64, err error) {
	if err := c.goHome(ctx); err != nil {
		return 0, err
	}
	if len(args) > 0 {
		changed, _, err = c.runEach(ctx, sql, [][]connector.Arg{args})
		return changed, err
	}
	changed, err = c.script(ctx, sql, nil)
	// InnoDB refuses a table whose longest possible row would not fit a page. Without that check it refuses only such a row.
	creates := strings.HasPrefix(strings.ToLower(strings.TrimSpace(sql)), "create table") && !strings.Contains(sql, ";")
	if hasCode(err, proto.ER_TOO_BIG_ROWSIZE) && creates && c.exec(ctx, "SET innodb_strict_mode = 0") == nil {
		return c.script(ctx, sql+"\n;SET innodb_strict_mode = DEFAULT", nil)
	}
	return changed, err
}
