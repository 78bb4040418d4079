package blobdir

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path"
	"runtime"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/paimonfs/paimonfs/catalog"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// queue is all that is pending for one BLOB column of one table.
type queue struct {
	m      *Manager
	target target
	column string // its name when the queue was made
	label  string // for messages
	key    string // begins the keys of its entries in staging

	turn chan struct{} // holds a token while someone commits
	wake chan struct{}
	last lastIndex

	visits visits

	mu    sync.Mutex
	table catalog.Table // nil until recovery has found it

	entries map[string]*entry // by path
	top     *folder
	unsaved map[string]bool // paths whose records are out of date
	edits   uint64          // rises whenever entries change

	spellings   map[string]string // by path, the partition directories that were made under an unusual name
	unsavedDirs map[string]bool   // paths whose dirRecords are out of date
	checks      allowances

	// files has the one file object of each committed value, by version, for as
	// long as anyone holds it.
	files map[string]weak.Pointer[file]
	// spent has the versions that no longer lead to the file that is named after
	// them, for as long as anyone holds it. The kernel may have other bytes under that name.
	spent map[string]weak.Pointer[file]
	// aliases leads from the name that a file was written under to the row id or
	// index that it is shown as, where names are not stored. aliasOf leads back.
	aliases, aliasOf map[string]string

	// Entries are relative to a snapshot that does not have them yet. So while a
	// batch may or may not have landed, readers stay on the snapshot under it.
	pinned *blobindex.Index
	// generation rises whenever an index that a reader holds no longer fits the entries.
	generation uint64

	// These change only in a turn, whose holder may read them without mu.
	flying      *batch
	unconfirmed []*batch // landed, oldest first, but could still be overwritten
	pack        *pack    // nil until the entries have been looked at
	unverified  bool     // recovered, and not yet compared with the table
	restored    uint64   // counts the batches that were overwritten

	wishes, holds map[*wish]bool // what callers want committed, and what not yet
	early         map[*rowedit.Early]bool
	working       bool // a goroutine runs work
	rowsAreDirs   bool

	failure   error // of the last commit
	failures  int
	retryAt   time.Time
	checkedAt time.Time // when the newest unconfirmed batch was last seen standing
	lost      error     // why changes last went to lost+found
	untold    []incident
}

// entry is what one path is to become.
type entry struct {
	path string
	name string // to store: the path below the partition, as its writer spelled it
	kind kind
	file *file // for putFile

	replaces string // the version that the path had in the table; empty if none
	fresh    bool   // it is new, though its name may look like a row id or an index
	moved    bool   // the value that it replaces was renamed away, and not removed or overwritten
	from     string // for renameRow
	serial   uint64 // tells apart the entries of one path that have no file

	assumedFree time.Time // when O_EXCL took the name for free, without a look at the latest snapshot

	changed time.Time
	since   time.Time // when it was first found due
}

// due reports whether there is something to commit.
func (e *entry) due() bool {
	f := e.file
	return f == nil || f.closed != nil && (f.origin == nil || f.origin.Serial != f.closed.serial || f.origin.Path != e.path)
}

func (e *entry) isOpen() bool { return e.file != nil && e.file.writers > 0 }

func newQueue(m *Manager, to target, column string) *queue {
	label := path.Join(to.Table.Database, to.Table.Object)
	if to.Branch != "" {
		label += "/branches/" + to.Branch
	}
	sum := sha256.Sum256(mustJSON(to))
	return &queue{
		m: m, target: to, column: column, label: label + "/blobs." + column, key: fmt.Sprintf("%s%x/", changePrefix, sum[:8]),
		turn: make(chan struct{}, 1), wake: make(chan struct{}, 1),
		entries: map[string]*entry{}, top: &folder{}, unsaved: map[string]bool{}, files: map[string]weak.Pointer[file]{},
		spent:   map[string]weak.Pointer[file]{},
		aliases: map[string]string{}, aliasOf: map[string]string{}, wishes: map[*wish]bool{}, holds: map[*wish]bool{},
		early: map[*rowedit.Early]bool{}, spellings: map[string]string{}, unsavedDirs: map[string]bool{},
	}
}

func join(dir, name string) string {
	if dir == "" || name == "" {
		return dir + name
	}
	return dir + "/" + name
}

func split(path string) (dir, name string) {
	slash := strings.LastIndexByte(path, '/')
	return path[:max(slash, 0)], path[slash+1:]
}

func parent(path string) string {
	dir, _ := split(path)
	return dir
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return dir == "" || strings.HasPrefix(path, dir) && (len(path) == len(dir) || path[len(dir)] == '/')
}

// acquire takes the token of a lock that can be given up on.
func acquire(ctx context.Context, lock chan struct{}) error {
	select {
	case lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// locked runs do under q.mu, which a panic does not leave locked.
func (q *queue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

// describe returns a path as messages give it.
func (q *queue) describe(path string) string { return join(q.label, unescape(path)) }

// The methods below need q.mu.

// put sets the entry of a path.
func (q *queue) put(e *entry) {
	dir, name := split(e.path)
	at := q.ensureFolder(dir, e.kind != removeFile && e.kind != removeRow)
	if at.entries == nil {
		at.entries = map[string]*entry{}
	}
	if old := q.entries[e.path]; old != nil && old.moved && e.kind == putFile && e.replaces != "" {
		e.moved = true
	}
	at.entries[name], q.entries[e.path] = e, e
	switch e.kind {
	case putRow:
		q.ensureFolder(e.path, true)
	case removeRow:
		q.setState(q.ensureFolder(e.path, false), e.path, removed)
	}
	if e.file != nil {
		e.file.path, e.file.name = e.path, e.name
	} else if e.serial == 0 {
		e.serial = q.m.serial.Add(1)
	}
	q.touch(e)
}

// touch notes that an entry has changed, which restarts its settling.
func (q *queue) touch(e *entry) {
	e.changed = time.Now()
	q.unsaved[e.path] = true
	q.edits++
}

// drop forgets an entry.
func (q *queue) drop(e *entry) {
	dir, name := split(e.path)
	delete(q.folder(dir).entries, name)
	delete(q.entries, e.path)
	q.touch(e)
	q.prune(e.path, false)
	for dir := parent(e.path); dir != ""; dir = parent(dir) {
		if above := q.entries[dir]; above != nil && above.file != nil {
			q.tidy(above)
		}
	}
}

// tidy drops an entry that leaves its path as the table has it. What a batch in
// flight will make of that path is not known yet.
func (q *queue) tidy(e *entry) {
	if e == nil || q.entries[e.path] != e || q.flying.touches(e) {
		return
	}
	isCommitted := e.file != nil && !e.due() && !e.file.dirty && !q.sharesName(e)
	if isCommitted || (e.kind == removeFile || e.kind == removeRow) && e.replaces == "" {
		q.drop(e)
		if e.file != nil {
			e.file.retain()
		}
	}
}

// sharesName reports whether a file and a directory are taking over from one
// another at an entry's path. Between the two steps of the commit the table has both,
// and only the entry tells which of them to show.
func (q *queue) sharesName(e *entry) bool {
	return (e.kind == putFile || e.kind == removeFile) && e.replaces != "" && q.folder(e.path) != nil
}

// save writes all changes to the entries, and some further records, to staging as one.
func (q *queue) save(puts []staging.Record, deletes []string) {
	q.saveDirs()
	for path := range q.unsaved {
		if e := q.entries[path]; e != nil && !q.isScratch(e) {
			puts = append(puts, q.entryRecord(e))
		} else {
			deletes = append(deletes, q.key+path)
		}
	}
	if len(puts)+len(deletes) == 0 {
		return
	}
	q.unsaved = map[string]bool{}
	q.m.store.Apply(puts, deletes)
	q.startWork()
}

// isScratch reports whether an entry is one of Finder's files, which stay in staging.
func (q *queue) isScratch(e *entry) bool { return e.file != nil && q.m.isScratch(e.path) }

func (m *Manager) isScratch(path string) bool {
	if !m.config.HoldFinderFiles {
		return false
	}
	_, name := split(path)
	return name == ".DS_Store" || strings.HasPrefix(name, "._")
}

// hides reports whether the committed file at a path is being removed or replaced.
func (q *queue) hides(path string) bool {
	if e := q.entries[path]; e != nil {
		return e.kind != renameRow
	}
	stem, _, lostClash := blobindex.CutID(path)
	e := q.entries[stem]
	return lostClash && e != nil && (e.removesOlder() || q.sharesName(e))
}

// removesOlder reports whether older rows of the name go too.
func (e *entry) removesOlder() bool {
	return (e.kind == removeFile || e.kind == removeRow) && !e.moved
}

// intern returns the file object of a committed value. current says that value
// comes from an index that fits the entries as they are now.
func (q *queue) intern(path string, value *blobindex.File, current bool) *file {
	version := value.Version()
	known := q.files[version].Value()
	if known != nil && !current {
		return known
	}
	if known != nil && known.stale == nil && !known.unlinked && known.entry() == nil && known.origin != nil && known.origin.Version == version {
		known.follow(path, value)
		return known
	}
	f := q.newFile()
	if known == nil && q.spent[version].Value() == nil { // otherwise the kernel may have other bytes under this identity
		f.identity = q.identityOf(version)
	}
	f.current = content{size: value.Size(), modTime: value.Row.ModTime(), serial: q.m.serial.Add(1)}
	f.closed = new(f.current)
	f.origin = &origin{Version: version, Serial: f.current.serial}
	f.follow(path, value)
	q.register(f)
	return f
}

// identityOf names a committed file. Its version alone will not do: branches and copies of a table share blob files.
func (q *queue) identityOf(version string) string { return q.key + version }

// spend is called before a version stops leading to the file that it leads to now.
func (q *queue) spend(version string) {
	pointer := q.files[version]
	f := pointer.Value()
	if f == nil || f.identity != q.identityOf(version) || q.spent[version] == pointer {
		return
	}
	q.spent[version] = pointer
	runtime.AddCleanup(f, func(version string) {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.spent[version] == pointer {
			delete(q.spent, version)
		}
	}, version)
}

// keptVersions is how many of a file's versions lead to it. The older ones serve
// listings that were made before a commit.
const keptVersions = 3

// registration is one of the versions that lead to a file.
type registration struct {
	version string
	cleanup runtime.Cleanup
}

// register makes a file the object of the value that it came from.
func (q *queue) register(f *file) {
	pointer := weak.Make(f)
	if q.files[f.origin.Version] == pointer {
		return
	}
	forget := func(version string) {
		if q.files[version] == pointer {
			delete(q.files, version)
		}
	}
	if len(f.versions) == keptVersions {
		f.versions[0].cleanup.Stop()
		q.spend(f.versions[0].version)
		forget(f.versions[0].version)
		f.versions = f.versions[1:]
	}
	q.spend(f.origin.Version)
	q.files[f.origin.Version] = pointer
	f.versions = append(f.versions, registration{f.origin.Version, runtime.AddCleanup(f, func(version string) {
		q.mu.Lock()
		defer q.mu.Unlock()
		forget(version)
	}, f.origin.Version)})
}
