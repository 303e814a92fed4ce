package duck

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	api "github.com/duckdb/duckdb-go-bindings"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// Arg is the value of a parameter, spelt as package batch spells values.
// One of kind Text takes the type that its place in the statement calls for.
type Arg struct {
	Kind table.Kind
	Text string
	Null bool
}

func (s *Statement) bind(ctx context.Context, args []Arg) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if want := int(api.NParams(s.raw)); want != len(args) {
		return fmt.Errorf("the statement has %d parameters, and %d values were given", want, len(args))
	}
	for i, arg := range args {
		value, err := arg.value()
		if err != nil {
			return fmt.Errorf("parameter %d: %s %w", i+1, batch.Excerpt(arg.Text), err)
		}
		state := api.BindValue(s.raw, api.IdxT(i+1), value)
		if api.DestroyValue(&value); state == api.StateError {
			return s.failure(ctx, api.PrepareError(s.raw))
		}
	}
	return nil
}

// valueType gives the type that holds the argument. Text stands in for those that only SQL can make.
func (a Arg) valueType() table.Type {
	switch a.Kind {
	case table.Decimal, table.Numeric:
		whole, fraction, _ := strings.Cut(strings.TrimLeft(a.Text, "+-"), ".")
		if digits := whole + fraction; len(digits) <= table.MaxPrecision && strings.Trim(digits, "0123456789") == "" {
			return table.DecimalOf(max(len(digits), 1), len(fraction))
		}
		return table.Of(table.Text)
	case table.JSON, table.Nested, table.Other, "":
		return table.Of(table.Text)
	}
	return table.Of(a.Kind)
}

func (a Arg) value() (api.Value, error) {
	if a.Null {
		return api.CreateNullValue(), nil
	}
	t := a.valueType()
	v := batch.NewVector(t)
	if err := batch.Parse(t)(v, []byte(a.Text)); err != nil {
		return api.Value{}, err
	}
	var bits [16]byte
	copy(bits[:], v.Data)
	low, high := binary.LittleEndian.Uint64(bits[:]), binary.LittleEndian.Uint64(bits[8:])
	switch t.Kind {
	case table.Bool:
		return api.CreateBool(low != 0), nil
	case table.Int8:
		return api.CreateInt8(int8(low)), nil
	case table.Int16:
		return api.CreateInt16(int16(low)), nil
	case table.Int32:
		return api.CreateInt32(int32(low)), nil
	case table.Int64, table.Uint8, table.Uint16, table.Uint32:
		return api.CreateInt64(int64(low)), nil
	case table.Uint64:
		return api.CreateUInt64(low), nil
	case table.Float32:
		return api.CreateFloat(math.Float32frombits(uint32(low))), nil
	case table.Float64:
		return api.CreateDouble(math.Float64frombits(low)), nil
	case table.Decimal:
		return api.CreateDecimal(api.NewDecimal(uint8(t.Precision), uint8(t.Scale), api.NewHugeInt(low, int64(high)))), nil
	case table.Bytes:
		return api.CreateBlob(v.Data), nil
	case table.Date:
		return api.CreateDate(api.NewDate(int32(low))), nil
	case table.Time:
		return api.CreateTime(api.NewTime(int64(low))), nil
	case table.Timestamp:
		return api.CreateTimestamp(api.NewTimestamp(int64(low))), nil
	case table.TimestampTZ:
		return api.CreateTimestampTZ(api.NewTimestamp(int64(low))), nil
	case table.TimestampNS:
		return api.CreateTimestampNS(api.NewTimestampNS(int64(low))), nil
	case table.Interval:
		if int64(high)%1000 != 0 {
			return api.Value{}, errTooFine
		}
		return api.CreateInterval(api.NewInterval(int32(low), int32(low>>32), int64(high)/1000)), nil
	case table.UUID:
		_, err := hex.Decode(bits[:], []byte(strings.ReplaceAll(string(v.Data), "-", "")))
		return api.CreateUUID(api.NewUHugeInt(binary.BigEndian.Uint64(bits[8:]), binary.BigEndian.Uint64(bits[:]))), err
	}
	return api.CreateVarcharLength(a.Text, api.IdxT(len(a.Text))), nil
}
