package tree

import (
	"context"
	"slices"
	"time"

	blobdir "github.com/paimonfs/paimonfs/internal/blobs/dir"
	blobindex "github.com/paimonfs/paimonfs/internal/blobs/index"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/tree/node"
)

const byName = "by"

// hasBlobViews reports whether the scope is whole rows of a snapshot, whose blobs can be shown.
func (s scope) hasBlobViews() bool {
	return s.since == nil && s.query.Columns == nil && !s.hasDialect()
}

func (s scope) blobSelection(view *plan.View, column string) blobdir.Selection {
	selection := blobdir.Selection{Table: view.Table, Column: column, Filter: s.query.Filter}
	if s.at != nil {
		selection.View = view
	}
	return selection
}

// filteredBlobs returns the blob directories of where/FILTER/, and none for any other query.
func (s scope) filteredBlobs(view *plan.View) node.Entries {
	if !s.hasBlobViews() || s.query.Filter == nil {
		return nil
	}
	return blobEntries(view.Schema, func(column string) node.Dir { return s.tree.blobs.DirWhere(s.blobSelection(view, column)) })
}

// byDir is by/, which sorts the files of the first BLOB column by each of the other columns.
type byDir struct {
	readOnly
	scope
}

func (s scope) lookupBy(ctx context.Context) (node.Node, error) {
	d := &byDir{scope: s.below(byName)}
	_, _, err := d.columns(ctx)
	return d, err
}

func (d *byDir) columns(ctx context.Context) (blobdir.Selection, []string, error) {
	view, err := d.view(ctx)
	if err != nil {
		return blobdir.Selection{}, nil, err
	}
	blobs := blobindex.Columns(view.Schema)
	if len(blobs) == 0 {
		return blobdir.Selection{}, nil, nearMiss("by/ is only in a table that has a BLOB column; where/ picks rows by their values")
	}
	return d.blobSelection(view, blobs[0].Name), blobindex.ClassColumns(view.Schema), nil
}

// ModTime moves with the schema.
func (d *byDir) ModTime(ctx context.Context) (time.Time, error) {
	view, err := d.view(ctx)
	if err != nil {
		return time.Time{}, err
	}
	return d.viewTime(view), nil
}

func (d *byDir) List(ctx context.Context) (node.Listing, error) {
	selection, columns, err := d.columns(ctx)
	return listEach(columns, func(column string) node.Entry {
		return node.Entry{Name: entryName(column), Node: d.tree.blobs.DirBy(selection, column)}
	}), err
}

func (d *byDir) Lookup(ctx context.Context, name string) (node.Node, error) {
	selection, columns, err := d.columns(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(columns, func(column string) bool { return entryName(column) == name })
	if i < 0 {
		return nil, unlessProbe(name, nearMiss("by/ has the columns of atomic types: %s", enumerate(columns)))
	}
	return d.tree.blobs.DirBy(selection, columns[i]), nil
}
