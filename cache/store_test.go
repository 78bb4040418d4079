package cache

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/paimonfs/paimonfs/internal/testkit/must"
	"github.com/paimonfs/paimonfs/internal/testkit/storetest"
	"github.com/paimonfs/paimonfs/storage"
	"github.com/paimonfs/paimonfs/storage/local"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const remote = "far://host"

// farStore serves a local directory under the location remote, so that the cache does not bypass it.
type farStore struct {
	storage.Store
	dir         string
	unversioned bool // its streams do not tell their version
}

func (s *farStore) path(location string) string { return s.dir + strings.TrimPrefix(location, remote) }

func (s *farStore) List(ctx context.Context, dir string) ([]storage.Info, error) {
	return s.Store.List(ctx, s.path(dir))
}

func (s *farStore) Stat(ctx context.Context, location string) (storage.Info, error) {
	return s.Store.Stat(ctx, s.path(location))
}

func (s *farStore) Open(ctx context.Context, location string, off, length int64) (io.ReadCloser, error) {
	stream, err := s.Store.Open(ctx, s.path(location), off, length)
	if err == nil && s.unversioned {
		stream = struct{ io.ReadCloser }{stream}
	}
	return stream, err
}

// rig is a cache with a stopped clock, over a store that counts and can fail.
type rig struct {
	testing.TB
	*Files
	far     *farStore
	faults  *storetest.FaultyStore
	count   *storetest.CountingStore
	seconds atomic.Int64
}

func newRig(t testing.TB, config Config) *rig {
	r := &rig{TB: t, far: &farStore{Store: local.New(), dir: t.TempDir()}}
	r.faults = storetest.Faulty(r.far)
	r.count = storetest.Counting(r.faults)
	r.restart(config)
	return r
}

func (r *rig) restart(config Config) {
	if r.Files != nil {
		r.cache.Close()
	}
	config.Now = func() time.Time { return time.Unix(1e9+r.seconds.Load(), 0) }
	r.Files = newCache(r, config).Files(r.count)
	r.count.Reset()
}

func newCache(t testing.TB, config Config) *Cache {
	c := must.Get(New(config))
	t.Cleanup(func() { c.Close() })
	return c
}

func randomBytes(size int) []byte {
	data := make([]byte, size)
	must.Get(rand.NewChaCha8([32]byte{byte(size), byte(size >> 8)}).Read(data))
	return data
}

// put replaces a file and returns its location.
func (r *rig) put(name string, data []byte) string {
	path := filepath.Join(r.far.dir, name)
	must.OK(os.MkdirAll(filepath.Dir(path), 0o755))
	must.OK(os.WriteFile(path+".new", data, 0o644))
	must.OK(os.Rename(path+".new", path))
	return remote + "/" + name
}

// read opens a file anew and checks one range of it.
func (r *rig) read(location string, data []byte, off, length int) {
	r.Helper()
	got := make([]byte, length)
	if _, err := r.Open(location, int64(len(data)), "").ReadAt(r.Context(), got, int64(off)); err != nil || !bytes.Equal(got, data[off:off+length]) {
		r.Errorf("%d bytes at %d are wrong: %v", length, off, err)
	}
}

// requests checks the number of requests since the last check.
func (r *rig) requests(want int) {
	r.Helper()
	if calls := r.count.Calls(); len(calls) != want {
		r.Errorf("got %d requests, want %d: %v", len(calls), want, calls[:min(len(calls), 20)])
	}
	r.count.Reset()
}

func (r *rig) requestedBytes() (total int) {
	for _, call := range r.count.Calls() {
		total += int(call.Length)
	}
	return total
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// async returns a channel that gets the result of do.
func async(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}
