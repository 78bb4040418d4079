package blobdir

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/spec"

	"github.com/paimonfs/paimonfs/internal/blobs/paths"
)

// dir is blobs/ or a directory below it.
type dir struct {
	m      *Manager
	table  catalog.Table
	column string
	view   *plan.View   // nil for the latest
	filter *filter.Expr // nil for all rows
	last   *lastIndex   // of the latest, if it has no overlay

	path, name string // as in entry
	modTime    time.Time
	row        *blobindex.Row // if it was found as an ARRAY or MAP row
	respelled  bool           // as in stat, of it or of a directory above it
	spelled    string         // the escaped names and partitions, among those, that are not the listed ones
}

var _ interface {
	node.MutableDir
	node.Syncer
	node.Annotated
	node.Timed
	node.ConditionalCreator
} = (*dir)(nil)

func (d *dir) takesWrites() bool { return d.m.outbox != nil && d.view == nil && d.filter == nil }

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

// ModTime implements node.Timed. Any commit moves it, as does a staged change to the directory's names.
func (d *dir) ModTime(ctx context.Context) (t time.Time, err error) {
	switch {
	case d.row != nil:
		return d.modTime, nil
	case !d.takesWrites():
		return d.committedTime(ctx)
	}
	err = d.transact(ctx, func(x *txn) error {
		ix, err := x.index()
		if err == nil {
			t = x.overlay.dirTime(ix, d.path)
		}
		return err
	})
	return t, err
}

func (d *dir) committedTime(ctx context.Context) (time.Time, error) {
	if d.view != nil {
		return commitTime(d.view.Snapshot), nil
	}
	latest, err := d.table.LatestSnapshot(ctx)
	return commitTime(latest), err
}

func commitTime(s *spec.Snapshot) time.Time {
	if s == nil {
		return time.Time{}
	}
	return time.UnixMilli(s.TimeMillis)
}

// dirTime needs overlay.mu.
func (o *overlay) dirTime(ix *blobindex.Index, path string) time.Time {
	if at := o.folder(path); at != nil && at.modTime.After(ix.Committed()) {
		return at.modTime
	}
	return ix.Committed()
}

// Xattrs implements node.Annotated.
func (d *dir) Xattrs(ctx context.Context) (map[string][]byte, error) {
	if d.row == nil {
		return nil, nil
	}
	return d.row.Xattrs(ctx)
}

// subdir returns a directory below d. committed may be nil.
func (d *dir) subdir(path, name string, modTime time.Time, committed *blobindex.Entry) *dir {
	child := *d
	child.path, child.name, child.modTime, child.row = path, name, modTime, nil
	if committed != nil && committed.Row != nil {
		child.row, child.modTime = committed.Row, committed.Row.ModTime()
	}
	return &child
}

// readOnlyIndex serves a directory that has no overlay.
func (d *dir) readOnlyIndex(ctx context.Context) (*blobindex.Index, error) {
	open := func(view *plan.View) (*blobindex.Index, error) {
		ix, err := blobindex.Open(ctx, view, d.column, d.m.config.Sources)
		if err != nil {
			return nil, err
		}
		return ix.Where(d.filter), nil
	}
	if d.view != nil {
		return open(d.view)
	}
	view, err := plan.Latest(ctx, d.table, d.m.config.Policy)
	if err != nil {
		return nil, err
	}
	return d.last.of(view, func() (*blobindex.Index, error) { return open(view) })
}

func (d *dir) transact(ctx context.Context, body func(*txn) error) error {
	o, err := d.m.overlayFor(ctx, d.table, d.column)
	if err != nil {
		return err
	}
	return o.transact(ctx, body)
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
		ix, _ := x.index()
		if s.exists() && s.respelled {
			x.noteVisit(&x.overlay.visits.respelled, s.path)
		} else if !s.exists() && ix.Nameless(s.path) {
			x.noteVisit(&x.overlay.visits.missed, paths.Parent(s.path))
		}
		switch {
		case s.file != nil && s.escaped && time.Now().Before(s.file.found.hiddenUntil):
			return refusal.ErrNotFound
		case s.file != nil:
			s.file.found.in, s.file.found.escaped, found = d.spelled, s.escaped, s.file
		case s.isDir:
			child := d.subdir(s.path, s.name, x.overlay.dirTime(ix, s.path), s.committed)
			child.respelled, found = d.respelled || s.respelled, child
			if s.escaped || s.respelled && ix.LevelOf(s.path) == blobindex.PartitionLevel {
				child.spelled = paths.Join(d.spelled, name)
			}
		case s.committed != nil:
			found = unwritable(s.committed.File, x.refusal(ix))
		case x.refusal(ix) != nil:
			return refusal.ErrNotFound
		default:
			return cmp.Or(x.catchUpToMiss(s.path), refusal.ErrNotFound)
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
	// Rows that a filter leaves out still decide how a name is spelled.
	in := blobindex.Directory{Shape: ix.Shape, Path: d.path, Stored: d.name, Exists: ix.Where(nil).In(ctx, d.path)}
	in.List = func() (*blobindex.Listing, error) { return ix.List(ctx, d.path) }
	path, stored, err := in.Spell(name)
	if err != nil {
		return nil, err
	}
	switch committed, err := ix.Lookup(ctx, path); {
	case committed == nil:
		return nil, cmp.Or(err, refusal.ErrNotFound)
	case committed.File != nil:
		return committed.File.Node(), nil
	default:
		return d.subdir(path, stored, ix.Committed(), committed), nil
	}
}

// List implements node.Dir.
func (d *dir) List(ctx context.Context) (node.Listing, error) {
	var l *listing
	var err error
	if d.takesWrites() {
		err = d.transact(ctx, func(x *txn) (err error) {
			if l, err = x.listing(d, d.path, d.name); err == nil {
				x.noteVisit(&x.overlay.visits.listed, l.path)
			}
			return err
		})
	} else {
		l = &listing{dir: d, path: d.path, name: d.name}
		if l.ix, err = d.readOnlyIndex(ctx); err == nil {
			l.committed, err = l.ix.List(ctx, d.path)
		}
		if err == nil && d.filter != nil {
			err = l.spellAsUnfiltered(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Sync implements node.Syncer.
func (d *dir) Sync(ctx context.Context) error {
	if !d.takesWrites() {
		return nil
	}
	o, err := d.m.overlayFor(ctx, d.table, d.column)
	if err != nil {
		return err
	}
	o.visits.reset()
	err = o.queue.SyncClosed(ctx, o.below(d.path))
	return errors.Join(o.queue.WithLosses(ctx, blobindex.UnescapePath(d.path), err), d.m.outbox.Directories().Sync())
}

// Hold keeps all that is at and below the directory from being committed
// unasked, until release is called. A Sync still commits it.
func (d *dir) Hold() (release func()) {
	if !d.takesWrites() {
		return func() {}
	}
	o, err := d.m.overlayFor(d.m.outbox.Context(), d.table, d.column)
	if err != nil { // then nothing can be written to it either
		return func() {}
	}
	return o.queue.Hold(o.below(d.path))
}

// Canonical returns one path for all the names that may lead to one file, whether or
// not it exists yet. A file that has been given a row id keeps the path that it was written under.
func (d *dir) Canonical(ctx context.Context, name string) (path string, err error) {
	if err := d.checkTakesWrites(); err != nil {
		return "", err
	}
	err = d.transact(ctx, func(x *txn) error {
		s, err := x.child(d, name)
		path = cmp.Or(x.overlay.aliasOf[s.path], s.path)
		return err
	})
	// Whether a%7E1 leads to a~1 depends on which of them is made first.
	segments := strings.Split(path, "/")
	for i, segment := range segments {
		if name := blobindex.Unescape(segment); blobindex.Unescape(name) != name {
			segments[i] = name
		}
	}
	return strings.Join(segments, "/"), err
}

// Describe returns the table's schema, the BLOB column and, if the directory is
// an ARRAY row, that row's name. The schema is nil if it cannot be read.
func (d *dir) Describe() (schema *spec.Schema, column, row string) {
	if d.view != nil {
		schema = d.view.Schema
	} else if latest, _, err := d.table.LatestSchema(context.Background()); err == nil {
		schema = latest
	} else {
		return nil, d.column, ""
	}
	if field, found := schema.Field(d.column); found && field.Type.Kind != spec.Blob {
		row = d.name
	}
	return schema, d.column, row
}
