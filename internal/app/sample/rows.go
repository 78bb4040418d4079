package sample

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/google/uuid"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/options"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/internal/write/datafile"
	"github.com/paimonfs/paimonfs/spec"
)

// Append commits batches of any size, which have all the table's columns, to a
// plain append table. They make one snapshot, and each makes one file a partition.
func Append(ctx context.Context, table catalog.Table, batches ...*column.Batch) error {
	return commitBatch(ctx, table, func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		schema := view.Schema
		if buckets, err := options.Bucket.Of(schema); err != nil || buckets != -1 || len(schema.PrimaryKeys) > 0 {
			return nil, fmt.Errorf("%s is not an append table with bucket=-1", table.Info().ID)
		}
		sequence, err := nextSequence(ctx, view)
		if err != nil {
			return nil, err
		}
		edit := &commit.Edit{Kind: commit.Append}
		for _, batch := range batches {
			partitions, members := datafile.SplitByPartition(schema, schema.Fields, batch)
			for i, partition := range partitions {
				if err := addFile(edit, view, partition, -1, appendFile(schema, batch, members[i], sequence)); err != nil {
					return nil, err
				}
				sequence += int64(len(members[i]))
			}
		}
		return edit, nil
	})
}

// Upsert commits a batch to a primary-key table with bucket=1, as one sorted
// level-0 file a partition. The batch has all the table's columns, and distinct keys.
func Upsert(ctx context.Context, table catalog.Table, batch *column.Batch) error {
	return commitKeyed(ctx, table, batch, datafile.Insert)
}

// Delete is Upsert for rows that retract their keys.
func Delete(ctx context.Context, table catalog.Table, batch *column.Batch) error {
	return commitKeyed(ctx, table, batch, datafile.Delete)
}

func commitKeyed(ctx context.Context, table catalog.Table, batch *column.Batch, kind datafile.RowKind) error {
	return commitBatch(ctx, table, func(ctx context.Context, view *plan.View) (*commit.Edit, error) {
		schema := view.Schema
		if buckets, err := options.Bucket.Of(schema); err != nil || buckets != 1 || len(schema.PrimaryKeys) == 0 {
			return nil, fmt.Errorf("%s is not a primary-key table with bucket=1", table.Info().ID)
		}
		sequence, err := nextSequence(ctx, view)
		if err != nil {
			return nil, err
		}
		edit := &commit.Edit{Kind: commit.Append}
		partitions, members := datafile.SplitByPartition(schema, schema.Fields, batch)
		for i, partition := range partitions {
			if err := datafile.SortByKey(schema, batch, members[i]); err != nil {
				return nil, err
			}
			if err := addFile(edit, view, partition, 1, keyedFile(schema, batch, members[i], sequence, kind)); err != nil {
				return nil, err
			}
		}
		return edit, nil
	})
}

// commitBatch commits under the identifier that Java's batch jobs use.
func commitBatch(ctx context.Context, table catalog.Table, edit func(context.Context, *plan.View) (*commit.Edit, error)) error {
	_, err := commit.Run(ctx, commit.Request{Table: table, User: uuid.NewString(), Identifier: math.MaxInt64, Edit: edit})
	return err
}

func nextSequence(ctx context.Context, view *plan.View) (next int64, err error) {
	files, err := view.Files(ctx)
	for _, entry := range files {
		next = max(next, entry.File.MaxSequence+1)
	}
	return next, err
}

// writeFile writes a data file, and describes it.
type writeFile func(io.Writer) (manifest.FileMeta, error)

// addFile adds a file to bucket 0 of a partition.
func addFile(edit *commit.Edit, view *plan.View, partition []byte, totalBuckets int, write writeFile) (err error) {
	file := &commit.DataFile{Entry: manifest.Entry{Partition: partition, TotalBuckets: totalBuckets}}
	file.Write = func(_ context.Context, out io.Writer) (err error) {
		file.Entry.File, err = write(out)
		return err
	}
	file.Place, err = datafile.DataPlace(view, partition, 0, datafile.ParquetSuffix)
	edit.Added = append(edit.Added, file)
	return err
}

// appendFile holds the rows of a batch that are at the given ascending positions.
func appendFile(schema *spec.Schema, batch *column.Batch, positions []int, sequence int64) writeFile {
	return func(out io.Writer) (manifest.FileMeta, error) {
		w, err := datafile.NewWriter(out, schema, schema.Fields)
		if err != nil {
			return manifest.FileMeta{}, err
		}
		rows := batch
		if len(positions) < batch.Len {
			rows = batch.Take(positions)
		}
		if err := w.Write(rows); err != nil {
			return manifest.FileMeta{}, err
		}
		meta, err := w.Close()
		meta.MinSequence, meta.MaxSequence = sequence, sequence+meta.RowCount-1
		return meta, err
	}
}

// keyedFile is appendFile for positions in key order.
func keyedFile(schema *spec.Schema, batch *column.Batch, positions []int, sequence int64, kind datafile.RowKind) writeFile {
	return func(out io.Writer) (manifest.FileMeta, error) {
		w, err := datafile.NewKeyedWriter(out, schema, sequence)
		if err != nil {
			return manifest.FileMeta{}, err
		}
		for some := range slices.Chunk(positions, column.BatchRows) {
			if err := w.Write(batch.Take(some), kind); err != nil {
				return manifest.FileMeta{}, err
			}
		}
		return w.Close()
	}
}
