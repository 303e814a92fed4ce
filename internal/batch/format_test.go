package batch

import (
	"math/rand"
	"strconv"
	"testing"
)

func TestAppendUintMatchesStrconv(t *testing.T) {
	r := rand.New(rand.NewSource(1))
	for i := range uint64(20000) {
		for _, x := range []uint64{i, i * 1e4, powers[i%20] - 1, powers[i%20], r.Uint64() >> (i % 64)} {
			if got := string(appendUint([]byte("x"), x)); got != "x"+strconv.FormatUint(x, 10) {
				t.Fatalf("%d: got %s", x, got)
			}
		}
	}
}
