package blobdir

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// Some files open under a name that is not the listed one: a row id's written
// name, an escaped name, another spelling of a partition. A program that mirrors a
// directory, such as rsync --delete-after, then finds the file up to date under one
// name, and removes it as a stray under the other. So a process that has listed a
// directory, and has used such a name in it, may not remove the listed one.

// maxVisits bounds each map of visits. A full one is emptied.
const maxVisits = 100_000

// visit is a process, and a path that it has used.
type visit struct {
	process int
	path    string
}

// visits is what processes have done in a column's directories since the last sync.
type visits struct {
	syncs atomic.Uint64 // Outbox.Syncs when it was last used

	mu        sync.Mutex
	listed    map[visit]bool    // directories
	respelled map[visit]bool    // entries that were found under an unlisted name
	missed    map[visit]bool    // directories that store no names, in which a name was looked for
	written   map[string]string // by path, the dir.spelled that a whole file was written through
}

func (v *visits) add(to *map[visit]bool, at visit) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if *to == nil || len(*to) >= maxVisits {
		*to = map[visit]bool{}
	}
	(*to)[at] = true
}

func (v *visits) reset() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.listed, v.respelled, v.missed, v.written = nil, nil, nil, nil
}

// recentVisits returns the overlay's visits, which a sync of the whole mount or table ends too.
func (o *overlay) recentVisits() *visits {
	v := &o.visits
	if syncs := o.m.outbox.Syncs(); v.syncs.Swap(syncs) != syncs {
		v.reset()
	}
	return v
}

// visitTo is false where processes cannot be told apart.
func (m *Manager) visitTo(ctx context.Context, path string) (visit, bool) {
	if m.config.Process == nil {
		return visit{}, false
	}
	process := m.config.Process(ctx)
	return visit{process, path}, process != 0
}

func (x *txn) noteVisit(to *map[visit]bool, path string) {
	if at, known := x.overlay.m.visitTo(x.ctx, path); known {
		x.overlay.recentVisits().add(to, at)
	}
}

// checkNotStray refuses the removal of a child of d that its caller takes for a stray.
func (x *txn) checkNotStray(d *dir, s stat) error {
	v := x.overlay.recentVisits()
	v.mu.Lock()
	defer v.mu.Unlock()
	if d.respelled || s.respelled || len(v.respelled)+len(v.missed) == 0 {
		return nil
	}
	at, _ := x.overlay.m.visitTo(x.ctx, s.path)
	for ; at.path != ""; at.path = paths.Parent(at.path) {
		dir := visit{at.process, paths.Parent(at.path)}
		if v.listed[dir] && (v.respelled[at] || v.missed[dir] && x.overlay.aliasOf[at.path] != "") {
			return refusal.Errorf(syscall.EPERM, "this process has used %q under another name than the listed one, and both are one file; "+
				"give rsync --delete-before, or sync the directory and then remove it", blobindex.UnescapePath(at.path))
		}
	}
	return nil
}

// A copy's source can also have two directories that are one here, such as p=10:30
// and p=10%3A30. A file that was written through one is not replaced through the other.

var errTwoSpellings = refusal.Errorf(syscall.EPERM, "it has just been written through another spelling of its directory, and both are one file; "+
	"rename one of the two at the source, or sync the directory and then replace it")

func (v *visits) noteWritten(path, spelled string) {
	if !strings.ContainsAny(paths.Parent(path), "=%") { // it has no other spelling
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.written == nil || len(v.written) >= maxVisits {
		v.written = map[string]string{}
	}
	v.written[path] = spelled
}

func (v *visits) wroteOtherwise(path, spelled string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, found := v.written[path]
	return found && before != spelled
}

// finding is how a file was last looked up. The kernel keeps no names here, so
// that is how the open that follows has spelled it.
type finding struct {
	in      string // dir.spelled
	escaped bool   // as in stat
	// Until hiddenUntil its escaped name finds nothing, so that an open which was
	// turned away creates a file of that very name when it is tried again.
	hiddenUntil time.Time
}

// hiddenFor covers the several lookups of such a retry.
const hiddenFor = 5 * time.Second

// checkMayReplace is called before an open that empties the file.
func (f *file) checkMayReplace() error {
	f.overlay.mu.Lock()
	defer f.overlay.mu.Unlock()
	switch {
	case f.found.escaped:
		f.found.hiddenUntil = time.Now().Add(hiddenFor)
		return errReplaced
	case f.overlay.recentVisits().wroteOtherwise(f.path, f.found.in):
		return errTwoSpellings
	}
	f.overlay.recentVisits().noteWritten(f.path, f.found.in)
	return nil
}
