package cache

import (
	"fmt"
	"slices"
)

const (
	// recentValues is how many readers that go from one value to the next are told apart.
	recentValues = 32
	// valueGap is the most bytes between two values that are neighbours.
	valueGap = 64
)

// valueEnd is where in a file a value that was opened lately ends.
type valueEnd struct {
	key string
	end int64
}

// Value returns the file to read one of the values that are packed in f from, and the value's
// offset in it. among is the size in bytes of all the values that the reader may be choosing from.
//
// If the cache can hold those, it is f, whose blocks will serve the value's neighbours too. If it
// cannot, a block would be gone before then, so a value that is read out of order is fetched and kept alone.
func (f *File) Value(off, length, among int64) (_ *File, at int64) {
	b := f.files.cache.blocks
	if f.local || f.version != "" || among <= b.capacity() || off < 0 || length <= 0 || length > f.size-off {
		return f, off
	}
	alone := &File{files: f.files, location: f.location, base: f.base + off, size: length, key: fmt.Sprint(f.key, "\x00", off, "+", length)}
	alone.started.Store(true)

	b.mu.Lock()
	defer b.mu.Unlock()
	follows := slices.ContainsFunc(b.valueEnds[:], func(last valueEnd) bool {
		return off >= last.end && off-last.end <= valueGap && last.key == f.key
	})
	b.valueEnds[b.values%recentValues] = valueEnd{f.key, off + length}
	b.values++
	inBlocks := b.find(blockKey(f, off/blockSize)) != nil && b.find(blockKey(f, (off+length-1)/blockSize)) != nil
	if inBlocks || follows && b.find(blockKey(alone, 0)) == nil {
		return f, off
	}
	return alone, 0
}

// capacity returns how many bytes of blocks can be kept.
func (b *blocks) capacity() int64 {
	inMemory := b.seen.windowBudget + b.seen.mainBudget
	if b.toDisk == nil {
		return inMemory
	}
	return max(inMemory, b.cache.disk.limit)
}
