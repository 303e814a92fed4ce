package postgres

import (
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// PostgreSQL counts from the year 2000, and batches from 1970.
const (
	epochDays   = 10957
	epochMicros = epochDays * microsInDay
	microsInDay = 86400 * 1_000_000
)

// form is how a value is laid out in binary COPY.
type form uint8

const (
	formString form = iota
	form8
	form16
	form32
	form64
	formDate
	formTimestamp
	formDecimal
	formNumeric
	formInterval
	formUUID
	formJSONB
)

var forms = map[table.Kind]form{
	table.Bool: form8, table.Int16: form16, table.Int32: form32, table.Float32: form32,
	table.Int64: form64, table.Float64: form64, table.Time: form64,
	table.Date: formDate, table.Timestamp: formTimestamp, table.TimestampTZ: formTimestamp,
	table.Decimal: formDecimal, table.Numeric: formNumeric, table.Interval: formInterval, table.UUID: formUUID,
}

func formOf(kind table.Kind, oid uint32) form {
	if oid == pgtype.JSONBOID {
		return formJSONB
	}
	return forms[kind]
}

// decoder turns tuples into batches.
type decoder struct {
	// columns have the types in which values arrive, which may not yet be those that were asked for.
	columns []table.Column
	key     []string
	forms   []form
	builder *batch.Builder
}

func newDecoder(r *reading, emit batch.Emit) *decoder {
	d := &decoder{columns: slices.Clone(r.columns), key: r.key}
	wanted, same := slices.Clone(r.columns), true
	for i, oid := range r.sent {
		want, got := wanted[i].Type, plainType(typeRef{oid, -1})
		if oid == 0 {
			got = table.Of(table.Text)
		}
		if want.Kind == table.Other && oid == 0 || want.Kind == table.Decimal && got.Kind == table.Numeric || r.wire {
			got = want
		}
		d.columns[i].Type, d.forms = got, append(d.forms, formOf(got.Kind, oid))
		wanted[i].NotNull, same = false, same && got == want
	}
	if !same {
		emit = d.converting(wanted, emit)
	}
	d.builder = batch.NewBuilder(d.columns, emit)
	return d
}

func (d *decoder) converting(wanted []table.Column, emit batch.Emit) batch.Emit {
	converter := batch.NewConverter(d.columns, wanted)
	return func(b batch.Batch) error {
		converted, err := converter.Convert(b)
		if err == nil {
			return emit(converted)
		}
		if misfit, ok := errors.AsType[*batch.Misfit](err); ok {
			misfit.Where = batch.Locate(b, d.columns, d.key, misfit.Row)
		}
		return err
	}
}

func (d *decoder) decode(data []byte, _ int) error {
	for len(data) > 0 {
		rest, bad, value := decodeTuple(data, d.forms, d.builder.Vectors)
		if bad == len(d.forms) {
			return errProtocol
		}
		if bad >= 0 {
			return d.misfit(data, bad, value)
		}
		if err := d.builder.EndRow(len(data) - len(rest)); err != nil {
			return err
		}
		data = rest
	}
	return nil
}

// decodeTuple appends the first tuple of data to vectors. Bad is -1, or the column of the first value
// that does not fit, for which NULL is appended, or len(forms) if the tuple is malformed.
func decodeTuple(data []byte, forms []form, vectors []*batch.Vector) (rest []byte, bad int, badValue []byte) {
	if len(data) < 2 || int(be.Uint16(data)) != len(forms) {
		return nil, len(forms), nil
	}
	at, bad := 2, -1
	vectors = vectors[:len(forms)]
	for i, f := range forms {
		if at+4 > len(data) {
			return nil, len(forms), nil
		}
		v, size := vectors[i], int(int32(be.Uint32(data[at:at+4])))
		if at += 4; size < 0 {
			v.Null()
			continue
		}
		if at+size > len(data) {
			return nil, len(forms), nil
		}
		value, fits := data[at:at+size], true
		at += size
		switch {
		case f == formString:
			v.PutString(value)
		case f == formDecimal && size >= numericHeader:
			fits = decodeDecimal(v, value)
		case f == form32 && size == 4:
			v.Put32(be.Uint32(value))
		case f == form64 && size == 8:
			v.Put64(be.Uint64(value))
		case f == formDate && size == 4:
			v.Put32(uint32(decodeDate(int32(be.Uint32(value)))))
		case f == formTimestamp && size == 8:
			fits = decodeTimestamp(v, int64(be.Uint64(value)))
		case f == form8 && size == 1:
			v.Put8(value[0])
		case f == form16 && size == 2:
			v.Put16(be.Uint16(value))
		case f == formNumeric && size >= numericHeader:
			v.Data = appendNumericText(v.Data, value)
			v.EndString()
		case f == formJSONB && size > 0:
			v.PutString(value[1:])
		case f == formUUID && size == 16:
			decodeUUID(v, value)
		case f == formInterval && size == 16:
			fits = decodeInterval(v, value)
		default:
			return nil, len(forms), nil
		}
		if !fits {
			if v.Null(); bad < 0 {
				bad, badValue = i, value
			}
		}
	}
	return data[at:], bad, badValue
}

func decodeDate(days int32) int32 {
	switch days {
	case math.MaxInt32:
		return batch.InfiniteDate
	case math.MinInt32:
		return -batch.InfiniteDate
	}
	return days + epochDays
}

func decodeTimestamp(v *batch.Vector, micros int64) bool {
	switch {
	case micros == math.MaxInt64:
		micros = batch.InfiniteTimestamp
	case micros == math.MinInt64:
		micros = -batch.InfiniteTimestamp
	case micros >= batch.InfiniteTimestamp-epochMicros:
		return false
	default:
		micros += epochMicros
	}
	v.Put64(uint64(micros))
	return true
}

func decodeInterval(v *batch.Vector, value []byte) bool {
	micros := int64(be.Uint64(value))
	if micros > math.MaxInt64/1000 || micros < math.MinInt64/1000 {
		return false
	}
	v.PutInterval(int32(be.Uint32(value[12:])), int32(be.Uint32(value[8:])), micros*1000)
	return true
}

func decodeUUID(v *batch.Vector, value []byte) {
	for _, size := range [...]int{4, 2, 2, 2} {
		v.Data, value = append(hex.AppendEncode(v.Data, value[:size]), '-'), value[size:]
	}
	v.Data = hex.AppendEncode(v.Data, value)
	v.EndString()
}

// misfit describes a value of the first tuple of data, which it decodes again to learn the key.
func (d *decoder) misfit(data []byte, column int, value []byte) error {
	m := &batch.Misfit{Column: d.columns[column].Name}
	switch d.forms[column] {
	case formDecimal:
		m.Value, m.Reason = string(appendNumericText(nil, value)), "does not fit "+d.columns[column].Type.String()
	case formTimestamp:
		micros := int64(be.Uint64(value))
		m.Value = time.Unix(micros/1e6+epochMicros/1e6, micros%1e6*1e3).UTC().Format("2006-01-02 15:04:05.999999")
		m.Reason = "is later than any timestamp that Millrace can carry"
	default:
		m.Value = fmt.Sprintf("%d months %d days %d microseconds", int32(be.Uint32(value[12:])), int32(be.Uint32(value[8:])), int64(be.Uint64(value)))
		m.Reason = "has more hours than Millrace can carry in an interval"
	}
	row := batch.NewBuilder(d.columns, func(b batch.Batch) error {
		m.Where = batch.Locate(b, d.columns, d.key, 0)
		return nil
	})
	decodeTuple(data, d.forms, row.Vectors)
	_, _ = row.EndRow(0), row.Flush()
	return m
}
