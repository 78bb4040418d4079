package blobdir

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

const (
	// leastPack is the least that is worth an early upload: one part on S3.
	leastPack = 8 << 20
	// maxPackEntries bounds the sorting that each look at the entries does.
	maxPackEntries = 20_000
	// packDelay, as a fraction of the settle time, lets rsync rename a file first.
	packDelay = 20
)

var errPackIdle = errors.New("no more files have come")

// pack is the rowedit.Feed of the first blob file of the next commit. That has
// new files in natural order, so it can be begun only if they arrive in that order.
type pack struct {
	// Only the holder of the commit lock uses these.
	early    *rowedit.Early // nil until it has enough
	cancel   context.CancelFunc
	first    uint64 // the id of its first file
	unusable bool   // it is of no use to the next commit

	wake chan struct{}

	mu     sync.Mutex
	values []*datafile.Source
	given  int
	ended  bool
}

// Prepare implements outbox.Preparer. It brings the pack up to date with the files that have been closed.
func (o *overlay) Prepare() {
	if !o.queue.Has(func(outbox.Change) bool { return true }) {
		o.dropPack()
		return
	}
	if o.uploads.pack == nil {
		o.uploads.pack = &pack{wake: make(chan struct{}, 1), cancel: func() {}}
	}
	p, ix := o.uploads.pack, o.last.index.Load()
	if p.unusable || ix == nil {
		return
	}
	changes, ok := o.newFiles()
	if !ok {
		return
	}
	var values []*datafile.Source
	var size int64
	for _, c := range changes {
		if c.Size >= rowedit.LargeValue || !blobplan.SamePartition(ix.Shape, c.Path, changes[0].Path) {
			break
		}
		size += c.Size
		values = append(values, &datafile.Source{ID: blobplan.StagedID(c.Data, c.Size), Size: c.Size, Open: func(context.Context) (io.ReadCloser, error) {
			return c.Staged.Open(c.Size) // which fails if nothing holds it any more
		}})
	}
	// Files that have come in order twice running are likely to go on so.
	if p.early == nil && size >= leastPack && len(p.values) > 0 && p.leadsTo(values) {
		var ctx context.Context
		ctx, p.cancel = context.WithCancel(o.m.outbox.Context())
		p.values = nil // some may be past the end of the file
		p.early = o.startEarly(ctx, ix, changes[0].Path, p)
		p.first, p.unusable = changes[0].File, p.early == nil
	}
	if p.early != nil {
		values = p.early.FirstFile(values)
	}
	if !p.extend(values, false) {
		p.cancel()
		p.early, p.unusable = nil, true
	}
}

// passPack drops the pack after a commit, unless that left its files for a later
// one, as an fsync of some other file does. It needs the commit lock.
func (o *overlay) passPack(b *batch) {
	if p := o.uploads.pack; p != nil && (p.early == nil || b.files[p.first] != nil) {
		o.dropPack()
	}
}

// dropPack needs the commit lock.
func (o *overlay) dropPack() {
	if o.uploads.pack != nil {
		o.uploads.pack.cancel()
		o.uploads.pack = nil
	}
}

// newFiles returns the closed files that would be appended, in the order of their rows.
func (o *overlay) newFiles() (changes []*blobplan.Change, ok bool) {
	o.mu.Lock()
	if ok = o.uploadsEarly() && len(o.entries) <= maxPackEntries; ok {
		// A commit has no use for a pack with files that it leaves out.
		before := o.m.outbox.Now().Add(-o.m.outbox.SettleTime() / packDelay)
		if cutoff := o.queue.Cutoff(); cutoff.Before(before) {
			before = cutoff
		}
		for _, e := range o.entries {
			if e.isNewFile() && !e.isOpen() && !o.isHeldBack(e) && e.timing.Changed.Before(before) {
				changes = append(changes, e.freeze())
			}
		}
	}
	o.mu.Unlock()
	blobplan.Sort(changes)
	return changes, ok
}

// isNewFile reports whether committing the entry would append its staged bytes.
func (e *entry) isNewFile() bool {
	f := e.file
	return f != nil && f.origin == nil && e.replaces == "" && f.closed != nil && f.closed.data != nil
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
