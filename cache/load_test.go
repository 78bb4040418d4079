package cache

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/idle"
	"github.com/paimonfs/paimonfs/internal/testkit/must"
)

func (c *Cache) waiters() (n int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.loading {
		n += f.waiters
	}
	return n
}

// loaded reports whether key had to be loaded.
func loaded(t *testing.T, c *Cache, key string, cost int64) (ran bool) {
	t.Helper()
	got, err := Load(t.Context(), c, key, func(context.Context) (string, int64, error) {
		ran = true
		return key, cost, nil
	})
	if err != nil || got != key {
		t.Fatalf("%s: got %q, %v", key, got, err)
	}
	return ran
}

func TestCancelFreesOnlyItsCaller(t *testing.T) {
	c, release, loads := newCache(t, Config{}), make(chan struct{}), 0
	ask := func(ctx context.Context) <-chan error {
		return async(func() error {
			_, err := Load(ctx, c, "k", func(ctx context.Context) (int, int64, error) {
				loads++
				<-release
				return 1, 1, ctx.Err()
			})
			return err
		})
	}
	ctx, cancel := context.WithCancel(t.Context())
	first := ask(ctx)
	eventually(t, "one waits", func() bool { return c.waiters() == 1 })
	second := ask(t.Context())
	eventually(t, "two wait", func() bool { return c.waiters() == 2 })
	cancel()
	if err := <-first; !errors.Is(err, context.Canceled) {
		t.Errorf("the caller that gave up got %v", err)
	}
	close(release)
	if err := <-second; err != nil || loads != 1 {
		t.Errorf("the other got %v after %d loads", err, loads)
	}
}

func TestLastCancelEndsTheLoad(t *testing.T) {
	c, ended := newCache(t, Config{}), make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	_, err := Load(ctx, c, "k", func(ctx context.Context) (string, int64, error) {
		defer close(ended)
		cancel()
		<-ctx.Done()
		return "", 0, ctx.Err()
	})
	if !errors.Is(err, context.Canceled) || !loaded(t, c, "k", 1) {
		t.Errorf("got %v, or the next caller joined the cancelled load", err)
	}
	<-ended
}

func TestFailuresAreNotCached(t *testing.T) {
	c := newCache(t, Config{})
	for want, load := range map[string]func(context.Context) (string, int64, error){
		"refused": func(context.Context) (string, int64, error) { return "", 0, errors.New("refused") },
		"burst":   func(context.Context) (string, int64, error) { panic("burst") },
	} {
		if _, err := Load(t.Context(), c, want, load); err == nil || !strings.Contains(err.Error(), want) || !loaded(t, c, want, 1) {
			t.Errorf("%s: got %v, or it was cached", want, err)
		}
	}
	if _, err := Load(t.Context(), c, "burst", func(context.Context) (int, int64, error) { return 0, 0, nil }); err == nil {
		t.Error("a string was returned as an int")
	}
}

func TestMemoryIsBoundedAndKeepsWhatIsNew(t *testing.T) {
	c := newCache(t, Config{Memory: minMemory})
	for i := range 2000 {
		if key := strconv.Itoa(i); !loaded(t, c, key, 20<<10) || loaded(t, c, key, 20<<10) {
			t.Fatalf("value %d was not kept for the next call", i)
		}
	}
	if used := c.Stats().MemoryUsed; used > minMemory/2 || used < minMemory/4 {
		t.Errorf("values take %d bytes of their %d", used, minMemory/2)
	}
}

func TestLargeValuesStayWhileInUse(t *testing.T) {
	c := newCache(t, Config{Memory: minMemory})
	loaded(t, c, "index", 200<<20)
	for i := range 500 {
		loaded(t, c, strconv.Itoa(i), 20<<10)
	}
	for range 3 {
		if c.values.dropIdle(); loaded(t, c, "index", 200<<20) {
			t.Fatal("the value went while it was in use")
		}
	}
	c.values.dropIdle()
	c.values.dropIdle()
	if used := c.Stats().MemoryUsed; used > minMemory {
		t.Errorf("%d bytes are held after the value's last use", used)
	}
}

func TestAnIdleCacheGivesItsMemoryBack(t *testing.T) {
	start := time.Now()
	var elapsed atomic.Int64
	c := newCache(t, Config{Memory: minMemory, Now: func() time.Time { return start.Add(time.Duration(elapsed.Load())) }})
	var watch idle.Watch
	aMinutePasses := func() {
		c.emptyIfIdle(&watch)
		elapsed.Add(int64(time.Minute))
	}
	loaded(t, c, "small", 1<<10)
	aMinutePasses()
	aMinutePasses()
	if loaded(t, c, "small", 1<<10) {
		t.Error("a cache that held little was emptied")
	}
	for i := range 200 {
		loaded(t, c, strconv.Itoa(i), 20<<10)
	}
	loaded(t, c, "large", 1<<20)
	for range 3 {
		if aMinutePasses(); loaded(t, c, "large", 1<<20) {
			t.Fatal("the cache was emptied while it was in use")
		}
	}
	aMinutePasses()
	aMinutePasses()
	if used := c.Stats().MemoryUsed; used != 0 || !loaded(t, c, "large", 1<<20) || loaded(t, c, "large", 1<<20) {
		t.Errorf("%d bytes are held, or the cache does not fill again", used)
	}
}

func TestCloseEndsLoads(t *testing.T) {
	c := newCache(t, Config{})
	load := func() error {
		_, err := Load(t.Context(), c, "k", func(ctx context.Context) (int, int64, error) {
			<-ctx.Done()
			return 0, 0, ctx.Err()
		})
		return err
	}
	waiting := async(load)
	eventually(t, "the load has begun", func() bool { return c.waiters() == 1 })
	must.Succeed(t, c.Close())
	if before, after := <-waiting, load(); before == nil || !errors.Is(after, errClosed) {
		t.Errorf("got %v and %v", before, after)
	}
}
