package cell

import (
	"sync"

	"millrace/internal/batch"
	"millrace/internal/table"
)

// The probes are the parsers that will read the values, so a survey never promises more than they keep.
const (
	asBigint = iota
	asDouble
	asTime
	asDate
	asTimestamp
	asNanos
	asZoned
	probeCount
)

var probeKinds = [probeCount]table.Kind{table.Int64, table.Float64, table.Time, table.Date, table.Timestamp, table.TimestampNS, table.TimestampTZ}

var probes = sync.OnceValue(func() (parsers *[probeCount]batch.Parser) {
	parsers = new([probeCount]batch.Parser)
	for i, k := range probeKinds {
		parsers[i] = batch.Parse(table.Of(k))
	}
	return parsers
})

func (s *Survey) fits(probe int, text []byte) bool {
	if s.vectors[probe] == nil {
		s.vectors[probe], s.parsers = batch.NewVector(table.Of(probeKinds[probe])), probes()
	}
	v := s.vectors[probe]
	v.Data = v.Data[:0]
	return s.parsers[probe](v, text) == nil
}
