package rowedit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sort"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
)

// groupChanges is the changes to the rows of one group, with at most one value for
// each cell: the files of one column in one commit must not overlap.
type groupChanges struct {
	*plan.Group
	values     map[string]map[int64]*column.Vector // by column and row id
	blobs      map[string]map[int64]*datafile.Blob // likewise
	wasDeleted *deletion.Vector
	deleted    *deletion.Vector // with the new deletes; nil if there are none
}

// sortIntoGroups returns the groups that change, in row order.
func (b *builder) sortIntoGroups(ctx context.Context, changes Changes) ([]*groupChanges, error) {
	groups, err := b.view.Groups(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.SortedFunc(slices.Values(groups), func(x, y *plan.Group) int { return cmp.Compare(x.FirstRowID, y.FirstRowID) })
	changed := map[int64]*groupChanges{} // by first row id
	groupOf := func(rowID int64) (g *groupChanges, err error) {
		i := sort.Search(len(groups), func(i int) bool { return groups[i].FirstRowID > rowID }) - 1
		if i < 0 || rowID >= groups[i].FirstRowID+groups[i].RowCount {
			return nil, invalid("the table has no row %d", rowID)
		}
		group := groups[i]
		if group.Anchor == nil {
			return nil, unsupported("row %d has no normal data file, so it cannot be changed", rowID)
		}
		if g = changed[group.FirstRowID]; g == nil {
			g = &groupChanges{Group: group, values: map[string]map[int64]*column.Vector{}, blobs: map[string]map[int64]*datafile.Blob{}}
			g.wasDeleted, err = read.Deleted(ctx, b.view, group.Deletion)
			changed[group.FirstRowID] = g
		}
		return g, err
	}

	for _, rowID := range changes.Deletes {
		if !options.DeletionVectors.Of(b.view.Schema) {
			return nil, unsupported("rows cannot be deleted from a table without deletion-vectors.enabled=true")
		}
		g, err := groupOf(rowID)
		if err == nil {
			err = g.delete(rowID)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, update := range changes.Updates {
		if err := checkCells(b.view.Schema, update.Values, update.Blobs); err != nil {
			return nil, err
		}
		g, err := groupOf(update.RowID)
		if err == nil {
			err = g.update(update)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(changed), func(x, y *groupChanges) int { return cmp.Compare(x.FirstRowID, y.FirstRowID) }), nil
}

func (g *groupChanges) delete(rowID int64) error {
	if g.wasDeleted.Contains(rowID - g.FirstRowID) {
		return nil
	}
	if g.deleted == nil {
		g.deleted = g.wasDeleted.Clone()
	}
	return g.deleted.Add(rowID - g.FirstRowID)
}

func (g *groupChanges) update(update Update) error {
	position := update.RowID - g.FirstRowID
	if g.wasDeleted.Contains(position) {
		return invalid("row %d has been deleted", update.RowID)
	}
	if !g.deleted.Contains(position) {
		setCells(g.values, update.RowID, update.Values)
		setCells(g.blobs, update.RowID, update.Blobs)
	}
	return nil
}

func setCells[T any](columns map[string]map[int64]T, rowID int64, values map[string]T) {
	for name, value := range values {
		if columns[name] == nil {
			columns[name] = map[int64]T{}
		}
		columns[name][rowID] = value
	}
}
