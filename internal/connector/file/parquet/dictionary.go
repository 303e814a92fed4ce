package parquet

const (
	maxEntries = 1 << 14
	// maxDictionary bounds the bytes of a dictionary of strings.
	maxDictionary = 1 << 20
	slotBits      = 15
	slotCount     = 1 << slotBits
)

// slots is a hash table, never more than half full, of places in a dictionary counted from 1.
// After a page that the dictionary refused it is stale, and unused, until it is cleared.
type slots struct {
	table *[slotCount]uint16
	used  bool
}

func (s *slots) ready() *[slotCount]uint16 {
	if s.table == nil {
		s.table = new([slotCount]uint16)
	}
	s.used = true
	return s.table
}

func (s *slots) clear() {
	if s.used {
		clear(s.table[:])
		s.used = false
	}
}

func firstSlot(hash uint64) uint64 { return hash * 0x9E3779B97F4A7C15 >> (64 - slotBits) }

// pays reports whether a page that grew a dictionary from before to after entries repeats enough of its values.
func pays(before, after, values int) bool { return before > 0 || after*8 <= values*7 }
