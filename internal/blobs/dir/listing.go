package blobdir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/tree/node"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// listing is the committed entries that still show, and then the staged ones.
type listing struct {
	dir        *dir
	path, name string
	ix         *blobindex.Index
	committed  *blobindex.Listing
	shown      []int32      // which of committed, if not all
	staged     node.Entries // by escaped name

	dirTimes      map[string]time.Time // by escaped name, of the subdirectories that have a folder
	spellings     map[string]string    // as in overlay
	findEscapable sync.Once
	escapable     map[string]bool
	unfiltered    *listing // if a filter may have left out an entry that decides how another is spelled

	overlay *overlay // nil if the files take no writes
	edits   uint64   // overlay.edits at the time
	refusal error
}

func (x *txn) listing(d *dir, path, name string) (*listing, error) {
	o := x.overlay
	path, err := x.dealias(path)
	if err != nil {
		return nil, err
	}
	committed, err := x.list(path)
	if err != nil {
		return nil, err
	}
	ix, _ := x.index()
	l := &listing{dir: d, path: path, name: name, ix: ix, committed: committed, edits: o.edits, refusal: x.refusal(ix)}
	if l.refusal == nil {
		l.overlay = o
	}
	if dirs, _ := ix.Split(path); len(dirs) < ix.Levels() {
		l.spellings = maps.Clone(o.spellings)
	}
	at := o.folder(path)
	if at == nil || len(at.entries)+len(at.folders) == 0 {
		return l, nil
	}

	for i := 0; i < committed.Len() && len(at.folders) > 0; i++ {
		if !committed.IsDir(i) && at.folders[committed.Name(i)] != nil {
			o.yieldToFile(paths.Join(path, committed.Name(i)))
		}
	}

	staged := map[string]node.Node{}
	l.dirTimes = map[string]time.Time{}
	for child, sub := range at.folders {
		if l.dirTimes[child] = o.dirTime(ix, paths.Join(path, child)); sub.state == made {
			staged[child] = l.subdir(child, nil)
		}
	}
	for child, e := range at.entries {
		if e.file != nil {
			staged[child] = e.file
		}
	}
	l.shown = make([]int32, 0, committed.Len())
	for i := range committed.Len() {
		child, isDir := committed.Name(i), committed.IsDir(i)
		sub := at.folders[child]
		_, stagedDir := staged[child].(*dir)
		switch {
		case isDir && stagedDir:
			delete(staged, child)
		case staged[child] != nil, isDir && sub != nil && sub.state == removed:
			continue
		case (!isDir || ix.RowsAreDirs()) && o.hides(paths.Join(path, child)):
			continue
		}
		l.shown = append(l.shown, int32(i))
	}
	for _, child := range slices.Sorted(maps.Keys(staged)) {
		l.staged = append(l.staged, node.Entry{Name: child, Node: staged[child]})
	}
	return l, nil
}

func (l *listing) subdir(child string, committed *blobindex.Entry) *dir {
	path, name := paths.Join(l.path, child), paths.Join(l.name, blobindex.Unescape(child))
	if _, rest := l.ix.Split(path); rest == "" {
		name = ""
	}
	return l.dir.subdir(path, name, cmp.Or(l.dirTimes[child], l.ix.Committed()), committed)
}

func (l *listing) Len() int {
	if l.shown == nil {
		return l.committed.Len()
	}
	return len(l.shown) + len(l.staged)
}

func (l *listing) At(i int) node.Entry {
	entry := l.escapedAt(i)
	entry.Name = l.listedName(entry.Name)
	return entry
}

func (l *listing) escapedAt(i int) node.Entry {
	if l.shown != nil {
		if i >= len(l.shown) {
			return l.staged[i-len(l.shown)]
		}
		i = int(l.shown[i])
	}
	committed := l.committed.At(i)
	entry := node.Entry{Name: committed.Name}
	switch {
	case committed.File == nil:
		entry.Node = l.subdir(committed.Name, &committed)
	case l.overlay == nil:
		entry.Node = unwritable(committed.File, l.refusal)
	default:
		l.overlay.mu.Lock()
		defer l.overlay.mu.Unlock()
		entry.Node = l.overlay.intern(paths.Join(l.path, committed.Name), committed.File, l.edits == l.overlay.edits)
	}
	return entry
}

// segment returns the escaped name of entry i.
func (l *listing) segment(i int) string {
	switch {
	case l.shown == nil:
		return l.committed.Name(i)
	case i < len(l.shown):
		return l.committed.Name(int(l.shown[i]))
	}
	return l.staged[i-len(l.shown)].Name
}

func (l *listing) listedName(segment string) string {
	if dirs, _ := l.ix.Split(l.path); len(dirs) < l.ix.Levels() {
		return cmp.Or(l.spellings[paths.Join(l.path, segment)], blobindex.ListedPartition(segment))
	}
	name, _ := blobindex.ListedName(segment, cmp.Or(l.unfiltered, l).hasSegment)
	return name
}

// spellAsUnfiltered gives a filtered listing the names of the whole one. Only those with an escaped tilde can differ.
func (l *listing) spellAsUnfiltered(ctx context.Context) error {
	for i := range l.Len() {
		if segment := l.segment(i); blobindex.Unescape(segment) != segment {
			all, err := l.ix.Where(nil).List(ctx, l.path)
			l.unfiltered = &listing{committed: all}
			return err
		}
	}
	return nil
}

// hasSegment is a blobindex.Exists that never fails. It knows only the segments
// that escaping would change, since no others are asked for.
func (l *listing) hasSegment(segment string) (bool, error) {
	l.findEscapable.Do(func() {
		l.escapable = map[string]bool{}
		for i := range l.Len() {
			if other := l.segment(i); blobindex.Escape(other) != other {
				l.escapable[other] = true
			}
		}
	})
	return l.escapable[segment], nil
}
