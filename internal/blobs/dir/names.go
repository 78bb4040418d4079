package blobdir

import (
	"cmp"
	"strings"
	"syscall"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
)

// maxAliases is how many written names, in all tables together, go on opening files that have no stored name.
const maxAliases = 200_000

// directory is what spell needs to know of the directory that a name is in.
type directory struct {
	shape      *blobindex.Shape
	path, name string // as in entry
	exists     blobindex.Exists
	list       func() (*blobindex.Listing, error)
}

// spell returns the path that a name in the directory stands for, and the name to store for it.
func (d directory) spell(name string) (path, stored string, err error) {
	if len(name) > blobindex.MaxName {
		return "", "", refusal.Errorf(syscall.ENAMETOOLONG, "a name may have at most %d bytes", blobindex.MaxName)
	}
	if dirs, _ := d.shape.Split(d.path); len(dirs) < d.shape.Levels() {
		if readable, err := d.shape.Partitions.Canonical(append(dirs, name)); err == nil {
			name = readable[len(dirs)]
		}
		return join(d.path, name), "", nil
	}
	segment, err := blobindex.SegmentOf(name, d.exists)
	if err == nil && blobindex.IsAbbreviation(name) {
		segment, err = d.expand(segment)
	}
	if segment != blobindex.Escape(name) { // it is another spelling
		name = blobindex.Unescape(segment)
	}
	return join(d.path, segment), join(d.name, name), err
}

func (d directory) expand(abbreviation string) (string, error) {
	if found, err := d.exists(abbreviation); found || err != nil {
		return abbreviation, err
	}
	listing, err := d.list()
	if err != nil {
		return "", err
	}
	return listing.Expand(abbreviation), nil
}

// unescape returns a path with each name as it was written.
func unescape(path string) string {
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		segments[i] = blobindex.Unescape(segment)
	}
	return strings.Join(segments, "/")
}

// storedName returns the name to store for a committed path.
func storedName(shape *blobindex.Shape, path string) string {
	_, rest := shape.Split(path)
	return unescape(rest)
}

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
	in := directory{shape: ix.Shape, path: here, name: d.name}
	in.list = func() (*blobindex.Listing, error) { return x.list(here) }
	in.exists = func(segment string) (bool, error) {
		s, err := x.statAliased(join(here, segment), "")
		return s.exists(), err
	}
	path, stored, err := in.spell(name)
	if err != nil {
		return stat{}, err
	}
	s, err := x.statAliased(path, stored)
	// A file that lost a clash keeps its row when it is removed and made again, as by tar.
	if stem, _, lostClash := blobindex.CutID(name); lostClash && err == nil && !s.exists() {
		if x.q.entries[join(here, name)] != nil && x.q.entries[join(here, stem)] == nil {
			return x.stat(join(here, name), stored)
		}
	}
	_, segment := split(s.path)
	if levelOf(ix.Shape, s.path) == partitionLevel {
		s.respelled = name != cmp.Or(x.q.spellings[s.path], blobindex.ListedPartition(segment))
	} else {
		s.respelled = name != blobindex.Unescape(segment)
		if s.respelled && name == segment && err == nil {
			var listed string
			listed, err = blobindex.ListedName(segment, in.exists)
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
	dir, name := split(s.path)
	return x.statAliased(join(dir, blobindex.Escape(name)), join(d.name, name))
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
	shown, found := x.q.aliases[path]
	if !found || x.q.entries[path] != nil {
		return path, nil
	}
	if itself, err := x.lookup(path); itself != nil || err != nil {
		return path, err
	}
	if x.q.entries[shown] != nil {
		return shown, nil
	}
	if committed, err := x.lookup(shown); committed == nil || err != nil {
		return path, err
	}
	return shown, nil
}

// alias is one of queue.aliases.
type alias struct {
	q              *queue
	written, shown string
}

// setAlias lets the name that a file was written under go on opening it. It needs q.mu, as does dropAlias.
func (q *queue) setAlias(written, shown string) {
	if written == shown {
		return
	}
	q.dropAlias(written)
	q.dropAlias(q.aliasOf[shown])
	q.aliases[written], q.aliasOf[shown] = shown, written
	q.m.mu.Lock()
	defer q.m.mu.Unlock()
	if oldest, full := q.m.aliases.add(alias{q, written, shown}); full {
		q.m.expiredAliases = append(q.m.expiredAliases, oldest)
	}
}

func (q *queue) dropAlias(written string) {
	if shown, found := q.aliases[written]; found {
		delete(q.aliases, written)
		delete(q.aliasOf, shown)
	}
}

// dropExpiredAliases locks other queues, so the caller may hold no queue's mu.
func (m *Manager) dropExpiredAliases() {
	m.mu.Lock()
	expired := m.expiredAliases
	m.expiredAliases = nil
	m.mu.Unlock()
	for _, a := range expired {
		a.q.locked(func() {
			if a.q.aliases[a.written] == a.shown {
				a.q.dropAlias(a.written)
			}
		})
	}
}
