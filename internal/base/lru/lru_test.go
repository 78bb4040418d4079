package lru

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The model is the keys from the oldest on. A key is also its item's value and cost.
func TestAMapAgreesWithASlice(t *testing.T) {
	var m Map[int64, int64]
	var model []int64
	random := rand.New(rand.NewPCG(1, 2))
	sum := func() (cost int64) {
		for _, key := range model {
			cost += key
		}
		return cost
	}
	for step := range 5000 {
		key := random.Int64N(12)
		others := slices.DeleteFunc(slices.Clone(model), func(k int64) bool { return k == key })
		had := len(others) < len(model)
		switch random.IntN(6) {
		case 0:
			if value, found := m.Get(key); found != had || found && value != key {
				t.Fatalf("step %d: %d gives %d, %v", step, key, value, found)
			} else if found {
				model = append(others, key)
			}
		case 1:
			m.Peek(key)
		case 2:
			m.Remove(key)
			model = others
		case 3:
			m.Trim(3*key, 2)
			for sum() > 3*key && len(model) > 2 {
				model = model[1:]
			}
		default:
			m.Put(key, key, key)
			model = append(others, key)
		}
		var order []int64
		for item := m.Oldest(); item != nil; item = item.newer {
			order = append(order, item.Key)
		}
		if !slices.Equal(order, model) || m.Cost() != sum() || m.Len() != len(model) {
			t.Fatalf("step %d: the map has %v at a cost of %d, want %v", step, order, m.Cost(), model)
		}
	}
}
