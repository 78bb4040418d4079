package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
)

func TestValuesAreFetchedAloneOnlyWhereBlocksWouldBeWasted(t *testing.T) {
	const count, size = 2000, 16 << 10
	data := randomBytes(count * size)
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(count)
	for name, c := range map[string]struct {
		memory       int64
		order        func(int) int
		mostRequests int
	}{
		"shuffled, in a small cache": {minMemory, func(i int) int { return shuffled[i] }, count},
		"shuffled, in a large cache": {DefaultMemory, func(i int) int { return shuffled[i] }, len(data) / blockSize},
		"in order":                   {minMemory, func(i int) int { return i }, count / 10},
		"four runs in order":         {32 << 20, func(i int) int { return i%4*count/4 + i/4 }, count / 10},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Config{Memory: c.memory})
			location, got := r.put("f", data), make([]byte, size)
			for i := range count {
				off := int64(c.order(i)) * size
				file, at := r.Open(location, int64(len(data)), "").Value(off, size, int64(len(data)))
				if must.Get(file.ReadAt(t.Context(), got, at)); !bytes.Equal(got, data[off:][:size]) {
					t.Fatalf("the value at %d is wrong", off)
				}
			}
			var fetched int64
			for _, call := range r.count.Calls() {
				if call.Op == storetest.Open {
					fetched += call.Length
				}
			}
			if fetched > int64(len(data))*3/2 || r.count.Total() > c.mostRequests {
				t.Errorf("%d requests fetched %d bytes for %d", r.count.Total(), fetched, len(data))
			}
		})
	}
}
