package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sort"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/format/parquet"
	"github.com/paimonfs/paimonfs/internal/table/deletion"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/spec"
)

// groupEdit is the changes to the rows of one group, folded: files of one column
// in one commit must not overlap.
type groupEdit struct {
	*plan.Group
	values     map[string]map[int64]*column.Vector // by column and row id
	blobs      map[string]map[int64]*Blob          // likewise
	wasDeleted *deletion.Vector
	deleted    *deletion.Vector // with the new deletes; nil if there are none
}

// sortIntoGroups returns the edits in row order.
func (p *commitPlan) sortIntoGroups(ctx context.Context, changes Changes) ([]*groupEdit, error) {
	groups, err := p.view.Groups(ctx)
	if err != nil {
		return nil, err
	}
	groups = slices.SortedFunc(slices.Values(groups), func(a, b *plan.Group) int { return cmp.Compare(a.FirstRowID, b.FirstRowID) })
	edits := map[int64]*groupEdit{} // by first row id
	editOf := func(rowID int64) (edit *groupEdit, err error) {
		i := sort.Search(len(groups), func(i int) bool { return groups[i].FirstRowID > rowID }) - 1
		if i < 0 || rowID >= groups[i].FirstRowID+groups[i].RowCount {
			return nil, invalid("the table has no row %d", rowID)
		}
		group := groups[i]
		if group.Anchor == nil {
			return nil, unsupported("row %d has no normal data file, so it cannot be changed", rowID)
		}
		if edit = edits[group.FirstRowID]; edit == nil {
			edit = &groupEdit{Group: group, values: map[string]map[int64]*column.Vector{}, blobs: map[string]map[int64]*Blob{}}
			edit.wasDeleted, err = read.Deleted(ctx, p.view, group.Deletion)
			edits[group.FirstRowID] = edit
		}
		return edit, err
	}

	for _, rowID := range changes.Deletes {
		if !p.view.Schema.Enabled(deletionVectorsKey) {
			return nil, unsupported("rows cannot be deleted from a table without deletion-vectors.enabled=true")
		}
		edit, err := editOf(rowID)
		if err == nil {
			err = edit.delete(rowID)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, update := range changes.Updates {
		if err := checkCells(p.view.Schema, update.Values, update.Blobs); err != nil {
			return nil, err
		}
		edit, err := editOf(update.RowID)
		if err == nil {
			err = edit.update(update)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(edits), func(a, b *groupEdit) int { return cmp.Compare(a.FirstRowID, b.FirstRowID) }), nil
}

func (e *groupEdit) delete(rowID int64) error {
	if e.wasDeleted.Contains(rowID - e.FirstRowID) {
		return nil
	}
	if e.deleted == nil {
		e.deleted = e.wasDeleted.Clone()
	}
	return e.deleted.Add(rowID - e.FirstRowID)
}

func (e *groupEdit) update(update Update) error {
	position := update.RowID - e.FirstRowID
	if e.wasDeleted.Contains(position) {
		return invalid("row %d has been deleted", update.RowID)
	}
	if !e.deleted.Contains(position) {
		setCells(e.values, update.RowID, update.Values)
		setCells(e.blobs, update.RowID, update.Blobs)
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

// CheckUpdate says why the columns cannot be set on the rows of a view, as a
// *refusal.Error, or returns nil.
func CheckUpdate(ctx context.Context, view *plan.View, columns []string) error {
	indexes, err := view.IndexFiles(ctx)
	if err != nil {
		return err
	}
	for _, name := range columns {
		if slices.Contains(view.Schema.PartitionKeys, name) {
			return invalid("column %q is a partition key, which cannot be updated", name)
		}
		field, found := view.Schema.Field(name)
		for _, index := range indexes {
			if g := index.Global; found && g != nil && (g.FieldID == field.ID || slices.Contains(g.ExtraFieldIDs, int64(field.ID))) {
				return unsupported("column %q has a global index (%s), which an update would leave wrong; drop the index first", name, index.Type)
			}
		}
	}
	return nil
}

func (p *commitPlan) addUpdates(ctx context.Context, edit *groupEdit) error {
	if err := CheckUpdate(ctx, p.view, slices.AppendSeq(slices.Collect(maps.Keys(edit.values)), maps.Keys(edit.blobs))); err != nil {
		return err
	}
	// The file with the highest sequence number wins. That is a snapshot id as Java
	// writes it, but nothing holds other writers to that.
	group := slice{partition: edit.Partition, first: edit.FirstRowID, rows: edit.RowCount}
	group.sequence = max(p.snapshotID, edit.Files[0].File.MaxSequence+1)
	for _, files := range edit.Blobs {
		group.sequence = max(group.sequence, files[0].File.MaxSequence+1)
	}

	var fields []spec.Field
	for _, field := range p.view.Schema.Fields {
		if edit.values[field.Name] != nil {
			fields = append(fields, field)
		}
		if edit.blobs[field.Name] != nil {
			if err := p.updateBlobs(ctx, group, field, edit); err != nil {
				return err
			}
		}
	}
	if len(fields) == 0 {
		return nil
	}
	write := func(ctx context.Context, w io.Writer) error { return edit.rewriteColumns(ctx, p.view, fields, w) }
	return p.addDataFile(group.entry(names(fields)...), newFile{suffix: ".parquet", write: write})
}

func (p *commitPlan) updateBlobs(ctx context.Context, group slice, field spec.Field, edit *groupEdit) error {
	rewrites, err := p.rewritesBlobs(ctx)
	if err != nil {
		return err
	}
	if rewrites && field.Type.Kind == spec.Blob { // no release that needs it reads an ARRAY or a MAP
		return p.rewriteBlobFiles(ctx, group, field, edit.Blobs[field.ID], edit.cells(field))
	}
	return p.addBlobFiles(group, field, edit.cells(field))
}

// cells returns what to write of a BLOB column. A column that was added after the
// group has no files there, and readers want all of a group covered or none of it,
// with no placeholder in the lowest layer. So rows without a file get NULL.
func (e *groupEdit) cells(field spec.Field) []cell {
	covered := make([]bool, e.RowCount)
	for _, entry := range e.Blobs[field.ID] {
		for i := range entry.File.RowCount {
			covered[*entry.File.FirstRowID-e.FirstRowID+i] = true
		}
	}
	var cells []cell
	values := e.blobs[field.Name]
	for i := range e.RowCount {
		if value, set := values[e.FirstRowID+i]; set || !covered[i] {
			cells = append(cells, cell{e.FirstRowID + i, value})
		}
	}
	return cells
}

// rewriteColumns streams the columns for the whole group, with the new values in
// place. A normal file has no placeholders, and must have its group's exact range.
func (e *groupEdit) rewriteColumns(ctx context.Context, view *plan.View, fields []spec.Field, out io.Writer) error {
	reader, err := read.Group(ctx, view, e.Group, names(fields))
	if err != nil {
		return err
	}
	defer reader.Close()
	w, err := parquet.NewWriter(out, fields)
	if err != nil {
		return err
	}
	next := e.FirstRowID
	for {
		old, err := reader.Next()
		if errors.Is(err, io.EOF) && next == e.FirstRowID+e.RowCount {
			return w.Close()
		}
		if err != nil {
			return fmt.Errorf("read row %d of %d: %w", next-e.FirstRowID, e.RowCount, err)
		}
		batch := &column.Batch{Len: old.Len}
		for c, field := range fields {
			values, changed := column.New(field.Type, old.Len), e.values[field.Name]
			for i := range old.Len {
				if value, set := changed[next+int64(i)]; set {
					values.AppendFrom(value, 0)
				} else {
					values.AppendFrom(old.Columns[c], i)
				}
			}
			batch.Columns = append(batch.Columns, values)
		}
		if err := w.Write(batch); err != nil {
			return err
		}
		next += int64(old.Len)
	}
}
