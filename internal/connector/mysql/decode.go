package mysql

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// route is how a column's values get into a batch. Each gives way to byText for a value that it is not sure of.
type route uint8

const (
	byText route = iota
	asIs
	widened
	asString
	asBytes
	asDecimal
	asDate
	asTimestamp
	asInterval
)

type decoding struct {
	route  route
	vector *batch.Vector
	parse  batch.Parser
	// limit is the most bytes of a string, the bound of a decimal, or the microseconds between two times.
	limit int64
	scale int
}

// decoder turns binary rows into batches.
type decoder struct {
	*scan
	builder *batch.Builder
	columns []decoding
	text    []byte
}

func newDecoder(s *scan, emit batch.Emit) sink {
	d := &decoder{scan: s, builder: batch.NewBuilder(s.reading.columns, emit)}
	for i, v := range d.builder.Vectors {
		f, want := s.fields[i], v.Type
		got, c := typeOf(f), decoding{vector: v, parse: batch.Parse(want), scale: want.Scale}
		switch k := want.Kind; {
		case widths[f.kind] > 0 && got.Kind == k:
			c.route = asIs
		case got.Kind == table.Int32 && k == table.Int64:
			c.route = widened
		case got.Kind == table.Text && k == table.Text, (got.Kind == table.Text || got.Kind == table.Bytes) && k == table.Bytes:
			if c.route, c.limit = asString, int64(want.Length); k == table.Bytes {
				c.route = asBytes
			}
			if c.limit == 0 {
				c.limit = math.MaxInt64
			}
		case got.Precision > 0 && k == table.Decimal:
			c.route, c.limit = asDecimal, int64(math.Pow10(min(want.Precision, 18)))
		case got.Kind == table.Date && k == table.Date:
			c.route = asDate
		case got.Kind.IsMoment() && (k == table.Timestamp || k == table.TimestampTZ):
			c.route, c.limit = asTimestamp, int64(math.Pow10(want.Coarse))
		case got.Kind == table.Interval && k == table.Interval:
			c.route = asInterval
		}
		if f.kind == proto.MYSQL_TYPE_BIT {
			c.route = byText
		}
		d.columns = append(d.columns, c)
	}
	return d
}

func (d *decoder) row(size int) error {
	for i, value := range d.values {
		c := &d.columns[i]
		v := c.vector
		if value == nil {
			v.Null()
			continue
		}
		switch c.route {
		case asIs:
			switch len(value) {
			case 8:
				v.Put64(binary.LittleEndian.Uint64(value))
			case 4:
				v.Put32(binary.LittleEndian.Uint32(value))
			default:
				v.Data = append(v.Data, value...)
			}
			continue
		case widened:
			v.Put64(uint64(int32(binary.LittleEndian.Uint32(value))))
			continue
		case asString, asBytes:
			if int64(len(value)) <= c.limit && (c.route == asBytes || utf8.Valid(value)) {
				v.PutString(value)
				continue
			}
			if c.route == asBytes {
				return d.misfit(i, "does not fit "+v.Type.String())
			}
		case asDecimal:
			if x, ok := unscaled(value, c.scale); ok && x < c.limit && -x < c.limit {
				v.PutDecimal(x>>63, uint64(x))
				continue
			}
		case asDate:
			m := momentOf(value)
			if days, ok := m.days(); ok {
				v.Put32(uint32(days))
				continue
			}
		case asTimestamp:
			m := momentOf(value)
			if days, ok := m.days(); ok && (m.micros == 0 || m.micros%c.limit == 0) {
				v.Put64(uint64((days*86400+m.seconds)*1e6 + m.micros))
				continue
			}
		case asInterval:
			v.PutInterval(0, 0, microsOf(value)*1000)
			continue
		}
		if err := d.byText(i); err != nil {
			return err
		}
	}
	return d.builder.EndRow(size)
}

var errNoDate = errors.New("is not a real date; to read such values as NULL, set invalid_dates: null on the connection, or end its URL with ?invalid_dates=null")

func (d *decoder) byText(i int) error {
	c := &d.columns[i]
	if d.nulled(i) {
		c.vector.Null()
		return nil
	}
	d.text = appendText(d.text[:0], &d.fields[i], d.values[i])
	err := c.parse(c.vector, d.text)
	if err == nil {
		return nil
	}
	if d.invalid(i) {
		err = errNoDate
	}
	return d.misfit(i, err.Error())
}

func (d *decoder) flush() error { return d.builder.Flush() }

// unscaled reads a short decimal that has exactly this many places.
func unscaled(text []byte, scale int) (x int64, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	point := len(text) - scale - 1
	if scale == 0 {
		point = -1
	} else if point < 0 || text[point] != '.' {
		return 0, false
	}
	for i, c := range text {
		if i == point {
			continue
		}
		if c -= '0'; c > 9 {
			return 0, false
		}
		x = x*10 + int64(c)
	}
	if negative {
		x = -x
	}
	return x, len(text) > 0 && len(text) <= 18
}
