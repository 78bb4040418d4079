package cache

import (
	"bytes"
	"math/rand/v2"
	"os"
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
		"in order":                   {minMemory, func(i int) int { return i }, len(data)/blockSize + 1},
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

// readValue reads value i of a file that is packed with values of one piece each, all of which the cache can hold.
func (r *rig) readValue(t *testing.T, location string, data []byte, i int) {
	t.Helper()
	off, got := int64(i*pieceSize+7), make([]byte, pieceSize-7*(i%2+1))
	file, at := r.Open(location, int64(len(data)), "").Value(off, int64(len(got)), int64(len(data)))
	if must.Get(file.ReadAt(t.Context(), got, at)); !bytes.Equal(got, data[off:][:len(got)]) {
		t.Fatalf("value %d is wrong", i)
	}
}

func TestRequestsGrowOnlyWhenMuchOfAPackedFileIsRead(t *testing.T) {
	const blocks, values = 160, 160 * blockSize / pieceSize
	data, shuffled := randomBytes(blocks*blockSize), rand.New(rand.NewPCG(1, 2)).Perm(values)
	r := newRig(t, Config{Dir: t.TempDir()})
	location := r.put("f", data)
	for n, i := range shuffled {
		if n == blocks/denseShare && r.requestedBytes() > n*blockSize {
			t.Errorf("%d values fetched %d bytes", n, r.requestedBytes())
		}
		r.readValue(t, location, data, i)
	}
	if r.count.Total() > blocks/2 || r.requestedBytes() != len(data) {
		t.Errorf("%d requests fetched %d bytes for %d", r.count.Total(), r.requestedBytes(), len(data))
	}
}

func TestAValueOnDiskIsReadAndCheckedWithoutItsBlock(t *testing.T) {
	config, data := Config{Dir: t.TempDir()}, randomBytes(blockSize)
	r := newRig(t, config)
	location := r.put("f", data)
	r.readValue(t, location, data, 0)
	r.restart(config)
	paths, _ := filesIn(config.Dir)
	stored := must.Get(os.ReadFile(paths[0]))
	stored[9*pieceSize+100] ^= 1
	must.Succeed(t, os.WriteFile(paths[0], stored, 0o600))

	r.readValue(t, location, data, 3)
	if stats := r.cache.Stats(); r.count.Total() != 0 || stats.MemoryUsed >= blockSize {
		t.Errorf("a sound piece took %d requests and %d bytes of memory", r.count.Total(), stats.MemoryUsed)
	}
	r.readValue(t, location, data, 9)
	if r.count.Total() != 1 || r.cache.Stats().DiskErrors != 1 {
		t.Errorf("a damaged piece took %d requests: %+v", r.count.Total(), r.cache.Stats())
	}
}
