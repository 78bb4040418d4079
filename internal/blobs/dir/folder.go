package blobdir

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/internal/write/staging"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
	blobplan "github.com/paimonfs/paimonfs/internal/blobs/plan"
	"github.com/paimonfs/paimonfs/internal/write/outbox"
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

// folders is the directories of an overlay.
type folders struct {
	top         *folder
	spellings   map[string]string // by path, the partition directories that were made under an unusual name
	unsavedDirs map[string]bool   // paths whose dirRecords are out of date
}

func newFolders() folders {
	return folders{top: &folder{}, spellings: map[string]string{}, unsavedDirs: map[string]bool{}}
}

// The methods below need overlay.mu.

// folder returns the folder at a path, or nil.
func (o *overlay) folder(path string) *folder {
	at := o.top
	for name := range strings.SplitSeq(path, "/") {
		if at != nil && name != "" {
			at = at.folders[name]
		}
	}
	return at
}

// ensureFolder returns the folder at a path. With show, it and its parents exist from now on.
func (o *overlay) ensureFolder(path string, show bool) *folder {
	at, end := o.top, -1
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
			o.setState(at, path[:end], made)
		}
	}
	return at
}

// prune forgets the folders at and above a path that say nothing any more.
// implied means that a committed file keeps them in existence.
func (o *overlay) prune(path string, implied bool) {
	for ; path != ""; path = paths.Parent(path) {
		at := o.folder(path)
		if at == nil {
			continue
		}
		if len(at.entries)+len(at.folders) > 0 || at.state == made && !implied || at.state == removed && o.entries[path] != nil && o.entries[path].kind == blobplan.RemoveRow {
			return
		}
		o.setState(at, path, asCommitted)
		dir, name := paths.Split(path)
		delete(o.folder(dir).folders, name)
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

func (o *overlay) setState(at *folder, path string, state folderState) {
	if (at.state == made) != (state == made) {
		o.unsavedDirs[path] = true
	}
	at.state = state
}

// noteChangeIn moves the time of the directory that a path is in.
func (o *overlay) noteChangeIn(path string) {
	if at := o.folder(paths.Parent(path)); at != nil {
		at.modTime = time.Now()
	}
}

// yieldToFile forgets empty directories at and below a path where someone else has committed a file.
func (o *overlay) yieldToFile(path string) {
	at := o.folder(path)
	if at == nil || o.entries[path] != nil {
		return
	}
	empty := true
	if at.walk(func(*entry) { empty = false }); empty {
		o.forgetFolder(at, path)
		dir, name := paths.Split(path)
		delete(o.folder(dir).folders, name)
	}
}

func (o *overlay) forgetFolder(at *folder, path string) {
	o.setState(at, path, asCommitted)
	for name, child := range at.folders {
		o.forgetFolder(child, paths.Join(path, name))
	}
}

// setSpelling has a partition directory listed under a name. An empty name stands for the usual one.
func (o *overlay) setSpelling(path, name string) {
	if o.spellings[path] == name {
		return
	}
	if o.spellings[path], o.unsavedDirs[path] = name, true; name == "" {
		delete(o.spellings, path)
	}
}

// dirsKey begins the keys of a column's dirRecords. It has no table name, so that they follow a rename.
func dirsKey(to outbox.Target) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s\x00%s\x00%d", to.Identity, to.Branch, to.Field))
	return fmt.Sprintf("%x/", sum[:8])
}

// saveDirs records the directories that the table does not know of.
func (o *overlay) saveDirs() {
	if len(o.unsavedDirs) == 0 {
		return
	}
	var puts []staging.Record
	var deletes []string
	prefix := dirsKey(o.target)
	for path := range o.unsavedDirs {
		at := o.folder(path)
		if record := (dirRecord{Made: at != nil && at.state == made, Spelling: o.spellings[path]}); record != (dirRecord{}) {
			puts = append(puts, staging.Record{Key: prefix + path, Value: outbox.JSON(record)})
		} else {
			deletes = append(deletes, prefix+path)
		}
	}
	o.unsavedDirs = map[string]bool{}
	o.m.outbox.Directories().Apply(puts, deletes)
	o.queue.Schedule()
}

func (o *overlay) loadDirs() {
	prefix := dirsKey(o.target)
	for _, stored := range o.m.outbox.Directories().RecordsWith(prefix) {
		var record dirRecord
		if json.Unmarshal(stored.Value, &record) != nil {
			continue
		}
		path := strings.TrimPrefix(stored.Key, prefix)
		if o.setSpelling(path, record.Spelling); record.Made {
			o.ensureFolder(path, true)
		}
	}
	clear(o.unsavedDirs)
}
