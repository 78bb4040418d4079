package cache

// lru orders items by their last use and sums their costs. Its owner locks it.
type lru[V any] struct {
	items          map[string]*lruItem[V]
	newest, oldest *lruItem[V]
	cost           int64
}

type lruItem[V any] struct {
	key          string
	value        V
	cost         int64
	newer, older *lruItem[V]
}

// use returns the item and makes it the newest, or returns nil.
func (l *lru[V]) use(key string) *lruItem[V] {
	item := l.items[key]
	if item != nil && item != l.newest {
		l.unlink(item)
		l.link(item)
	}
	return item
}

// put adds or replaces an item, as the newest.
func (l *lru[V]) put(key string, value V, cost int64) {
	l.remove(key)
	if l.items == nil {
		l.items = map[string]*lruItem[V]{}
	}
	item := &lruItem[V]{key: key, value: value, cost: cost}
	l.items[key] = item
	l.cost += cost
	l.link(item)
}

// remove returns the item that it took out, or nil.
func (l *lru[V]) remove(key string) *lruItem[V] {
	item := l.items[key]
	if item != nil {
		l.unlink(item)
		delete(l.items, key)
		l.cost -= item.cost
	}
	return item
}

// trim takes out and returns the oldest items while the cost is over limit and
// more than keep are left.
func (l *lru[V]) trim(limit int64, keep int) (removed []*lruItem[V]) {
	for l.cost > limit && len(l.items) > keep {
		removed = append(removed, l.remove(l.oldest.key))
	}
	return removed
}

func (l *lru[V]) link(item *lruItem[V]) {
	item.newer, item.older = nil, l.newest
	if l.newest != nil {
		l.newest.newer = item
	} else {
		l.oldest = item
	}
	l.newest = item
}

func (l *lru[V]) unlink(item *lruItem[V]) {
	if item.newer != nil {
		item.newer.older = item.older
	} else {
		l.newest = item.older
	}
	if item.older != nil {
		item.older.newer = item.newer
	} else {
		l.oldest = item.newer
	}
	item.newer, item.older = nil, nil
}
