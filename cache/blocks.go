package cache

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/paimonfs/paimonfs/internal/base/lru"
	"github.com/paimonfs/paimonfs/internal/base/readhint"
)

const (
	// blockSize is the unit of caching, and the least that a random read fetches.
	blockSize = 256 << 10
	// maxRequestBlocks bounds one request. Longer ranges go in parallel.
	maxRequestBlocks = 16
	// smallFile is the size up to which reading the start fetches all, in bytes.
	smallFile = 4 * blockSize
)

// blocks caches remote files in pieces. A block is in turn in transit, unread
// and read. Each stage has its own share of the memory, so that neither
// read-ahead nor a fast reader can push out what another reader is about to need.
type blocks struct {
	cache *Cache
	seen  *memory // blocks that have been read

	transitBudget, unreadBudget int64
	requestBlocks               int64
	transit                     *semaphore.Weighted // bytes being fetched
	toDisk                      chan diskBlock      // nil without a disk cache
	downloadRate                downloadRate

	mu               sync.Mutex // guards the rest; taken before seen's locks
	pending          map[string]*block
	unread           lru.Map[string, []byte]
	speculativeBytes int64 // the part of transit that no reader asked for
	streams          streams
	valueEnds        [recentValues]valueEnd // a ring
	values           uint64                 // how many it has been given
	scattered        lru.Map[string, int64] // how many small reads of each packed file have gone to the store

	inTransit                        atomic.Int64
	hits, misses, fetched, readAhead atomic.Int64
}

// block is a block as a reader gets it: present, or in transit.
type block struct {
	key    string
	unread bool
	fetch  *fetch        // nil if it was present
	done   chan struct{} // closed once data or err is set
	data   []byte
	err    error
}

type diskBlock struct {
	key  string
	data []byte
}

func newBlocks(c *Cache, budget int64) (*blocks, error) {
	seen, err := newMemory(budget*3/8, blockSize/4)
	if err != nil {
		return nil, err
	}
	b := &blocks{cache: c, seen: seen, transitBudget: budget / 4, unreadBudget: budget / 4, pending: map[string]*block{}}
	b.requestBlocks = min(max(b.transitBudget/4/blockSize, 1), maxRequestBlocks)
	b.transit = semaphore.NewWeighted(b.transitBudget)
	if c.config.Dir != "" {
		b.toDisk = make(chan diskBlock, budget/8/blockSize)
		c.spawn(b.writeBehind)
	}
	return b, nil
}

func blockKey(f *File, index int64) string { return f.key + "\x00" + strconv.FormatInt(index, 10) }

// blocksTo returns how many blocks hold the bytes before offset end.
func blocksTo(end int64) int64 { return (end-1)/blockSize + 1 }

// read fills p, which lies within the file.
func (b *blocks) read(ctx context.Context, f *File, p []byte, off int64) error {
	for len(p) > 0 {
		n := min(int64(len(p)), b.transitBudget/2)
		if err := b.readPart(ctx, f, p[:n], off); err != nil {
			return err
		}
		p, off = p[n:], off+n
	}
	return nil
}

func (b *blocks) readPart(ctx context.Context, f *File, p []byte, off int64) error {
	first, end := off/blockSize, off+int64(len(p))
	needed := blocksTo(end)
	last := needed
	if off == 0 && f.size <= smallFile {
		last = blocksTo(f.size)
	}
	if f.packed.Load() && b.toDisk != nil && needed == first+1 && len(p) <= smallRead {
		var done bool
		if last, done = b.readScattered(f, p, off, last); done {
			return nil
		}
	}
	b.mu.Lock()
	wanted, _ := b.request(f, first, last, false)
	wanted = wanted[:needed-first]
	for _, blk := range wanted {
		if blk.fetch != nil {
			blk.fetch.waiters++
		}
	}
	if readhint.MayReadAhead(ctx) {
		b.readAheadOf(f, off, end)
	}
	b.mu.Unlock()
	defer b.leave(ctx, wanted)

	skip := off % blockSize
	for _, blk := range wanted {
		if blk.fetch == nil {
			b.hits.Add(1)
		} else {
			b.misses.Add(1)
			select {
			case <-blk.done:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if blk.err != nil {
			return blk.err
		}
		p, skip = p[copy(p, blk.data[skip:]):], 0
		if blk.unread {
			b.seen.put(blk.key, blk.data, int64(len(blk.data)))
			b.mu.Lock()
			b.unread.Remove(blk.key) // only now, so that it can always be found
			b.mu.Unlock()
		}
	}
	return nil
}

// leave ends a reader's wait. If the reader gave up, so do the fetches that nobody else waits for.
func (b *blocks) leave(ctx context.Context, wanted []*block) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, blk := range wanted {
		if blk.fetch == nil {
			continue
		}
		if blk.fetch.waiters--; blk.fetch.waiters == 0 && ctx.Err() != nil {
			b.abandon(blk.fetch)
		}
	}
}

// find returns a block that is in memory or in transit, or nil. The caller holds b.mu.
func (b *blocks) find(key string) *block {
	if blk := b.pending[key]; blk != nil {
		return blk
	}
	if item := b.unread.Use(key); item != nil {
		return &block{key: key, data: item.Value, unread: true}
	}
	if data, ok := b.seen.get(key); ok {
		return &block{key: key, data: data.([]byte)}
	}
	return nil
}

// request returns blocks from to to, and starts to fetch those that are missing.
// A speculative request stops at the first block with no room; reached is its index.
// The caller holds b.mu.
func (b *blocks) request(f *File, from, to int64, speculative bool) (found []*block, reached int64) {
	found = make([]*block, to-from)
	for i := range found {
		found[i] = b.find(blockKey(f, from+int64(i)))
	}
	for start := from; start < to; {
		end := start
		for end < to && end-start < b.requestBlocks && found[end-from] == nil {
			end++
		}
		if end == start {
			start++
			continue
		}
		started := b.start(f, start, end, speculative)
		if started == nil {
			return nil, start
		}
		copy(found[start-from:], started)
		start = end
	}
	return found, to
}

func (b *blocks) prefetch(f *File, off, end int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.request(f, off/blockSize, blocksTo(off+min(end-off, b.unreadBudget/2)), true)
}

// writeBehind moves fetched blocks to the disk, away from the readers' path.
func (b *blocks) writeBehind() {
	for {
		select {
		case blk := <-b.toDisk:
			b.cache.disk.writeBlock(blk.key, blk.data)
		case <-b.cache.lifetime.Done():
			for range len(b.toDisk) {
				blk := <-b.toDisk
				b.cache.disk.writeBlock(blk.key, blk.data)
			}
			return
		}
	}
}

func (b *blocks) used() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.inTransit.Load() + b.unread.Cost() + b.seen.used() + int64(len(b.toDisk))*blockSize
}

func (b *blocks) empty() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.seen.empty()
	b.unread, b.streams, b.scattered = lru.Map[string, []byte]{}, streams{}, lru.Map[string, int64]{}
}

func (b *blocks) close() {
	b.seen.close()
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread, b.streams, b.scattered = lru.Map[string, []byte]{}, streams{}, lru.Map[string, int64]{}
}
