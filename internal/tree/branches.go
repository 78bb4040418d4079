package tree

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/paimonfs/paimonfs/internal/base/refusal"
	"github.com/paimonfs/paimonfs/internal/table/refs"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

// branchesDir holds the other branches of a table. In a branch it is empty, so that the tree ends.
type branchesDir struct {
	noChanges
	scope
}

var _ node.MutableDir = (*branchesDir)(nil)

func (d *branchesDir) Attr() node.Attr {
	return node.Attr{Writable: d.tree.config.Writable && d.branch == ""}
}

func (d *branchesDir) names(ctx context.Context) ([]string, error) {
	if d.branch != "" {
		return nil, nil
	}
	table, err := d.table(ctx)
	if err != nil {
		return nil, err
	}
	names, err := table.Branches(ctx)
	if err == nil {
		d.tree.times.observe(d.path, versionOf(names...), time.Time{})
	}
	return names, err
}

func (d *branchesDir) ModTime(ctx context.Context) (time.Time, error) {
	_, err := d.names(ctx)
	modTime, _ := d.tree.times.last(d.path)
	return modTime, err
}

func (d *branchesDir) entry(name string) node.Entry {
	s := d.below(entryName(name))
	s.branch = name
	return node.Entry{Name: entryName(name), Node: &tableDir{scope: s}}
}

func (d *branchesDir) List(ctx context.Context) (node.Listing, error) {
	names, err := d.names(ctx)
	d.tree.times.listed(d.path, len(names))
	return listEach(names, d.entry), err
}

func (d *branchesDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	names, err := d.names(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(branch string) bool { return entryName(branch) == name }); i >= 0 {
		return d.entry(names[i]).Node, nil
	}
	return nil, d.tree.unlessNew(unlessProbe(name, nearMiss("the branches here are: %s; main is the table's own directory", enumerate(names))))
}

// Mkdir starts a branch at the latest snapshot.
func (d *branchesDir) Mkdir(ctx context.Context, name string) (node.Dir, error) {
	if err := checkNewName("branch", name, "paimonfs branch create"); err != nil {
		return nil, err
	}
	if d.branch != "" {
		return nil, refusal.Errorf(syscall.EROFS, "a branch lists no branches; they are all in the table's own branches/")
	}
	table, err := d.committedTable(ctx)
	if err == nil {
		err = refs.CreateBranch(ctx, table, name, "")
	}
	return d.entry(name).Node.(node.Dir), d.tree.changed(err, d.path)
}

// Rmdir deletes a branch whole, since its directory is never empty.
func (d *branchesDir) Rmdir(ctx context.Context, name string) error {
	if err := d.tree.checkRemoval("branch"); err != nil {
		return err
	}
	table, err := d.committedTable(ctx)
	if err == nil {
		err = refs.DeleteBranch(ctx, table, name)
	}
	d.tree.pins.release(d.id)
	return d.tree.changed(err, d.path)
}
