package render

import "container/list"

// recent is a map that forgets what was used longest ago. It is not safe for concurrent use.
type recent[V any] struct {
	limit, used int64
	byKey       map[string]*list.Element
	order       list.List // of recentItem, the latest used first
}

type recentItem[V any] struct {
	key   string
	value V
	cost  int64
}

func newRecent[V any](limit int64) *recent[V] {
	return &recent[V]{limit: limit, byKey: map[string]*list.Element{}}
}

func (r *recent[V]) get(key string) (value V, found bool) {
	e := r.byKey[key]
	if e == nil {
		return value, false
	}
	r.order.MoveToFront(e)
	return e.Value.(recentItem[V]).value, true
}

func (r *recent[V]) put(key string, value V, cost int64) {
	if e := r.byKey[key]; e != nil {
		r.remove(e)
	}
	r.byKey[key], r.used = r.order.PushFront(recentItem[V]{key, value, cost}), r.used+cost
	for r.used > r.limit {
		r.remove(r.order.Back())
	}
}

func (r *recent[V]) remove(e *list.Element) {
	item := r.order.Remove(e).(recentItem[V])
	delete(r.byKey, item.key)
	r.used -= item.cost
}
