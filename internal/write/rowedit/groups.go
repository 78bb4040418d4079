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
	values     map[string]*columnChanges           // by column
	blobs      map[string]map[int64]*datafile.Blob // by column and row id
	wasDeleted *deletion.Vector
	deleted    *deletion.Vector // with the new deletes; nil if there are none
}

// columnChanges is the new values of one column of a group.
type columnChanges struct {
	values *column.Vector
	at     map[int64]int // by row id, the place in values
}

// grouping sorts changes into the groups of a view.
type grouping struct {
	view    *plan.View
	groups  []*plan.Group           // by first row id
	changed map[int64]*groupChanges // by first row id
}

func newGrouping(ctx context.Context, view *plan.View) (*grouping, error) {
	groups, err := view.Groups(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.SortedFunc(slices.Values(groups), func(x, y *plan.Group) int { return cmp.Compare(x.FirstRowID, y.FirstRowID) })
	return &grouping{view: view, groups: groups, changed: map[int64]*groupChanges{}}, nil
}

func (s *grouping) groupOf(ctx context.Context, rowID int64) (g *groupChanges, err error) {
	i := sort.Search(len(s.groups), func(i int) bool { return s.groups[i].FirstRowID > rowID }) - 1
	if i < 0 || rowID >= s.groups[i].FirstRowID+s.groups[i].RowCount {
		return nil, invalid("the table has no row %d", rowID)
	}
	group := s.groups[i]
	if group.Anchor == nil {
		return nil, unsupported("row %d has no normal data file, so it cannot be changed", rowID)
	}
	if g = s.changed[group.FirstRowID]; g == nil {
		g = &groupChanges{Group: group, values: map[string]*columnChanges{}, blobs: map[string]map[int64]*datafile.Blob{}}
		g.wasDeleted, err = read.Deleted(ctx, s.view, group.Deletion)
		s.changed[group.FirstRowID] = g
	}
	return g, err
}

// inOrder returns the groups that change, in row order.
func (s *grouping) inOrder() []*groupChanges {
	return slices.SortedFunc(maps.Values(s.changed), func(x, y *groupChanges) int { return cmp.Compare(x.FirstRowID, y.FirstRowID) })
}

// sortIntoGroups returns the groups that change, in row order.
func (b *builder) sortIntoGroups(ctx context.Context, changes Changes) ([]*groupChanges, error) {
	sorted, err := newGrouping(ctx, b.view)
	if err != nil {
		return nil, err
	}
	for _, rowID := range changes.Deletes {
		if !options.DeletionVectors.Of(b.view.Schema) {
			return nil, unsupported("rows cannot be deleted from a table without deletion-vectors.enabled=true")
		}
		g, err := sorted.groupOf(ctx, rowID)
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
		g, err := sorted.groupOf(ctx, update.RowID)
		if err == nil {
			err = g.update(update)
		}
		if err != nil {
			return nil, err
		}
	}
	return sorted.inOrder(), nil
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
	if g.deleted.Contains(position) {
		return nil
	}
	for name, value := range update.Values {
		c := g.values[name]
		if c == nil {
			c = &columnChanges{values: column.New(value.Type, 1), at: map[int64]int{}}
			g.values[name] = c
		}
		c.at[update.RowID] = c.values.Len
		c.values.AppendFrom(value, 0)
	}
	for name, value := range update.Blobs {
		if g.blobs[name] == nil {
			g.blobs[name] = map[int64]*datafile.Blob{}
		}
		g.blobs[name][update.RowID] = value
	}
	return nil
}
