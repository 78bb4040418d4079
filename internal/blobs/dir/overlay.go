package blobdir

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"sync"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
)

// overlay is all that is staged for one BLOB column of one table.
type overlay struct {
	m      *Manager
	queue  *outbox.Queue
	target outbox.Target
	column string // its name when the overlay was made
	label  string // for messages
	key    string // begins the keys of its entries in staging

	last    lastIndex
	visits  visits
	uploads uploads

	mu      sync.Mutex        // shared with the queue
	entries map[string]*entry // by path
	unsaved map[string]bool   // paths whose records are out of date
	edits   uint64            // rises whenever entries change
	totals  totals
	folders
	registry
	// aliases leads from the name that a file was written under to the row id or
	// index that it is shown as, where names are not stored. aliasOf leads back.
	aliases, aliasOf map[string]string

	active *batch // the one that is being committed
	// Entries are relative to a snapshot that does not have them yet. So while a
	// batch may or may not be in the table, readers stay on the snapshot under it.
	pinned *blobindex.Index
	// generation rises whenever an index that a reader holds no longer fits the entries.
	generation uint64

	checks      allowances
	rowsAreDirs bool
}

func newOverlay(m *Manager, to outbox.Target, column string) *overlay {
	label := path.Join(to.Table.Database, to.Table.Object)
	if to.Branch != "" {
		label += "/branches/" + to.Branch
	}
	sum := sha256.Sum256(outbox.JSON(to))
	o := &overlay{
		m: m, target: to, column: column, label: label + "/blobs." + column, key: fmt.Sprintf("%s%x/", blobWrites.ChangePrefix, sum[:8]),
		entries: map[string]*entry{}, unsaved: map[string]bool{}, aliases: map[string]string{}, aliasOf: map[string]string{},
		folders: newFolders(), registry: newRegistry(), uploads: uploads{running: map[*rowedit.Early]bool{}},
	}
	o.queue = m.outbox.NewQueue(blobWrites, to, o.label, o, &o.mu)
	return o
}

// locked runs do under overlay.mu, which a panic does not leave locked.
func (o *overlay) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// describe returns a path as messages give it.
func (o *overlay) describe(path string) string {
	return paths.Join(o.label, blobindex.UnescapePath(path))
}

// The methods below need overlay.mu.

// put sets the entry of a path.
func (o *overlay) put(e *entry) {
	dir, name := paths.Split(e.path)
	at := o.ensureFolder(dir, e.kind != blobplan.RemoveFile && e.kind != blobplan.RemoveRow)
	if at.entries == nil {
		at.entries = map[string]*entry{}
	}
	if old := o.entries[e.path]; old != nil && old.moved && e.kind == blobplan.PutFile && e.replaces != "" {
		e.moved = true
	}
	o.uncount(o.entries[e.path])
	at.entries[name], o.entries[e.path], e.overlay = e, e, o
	switch e.kind {
	case blobplan.PutRow:
		o.ensureFolder(e.path, true)
	case blobplan.RemoveRow:
		o.setState(o.ensureFolder(e.path, false), e.path, removed)
	}
	if e.file != nil {
		e.file.path, e.file.name = e.path, e.name
	} else if e.serial == 0 {
		e.serial = o.m.outbox.NextSerial()
	}
	o.touch(e)
	o.count(e)
}

// touch notes that an entry has changed, which restarts its settling.
func (o *overlay) touch(e *entry) {
	e.timing.Changed = o.m.outbox.Now()
	o.unsaved[e.path] = true
	o.edits++
}

// drop forgets an entry.
func (o *overlay) drop(e *entry) {
	dir, name := paths.Split(e.path)
	delete(o.folder(dir).entries, name)
	delete(o.entries, e.path)
	o.uncount(e)
	o.touch(e)
	o.prune(e.path, false)
	for dir := paths.Parent(e.path); dir != ""; dir = paths.Parent(dir) {
		if above := o.entries[dir]; above != nil && above.file != nil {
			o.tidy(above)
		}
	}
}

// tidy drops an entry that leaves its path as the table has it. What the
// active batch will make of that path is not known yet.
func (o *overlay) tidy(e *entry) {
	if e == nil || o.entries[e.path] != e || o.active.touches(e) {
		return
	}
	isCommitted := e.file != nil && !e.due() && !e.file.dirty() && !o.sharesName(e)
	if isCommitted || (e.kind == blobplan.RemoveFile || e.kind == blobplan.RemoveRow) && e.replaces == "" {
		o.drop(e)
		if e.file != nil {
			e.file.retain()
		}
	}
}

// sharesName reports whether a file and a directory are taking over from one
// another at an entry's path. Between the two steps of the commit the table has both,
// and only the entry tells which of them to show.
func (o *overlay) sharesName(e *entry) bool {
	return (e.kind == blobplan.PutFile || e.kind == blobplan.RemoveFile) && e.replaces != "" && o.folder(e.path) != nil
}

// isHeldBack reports whether an entry is one of Finder's files, which stay in staging.
func (o *overlay) isHeldBack(e *entry) bool { return e.file != nil && o.m.isHeldBack(e.path) }

func (m *Manager) isHeldBack(path string) bool {
	if !m.config.HoldFinderFiles {
		return false
	}
	_, name := paths.Split(path)
	return name == ".DS_Store" || strings.HasPrefix(name, "._")
}

// hides reports whether the committed file at a path is being removed or replaced.
func (o *overlay) hides(path string) bool {
	if e := o.entries[path]; e != nil {
		return e.kind != blobplan.RenameRow
	}
	stem, _, lostClash := blobindex.CutID(path)
	e := o.entries[stem]
	return lostClash && e != nil && (e.removesOlder() || o.sharesName(e))
}

// removesOlder reports whether older rows of the name go too.
func (e *entry) removesOlder() bool {
	return (e.kind == blobplan.RemoveFile || e.kind == blobplan.RemoveRow) && !e.moved
}
