package rowedit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/table/read"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

func (b *builder) addUpdates(ctx context.Context, g *groupChanges) error {
	if err := CheckUpdate(ctx, b.view, slices.AppendSeq(slices.Collect(maps.Keys(g.values)), maps.Keys(g.blobs))); err != nil {
		return err
	}
	// The file with the highest sequence number wins. Java uses the snapshot id as
	// that number, but other writers may have used higher ones.
	group := rowRange{partition: g.Partition, first: g.FirstRowID, rows: g.RowCount}
	group.sequence = max(commit.NextSnapshotID(b.view), g.Files[0].File.MaxSequence+1)
	for _, files := range g.Blobs {
		group.sequence = max(group.sequence, files[0].File.MaxSequence+1)
	}

	var fields []spec.Field
	for _, field := range b.view.Schema.Fields {
		if g.values[field.Name] != nil {
			fields = append(fields, field)
		}
		if g.blobs[field.Name] != nil {
			if err := b.updateBlobs(ctx, group, field, g); err != nil {
				return err
			}
		}
	}
	if len(fields) == 0 {
		return nil
	}
	write := func(ctx context.Context, w io.Writer) error { return g.rewriteColumns(ctx, b.view, fields, w) }
	return b.addDataFile(datafile.ParquetSuffix, &commit.DataFile{File: datafile.File{Write: write}, Entry: group.entry(names(fields)...)})
}

func (b *builder) updateBlobs(ctx context.Context, group rowRange, field spec.Field, g *groupChanges) error {
	rewrites, err := b.rewritesBlobs(ctx)
	if err != nil {
		return err
	}
	if rewrites && field.Type.Kind == spec.Blob { // the releases that need a rewrite cannot read ARRAY or MAP of BLOB anyway
		return b.rewriteBlobFiles(ctx, group, field, g.Blobs[field.ID], g.cells(field))
	}
	return b.addBlobFiles(group, field, g.cells(field))
}

// cells returns what to write of a BLOB column. A column that was added after the
// group has no files there, and readers want all of a group covered or none of it,
// with no placeholder in the lowest layer. So rows without a file get NULL.
func (g *groupChanges) cells(field spec.Field) []datafile.Cell {
	covered := make([]bool, g.RowCount)
	for _, entry := range g.Blobs[field.ID] {
		for i := range entry.File.RowCount {
			covered[*entry.File.FirstRowID-g.FirstRowID+i] = true
		}
	}
	var cells []datafile.Cell
	values := g.blobs[field.Name]
	for i := range g.RowCount {
		if value, set := values[g.FirstRowID+i]; set || !covered[i] {
			cells = append(cells, datafile.Cell{RowID: g.FirstRowID + i, Value: value})
		}
	}
	return cells
}

// rewriteColumns streams the columns for the whole group, with the new values in
// place. A normal file has no placeholders, and must have its group's exact range.
func (g *groupChanges) rewriteColumns(ctx context.Context, view *plan.View, fields []spec.Field, out io.Writer) error {
	reader, err := read.Group(ctx, view, g.Group, names(fields))
	if err != nil {
		return err
	}
	defer reader.Close()
	w, err := datafile.NewWriter(out, view.Schema, fields)
	if err != nil {
		return err
	}
	next := g.FirstRowID
	for {
		old, err := reader.Next()
		if errors.Is(err, io.EOF) && next == g.FirstRowID+g.RowCount {
			_, err := w.Close()
			return err
		}
		if err != nil {
			return fmt.Errorf("read row %d of %d: %w", next-g.FirstRowID, g.RowCount, err)
		}
		batch := &column.Batch{Len: old.Len}
		for c, field := range fields {
			values, changed := column.New(field.Type, old.Len), g.values[field.Name]
			for i := range old.Len {
				if at, set := changed.at[next+int64(i)]; set {
					values.AppendFrom(changed.values, at)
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
