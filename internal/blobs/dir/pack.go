package blobdir

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

const (
	// leastPack is the least that is worth an early upload: one part on S3.
	leastPack = 8 << 20
	// maxPackEntries bounds the sorting that each look at the entries does.
	maxPackEntries = 20_000
	// packDelay, as a fraction of Config.Settle, lets rsync rename a file first.
	packDelay = 20
)

var errPackIdle = errors.New("no more files have come")

// pack is the rowedit.Feed of the first blob file of the next commit. That has
// new files in natural order, so it can be begun only if they arrive in that order.
type pack struct {
	// Only the holder of queue.turn uses these.
	early   *rowedit.Early // nil until it has enough
	cancel  context.CancelFunc
	first   uint64 // the id of its first file
	spoiled bool   // it is of no use to the next commit

	wake chan struct{}

	mu     sync.Mutex
	values []*datafile.Source
	given  int
	ended  bool
}

// packEarly brings the pack up to date with the files that have been closed. It needs the turn.
func (q *queue) packEarly() {
	if !q.has(func(*entry) bool { return true }) {
		q.dropPack()
		return
	}
	if q.pack == nil {
		q.pack = &pack{wake: make(chan struct{}, 1), cancel: func() {}}
	}
	p, ix := q.pack, q.last.index.Load()
	if p.spoiled || ix == nil {
		return
	}
	changes, ok := q.newFiles()
	if !ok {
		return
	}
	var values []*datafile.Source
	var size int64
	for _, c := range changes {
		if c.Size >= rowedit.LargeValue || !samePartition(ix.Shape, c.Path, changes[0].Path) {
			break
		}
		size += c.Size
		values = append(values, &datafile.Source{ID: stagedID(c.Data, c.Size), Size: c.Size, Open: func(context.Context) (io.ReadCloser, error) {
			return c.data.Open(c.Size) // which fails if nothing holds it any more
		}})
	}
	// Files that have come in order twice running are likely to go on so.
	if p.early == nil && size >= leastPack && len(p.values) > 0 && p.leadsTo(values) {
		var ctx context.Context
		ctx, p.cancel = context.WithCancel(q.m.ctx)
		p.values = nil // some may be past the end of the file
		p.early = q.startEarly(ctx, ix, changes[0].Path, p)
		p.first, p.spoiled = changes[0].File, p.early == nil
	}
	if p.early != nil {
		values = p.early.FirstFile(values)
	}
	if !p.extend(values, false) {
		p.cancel()
		p.early, p.spoiled = nil, true
	}
}

// passPack drops the pack after a commit, unless that left its files for a later
// one, as an fsync of some other file does. It needs the turn.
func (q *queue) passPack(b *batch) {
	if p := q.pack; p != nil && (p.early == nil || b.files[p.first]) {
		q.dropPack()
	}
}

// dropPack needs the turn.
func (q *queue) dropPack() {
	if q.pack != nil {
		q.pack.cancel()
		q.pack = nil
	}
}

// newFiles returns the closed files that would be appended, in the order of their rows.
func (q *queue) newFiles() (changes []*change, ok bool) {
	q.mu.Lock()
	if ok = q.uploadsEarly() && len(q.entries) <= maxPackEntries; ok {
		before := q.packableBefore()
		for _, e := range q.entries {
			if f := e.file; f != nil && f.origin == nil && f.closed != nil && f.closed.data != nil && e.replaces == "" &&
				!e.isOpen() && !q.isScratch(e) && e.changed.Before(before) {
				changes = append(changes, e.freeze())
			}
		}
	}
	q.mu.Unlock()
	sortNaturally(changes)
	return changes, ok
}

// packableBefore returns a time such that the next commit will take every closed file
// that was last changed before it. One that cannot wait leaves out those that have
// not settled, and would have no use for a pack that has them. It needs q.mu.
func (q *queue) packableBefore() time.Time {
	now, settle := time.Now(), q.m.config.Settle
	if used, limit := q.m.store.Usage(); used >= limit/4 { // from half on, commits do not wait
		return now.Add(-settle)
	}
	before := now.Add(-settle / packDelay)
	for _, e := range q.entries {
		if last := e.since.Add((longestGather - 1) * settle); !e.since.IsZero() && last.Before(before) {
			before = last
		}
	}
	return before
}

// leadsTo reports whether some values begin with the pack's. It needs p.mu, once there is an upload.
func (p *pack) leadsTo(values []*datafile.Source) bool {
	return len(values) >= len(p.values) && slices.EqualFunc(p.values, values[:len(p.values)], func(a, b *datafile.Source) bool { return a.ID == b.ID })
}

func (p *pack) extend(values []*datafile.Source, end bool) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended || !p.leadsTo(values) {
		return false
	}
	if end || len(values) > len(p.values) {
		p.values, p.ended = values, end
		select {
		case p.wake <- struct{}{}:
		default:
		}
	}
	return true
}

func (p *pack) End(values []*datafile.Source) bool { return p.extend(values, true) }

func (p *pack) Next(ctx context.Context) (*datafile.Source, error) {
	for {
		if value, ended := p.take(); value != nil || ended {
			return value, nil
		}
		select {
		case <-p.wake:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(earlyPatience):
			return nil, errPackIdle
		}
	}
}

func (p *pack) take() (value *datafile.Source, ended bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.given < len(p.values) {
		value = p.values[p.given]
		p.given++
	}
	return value, p.ended
}
