package cache

import (
	"context"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
)

// fetch is one request for consecutive blocks of a file.
type fetch struct {
	file        *File
	first       int64 // the index of blocks[0]
	bytes       int64
	speculative bool
	cancel      context.CancelFunc

	// Guarded by blocks.mu, and changed only by the fetch's goroutine: those not yet delivered.
	blocks []*block
	// Guarded by blocks.mu.
	waiters int
}

// start begins to fetch blocks from to to. A speculative fetch, for which no reader
// waits, starts only if there is room at once; otherwise start returns nil.
// The caller holds b.mu.
func (b *blocks) start(f *File, from, to int64, speculative bool) []*block {
	bytes := min((to-from)*blockSize, f.size-from*blockSize)
	if speculative {
		// Small speculative fetches count as a whole block, which bounds their number.
		bytes = max(bytes, blockSize)
		if b.speculativeBytes+bytes > b.transitBudget*3/4 || !b.transit.TryAcquire(bytes) {
			return nil
		}
		b.speculativeBytes += bytes
	}
	ctx, cancel := context.WithCancel(b.cache.lifetime)
	job := &fetch{file: f, first: from, bytes: bytes, speculative: speculative, cancel: cancel}
	started := make([]*block, to-from)
	for i := range started {
		started[i] = &block{key: blockKey(f, from+int64(i)), unread: true, fetch: job, done: make(chan struct{})}
		b.pending[started[i].key] = started[i]
	}
	job.blocks = started
	if !b.cache.spawn(func() { b.run(ctx, job) }) {
		b.fail(job, errClosed)
	}
	return started
}

func (b *blocks) run(ctx context.Context, job *fetch) {
	var err error
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if job.speculative {
			b.speculativeBytes -= job.bytes
		}
		b.fail(job, err)
	}()
	defer safe.Recover(&err)
	if !job.speculative {
		if err = b.transit.Acquire(ctx, job.bytes); err != nil {
			return
		}
	}
	defer b.transit.Release(job.bytes)
	b.inTransit.Add(job.bytes)
	defer b.inTransit.Add(-job.bytes)

	for b.toDisk != nil && len(job.blocks) > 0 {
		data := b.cache.disk.readBlock(job.blocks[0].key, job.blockLength(0), 0, job.blockLength(0))
		if data == nil {
			break
		}
		b.deliver(job, data)
	}
	if len(job.blocks) > 0 {
		err = b.download(ctx, job)
	}
}

// blockLength returns the length of job.blocks[i].
func (job *fetch) blockLength(i int) int64 { return job.file.blockLength(job.first + int64(i)) }

func (b *blocks) download(ctx context.Context, job *fetch) error {
	last := len(job.blocks) - 1
	stream, checked, err := job.file.open(ctx, job.first*blockSize, int64(last)*blockSize+job.blockLength(last))
	if err != nil {
		return err
	}
	defer stream.Close()
	var held [][]byte // until the version is known to be right
	for len(held) < len(job.blocks) {
		data := make([]byte, job.blockLength(len(held)))
		if err := job.file.fill(stream, data); err != nil {
			return err
		}
		b.fetched.Add(int64(len(data)))
		if job.speculative {
			b.readAhead.Add(int64(len(data)))
		}
		if checked {
			b.keep(job, data)
		} else {
			held = append(held, data)
		}
	}
	if checked {
		return nil
	}
	stream.Close() // a store may limit its open requests
	if err := job.file.checkStat(ctx); err != nil {
		return err
	}
	for _, data := range held {
		b.keep(job, data)
	}
	return nil
}

// keep delivers a downloaded block, and queues it for the disk unless the store is fast or the disk is behind.
func (b *blocks) keep(job *fetch, data []byte) {
	isScattered := job.file.packed.Load() && !job.speculative // so its other values would each cost a request
	if b.downloadRate.admits(time.Now(), len(data)) || isScattered {
		select {
		case b.toDisk <- diskBlock{job.blocks[0].key, data}:
		default:
		}
	}
	b.deliver(job, data)
}

// deliver completes the next block of a fetch.
func (b *blocks) deliver(job *fetch, data []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	blk := job.blocks[0]
	job.blocks, job.first = job.blocks[1:], job.first+1
	b.forget(blk)
	b.unread.Put(blk.key, data, int64(len(data)+len(blk.key))+itemOverhead)
	b.unread.Trim(b.unreadBudget, 1)
	blk.data = data
	close(blk.done)
}

// fail ends a fetch, and gives err to the blocks not yet delivered. The caller holds b.mu.
func (b *blocks) fail(job *fetch, err error) {
	b.abandon(job)
	for _, blk := range job.blocks {
		blk.err = err
		close(blk.done)
	}
	job.blocks = nil
}

// abandon cancels a fetch, and keeps new readers from joining it. The caller holds b.mu.
func (b *blocks) abandon(job *fetch) {
	job.cancel()
	for _, blk := range job.blocks {
		b.forget(blk)
	}
}

func (b *blocks) forget(blk *block) {
	if b.pending[blk.key] == blk {
		delete(b.pending, blk.key)
	}
}
