package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// maxHandles is how many pieces and data files one open file keeps open between reads.
const maxHandles = 8

// reader is an open file. It opens its pieces and data files as they are read, and
// lets go of the earlier ones, so that the cache need not hold them all.
type reader struct {
	pool    *Pool
	layout  *layout
	path    string
	changed func() // is told that a piece has come back with other bytes

	ctx        context.Context // of read-ahead; ends with Close
	cancel     context.CancelFunc
	background sync.WaitGroup
	fetcher    chunkFetcher

	mu      sync.Mutex
	handles []*handle // the latest used last
	latest  int       // the extent that a piece was last opened for
}

// handle is an open piece or data file.
type handle struct {
	node.Reader
	of     any   // the *piece or *plan.Source
	pinned int64 // bytes that the cache cannot evict meanwhile
	reads  int   // under way; guarded by reader.mu
}

func newReader(p *Pool, l *layout, path string, changed func()) *reader {
	r := &reader{pool: p, layout: l, path: path, changed: changed}
	r.ctx, r.cancel = context.WithCancel(p.pieces.ctx)
	return r
}

// start opens the piece of a file that is exactly one, so that the kernel can read it directly.
func (r *reader) start(ctx context.Context) (node.Reader, error) {
	extents := r.layout.extents
	if len(extents) != 1 || extents[0].piece == nil || extents[0].size != extents[0].piece.Size {
		return r, nil
	}
	h, err := r.acquire(ctx, 0)
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.release(h)
	if stored, ok := h.Reader.(entryReader); ok {
		return wholeEntry{r, stored.entry.File()}, nil
	}
	return r, nil
}

// wholeEntry is an open file that is one entry of the disk cache.
type wholeEntry struct {
	*reader
	file *os.File
}

// File returns a file that holds exactly these bytes. It is valid until Close, and only for reads by offset.
func (w wholeEntry) File() *os.File { return w.file }

func (r *reader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	p = p[:max(min(int64(len(p)), r.layout.size-offset), 0)]
	for i, done := r.layout.extentAt(offset), 0; done < len(p); i++ {
		e := &r.layout.extents[i]
		within := offset + int64(done) - e.start
		n := int(min(int64(len(p)-done), e.size-within))
		if err := r.readExtent(ctx, i, p[done:done+n], e.offset+within); errors.Is(err, errChanged) {
			return 0, refusal.Errorf(syscall.EIO, "%s", err)
		} else if err != nil {
			return 0, err
		}
		done += n
	}
	return len(p), nil
}

func (r *reader) readExtent(ctx context.Context, i int, p []byte, offset int64) error {
	switch e := &r.layout.extents[i]; {
	case e.literal != nil:
		copy(p, e.literal[offset:])
		return nil
	case e.piece != nil && offset == e.piece.Size-1:
		p[0] = e.piece.Last
		return nil
	}
	h, err := r.acquire(ctx, i)
	if err != nil {
		return err
	}
	defer r.release(h)
	if data, ok := h.Reader.(*cache.File); ok {
		ctx = r.fetcher.before(ctx, r.layout, &r.layout.extents[i], data, offset, len(p))
	}
	n, err := h.ReadAt(ctx, p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, errChanged):
		r.changed()
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("a part of the file ends %d bytes early", len(p)-n)
	}
	return err
}

// Locate returns the file of the disk cache that has all of a range, if one does, so
// that the range need not pass through memory. The file is open until done is called.
func (r *reader) Locate(offset int64, size int) (_ *os.File, at int64, done func()) {
	i := r.layout.extentAt(offset)
	if i == len(r.layout.extents) {
		return nil, 0, nil
	}
	e := &r.layout.extents[i]
	if e.piece == nil || offset+int64(size) > e.start+e.size {
		return nil, 0, nil
	}
	h := r.find(e.piece)
	if h == nil {
		return nil, 0, nil
	}
	stored, ok := h.Reader.(entryReader)
	if !ok || !stored.isWhole() {
		r.release(h)
		return nil, 0, nil
	}
	return stored.entry.File(), e.offset + offset - e.start, func() { r.release(h) }
}

// find acquires the handle of a piece or data file, if it is open.
func (r *reader) find(of any) *handle {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.findLocked(of)
}

func (r *reader) findLocked(of any) *handle {
	i := slices.IndexFunc(r.handles, func(h *handle) bool { return h.of == of })
	if i < 0 {
		return nil
	}
	h := r.handles[i]
	h.reads++
	r.handles = append(slices.Delete(r.handles, i, i+1), h)
	return h
}

// acquire returns the handle of an extent's piece or data file, which stays open until release.
func (r *reader) acquire(ctx context.Context, i int) (*handle, error) {
	e := &r.layout.extents[i]
	opened := &handle{of: e.data, reads: 1}
	if e.piece != nil {
		opened.of = e.piece
	}
	if h := r.find(opened.of); h != nil {
		return h, nil
	}
	if err := r.open(ctx, i, opened); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if h := r.findLocked(opened.of); h != nil {
		return h, opened.Close()
	}
	r.handles = append(r.handles, opened)
	r.trim()
	return opened, nil
}

func (r *reader) open(ctx context.Context, i int, h *handle) (err error) {
	e := &r.layout.extents[i]
	if e.piece == nil {
		h.Reader, err = read.Open(ctx, e.data.Branch, e.data.Entry)
		return err
	}
	r.readAhead(i)
	switch entry, err := r.pool.stored(ctx, e.piece, r.path); {
	case errors.Is(err, errChanged):
		r.changed()
		return err
	case err != nil:
		return err
	case entry == nil:
		h.Reader, h.pinned = newReplay(r.ctx, r.pool, e.piece), r.pool.cache.DiskSize()
	default:
		h.Reader, h.pinned = entryReader{entry}, entry.Size()
	}
	return nil
}

// readAhead has the piece after extent i made ready, if the reader has come from the extent before.
func (r *reader) readAhead(i int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	inOrder, extents := i == r.latest+1, r.layout.extents
	if r.latest = i; !inOrder || i+1 == len(extents) || extents[i+1].piece == nil || r.ctx.Err() != nil {
		return
	}
	r.background.Go(func() {
		// A failure comes again when the piece is read.
		if entry, _ := r.pool.stored(r.ctx, extents[i+1].piece, r.path); entry != nil {
			_ = entry.Close()
		}
	})
}

func (r *reader) release(h *handle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h.reads--
	r.trim()
}

// trim closes the handles that were used longest ago. It requires r.mu.
func (r *reader) trim() {
	var pinned int64
	for i := len(r.handles) - 1; i >= 0; i-- {
		h, newer := r.handles[i], len(r.handles)-1-i
		if pinned += h.pinned; newer > 0 && h.reads == 0 && (newer >= maxHandles || h.pinned > 0 && pinned > r.pool.cache.DiskSize()/cacheShare) {
			_ = h.Close() // it was only read
			r.handles = slices.Delete(r.handles, i, i+1)
		}
	}
}

func (r *reader) Close() (err error) {
	r.mu.Lock()
	r.cancel()
	handles := r.handles
	r.handles = nil
	r.mu.Unlock()
	r.background.Wait()
	for _, h := range handles {
		err = errors.Join(err, h.Close())
	}
	return err
}

// entryReader reads a piece in the disk cache.
type entryReader struct{ entry *cache.Entry }

func (r entryReader) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	return r.entry.ReadAt(p, offset)
}

// isWhole reports whether the file still has its size. A short reply would pass for the end of the rows.
func (r entryReader) isWhole() bool {
	return idOf(r.entry).Size == r.entry.Size()
}

func (r entryReader) Close() error { return r.entry.Close() }
