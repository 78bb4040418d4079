package rowedit

import (
	"context"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
)

// Columns sets the same plain columns in many live rows. It takes far less memory than an Update for each.
type Columns struct {
	RowIDs []int64                   // of two that are equal, the later wins
	Values map[string]*column.Vector // by column, with a value for each of RowIDs
}

// PlanColumns is Plan for Columns. It writes no other column, so an update of another one survives it.
func PlanColumns(ctx context.Context, view *plan.View, update Columns) (*commit.Edit, error) {
	if err := CheckTable(view.Schema); err != nil {
		return nil, err
	}
	for name, values := range update.Values {
		if field, found := view.Schema.Field(name); !found || !IsPlain(field) || values.Len != len(update.RowIDs) || !fits(values, field.Type) {
			return nil, invalid("the table has no column %q that takes these values", name)
		}
	}
	sorted, err := newGrouping(ctx, view)
	if err != nil {
		return nil, err
	}
	places := map[*groupChanges]map[int64]int{}
	for i, rowID := range update.RowIDs {
		g, err := sorted.groupOf(ctx, rowID)
		if err == nil {
			err = g.update(Update{RowID: rowID})
		}
		if err != nil {
			return nil, err
		}
		if places[g] == nil {
			places[g] = map[int64]int{}
			for name, values := range update.Values {
				g.values[name] = &columnChanges{values: values, at: places[g]}
			}
		}
		places[g][rowID] = i
	}
	b := &builder{view: view}
	b.edit.Kind = b.kind(Changes{})
	for _, g := range sorted.inOrder() {
		if err := b.addUpdates(ctx, g); err != nil {
			return nil, err
		}
	}
	return &b.edit, nil
}
