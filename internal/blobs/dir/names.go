package blobdir

import (
	"cmp"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// maxAliases is how many written names, in all tables together, go on opening files that have no stored name.
const maxAliases = 200_000

// child finds what a name in a directory stands for.
func (x *txn) child(d *dir, name string) (stat, error) {
	ix, err := x.index()
	if err != nil {
		return stat{}, err
	}
	here, err := x.dealias(d.path)
	if err != nil {
		return stat{}, err
	}
	in := blobindex.Directory{Shape: ix.Shape, Path: here, Stored: d.name}
	in.List = func() (*blobindex.Listing, error) { return x.list(here) }
	in.Exists = func(segment string) (bool, error) {
		s, err := x.statAliased(paths.Join(here, segment), "")
		return s.exists(), err
	}
	path, stored, err := in.Spell(name)
	if err != nil {
		return stat{}, err
	}
	s, err := x.statAliased(path, stored)
	// A file that lost a clash keeps its row when it is removed and made again, as by tar.
	if stem, _, lostClash := blobindex.CutID(name); lostClash && err == nil && !s.exists() {
		if x.overlay.entries[paths.Join(here, name)] != nil && x.overlay.entries[paths.Join(here, stem)] == nil {
			return x.stat(paths.Join(here, name), stored)
		}
	}
	_, segment := paths.Split(s.path)
	if ix.LevelOf(s.path) == blobindex.PartitionLevel {
		s.respelled = name != cmp.Or(x.overlay.spellings[s.path], blobindex.ListedPartition(segment))
	} else {
		s.respelled = name != blobindex.Unescape(segment)
		if s.respelled && name == segment && err == nil {
			var listed string
			listed, err = blobindex.ListedName(segment, in.Exists)
			s.escaped = listed != name
		}
	}
	return s, err
}

// literal returns what a new file of a child's name would be. An escaped name opens
// another file, but a whole file that is written under it gets that very name.
func (x *txn) literal(d *dir, s stat) (stat, error) {
	if !s.escaped || s.isDir {
		return s, nil
	}
	dir, name := paths.Split(s.path)
	return x.statAliased(paths.Join(dir, blobindex.Escape(name)), paths.Join(d.name, name))
}

func (x *txn) statAliased(path, name string) (stat, error) {
	path, err := x.dealias(path)
	if err != nil {
		return stat{}, err
	}
	return x.stat(path, name)
}

// dealias returns the path that a written name stands for, while that is still
// there and the name is not the id of another.
func (x *txn) dealias(path string) (string, error) {
	shown, found := x.overlay.aliases[path]
	if !found || x.overlay.entries[path] != nil {
		return path, nil
	}
	if itself, err := x.lookup(path); itself != nil || err != nil {
		return path, err
	}
	if x.overlay.entries[shown] != nil {
		return shown, nil
	}
	if committed, err := x.lookup(shown); committed == nil || err != nil {
		return path, err
	}
	return shown, nil
}

// alias is one of overlay.aliases.
type alias struct {
	overlay        *overlay
	written, shown string
}

// setAlias lets the name that a file was written under go on opening it. It needs overlay.mu, as does dropAlias.
func (o *overlay) setAlias(written, shown string) {
	if written == shown {
		return
	}
	o.dropAlias(written)
	o.dropAlias(o.aliasOf[shown])
	o.aliases[written], o.aliasOf[shown] = shown, written
	o.m.mu.Lock()
	defer o.m.mu.Unlock()
	if oldest, full := o.m.aliases.add(alias{o, written, shown}); full && oldest.overlay == o {
		oldest.drop()
	} else if full {
		o.m.expiredAliases = append(o.m.expiredAliases, oldest)
	}
}

// drop needs its overlay's mu.
func (a alias) drop() {
	if a.overlay.aliases[a.written] == a.shown {
		a.overlay.dropAlias(a.written)
	}
}

func (o *overlay) dropAlias(written string) {
	if shown, found := o.aliases[written]; found {
		delete(o.aliases, written)
		delete(o.aliasOf, shown)
	}
}

// dropExpiredAliases locks other overlays, so the caller may hold no overlay's mu.
func (m *Manager) dropExpiredAliases() {
	m.mu.Lock()
	expired := m.expiredAliases
	m.expiredAliases = nil
	m.mu.Unlock()
	for _, a := range expired {
		a.overlay.locked(a.drop)
	}
}
