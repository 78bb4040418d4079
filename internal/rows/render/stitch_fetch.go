package render

import (
	"context"
	"slices"
	"sync"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/readhint"
)

const (
	// kernelPage is the most by which the kernel starts a read early: a page, on any platform.
	kernelPage = 64 << 10

	// kernelAhead is about how far the kernel reads beyond what a program asks for.
	kernelAhead = 3 << 20

	// maxFetchedChunk is the largest column chunk that is fetched at once. The cache's own read-ahead suits a larger one.
	maxFetchedChunk = 16 << 20

	// maxJumps is how many chunks one open file can be read in at a time.
	maxJumps = 64
)

// chunkFetcher serves a program that reads some columns of a stitched file from remote
// storage. When it jumps to a column chunk, all of that is fetched at once. The kernel
// then reads on into the next column, which the cache must not take for a scan.
type chunkFetcher struct {
	mu    sync.Mutex
	next  int64      // where the last read outside jumps ended
	jumps [][2]int64 // the latest last: from a chunk's start to kernelAhead past its end
}

// before is given a read of size bytes of extent e, at an offset in its data file.
// It returns the context for that read.
func (c *chunkFetcher) before(ctx context.Context, l *layout, e *extent, data *cache.File, offset int64, size int) context.Context {
	at := e.start + offset - e.offset
	i, _ := slices.BinarySearch(l.chunks, at)

	c.mu.Lock()
	defer c.mu.Unlock()
	if inOrder := max(at-c.next, c.next-at) <= kernelAhead; !inOrder && i+1 < len(l.chunks) {
		start, end := l.chunks[i], l.chunks[i+1]
		if start-at < min(kernelPage, int64(size)) && end-start <= maxFetchedChunk {
			data.Prefetch(offset, end-at)
			c.jumps = append(c.jumps[max(len(c.jumps)+1-maxJumps, 0):], [2]int64{at, end + kernelAhead})
		}
	}
	if slices.ContainsFunc(c.jumps, func(jump [2]int64) bool { return jump[0] <= at && at < jump[1] }) {
		return readhint.NoReadAhead(ctx)
	}
	c.next = at + int64(size)
	return ctx
}
