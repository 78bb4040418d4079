package blobdir

import (
	"sync/atomic"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"
)

// lastIndex spares each operation on one column the opening of an index, while
// the snapshot stays the same.
type lastIndex struct {
	index atomic.Pointer[blobindex.Index]
}

func (l *lastIndex) of(view *plan.View, open func() (*blobindex.Index, error)) (*blobindex.Index, error) {
	if ix := l.index.Load(); ix != nil && ix.View().Same(view) {
		return ix, nil
	}
	ix, err := open()
	if err == nil {
		l.index.Store(ix)
	}
	return ix, err
}
