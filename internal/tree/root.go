package tree

import (
	"context"
	"time"

	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const (
	sysName = "sys"

	// ControlDir is an unlisted second name of sys/, by which commands reach the
	// daemon even where a table is called sys. An fsync of it commits all that is
	// staged and checks that our snapshots still stand, as an unmount does.
	ControlDir = ".sys"
)

// rootDir is the top directory, whatever it shows, with sys/ added.
type rootDir struct {
	node.Dir
	tree *Tree

	// hasTableNamedSys is decided at the start, because sys/ must answer during an outage.
	hasTableNamedSys bool
}

func newRootDir(ctx context.Context, t *Tree, top node.Dir) *rootDir {
	root := &rootDir{Dir: top, tree: t}
	if _, isDatabase := top.(*databaseDir); isDatabase {
		_, err := top.Lookup(ctx, sysName)
		root.hasTableNamedSys = err == nil
	}
	return root
}

var _ interface {
	node.MutableDir
	node.Syncer
	node.Timed
} = (*rootDir)(nil)

func (d *rootDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	if name == ControlDir || name == sysName && !d.hasTableNamedSys {
		return sysDir{tree: d.tree}, nil
	}
	return d.Dir.Lookup(ctx, name)
}

func (d *rootDir) List(ctx context.Context) (node.Listing, error) {
	listing, err := d.Dir.List(ctx)
	if err != nil || d.hasTableNamedSys {
		return listing, err
	}
	return followedBy(listing, node.Entry{Name: sysName, Node: sysDir{tree: d.tree}}), nil
}

func (d *rootDir) ModTime(ctx context.Context) (time.Time, error) {
	if timed, ok := d.Dir.(node.Timed); ok {
		return timed.ModTime(ctx)
	}
	return d.Attr().ModTime, nil
}

func (d *rootDir) Sync(ctx context.Context) error { return d.tree.outbox.Sync(ctx) }

func (d *rootDir) mutable() node.MutableDir {
	if mutable, ok := d.Dir.(node.MutableDir); ok {
		return mutable
	}
	return unchangeable{Dir: d.Dir}
}

func (d *rootDir) Create(ctx context.Context, name string) (node.MutableFile, node.Writer, error) {
	return d.mutable().Create(ctx, name)
}

func (d *rootDir) Mkdir(ctx context.Context, name string) (node.Dir, error) {
	return d.mutable().Mkdir(ctx, name)
}

func (d *rootDir) Unlink(ctx context.Context, name string) error {
	return d.mutable().Unlink(ctx, name)
}

func (d *rootDir) Rmdir(ctx context.Context, name string) error { return d.mutable().Rmdir(ctx, name) }

func (d *rootDir) Rename(ctx context.Context, name string, to node.Dir, newName string, replace bool) error {
	if to == node.Dir(d) {
		to = d.Dir
	}
	return d.mutable().Rename(ctx, name, to, newName, replace)
}
