package bounded

import (
	"fmt"
	"sync/atomic"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/selection"
)

const (
	// A file of a group decodes up to aheadBytes ahead, in aheadBatches at most. Loading
	// a page takes as long as several batches, and the merge should not stop for each.
	aheadBytes   = 2 << 20
	aheadBatches = 4
)

// readAhead lets the open file decode beside the others of its group, if there is room for
// that. It waits for the second batch: by then all the files have taken what they need.
func (r *reader) readAhead(batch *column.Batch) error {
	if _, started := r.file.(*aheadReader); started || r.alone || r.rest.Limit > 0 || r.readRows == int64(batch.Len) {
		return nil
	}
	batches := min(aheadBytes/max(batch.Memory(), 1), aheadBatches)
	bytes := batches * batch.Memory()
	if batches == 0 || bytes > r.group.room {
		return nil
	}
	r.group.room, r.taken, r.need = r.group.room-bytes, r.taken+bytes, r.need+bytes
	if err := r.hold.GrowTo(r.ctx, r.taken); err != nil {
		return err
	}
	r.file = newAheadReader(r.file, int(batches))
	return nil
}

// aheadReader decodes on a goroutine of its own.
type aheadReader struct {
	file    selection.Reader
	results chan result
	closing atomic.Bool
	last    result
}

type result struct {
	batch    *column.Batch
	position int64
	err      error
}

func newAheadReader(file selection.Reader, batches int) *aheadReader {
	r := &aheadReader{file: file, results: make(chan result, batches-1)}
	go func() {
		defer close(r.results)
		for next := (result{}); next.err == nil && !r.closing.Load(); {
			next = r.decode()
			r.results <- next
		}
	}()
	return r
}

func (r *aheadReader) decode() (next result) {
	defer func() {
		if cause := recover(); cause != nil {
			next.err = fmt.Errorf("it is malformed: %v", cause)
		}
	}()
	next.batch, next.err = r.file.Next()
	next.position = r.file.Position()
	return next
}

func (r *aheadReader) Next() (*column.Batch, error) {
	if r.last.err == nil {
		r.last = <-r.results
	}
	return r.last.batch, r.last.err
}

func (r *aheadReader) Position() int64 { return r.last.position }

func (r *aheadReader) Close() error {
	r.closing.Store(true)
	for range r.results { //nolint:revive // the goroutine closes it when it ends
	}
	return r.file.Close()
}
