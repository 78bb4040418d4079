package blobdir

import (
	"time"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// entry is what one path is to become. The fields that blobplan.Change also has are described there.
type entry struct {
	overlay *overlay
	path    string
	name    string
	kind    blobplan.Kind
	file    *file // for PutFile

	replaces    string
	fresh       bool
	moved       bool
	from        string // for RenameRow
	assumedFree time.Time
	serial      uint64 // tells apart the entries of one path that have no file

	timing  outbox.Timing
	counted totals // its share of the overlay's
}

var _ outbox.Change = (*entry)(nil)

// The functions of this file need the overlay's mu.

// due reports whether there is something to commit.
func (e *entry) due() bool {
	f := e.file
	return f == nil || f.closed != nil && !f.isCommittedAt(e.path)
}

// isCommittedAt reports whether the table has the file's closed version at a path.
func (f *file) isCommittedAt(path string) bool {
	return f.origin != nil && f.origin.Serial == f.closed.serial && f.origin.Path == path && len(f.labels) == 0
}

func (e *entry) isOpen() bool { return e.file != nil && e.file.writers > 0 }

// Timing implements outbox.Change.
func (e *entry) Timing() *outbox.Timing { return &e.timing }

// Readiness implements outbox.Change. The files of an ARRAY row are a group, since each commit writes all of the row again.
func (e *entry) Readiness() outbox.Readiness {
	r := outbox.Readiness{Due: e.due(), Open: e.isOpen()}
	if f := e.file; r.Open {
		r.Writing, r.Closing, r.Private = f.dirty(), f.state == awaitingRelease, f.isOpenSwapFile()
	}
	if e.overlay.rowsAreDirs {
		if r.Group = e.path; e.kind == blobplan.PutFile || e.kind == blobplan.PutNull || e.kind == blobplan.RemoveFile {
			r.Group = paths.Parent(e.path)
		}
	}
	return r
}

// entryFilter makes an outbox.Filter for an overlay's queue.
func entryFilter(matches func(*entry) bool) outbox.Filter {
	return func(c outbox.Change) bool { return matches(c.(*entry)) }
}

// totals sums up some entries, so that a status need not visit them.
type totals struct {
	changes, open, heldBack int
	bytes                   int64
}

func (t *totals) add(other totals, sign int) {
	t.changes, t.open, t.heldBack = t.changes+sign*other.changes, t.open+sign*other.open, t.heldBack+sign*other.heldBack
	t.bytes += int64(sign) * other.bytes
}

func (e *entry) totals() totals {
	if e.overlay.isHeldBack(e) {
		return totals{heldBack: 1}
	}
	t := totals{changes: 1}
	if e.isOpen() {
		t.open = 1
	}
	if e.file != nil && e.file.current.data != nil {
		t.bytes = e.file.current.size
	}
	return t
}

// count brings the overlay's totals up to date with an entry, which may be nil.
func (o *overlay) count(e *entry) {
	if e != nil {
		o.setCounted(e, e.totals())
	}
}

func (o *overlay) uncount(e *entry) {
	if e != nil {
		o.setCounted(e, totals{})
	}
}

func (o *overlay) setCounted(e *entry, now totals) {
	o.totals.add(e.counted, -1)
	o.totals.add(now, +1)
	if now.heldBack != e.counted.heldBack {
		o.m.setHoldingBack(o, o.totals.heldBack > 0)
	}
	e.counted = now
}
