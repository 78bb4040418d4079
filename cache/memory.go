package cache

import (
	"sync"
	"time"

	"github.com/dgraph-io/ristretto/v2"

	"github.com/paimonfs/paimonfs/internal/base/lru"
)

const (
	// itemOverhead is about what the bookkeeping of one item takes, in bytes.
	itemOverhead = 160
	// typicalValue sizes ristretto's frequency counters.
	typicalValue = 4 << 10
	// largeKept is how many large values stay even if they do not fit. Their
	// users need them whole, and would otherwise build them again for each call.
	largeKept = 4
	// largeIdle is how long such a value stays after its last use, at the least.
	largeIdle = 30 * time.Second
)

// memory holds values within a budget of bytes.
//
// Ristretto admits by frequency, so it may refuse a new value, and all but
// always refuses a large one. New values therefore start in a window that keeps
// whatever is recent, and are offered to ristretto as they leave it. Large
// values are kept apart, in room that is taken from ristretto.
type memory struct {
	windowBudget, mainBudget int64

	mu     sync.Mutex // guards window and large
	window lru.Map[string, any]
	large  lru.Map[string, *largeValue]

	mainMu sync.RWMutex // ristretto must not be used during or after its Close
	main   *ristretto.Cache[string, any]
}

type largeValue struct {
	value any
	used  bool // since the last dropIdle
}

func newMemory(budget, typicalCost int64) (*memory, error) {
	m := &memory{windowBudget: budget / 4, mainBudget: budget - budget/4}
	var err error
	m.main, err = ristretto.NewCache(&ristretto.Config[string, any]{
		NumCounters:        min(max(10*m.mainBudget/typicalCost, 1<<10), 1<<24),
		MaxCost:            m.mainBudget,
		BufferItems:        64,
		IgnoreInternalCost: true,
	})
	return m, err
}

func (m *memory) get(key string) (any, bool) {
	m.mu.Lock()
	if item := m.window.Use(key); item != nil {
		m.mu.Unlock()
		return item.Value, true
	}
	if item := m.large.Use(key); item != nil {
		item.Value.used = true
		m.mu.Unlock()
		return item.Value.value, true
	}
	m.mu.Unlock()
	m.mainMu.RLock()
	defer m.mainMu.RUnlock()
	return m.main.Get(key) // a nil ristretto is an empty one
}

func (m *memory) put(key string, value any, cost int64) {
	cost = max(cost, 0) + int64(len(key)) + itemOverhead
	m.mainMu.RLock()
	defer m.mainMu.RUnlock()
	if m.main == nil {
		return
	}
	m.mu.Lock()
	m.window.Remove(key)
	resized := m.large.Remove(key) != nil
	if cost > max(m.windowBudget/4, 2*blockSize) {
		m.large.Put(key, &largeValue{value, true}, cost)
		m.large.Trim(m.largeBudget(), largeKept)
		resized = true
	} else {
		m.window.Put(key, value, cost)
	}
	if resized {
		m.resizeMain()
	}
	leaving := m.window.Trim(m.windowBudget, 1)
	m.mu.Unlock()

	for _, item := range leaving {
		m.main.Set(item.Key, item.Value, item.Cost)
	}
	if resized {
		// Ristretto evicts only to admit something.
		m.main.Del("")
		m.main.Set("", nil, 1)
	}
	if resized || len(leaving) > 0 {
		m.main.Wait() // what sits in its queue is neither found nor counted
	}
}

func (m *memory) largeBudget() int64 { return m.mainBudget - m.mainBudget/4 }

// resizeMain needs both locks.
func (m *memory) resizeMain() {
	m.main.UpdateMaxCost(m.mainBudget - min(m.large.Cost(), m.largeBudget()))
}

// dropIdle drops the large values that exceed the budget and have not been used
// since its last call.
func (m *memory) dropIdle() {
	m.mainMu.RLock()
	defer m.mainMu.RUnlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.large.Cost() > m.largeBudget() && !m.large.Oldest().Value.used {
		m.large.Remove(m.large.Oldest().Key)
	}
	for item := range m.large.All() {
		item.Value.used = false
	}
	m.resizeMain()
}

func (m *memory) used() int64 {
	m.mainMu.RLock()
	defer m.mainMu.RUnlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.window.Cost() + m.large.Cost() + m.main.MaxCost() - m.main.RemainingCost()
}

func (m *memory) empty() {
	m.mainMu.Lock()
	defer m.mainMu.Unlock()
	m.main.Clear()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window, m.large = lru.Map[string, any]{}, lru.Map[string, *largeValue]{}
	m.resizeMain()
}

func (m *memory) close() {
	m.mainMu.Lock()
	defer m.mainMu.Unlock()
	m.main.Close()
	m.main = nil
	m.mu.Lock()
	defer m.mu.Unlock()
	m.window, m.large = lru.Map[string, any]{}, lru.Map[string, *largeValue]{}
}
