package blobdir

import (
	"context"
	"sync/atomic"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// reader is an open file. It shows this mount's later writes to that file, and nobody else's.
type reader struct {
	file   *file
	opened atomic.Pointer[openValue]
}

// openValue is a reader of one committed version.
type openValue struct {
	node.Reader
	version string
}

func (r *reader) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	f := r.file
	for {
		f.overlay.mu.Lock()
		at, from, stale := f.current, f.origin, f.stale
		if stale == nil && at.data != nil {
			at.data.Hold()
		} else if stale == nil && from != nil && from.Copy.TryHold() {
			at.data = from.Copy
		}
		f.overlay.mu.Unlock()
		if stale != nil {
			return 0, stale
		}
		piece := p[:min(int64(len(p)), max(at.size-offset, 0))]
		if at.data == nil {
			value, err := r.committed(ctx, from)
			if err != nil {
				return 0, err
			}
			return value.ReadAt(ctx, piece, offset)
		}
		err := at.data.ReadAt(piece, offset)
		at.data.Release()
		if err == nil {
			return len(piece), nil
		}
		if f.Attr().Size >= at.size { // otherwise it was truncated meanwhile
			return 0, err
		}
	}
}

// committed returns a reader of the file's committed bytes.
func (r *reader) committed(ctx context.Context, from *blobplan.Origin) (node.Reader, error) {
	if last := r.opened.Load(); last != nil && last.version == from.Version {
		return last.Reader, nil
	}
	if from.Value == nil {
		return nil, errReplaced
	}
	value, err := from.Value.Open(ctx)
	if err != nil {
		return nil, err
	}
	// The last one may still be in use. It holds nothing that needs closing.
	r.opened.Store(&openValue{value, from.Version})
	return value, nil
}

func (r *reader) Close() error {
	f := r.file
	f.overlay.locked(func() {
		if f.opens--; len(f.held) > 0 {
			f.retain()
			f.overlay.queue.Schedule() // to delete what that freed
		}
	})
	if last := r.opened.Load(); last != nil {
		return last.Close()
	}
	return nil
}
