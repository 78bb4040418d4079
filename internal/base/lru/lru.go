// Package lru has a map that knows the order in which its items were last used, and the sum of their costs.
package lru

import (
	"iter"
	"maps"
)

// Map drops nothing by itself. Its owner locks it. The zero Map is empty.
type Map[K comparable, V any] struct {
	items          map[K]*Item[K, V]
	newest, oldest *Item[K, V]
	cost           int64
}

// Item is an entry of a Map. Only its Value may be changed.
type Item[K comparable, V any] struct {
	Key   K
	Value V
	Cost  int64

	newer, older *Item[K, V]
}

// Len returns the number of items.
func (m *Map[K, V]) Len() int { return len(m.items) }

// Cost returns that of all items.
func (m *Map[K, V]) Cost() int64 { return m.cost }

// Oldest returns the item that was used longest ago, or nil.
func (m *Map[K, V]) Oldest() *Item[K, V] { return m.oldest }

// All gives the items in no order. They may be removed meanwhile.
func (m *Map[K, V]) All() iter.Seq[*Item[K, V]] { return maps.Values(m.items) }

// Peek returns an item, or nil.
func (m *Map[K, V]) Peek(key K) *Item[K, V] { return m.items[key] }

// Use is Peek, and makes the item the newest.
func (m *Map[K, V]) Use(key K) *Item[K, V] {
	item := m.items[key]
	if item != nil && item != m.newest {
		m.unlink(item)
		m.link(item)
	}
	return item
}

// Get is Use for the value alone.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	if item := m.Use(key); item != nil {
		return item.Value, true
	}
	return value, false
}

// Put adds or replaces an item, as the newest.
func (m *Map[K, V]) Put(key K, value V, cost int64) *Item[K, V] {
	m.Remove(key)
	if m.items == nil {
		m.items = map[K]*Item[K, V]{}
	}
	item := &Item[K, V]{Key: key, Value: value, Cost: cost}
	m.items[key] = item
	m.cost += cost
	m.link(item)
	return item
}

// Remove returns the item that it took out, or nil.
func (m *Map[K, V]) Remove(key K) *Item[K, V] {
	item := m.items[key]
	if item != nil {
		m.unlink(item)
		delete(m.items, key)
		m.cost -= item.Cost
	}
	return item
}

// Trim takes out and returns the oldest items while the cost is over limit and more than keep are left.
func (m *Map[K, V]) Trim(limit int64, keep int) (removed []*Item[K, V]) {
	for m.cost > limit && len(m.items) > keep {
		removed = append(removed, m.Remove(m.oldest.Key))
	}
	return removed
}

func (m *Map[K, V]) link(item *Item[K, V]) {
	item.newer, item.older = nil, m.newest
	if m.newest != nil {
		m.newest.newer = item
	} else {
		m.oldest = item
	}
	m.newest = item
}

func (m *Map[K, V]) unlink(item *Item[K, V]) {
	if item.newer != nil {
		item.newer.older = item.older
	} else {
		m.newest = item.older
	}
	if item.older != nil {
		item.older.newer = item.newer
	} else {
		m.oldest = item.newer
	}
	item.newer, item.older = nil, nil
}
