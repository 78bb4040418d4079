package cache

import (
	"context"
	"errors"
	"fmt"

	"github.com/paimonfs/paimonfs/internal/base/budget"
	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// boxed tells values of different types apart, nil interfaces included.
type boxed[T any] struct{ value T }

// Load returns the value of key, which must never change, calling load if it is
// not cached. cost is the memory that the value holds, in bytes. The value is
// shared, so nobody may change it.
//
// Concurrent callers share one load. A caller whose ctx ends returns at once,
// and the load is cancelled when the last one has gone. Failures are not cached.
func Load[T any](ctx context.Context, c *Cache, key string, load func(context.Context) (value T, cost int64, err error)) (T, error) {
	found, ok := c.values.get(key)
	if ok {
		c.hits.Add(1)
		return unbox[T](found, nil)
	}
	return unbox[T](c.share(ctx, key, func(ctx context.Context) (any, error) {
		if found, ok := c.values.get(key); ok { // a load ended since the first look
			return found, nil
		}
		c.misses.Add(1)
		value, cost, err := load(ctx)
		if err != nil {
			return nil, err
		}
		c.values.put(key, boxed[T]{value}, cost)
		return boxed[T]{value}, nil
	}))
}

// Peek returns the value that Load has cached under key, if it is still there.
func Peek[T any](c *Cache, key string) (T, bool) {
	found, _ := c.values.get(key)
	box, ok := found.(boxed[T])
	if ok {
		c.hits.Add(1)
	}
	return box.value, ok
}

func unbox[T any](found any, err error) (T, error) {
	box, ok := found.(boxed[T])
	if err == nil && !ok {
		err = fmt.Errorf("one cache key is used for both %T and %T", found, box)
	}
	return box.value, err
}

// sharedLoad is one load, shared by its waiters.
type sharedLoad struct {
	done  chan struct{} // closed once value and err are set
	value any
	err   error

	cancel  context.CancelFunc
	waiters int // guarded by Cache.mu
}

// share runs load, or waits for the run that has the same key.
func (c *Cache) share(ctx context.Context, key string, load func(context.Context) (any, error)) (any, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if c.lifetime.Err() != nil {
		c.mu.Unlock()
		return nil, errClosed
	}
	f := c.loading[key]
	if f == nil {
		// Jobs that hold memory wait for the load, so it must not wait for theirs.
		loadCtx, cancel := context.WithCancel(budget.Without(context.WithoutCancel(ctx)))
		f = &sharedLoad{done: make(chan struct{}), cancel: cancel}
		c.loading[key] = f
		c.work.Go(func() { c.runLoad(loadCtx, key, f, load) })
	}
	f.waiters++
	c.mu.Unlock()

	select {
	case <-f.done:
		return f.value, f.err
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.waiters--; f.waiters == 0 {
		c.endLoad(key, f)
	}
	return nil, ctx.Err()
}

func (c *Cache) runLoad(ctx context.Context, key string, f *sharedLoad, load func(context.Context) (any, error)) {
	defer context.AfterFunc(c.lifetime, f.cancel)()
	defer func() {
		c.mu.Lock()
		c.endLoad(key, f)
		c.mu.Unlock()
		close(f.done)
	}()
	defer safe.Recover(&f.err)
	f.err = errors.New("a load ended its goroutine")
	f.value, f.err = load(ctx)
}

// endLoad cancels a load, so that the next caller starts another. The caller holds c.mu.
func (c *Cache) endLoad(key string, f *sharedLoad) {
	f.cancel()
	if c.loading[key] == f {
		delete(c.loading, key)
	}
}
