// Package cache saves requests to storage, within one budget of memory and disk.
//
// It keeps three sorts of thing. Values that never change under their key stay
// until memory is needed (Load). Listings and other answers about the present
// stay for the TTL (Files). Blocks of remote files and finished renders also go
// to disk, where they outlive the process (File, Entry).
package cache

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/paimonfs/paimonfs/internal/base/idle"
)

// The values that a zero Config stands for.
const (
	DefaultMemory   = 512 << 20
	DefaultTTL      = 5 * time.Second
	DefaultDiskSize = 10 << 30
)

// minMemory leaves room for a few blocks in each share of the memory.
const minMemory = 8 << 20

// closeWait bounds how long Close waits for loads that ignore their context.
const closeWait = 5 * time.Second

var errClosed = errors.New("the cache is closed")

// Config sizes a Cache. Zero values get defaults.
type Config struct {
	// Memory bounds, in bytes, all that is held in memory, read-ahead included.
	// Only up to four values that are too large for it stay beyond it, while they
	// are in use. Less than 8 MiB counts as 8 MiB. A cache that is not used for a
	// minute is cut to an eighth of it.
	Memory int64
	// TTL is how long an answer about the present is reused. Negative means never.
	TTL time.Duration
	// Dir holds the disk cache, and may be shared by processes. If it is empty,
	// blocks stay in memory and entries go to a directory that Close removes.
	Dir string
	// DiskSize bounds, in bytes, what is kept on disk.
	DiskSize int64
	// Now replaces the clock.
	Now func() time.Time
}

// Cache is one budget of memory and disk. It is safe for concurrent use.
type Cache struct {
	config Config
	values *memory
	blocks *blocks
	disk   *disk

	prefetches *semaphore.Weighted // whole files that are being fetched ahead

	lifetime context.Context // ends at Close
	stop     context.CancelFunc

	mu      sync.Mutex // guards loading, and orders work.Add before Close
	loading map[string]*sharedLoad
	work    sync.WaitGroup

	views        atomic.Int64 // numbers each Files
	epoch        atomic.Int64 // counts the invalidations of all Files
	floor        atomic.Int64 // the epoch that the last Refresh began
	hits, misses atomic.Int64
}

// New returns an empty memory cache over whatever config.Dir already holds.
func New(config Config) (*Cache, error) {
	if config.Memory < 0 || config.DiskSize < 0 {
		return nil, errors.New("a cache size cannot be negative")
	}
	if config.Memory == 0 {
		config.Memory = DefaultMemory
	}
	config.Memory = max(config.Memory, minMemory)
	if config.TTL == 0 {
		config.TTL = DefaultTTL
	}
	if config.DiskSize == 0 {
		config.DiskSize = DefaultDiskSize
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	c := &Cache{config: config, loading: map[string]*sharedLoad{}, prefetches: semaphore.NewWeighted(2 * maxWalkAhead)}
	var err error
	if c.disk, err = openDisk(config.Dir, config.DiskSize); err != nil {
		return nil, fmt.Errorf("open the cache directory: %w", err)
	}
	// Values and blocks get half each, so that streaming a big file cannot push out metadata.
	if c.values, err = newMemory(config.Memory/2, typicalValue); err != nil {
		return nil, err
	}
	c.lifetime, c.stop = context.WithCancel(context.Background())
	if c.blocks, err = newBlocks(c, config.Memory/2); err != nil {
		c.stop()
		c.values.close()
		return nil, err
	}
	c.spawn(c.trimLoop)
	if config.Dir != "" {
		c.spawn(c.disk.trimToLimit)
	}
	return c, nil
}

// Close cancels what is under way and frees the memory. Open entries stay readable.
func (c *Cache) Close() error {
	c.mu.Lock()
	c.stop()
	c.mu.Unlock()
	ended := make(chan struct{})
	go func() {
		c.work.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(closeWait):
	}
	c.values.close()
	c.blocks.close()
	return c.disk.close()
}

// Refresh forgets every answer about the present, as if the TTL had passed.
func (c *Cache) Refresh() { c.floor.Store(c.epoch.Add(1)) }

// TTL returns how old an answer about the present can be.
func (c *Cache) TTL() time.Duration { return max(c.config.TTL, 0) }

// DiskSize returns the bound on the disk cache, and so on any one entry.
func (c *Cache) DiskSize() int64 { return c.config.DiskSize }

// Stats are a Cache's counters since New. Sizes are in bytes.
type Stats struct {
	MemoryLimit int64 `json:"memory_limit"`
	MemoryUsed  int64 `json:"memory_used"`
	Hits        int64 `json:"hits"` // of values and listings
	Misses      int64 `json:"misses"`

	BlockHits      int64 `json:"block_hits"`
	BlockMisses    int64 `json:"block_misses"`
	FetchedBytes   int64 `json:"fetched_bytes"`
	ReadAheadBytes int64 `json:"read_ahead_bytes"` // asked for before any reader did

	DiskLimit  int64 `json:"disk_limit"`
	DiskUsed   int64 `json:"disk_used"`
	DiskHits   int64 `json:"disk_hits"`
	DiskErrors int64 `json:"disk_errors"` // failed writes, and files found corrupt
}

// Uses grows whenever the cache is asked for anything.
func (s Stats) Uses() int64 { return s.Hits + s.Misses + s.BlockHits + s.BlockMisses + s.DiskHits }

// Stats never waits for storage.
func (c *Cache) Stats() Stats {
	return Stats{
		MemoryLimit: c.config.Memory, MemoryUsed: c.values.used() + c.blocks.used(),
		Hits: c.hits.Load(), Misses: c.misses.Load(),
		BlockHits: c.blocks.hits.Load(), BlockMisses: c.blocks.misses.Load(),
		FetchedBytes: c.blocks.fetched.Load(), ReadAheadBytes: c.blocks.readAhead.Load(),
		DiskLimit: c.config.DiskSize, DiskUsed: c.disk.usedBytes(),
		DiskHits: c.disk.hits.Load(), DiskErrors: c.disk.errors.Load(),
	}
}

// spawn runs task in a goroutine that Close waits for, unless the cache is closed.
func (c *Cache) spawn(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil {
		return false
	}
	c.work.Go(task)
	return true
}

// trimLoop gives back the memory of what is out of use.
func (c *Cache) trimLoop() {
	ticker := time.NewTicker(largeIdle)
	defer ticker.Stop()
	var watch idle.Watch
	for {
		select {
		case <-ticker.C:
			c.values.dropIdle()
			c.emptyIfIdle(&watch)
		case <-c.lifetime.Done():
			return
		}
	}
}

// emptyIfIdle brings an idle cache under an eighth of its memory. Blocks go first,
// as the disk has them too. Values that already fit stay, so a small catalog is
// not read again.
func (c *Cache) emptyIfIdle(watch *idle.Watch) {
	if !watch.Idle(c.Stats().Uses(), c.config.Now()) {
		return
	}
	for _, empty := range []func(){c.blocks.empty, c.values.empty} {
		if c.Stats().MemoryUsed > c.config.Memory/8 {
			empty()
		}
	}
}
