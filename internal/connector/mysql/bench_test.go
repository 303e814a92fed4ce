package mysql

import (
	"encoding/binary"
	"testing"

	proto "github.com/go-mysql-org/go-mysql/mysql"

	"millrace/internal/batch"
	"millrace/internal/table"
)

func BenchmarkDecode(b *testing.B) {
	fields := []field{
		{kind: proto.MYSQL_TYPE_LONGLONG}, {kind: proto.MYSQL_TYPE_NEWDECIMAL, length: 17, decimals: 2},
		{kind: proto.MYSQL_TYPE_DATE}, {kind: proto.MYSQL_TYPE_VAR_STRING},
	}
	r := &reading{}
	for _, f := range fields {
		r.columns = append(r.columns, table.Column{Type: typeOf(f)})
	}
	row := append(binary.LittleEndian.AppendUint64([]byte{0, 0}, 148589), "\x0833336.29\x04\xcb\x07\x0c\x0b\x10TAKE BACK RETURN"...)
	s := &scan{reading: r, fields: fields, values: make([][]byte, len(fields))}
	d := newDecoder(s, func(batch.Batch) error { return nil })
	b.ReportAllocs()
	for b.Loop() {
		if split(row, fields, s.values) != nil || d.row(len(row)) != nil {
			b.Fatal("the row was refused")
		}
	}
}
