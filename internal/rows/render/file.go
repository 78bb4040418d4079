package render

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/cache"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var (
	_ node.Deferred = (*deferred)(nil)
	_ node.File     = (*file)(nil)
)

// deferred is a render whose size is not known yet.
type deferred struct {
	pool   *Pool
	job    Job
	record *record
}

func (d *deferred) Attr() node.Attr {
	return node.Attr{ModTime: d.job.ModTime, Identity: d.record.identity}
}

func (d *deferred) Wait(ctx context.Context) (node.File, error) {
	d.pool.mu.Lock()
	known := d.record.content
	d.pool.mu.Unlock()
	if known != nil {
		return &file{*d, known.size}, nil
	}
	r, err := d.pool.open(ctx, d.record, d.job)
	if err != nil {
		return nil, err
	}
	return &file{*d, r.entry.Size()}, r.Close()
}

// file is a render that has been made, though it may have been evicted since.
type file struct {
	render deferred
	size   int64
}

func (f *file) Attr() node.Attr {
	attr := f.render.Attr()
	attr.Size = f.size
	return attr
}

func (f *file) Open(ctx context.Context) (node.Reader, error) {
	r, err := f.render.pool.open(ctx, f.render.record, f.render.job)
	if err != nil {
		return nil, err
	}
	return r, nil
}

// reader is an open render. Those that waited for one task share its entry,
// which cannot be evicted until the last of them is closed.
type reader struct {
	entry  *cache.Entry
	shares *atomic.Int64
	closed atomic.Bool
}

func newReader(entry *cache.Entry) *reader {
	return (&reader{entry: entry, shares: new(atomic.Int64)}).share()
}

func (r *reader) share() *reader {
	r.shares.Add(1)
	return &reader{entry: r.entry, shares: r.shares}
}

func (r *reader) ReadAt(_ context.Context, p []byte, offset int64) (int, error) {
	n := min(int64(len(p)), r.entry.Size()-offset)
	if n <= 0 {
		return 0, nil
	}
	return r.entry.ReadAt(p[:n], offset)
}

// File returns a file that holds exactly the render's bytes, so that the kernel
// can read them itself. It is valid until Close, and only for reads by offset.
func (r *reader) File() *os.File { return r.entry.File() }

func (r *reader) Close() error {
	if r.closed.Swap(true) || r.shares.Add(-1) > 0 {
		return nil
	}
	return r.entry.Close()
}
