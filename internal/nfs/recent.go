package nfs

import (
	"container/list"
	"sync"
	"time"
)

// recent is a map that drops its least recently used values once their weights
// pass a limit, though never the newest, and in sweep those that have been idle too long.
type recent[K comparable, V any] struct {
	limit int
	life  time.Duration

	mu     sync.Mutex
	items  map[K]*list.Element
	order  list.List // of *item[K, V], the latest used first
	weight int
}

type item[K comparable, V any] struct {
	key    K
	value  V
	weight int
	used   time.Time
}

func newRecent[K comparable, V any](limit int, life time.Duration) *recent[K, V] {
	return &recent[K, V]{limit: limit, life: life, items: map[K]*list.Element{}}
}

func (r *recent[K, V]) get(key K) (value V, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	element, found := r.items[key]
	if !found {
		return value, false
	}
	r.order.MoveToFront(element)
	it := element.Value.(*item[K, V])
	it.used = time.Now()
	return it.value, true
}

func (r *recent[K, V]) put(key K, value V, weight int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old, found := r.items[key]; found {
		r.remove(old)
	}
	r.items[key] = r.order.PushFront(&item[K, V]{key, value, weight, time.Now()})
	for r.weight += weight; r.weight > r.limit && r.order.Len() > 1; {
		r.remove(r.order.Back())
	}
}

func (r *recent[K, V]) sweep() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.order.Len() > 0 && time.Since(r.order.Back().Value.(*item[K, V]).used) > r.life {
		r.remove(r.order.Back())
	}
}

// remove requires r.mu.
func (r *recent[K, V]) remove(element *list.Element) {
	it := r.order.Remove(element).(*item[K, V])
	delete(r.items, it.key)
	r.weight -= it.weight
}
