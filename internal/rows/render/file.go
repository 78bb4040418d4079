package render

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var (
	_ node.Deferred = (*deferred)(nil)
	_ node.File     = (*file)(nil)
)

// deferred is a file whose size is not known yet.
type deferred struct {
	pool   *Pool
	job    Job
	record *record
}

func (d *deferred) Attr() node.Attr {
	return node.Attr{ModTime: d.job.ModTime, Identity: d.record.identity()}
}

func (d *deferred) Wait(ctx context.Context) (node.File, error) {
	d.pool.mu.Lock()
	known := d.record.content
	d.pool.mu.Unlock()
	if known != nil {
		return &file{*d, known.size}, nil
	}
	made, err := d.pool.layoutOf(ctx, d.record, d.job)
	if err != nil {
		return nil, err
	}
	return &file{*d, made.size}, nil
}

// file has been made, though its pieces may have been evicted since.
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
	d := f.render
	made, err := d.pool.layoutOf(ctx, d.record, d.job)
	if err != nil {
		return nil, err
	}
	return newReader(d.pool, made, d.job.Path, func() { d.pool.retire(d.record) }).start(ctx)
}
