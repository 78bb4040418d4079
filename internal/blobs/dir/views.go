package blobdir

import (
	"cmp"
	"context"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/data/filter"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

var errFiltered = refusal.Errorf(syscall.EROFS, "where/FILTER/blobs/ is a read-only view; change its files in the table's own blobs/")

// Selection is some committed values of a BLOB column.
type Selection struct {
	Table  catalog.Table
	View   *plan.View // nil for the latest
	Column string
	Filter *filter.Expr // nil for all rows
}

func (m *Manager) selected(s Selection) *dir {
	return &dir{m: m, table: s.Table, column: s.Column, view: s.View, filter: s.Filter, last: &lastIndex{}}
}

// DirWhere returns the read-only directory of a selection that has a filter.
func (m *Manager) DirWhere(s Selection) node.Dir { return m.selected(s) }

// DirBy returns a read-only directory that has one for each value of a column, with the files of the rows that have the value.
func (m *Manager) DirBy(s Selection, column string) node.Dir {
	return &classesDir{classified{source: m.selected(s), by: column}}
}

// classified is what the directories at and below by/COLUMN/ share.
type classified struct {
	source  *dir
	by      string
	modTime time.Time
}

func (c classified) Attr() node.Attr { return node.Attr{ModTime: c.modTime} }

// ModTime implements node.Timed.
func (c classified) ModTime(ctx context.Context) (time.Time, error) {
	return c.source.committedTime(ctx)
}

// classesDir is by/COLUMN/.
type classesDir struct{ classified }

func (d *classesDir) classes(ctx context.Context) (classListing, error) {
	ix, err := d.source.readOnlyIndex(ctx)
	if err != nil {
		return classListing{}, err
	}
	classes, err := ix.Classes(ctx, d.by)
	return classListing{classified{d.source, d.by, ix.Committed()}, classes}, err
}

func (d *classesDir) List(ctx context.Context) (node.Listing, error) { return d.classes(ctx) }

func (d *classesDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	l, err := d.classes(ctx)
	if err != nil || !l.classes.Has(name) {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	return &classDir{l.classified, name}, nil
}

type classListing struct {
	classified
	classes *blobindex.Classes
}

func (l classListing) Len() int { return len(l.classes.Names) }

func (l classListing) At(i int) node.Entry {
	return node.Entry{Name: l.classes.Names[i], Node: &classDir{l.classified, l.classes.Names[i]}}
}

// classDir is by/COLUMN/VALUE/.
type classDir struct {
	classified
	class string
}

func (d *classDir) find(ctx context.Context, name string) (*blobindex.Entry, error) {
	ix, err := d.source.readOnlyIndex(ctx)
	if err != nil {
		return nil, err
	}
	entry, err := ix.LookupInClass(ctx, d.by, d.class, name)
	if entry == nil {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	return entry, nil
}

func (d *classDir) child(entry blobindex.Entry) node.Node {
	if entry.File != nil {
		return entry.File.Node()
	}
	return &classRowDir{parent: d, name: entry.Name, row: entry.Row}
}

func (d *classDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	entry, err := d.find(ctx, name)
	if err != nil {
		return nil, err
	}
	return d.child(*entry), nil
}

func (d *classDir) List(ctx context.Context) (node.Listing, error) {
	ix, err := d.source.readOnlyIndex(ctx)
	if err != nil {
		return nil, err
	}
	files, err := ix.ListClass(ctx, d.by, d.class)
	return classFiles{files, d}, err
}

type classFiles struct {
	*blobindex.ClassListing
	dir *classDir
}

func (l classFiles) At(i int) node.Entry {
	entry := l.ClassListing.At(i)
	return node.Entry{Name: entry.Name, Node: l.dir.child(entry)}
}

// classRowDir is an ARRAY or MAP row in a class.
type classRowDir struct {
	parent *classDir
	name   string
	row    *blobindex.Row // as it was found
}

func (d *classRowDir) Attr() node.Attr { return node.Attr{ModTime: d.row.ModTime()} }

// Xattrs implements node.Annotated.
func (d *classRowDir) Xattrs(ctx context.Context) (map[string][]byte, error) {
	return d.row.Xattrs(ctx)
}

func (d *classRowDir) List(ctx context.Context) (node.Listing, error) {
	found, err := d.parent.find(ctx, d.name)
	if err != nil || found.Row == nil {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	elements, err := found.Row.Elements(ctx)
	var entries node.Entries
	for _, element := range elements {
		if element.File != nil {
			entries = append(entries, node.Entry{Name: element.Name, Node: element.File.Node()})
		}
	}
	return entries, err
}

func (d *classRowDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	found, err := d.parent.find(ctx, d.name)
	if err != nil || found.Row == nil {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	element, err := found.Row.Lookup(ctx, name)
	if element == nil {
		return nil, cmp.Or(err, refusal.ErrNotFound)
	}
	return element.File.Node(), nil
}
