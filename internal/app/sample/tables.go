package sample

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/paimonfs/paimonfs/catalog"
	"github.com/paimonfs/paimonfs/internal/data/column"
	"github.com/paimonfs/paimonfs/internal/table/manifest"
	"github.com/paimonfs/paimonfs/internal/table/plan"
	"github.com/paimonfs/paimonfs/internal/write/commit"
	"github.com/paimonfs/paimonfs/spec"
	"github.com/paimonfs/paimonfs/storage"
)

// Null is the text that Batch reads as NULL.
const Null = `\N`

// Schema returns a schema with no keys or options, of columns such as
// "id BIGINT NOT NULL". A nested type is given in its JSON form. It panics on a
// type that it cannot parse, so it is for columns that are written in the code.
func Schema(columns ...string) *spec.Schema {
	schema := &spec.Schema{
		Version: 3, HighestFieldID: len(columns) - 1,
		PartitionKeys: []string{}, PrimaryKeys: []string{}, Options: map[string]string{},
	}
	for id, text := range columns {
		name, typeText, _ := strings.Cut(text, " ")
		if !strings.HasPrefix(typeText, "{") {
			typeText = `"` + typeText + `"`
		}
		field := spec.Field{ID: id, Name: name}
		if err := json.Unmarshal([]byte(typeText), &field.Type); err != nil || field.Type.Kind == spec.Unknown {
			panic(fmt.Sprintf("sample: cannot parse column %q: %v", text, err))
		}
		schema.Fields = append(schema.Fields, field)
	}
	return schema
}

// Create makes a table, and its database if need be.
func Create(ctx context.Context, c catalog.Catalog, id catalog.Identifier, schema *spec.Schema) (catalog.Table, error) {
	if err := c.CreateDatabase(ctx, id.Database, true); err != nil {
		return nil, err
	}
	if err := c.CreateTable(ctx, id, schema, false); err != nil {
		return nil, err
	}
	return c.Table(ctx, id)
}

// Batch parses rows of atomic values, spelled as in data.csv but unquoted.
func Batch(fields []spec.Field, rows ...[]string) (*column.Batch, error) {
	batch := &column.Batch{Len: len(rows)}
	for _, field := range fields {
		batch.Columns = append(batch.Columns, column.New(field.Type, len(rows)))
	}
	for _, row := range rows {
		if len(row) != len(fields) {
			return nil, fmt.Errorf("row %q does not have %d values", row, len(fields))
		}
		for c, text := range row {
			if text == Null {
				batch.Columns[c].AppendNull()
			} else if err := column.ParseText(batch.Columns[c], text); err != nil {
				return nil, fmt.Errorf("column %q: %w", fields[c].Name, err)
			}
		}
	}
	return batch, nil
}

// Append commits batches of any size, which have all the table's columns, to a
// plain append table. They make one snapshot, and each makes one file a partition.
func Append(ctx context.Context, table catalog.Table, batches ...*column.Batch) error {
	return commit.AddFiles(ctx, table, func(view *plan.View) (files []commit.File, err error) {
		schema := view.Schema
		if len(schema.PrimaryKeys) > 0 || schema.Option("bucket", "-1") != "-1" {
			return nil, fmt.Errorf("%s is not an append table with bucket=-1", table.Info().ID)
		}
		sequence, err := nextSequence(ctx, view)
		for _, batch := range batches {
			partitions, members := commit.SplitByPartition(schema, schema.Fields, batch)
			for i, partition := range partitions {
				rows := batch
				if len(partitions) > 1 {
					rows = batch.Take(members[i])
				}
				files = append(files, commit.File{
					Entry: manifest.Entry{Partition: partition, TotalBuckets: -1, File: manifest.FileMeta{
						RowCount: int64(rows.Len), MinSequence: sequence, MaxSequence: sequence + int64(rows.Len) - 1,
					}},
					Write: func(w io.Writer) error { return commit.WriteParquet(w, schema.Fields, rows) },
				})
				describeValues(&files[len(files)-1].Entry.File, schema.Fields, rows.Columns)
				sequence += int64(rows.Len)
			}
		}
		return files, err
	})
}

func nextSequence(ctx context.Context, view *plan.View) (next int64, err error) {
	files, err := view.Files(ctx)
	for _, entry := range files {
		next = max(next, entry.File.MaxSequence+1)
	}
	return next, err
}

// describeValues gives a file statistics for the columns whose bounds are short and certain.
func describeValues(file *manifest.FileMeta, fields []spec.Field, columns []*column.Vector) {
	var bounded []*column.Vector
	file.ValueStatsCols = []string{}
	for c, v := range columns {
		if slices.Contains([]column.Layout{column.Int, column.Wide, column.Instant}, v.Layout) {
			file.ValueStatsCols, bounded = append(file.ValueStatsCols, fields[c].Name), append(bounded, v)
		}
	}
	file.ValueStats = manifest.StatsOf(bounded)
}

// Tag tags the latest snapshot of the main branch of a table in a filesystem catalog.
func Tag(ctx context.Context, table catalog.Table, name string) error {
	snapshot, err := table.LatestSnapshot(ctx)
	if err != nil {
		return err
	}
	if snapshot == nil {
		return fmt.Errorf("%s has no snapshot to tag", table.Info().ID)
	}
	data, err := json.MarshalIndent(snapshot, "", "  ")
	if err != nil {
		return err
	}
	defer table.Refresh()
	return table.Files().Store().Publish(ctx, storage.Join(table.Info().Location, "tag", "tag-"+name), data)
}
