package nfs

import (
	"context"
	"sync"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/safe"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	maxDirRecords = 1 << 16

	// rootWait is how long the top directory's attributes wait for its time. The way
	// to sys/ leads through them, and must be open during an outage.
	rootWait = time.Second

	// Each path through a directory asks for its time, and so may have its listing compared. A
	// directory with a time of its own needs that only for the few changes that do not move it,
	// so one with more than longListing entries then rests for restFactor times what that took.
	longListing = 1000
	restFactor  = 20
)

// dirTimes decides the times of directories. A client keeps a listing for as long as
// its directory's time stands, and the tree's time does not move with every change.
// So a directory shows the tree's time plus some nanoseconds, which grow when a client's copy is out of date.
type dirTimes struct {
	epoch *epochs

	mu      sync.Mutex
	records map[string]*dirRecord
	last    time.Duration // the greatest offset so far
	initial time.Duration // the offset of a directory that has no record

	rootRefresh context.Context // ends when callers should stop waiting; nil between refreshes
}

type dirRecord struct {
	modTime time.Time // the last answer of node.Timed, if any
	offset  time.Duration

	listed      bool
	version     uint64 // of the latest listing
	listingTerm term
	restsUntil  time.Time

	named     bool // a client caches names of this directory
	namesTerm term // the shortest of theirs
}

func newDirTimes(epoch *epochs) *dirTimes {
	return &dirTimes{epoch: epoch, records: map[string]*dirRecord{}}
}

// update changes a directory's record under the lock.
func (t *dirTimes) update(dir string, change func(*dirRecord)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.records[dir] == nil {
		if len(t.records) >= maxDirRecords {
			// Any change could now go unnoticed, so every time moves.
			t.records, t.initial = map[string]*dirRecord{}, t.next()
		}
		t.records[dir] = &dirRecord{offset: t.initial}
	}
	change(t.records[dir])
}

// next returns an offset that no directory has had. It requires t.mu.
func (t *dirTimes) next() time.Duration {
	t.last++
	return t.last
}

// shown returns a directory's time. own is that of its node.
func (t *dirTimes) shown(dir string, own time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.records[dir]
	if r == nil {
		return own.Add(t.initial)
	}
	if r.named && !t.epoch.holds(r.namesTerm) {
		r.offset, r.named = t.next(), false
	}
	if !r.modTime.IsZero() {
		own = r.modTime
	}
	return own.Add(r.offset)
}

// listed notes a directory's latest listing.
func (t *dirTimes) listed(dir string, l *listing) {
	t.update(dir, func(r *dirRecord) {
		if r.listed && r.version != l.version {
			r.offset = t.next()
		}
		r.listed, r.version, r.listingTerm, r.restsUntil = true, l.version, l.term, time.Time{}
	})
}

// timed notes a directory's own time. If that has moved, clients drop their listings, and there is none to compare.
func (t *dirTimes) timed(dir string, modTime time.Time) {
	t.update(dir, func(r *dirRecord) {
		if r.listed && !r.modTime.IsZero() && !r.modTime.Equal(modTime) {
			r.listed, r.offset = false, t.next()
		}
		r.modTime = modTime
	})
}

// unlisted makes clients drop their listing of a directory.
func (t *dirTimes) unlisted(dir string) {
	t.update(dir, func(r *dirRecord) { r.listed, r.offset = false, t.next() })
}

// listingIsDue reports whether a client may hold a listing that has expired.
func (t *dirTimes) listingIsDue(dir string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := t.records[dir]
	return r != nil && r.listed && !t.epoch.holds(r.listingTerm) && !time.Now().Before(r.restsUntil)
}

// named notes that a client will trust a name until its directory's time moves.
func (t *dirTimes) named(dir string, term term) {
	t.update(dir, func(r *dirRecord) {
		if !r.named || term.until.Before(r.namesTerm.until) {
			r.namesTerm.until = term.until
		}
		if !r.named || term.epoch < r.namesTerm.epoch {
			r.namesTerm.epoch = term.epoch
		}
		r.named = true
	})
}

// outdate makes clients drop what they have cached of some directories.
func (t *dirTimes) outdate(chosen func(*dirRecord) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, r := range t.records {
		if chosen(r) {
			r.offset, r.named = t.next(), false
		}
	}
}

// refreshDir brings a directory's time up to date. It cannot fail: a lookup or listing reports the cause.
func (s *Server) refreshDir(ctx context.Context, o *object) {
	hasTime := false
	if timed, ok := o.node.(node.Timed); ok {
		if modTime, err := timed.ModTime(ctx); err == nil {
			s.times.timed(o.path, modTime)
			hasTime = true
		}
	}
	if !s.times.listingIsDue(o.path) {
		return
	}
	began := time.Now()
	if l, err := s.list(o); err != nil {
		s.times.unlisted(o.path)
	} else if hasTime && len(l.order) > longListing {
		s.times.update(o.path, func(r *dirRecord) { r.restsUntil = time.Now().Add(restFactor * time.Since(began)) })
	}
}

// refreshRoot is refreshDir in the background, one refresh at a time.
func (s *Server) refreshRoot(ctx context.Context) {
	t := s.times
	t.mu.Lock()
	if t.rootRefresh == nil {
		var release context.CancelFunc
		t.rootRefresh, release = context.WithTimeout(s.ctx, rootWait)
		s.running.Go(func() {
			defer release()
			defer func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				t.rootRefresh = nil
			}()
			defer safe.Recover(new(error))
			s.refreshDir(s.ctx, s.nodes.root)
		})
	}
	refresh := t.rootRefresh
	t.mu.Unlock()
	select {
	case <-refresh.Done():
	case <-ctx.Done():
	}
}
