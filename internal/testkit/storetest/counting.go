// Package storetest holds the suite that every store passes, wrappers that
// count calls and inject faults, and in-process S3 and WebHDFS servers.
package storetest

import (
	"context"
	"slices"
	"sync"

	"github.com/paimonfs/paimonfs/storage"
)

// CountingStore records the requests made of a store. Read, Write and Commit
// belong to the Open or Create before them, and are not requests.
type CountingStore struct {
	storage.Store
	mu    sync.Mutex
	calls []Call
}

// Counting wraps a store.
func Counting(store storage.Store) *CountingStore {
	faulty := Faulty(store)
	c := &CountingStore{Store: faulty}
	faulty.Set(func(_ context.Context, call Call, do func() error) error {
		if call.Op != Read && call.Op != Write && call.Op != Commit {
			c.mu.Lock()
			c.calls = append(c.calls, call)
			c.mu.Unlock()
		}
		return do()
	})
	return c
}

// Calls returns the requests since the last Reset, in order.
func (c *CountingStore) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// Count returns the number of requests of one kind since the last Reset.
func (c *CountingStore) Count(op Op) int {
	return len(slices.DeleteFunc(c.Calls(), func(call Call) bool { return call.Op != op }))
}

// Total returns the number of requests since the last Reset.
func (c *CountingStore) Total() int { return len(c.Calls()) }

// Reset forgets the requests so far.
func (c *CountingStore) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = nil
}

// CheckPublish lets storage.CheckPublish reach the wrapped store.
func (c *CountingStore) CheckPublish(ctx context.Context, dir string) error {
	return storage.CheckPublish(ctx, c.Store, dir)
}
