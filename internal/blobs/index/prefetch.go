package blobindex

import (
	"context"
	"log/slog"
	"time"

	"github.com/paimonfs/paimonfs/internal/table/manifest"
)

const (
	// A program is reading in order if each file is at most this far after the last.
	inOrderStep = 4

	prefetchFiles   = 64
	prefetchBytes   = 32 << 20
	prefetchPerFile = 4 << 20 // from there on, the file's own read-ahead keeps up
	prefetchTimeout = 30 * time.Second
)

// readPosition is where in a partition's order a program is reading.
// partitionState.mu guards it.
type readPosition struct {
	row         int64 // for elements, their row's id
	last        int   // the place after the last file that was opened
	again, next int   // the place at which to fetch more, and the first place not yet fetched
	fetching    bool
}

// prefetchNext starts to fetch the files after f, if f comes just after
// the last one that was opened.
func (f *File) prefetchNext(ctx context.Context) {
	if f.place < 0 {
		return
	}
	state, err := f.Row.ix.partitionState(ctx, prefixOf(f.Row.group.dirs))
	if err != nil {
		return
	}
	row := int64(-1)
	if f.element >= 0 {
		row = f.Row.ID
	}
	state.mu.Lock()
	defer state.mu.Unlock()
	r := &state.position
	if r.row != row || r.last == 0 || f.place < r.last-inOrderStep || f.place >= r.last+inOrderStep {
		*r = readPosition{row: row, last: f.place + 1, fetching: r.fetching}
		return
	}
	advanced := f.place >= r.last
	if r.last = max(r.last, f.place+1); !advanced || r.fetching || f.place < r.again {
		return
	}
	r.fetching = true
	go func(from int) {
		ctx, cancel := context.WithTimeout(context.Background(), prefetchTimeout)
		defer cancel()
		to := from
		defer func() {
			if cause := recover(); cause != nil {
				slog.Warn("prefetching blobs failed", "cause", cause)
			}
			state.mu.Lock()
			defer state.mu.Unlock()
			r.fetching, r.again, r.next = false, (f.place+to)/2, to
		}()
		to = f.prefetch(ctx, from)
	}(max(r.next, f.place+1))
}

// prefetch asks for the files from a place on, and returns the place where it stopped.
// Whoever opens them will meet any failure again.
func (f *File) prefetch(ctx context.Context, from int) int {
	sibling, end := f.siblings(ctx)
	at := from
	var run fetchRun
	defer run.fetch()
	for budget := int64(prefetchBytes); at < min(end, f.place+1+prefetchFiles) && budget > 0; at++ {
		next, err := sibling(at)
		if err != nil {
			break
		}
		if next == nil {
			continue
		}
		if r, err := next.open(ctx); err == nil {
			run.add(r, next.Row.cell.file)
			budget -= min(r.size, prefetchPerFile)
		}
	}
	return at
}

// fetchRun is values that follow one another in a blob file, and so can share requests.
type fetchRun struct {
	first *reader
	entry *manifest.Entry // nil for a value that is stored elsewhere
	end   int64
}

// add takes over r.
func (run *fetchRun) add(r *reader, entry *manifest.Entry) {
	const mostFraming = 64 // bytes between two values
	// A value that the cache keeps alone has a file of its own size.
	sameFile := entry != nil && entry == run.entry && r.file.Size() == run.first.file.Size()
	if gap := r.offset - run.end; !sameFile || gap < 0 || gap > mostFraming {
		run.fetch()
		run.first, run.entry = r, entry
	} else {
		r.Close()
	}
	run.end = r.offset + min(r.size, prefetchPerFile)
}

func (run *fetchRun) fetch() {
	if r := run.first; r != nil {
		r.file.Prefetch(r.offset, run.end-r.offset)
		r.Close()
	}
}

// siblings returns the files that share f's order, by place, and their number.
func (f *File) siblings(ctx context.Context) (func(at int) (*File, error), int) {
	if f.element >= 0 {
		all, err := f.Row.elements(ctx)
		if err != nil {
			return nil, 0
		}
		return func(at int) (*File, error) { return f.Row.elementFile(ctx, all, at), nil }, len(all.ranges)
	}
	r, _ := f.Row.ix.newResolver(ctx, f.Row.group.dirs)
	if r == nil {
		return nil, 0
	}
	return func(at int) (*File, error) {
		if !r.selects(span{at, at + 1}) {
			return nil, nil
		}
		it, err := r.resolve(ctx, at)
		if err != nil || it.isNull() {
			return nil, err
		}
		r.follow(ctx, &it)
		return r.entry(it, "").File, nil
	}, len(r.names.order)
}
