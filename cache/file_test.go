package cache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

const kernelRead = 128 << 10

func TestReadAtMatchesTheFile(t *testing.T) {
	r := newRig(t, Config{Memory: minMemory, Dir: t.TempDir(), DiskSize: 2 << 20})
	var readers sync.WaitGroup
	for _, size := range []int{0, 1, blockSize, blockSize + 1, 20*blockSize - 7} {
		data := randomBytes(size)
		location := r.put(fmt.Sprint(size), data)
		direct := r.cache.Files(local.New()).Open(r.far.path(location), int64(size), "")
		for seed, file := range []*File{r.Open(location, int64(size), ""), r.Open(location, int64(size), ""), direct} {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range 30 {
					off, length := random.Int64N(int64(size)+2), 1+random.IntN(1<<random.IntN(21))
					got, want := make([]byte, length), make([]byte, length)
					n, err := file.ReadAt(t.Context(), got, off)
					wantN, wantErr := bytes.NewReader(data).ReadAt(want, off)
					if n != wantN || !errors.Is(err, wantErr) || !bytes.Equal(got, want) {
						t.Errorf("%d bytes at %d of %d: got %d, %v; want %d, %v", length, off, size, n, err, wantN, wantErr)
					}
				}
			})
		}
	}
	readers.Wait()
}

func TestShortFileIsNeverEOF(t *testing.T) {
	r := newRig(t, Config{})
	location := r.put("f", randomBytes(1000))
	for _, file := range []*File{r.Open(location, 1001, ""), r.cache.Files(local.New()).Open(r.far.path(location), 1001, "")} {
		if _, err := file.ReadAt(t.Context(), make([]byte, 2000), 0); err == nil || errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "shorter") {
			t.Errorf("got %v", err)
		}
	}
}

func TestVersionsAreNeverMixed(t *testing.T) {
	for _, unversioned := range []bool{false, true} {
		r, ctx := newRig(t, Config{Dir: t.TempDir()}), t.Context()
		r.far.unversioned = unversioned
		const size = 8 * blockSize
		location, got := r.put("d/f", bytes.Repeat([]byte("a"), size)), make([]byte, 1)
		version := must.Get(r.Stat(ctx, location)).Version
		old := r.Open(location, size, version)
		must.Get(old.ReadAt(ctx, got, 0))
		r.put("d/f", bytes.Repeat([]byte("b"), size))
		_, rangeErr := old.ReadAt(ctx, got, size-1)
		_, wholeErr := r.ReadFile(ctx, location, size, version)
		if !errors.Is(rangeErr, ErrChanged) || !errors.Is(wholeErr, ErrChanged) {
			t.Errorf("the old version gave %v and %v", rangeErr, wholeErr)
		}
		if must.Get(r.Open(location, size, must.Get(r.Stat(ctx, location)).Version).ReadAt(ctx, got, 0)); got[0] != 'b' {
			t.Errorf("the new version gave %q", got)
		}
	}
}

func TestSequentialReadsGrowAhead(t *testing.T) {
	data := randomBytes(32 << 20)
	for name, offset := range map[string]func(i int) int{
		"in order":         func(i int) int { return i * kernelRead },
		"out of order":     func(i int) int { return (i ^ 3) * kernelRead },
		"far out of order": func(i int) int { return (i&^31 | i*11&31) * kernelRead },
	} {
		r := newRig(t, Config{})
		location := r.put("f", data)
		for i := range len(data) / kernelRead {
			r.read(location, data, offset(i), kernelRead)
		}
		ahead := r.cache.Stats().ReadAheadBytes
		if r.count.Total() > 40 || r.requestedBytes() != len(data) || ahead < 30<<20 {
			t.Errorf("%s: %d requests for %d bytes, %d of them ahead", name, r.count.Total(), r.requestedBytes(), ahead)
		}
	}
}

func TestASecondPassIsReadAheadToo(t *testing.T) {
	r, data := newRig(t, Config{}), randomBytes(12<<20)
	location := r.put("f", data)
	for pass := range 2 {
		for off := 0; off < len(data); off += kernelRead {
			r.read(location, data, off, kernelRead)
		}
		if r.count.Total() > 30 {
			t.Errorf("pass %d took %d requests", pass, r.count.Total())
		}
		r.cache.blocks.seen.empty()
		r.count.Reset()
		r.seconds.Add(2)
	}
}

func TestRandomReadsFetchLittle(t *testing.T) {
	r, data := newRig(t, Config{}), randomBytes(32<<20)
	location, random := r.put("f", data), rand.New(rand.NewPCG(1, 2))
	const reads = 40
	for range reads {
		r.read(location, data, random.IntN(len(data)/4096)*4096, 4096)
	}
	if got := r.requestedBytes(); got > reads*blockSize {
		t.Errorf("%d small reads fetched %d bytes", reads, got)
	}
}

func TestManyStreamsStayWithinMemory(t *testing.T) {
	r, data := newRig(t, Config{Memory: minMemory}), randomBytes(3*blockSize)
	r.put("f", data)
	var readers sync.WaitGroup
	for i := range 200 {
		readers.Go(func() {
			alias := remote + strings.Repeat("/.", i) + "/f" // to the cache, a file of its own
			for off := 0; off < len(data); off += kernelRead {
				r.read(alias, data, off, kernelRead)
				if used := r.cache.Stats().MemoryUsed; used > minMemory {
					t.Errorf("%d bytes are in use", used)
				}
			}
		})
	}
	readers.Wait()
}

func (b *blocks) waiters() (n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, blk := range b.pending {
		n = max(n, blk.fetch.waiters)
	}
	return n
}

func TestReadersShareAFetchAndLeaveAlone(t *testing.T) {
	r, data, release := newRig(t, Config{}), randomBytes(1000), make(chan struct{})
	file := r.Open(r.put("f", data), 1000, "")
	r.faults.Set(storetest.Stall(release))
	read := func(ctx context.Context, waiters int) <-chan error {
		result := async(func() error { _, err := file.ReadAt(ctx, make([]byte, 10), 0); return err })
		eventually(t, "the reader waits", func() bool { return r.cache.blocks.waiters() == waiters })
		return result
	}
	ctx, cancel := context.WithCancel(t.Context())
	alone := read(ctx, 1)
	eventually(t, "the request is made", func() bool { return r.count.Total() == 1 })
	cancel()
	if err := <-alone; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	eventually(t, "the fetch has ended", func() bool { return r.count.Total() == 1 && r.cache.Stats().MemoryUsed == 0 })

	ctx, cancel = context.WithCancel(t.Context())
	first, second := read(ctx, 1), read(t.Context(), 2)
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	close(release)
	must.Succeed(t, <-second)
	r.requests(2)
}

func TestReadsRecoverAfterAFailure(t *testing.T) {
	r, data := newRig(t, Config{}), randomBytes(3*blockSize)
	location := r.put("f", data)
	r.faults.Set(storetest.When(func(c storetest.Call) bool { return c.Op == storetest.Read && c.Offset >= blockSize }, storetest.Fail(storage.ErrUnavailable)))
	if _, err := r.Open(location, 3*blockSize, "").ReadAt(t.Context(), make([]byte, 3*blockSize), 0); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
	r.faults.Set(nil)
	r.read(location, data, 0, len(data))
}

// benchmarkReads reads a file in order through a new cache, at 20 ms for each request.
func benchmarkReads(b *testing.B, size, each int) {
	r := newRig(b, Config{})
	location, p := r.put("f", make([]byte, size)), make([]byte, each)
	r.faults.Set(storetest.On(storetest.Open, storetest.Delay(20*time.Millisecond)))
	b.SetBytes(int64(size))
	for b.Loop() {
		b.StopTimer()
		r.restart(Config{Dir: b.TempDir()})
		b.StartTimer()
		for off := 0; off < size; off += each {
			must.Get(r.Open(location, int64(size), "").ReadAt(b.Context(), p, int64(off)))
		}
	}
	b.ReportMetric(float64(r.count.Total()), "requests")
}

func BenchmarkLargeFile(b *testing.B)    { benchmarkReads(b, 512<<20, kernelRead) }
func BenchmarkPackedValues(b *testing.B) { benchmarkReads(b, 2000*(64<<10), 64<<10) }
