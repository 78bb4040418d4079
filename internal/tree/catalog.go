package tree

import (
	"context"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/base/setting"
	"github.com/paimonfs/paimonfs/internal/tree/node"
	"github.com/paimonfs/paimonfs/internal/write/rowedit"
)

var errNotWritable = refusal.Errorf(syscall.EROFS, "the mount is read-only; mount it with %s", setting.Writable)

// catalogDir holds the databases.
type catalogDir struct {
	unchangeable
	tree *Tree
}

func (d *catalogDir) Attr() node.Attr { return node.Attr{Writable: d.tree.config.Writable} }

func (d *catalogDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	return byEntryName(name, func(name string) (node.Node, error) {
		if _, err := d.tree.config.Catalog.Database(ctx, name); err != nil {
			return nil, absentOrInvalid(err)
		}
		return &databaseDir{tree: d.tree, name: name}, nil
	})
}

// absentOrInvalid is absent, and also takes a name that the catalog finds invalid for a missing one.
func absentOrInvalid(err error) error {
	if errors.Is(err, catalog.ErrInvalid) {
		return refusal.ErrNotFound
	}
	return absent(err)
}

// names lists the directory, and notes its time.
func (d *catalogDir) names(ctx context.Context) ([]string, error) {
	names, err := d.tree.databases(ctx)
	if err == nil {
		d.tree.times.observe("", versionOf(names...), time.Time{})
	}
	return names, err
}

func (d *catalogDir) ModTime(ctx context.Context) (time.Time, error) {
	_, err := d.names(ctx)
	modTime, _ := d.tree.times.last("")
	return modTime, err
}

func (d *catalogDir) List(ctx context.Context) (node.Listing, error) {
	names, err := d.names(ctx)
	d.tree.times.listed("", len(names))
	return listEach(names, func(name string) node.Entry {
		return node.Entry{Name: entryName(name), Node: &databaseDir{tree: d.tree, name: name}}
	}), err
}

// databases returns the databases that are shown. sys is never a stored one.
func (t *Tree) databases(ctx context.Context) ([]string, error) {
	if t.within.Database != "" {
		return []string{t.within.Database}, nil
	}
	names, err := t.config.Catalog.Databases(ctx)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == sysName }), err
}

func (d *catalogDir) Mkdir(ctx context.Context, name string) (node.Dir, error) {
	if !d.tree.config.Writable {
		return nil, errNotWritable
	}
	if err := checkNewName("database", name, "paimonfs create"); err != nil {
		return nil, err
	}
	return &databaseDir{tree: d.tree, name: name}, d.tree.changed(d.tree.config.Catalog.CreateDatabase(ctx, name, false), "")
}

// changed gives the result of a change its errno and, on success, moves the times of the directories.
func (t *Tree) changed(err error, dirs ...string) error {
	if err != nil {
		return refusalOf(err)
	}
	for _, dir := range dirs {
		t.times.touch(dir)
	}
	return nil
}

func (d *catalogDir) Rmdir(ctx context.Context, name string) error {
	if !d.tree.config.Writable {
		return errNotWritable
	}
	return d.tree.changed(d.tree.config.Catalog.DropDatabase(ctx, name, false), "")
}

func (d *catalogDir) Rename(context.Context, string, node.Dir, string, bool) error {
	return refusal.Errorf(syscall.EPERM, "Paimon cannot rename a database; mkdir a new one and mv the tables into it")
}

// databaseDir holds a database's tables and views.
type databaseDir struct {
	unchangeable
	tree *Tree
	name string
}

func (d *databaseDir) Attr() node.Attr { return node.Attr{Writable: d.tree.config.Writable} }

func (d *databaseDir) id(object string) catalog.Identifier {
	return catalog.Identifier{Database: d.name, Object: object}
}

func (d *databaseDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	return byEntryName(name, func(name string) (node.Node, error) {
		if d.tree.config.RawLayout {
			// pypaimon asks for a branch by this name, and its files are in the table's directory.
			name, _, _ = strings.Cut(name, "$branch_")
		}
		if name == "$"+functionsName && d.tree.showsViews() {
			return d.functionsDir(ctx)
		}
		if strings.Contains(name, "$") {
			return nil, refusal.ErrNotFound
		}
		_, err := d.tree.table(ctx, d.id(name))
		if !errors.Is(err, catalog.ErrNotFound) || !d.tree.showsViews() {
			return d.tree.tableDir(d.id(name)), absentOrInvalid(err)
		}
		_, err = d.tree.config.Catalog.View(ctx, d.id(name))
		if errors.Is(err, catalog.ErrNotFound) && name == functionsName {
			return d.functionsDir(ctx)
		}
		return d.viewDir(name), absentOrInvalid(err)
	})
}

func (t *Tree) showsViews() bool { return !t.config.RawLayout && t.config.PartsLayout == "" }

// names lists the directory, and notes its time.
func (d *databaseDir) names(ctx context.Context) (tables, views []string, err error) {
	if tables, err = d.tree.config.Catalog.Tables(ctx, d.name); err != nil {
		return nil, nil, absent(err)
	}
	if d.tree.showsViews() {
		if views, err = d.tree.config.Catalog.Views(ctx, d.name); err != nil {
			return nil, nil, err
		}
	}
	d.tree.times.observe(d.name, versionOf(slices.Concat(tables, views)...), time.Time{})
	return tables, views, nil
}

func (d *databaseDir) ModTime(ctx context.Context) (time.Time, error) {
	return d.tree.times.check(d.name, func() (time.Time, error) {
		_, _, err := d.names(ctx)
		modTime, _ := d.tree.times.last(d.name)
		return modTime, err
	})
}

func (d *databaseDir) List(ctx context.Context) (node.Listing, error) {
	tables, names, err := d.names(ctx)
	if err != nil {
		return nil, err
	}
	d.tree.times.listed(d.name, len(tables))
	listing := listEach(tables, func(name string) node.Entry {
		return node.Entry{Name: entryName(name), Node: d.tree.tableDir(d.id(name))}
	})
	var views node.Entries
	for _, name := range names {
		if _, shadowed := slices.BinarySearch(tables, name); !shadowed {
			views = append(views, node.Entry{Name: entryName(name), Node: d.viewDir(name)})
		}
	}
	return followedBy(listing, views...), nil
}

func (d *databaseDir) viewDir(name string) node.Dir {
	return listedDir{entries: func(ctx context.Context) (node.Entries, error) {
		view, err := d.tree.config.Catalog.View(ctx, d.id(name))
		if err != nil {
			return nil, absent(err)
		}
		return node.Entries{
			{Name: "query.sql", Node: newBytesFile([]byte(strings.TrimSuffix(view.Query, "\n")+"\n"), view.ModTime)},
			{Name: "view.json", Node: newBytesFile(view.JSON, view.ModTime)},
		}, nil
	}}
}

func (d *databaseDir) Sync(ctx context.Context) error { return d.tree.outbox.Sync(ctx) }

func (d *databaseDir) Mkdir(ctx context.Context, name string) (node.Dir, error) {
	if !d.tree.config.Writable {
		return nil, errNotWritable
	}
	if err := checkNewName("table", name, "paimonfs create"); err != nil {
		return nil, err
	}
	err := d.tree.config.Catalog.CreateTable(ctx, d.id(name), rowedit.FileTableSchemaFor(d.tree.config.Catalog, false), false)
	return d.tree.tableDir(d.id(name)), d.tree.changed(err, d.name)
}

func (d *databaseDir) Rmdir(_ context.Context, name string) error {
	return refusal.Errorf(syscall.EPERM, "no file operation drops a table; run `paimonfs drop %s`", d.id(name))
}

// Rename never answers EXDEV: mv would then copy the table's files and remove its blobs.
func (d *databaseDir) Rename(ctx context.Context, name string, to node.Dir, newName string, _ bool) error {
	if !d.tree.config.Writable {
		return errNotWritable
	}
	target, ok := to.(*databaseDir)
	if !ok {
		return refusal.Errorf(syscall.EPERM, "a table can be moved only into a database")
	}
	if err := checkNewName("table", newName, "paimonfs create"); err != nil {
		return err
	}
	// What is staged is recorded under the old name.
	if err := d.tree.outbox.SyncTable(ctx, d.id(name)); err != nil {
		return err
	}
	return d.tree.changed(d.tree.config.Catalog.RenameTable(ctx, d.id(name), target.id(newName), false), d.name, target.name)
}
