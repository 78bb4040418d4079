package blobdir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/blobindex"
	"github.com/paimonfs/paimonfs/internal/node"
	"github.com/paimonfs/paimonfs/internal/scan"
	"github.com/paimonfs/paimonfs/spec"
)

// dir is blobs/ or a directory below it.
type dir struct {
	m      *Manager
	table  catalog.Table
	column string
	view   *scan.View // nil for the latest
	last   *lastIndex // of the latest, if it has no queue

	path, name string // as in entry
	modTime    time.Time
	row        *blobindex.Row // if it was found as an ARRAY or MAP row
}

var _ interface {
	node.MutableDir
	node.Syncer
	node.Annotated
} = (*dir)(nil)

func (d *dir) takesWrites() bool { return d.m.store != nil && d.view == nil }

// expired is the Attr.Expires of all that is writable below a blob directory. A
// name can be removed or renamed under another spelling, so the kernel may keep none.
var expired = time.Unix(0, 0)

// Attr implements node.Node.
func (d *dir) Attr() node.Attr {
	attr := node.Attr{ModTime: d.modTime, Writable: d.takesWrites()}
	if attr.Writable && d.path != "" {
		attr.Expires = expired
	}
	return attr
}

// Xattrs implements node.Annotated.
func (d *dir) Xattrs(ctx context.Context) (map[string][]byte, error) {
	if d.row == nil {
		return nil, nil
	}
	return d.row.Xattrs(ctx)
}

// subdir returns a directory below d. committed may be nil.
func (d *dir) subdir(ix *blobindex.Index, path, name string, committed *blobindex.Entry) *dir {
	child := *d
	child.path, child.name, child.modTime, child.row = path, name, ix.Committed(), nil
	if committed != nil && committed.Row != nil {
		child.row, child.modTime = committed.Row, committed.Row.ModTime()
	}
	return &child
}

// readOnlyIndex serves a directory that has no queue.
func (d *dir) readOnlyIndex(ctx context.Context) (*blobindex.Index, error) {
	if d.view != nil {
		return blobindex.Open(ctx, d.view, d.column, d.m.sources())
	}
	view, err := scan.Latest(ctx, d.table, d.m.config.Policy)
	if err != nil {
		return nil, err
	}
	return d.last.of(view, func() (*blobindex.Index, error) { return blobindex.Open(ctx, view, d.column, d.m.sources()) })
}

func (d *dir) transact(ctx context.Context, body func(*txn) error) error {
	q, err := d.m.queueFor(ctx, d.table, d.column)
	if err != nil {
		return err
	}
	return q.transact(ctx, body)
}

// Lookup implements node.Dir.
func (d *dir) Lookup(ctx context.Context, name string) (found node.Node, err error) {
	if !d.takesWrites() {
		return d.lookupReadOnly(ctx, name)
	}
	err = d.transact(ctx, func(x *txn) error {
		s, err := x.child(d, name)
		if err != nil {
			return err
		}
		switch ix, _ := x.index(); {
		case s.file != nil:
			found = s.file
		case s.isDir:
			found = d.subdir(ix, s.path, s.name, s.committed)
		case s.committed != nil:
			found = unwritable(s.committed.File, x.refusal(ix))
		default:
			return node.ErrNotFound
		}
		return nil
	})
	return found, err
}

func unwritable(value *blobindex.File, reason error) node.Node {
	if reason == nil || value.Err() != nil {
		return value.Node()
	}
	return refusedFile{value, reason}
}

func (d *dir) lookupReadOnly(ctx context.Context, name string) (node.Node, error) {
	ix, err := d.readOnlyIndex(ctx)
	if err != nil {
		return nil, err
	}
	paths, stored, err := spell(ix.Shape, d.path, d.name, name)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		switch committed, err := ix.Lookup(ctx, path); {
		case err != nil:
			return nil, err
		case committed == nil:
		case committed.File != nil:
			return committed.File.Node(), nil
		default:
			return d.subdir(ix, path, stored, committed), nil
		}
	}
	return nil, node.ErrNotFound
}

// List implements node.Dir.
func (d *dir) List(ctx context.Context) (node.Listing, error) {
	var l *listing
	var err error
	if d.takesWrites() {
		err = d.transact(ctx, func(x *txn) (err error) {
			l, err = x.listing(d, d.path, d.name)
			return err
		})
	} else {
		l = &listing{dir: d, path: d.path, name: d.name}
		if l.ix, err = d.readOnlyIndex(ctx); err == nil {
			l.committed, err = l.ix.List(ctx, d.path)
		}
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// listing is the committed entries that still show, and then the staged ones.
type listing struct {
	dir        *dir
	path, name string
	ix         *blobindex.Index
	committed  *blobindex.Listing
	shown      []int32 // which of committed, if not all
	staged     node.Entries

	q       *queue // nil if the files take no writes
	edits   uint64 // q.edits at the time
	refusal error
}

func (x *txn) listing(d *dir, path, name string) (*listing, error) {
	q := x.q
	path, err := x.dealias(path)
	if err != nil {
		return nil, err
	}
	committed, err := x.list(path)
	if err != nil {
		return nil, err
	}
	ix, _ := x.index()
	l := &listing{dir: d, path: path, name: name, ix: ix, committed: committed, edits: q.edits, refusal: x.refusal(ix)}
	if l.refusal == nil {
		l.q = q
	}
	at := q.folder(path)
	if at == nil || len(at.entries)+len(at.folders) == 0 {
		return l, nil
	}

	staged := map[string]node.Node{}
	for child, sub := range at.folders {
		if sub.state == made {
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
		case (!isDir || ix.RowsAreDirs()) && q.hides(join(path, child)):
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
	path, name := join(l.path, child), join(l.name, child)
	if _, rest := l.ix.Split(path); rest == "" {
		name = ""
	}
	return l.dir.subdir(l.ix, path, name, committed)
}

func (l *listing) Len() int {
	if l.shown == nil {
		return l.committed.Len()
	}
	return len(l.shown) + len(l.staged)
}

func (l *listing) At(i int) node.Entry {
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
	case l.q == nil:
		entry.Node = unwritable(committed.File, l.refusal)
	default:
		l.q.mu.Lock()
		defer l.q.mu.Unlock()
		entry.Node = l.q.intern(join(l.path, committed.Name), committed.File, l.edits == l.q.edits)
	}
	return entry
}

// Sync implements node.Syncer.
func (d *dir) Sync(ctx context.Context) error {
	if !d.takesWrites() {
		return nil
	}
	q, err := d.m.queueFor(ctx, d.table, d.column)
	if err != nil {
		return err
	}
	return q.withLosses(ctx, d.path, q.syncBelow(ctx, d.path))
}

// Hold keeps all that is at and below the directory from being committed
// unasked, until release is called. A Sync still commits it.
func (d *dir) Hold() (release func()) {
	if !d.takesWrites() {
		return func() {}
	}
	q, err := d.m.queueFor(d.m.ctx, d.table, d.column)
	if err != nil { // then nothing can be written to it either
		return func() {}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	hold := &wish{func(e *entry) bool { return q.isBelow(e, d.path) }}
	q.holds[hold] = true
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		delete(q.holds, hold)
	}
}

// Canonical returns one path for all the names that lead to one file, whether or
// not it exists yet. A file that has been given a row id keeps the path that it was written under.
func (d *dir) Canonical(ctx context.Context, name string) (path string, err error) {
	if err := d.checkTakesWrites(); err != nil {
		return "", err
	}
	err = d.transact(ctx, func(x *txn) error {
		s, err := x.child(d, name)
		path = cmp.Or(x.q.aliasOf[s.path], s.path)
		return err
	})
	return path, err
}

// Describe returns the table's schema, the BLOB column and, if the directory is
// an ARRAY row, that row's name. The schema is nil if it cannot be read.
func (d *dir) Describe() (schema *spec.Schema, column, row string) {
	if d.view != nil {
		schema = d.view.Schema
	} else if latest, _, err := d.table.LatestSchema(d.m.ctx); err == nil {
		schema = latest
	} else {
		return nil, d.column, ""
	}
	if shape, err := blobindex.ShapeOf(schema, d.column); err == nil && shape.RowsAreDirs() {
		row = d.name
	}
	return schema, d.column, row
}
