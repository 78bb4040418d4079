package app

import "testing"

func TestOnlyALargeHeapWithFewPointersIsCollectedSooner(t *testing.T) {
	for _, c := range []struct {
		live, withPointers uint64 // in MiB
		want               int
	}{{0, 0, 100}, {40, 1, 100}, {70, 1, 70}, {400, 4, 50}, {400, 70, 70}, {400, 100, 100}, {400, 400, 100}} {
		if got := gcPercent(c.live<<20, c.withPointers<<20); got != c.want {
			t.Errorf("%+v gives %d", c, got)
		}
	}
}
