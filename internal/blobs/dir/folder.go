package blobdir

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/staging"
)

// folder is a directory that has entries below it, or that the table does not know of.
type folder struct {
	folders map[string]*folder
	entries map[string]*entry
	state   folderState
	modTime time.Time // of this mount's last change to its names
}

type folderState uint8

const (
	asCommitted folderState = iota
	made                    // it exists, even if no file in the table implies it
	removed                 // it does not, although files that are being removed imply it
)

// The methods below need q.mu.

// folder returns the folder at a path, or nil.
func (q *queue) folder(path string) *folder {
	at := q.top
	for name := range strings.SplitSeq(path, "/") {
		if at != nil && name != "" {
			at = at.folders[name]
		}
	}
	return at
}

// ensureFolder returns the folder at a path. With show, it and its parents exist from now on.
func (q *queue) ensureFolder(path string, show bool) *folder {
	at, end := q.top, -1
	for name := range strings.SplitSeq(path, "/") {
		if end += 1 + len(name); name == "" {
			continue
		}
		if at.folders == nil {
			at.folders = map[string]*folder{}
		}
		if at.folders[name] == nil {
			at.folders[name] = &folder{}
		}
		if at = at.folders[name]; show {
			q.setState(at, path[:end], made)
		}
	}
	return at
}

// prune forgets the folders at and above a path that say nothing any more.
// implied means that a committed file keeps them in existence.
func (q *queue) prune(path string, implied bool) {
	for ; path != ""; path = parent(path) {
		at := q.folder(path)
		if at == nil {
			continue
		}
		if len(at.entries)+len(at.folders) > 0 || at.state == made && !implied || at.state == removed && q.entries[path] != nil && q.entries[path].kind == removeRow {
			return
		}
		q.setState(at, path, asCommitted)
		dir, name := split(path)
		delete(q.folder(dir).folders, name)
	}
}

// walk visits the entries below a folder.
func (at *folder) walk(visit func(*entry)) {
	if at == nil {
		return
	}
	for _, e := range at.entries {
		visit(e)
	}
	for _, child := range at.folders {
		child.walk(visit)
	}
}

func (q *queue) setState(at *folder, path string, state folderState) {
	if (at.state == made) != (state == made) {
		q.unsavedDirs[path] = true
	}
	at.state = state
}

// noteChangeIn moves the time of the directory that a path is in.
func (q *queue) noteChangeIn(path string) {
	if at := q.folder(parent(path)); at != nil {
		at.modTime = time.Now()
	}
}

// yieldToFile forgets empty directories at and below a path where someone else has committed a file.
func (q *queue) yieldToFile(path string) {
	at := q.folder(path)
	if at == nil || q.entries[path] != nil {
		return
	}
	empty := true
	if at.walk(func(*entry) { empty = false }); empty {
		q.forgetFolder(at, path)
		dir, name := split(path)
		delete(q.folder(dir).folders, name)
	}
}

func (q *queue) forgetFolder(at *folder, path string) {
	q.setState(at, path, asCommitted)
	for name, child := range at.folders {
		q.forgetFolder(child, join(path, name))
	}
}

// setSpelling has a partition directory listed under a name. An empty name stands for the usual one.
func (q *queue) setSpelling(path, name string) {
	if q.spellings[path] == name {
		return
	}
	if q.spellings[path], q.unsavedDirs[path] = name, true; name == "" {
		delete(q.spellings, path)
	}
}

// dirsKey begins the keys of a column's dirRecords. It has no table name, so that they follow a rename.
func dirsKey(to target) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", to.Identity, to.Branch, to.Field))
	return fmt.Sprintf("%x/", sum[:8])
}

// saveDirs records the directories that the table does not know of.
func (q *queue) saveDirs() {
	if len(q.unsavedDirs) == 0 {
		return
	}
	var puts []staging.Record
	var deletes []string
	prefix := dirsKey(q.target)
	for path := range q.unsavedDirs {
		at := q.folder(path)
		if record := (dirRecord{Made: at != nil && at.state == made, Spelling: q.spellings[path]}); record != (dirRecord{}) {
			puts = append(puts, staging.Record{Key: prefix + path, Value: mustJSON(record)})
		} else {
			deletes = append(deletes, prefix+path)
		}
	}
	q.unsavedDirs = map[string]bool{}
	q.m.dirs.Apply(puts, deletes)
	q.startWork()
}

func (q *queue) loadDirs() {
	prefix := dirsKey(q.target)
	for _, stored := range q.m.dirs.RecordsWith(prefix) {
		var record dirRecord
		if json.Unmarshal(stored.Value, &record) != nil {
			continue
		}
		path := strings.TrimPrefix(stored.Key, prefix)
		if q.setSpelling(path, record.Spelling); record.Made {
			q.ensureFolder(path, true)
		}
	}
	clear(q.unsavedDirs)
}
