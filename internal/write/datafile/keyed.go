package sample

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
)

// From Paimon's SpecialFields and RowKind.
const (
	keyFieldIDStart = 1<<30 - 1
	sequenceFieldID = 1<<31 - 2
	kindFieldID     = 1<<31 - 3

	kindInsert = 0
	kindDelete = 3
)

// Upsert commits a batch to a primary-key table with bucket=1, as one sorted
// level-0 file a partition. The batch has all the table's columns, and distinct keys.
func Upsert(ctx context.Context, table catalog.Table, batch *column.Batch) error {
	return writeKeyed(ctx, table, batch, kindInsert)
}

// Delete is Upsert for rows that retract their keys.
func Delete(ctx context.Context, table catalog.Table, batch *column.Batch) error {
	return writeKeyed(ctx, table, batch, kindDelete)
}

func writeKeyed(ctx context.Context, table catalog.Table, batch *column.Batch, kind int64) error {
	return commit.AddFiles(ctx, table, func(view *plan.View) (files []commit.File, err error) {
		schema := view.Schema
		if len(schema.PrimaryKeys) == 0 || schema.Option("bucket", "") != "1" {
			return nil, fmt.Errorf("%s is not a primary-key table with bucket=1", table.Info().ID)
		}
		sequence, err := nextSequence(ctx, view)
		if err != nil {
			return nil, err
		}
		partitions, members := commit.SplitByPartition(schema, schema.Fields, batch)
		for i, partition := range partitions {
			file, err := keyedFile(schema, batch, members[i], sequence, kind)
			if err != nil {
				return nil, err
			}
			file.Entry.Partition = partition
			files = append(files, file)
		}
		return files, nil
	})
}

// keyedFile holds the rows of a batch that are at the given positions.
func keyedFile(schema *spec.Schema, batch *column.Batch, positions []int, sequence, kind int64) (commit.File, error) {
	var fields []spec.Field
	keys := &column.Batch{Len: batch.Len}
	for _, name := range schema.PrimaryKeys {
		if !slices.Contains(schema.PartitionKeys, name) {
			c := slices.IndexFunc(schema.Fields, func(f spec.Field) bool { return f.Name == name })
			fields = append(fields, spec.Field{ID: keyFieldIDStart + schema.Fields[c].ID, Name: "_KEY_" + name, Type: schema.Fields[c].Type})
			keys.Columns = append(keys.Columns, batch.Columns[c])
		}
	}
	compare := func(i, j int) int { return column.CompareRows(keys.Columns, i, keys.Columns, j) }
	slices.SortFunc(positions, compare)
	for i := 1; i < len(positions); i++ {
		if compare(positions[i-1], positions[i]) == 0 {
			return commit.File{}, fmt.Errorf("rows %d and %d have the same key", positions[i-1], positions[i])
		}
	}
	keys, values, n := keys.Take(positions), batch.Take(positions), len(positions)

	sequences := column.New(&spec.DataType{Kind: spec.BigInt, NotNull: true}, n)
	kinds := column.New(&spec.DataType{Kind: spec.TinyInt, NotNull: true}, n)
	for i := range int64(n) {
		sequences.AppendInt(sequence + i)
		kinds.AppendInt(kind)
	}
	fields = slices.Concat(fields, []spec.Field{
		{ID: sequenceFieldID, Name: "_SEQUENCE_NUMBER", Type: sequences.Type},
		{ID: kindFieldID, Name: "_VALUE_KIND", Type: kinds.Type},
	}, schema.Fields)
	rows := &column.Batch{Len: n, Columns: slices.Concat(keys.Columns, []*column.Vector{sequences, kinds}, values.Columns)}

	meta := manifest.FileMeta{
		RowCount: int64(n), MinSequence: sequence, MaxSequence: sequence + int64(n) - 1,
		MinKey: column.EncodeRow(keys.Columns, 0), MaxKey: column.EncodeRow(keys.Columns, n-1), KeyStats: manifest.StatsOf(keys.Columns),
	}
	if kind == kindDelete {
		meta.DeleteRowCount = new(int64(n))
	}
	describeValues(&meta, schema.Fields, values.Columns)
	return commit.File{
		Entry: manifest.Entry{TotalBuckets: 1, File: meta},
		Write: func(w io.Writer) error { return commit.WriteParquet(w, fields, rows) },
	}, nil
}
