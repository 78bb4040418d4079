package cache

import (
	"fmt"
	"slices"
)

const (
	// smallRead is the most bytes that are taken from a block on disk without the rest of it.
	smallRead = blockSize / 4
	// Once small reads have fetched leastScattered blocks of a packed file, and one in denseShare of
	// them all, the reader is likely to want the rest. Each request then has up to denseBlocks.
	leastScattered, denseShare, denseBlocks = 8, 16, 8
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
	if f.local || f.version != "" || off < 0 || length <= 0 || length > f.size-off {
		return f, off
	}
	if among <= b.capacity() {
		f.packed.Store(true)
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

// readScattered serves a small read of a packed file from the disk, if that is where its block is.
// Otherwise it returns the block before which the request should end, which is at least last.
func (b *blocks) readScattered(f *File, p []byte, off, last int64) (_ int64, done bool) {
	index := off / blockSize
	key := blockKey(f, index)
	b.mu.Lock()
	inMemory := b.find(key) != nil
	b.mu.Unlock()
	if inMemory {
		return last, false
	}
	if data := b.cache.disk.readBlock(key, f.blockLength(index), off%blockSize, int64(len(p))); data != nil {
		copy(p, data)
		return last, true
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	before, _ := b.scattered.Get(f.key)
	b.scattered.Put(f.key, before+1, 1)
	b.scattered.Trim(maxStreamFiles, 1)
	total := blocksTo(f.size)
	for before >= max(leastScattered, total/denseShare) && last < min(index+min(denseBlocks, b.requestBlocks), total) {
		if next := blockKey(f, last); b.find(next) != nil || b.cache.disk.hasBlock(next) {
			break
		}
		last++
	}
	return last, false
}

// capacity returns how many bytes of blocks can be kept.
func (b *blocks) capacity() int64 {
	inMemory := b.seen.windowBudget + b.seen.mainBudget
	if b.toDisk == nil {
		return inMemory
	}
	return max(inMemory, b.cache.disk.limit)
}
