package nfs

import (
	"context"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/scratch"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	readerLife     = 10 * time.Second
	maxIdleReaders = 64
	// maxReads bounds the buffers of reads that wait for storage.
	maxReads = 128
)

// readerTable keeps files open between READs, for their read-ahead and their checksums.
type readerTable struct {
	reads chan struct{} // one for each read under way

	mu   sync.Mutex // also guards each reader's users and used
	open map[handle]*openReader
}

type openReader struct {
	node.Reader
	users int
	used  time.Time
}

func newReaderTable() *readerTable {
	return &readerTable{reads: make(chan struct{}, maxReads), open: map[handle]*openReader{}}
}

// read returns size bytes of a file, or those before its end.
func (t *readerTable) read(ctx context.Context, h handle, file node.File, offset, size int64) ([]byte, error) {
	select {
	case t.reads <- struct{}{}:
		defer func() { <-t.reads }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	buffer := make([]byte, size)
	n, err := t.readAt(ctx, h, file, buffer, offset)
	if scratch.IsFull(err) { // files that the client has long closed may be holding the cache
		t.closeIdle(0)
		n, err = t.readAt(ctx, h, file, buffer, offset)
	}
	return buffer[:n], err
}

func (t *readerTable) readAt(ctx context.Context, h handle, file node.File, p []byte, offset int64) (int, error) {
	r := t.acquire(h, nil)
	if r == nil {
		opened, err := file.Open(ctx)
		if err != nil {
			return 0, err
		}
		mine := &openReader{Reader: opened}
		if r = t.acquire(h, mine); r != mine {
			opened.Close()
		}
	}
	defer t.release(r)
	return r.ReadAt(ctx, p, offset)
}

// acquire returns a file's reader. If there is none, it takes offered, which may be nil.
func (t *readerTable) acquire(h handle, offered *openReader) *openReader {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open[h] == nil && offered != nil {
		t.open[h] = offered
	}
	r := t.open[h]
	if r != nil {
		r.users++
	}
	return r
}

func (t *readerTable) release(r *openReader) {
	t.mu.Lock()
	r.users--
	r.used = time.Now()
	var oldest handle
	idle, longest := 0, time.Duration(-1)
	for h, other := range t.open {
		if other.users > 0 {
			continue
		}
		if idle++; r.used.Sub(other.used) > longest {
			oldest, longest = h, r.used.Sub(other.used)
		}
	}
	var surplus *openReader
	if idle > maxIdleReaders {
		surplus = t.open[oldest]
		delete(t.open, oldest)
	}
	t.mu.Unlock()
	if surplus != nil {
		surplus.Close()
	}
}

// closeIdle closes the files that nobody has read for the given time.
func (t *readerTable) closeIdle(life time.Duration) {
	var idle []*openReader
	t.mu.Lock()
	for h, r := range t.open {
		if r.users == 0 && time.Since(r.used) >= life {
			idle = append(idle, r)
			delete(t.open, h)
		}
	}
	t.mu.Unlock()
	for _, r := range idle {
		r.Close()
	}
}
