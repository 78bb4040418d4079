package nfs

import (
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/lru"
)

// recent is a map that drops its least recently used values once their weights
// pass a limit, though never the newest, and in sweep those that have been idle too long.
type recent[K comparable, V any] struct {
	limit int
	life  time.Duration

	mu    sync.Mutex
	items lru.Map[K, timed[V]]
}

type timed[V any] struct {
	value V
	used  time.Time
}

func newRecent[K comparable, V any](limit int, life time.Duration) *recent[K, V] {
	return &recent[K, V]{limit: limit, life: life}
}

func (r *recent[K, V]) get(key K) (value V, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	item := r.items.Use(key)
	if item == nil {
		return value, false
	}
	item.Value.used = time.Now()
	return item.Value.value, true
}

func (r *recent[K, V]) put(key K, value V, weight int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.items.Put(key, timed[V]{value, time.Now()}, int64(weight))
	r.items.Trim(int64(r.limit), 1)
}

func (r *recent[K, V]) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for item := r.items.Oldest(); item != nil && time.Since(item.Value.used) > r.life; item = r.items.Oldest() {
		r.items.Remove(item.Key)
	}
}
