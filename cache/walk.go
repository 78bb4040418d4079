package cache

import (
	"cmp"
	"slices"

	"github.com/paimonfs/paimonfs/storage"
)

const (
	// minWalkSteps is how many steps from a file to its neighbour make a walk.
	minWalkSteps = 2
	// maxWalkAhead is the most files that are fetched ahead of a walk.
	maxWalkAhead = 64
)

// walk follows a program through one order of a directory's files.
type walk struct {
	last, steps int
	aheadTo     int // the first position that has not been fetched ahead
}

// step notes a read of the file at a position, and returns the positions to fetch ahead.
func (w *walk) step(position, count int) (from, to int) {
	switch position {
	case w.last:
		return 0, 0
	case w.last + 1:
		w.steps++
	default:
		w.steps, w.aheadTo = 0, 0
	}
	w.last = position
	if w.steps < minWalkSteps {
		return 0, 0
	}
	from = max(w.aheadTo, position+1)
	w.aheadTo = max(from, min(position+1+min(2*w.steps, maxWalkAhead), count))
	return from, w.aheadTo
}

// numericOrder puts "snapshot-9" before "snapshot-10".
func numericOrder(a, b storage.Info) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

// walkAhead notes that the file at location is being read. If that continues a
// walk through its listed directory, by name or by number, it calls fetch for
// the files that come next. An expired listing is good enough to prefetch by.
func (f *Files) walkAhead(location string, fetch func(location string, info storage.Info)) {
	dir, name, ok := splitParent(location)
	if !ok {
		return
	}
	parent := f.last("list", dir)
	if parent == nil || parent.missing != nil {
		return
	}
	l := parent.value.(*listing)
	byName, found := l.find(name)
	if !found {
		return
	}
	numbered := l.derive("\x00numeric", func() any {
		return slices.SortedFunc(slices.Values(l.infos), numericOrder)
	}).([]storage.Info)
	byNumber, _ := slices.BinarySearchFunc(numbered, l.infos[byName], numericOrder)

	l.mu.Lock()
	from, to := l.walks[0].step(byName, len(l.infos))
	next := slices.Clone(l.infos[from:to])
	from, to = l.walks[1].step(byNumber, len(l.infos))
	l.mu.Unlock()
	for _, info := range append(next, numbered[from:to]...) {
		if !info.IsDir && info.Size > 0 {
			fetch(storage.Join(dir, info.Name), info)
		}
	}
}
